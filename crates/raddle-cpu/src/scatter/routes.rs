//! Selection by integer arrays.

use raddle_core::{Error, IndexMode, IndexPlan, Input, MapOp, Result, View};

use super::by_region::Partition;
use super::combine::Combine;
use crate::runtime::{pool, stream};
use crate::selection::fused::Direct;
use crate::selection::indices::{Indices, are_inside, first_outside};
use crate::selection::row_block::{Read, Write, WriteKernel};
use crate::selection::strides::{FAR_BYTES, Motion, Picked, Transfer};
use crate::{Cpu, map::copy};

#[inline]
pub fn check_indices(plan: &IndexPlan<'_>) -> Result<()> {
    for (nth, index) in plan.indices().iter().enumerate() {
        let len = plan.axis_len(nth);
        // The other modes bring any position inside an axis that is not empty.
        if (plan.mode() == IndexMode::Raise || len == 0)
            && !are_inside(index.positions, len)
            && let Some(value) = first_outside(index.positions, len)
        {
            return Err(plan.out_of_bounds(nth, value));
        }
    }
    Ok(())
}

pub fn gather(plan: &IndexPlan<'_>, out: &View) -> Result<()> {
    assert!(out.is_c_contiguous() && out.dtype() == plan.base().dtype() && out.size() > 0);
    assert!(out.shape().iter().eq(plan.shape()), "shapes disagree");
    // SAFETY: each way is made from the one plan, and the dtypes are equal.
    let found = unsafe {
        if let Some(direct) = Direct::<1>::new(plan, out, Motion::Read) {
            direct.gather()
        } else if let Some(pairs) = Direct::<2>::new(plan, out, Motion::Read) {
            pairs.gather()
        } else {
            let (picked, size) = (picked(plan), out.dtype().size());
            let kernel = Read { size, streams: stream::is_worthwhile(out.size() * size) };
            // The second pass repays itself only for many small elements.
            let is_dense = size <= 4 && 4 * out.size() >= plan.base().size();
            let columns = if is_dense { picked.by_columns(out)? } else { None };
            let transfer = Transfer::new(&picked, columns.as_ref().unwrap_or(out));
            let found = transfer.run(&Indices::new(plan), &kernel, Motion::Read)?;
            if found && let Some(columns) = &columns {
                copy(Input::View(columns), out);
            }
            found
        }
    };
    if found { Ok(()) } else { Err(first_bad_index(plan)) }
}

pub fn scatter(plan: &IndexPlan<'_>, values: &View, combine: Option<MapOp>) -> Result<()> {
    let target = plan.base();
    assert!((combine.is_some() || values.dtype() == target.dtype()) && !plan.shape().contains(&0));
    let (kernel, motion): (&dyn WriteKernel, _) = match combine {
        Some(op) => {
            (&Combine { op, target: target.dtype(), values: values.dtype() }, Motion::Combine)
        }
        None => (&Write::new(target, plan.shape().iter().product()), Motion::Write),
    };
    // One thread alone keeps the order, and is as fast as several until the target is very large.
    let is_alone = |direct: &Direct| {
        direct.reach() <= FAR_BYTES
            || crate::num_threads() == 1
            || direct.rows.count * direct.cost() < pool::PARALLEL_BYTES
    };
    let found = if let Some(partition) = Partition::new(plan, values, motion) {
        // SAFETY: the kernel is for these dtypes.
        unsafe { partition.run(kernel) }
    } else if let Some(direct) = Direct::new(plan, values, motion).filter(is_alone) {
        // A small target is cheaper to save and restore than its indices are to read twice.
        let is_small = 16 * target.size() * target.dtype().size() <= direct.traffic();
        let saved =
            is_small.then(|| View::allocate(&Cpu, target.shape(), target.dtype())).transpose()?;
        match &saved {
            Some(saved) => copy(Input::View(target), saved),
            None => check_indices(plan)?,
        }
        // SAFETY: the kernel is for these dtypes.
        let found = unsafe { kernel.run_direct(&direct) };
        if let Some(saved) = saved.filter(|_| !found) {
            copy(Input::View(&saved), target);
        }
        found
    } else {
        check_indices(plan)?;
        let picked = picked(plan);
        let rearranged = match picked.by_columns(values)? {
            Some(columns) => {
                copy(Input::View(values), &columns);
                Some(columns)
            }
            None => picked.rearrange(values)?,
        };
        let transfer = Transfer::new(&picked, rearranged.as_ref().unwrap_or(values));
        // SAFETY: the locator and the transfer come from one plan, and the kernel is for its dtypes.
        unsafe { transfer.run(&Indices::new(plan), kernel, motion)? }
    };
    if found { Ok(()) } else { Err(first_bad_index(plan)) }
}

#[inline]
fn picked<'a>(plan: &'a IndexPlan<'_>) -> Picked<'a> {
    let axes = plan.outer()..plan.outer() + plan.indices().len();
    Picked { indexed: plan.base(), axes, shape: plan.shape() }
}

/// The fast loops only notice that some index is bad. This finds which.
#[cold]
fn first_bad_index(plan: &IndexPlan<'_>) -> Error {
    check_indices(plan).err().unwrap_or_else(|| plan.changed_meanwhile())
}
