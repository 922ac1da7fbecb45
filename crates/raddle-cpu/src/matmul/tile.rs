//! The innermost loop of a matrix product, which keeps a tile of sums in registers.

use raddle_math::{Lanes, Real};

use crate::copy::Grid;
use crate::runtime::Ptr;
use crate::tuning::matmul::TILE_ROWS;

/// The product of a few rows of `a` and one packed panel of `b`, over one slice of the inner axis.
pub struct Tile {
    pub a: Grid,
    pub b: Ptr,
    pub out: Grid,
    pub rows: usize,
    /// The bytes in a row of `out`. Only the last vector of a row may be partial.
    pub row_bytes: usize,
    pub terms: usize,
    /// Whether to add the product to `out`, rather than to overwrite `out`.
    pub adds: bool,
    /// The first address and the stride of the lines to prefetch, one for each term.
    pub ahead: (Ptr, isize),
}

impl Tile {
    /// # Safety
    /// `rows` must be from 1 to `TILE_ROWS`. `a` must have `rows × terms` elements of `V`'s type,
    /// `b` must have `terms × VECTORS` vectors, and `out` must have `rows` rows of `row_bytes`.
    #[inline(always)]
    pub unsafe fn multiply<S: Copy, V: Lanes<S>, const VECTORS: usize>(&self, simd: S) {
        let zero = V::splat(simd, V::Element::nearest(0.0));
        let mut sums = [[zero; VECTORS]; TILE_ROWS];
        // A short tile repeats its last row, and discards those sums.
        let mut offsets = [0; TILE_ROWS];
        for (row, offset) in offsets.iter_mut().enumerate() {
            *offset = row.min(self.rows - 1) as isize * self.a.row;
        }
        for term in 0..self.terms {
            self.ahead.0.step(term, self.ahead.1).prefetch();
            // SAFETY: `term < terms`, and each offset leads to one of the `rows` rows.
            unsafe {
                let (column, factors) = (self.a.at(0, term), self.b.read::<[V; VECTORS]>(term));
                for row in 0..TILE_ROWS {
                    let scale = V::splat(simd, column.offset(offsets[row]).read(0));
                    for nth in 0..VECTORS {
                        sums[row][nth] = scale.mul_add_precise(factors[nth], sums[row][nth]);
                    }
                }
            }
        }

        if self.rows < TILE_ROWS || self.row_bytes < size_of::<[V; VECTORS]>() {
            // The copy lets `sums` stay in registers, since its own address is never taken.
            let spilled = sums;
            let from = Grid::packed(Ptr::to(&spilled), 1, size_of::<[V; VECTORS]>());
            // SAFETY: the caller guarantees `out`, and a whole tile is no smaller.
            return unsafe {
                store_partial::<V::Element>(self.out, from, self.rows, self.row_bytes, self.adds)
            };
        }
        for (row, sums) in sums.into_iter().enumerate() {
            for (nth, sum) in sums.into_iter().enumerate() {
                let to = self.out.at(row, 0);
                // SAFETY: the tile is whole, so `out` has this vector.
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
