//! The signature that every elementwise inner loop has.

use raddle_core::DType;

use crate::runtime::Ptr;

/// An inner loop, called as `kernel(out, inputs, len)`. It computes `len` contiguous results, and
/// ignores the inputs that its operation does not have.
///
/// # Safety
/// The output and each input that is used must have `len` contiguous elements of the kernel's dtypes.
pub type Kernel = unsafe fn(Ptr, &[Ptr; 3], usize);

/// An elementwise kernel, and the properties that determine how it is called.
#[derive(Clone, Copy)]
pub struct MapKernel {
    pub kernel: Kernel,
    /// The dtype that the kernel reads. For most operations on 16-bit floats, this is `float32`.
    pub dtype: DType,
    pub swaps_inputs: bool,
    /// Whether the kernel is still vectorized when its output is also its first input.
    pub is_fast_in_place: bool,
    /// The kernel's running time, as a multiple of the time to read and write its operands.
    pub cost: usize,
}

impl MapKernel {
    #[inline]
    pub fn new(kernel: Kernel, dtype: DType) -> Self {
        Self { kernel, dtype, swaps_inputs: false, is_fast_in_place: false, cost: 1 }
    }
}
