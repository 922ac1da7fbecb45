//! The innermost loop of a matrix product, which keeps a tile of sums in registers.

use raddle_math::{Lanes, Real};

use super::prefetch::Stream;
use crate::copy::Grid;
use crate::runtime::{LINE, Ptr};
use crate::tuning::matmul::{TERMS_PER_OUTPUT_PREFETCH, TILE_ROWS};

/// The product of a few rows of `a` and one panel of `b`, over one slice of the inner axis.
pub struct Tile {
    pub a: Grid,
    /// The rows of `b` are contiguous.
    pub b: Grid,
    pub out: Grid,
    pub rows: usize,
    /// The bytes in a row of `out`. Only the last vector of a row may be partial.
    pub row_bytes: usize,
    pub terms: usize,
    /// Whether to add the product to `out`, rather than to overwrite `out`.
    pub adds: bool,
    pub ahead: Stream,
}

impl Tile {
    /// # Safety
    /// `rows` must be from 1 to `TILE_ROWS`. `a` must have `rows × terms` elements of `V`'s type,
    /// `b` must have `terms` rows of `VECTORS` vectors, and `out` must have `rows` rows of `row_bytes`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "an iterator can force `sums` into memory")]
    pub unsafe fn multiply<S: Copy, V: Lanes<S>, const VECTORS: usize>(&self, simd: S) {
        let zero = V::splat(simd, V::Element::nearest(0.0));
        let mut sums = [[zero; VECTORS]; TILE_ROWS];
        // A short tile repeats its last row, and discards those sums.
        let mut offsets = [0; TILE_ROWS];
        for row in 0..TILE_ROWS {
            offsets[row] = row.min(self.rows - 1) as isize * self.a.row;
        }
        let (mut a, mut b, mut ahead) = (self.a.start, self.b.start, self.ahead.start);
        for run in 0..self.terms.div_ceil(TERMS_PER_OUTPUT_PREFETCH) {
            if run < self.rows {
                for line in 0..=size_of::<[V; VECTORS]>() / LINE {
                    self.out.at(run, 0).add(line * LINE).prefetch();
                }
            }
            for _ in 0..TERMS_PER_OUTPUT_PREFETCH.min(self.terms - run * TERMS_PER_OUTPUT_PREFETCH)
            {
                ahead.prefetch();
                // SAFETY: the loops visit `terms` terms, and each offset leads to one of the `rows`
                // rows.
                unsafe {
                    let factors = b.read::<[V; VECTORS]>(0);
                    for row in 0..TILE_ROWS {
                        let scale = V::splat(simd, a.offset(offsets[row]).read(0));
                        for nth in 0..VECTORS {
                            sums[row][nth] = scale.mul_add_precise(factors[nth], sums[row][nth]);
                        }
                    }
                }
                (a, b) = (a.offset(self.a.column), b.offset(self.b.row));
                ahead = ahead.offset(self.ahead.stride);
            }
        }

        if self.row_bytes < size_of::<[V; VECTORS]>() {
            // The copy lets `sums` stay in registers, since its own address is never taken.
            let spilled = sums;
            let from = Grid::packed(Ptr::to(&spilled), 1, size_of::<[V; VECTORS]>());
            // SAFETY: the caller guarantees `out`, and a whole tile is no smaller.
            return unsafe {
                store_partial::<V::Element>(self.out, from, self.rows, self.row_bytes, self.adds)
            };
        }
        for row in 0..TILE_ROWS {
            if row == self.rows {
                break;
            }
            for nth in 0..VECTORS {
                let (to, sum) = (self.out.at(row, 0), sums[row][nth]);
                // SAFETY: the rows are whole, so `out` has this vector.
                unsafe { to.set(nth, if self.adds { to.read::<V>(nth) + sum } else { sum }) };
            }
        }
    }
}

/// # Safety
/// Both grids must have `rows` rows of `row_bytes` bytes.
#[inline(never)]
unsafe fn store_partial<T: Real>(to: Grid, from: Grid, rows: usize, row_bytes: usize, adds: bool) {
    for row in 0..rows {
        let (to, from) = (to.at(row, 0), from.at(row, 0));
        for nth in 0..row_bytes / size_of::<T>() {
            // SAFETY: the element lies inside both rows.
            unsafe {
                let sum = from.read::<T>(nth);
                to.set(nth, if adds { to.read::<T>(nth) + sum } else { sum });
            }
        }
    }
}
