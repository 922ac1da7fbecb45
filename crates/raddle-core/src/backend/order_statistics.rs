//! Optional primitives that need less work than a sort of each segment.

use crate::{Result, SegmentPlan, View};

/// Results that a device without these primitives reads off its sorted segments.
///
/// The rules for a [`Backend`](super::Backend)'s arguments apply. `values` is as in a
/// [`SegmentSort`](crate::SegmentSort), and every result is a new vector.
pub trait OrderStatistics: Sync {
    /// Returns the first elements of each segment's descending sort, and their `int64` positions.
    /// `kept` says how many, and none of its segments is longer than that of `segments`.
    fn greatest(
        &self,
        values: &View,
        segments: &SegmentPlan,
        kept: &SegmentPlan,
    ) -> Result<[View; 2]>;

    /// Returns the elements that a sort of each segment would put at `fraction * (length - 1)`,
    /// rounded down and rounded up. `fraction` is from 0 to 1. A segment with a NaN gives NaNs, and
    /// an empty segment gives zeros.
    fn around_quantile(
        &self,
        values: &View,
        segments: &SegmentPlan,
        fraction: f64,
    ) -> Result<[View; 2]>;

    /// Returns the number of distinct values in each segment, as `int64`. All NaNs count as one.
    fn count_distinct(&self, values: &View, segments: &SegmentPlan) -> Result<View>;
}
