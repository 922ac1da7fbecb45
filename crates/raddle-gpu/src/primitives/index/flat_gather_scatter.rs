//! Gathers and scatters through flat indices that are already checked, in no particular order.

use raddle_core::{DType, IndexPlan, Result, View};

use super::layouts::{axes_with_position, in_words, indexed_axes};
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("index" / "flat_gather_scatter");
static MARK: KernelSource = kernel_source!("index" / "mark_last_writes");

/// Rows of this many bytes would push the table of last writes out of the cache as they stream by,
/// so a launch of its own reads the table first.
const WIDE_ROW_BYTES: usize = 64;

/// In the order of the enum in `flat_gather_scatter.c`.
#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Gather,
    Assign,
}

/// Moves elements between the plan's base and `dense`. If `last_writes` is given, a
/// write is stored only if it is the last one to its target.
pub fn flat_gather_scatter(
    gpu: &Gpu,
    action: Action,
    plan: &IndexPlan<'_>,
    flat_indices: &View,
    last_writes: Option<&View>,
    dense: &View,
) -> Result<()> {
    let (layout, bytes) = in_words(plan, dense, axes_with_position(plan, dense));
    let is_wide = gpu.specializes(flat_indices.size())
        && layout.size() * bytes >= WIDE_ROW_BYTES * flat_indices.size();
    let mark = |last_writes| mark_last_writes(gpu, flat_indices, last_writes);
    let is_last = last_writes.filter(|_| is_wide).map(mark).transpose()?;
    gpu.kernel(&KERNEL, plan.shape().iter().product())
        .specialize("action", action as usize)
        .specialize("bytes", bytes)
        .pointer("base", plan.base())
        .pointer("dense", dense)
        .list("flat_indices", flat_indices)
        .list("last_writes", last_writes.filter(|_| !is_wide))
        .pointer("is_last", is_last.as_ref())
        .specialize("has_is_last", is_last.is_some())
        .layout("layout", &layout, 3)
        .layout("indexed_axes", &indexed_axes(plan), 1)
        .run(layout.size())
}

fn mark_last_writes(gpu: &Gpu, flat_indices: &View, last_writes: &View) -> Result<View> {
    let count = flat_indices.size();
    let is_last = gpu.vector(count, DType::Bool)?;
    let mut launch = gpu.kernel(&MARK, count);
    launch.list("flat_indices", flat_indices).list("last_writes", last_writes);
    launch.pointer("is_last", &is_last).number("count", count).run(count).map(|()| is_last)
}
