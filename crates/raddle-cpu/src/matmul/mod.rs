//! Matrix products of real and complex floats.
//!
//! The order of additions depends only on the operands' shapes:
//! 1. If the result is small and the inner axis is long, that axis is cut into *parts*.
//! 2. A part is cut into *slices* of [`SLICE_TERMS`] real terms. A slice is summed in order from
//!    zero, with fused multiply-adds.
//! 3. The sums of a part's slices are added in order, and then so are the sums of the parts.
//!
//! The blocks of the result and the tiles within them may therefore follow the thread count, the
//! caches and the SIMD level. The `gemm` crate is about as fast, but its order of additions depends
//! on the processor's caches, so its bits differ between machines.

mod block;
mod parallel;
mod prefetch;
mod small;
mod symmetry;
mod tile;

pub use parallel::matmul;

/// The number of real terms in a slice. A complex product counts as two terms.
const SLICE_TERMS: usize = 256;
