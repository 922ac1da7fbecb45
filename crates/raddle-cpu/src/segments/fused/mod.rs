//! The [`FusedSegments`] primitives, which take one pass where others would need temporary arrays.

mod count_set;
mod extremes;
mod extremes_reader;
mod place;
mod products;
mod repeat;
mod rolling;
mod row_dots;
mod select;

use raddle_core::{
    FusedSegments, MaskPlan, Repeats, Result, Rolling, SegmentPlan, SegmentReduce, SegmentRows,
    View,
};

use crate::Cpu;

impl FusedSegments for Cpu {
    fn extremes(
        &self,
        job: &SegmentReduce<'_>,
        values: Option<&View>,
        positions: Option<&View>,
    ) -> Result<()> {
        let [values, positions] =
            [values, positions].map(|out| out.map(View::as_target).transpose());
        match (values?, positions?) {
            (Some(out), None) if extremes::suits_fold_loops(job) => super::reduce(job, out),
            (values, positions) => extremes::extremes(job, values, positions),
        }
    }

    fn place(
        &self,
        segments: &SegmentPlan,
        positions: &View,
        values: &View,
        out: &View,
    ) -> Result<()> {
        place::place(segments, positions, values, out.as_target()?);
        Ok(())
    }

    fn repeat(&self, from: &View, axis: usize, repeats: Repeats<'_>, out: &View) -> Result<()> {
        repeat::repeat(from, axis, repeats, out.as_target()?);
        Ok(())
    }

    fn select(
        &self,
        segments: &SegmentPlan,
        values: &View,
        indices: &View,
    ) -> Result<Option<(SegmentPlan, View)>> {
        select::select(segments, values, indices)
    }

    fn interleave(
        &self,
        parts: &[(&SegmentPlan, &View)],
        segments: &SegmentPlan,
        out: &View,
    ) -> Result<()> {
        super::copy_runs::interleave(parts, segments, out.as_target()?);
        Ok(())
    }

    fn count_set(&self, segments: &SegmentPlan, mask: &MaskPlan) -> Result<SegmentPlan> {
        count_set::count_set(segments, mask)
    }

    fn rolling(
        &self,
        values: &View,
        segments: &SegmentPlan,
        window: usize,
        op: Rolling,
        out: &View,
    ) -> Result<()> {
        rolling::rolling(values, segments, window, op, out.as_target()?)
    }

    fn row_dots(&self, rows: &SegmentRows<'_>, out: &View) -> Result<()> {
        row_dots::row_dots(rows, out.as_target()?)
    }

    fn products_of_others(
        &self,
        rows: &SegmentRows<'_>,
        output_rows: Option<&View>,
        out: &View,
    ) -> Result<()> {
        products::products_of_others(rows, output_rows, out.as_target()?)
    }
}
