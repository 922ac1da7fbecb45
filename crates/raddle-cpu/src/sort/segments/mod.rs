//! The order within each segment: sorts, the greatest elements, quantiles and distinct values.
//!
//! `schedule` hands each of these the short segments in batches, and the long ones singly.

mod distinct;
mod greatest;
mod quantile;
mod schedule;
mod sorted;

use raddle_core::{OrderStatistics, Result, SegmentPlan, View};
pub use sorted::sort_segments;

use crate::Cpu;

impl OrderStatistics for Cpu {
    fn greatest(
        &self,
        values: &View,
        segments: &SegmentPlan,
        kept: &SegmentPlan,
    ) -> Result<[View; 2]> {
        greatest::greatest(values, segments, kept)
    }

    fn around_quantile(
        &self,
        values: &View,
        segments: &SegmentPlan,
        fraction: f64,
    ) -> Result<[View; 2]> {
        quantile::around_quantile(values, segments, fraction)
    }

    fn count_distinct(&self, values: &View, segments: &SegmentPlan) -> Result<View> {
        distinct::count_distinct(values, segments)
    }
}
