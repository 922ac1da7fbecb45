//! Gathers and scatters through flat indices that are already checked, in no particular order.

use raddle_core::{IndexPlan, Result, View};

use super::layouts::{axes_with_position, in_words, indexed_axes};
use crate::runtime::Gpu;
use crate::runtime::launch::{KernelSource, kernel_source};

static KERNEL: KernelSource = kernel_source!("index" / "flat_gather_scatter");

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
    gpu.kernel(&KERNEL, plan.shape().iter().product())
        .specialize("action", action as usize)
        .specialize("bytes", bytes)
        .pointer("base", plan.base())
        .pointer("dense", dense)
        .list("flat_indices", flat_indices)
        .list("last_writes", last_writes)
        .layout("layout", &layout, 3)
        .layout("indexed_axes", &indexed_axes(plan), 1)
        .run(layout.size())
}
