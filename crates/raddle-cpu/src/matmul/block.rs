//! Computes one block of a matrix product on one thread.
//!
//! For each slice of the inner axis, `b` is packed into *panels* as wide as a tile. Each row of
//! tiles then reads those panels from the second-level cache, and its rows of `a` from the first.
//!
//! A complex product is computed as a real one. The parts of `a` and of the result are already
//! interleaved, and packing turns each `x + iy` of `b` into the two rows `[x, y]` and `[-y, x]`.

use fearless_simd::Simd;
use raddle_core::Result;
use raddle_math::Lanes;

use super::SLICE_TERMS;
use super::tile::Tile;
use crate::copy::{Grid, copy_grid};
use crate::runtime::interrupt::checkpoint;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr};
use crate::tuning::matmul::{PACKED_STRIDE_BYTES, TILE_ROWS};

/// The product of `rows × depth` elements of `a` and `depth × columns` elements of `b`.
pub struct Block {
    pub a: Grid,
    pub b: Grid,
    /// The rows of `out` are contiguous.
    pub out: Grid,
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
    pub is_complex: bool,
}

/// The division of a block's row into panels, which have almost equal numbers of vectors.
#[derive(Clone, Copy)]
struct Panels {
    count: usize,
    /// The number of vectors in a narrow panel.
    narrow: usize,
    /// The number of panels, from the first on, that have one vector more.
    wide_count: usize,
    vector_bytes: usize,
    row_bytes: usize,
}

impl Panels {
    fn new(row_bytes: usize, vector_bytes: usize, most_vectors: usize) -> Self {
        let vectors = row_bytes.div_ceil(vector_bytes);
        let count = vectors.div_ceil(most_vectors);
        Self {
            count,
            narrow: vectors / count,
            wide_count: vectors % count,
            vector_bytes,
            row_bytes,
        }
    }

    /// Returns a panel's offset in bytes within the block's row, its number of vectors, and the
    /// number of its bytes that are not padding.
    #[inline(always)]
    fn get(self, nth: usize) -> (usize, usize, usize) {
        let offset = (nth * self.narrow + nth.min(self.wide_count)) * self.vector_bytes;
        let vectors = self.narrow + usize::from(nth < self.wide_count);
        (offset, vectors, (vectors * self.vector_bytes).min(self.row_bytes - offset))
    }
}

impl Block {
    /// Stores the product in `out`.
    ///
    /// # Safety
    /// The three rectangles must be valid and not empty. Their elements must be floats of
    /// `real_size` bytes, or pairs of those if `is_complex`. `real_size` must be 4 or 8.
    pub unsafe fn multiply(&self, real_size: usize) -> Result<()> {
        #[cfg(target_arch = "x86_64")]
        if crate::simd_level() == crate::SimdLevel::Avx512 {
            let simd = raddle_math::Avx512Base::new().expect("it is the level in use");
            return simd.vectorize(
                #[inline(always)]
                // SAFETY: the vectors' elements have `real_size` bytes.
                || unsafe {
                    match real_size {
                        4 => self.multiply_with::<_, raddle_math::F32x16, 4>(simd),
                        _ => self.multiply_with::<_, raddle_math::F64x8, 4>(simd),
                    }
                },
            );
        }
        // SAFETY: the requirements are the same.
        with_simd!(avx512: false, |simd| unsafe { self.multiply_at(simd, real_size) })
    }

    /// # Safety
    /// The requirements of [`multiply`](Self::multiply) apply.
    #[inline(always)]
    unsafe fn multiply_at<S: Simd>(&self, simd: S, real_size: usize) -> Result<()> {
        // Arm has 32 vector registers, and x86-64 has 16 without AVX-512.
        const VECTORS: usize = if cfg!(target_arch = "aarch64") { 4 } else { 2 };
        // SAFETY: the vectors' elements have `real_size` bytes.
        unsafe {
            match real_size {
                4 => self.multiply_with::<S, S::f32s, VECTORS>(simd),
                _ => self.multiply_with::<S, S::f64s, VECTORS>(simd),
            }
        }
    }

