//! The order within each segment: sorts, ranks, the greatest elements, quantiles and distinct values.
//!
//! `schedule` hands each of these the short segments in batches, and the long ones singly.

mod batch_sort;
mod distinct;
mod greatest;
mod key_set;
mod quantile;
mod ranks;
mod rolling_median;
mod schedule;
mod select;
mod side_by_side;
mod sorted;

use raddle_core::{DType, Interpolation, OrderStatistics, Result, SegmentPlan, Sort, Ties, View};
pub use select::LongList;
pub use sorted::sort_segments;

use crate::Cpu;

impl OrderStatistics for Cpu {
    fn partition(&self, job: &Sort<'_>, places: &[usize]) -> Result<View> {
        super::quickselect::partition(job, places)
    }

    fn greatest(
        &self,
        values: &View,
        segments: &SegmentPlan,
        kept: &SegmentPlan,
    ) -> Result<[View; 2]> {
        greatest::greatest(values, segments, kept)
    }

    fn quantile(
        &self,
        values: &View,
        segments: &SegmentPlan,
        fraction: f64,
        method: Interpolation,
        dtype: DType,
    ) -> Result<View> {
        quantile::quantile(values, segments, fraction, method, dtype)
    }

    fn ranks(
        &self,
        values: &View,
        segments: &SegmentPlan,
        ties: Ties,
        descending: bool,
    ) -> Result<View> {
        ranks::ranks(values, segments, ties, descending)
    }

    fn rolling_middles(
        &self,
        values: &View,
        segments: &SegmentPlan,
        window: usize,
    ) -> Result<[View; 2]> {
        rolling_median::rolling_middles(values, segments, window)
    }

    fn count_distinct(&self, values: &View, segments: &SegmentPlan) -> Result<View> {
        distinct::count_distinct(values, segments)
    }
}
