//! Batches of small real matrices, for which packing would cost more than the product.

use std::ops::Range;

use raddle_math::Real;

use crate::copy::Grid;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::walk::Walk;

/// The products of `m × k` and `k × n` matrices, into a contiguous output.
pub struct SmallProducts<'a> {
    /// The first matrix of each operand.
    pub a: Grid,
    pub b: Grid,
    pub out: Ptr,
    /// The offsets of the other matrices of `a` and `b`.
    pub matrices: &'a Walk<2>,
    pub shape: [usize; 3],
}

trait Fused: Real {
    fn fused(self, factor: Self, term: Self) -> Self;
}

impl Fused for f32 {
    #[inline(always)]
    fn fused(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}

impl Fused for f64 {
    #[inline(always)]
    fn fused(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
}

impl SmallProducts<'_> {
    /// Computes every product. `k` must be at most `SLICE_TERMS`, so that the terms are added in
    /// the same order as in the tiled product.
    ///
    /// # Safety
    /// All the matrices must be valid, with floats of `size` bytes, which is 4 or 8.
    pub unsafe fn multiply(&self, size: usize) {
        let [m, k, n] = self.shape;
        pool::for_ranges(self.matrices.size(), 256 + m * k * n, |range| {
            // SAFETY: the types have `size` bytes, and each task has its own matrices.
            with_simd!(avx512: false, |_| unsafe {
                match (size, self.b.column == size as isize) {
                    (4, true) => self.some::<f32>(range, 4),
                    (4, false) => self.some::<f32>(range, self.b.column),
                    (_, true) => self.some::<f64>(range, 8),
                    (_, false) => self.some::<f64>(range, self.b.column),
                }
            });
        });
    }

    /// `column` is the stride between `b`'s columns. As a constant, it lets the loop vectorize.
    ///
    /// # Safety
    /// The matrices in `range` must be valid, with elements of `T`.
    #[inline(always)]
    unsafe fn some<T: Fused>(&self, range: Range<usize>, column: isize) {
        let [m, k, n] = self.shape;
        for nth in range {
            let offsets = self.matrices.offsets(nth);
            let a = Grid { start: self.a.start.offset(offsets[0]), ..self.a };
            let mut b = Grid { start: self.b.start.offset(offsets[1]), row: self.b.row, column };
            let mut out = Grid::packed(self.out.nth::<T>(nth * m * n), n, size_of::<T>());
            let mut left = n;
            while left > 0 {
                // SAFETY: at least as many columns are left as each call computes.
                let done = unsafe {
                    match left {
                        8.. => columns::<T, 8>(a, b, out, m, k),
                        4.. => columns::<T, 4>(a, b, out, m, k),
                        3 => columns::<T, 3>(a, b, out, m, k),
                        2 => columns::<T, 2>(a, b, out, m, k),
                        _ => columns::<T, 1>(a, b, out, m, k),
                    }
                };
                (b.start, out.start, left) = (b.at(0, done), out.at(0, done), left - done);
            }
        }
    }
}

/// Computes the first `N` columns of one product, and returns `N`.
///
/// # Safety
/// `a` must have `m × k` elements of `T`, `b` must have `k × N`, and `out` must have `m` rows of `N`
/// contiguous ones.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "an iterator can force `sums` into memory")]
unsafe fn columns<T: Fused, const N: usize>(
    a: Grid,
    b: Grid,
    out: Grid,
    m: usize,
    k: usize,
) -> usize {
    for row in 0..m {
        let mut sums = [T::nearest(0.0); N];
        // SAFETY: the caller guarantees these rows, terms and columns.
        unsafe {
            for term in 0..k {
                let scale = a.at(row, term).read::<T>(0);
                for nth in 0..N {
                    sums[nth] = scale.fused(b.at(term, nth).read(0), sums[nth]);
                }
            }
            out.at(row, 0).set(0, sums);
        }
    }
    N
}