    /// Multiplies with tiles that are up to `VECTORS` vectors wide.
    ///
    /// # Safety
    /// The requirements of [`multiply`](Self::multiply) apply, for floats of `V`'s element type.
    #[inline(always)]
    unsafe fn multiply_with<S: Copy, V: Lanes<S>, const VECTORS: usize>(
        &self,
        simd: S,
    ) -> Result<()> {
        let (real_size, reals) = (size_of::<V::Element>(), 1 + usize::from(self.is_complex));
        let panels = Panels::new(self.columns * reals * real_size, size_of::<V>(), VECTORS);
        let most_terms = SLICE_TERMS.min(self.depth * reals);
        let b_bytes = most_terms * panels.row_bytes.next_multiple_of(size_of::<V>());
        let scratch = ThreadScratch::new(b_bytes + most_terms * TILE_ROWS * real_size)?;
        let (packed_b, packed_a) = (scratch.ptr(), scratch.ptr().add(b_bytes));

        for done in (0..self.depth).step_by(SLICE_TERMS / reals) {
            if done > 0 {
                checkpoint();
            }
            let depth = (SLICE_TERMS / reals).min(self.depth - done);
            // SAFETY: the slice lies inside `b`, and `b_bytes` has room for its padded rows.
            unsafe { self.pack_b(packed_b, done, depth, real_size, panels) };
            // Each tile prefetches one column of cache lines of the next slice.
            let has_next = done + depth < self.depth && self.b.column == self.out.column;
            let mut lines_left = if has_next { panels.row_bytes.div_ceil(LINE) } else { 0 };
            for row in (0..self.rows).step_by(TILE_ROWS) {
                let rows = TILE_ROWS.min(self.rows - row);
                let a = Grid { start: self.a.at(row, done), ..self.a };
                // SAFETY: these rows of the slice lie inside `a`, and the scratch has room for them.
                let a = unsafe { self.reals_of_a(a, packed_a, [rows, depth], real_size) };
                for nth in 0..panels.count {
                    let (offset, vectors, row_bytes) = panels.get(nth);
                    let b = packed_b.add(offset * depth * reals);
                    let mut ahead = (b, 0);
                    if lines_left > 0 {
                        lines_left -= 1;
                        let line = self.b.at(done + depth, 0).add(lines_left * LINE);
                        ahead = (line, self.b.row / reals as isize);
                    }
                    let tile = Tile {
                        a,
                        b,
                        out: Grid { start: self.out.at(row, 0).add(offset), ..self.out },
                        rows,
                        row_bytes,
                        terms: depth * reals,
                        adds: done > 0,
                        ahead,
                    };
                    // SAFETY: the panel was packed with `vectors` vectors for each term, and the
                    // tile lies inside the block.
                    unsafe {
                        match vectors {
                            4 if VECTORS >= 4 => tile.multiply::<S, V, 4>(simd),
                            3 if VECTORS >= 3 => tile.multiply::<S, V, 3>(simd),
                            2 => tile.multiply::<S, V, 2>(simd),
                            _ => tile.multiply::<S, V, 1>(simd),
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Packs `depth` rows of `b`, from row `first` on. Each panel is contiguous, and is padded with
    /// zeros to whole vectors.
    ///
    /// # Safety
    /// The rows must lie inside `b`, and `to` must have room for all the panels.
    #[inline(never)]
    unsafe fn pack_b(&self, to: Ptr, first: usize, depth: usize, real_size: usize, panels: Panels) {
        let reals = 1 + usize::from(self.is_complex);
        let size = reals * real_size;
        for nth in 0..panels.count {
            let (offset, vectors, bytes) = panels.get(nth);
            let (start, padded) = (to.add(offset * depth * reals), vectors * panels.vector_bytes);
            let to = Grid { start, row: (reals * padded) as isize, column: size as isize };
            let from = Grid { start: self.b.at(first, offset / size), ..self.b };
            // SAFETY: the panel has `depth * reals` rows of `padded` bytes, and `bytes <= padded`.
            unsafe {
                if bytes < padded {
                    // Stale bytes could be subnormal numbers, which are slow on some processors.
                    let len = depth * reals * padded;
                    start.span::<u8>(len).write_bytes(0, len);
                }
                copy_grid(size, to, from, depth, bytes / size);
                match (self.is_complex, real_size) {
                    (false, _) => {}
                    (true, 4) => add_rotated_rows::<f32>(to, depth, bytes / size),
                    (true, _) => add_rotated_rows::<f64>(to, depth, bytes / size),
                }
            }
        }
    }

    /// Returns a grid of the real terms in a rectangle of `a`, which it packs into `scratch` if
    /// that is needed or faster.
    ///
    /// # Safety
    /// The rectangle must be valid and have at most `TILE_ROWS` rows. `scratch` must have room for
    /// `TILE_ROWS` rows of its length.
    #[inline(always)]
    unsafe fn reals_of_a(
        &self,
        a: Grid,
        scratch: Ptr,
        [rows, depth]: [usize; 2],
        real_size: usize,
    ) -> Grid {
        if self.is_complex {
            let mut pairs = a;
            if a.column != self.out.column {
                pairs = Grid::packed(scratch, depth, 2 * real_size);
                // SAFETY: the caller guarantees both rectangles.
                unsafe { copy_grid(2 * real_size, pairs, a, rows, depth) };
            }
            Grid { column: real_size as isize, ..pairs }
        } else if a.column.unsigned_abs() >= PACKED_STRIDE_BYTES {
            let to = Grid::packed(scratch, TILE_ROWS, real_size);
            // SAFETY: the caller guarantees both rectangles, which are transposed alike.
            unsafe { copy_grid(real_size, to, a.transposed(), depth, rows) };
            to.transposed()
        } else {
            a
        }
    }
}

/// Fills the second half of each row's stride with the row's complex numbers times i.
///
/// # Safety
/// Each half of each of the `rows` strides must have room for `columns` pairs of `T`.
unsafe fn add_rotated_rows<T>(grid: Grid, rows: usize, columns: usize)
where
    T: Copy + std::ops::Neg<Output = T>,
{
    for row in 0..rows {
        let (from, to) = (grid.at(row, 0), grid.at(row, 0).offset(grid.row / 2));
        for column in 0..columns {
            // SAFETY: the caller guarantees this pair in both halves.
            unsafe {
                let [real, imaginary] = from.read::<[T; 2]>(column);
                to.set(column, [-imaginary, real]);
            }
        }
    }
}
