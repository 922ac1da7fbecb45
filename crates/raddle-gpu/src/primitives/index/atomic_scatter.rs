//! Scatters with atomic updates, for results that do not depend on the order of the updates, and
//! for callers that allow any order.

use raddle_core::{Combine, DType, Device, IndexPlan, Kind, MapOp, Result, View};

use super::layouts::{axes_with_position, indexed_axes};
use crate::runtime::Gpu;
use crate::runtime::launch::{JointAxis, JointLayout, KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!(
    "index" / "atomic_scatter",
    "prelude/dtypes.h",
    "matching_lanes.h",
    "index/atomics.h"
);

/// The most slots for partial results that a group has.
const SLOTS: usize = 1024;
/// The slots for a large target. They catch the frequent indices, and more would slow the rest.
const FEW_SLOTS: usize = 256;
/// Wider rows skip the slots: a few would fill them, and their atomics already go to many addresses.
const MAX_SLOTTED_WIDTH: usize = 4;
/// A work-item repeats its compare-and-swap whenever another gets there first, so sorting is faster
/// with more updates than this for each target.
const MAX_SWAPS_PER_TARGET: usize = 256;

/// In the order of the enum in `atomics.h`.
#[derive(Clone, Copy, PartialEq)]
enum Update {
    Add,
    Multiply,
    Minimum,
    Maximum,
}

/// One launch of `atomic_scatter.c`, whose comment explains the fields.
pub struct AtomicScatter<'a> {
    update: Update,
    negates: bool,
    base: &'a View,
    values: Option<&'a View>,
    flat_indices: &'a View,
    layout: JointLayout,
    indexed_axes: JointLayout,
    slots: usize,
}

impl<'a> AtomicScatter<'a> {
    /// Returns the atomic form of an update, if it has one that is allowed and faster than sorting.
    pub fn new(
        gpu: &Gpu,
        plan: &IndexPlan<'a>,
        flat_indices: &'a View,
        values: &'a View,
        combine: Combine,
    ) -> Option<Self> {
        let (base, indexed_axes) = (plan.base(), indexed_axes(plan));
        let update = order_free_update(combine, base.dtype(), values.dtype())?;
        let part = base.dtype().real_part();
        let has_atomics = match part.size() {
            8 => gpu.profile.has_atomics_64,
            4 => true,
            _ => lies_in_whole_words(base),
        };
        // A maximum or minimum rarely changes its target, so it rarely needs a compare-and-swap.
        let swaps = match update {
            Update::Add if part.size() < 4 => true,
            Update::Add => part.is_inexact() && !matches!(gpu.device, Device::Cuda(_)),
            Update::Multiply => true,
            Update::Minimum | Update::Maximum => false,
        };
        let slots = slots_for(base, base.size() / indexed_axes.size(), swaps);
        let is_contended = slots == 0
            || flat_indices.size() > MAX_SWAPS_PER_TARGET.saturating_mul(indexed_axes.size());
        if !has_atomics || swaps && is_contended {
            return None;
        }
        // A complex sum is the sums of its two parts.
        let part_strides = [base, values].map(|view| view.dtype().real_part().size() as isize);
        let parts = JointAxis::new(base.dtype().size() / part.size(), part_strides);
        let layout = JointLayout::new(axes_with_position(plan, values).into_iter().chain([parts]));
        let (negates, values) = (combine.op == MapOp::Subtract, Some(values));
        Some(Self { update, negates, base, values, flat_indices, layout, indexed_axes, slots })
    }

