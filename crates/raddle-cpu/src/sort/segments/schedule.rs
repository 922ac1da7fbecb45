//! Divides segments by length class, and among threads.

use std::ops::Range;

use raddle_core::{PIECE_ROWS, Result, SegmentPlan, View};

use crate::num_threads;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{Ptr, pool};
use crate::segments::{long_ids, offsets};
use crate::sort::partition_point;
use crate::sort::vector::Key;
use crate::tuning::sort::{BATCH_KEYS, BATCH_SEGMENTS, shares_out_rows};

/// Consecutive short segments, with at most [`BATCH_KEYS`] rows in all.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The number of the first segment.
    first: usize,
    /// The first row of each segment, followed by the end of the last.
    bounds: &'a [i64],
}

/// A segment that is handled on its own.
pub struct LongSegment {
    pub number: usize,
    pub rows: Range<usize>,
    /// How many threads may work on it.
    pub threads: usize,
}

impl Batch<'_> {
    pub fn rows(&self) -> Range<usize> {
        self.bounds[0] as usize..self.bounds[self.bounds.len() - 1] as usize
    }

    /// Yields each segment's number, and its rows counted from the start of the batch.
    #[inline(always)]
    pub fn segments(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        (0..self.bounds.len() - 1).map(|nth| (self.first + nth, self.rows_of(nth)))
    }

    /// Visits the items of [`segments`](Self::segments) that are not empty. Segments of similar
    /// length come together, so that the processor predicts which network sorts each.
    #[inline(always)]
    pub fn for_each_by_length(&self, mut visit: impl FnMut(usize, Range<usize>)) {
        const END: u16 = u16::MAX;
        // Each class is a linked list. Class 0 has the empty segments.
        let (mut heads, mut next) = ([END; 34], [END; BATCH_SEGMENTS]);
        for nth in (0..self.bounds.len() - 1).rev() {
            let class = self.rows_of(nth).len().div_ceil(4).min(heads.len() - 1);
            next[nth] = std::mem::replace(&mut heads[class], nth as u16);
        }
        for &head in &heads[1..] {
            let mut nth = head;
            while nth != END {
                visit(self.first + usize::from(nth), self.rows_of(nth.into()));
                nth = next[usize::from(nth)];
            }
        }
    }

    #[inline(always)]
    fn rows_of(&self, nth: usize) -> Range<usize> {
        let start = self.bounds[0];
        (self.bounds[nth] - start) as usize..(self.bounds[nth + 1] - start) as usize
    }
}

/// Checks that `values` has one element for each row of the segments, and returns the first.
pub fn first_element(values: &View, segments: &SegmentPlan) -> Ptr {
    assert!(values.is_c_contiguous() && values.size() == segments.rows());
    Ptr::first(values)
}

/// Passes each segment to one call, in parallel: to `short` if it has at most `longest_short` rows,
/// and otherwise to `long`.
pub fn for_segments(
    segments: &SegmentPlan,
    longest_short: usize,
    short: &(dyn Fn(Batch<'_>) -> Result<()> + Sync),
    long: &(dyn Fn(LongSegment) -> Result<()> + Sync),
) -> Result<()> {
    assert!((PIECE_ROWS..=BATCH_KEYS).contains(&longest_short));
    let (bounds, threads) = (offsets(segments), num_threads());
    let rows_of = |number: usize| bounds[number] as usize..bounds[number + 1] as usize;
    let takes_all_threads = |len: usize| !shares_out_rows(segments.rows() / len, len, threads);

    // A task takes the segments that start in its units, of which a row and a segment are one each.
    pool::try_ranges(segments.rows() + segments.count(), 32, |units| {
        let first_from =
            |unit| partition_point(0..segments.count(), |at| bounds[at] as usize + at < unit);
        let (mut first, end) = (first_from(units.start), first_from(units.end));
        while first < end {
            let own = &bounds[first..=end.min(first + BATCH_SEGMENTS)];
            let fits = |pair: &&[i64]| {
                pair[1] - own[0] <= BATCH_KEYS as i64 && pair[1] - pair[0] <= longest_short as i64
            };
            let count = own.windows(2).take_while(fits).count();
            if count > 0 {
                short(Batch { first, bounds: &own[..=count] })?;
            } else if !takes_all_threads(rows_of(first).len()) {
                long(LongSegment { number: first, rows: rows_of(first), threads: 1 })?;
            }
            first += count.max(1);
        }
        Ok(())
    })?;
    let numbers = long_ids(segments).iter().map(|&number| number as usize);
    numbers
        .filter(|&number| takes_all_threads(rows_of(number).len()))
        .try_for_each(|number| long(LongSegment { number, rows: rows_of(number), threads }))
}

/// A type of which any bits are a valid value.
pub trait Integer: Copy {}

impl<K: Key> Integer for K {}
impl Integer for u16 {}
impl Integer for u64 {}

/// Calls `body` with `len` integers of arbitrary values.
#[inline(always)]
pub fn with_integers<T: Integer, R>(
    len: usize,
    body: impl FnOnce(&mut [T]) -> Result<R>,
) -> Result<R> {
    let scratch = ThreadScratch::new(len * size_of::<T>())?;
    // SAFETY: the scratch is private, aligned and initialized, and any bits are a valid integer.
    body(unsafe { std::slice::from_raw_parts_mut(scratch.ptr().span(len), len) })
}
