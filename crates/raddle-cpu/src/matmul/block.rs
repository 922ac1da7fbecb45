//! Computes one block of a matrix product on one thread.
//!
//! For each slice of the inner axis, `b` is packed into *panels* as wide as a tile. Each row of
//! tiles then reads those panels from the second-level cache, and its rows of `a` from the first.
//!
//! A complex product is computed as a real one. The parts of `a` and of the result are already
//! interleaved, and packing turns each `x + iy` of `b` into the two rows `[x, y]` and `[-y, x]`.

use fearless_simd::Simd;
use raddle_math::Lanes;

use super::SLICE_TERMS;
use super::prefetch::{Stream, Streams};
use super::tile::Tile;
use crate::copy::{Grid, copy_grid};
use crate::runtime::interrupt::checkpoint;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr};
use crate::tuning::matmul::{MAX_UNPACKED_ROWS, PACKED_STRIDE_BYTES, TILE_ROWS};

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
    /// For a symmetric product, the column at which the diagonal meets the first row. Elements to
    /// the left of the diagonal may get zeros instead of their sums.
    pub diagonal: Option<isize>,
    /// Memory of [`scratch_bytes`](Self::scratch_bytes) bytes.
    pub scratch: Ptr,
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
    /// The scratch memory of a block whose rows have at most `row_bytes` bytes and `terms` real terms.
    pub fn scratch_bytes(terms: usize, row_bytes: usize) -> usize {
        terms.min(SLICE_TERMS) * (row_bytes.next_multiple_of(LINE) + TILE_ROWS * size_of::<f64>())
    }

    /// Stores the product in `out`.
    ///
    /// # Safety
    /// The three rectangles must be valid and not empty, and `scratch` must be valid. The elements
    /// must be floats of `real_size` bytes, which is 4 or 8, or pairs of those if `is_complex`.
    pub unsafe fn multiply(&self, real_size: usize) {
        // A row that fits in an AVX2 vector gains nothing from a wider one.
        #[cfg(target_arch = "x86_64")]
        if crate::simd_level() == crate::SimdLevel::Avx512
            && self.columns * self.out.column as usize > 32
        {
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
    unsafe fn multiply_at<S: Simd>(&self, simd: S, real_size: usize) {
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
    unsafe fn multiply_with<S: Copy, V: Lanes<S>, const VECTORS: usize>(&self, simd: S) {
        let (real_size, reals) = (size_of::<V::Element>(), 1 + usize::from(self.is_complex));
        let panels = Panels::new(self.columns * reals * real_size, size_of::<V>(), VECTORS);
        let padded_bytes = panels.row_bytes.next_multiple_of(size_of::<V>());
        let packed_a = self.scratch.add(SLICE_TERMS.min(self.depth * reals) * padded_bytes);
        let packs_b = self.is_complex
            || self.b.column != self.out.column
            || padded_bytes != panels.row_bytes
            || self.b.row.unsigned_abs() >= PACKED_STRIDE_BYTES
            || self.rows > MAX_UNPACKED_ROWS;

        for done in (0..self.depth).step_by(SLICE_TERMS / reals) {
            if done > 0 {
                checkpoint();
            }
            let depth = (SLICE_TERMS / reals).min(self.depth - done);
            let is_below_diagonal =
                self.diagonal.is_some_and(|first| first >= (padded_bytes / real_size) as isize);
            if packs_b && !is_below_diagonal {
                // SAFETY: the slice lies inside `b`, and the scratch has room for its padded rows.
                unsafe { self.pack_b(self.scratch, done, depth, real_size, panels) };
            }
            let (mut next_b, mut next_a) = self.next_slice(done, depth, panels);
            for row in (0..self.rows).step_by(TILE_ROWS) {
                let rows = TILE_ROWS.min(self.rows - row);
                let below = self.diagonal.map_or(0, |first| (first + row as isize).max(0) as usize);
                let skipped =
                    (below * real_size / size_of::<V>() * size_of::<V>()).min(panels.row_bytes);
                if skipped > 0 && done == 0 {
                    for row in row..row + rows {
                        // SAFETY: `skipped` does not exceed the block's row.
                        unsafe { self.out.at(row, 0).span::<u8>(skipped).write_bytes(0, skipped) };
                    }
                }
                if skipped == panels.row_bytes {
                    continue;
                }
                let a = Grid { start: self.a.at(row, done), ..self.a };
                let mut next_rows = self.next_rows(row, done, depth, panels);
                // SAFETY: these rows of the slice lie inside `a`, and the scratch has room for them.
                let a = unsafe { self.reals_of_a(a, packed_a, [rows, depth], real_size) };
                for nth in 0..panels.count {
                    let (offset, vectors, row_bytes) = panels.get(nth);
                    let skipped = skipped.saturating_sub(offset);
                    if skipped >= row_bytes {
                        continue;
                    }
                    let (b, b_row) = match packs_b {
                        true => (
                            self.scratch.add(offset * depth * reals),
                            (vectors * size_of::<V>()) as isize,
                        ),
                        false => (self.b.at(done, 0).add(offset), self.b.row),
                    };
                    let ahead =
                        next_rows.take().or_else(|| next_b.take()).or_else(|| next_a.take());
                    let tile = Tile {
                        a,
                        b: Grid { start: b.add(skipped), row: b_row, ..self.out },
                        out: Grid { start: self.out.at(row, 0).add(offset + skipped), ..self.out },
                        rows,
                        row_bytes: row_bytes - skipped,
                        terms: depth * reals,
                        adds: done > 0,
                        ahead: ahead.unwrap_or(Stream { start: b, stride: 0 }),
                    };
                    // SAFETY: the panel has `vectors` whole vectors for each term, of which the tile
                    // skips a whole number, and the tile lies inside the block.
                    unsafe {
                        match vectors - skipped / size_of::<V>() {
                            4 if VECTORS >= 4 => tile.multiply::<S, V, 4>(simd),
                            3 if VECTORS >= 3 => tile.multiply::<S, V, 3>(simd),
                            2 => tile.multiply::<S, V, 2>(simd),
                            _ => tile.multiply::<S, V, 1>(simd),
                        }
                    }
                }
            }
        }
    }

    /// Whether `a` is stored by columns, and these are so short that a slice of `a` is one stream.
    #[inline(always)]
    fn has_short_columns(&self) -> bool {
        self.a.row == self.out.column && self.a.column.unsigned_abs() < PACKED_STRIDE_BYTES
    }

    /// Plans the prefetching of the next slice of `b`, and of `a` if that has short columns.
    #[inline(always)]
    fn next_slice(&self, done: usize, depth: usize, panels: Panels) -> (Streams, Streams) {
        if done + depth == self.depth {
            return (Streams::NONE, Streams::NONE);
        }
        let a = Grid { start: self.a.at(0, done + depth), ..self.a.transposed() };
        let b = Grid { start: self.b.at(done + depth, 0), ..self.b };
        let has_b = b.column == self.out.column;
        let has_a = self.has_short_columns() && !(has_b && a.start == b.start);
        let tiles = self.rows.div_ceil(TILE_ROWS) * panels.count;
        let share = (tiles / (1 + usize::from(has_a && has_b))).max(1);
        let a_bytes = self.rows * self.out.column as usize;
        (
            if has_b {
                Streams::new(b, depth, panels.row_bytes, share, depth)
            } else {
                Streams::NONE
            },
            if has_a { Streams::new(a, depth, a_bytes, share, depth) } else { Streams::NONE },
        )
    }

    /// Plans the prefetching of the rows of `a` that follow those of the tiles at `row`.
    #[inline(always)]
    fn next_rows(&self, row: usize, done: usize, depth: usize, panels: Panels) -> Streams {
        let (size, next) = (self.out.column as usize, self.a.at(row + TILE_ROWS, done));
        if row + TILE_ROWS >= self.rows || self.has_short_columns() {
            Streams::NONE
        } else if self.a.column == self.out.column {
            Streams::new(
                Grid { start: next, ..self.a },
                TILE_ROWS,
                depth * size,
                panels.count,
                depth,
            )
        } else {
            // The last of the next rows is the one that may lie in a new cache line.
            let last = Grid { start: next.step(TILE_ROWS - 1, self.a.row), ..self.a.transposed() };
            Streams::new(last, depth, size, 1, depth)
        }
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
