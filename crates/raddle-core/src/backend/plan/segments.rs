//! Plans for pooling groups of rows, and the order of additions that every device follows.
//!
//! The order depends only on a segment's length and the number of real values in a row:
//! 1. The segment is cut into pieces of [`PIECE_ROWS`] rows, counted from its start.
//! 2. Row `r` of a piece is added to accumulator `r % n`, in order, where `n` is
//!    [`interleaved_rows`]. Accumulators start at +0.
//! 3. The upper half of the accumulators is added to the lower half, until one is left.
//! 4. If there are several pieces, their results form a new segment, reduced by the same rule.

use crate::{DType, Item, View};

/// The most rows that are added one after another.
pub const PIECE_ROWS: usize = 256;

/// How many accumulators take turns over the rows of a piece, for rows of `width` real values.
///
/// Together they fill at most eight lanes, so a narrow row still makes a whole vector's work.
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
    /// Their numbers, ascending, as contiguous `int64`.
    pub ids: View,
    /// One segment for each of them, with a row for each of its pieces.
    pub pieces: SegmentPlan,
}

impl SegmentPlan {
    /// Records what a backend found out about some boundaries.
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

    /// Zero, then the end of each segment. Its buffer is read-only, as unsafe loops trust it.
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

/// How two partial results of a segment are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Addition.
    Sum,
    /// Multiplication.
    Product,
    /// The lesser; NaN propagates and -0 is less than +0.
    Min,
    /// The greater; NaN propagates and +0 is greater than -0.
    Max,
}

/// What stands for each element of a segment. `x` is the element, `a` and `b` are its segment's in
/// the same column, and its position is counted from the segment's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    /// `x`.
    Value,
    /// `x * weight`.
    Weighted,
    /// `x * a`.
    Scaled,
    /// `(x - a)²`.
    SquaredDeviation,
    /// `(x - a) * b`.
    ScaledDeviation,
    /// `exp(x - a)`.
    Exp,
    /// `exp(x - a) * b`.
    ScaledExp,
    /// The position if `x` is `a` or NaN, otherwise the accumulator's highest value.
    PositionOfMatch,
    /// `a`, bit for bit.
    Repeat,
    /// `a * weight`.
    WeightedRepeat,
    /// `b` where the position is `a`, otherwise zero.
    AtPosition,
}

impl Term {
    /// Whether it has `x`.
    #[inline(always)]
    pub const fn reads_values(self) -> bool {
        !matches!(self, Self::Repeat | Self::WeightedRepeat | Self::AtPosition)
    }
}

/// The rows of all segments, as a [`Term`] of its operands. They are never stored whole.
#[derive(Clone, Copy, Debug)]
pub struct SegmentRows<'a> {
    /// Which rows belong together.
    pub segments: &'a SegmentPlan,
    /// The real values in a row.
    pub width: usize,
    /// The dtype to work in: `float32`, `float64`, `int64` or `uint64`.
    pub accumulator: DType,
    /// What is computed for each element.
    pub term: Term,
    /// `x`, exactly if the term has it: a real matrix of any dtype and strides.
    pub values: Option<&'a View>,
    /// If given, `x` is `values[indices]`. It is 1-d, of any integer dtype.
    pub indices: Option<&'a View>,
    /// `a` and `b`: contiguous matrices of accumulators, with a row per segment.
    pub per_segment: [Option<&'a View>; 2],
    /// Contiguous accumulators, one per row.
    pub weights: Option<&'a View>,
}

impl<'a> SegmentRows<'a> {
    /// The rows of a matrix, as they are.
    pub fn plain(values: &'a View, segments: &'a SegmentPlan, accumulator: DType) -> Self {
        let (width, values) = (values.shape()[1], Some(values));
        Self {
            segments,
            width,
            accumulator,
            term: Term::Value,
            values,
            indices: None,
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
    /// How rows are joined.
    pub fold: Fold,
    /// Whether each result is divided by its segment's length.
    pub average: bool,
    /// The result for a segment without rows, in the output's dtype.
    pub empty: Item,
}
