//! Bounds-checks index arrays, combines them into flat indices, and finds the index to name in an
//! error.

use raddle_core::{DType, Error, IndexPlan, Item, Layout, Result, Scalar, View};

use crate::primitives::lists::list_dtype;
use crate::primitives::mask;
use crate::runtime::Gpu;
use crate::runtime::launch::{JointLayout, KernelSource, LaunchBuilder, kernel_source};

static KERNEL: KernelSource =
    kernel_source!("index" / "check_indices", "prelude/dtypes.h", "index/indices.h");

/// A flag in device memory, which kernels set when they find an index out of bounds.
pub struct BadIndexFlag(pub View);

impl BadIndexFlag {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        gpu.zeros(1, DType::Int64).map(Self)
    }

    /// Returns a flag, or `None` if no index of the plan can be bad.
    pub fn for_plan(gpu: &Gpu, plan: &IndexPlan<'_>) -> Result<Option<Self>> {
        plan.may_have_bad_index().then(|| Self::new(gpu)).transpose()
    }

    /// Waits for the queued kernels, and returns whether none set the flag.
    pub fn is_clear(&self, gpu: &Gpu) -> Result<bool> {
        Ok(gpu.read_i64s(&self.0)? == [0])
    }
}

impl LaunchBuilder<'_> {
    /// Adds an `IndexedAxis` of `indices.h`.
    pub fn indexed_axis(
        &mut self,
        name: &'static str,
        positions: Option<&View>,
        len: usize,
        stride: isize,
    ) -> &mut Self {
        self.nested("IndexedAxis", name, |axis| {
            axis.typed("", positions).number("", len).number("", stride)
        })
    }
}

/// Checks the indices, and combines them into a list of flat indices. The host waits only if an
/// index can be bad.
pub fn flatten_indices(gpu: &Gpu, plan: &IndexPlan<'_>) -> Result<View> {
    let (shape, count) = (plan.index_shape(), plan.indices().len());
    let stride_after =
        |nth: usize| (nth..count).map(|later| plan.axis_len(later)).product::<usize>();
    let flat_indices = gpu.vector(shape.iter().product(), list_dtype(stride_after(0)))?;
    let flag = BadIndexFlag::for_plan(gpu, plan)?;
    for (nth, index) in plan.indices().iter().enumerate() {
        let positions =
            index.positions.with_layout(index.positions.layout().broadcast_to(shape)?)?;
        check_one(
            gpu,
            plan,
            nth,
            &positions,
            flag.as_ref(),
            ExtraOutput::FlatIndices(&flat_indices, stride_after(nth + 1)),
        )?;
    }
    flag.map_or(Ok(()), |flag| report_bad_index(gpu, plan, &flag)).map(|()| flat_indices)
}

pub fn check_indices(gpu: &Gpu, plan: &IndexPlan<'_>) -> Result<()> {
    let Some(flag) = BadIndexFlag::for_plan(gpu, plan)? else { return Ok(()) };
    for (nth, index) in plan.indices().iter().enumerate() {
        check_one(
            gpu,
            plan,
            nth,
            &without_broadcast_axes(index.positions)?,
            Some(&flag),
            ExtraOutput::None,
        )?;
    }
    report_bad_index(gpu, plan, &flag)
}

/// Waits for the kernels, and fails with the first bad index if they set the flag.
pub fn report_bad_index(gpu: &Gpu, plan: &IndexPlan<'_>, flag: &BadIndexFlag) -> Result<()> {
    if flag.is_clear(gpu)? { Ok(()) } else { Err(first_bad_index(gpu, plan, flag)?) }
}

/// Checks the indices again to find the first bad one. This second pass lets the other kernels get
/// by with a single flag.
fn first_bad_index(gpu: &Gpu, plan: &IndexPlan<'_>, flag: &BadIndexFlag) -> Result<Error> {
    for (nth, index) in plan.indices().iter().enumerate() {
        let positions = without_broadcast_axes(index.positions)?;
        let is_bad = gpu.vector(positions.size(), DType::Bool)?;
        check_one(gpu, plan, nth, &positions, Some(flag), ExtraOutput::IsBad(&is_bad))?;
        let Some(mut rest) = mask::first_set(gpu, &is_bad)? else { continue };
        let mut element = Layout::from_axes([], positions.layout().offset());
        for (len, stride) in positions.layout().axes().rev() {
            element.advance((rest % len) as isize, stride);
            rest /= len;
        }
        let mut item = Item::zero(positions.dtype());
        gpu.copy_to_host(&positions.with_layout(element)?, item.bytes_mut())?;
        if let Scalar::Int(value) = item.to_scalar() {
            return Ok(plan.out_of_bounds(nth, value));
        }
    }
    Ok(plan.changed_meanwhile())
}

/// Drops the axes of stride 0, which only repeat the same indices.
fn without_broadcast_axes(view: &View) -> Result<View> {
    let axes = view.layout().axes().filter(|&(len, stride)| len == 0 || stride != 0);
    view.with_layout(Layout::from_axes(axes, view.layout().offset()))
}

/// What `check_indices.c` writes besides the flag.
enum ExtraOutput<'a> {
    None,
    IsBad(&'a View),
    /// The list to add to, and the step in flat index between adjacent positions of this axis.
    FlatIndices(&'a View, usize),
}

/// Launches the check of `positions`, which stands for the plan's `nth` index array.
fn check_one(
    gpu: &Gpu,
    plan: &IndexPlan<'_>,
    nth: usize,
    positions: &View,
    flag: Option<&BadIndexFlag>,
    output: ExtraOutput<'_>,
) -> Result<()> {
    let (is_bad, flat_indices, stride) = match output {
        ExtraOutput::None => (None, None, 0),
        ExtraOutput::IsBad(is_bad) => (Some(is_bad), None, 0),
        ExtraOutput::FlatIndices(flat_indices, stride) => (None, Some(flat_indices), stride),
    };
    gpu.kernel(&KERNEL, positions.size())
        .indexed_axis("axis", Some(positions), plan.axis_len(nth), stride as isize)
        // The kernel never reads this field, which only makes `Index` wide enough for every flat
        // index.
        .number("flat_index_limit", plan.axis_len(nth) * stride)
        .specialize("mode", plan.mode() as usize)
        .layout("layout", &JointLayout::over(positions, 0..positions.ndim()), 1)
        .list("flat_indices", flat_indices)
        .specialize("accumulates", nth > 0)
        .pointer("is_bad", is_bad)
        .specialize("has_is_bad", is_bad.is_some())
        .pointer("bad_index_flag", flag.map(|flag| &flag.0))
        .run(positions.size())
}
