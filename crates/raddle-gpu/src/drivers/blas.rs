//! The interface to a vendor's library of matrix products.

use raddle_core::{DType, Result};

use super::Pointer;

/// A stack of matrices whose rows or columns are contiguous. Its steps count elements.
#[derive(Clone, Copy, Debug)]
pub struct MatrixStack {
    /// The first element, which is aligned to the size of the dtype.
    pub start: Pointer,
    /// Whether the columns are contiguous, rather than the rows.
    pub is_transposed: bool,
    /// The step from one contiguous row or column to the next, which is at least their length.
    pub line_step: usize,
    /// The step from one matrix to the next, which may be 0.
    pub matrix_step: usize,
}

/// `count` products of a `rows` × `depth` and a `depth` × `columns` matrix. No length is 0.
#[derive(Clone, Copy, Debug)]
pub struct MatrixProducts {
    /// The float or complex dtype of all three stacks.
    pub dtype: DType,
    /// The number of products.
    pub count: usize,
    /// The lengths `rows`, `depth` and `columns`.
    pub shape: [usize; 3],
    /// The left and the right factors.
    pub factors: [MatrixStack; 2],
    /// The C-contiguous results.
    pub out: Pointer,
}

/// A library that multiplies matrices on the device's queue. Its results must be the same on every
/// run, and it must accumulate in at least `float32`, without rounding the factors.
pub trait Blas: Send + Sync {
    /// The bytes of temporary memory that [`multiply`](Self::multiply) needs.
    fn workspace_bytes(&self) -> usize;

    /// Queues the products. Returns `false`, and queues nothing, if the library does not support them.
    ///
    /// # Safety
    /// The stacks and the workspace must lie inside live blocks of this device.
    unsafe fn multiply(&self, products: &MatrixProducts, workspace: Pointer) -> Result<bool>;
}
