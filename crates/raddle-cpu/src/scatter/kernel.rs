//! The interface between a scatter's route and its operation, which is a copy or a combination.

use crate::runtime::Ptr;
use crate::selection::{FusedLoop, RowKernel, RowLoop, ScatterCopy, ShortRows, with_short_move};

/// A kernel that writes rows of a target, in the fused loop as well as in the blocked loop.
pub trait ScatterKernel: RowKernel {
    /// Runs the fused loop on this thread. Returns false if an index is out of bounds, in which
    /// case the rows before that index have been written.
    ///
    /// # Safety
    /// The loop's arrays must have the kernel's dtypes, and the indexed array must be writeable.
    unsafe fn run_fused(&self, fused: &FusedLoop) -> bool;

    /// Writes all of `rows` to one row of the target, in order.
    ///
    /// # Safety
    /// `row` and `rows` must have the kernel's dtypes, and `row` must be writeable.
    unsafe fn run_on_one_row(&self, row: Ptr, rows: &ShortRows);
}

impl ScatterKernel for ScatterCopy {
    unsafe fn run_fused(&self, fused: &FusedLoop) -> bool {
        // SAFETY: the arrays of a copy have one dtype, so a row has `bytes` bytes in both.
        with_short_move!(fused.rows.bytes, |mover| unsafe { fused.apply::<_, true>(mover) })
    }

    unsafe fn run_on_one_row(&self, row: Ptr, rows: &ShortRows) {
        if let Some(last) = rows.count.checked_sub(1) {
            // SAFETY: the arrays of a copy have one dtype, so a row has `bytes` bytes in both.
            unsafe { row.copy_from(rows.sequential.add(last * rows.row_stride), rows.bytes) };
        }
    }
}
