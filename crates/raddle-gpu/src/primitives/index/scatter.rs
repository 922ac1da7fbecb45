//! Chooses how to write through index arrays, so that the result is as if the elements were written
//! one after another, unless the caller allows any order.

use raddle_core::{Combine, DType, Device, IndexPlan, Kind, MapOp, Result, View};

use super::check_indices::flatten_indices;
use super::find_last_writes::find_last_writes;
use super::flat_gather_scatter::{Action, flat_gather_scatter};
use super::layouts::{axes_with_position, index_part, indexed_axes};
use super::ordered_scatter::ordered_scatter;
use crate::primitives::elementwise::cast;
use crate::primitives::lists::list_dtype;
use crate::runtime::Gpu;

/// A work-item repeats its compare-and-swap whenever another gets there first, so sorting is faster
/// with more updates than this for each target.
const MAX_SWAPS_PER_TARGET: usize = 256;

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
        let dtype = plan.base().dtype();
        let is_contended = count > MAX_SWAPS_PER_TARGET.saturating_mul(targets);
        return match atomic_action(gpu, combine, [dtype, values.dtype()], is_contended) {
            Some(action) => {
                let values = cast(gpu, values, dtype)?;
                flat_gather_scatter(gpu, action, plan, &flat_indices, None, &values)
            }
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

/// Returns the atomic form of an update, if there is one and it may be used. Extremes and integer
/// sums qualify even for an ordered scatter, because their result does not depend on the order.
fn atomic_action(
    gpu: &Gpu,
    Combine { op, is_ordered }: Combine,
    [target, values]: [DType; 2],
    is_contended: bool,
) -> Option<Action> {
    let has_atomics = target.size() == 4 || target.size() == 8 && gpu.profile.has_atomics_64;
    let is_float = (target == DType::Float32
        || target == DType::Float64 && gpu.profile.has_float64)
        && values.kind() == Kind::Float;
    let is_integer = target.is_integer() && values == target;
    let adds_floats_natively = matches!(gpu.device, Device::Cuda(_));
    let can_add = is_integer || !is_ordered && (adds_floats_natively || !is_contended);
    let action = match op {
        MapOp::Add if can_add => Action::Add,
        MapOp::Subtract if can_add => Action::Subtract,
        MapOp::Multiply if !is_ordered && !is_contended => Action::Multiply,
        MapOp::Minimum => Action::Minimum,
        MapOp::Maximum => Action::Maximum,
        _ => return None,
    };
    (has_atomics && (is_integer || is_float)).then_some(action)
}