    pub fn run(&self, gpu: &Gpu) -> Result<()> {
        let (size, part) = (self.layout.size(), self.base.dtype().real_part());
        let dtype = match part.kind() {
            _ if part.size() >= 4 => part,
            Kind::Float => DType::Float32,
            Kind::Signed => DType::Int32,
            _ => DType::UInt32,
        };
        // The fewer the groups, the fewer the partial results to apply.
        let shared_out = if self.slots > 0 { size.div_ceil(gpu.profile.busy_groups) } else { 1 };
        let items = if gpu.specializes(size) { 4 } else { 1 };
        let span = shared_out.next_multiple_of(items * gpu.group_size);
        let mut launch = gpu.kernel(&KERNEL, size);
        for (name, view) in [("base", Some(self.base)), ("values", self.values)] {
            launch.nested("TypedPointer", name, |typed| {
                typed.pointer("", view).dtype("", view.map(|view| view.dtype().real_part()))
            });
        }
        launch
            .items(items)
            .define("BITS_BYTES", dtype.size())
            .define("SLOT_BITS", SLOTS.ilog2() as usize)
            .dtype("dtype", Some(dtype))
            .specialize("update", self.update as usize)
            .specialize("negates", self.negates)
            .specialize("has_slots", self.slots > 0)
            .number("slots", self.slots)
            .number("span", span)
            .list("flat_indices", self.flat_indices)
            .layout("layout", &self.layout, 3)
            .layout("indexed_axes", &self.indexed_axes, 1)
            .run_groups(size.div_ceil(span))
    }
}

/// Returns, for each of `targets` flat indices, the last position at which `flat_indices` holds it.
/// The positions must fit in 32 bits.
pub fn find_last_writes(gpu: &Gpu, flat_indices: &View, targets: usize) -> Result<View> {
    let last_writes = gpu.zeros(targets, DType::UInt32)?;
    let scatter = AtomicScatter {
        update: Update::Maximum,
        negates: false,
        base: &last_writes,
        values: None,
        flat_indices,
        layout: JointLayout::new([JointAxis::new(flat_indices.size(), [0, 0, 1])]),
        indexed_axes: JointLayout::over(&last_writes, 0..1),
        slots: slots_for(&last_writes, 1, false),
    };
    scatter.run(gpu).map(|()| last_writes)
}

/// Returns the update if it may be applied in any order. That holds for extremes and for integer
/// arithmetic even if the caller asks for index order, because their results do not depend on it.
fn order_free_update(combine: Combine, target: DType, values: DType) -> Option<Update> {
    let update = match (combine.op, target.kind()) {
        (MapOp::Add, Kind::Bool) => Update::Maximum,
        (MapOp::Multiply, Kind::Bool) => Update::Minimum,
        (MapOp::Subtract, Kind::Bool) => return None,
        (MapOp::Add | MapOp::Subtract, _) => Update::Add,
        (MapOp::Multiply, _) => Update::Multiply,
        (MapOp::Minimum, _) => Update::Minimum,
        (MapOp::Maximum, _) => Update::Maximum,
        _ => return None,
    };
    let is_extreme = matches!(update, Update::Minimum | Update::Maximum);
    let is_allowed = match (target.kind(), values.kind()) {
        (Kind::Float, Kind::Float) => is_extreme || !combine.is_ordered,
        (Kind::Complex, Kind::Complex) => update == Update::Add && !combine.is_ordered,
        _ => values == target,
    };
    is_allowed.then_some(update)
}

/// The number of slots for partial results, where an index selects `width` elements of `base`.
fn slots_for(base: &View, width: usize, swaps: bool) -> usize {
    let part_size = base.dtype().real_part().size();
    let parts = base.size() * (base.dtype().size() / part_size);
    let has_short_offsets = i32::try_from(base.addresses().len() / part_size).is_ok();
    match width {
        _ if !has_short_offsets => 0,
        _ if parts <= SLOTS => SLOTS,
        0..=MAX_SLOTTED_WIDTH if swaps => SLOTS,
        0..=MAX_SLOTTED_WIDTH => FEW_SLOTS,
        _ => 0,
    }
}

/// Whether the aligned 4-byte words that hold a view's elements are all inside its buffer.
fn lies_in_whole_words(view: &View) -> bool {
    let (used, buffer) = (view.addresses(), view.buffer());
    used.start / 4 * 4 >= buffer.address()
        && used.end.next_multiple_of(4) <= buffer.address() + buffer.byte_len()
}
