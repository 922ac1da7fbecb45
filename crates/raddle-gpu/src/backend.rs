//! Implements [`Backend`] for a GPU, by passing each method to its primitive.

use raddle_core::{
    Backend, Boundaries, Buffer, Combine, DType, Device, FarthestPoints, Fold, HostBytes,
    IndexPlan, Input, Item, ListRows, MapOp, MaskPlan, NeighborSearch, Neighbors, Partials,
    RandomRows, Reduce, Result, Scan, SegmentPlan, SegmentReduce, SegmentRows, SegmentSort, Sort,
    View,
};

use crate::primitives::{axes, elementwise, index, mask, neighbors, sampling, segments, sort};
use crate::runtime::Gpu;

impl Backend for Gpu {
    fn device(&self) -> Device {
        self.device
    }

    fn has_float64(&self) -> bool {
        self.profile.has_float64
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Buffer> {
        self.new_buffer(bytes, zeroed)
    }

    fn upload(&self, bytes: HostBytes<'_>, to: &View) -> Result<()> {
        self.copy_from_host(bytes, to.as_target()?)
    }

    fn download(&self, from: &View, bytes: &mut [u8]) -> Result<()> {
        self.copy_to_host(from, bytes)
    }

    fn synchronize(&self) -> Result<()> {
        self.wait()
    }

    fn empty_cache(&self) {
        // This fails only if the device has failed, and then there is no memory left to free.
        let _ = self.free_cached_blocks();
    }

    fn copy(&self, from: Input<'_>, to: &View) -> Result<()> {
        elementwise::copy(self, from, to.as_target()?)
    }

    fn fill_where(&self, mask: &View, item: Item, target: &View) -> Result<()> {
        elementwise::fill_where(self, mask, item, target.as_target()?)
    }

    fn arange(&self, start: Item, step: Item, out: &View) -> Result<()> {
        elementwise::arange(self, start, step, out.as_target()?)
    }

    fn map(&self, op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) -> Result<()> {
        elementwise::map(self, op, dtype, inputs, out.as_target()?)
    }

    fn reduce(&self, job: &Reduce<'_>) -> Result<Partials> {
        axes::reduce(self, job)
    }

    fn scan(&self, job: &Scan<'_>, out: &View) -> Result<()> {
        axes::scan(self, job, out.as_target()?)
    }

    fn sort(&self, job: &Sort<'_>) -> Result<View> {
        sort::sort_rows(self, job)
    }

    fn search_sorted(
        &self,
        sorted: &View,
        queries: &View,
        after_equal: bool,
        out: &View,
    ) -> Result<()> {
        sort::search_sorted(self, sorted, queries, after_equal, out.as_target()?)
    }

    fn is_in(&self, set: &View, queries: &View, out: &View) -> Result<()> {
        sort::is_in(self, set, queries, out.as_target()?)
    }

    fn matmul(&self, a: &View, b: &View, out: &View) -> Result<()> {
        axes::matmul(self, a, b, out.as_target()?)
    }

    fn has_matmul_library(&self) -> Result<bool> {
        Ok(self.blas()?.is_some())
    }

    fn library_matmul(&self, a: &View, b: &View, out: &View) -> Result<bool> {
        axes::library_matmul(self, a, b, out.as_target()?)
    }

    fn plan_mask(&self, mask: &View) -> Result<MaskPlan> {
        mask::plan_mask(self, mask)
    }

    fn nonzero(&self, mask: &MaskPlan, shape: &[usize], out: &View) -> Result<()> {
        mask::nonzero(self, mask, shape, out.as_target()?)
    }

    fn compress(&self, mask: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()> {
        mask::compress(self, mask, axes, from, out.as_target()?)
    }

    fn expand(&self, mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()> {
        mask::expand(self, mask, axes, values, target.as_target()?)
    }

    fn check_indices(&self, plan: &IndexPlan<'_>) -> Result<()> {
        index::check_indices(self, plan)
    }

    fn gather(&self, plan: &IndexPlan<'_>, out: &View) -> Result<()> {
        index::gather(self, plan, out.as_target()?)
    }

    fn scatter(&self, plan: &IndexPlan<'_>, values: &View, combine: Option<Combine>) -> Result<()> {
        plan.base().as_target()?;
        index::scatter(self, plan, values, combine)
    }

    fn plan_segments(&self, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
        segments::plan_segments(self, boundaries)
    }

    fn checks_ids(&self) -> bool {
        true
    }

    fn group_by_id(&self, ids: &View, count: usize) -> Result<Option<(SegmentPlan, Option<View>)>> {
        segments::group_by_id(self, ids, count)
    }

    fn list_rows(&self, plan: &ListRows<'_>, values: Option<&View>, out: &View) -> Result<bool> {
        segments::list_rows(self, plan, values, out.as_target()?)
    }

    fn random_rows(&self, plan: &RandomRows<'_>, out: &View) -> Result<()> {
        sampling::random_rows(self, plan, out.as_target()?)
    }

    fn farthest_points(&self, plan: &FarthestPoints<'_>, out: &View) -> Result<()> {
        sampling::farthest_points(self, plan, out.as_target()?)
    }

    fn segment_reduce(&self, job: &SegmentReduce<'_>, out: &View) -> Result<()> {
        segments::segment_reduce(self, job, out.as_target()?)
    }

    fn segment_map(
        &self,
        rows: &SegmentRows<'_>,
        output_rows: Option<&View>,
        out: &View,
    ) -> Result<()> {
        segments::segment_map(self, rows, output_rows, out.as_target()?)
    }

    fn segment_softmax(
        &self,
        rows: &SegmentRows<'_>,
        output_rows: Option<&View>,
        out: &View,
    ) -> Result<()> {
        segments::segment_softmax(self, rows, output_rows, out.as_target()?)
    }

    fn segment_scan(
        &self,
        fold: Fold,
        values: &View,
        segments: &SegmentPlan,
        reverse: bool,
        out: &View,
    ) -> Result<()> {
        segments::segment_scan(self, fold, values, segments, reverse, out.as_target()?)
    }

    fn longest_sorted_segment(&self) -> Option<u32> {
        Some(sort::longest_sorted_segment(self) as u32)
    }

    fn segment_sort(&self, job: &SegmentSort<'_>) -> Result<View> {
        sort::sort_segments(self, job)
    }

    fn find_neighbors(&self, plan: &NeighborSearch<'_>) -> Result<Neighbors> {
        neighbors::find_neighbors(self, plan)
    }
}
