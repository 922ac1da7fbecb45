//! The two elements on either side of each segment's quantile.

use raddle_core::{Result, SegmentPlan, View};

use super::schedule::{first_element, for_segments, with_integers};
use super::sorted::sort_batch;
use crate::Cpu;
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::sort::keys::{BLOCK, KeyMap};
use crate::sort::vector::{Codec, Key, Sortable, Sorter, pivots, sorter32, sorter64};
use crate::sort::{map_tasks, share};
use crate::tuning::sort::{MAX_SORTED_FOR_QUANTILE, MIN_SAMPLED_FOR_QUANTILE, tasks_for};

pub fn around_quantile(values: &View, segments: &SegmentPlan, fraction: f64) -> Result<[View; 2]> {
    assert!((0.0..=1.0).contains(&fraction));
    let (from, dtype) = (first_element(values, segments), values.dtype());
    let allocate = || View::allocate(&Cpu, &[segments.count()], dtype);
    let out = [allocate()?, allocate()?];
    let (map, to) = (KeyMap::new(dtype, false), out.each_ref().map(Ptr::first));
    // SAFETY: the vectors have these lengths, and no other thread can reach the results.
    unsafe {
        match dtype.size() {
            1 => write_neighbours::<i8, _>(map.codec(), sorter32(), from, segments, fraction, to),
            2 => write_neighbours::<i16, _>(map.codec(), sorter32(), from, segments, fraction, to),
            4 => write_neighbours::<i32, _>(map.codec(), sorter32(), from, segments, fraction, to),
            8 => write_neighbours::<i64, _>(map.codec(), sorter64(), from, segments, fraction, to),
            _ => panic!("{dtype} has no order"),
        }
    }?;
    Ok(out)
}

/// The places in a sorted list of `len` elements between which the quantile lies.
#[inline(always)]
fn places_around(fraction: f64, len: usize) -> [usize; 2] {
    let exact = fraction * (len as i64 - 1) as f64;
    let below = exact as i64;
    [below, below + i64::from(exact > below as f64)].map(|place| (place as usize).min(len - 1))
}

/// `W` must be at least as wide as `K`.
///
/// # Safety
/// `from` must have the segments' rows. Each of `to` must be private, with an element per segment.
unsafe fn write_neighbours<K: Sortable, W: Key>(
    codec: Codec<K>,
    sorter: &dyn Sorter<W>,
    from: Ptr,
    segments: &SegmentPlan,
    fraction: f64,
    to: [Ptr; 2],
) -> Result<()> {
    // SAFETY: each call gets segments of its own, and the places are within those segments.
    unsafe {
        let store = |number: usize, around: [K; 2], greatest: K| {
            let around = if codec.is_nan(greatest) { [codec.decode(greatest); 2] } else { around };
            to[0].set(number, around[0]);
            to[1].set(number, around[1]);
        };
        for_segments(
            segments,
            MAX_SORTED_FOR_QUANTILE,
            &|batch| {
                // An empty segment reads a zero after the rows, which saves a branch.
                let len = batch.rows().len();
                let scratch = ThreadScratch::new((len + 1) * size_of::<K>())?;
                let sorted = scratch.ptr();
                sort_batch(codec, from.nth::<K>(batch.rows().start), sorted, batch)?;
                sorted.set(len, K::ZERO);
                for (number, rows) in batch.segments() {
                    let start = std::hint::select_unpredictable(rows.is_empty(), len, rows.start);
                    let (own, len) = (sorted.nth::<K>(start), rows.len().max(1));
                    let [below, above] = places_around(fraction, len);
                    let greatest = codec.encode(own.read(len - 1));
                    store(number, [own.read(below), own.read(above)], greatest);
                }
                Ok(())
            },
            &|long| {
                let (from, len) = (from.nth::<K>(long.rows.start), long.rows.len());
                let list = LongList { codec, sorter, from, len };
                let places = places_around(fraction, len);
                let (keys, greatest) = match list.select_near_sample(places, long.threads)? {
                    Some(found) => found,
                    None => list.select_in_copy(places)?,
                };
                let narrow = |key: W| K::truncate(key.into());
                store(long.number, keys.map(|key| codec.decode(narrow(key))), narrow(greatest));
                Ok(())
            },
        )
    }
}

/// A list whose elements are read as keys of type `W`. `from` has `len` elements.
struct LongList<'a, K, W> {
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

impl<K: Key, W: Key> LongList<'_, K, W> {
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

    fn bracket(&self, rows: std::ops::Range<usize>, low: W, high: W) -> Bracket<W> {
        let (between, greatest) = (Vec::new(), W::MIN);
        let mut all = Bracket { below_low: 0, up_to_low: 0, up_to_high: 0, between, greatest };
        let (mut block, mut kept) = ([W::ZERO; BLOCK], [W::ZERO; BLOCK]);
        for first in rows.clone().step_by(BLOCK) {
            let keys = &mut block[..BLOCK.min(rows.end - first)];
            all.greatest = all.greatest.max(self.read(first, keys));
            let keys = &*keys;
            let counts = with_simd!(|_| {
                let mut counts = [0_u32; 3];
                for &key in keys {
                    counts[0] += u32::from(key < low);
                    counts[1] += u32::from(key <= low);
                    counts[2] += u32::from(key <= high);
                }
                counts
            });
            all.below_low += counts[0] as usize;
            all.up_to_low += counts[1] as usize;
            all.up_to_high += counts[2] as usize;
            if counts[2] > counts[1] {
                let mut count = 0;
                for &key in keys {
                    kept[count % BLOCK] = key;
                    count += usize::from((low < key) & (key < high));
                }
                all.between.extend_from_slice(&kept[..count]);
            }
        }
        all
    }
}
