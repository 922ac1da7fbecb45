//! Optional primitives that depend on the order within each segment, but store no sorted copy.

use crate::{DType, Interpolation, Result, SegmentPlan, Sort, Ties, View};

/// Results that a device without these primitives reads off its sorted segments.
///
/// The rules for a [`Backend`](super::Backend)'s arguments apply. `values` is as in a
/// [`SegmentSort`](crate::SegmentSort), and every result is new.
pub trait OrderStatistics: Sync {
    /// Returns the result of a sort of rows that are not empty, but in any order between the
    /// `places`, which ascend strictly and are in bounds.
    fn partition(&self, job: &Sort<'_>, places: &[usize]) -> Result<View>;

    /// Returns the first elements of each segment's descending sort, and their `int64` positions.
    /// `kept` says how many, and none of its segments is longer than that of `segments`.
    fn greatest(
        &self,
        values: &View,
        segments: &SegmentPlan,
        kept: &SegmentPlan,
    ) -> Result<[View; 2]>;

    /// Returns each segment's quantile at `fraction`, from 0 to 1, in `float32` or `float64`. A
    /// segment with a NaN gives NaN, and an empty segment gives zero.
    fn quantile(
        &self,
        values: &View,
        segments: &SegmentPlan,
        fraction: f64,
        method: Interpolation,
        dtype: DType,
    ) -> Result<View>;

    /// Returns each value's place in its sorted segment, counted from 1. The result is `float64` for
    /// [`Ties::Average`], and otherwise `int64`.
    fn ranks(
        &self,
        values: &View,
        segments: &SegmentPlan,
        ties: Ties,
        descending: bool,
    ) -> Result<View>;

    /// Returns the lower and the upper middle element among each element and the `window - 1` before
    /// it in its segment. A window with a NaN gives NaNs.
    fn rolling_middles(
        &self,
        values: &View,
        segments: &SegmentPlan,
        window: usize,
    ) -> Result<[View; 2]>;

    /// Returns the number of distinct values in each segment, as `int64`. All NaNs count as one.
    fn count_distinct(&self, values: &View, segments: &SegmentPlan) -> Result<View>;
}
