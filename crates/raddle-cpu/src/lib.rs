//! raddle's [`Backend`] for the host: SIMD chosen at run time, on a pool of threads.
//!
//! Array memory may be changed by other threads during a call, so kernels reach it through raw
//! pointers and never through slices. What decides an address (an index, a mask, an offset) is
//! first copied to private memory and checked there.

mod axes;
mod elementwise;
mod native;
mod runtime;
mod segments;
mod select;
mod walk;

use raddle_core::{
    Backend, Boundaries, Buffer, DType, Device, Fold, IndexPlan, Input, Item, MapOp, MaskPlan,
    Partials, Reduce, Result, Scan, SegmentPlan, SegmentReduce, SegmentRows, Sort, View,
};

pub use native::{Fault, NativeCode, NativeKernel, math_functions};
use runtime::Ptr;
pub use runtime::settings::{
    MAX_THREADS, SimdLevel, check_environment, num_threads, set_num_threads, set_simd_level,
    simd_level,
};

/// The host as a device. Its work is done when a call returns.
pub struct Cpu;

impl Backend for Cpu {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn allocate(&self, bytes: usize, zeroed: bool) -> Result<Buffer> {
        runtime::memory::allocate(bytes, zeroed)
    }

    fn upload(&self, bytes: &[u8], to: &View) -> Result<()> {
        assert!(to.is_c_contiguous() && bytes.len() == to.size() * to.dtype().size());
        // SAFETY: both sides span `bytes.len()` bytes, as just checked.
        unsafe { elementwise::copy_bytes(Ptr::first(to), Ptr::to(bytes), bytes.len()) };
        Ok(())
    }

    fn download(&self, from: &View, bytes: &mut [u8]) -> Result<()> {
        assert!(from.is_c_contiguous() && bytes.len() == from.size() * from.dtype().size());
        // SAFETY: both sides span `bytes.len()` bytes, as just checked.
        unsafe { elementwise::copy_bytes(Ptr::to_mut(bytes), Ptr::first(from), bytes.len()) };
        Ok(())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn empty_cache(&self) {
        runtime::memory::empty_cache();
    }

    fn copy(&self, from: Input<'_>, to: &View) -> Result<()> {
        elementwise::copy(from, to);
        Ok(())
    }

    fn ramp(&self, start: Item, step: Item, out: &View) -> Result<()> {
        elementwise::ramp(start, step, out);
        Ok(())
    }

    fn map(&self, op: MapOp, dtype: DType, inputs: &[Input<'_>], out: &View) -> Result<()> {
        if !(op == MapOp::Where && select::try_fill_where(dtype, inputs, out)) {
            elementwise::map(op, dtype, inputs, out);
        }
        Ok(())
    }

    fn reduce(&self, job: &Reduce<'_>) -> Result<Partials> {
        axes::reduce(job)
    }

    fn scan(&self, job: &Scan<'_>, out: &View) -> Result<()> {
        axes::scan(job, out);
        Ok(())
    }

    fn sort(&self, job: &Sort<'_>, out: &View) -> Result<()> {
        axes::sort(job, out)
    }

    fn search_sorted(
        &self,
        sorted: &View,
        queries: &View,
        after_equal: bool,
        out: &View,
    ) -> Result<()> {
        axes::search_sorted(sorted, queries, after_equal, out);
        Ok(())
    }

    fn matmul(&self, a: &View, b: &View, out: &View) -> Result<()> {
        axes::matmul(a, b, out);
        Ok(())
    }

    fn plan_mask(&self, mask: &View) -> Result<MaskPlan> {
        select::plan_mask(mask)
    }

    fn nonzero(&self, mask: &MaskPlan, shape: &[usize], out: &View) -> Result<()> {
        select::nonzero(mask, shape, out);
        Ok(())
    }

    fn compress(&self, mask: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()> {
        select::compress(mask, axes, from, out)
    }

    fn expand(&self, mask: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()> {
        select::expand(mask, axes, values, target)
    }

    fn check_indices(&self, plan: &IndexPlan<'_>) -> Result<()> {
        select::check_indices(plan)
    }

    fn gather(&self, plan: &IndexPlan<'_>, out: &View) -> Result<()> {
        select::gather(plan, out)
    }

    fn scatter(&self, plan: &IndexPlan<'_>, values: &View, combine: Option<MapOp>) -> Result<()> {
        select::scatter(plan, values, combine)
    }

    fn plan_segments(&self, boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
        segments::plan(boundaries)
    }

    fn group_by_id(&self, ids: &View, count: usize) -> Result<(View, Option<View>)> {
        segments::group_by_id(ids, count)
    }

    fn segment_spread(
        &self,
        rows: &SegmentRows<'_>,
        places: Option<&View>,
        out: &View,
    ) -> Result<()> {
        segments::spread(rows, places, out)
    }

    fn segment_softmax(
        &self,
        rows: &SegmentRows<'_>,
        places: Option<&View>,
        out: &View,
    ) -> Result<()> {
        segments::softmax(rows, places, out)
    }

    fn segment_scan(
        &self,
        fold: Fold,
        values: &View,
        segments: &SegmentPlan,
        reverse: bool,
        out: &View,
    ) -> Result<()> {
        segments::scan(fold, values, segments, reverse, out);
        Ok(())
    }

    fn segment_reduce(&self, job: &SegmentReduce<'_>, out: &View) -> Result<()> {
        segments::reduce(job, out)
    }
}
