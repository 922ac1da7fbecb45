//! The middle elements of each trailing window.
//!
//! A block of windows sorts the elements that it covers, once. A window is then a set of places in
//! that order, which gains one place and loses one at each step, so its middle moves only a little.

use raddle_core::{Result, SegmentPlan, View};

use super::schedule::{first_element, with_integers};
use crate::Cpu;
use crate::element::dispatch::with_word;
use crate::runtime::Ptr;
use crate::segments::for_block_tasks;
use crate::sort::argsort::{LIST_PADDING, argsort_list};
use crate::sort::keys::{KeyMap, KeyReader};

pub fn rolling_middles(values: &View, segments: &SegmentPlan, window: usize) -> Result<[View; 2]> {
    let (from, dtype) = (first_element(values, segments), values.dtype());
    let keys = KeyReader::new(from, KeyMap::new(dtype, false));
    let nan = dtype.is_inexact().then_some(u64::MAX >> (64 - 8 * dtype.size()));
    let allocate = || View::allocate(&Cpu, values.shape(), dtype);
    let out = [allocate()?, allocate()?];
    let to = out.each_ref().map(Ptr::first);
    let longest = segments.longest_bound().min(segments.rows());
    let window = window.min(longest);
    // The places of a short window's block fill one word of a set.
    let block_len = window.max(65_usize.saturating_sub(window)).min(longest);
    let room = (window + block_len).min(longest) + LIST_PADDING;
    for_block_tasks(segments, block_len, 128, &|task| {
        let mut set = PlaceSet::new(room - LIST_PADDING);
        with_integers(2 * room, |words| {
            let (own, order) = words.split_at_mut(room);
            task.for_each(|start, block| {
                let first = start.max((block.start + 1).saturating_sub(window));
                let order = &mut order[..block.end - first];
                // SAFETY: the values have the rows from `first` to the end of the block.
                unsafe { keys.read(first, &mut own[..order.len()]) };
                argsort_list(own, order, 0..order.len());
                let numbers = order.partition_point(|&at| Some(own[at as usize]) != nan);
                (0..).zip(&*order).for_each(|(place, &at)| own[at as usize] = place);
                let places = &own[..order.len()];
                slide(&mut set, places, numbers, window, block.start - first, |nth, middles| {
                    for (to, place) in to.into_iter().zip(middles) {
                        let row = first + order[place] as usize;
                        // SAFETY: `order` has positions within the rows, and only this task writes
                        // the block.
                        with_word!(dtype.size(), T => unsafe { to.set::<T>(first + nth, from.read(row)) }, else {});
                    }
                });
            });
            Ok(())
        })
    })?;
    Ok(out)
}

/// Calls `found` with each position from `first` on, and the two middle places of its window. Places
/// from `numbers` on are NaNs, one of which then stands for both. The set starts and ends empty.
#[inline(always)]
fn slide(
    set: &mut PlaceSet,
    places: &[u64],
    numbers: usize,
    window: usize,
    first: usize,
    mut found: impl FnMut(usize, [usize; 2]),
) {
    // `below` members of the set are less than `cut`.
    let (mut cut, mut below, mut latest_nan) = (0, 0, None);
    for (nth, &place) in places.iter().enumerate() {
        set.insert(place as usize);
        below += usize::from((place as usize) < cut);
        if place as usize >= numbers {
            latest_nan = Some(nth);
        }
        if nth >= window {
            set.remove(places[nth - window] as usize);
            below -= usize::from((places[nth - window] as usize) < cut);
        }
        if nth < first {
            continue;
        }
        let count = window.min(nth + 1);
        while below > (count - 1) / 2 {
            (cut, below) = (set.last_before(cut), below - 1);
        }
        cut = set.first_from(cut);
        while below < (count - 1) / 2 {
            (cut, below) = (set.first_from(cut + 1), below + 1);
        }
        let middles = match latest_nan {
            Some(at) if nth - at < window => [places[at] as usize; 2],
            _ if count % 2 == 1 => [cut; 2],
            _ => [cut, set.first_from(cut + 1)],
        };
        found(nth, middles);
    }
    let left = &places[places.len().saturating_sub(window)..];
    left.iter().for_each(|&place| set.remove(place as usize));
}

/// A set of small integers as bits. Its `summary` is the set of the words that are not zero, so a
/// search crosses a long gap in a few steps.
struct PlaceSet {
    words: Vec<u64>,
    summary: Option<Box<PlaceSet>>,
}

impl PlaceSet {
    fn new(bound: usize) -> Self {
        let words = vec![0; bound.div_ceil(64)];
        Self { summary: (words.len() > 1).then(|| Box::new(Self::new(words.len()))), words }
    }

    #[inline]
    fn insert(&mut self, place: usize) {
        let word = &mut self.words[place / 64];
        if let (0, Some(summary)) = (*word, &mut self.summary) {
            summary.insert(place / 64);
        }
        *word |= 1 << (place % 64);
    }

    #[inline]
    fn remove(&mut self, place: usize) {
        let word = &mut self.words[place / 64];
        *word &= !(1 << (place % 64));
        if let (0, Some(summary)) = (*word, &mut self.summary) {
            summary.remove(place / 64);
        }
    }

    /// Returns the least member that is not less than `place`, which must exist.
    #[inline]
    fn first_from(&self, place: usize) -> usize {
        match self.words[place / 64] >> (place % 64) {
            0 => {
                let word = self.summary().first_from(place / 64 + 1);
                64 * word + self.words[word].trailing_zeros() as usize
            }
            bits => place + bits.trailing_zeros() as usize,
        }
    }

    /// Returns the greatest member that is less than `place`, which must exist.
    #[inline]
    fn last_before(&self, place: usize) -> usize {
        match self.words[place / 64] & ((1 << (place % 64)) - 1) {
            0 => {
                let word = self.summary().last_before(place / 64);
                64 * word + self.words[word].ilog2() as usize
            }
            bits => place - place % 64 + bits.ilog2() as usize,
        }
    }

    fn summary(&self) -> &Self {
        self.summary.as_ref().expect("the member is in another word")
    }
}
