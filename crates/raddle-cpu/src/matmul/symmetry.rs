//! A real matrix times its own transpose is symmetric, bit for bit, because multiplication commutes.
//! Only the upper triangle of such a product is computed.

use raddle_core::{Kind, View};

use crate::copy::{Grid, copy_grid};
use crate::runtime::{Ptr, pool};
use crate::tuning::matmul::{MIN_SYMMETRIC_DEPTH, MIRRORED_ROWS};

/// Whether each matrix of `b` is the transpose of that of `a`, and half the work is worth saving.
pub fn is_symmetric(a: &View, b: &View) -> bool {
    let batch = a.ndim() - 2;
    let axis = |view: &View, axis: usize| (view.shape()[axis], view.strides()[axis]);
    a.shape()[batch + 1] >= MIN_SYMMETRIC_DEPTH
        && a.dtype().kind() == Kind::Float
        && Ptr::first(a).address() == Ptr::first(b).address()
        && a.strides()[..batch] == b.strides()[..batch]
        && axis(a, batch) == axis(b, batch + 1)
        && axis(a, batch + 1) == axis(b, batch)
}

/// Copies the upper triangle of each square matrix of `out` to its lower triangle.
pub fn mirror(out: &View) {
    let (n, size) = (out.shape()[out.ndim() - 1], out.dtype().size());
    assert!(out.is_c_contiguous() && out.shape()[out.ndim() - 2] == n);
    let bands = n.div_ceil(MIRRORED_ROWS);
    pool::for_ranges(out.size() / (n * n) * bands, 2 * MIRRORED_ROWS.min(n) * n * size, |range| {
        for band in range {
            let matrix = Grid::packed(Ptr::first(out).add(band / bands * n * n * size), n, size);
            let copy = |row: usize, rows: usize, column: usize, columns: usize| {
                let to = Grid { start: matrix.at(row, column), ..matrix };
                let from = Grid { start: matrix.at(column, row), ..matrix.transposed() };
                if columns > 0 {
                    // SAFETY: the rectangle lies below the diagonal in this task's rows, and no task
                    // writes above the diagonal.
                    unsafe { copy_grid(size, to, from, rows, columns) };
                }
            };
            let first = band % bands * MIRRORED_ROWS;
            let rows = MIRRORED_ROWS.min(n - first);
            copy(first, rows, 0, first);
            (1..rows).for_each(|row| copy(first + row, 1, first, row));
        }
    });
}
