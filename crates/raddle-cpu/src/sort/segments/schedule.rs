//! Divides segments by length class, and among threads.

use std::ops::Range;

use raddle_core::{PIECE_ROWS, Result, SegmentPlan, View};

use crate::num_threads;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{Ptr, pool};
use crate::segments::{long_ids, offsets};
use crate::sort::partition_point;
use crate::sort::vector::Key;
use crate::tuning::sort::{BATCH_SEGMENTS, MAX_SIDE_BY_SIDE, shares_out_rows};

/// The most rows in a short segment, and in a batch of them.
#[derive(Clone, Copy)]
pub struct Limits {
    pub segment: usize,
    pub batch: usize,
}

/// Consecutive short segments.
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

    /// Visits the items of [`segments`](Self::segments) that are not empty, shortest first up to
    /// [`MAX_SIDE_BY_SIDE`] rows. The processor then predicts which network sorts each.
    #[inline(always)]
    pub fn for_each_by_length(&self, mut visit: impl FnMut(usize, Range<usize>)) {
        const END: u16 = u16::MAX;
        // The segments of each length form a linked list.
        let (mut heads, mut next) = ([END; MAX_SIDE_BY_SIDE + 2], [END; BATCH_SEGMENTS]);
        for nth in (0..self.bounds.len() - 1).rev() {
            let class = self.rows_of(nth).len().min(heads.len() - 1);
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

/// Passes each segment to one call, in parallel: to `short` if it is within the `limits`, and
/// otherwise to `long`.
pub fn for_segments(
    segments: &SegmentPlan,
    limits: Limits,
    short: &(dyn Fn(Batch<'_>) -> Result<()> + Sync),
    long: &(dyn Fn(LongSegment) -> Result<()> + Sync),
) -> Result<()> {
    assert!((PIECE_ROWS..=limits.batch).contains(&limits.segment));
    let (bounds, threads) = (offsets(segments), num_threads());
    let rows_of = |number: usize| bounds[number] as usize..bounds[number + 1] as usize;
    let takes_all_threads = |len: usize| !shares_out_rows(segments.rows() / len, len, threads);
    let numbers = long_ids(segments).iter().map(|&number| number as usize);
    let long_ones: Vec<_> =
        numbers.filter(|&number| rows_of(number).len() > limits.segment).collect();

    // A task takes the segments that start in its units, of which a row and a segment are one each.
    pool::try_ranges(segments.rows() + segments.count(), 12, |units| {
        let first_from =
            |unit| partition_point(0..segments.count(), |at| bounds[at] as usize + at < unit);
        let (mut first, end) = (first_from(units.start), first_from(units.end));
        while first < end {
            let next_long = long_ones.get(long_ones.partition_point(|&number| number < first));
            let last = next_long.map_or(end, |&number| number.min(end));
            let own = &bounds[first..=last.min(first + BATCH_SEGMENTS)];
            let count = own[1..].partition_point(|&end| end - own[0] <= limits.batch as i64);
            if count > 0 {
                short(Batch { first, bounds: &own[..=count] })?;
            } else if !takes_all_threads(rows_of(first).len()) {
                long(LongSegment { number: first, rows: rows_of(first), threads: 1 })?;
            }
            first += count.max(1);
        }
        Ok(())
    })?;
    long_ones
        .into_iter()
        .filter(|&number| takes_all_threads(rows_of(number).len()))
        .try_for_each(|number| long(LongSegment { number, rows: rows_of(number), threads }))
}

/// A type of which any bits are a valid value.
pub trait Integer: Copy {}

impl<K: Key> Integer for K {}
impl<K: Key, const LEN: usize> Integer for [K; LEN] {}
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
