//! Keeps a scatter with a bad index from changing its target.

use raddle_core::{IndexPlan, Input, Result, View};

use crate::Cpu;
use crate::map::copy;
use crate::selection::check_indices;
use crate::tuning::scatter::INPUT_BYTES_PER_BACKUP_BYTE;

/// Returns whether copying a target is cheaper than checking the indices in a separate pass.
#[inline]
pub fn prefers_backup(target_bytes: usize, input_bytes: usize) -> bool {
    target_bytes <= input_bytes / INPUT_BYTES_PER_BACKUP_BYTE
}

/// Calls `write`, which returns false on meeting an index that is out of bounds, so that such an
/// index leaves the target as it was. `input_bytes` is the size of the indices and the values.
#[inline]
pub fn all_or_nothing(
    plan: &IndexPlan<'_>,
    input_bytes: usize,
    write: impl FnOnce() -> bool,
) -> Result<bool> {
    let target = plan.base();
    let backup = prefers_backup(target.size() * target.dtype().size(), input_bytes)
        .then(|| View::allocate(&Cpu, target.shape(), target.dtype()))
        .transpose()?;
    match &backup {
        Some(backup) => copy(Input::View(target), backup),
        None => check_indices(plan)?,
    }
    let in_bounds = write();
    if let Some(backup) = backup.filter(|_| !in_bounds) {
        copy(Input::View(&backup), target);
    }
    Ok(in_bounds)
}
