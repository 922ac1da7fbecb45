//! Plans for reducing segments of rows, and the order of additions that every device follows.
//!
//! The order depends only on a segment's length and the number of real values in a row:
//! 1. The segment is cut into pieces of [`PIECE_ROWS`] rows, counted from its start.
//! 2. Row `r` of a piece is added to accumulator `r % n`, in order, where `n` is
//!    [`interleaved_rows`]. Accumulators start at +0.
//! 3. The upper half of the accumulators is added to the lower half, until one is left.
//! 4. If there are several pieces, their results form a new segment, reduced by the same rule.

use crate::{DType, Fold, Item, Term, View};

/// The number of rows in a piece, which is the unit that a long segment is cut into.
pub const PIECE_ROWS: usize = 256;

/// The number of rows in a block of a cumulative sum within a segment. Each block is summed in order
/// from its own first row, and then the final row of the block before it is added to every row.
/// Cumulative products are not blocked, because regrouping the factors could overflow.
///
/// It is not a power of two, so that blocks which are scanned together use different cache sets.
pub const SCAN_BLOCK_ROWS: usize = 5000;

/// The number of interleaved accumulators for a piece whose rows have `width` real values.
///
/// The accumulators together fill at most eight SIMD lanes, so narrow rows still use a whole vector.
pub const fn interleaved_rows(width: usize) -> usize {
    match width {
        1 => 8,
        2 => 4,
        3 | 4 => 2,
        _ => 1,
    }
}

/// How a user says where segments begin: a 1-d array of any integer dtype.
#[derive(Clone, Copy, Debug)]
pub enum Boundaries<'a> {
    /// The number of rows in each segment.
    Lengths(&'a View),
    /// Zero, then the end of each segment.
    Offsets(&'a View),
}

/// Checked segment boundaries, in memory that nothing else can write.
#[derive(Debug)]
pub struct SegmentPlan {
    offsets: View,
    rows: usize,
    has_empty: bool,
    long: Option<Box<LongSegments>>,
}

/// The segments that have more than one piece.
#[derive(Debug)]
pub struct LongSegments {
    /// The numbers of the long segments, ascending, as contiguous `int64`.
    pub ids: View,
    /// The next level of the reduction: one segment for each long segment, with a row for each of
    /// its pieces.
    pub pieces: SegmentPlan,
}

impl SegmentPlan {
    /// Builds a plan from boundaries that a backend has checked.
    ///
    /// # Safety
    /// `offsets` must be contiguous `int64` that rise from 0 to `rows`, and `long` must list exactly
    /// the segments of more than [`PIECE_ROWS`] rows. No other view may write their memory later.
    pub unsafe fn new(
        offsets: View,
        rows: usize,
        has_empty: bool,
        long: Option<LongSegments>,
    ) -> Self {
        let long = long.map(|long| Box::new(LongSegments { ids: long.ids.into_frozen(), ..long }));
        Self { offsets: offsets.into_frozen(), rows, has_empty, long }
    }

    /// Zero, then the end of each segment. The buffer is read-only because unsafe loops trust it.
    pub fn offsets(&self) -> &View {
        &self.offsets
    }

    /// The number of segments.
    pub fn count(&self) -> usize {
        self.offsets.size() - 1
    }

    /// The number of rows in all segments.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// A length that no segment exceeds.
    pub fn longest_bound(&self) -> usize {
        PIECE_ROWS * self.long().map_or(1, |long| long.pieces.longest_bound().min(long.pieces.rows))
    }

    /// Whether some segment has no rows.
    pub fn has_empty(&self) -> bool {
        self.has_empty
    }

    /// The segments that have more than one piece, if any do.
    pub fn long(&self) -> Option<&LongSegments> {
        self.long.as_deref()
    }
}

/// The input of a segment primitive: a [`Term`] and its operands. Backends evaluate the term a few
/// rows at a time, and never store all of its values.
#[derive(Clone, Copy, Debug)]
pub struct SegmentRows<'a> {
    /// Which rows belong together.
    pub segments: &'a SegmentPlan,
    /// The number of real values in a row. A complex element counts as two.
    pub width: usize,
    /// The dtype to work in: `float32`, `float64`, `int64` or `uint64`.
    pub accumulator: DType,
    /// What is computed for each element.
    pub term: Term,
    /// The term's `x`: a real matrix of any dtype and strides. It is `None` if and only if the
    /// term does not read `x`.
    pub values: Option<&'a View>,
    /// If given, `x` is `values[indices]`. The indices are 1-d, of any integer dtype.
    pub indices: Option<&'a View>,
    /// Whether `indices` are [known to be in bounds](crate::IndexPlan::known_in_bounds).
    pub indices_are_in_bounds: bool,
    /// The term's `a` and `b`: contiguous matrices in the accumulator dtype, with a row per segment.
    pub per_segment: [Option<&'a View>; 2],
    /// One weight per row, contiguous and in the accumulator dtype.
    pub weights: Option<&'a View>,
}

impl<'a> SegmentRows<'a> {
    /// The rows of `values` themselves, with no formula, indices or weights.
    pub fn of_values(values: &'a View, segments: &'a SegmentPlan, accumulator: DType) -> Self {
        let (width, values) = (values.shape()[1], Some(values));
        Self {
            segments,
            width,
            accumulator,
            term: Term::Value,
            values,
            indices: None,
            indices_are_in_bounds: false,
            per_segment: [None; 2],
            weights: None,
        }
    }
}

/// A reduction of each segment's rows to one row.
#[derive(Clone, Copy, Debug)]
pub struct SegmentReduce<'a> {
    /// What is reduced.
    pub rows: SegmentRows<'a>,
    /// How rows are combined.
    pub fold: Fold,
    /// Whether each result is divided by its segment's length.
    pub average: bool,
    /// The result for a segment without rows, in the output's dtype.
    pub empty: Item,
}

/// A stable sort of each segment, in the order of [`Sort`](crate::Sort).
#[derive(Clone, Copy, Debug)]
pub struct SegmentSort<'a> {
    /// A contiguous vector of integers or real floats, which is not empty.
    pub values: &'a View,
    /// Which values belong together.
    pub segments: &'a SegmentPlan,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether the result is the `int64` positions within each segment, rather than the elements.
    pub gives_positions: bool,
}

impl SegmentSort<'_> {
    /// The dtype of the result.
    pub fn result_dtype(&self) -> DType {
        if self.gives_positions { DType::Int64 } else { self.values.dtype() }
    }
}
