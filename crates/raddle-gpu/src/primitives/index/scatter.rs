//! Chooses how to write through index arrays, so that the result is as if the elements were written
//! one after another, unless the caller allows any order.

use raddle_core::{Combine, DType, IndexPlan, Result, View};

use super::atomic_scatter::{AtomicScatter, find_last_writes};
use super::check_indices::flatten_indices;
use super::flat_gather_scatter::{Action, flat_gather_scatter};
use super::layouts::{axes_with_position, index_part, indexed_axes};
use super::ordered_scatter::ordered_scatter;
use crate::primitives::lists::list_dtype;
use crate::runtime::Gpu;

pub fn scatter(
    gpu: &Gpu,
    plan: &IndexPlan<'_>,
    values: &View,
    combine: Option<Combine>,
) -> Result<()> {
    assert!(combine.is_some() || values.dtype() == plan.base().dtype());
    let flat_indices = flatten_indices(gpu, plan)?;
    let (count, targets) = (flat_indices.size(), indexed_axes(plan).size());
    if let Some(combine) = combine {
        return match AtomicScatter::new(gpu, plan, &flat_indices, values, combine) {
            Some(atomic) => atomic.run(gpu),
            None => ordered_scatter(gpu, plan, &flat_indices, values, Some(combine.op)),
        };
    }
    // If the values are broadcast along the indices, duplicates write the same value in any order.
    if index_part(plan, &axes_with_position(plan, values))
        .iter()
        .all(|axis| axis.len == 1 || axis.strides[1] == 0)
    {
        return flat_gather_scatter(gpu, Action::Assign, plan, &flat_indices, None, values);
    }
    // A table of last writes, with an entry for each target, is cheaper than a sort unless there
    // are far more targets than writes. Its entries have 32 bits.
    if targets > 16 * count + (1 << 20) || list_dtype(count) != DType::UInt32 {
        return ordered_scatter(gpu, plan, &flat_indices, values, None);
    }
    let last_writes = find_last_writes(gpu, &flat_indices, targets)?;
    flat_gather_scatter(gpu, Action::Assign, plan, &flat_indices, Some(&last_writes), values)
}
