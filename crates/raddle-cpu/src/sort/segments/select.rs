//! Finds the elements at two neighbouring places of a long list's sort, without sorting it.

use std::ops::Range;

use raddle_core::Result;

use super::schedule::with_integers;
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;
use crate::sort::vector::{Codec, Key, MIN_SPLIT_KEYS, Sorter, pivots};
use crate::sort::{map_tasks, share};
use crate::tuning::sort::{MIN_SAMPLED_FOR_QUANTILE, tasks_for};

/// A list whose elements are read as keys of type `W`, which is at least as wide as `K`.
pub struct LongList<'a, K, W> {
    codec: Codec<K>,
    sorter: &'a dyn Sorter<W>,
    from: Ptr,
    len: usize,
}

/// How the keys of part of a list compare with a low and a high bound.
struct Bracket<W> {
    below_low: usize,
    up_to_low: usize,
    up_to_high: usize,
    /// The keys that lie strictly between the bounds.
    between: Vec<W>,
    greatest: W,
}

impl<'a, K: Key, W: Key> LongList<'a, K, W> {
    /// # Safety
    /// `from` must have `len` elements for as long as the list is used.
    pub unsafe fn new(codec: Codec<K>, sorter: &'a dyn Sorter<W>, from: Ptr, len: usize) -> Self {
        Self { codec, sorter, from, len }
    }

    /// Returns the elements at two ascending places of the sorted list, or a NaN twice if it has one.
    pub fn select(&self, places: [usize; 2], threads: usize) -> Result<[K; 2]> {
        let (keys, greatest) = self.select_keys(places, threads)?;
        let narrow = |key: W| K::truncate(key.into());
        let keys = if self.codec.is_nan(narrow(greatest)) { [greatest; 2] } else { keys };
        Ok(keys.map(|key| self.codec.decode(narrow(key))))
    }

    /// Returns the key at a place of the sorted list.
    pub fn key_at(&self, place: usize, threads: usize) -> Result<K> {
        self.select_keys([place; 2], threads).map(|([key, _], _)| K::truncate(key.into()))
    }

    fn select_keys(&self, places: [usize; 2], threads: usize) -> Result<([W; 2], W)> {
        self.select_near_sample(places, threads)?.map_or_else(|| self.select_in_copy(places), Ok)
    }

    /// Fills `keys` from the elements that start at `first`, and returns the greatest key.
    fn read(&self, first: usize, keys: &mut [W]) -> W {
        assert!(first + keys.len() <= self.len);
        let (codec, from) = (self.codec, self.from.nth::<K>(first));
        with_simd!(|_| {
            let mut greatest = W::MIN;
            for (nth, key) in keys.iter_mut().enumerate() {
                // SAFETY: the assertion shows that the list has this element.
                *key = W::truncate(codec.encode(unsafe { from.read(nth) }).into());
                greatest = greatest.max(*key);
            }
            greatest
        })
    }

    /// Returns the keys at two places of the sorted list, and the greatest key.
    fn select_in_copy(&self, [below, above]: [usize; 2]) -> Result<([W; 2], W)> {
        with_integers(self.len, |keys| {
            let greatest = self.read(0, keys);
            self.sorter.sort_range(keys, below..above + 1);
            Ok(([keys[below], keys[above]], greatest))
        })
    }

    /// Like [`select_in_copy`](Self::select_in_copy), but copies only the keys between two bounds
    /// from a sample, as Floyd and Rivest do. Returns `None` if the list is too short for that, or
    /// in the rare case that the bounds miss a place.
    fn select_near_sample(
        &self,
        places: [usize; 2],
        threads: usize,
    ) -> Result<Option<([W; 2], W)>> {
        if self.len < MIN_SAMPLED_FOR_QUANTILE {
            return Ok(None);
        }
        let [low, high] = self.bounds_around(places[0])?;
        let tasks = tasks_for(self.len, threads);
        let parts = map_tasks(tasks, |task| self.bracket(share(task, tasks, self.len), low, high));
        let total = |count: fn(&Bracket<W>) -> usize| parts.iter().map(count).sum::<usize>();
        let known = total(|part| part.below_low)..total(|part| part.up_to_high);
        if !places.iter().all(|place| known.contains(place)) {
            return Ok(None);
        }
        let mut between: Vec<W> = parts.iter().flat_map(|part| &part.between).copied().collect();
        let first = total(|part| part.up_to_low);
        let [start, end] =
            [places[0], places[1] + 1].map(|place| place.saturating_sub(first).min(between.len()));
        if start < end {
            self.sorter.sort_range(&mut between, start..end);
        }
        let key_at = |place: usize| match place.checked_sub(first) {
            Some(nth) => between.get(nth).copied().unwrap_or(high),
            None => low,
        };
        let greatest = parts.iter().map(|part| part.greatest).fold(W::MIN, W::max);
        Ok(Some((places.map(key_at), greatest)))
    }

    /// Returns the keys of a sample that lie four standard deviations to either side of `place`.
    fn bounds_around(&self, place: usize) -> Result<[W; 2]> {
        let root = (self.len as f64).cbrt() as usize;
        with_integers(root * root, |sample: &mut [W]| {
            let count = sample.len();
            for (nth, key) in sample.iter_mut().enumerate() {
                self.read(pivots::position(nth, count, self.len), std::slice::from_mut(key));
            }
            let middle = (place as f64 / self.len as f64 * count as f64) as usize;
            let (low, high) = (middle.checked_sub(2 * root), middle + 2 * root);
            self.sorter.sort_range(sample, low.unwrap_or(0)..count.min(high + 1));
            Ok([low.map_or(W::MIN, |low| sample[low]), sample.get(high).copied().unwrap_or(W::MAX)])
        })
    }

    fn bracket(&self, rows: Range<usize>, low: W, high: W) -> Bracket<W> {
        const BLOCK: usize = 4 * MIN_SPLIT_KEYS;
        let (between, greatest) = (Vec::new(), W::MIN);
        let mut all = Bracket { below_low: 0, up_to_low: 0, up_to_high: 0, between, greatest };
        // This wrapping shift makes the keys just above `low` the least, so one split finds them.
        let shift = W::MAX.into().wrapping_sub(low.into());
        let shifted = move |key: W, by: i64| W::truncate(key.into().wrapping_add(by));
        let (bound, mut block) = (shifted(high, shift), vec![W::ZERO; BLOCK]);
        for first in rows.clone().step_by(BLOCK) {
            let (keys, padding) = block.split_at_mut(BLOCK.min(rows.end - first));
            all.greatest = all.greatest.max(self.read(first, keys));
            let counts = with_simd!(|_| {
                let mut counts = [0_u32; 3];
                for key in keys {
                    counts[0] += u32::from(*key < low);
                    counts[1] += u32::from(*key <= low);
                    counts[2] += u32::from(*key <= high);
                    *key = shifted(*key, shift);
                }
                counts
            });
            all.below_low += counts[0] as usize;
            all.up_to_low += counts[1] as usize;
            all.up_to_high += counts[2] as usize;
            if counts[2] > counts[1] && bound != W::MIN {
                padding.fill(W::MAX);
                // SAFETY: the block is private and long enough, and the bound is not the least key.
                let count =
                    unsafe { self.sorter.split_in_place(Ptr::to_mut(&mut block), BLOCK, bound) };
                all.between
                    .extend(block[..count].iter().map(|&key| shifted(key, shift.wrapping_neg())));
            }
        }
        all
    }
}
