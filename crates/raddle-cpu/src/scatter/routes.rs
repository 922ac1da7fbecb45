//! Chooses how to run a scatter. The first route that applies is taken:
//!
//! | Route | When | Threads |
//! |---|---|---|
//! | by region | very many short rows, at random in a large target | each takes whole regions |
//! | fused | short rows, unless the target is so large that more threads would help | one |
//! | huge rows | copies of rows of a megabyte or more | all copy each row together |
//! | by outer position | `x[:, indices]` with many outer positions | each takes outer positions |
//! | by stripe | many wide rows, or a very large target | each takes stripes of the target |
//! | in order | anything else | one |
//!
//! Every route leaves the target unchanged if an index is out of bounds.

use raddle_core::{IndexPlan, Input, MapOp, Result, View};

use super::by_region::RegionScatter;
use super::by_stripe;
use super::combine::CombineKernel;
use super::kernel::ScatterKernel;
use crate::map::copy;
use crate::runtime::pool;
use crate::selection::{BlockedLoop, FusedLoop, IndexLocator, RowLocator, ScatterCopy};
use crate::selection::{SelectedAxes, SelectionStrides, UNCACHED_BYTES};
use crate::selection::{check_indices, first_bad_index, repack_values, transposed_buffer};
use crate::{Cpu, num_threads};

/// Writes `values` to the rows that `plan` selects, or combines them with those rows.
pub fn scatter(plan: &IndexPlan<'_>, values: &View, combine: Option<MapOp>) -> Result<()> {
    let target = plan.base();
    assert!((combine.is_some() || values.dtype() == target.dtype()) && !plan.shape().contains(&0));
    let kernel: &dyn ScatterKernel = match combine {
        Some(op) => &CombineKernel { op, target: target.dtype(), values: values.dtype() },
        None => &ScatterCopy::new(target, plan.shape().iter().product()),
    };
    // SAFETY: the kernel was made for the dtypes of `target` and `values`, and for `combine`.
    let in_bounds = unsafe {
        if let Some(regions) = RegionScatter::new(plan, values, combine) {
            regions.run(kernel)
        } else if let Some(fused) = FusedLoop::new(plan, values, combine).filter(suits_one_thread) {
            scatter_fused(plan, &fused, kernel)?
        } else {
            scatter_blocked(plan, values, combine, kernel)?
        }
    };
    if in_bounds { Ok(()) } else { Err(first_bad_index(plan)) }
}

/// One thread needs no partitioning, and is as fast as several unless the target is very large.
#[inline]
fn suits_one_thread(fused: &FusedLoop) -> bool {
    fused.indexed_bytes() <= UNCACHED_BYTES
        || num_threads() == 1
        || fused.rows.count * fused.row_cost() < pool::PARALLEL_BYTES
}

/// Runs the fused loop on this thread. Returns false if an index is out of bounds.
///
/// # Safety
/// `fused` must be made from `plan`, and `kernel` must be for the dtypes of the loop's arrays.
#[inline]
unsafe fn scatter_fused(
    plan: &IndexPlan<'_>,
    fused: &FusedLoop,
    kernel: &dyn ScatterKernel,
) -> Result<bool> {
    // A failed scatter must change nothing. For a small target, keeping a backup is cheaper than
    // checking the indices in a separate pass.
    let target = plan.base();
    let is_small = 16 * target.size() * target.dtype().size() <= fused.sequential_bytes();
    let backup =
        is_small.then(|| View::allocate(&Cpu, target.shape(), target.dtype())).transpose()?;
    match &backup {
        Some(backup) => copy(Input::View(target), backup),
        None => check_indices(plan)?,
    }
    // SAFETY: the caller guarantees the kernel's dtypes.
    let in_bounds = unsafe { kernel.run_fused(fused) };
    if let Some(backup) = backup.filter(|_| !in_bounds) {
        copy(Input::View(&backup), target);
    }
    Ok(in_bounds)
}

/// Checks the indices, and takes one of the last four routes. Returns false if another thread has
/// moved an index out of bounds since the check.
///
/// # Safety
/// `kernel` must be for `combine`, and for the dtypes of the plan's array and of `values`.
#[inline]
unsafe fn scatter_blocked(
    plan: &IndexPlan<'_>,
    values: &View,
    combine: Option<MapOp>,
    kernel: &dyn ScatterKernel,
) -> Result<bool> {
    check_indices(plan)?;
    let selected = SelectedAxes::of(plan);
    let repacked = match transposed_buffer(&selected, values)? {
        Some(buffer) => {
            copy(Input::View(values), &buffer);
            Some(buffer)
        }
        None => repack_values(&selected, values)?,
    };
    let mut strides = SelectionStrides::new(&selected, repacked.as_ref().unwrap_or(values));
    let locator = IndexLocator::new(plan);
    if combine.is_none() && strides.has_huge_rows() {
        // SAFETY: the strides and the locator come from one plan, and a copy has one dtype.
        return Ok(unsafe { BlockedLoop::copy_huge_rows(&strides, &locator, true) });
    }
    // SAFETY: the strides and the locator come from one plan, and the caller guarantees the kernel.
    let blocked = unsafe { BlockedLoop::new(&mut strides, &locator, kernel) };
    if blocked.has_many_outer_positions() {
        blocked.split_by_outer_position()
    } else if by_stripe::is_worthwhile(&blocked) {
        // SAFETY: every `ScatterKernel` writes to the indexed array.
        unsafe { by_stripe::run(&blocked) }
    } else {
        Ok(blocked.run_rows(0..locator.count()))
    }
}
