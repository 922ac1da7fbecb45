//! The interface between a scatter's route and its operation, which is a copy or a combination.

use crate::selection::{FusedLoop, RowKernel, RowLoop, ScatterCopy, with_short_move};

/// A kernel that writes rows of a target, in the fused loop as well as in the blocked loop.
pub trait ScatterKernel: RowKernel {
    /// Runs the fused loop on this thread. Returns false if an index is out of bounds, in which
    /// case the rows before that index have been written.
    ///
    /// # Safety
    /// The loop's arrays must have the kernel's dtypes, and the indexed array must be writeable.
    unsafe fn run_fused(&self, fused: &FusedLoop) -> bool;
}

impl ScatterKernel for ScatterCopy {
    unsafe fn run_fused(&self, fused: &FusedLoop) -> bool {
        // SAFETY: the arrays of a copy have one dtype, so a row has `bytes` bytes in both.
        with_short_move!(fused.rows.bytes, |mover| unsafe { fused.apply::<_, true>(mover) })
    }
}
