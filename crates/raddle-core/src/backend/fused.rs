//! Optional primitives, each of which replaces several of [`Backend`](super::Backend)'s.

use crate::{Fold, MaskPlan, Result, SegmentPlan, SegmentReduce, SegmentRows, View};

/// How often [`FusedSegments::repeat`] copies each row.
#[derive(Clone, Copy, Debug)]
pub enum Repeats<'a> {
    /// The same number of times for every row.
    Evenly(usize),
    /// Row `i` once for each row of segment `i`.
    ToFill(&'a SegmentPlan),
}

/// What [`FusedSegments::rolling`] computes from each window.
#[derive(Clone, Copy, Debug)]
pub enum Rolling {
    /// The fold of its values.
    Fold(Fold),
    /// The mean of its floats.
    Mean,
    /// The sum of its floats' squared deviations, divided by their number minus this one.
    Variance(f64),
}

/// Segment operations that take one pass and no temporary array. On a device without them, the
/// caller composes the same results from other primitives.
///
/// The rules for a [`Backend`](super::Backend)'s arguments apply. Every output is C-contiguous and
/// not empty. *Positions* count rows from the start of a segment, and are `int32` or `int64`.
pub trait FusedSegments: Sync {
    /// Finds each segment's minimum or maximum of the values themselves, and the position of the
    /// first row that has it. `extremes` has the values' dtype, or `bool` to test each value for
    /// being nonzero. An empty segment gets the plan's `empty`, and position zero.
    fn extremes(
        &self,
        plan: &SegmentReduce<'_>,
        extremes: Option<&View>,
        positions: Option<&View>,
    ) -> Result<()>;

    /// Fills the matrix `out` with zeros, except that each element of `values` goes to the row of
    /// its segment that `positions` gives. Both are C-contiguous matrices with a row per segment.
    /// If `positions` has one column, it applies to whole rows.
    fn place(
        &self,
        segments: &SegmentPlan,
        positions: &View,
        values: &View,
        out: &View,
    ) -> Result<()>;

    /// Repeats the rows of a C-contiguous view along `axis`. `out` has the same dtype.
    fn repeat(&self, from: &View, axis: usize, repeats: Repeats<'_>, out: &View) -> Result<()>;

    /// Copies the segments of C-contiguous `values` that contiguous `int64` indices select, where a
    /// negative index counts from the end. Returns their plan and their rows, or `None` if an index
    /// is out of bounds or the total length overflows.
    fn select(
        &self,
        segments: &SegmentPlan,
        values: &View,
        indices: &View,
    ) -> Result<Option<(SegmentPlan, View)>>;

    /// Fills each of `segments` with the segment of the same number from each part in turn. The
    /// parts' values are C-contiguous, and have the dtype and the row shape of `out`.
    fn interleave(
        &self,
        parts: &[(&SegmentPlan, &View)],
        segments: &SegmentPlan,
        out: &View,
    ) -> Result<()>;

    /// Plans segments whose lengths count the set elements of `mask` in each of `segments`. The mask
    /// is not empty, and has an element for each row.
    fn count_set(&self, segments: &SegmentPlan, mask: &MaskPlan) -> Result<SegmentPlan>;

    /// Reduces each element together with the `window - 1` before it in its segment. Both views are
    /// contiguous vectors in the dtype of a [`SegmentRows::accumulator`].
    fn rolling(
        &self,
        values: &View,
        segments: &SegmentPlan,
        window: usize,
        op: Rolling,
        out: &View,
    ) -> Result<()>;

    /// Sums the term, which is `Scaled` or `ScaledDeviation`, over each piece of
    /// [`PIECE_ROWS`](crate::PIECE_ROWS) columns of each row, in the order in which a segment's
    /// scalars are added. `out` has a column for each piece.
    fn row_dots(&self, rows: &SegmentRows<'_>, out: &View) -> Result<()>;

    /// As [`segment_map`](super::Backend::segment_map), but stores `a` times the product of the
    /// other rows of the segment, without dividing. The term must be `Scaled`.
    fn products_of_others(
        &self,
        rows: &SegmentRows<'_>,
        output_rows: Option<&View>,
        out: &View,
    ) -> Result<()>;
}
