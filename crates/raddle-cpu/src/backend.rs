//! The [`Backend`] implementation: it forwards each primitive to the module that implements it.

use raddle_core::{
    Backend, Boundaries, Buffer, Combine, DType, Device, FarthestPoints, Fold, FusedSegments,
    HostBytes, IndexPlan, Input, Item, ListRows, MapOp, MaskPlan, NeighborSearch, Neighbors,
    OrderStatistics, Partials, RandomRows, Reduce, Result, Scan, SegmentPlan, SegmentReduce,
    SegmentRows, SegmentSort, Sort, View,
};

use crate::runtime::{self, Ptr};
use crate::{
    Cpu, copy, fold, gather, map, mask, matmul, neighbors, partition, sampling, scan, scatter,
    segments, selection, sort,
};

impl Backend for Cpu {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Buffer> {
        runtime::memory::allocate(bytes, zeroed)
    }

    fn allocate_for_scatter(&self, bytes: usize, writes: usize) -> Result<Buffer> {
        runtime::memory::allocate_for_scatter(bytes, writes)
    }

    fn upload(&self, bytes: HostBytes<'_>, to: &View) -> Result<()> {
        assert!(to.is_c_contiguous() && bytes.len() == to.size() * to.dtype().size());
        let to = Ptr::first(to.as_target()?);
        // SAFETY: the assertion shows that the view and the host bytes both span `bytes.len()`
        // bytes.
        unsafe { copy::copy_bytes(to, Ptr::to_host_bytes(bytes), bytes.len()) };
        Ok(())
    }

    fn download(&self, from: &View, bytes: &mut [u8]) -> Result<()> {
        assert!(from.is_c_contiguous() && bytes.len() == from.size() * from.dtype().size());
        // SAFETY: the assertion shows that the view and the host bytes both span `bytes.len()`
        // bytes.
        unsafe { copy::copy_bytes(Ptr::to_mut(bytes), Ptr::first(from), bytes.len()) };
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn empty_cache(&self) {
        runtime::scratch::clear();
        runtime::block_cache::clear();
    }

    fn copy(&self, from: Input<'_>, to: &View) -> Result<()> {
        map::copy(from, to.as_target()?);
        Ok(())
    }

    fn fill_where(&self, mask: &View, item: Item, target: &View) -> Result<()> {
        mask::fill_where(mask, item, target.as_target()?);
        Ok(())
    }

    fn arange(&self, start: Item, step: Item, out: &View) -> Result<()> {
        map::arange(start, step, out.as_target()?);
        Ok(())
    }

    fn map(&self, op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) -> Result<()> {
        map::map(op, dtype, inputs, out.as_target()?);
        Ok(())
    }

    fn reduce(&self, job: &Reduce<'_>) -> Result<Partials> {
        fold::reduce(job)
    }

    fn scan(&self, job: &Scan<'_>, out: &View) -> Result<()> {
        scan::scan(job, out.as_target()?)
    }

    fn sort(&self, job: &Sort<'_>) -> Result<View> {
        sort::sort(job)
    }

    fn search_sorted(
        &self,
        sorted: &View,
        queries: &View,
        after_equal: bool,
        out: &View,
    ) -> Result<()> {
        sort::search_sorted(sorted, queries, after_equal, out.as_target()?)
    }

    fn is_in(&self, set: &View, queries: &View, out: &View) -> Result<()> {
        sort::is_in(set, queries, out.as_target()?)
    }

    fn matmul(&self, a: &View, b: &View, out: &View) -> Result<()> {
        matmul::matmul(a, b, out.as_target()?)
    }

    fn plan_mask(&self, mask: &View) -> Result<MaskPlan> {
        mask::plan_mask(mask)
    }

    fn nonzero(&self, mask: &MaskPlan, shape: &[usize], out: &View) -> Result<()> {
        mask::nonzero(mask, shape, out.as_target()?);
        Ok(())
    }

    fn compress(&self, mask: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()> {
        mask::compress(mask, axes, from, out.as_target()?)
    }

    fn expand(&self, mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()> {
        mask::expand(mask, axes, values, target.as_target()?)
    }

    fn check_indices(&self, plan: &IndexPlan<'_>) -> Result<()> {
        selection::check_indices(plan)
    }

    fn gather(&self, plan: &IndexPlan<'_>, out: &View) -> Result<()> {
        gather::gather(plan, out.as_target()?)
    }

    fn scatter(&self, plan: &IndexPlan<'_>, values: &View, combine: Option<Combine>) -> Result<()> {
        plan.base().as_target()?;
        scatter::scatter(plan, values, combine)
    }

    fn plan_segments(&self, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
        segments::plan(boundaries)
    }

    fn group_by_id(&self, ids: &View, count: usize) -> Result<Option<(SegmentPlan, Option<View>)>> {
        let (lengths, order) = partition::group_by_id(ids, count)?;
        Ok(self.plan_segments(Boundaries::Lengths(&lengths))?.ok().map(|plan| (plan, order)))
    }

    fn segment_map(
        &self,
        rows: &SegmentRows<'_>,
        out_indices: Option<&View>,
        out: &View,
    ) -> Result<()> {
        segments::map(rows, out_indices, out.as_target()?)
    }

    fn segment_softmax(
        &self,
        rows: &SegmentRows<'_>,
        out_indices: Option<&View>,
        out: &View,
    ) -> Result<()> {
        segments::softmax(rows, out_indices, out.as_target()?)
    }

    fn segment_scan(
        &self,
        fold: Fold,
        values: &View,
        segments: &SegmentPlan,
        reverse: bool,
        out: &View,
    ) -> Result<()> {
        segments::scan(fold, values, segments, reverse, out.as_target()?)
    }

    fn segment_sort(&self, job: &SegmentSort<'_>) -> Result<View> {
        sort::sort_segments(job)
    }

    fn find_neighbors(&self, plan: &NeighborSearch<'_>) -> Result<Neighbors> {
        neighbors::find(plan)
    }

    fn order_statistics(&self) -> Option<&dyn OrderStatistics> {
        Some(self)
    }

    fn fused_segments(&self) -> Option<&dyn FusedSegments> {
        Some(self)
    }

    fn list_rows(&self, plan: &ListRows<'_>, values: Option<&View>, out: &View) -> Result<bool> {
        Ok(segments::list_rows(plan, values, out.as_target()?))
    }

    fn random_rows(&self, plan: &RandomRows<'_>, out: &View) -> Result<()> {
        sampling::random_rows(plan, out.as_target()?)
    }

    fn farthest_points(&self, plan: &FarthestPoints<'_>, out: &View) -> Result<()> {
        sampling::farthest_points(plan, out.as_target()?)
    }

    fn segment_reduce(&self, job: &SegmentReduce<'_>, out: &View) -> Result<()> {
        segments::reduce(job, out.as_target()?)
    }
}
