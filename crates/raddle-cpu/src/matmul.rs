//! Matrix multiplication: splits the output into blocks, and runs `matrixmultiply`'s kernels on the
//! blocks in parallel.

use matrixmultiply::CGemmOption::Standard;
use raddle_core::{DType, View};

use crate::runtime::interrupt::checkpoint;
use crate::runtime::{Ptr, pool};
use crate::walk::Walk;

/// A block checks for interruption after this many terms of the inner dimension. `matrixmultiply`
/// adds to its output every 256 terms, so splitting at a multiple of 256 does not change the
/// result.
const CHECKPOINT_DEPTH: usize = 2048;

/// Computes `out = a @ b` for each matrix of the batch.
pub fn matmul(a: &View, b: &View, out: &View) {
    let (dtype, batch) = (out.dtype(), out.ndim() - 2);
    let ([m, k], n) = ([0, 1].map(|axis| a.shape()[batch + axis]), out.shape()[batch + 1]);
    assert!(a.dtype() == dtype && b.dtype() == dtype && out.is_c_contiguous() && out.size() > 0);
    assert!(b.shape()[batch..] == [k, n] && out.shape()[batch] == m && a.ndim() == out.ndim());
    let views = [a, b, out];
    let matrices = Walk::new(
        (0..batch).map(|axis| (out.shape()[axis], views.map(|view| view.strides()[axis]))),
    );
    assert!(views.iter().all(|view| view.shape()[..batch] == out.shape()[..batch]));
    let strides =
        views.map(|view| [0, 1].map(|axis| view.strides()[batch + axis] / dtype.size() as isize));

    // Every block packs its operands again, so use the largest blocks that still give enough tasks.
    // The split does not depend on the thread count.
    let (mut rows, mut columns) = (m, n);
    let count = |rows, columns| matrices.size() * m.div_ceil(rows) * n.div_ceil(columns);
    while rows.max(columns)
        > if count(rows, columns) < 4 {
            64
        } else if count(rows, columns) < 32 {
            384
        } else {
            1024
        }
    {
        let longer = if rows >= columns { &mut rows } else { &mut columns };
        *longer = longer.div_ceil(2).next_multiple_of(16);
    }
    let (down, across) = (m.div_ceil(rows), n.div_ceil(columns));
    let cost = ((rows * columns).saturating_mul(k) / 16 + 1024).saturating_mul(dtype.size());
    pool::for_ranges(count(rows, columns), cost, |blocks| {
        for block in blocks {
            let (row, column) = (block / across % down * rows, block % across * columns);
            let (offsets, corners) =
                (matrices.offsets(block / (across * down)), [[row, 0], [0, column], [row, column]]);
            let [a, b, c] = [0, 1, 2].map(|nth| {
                let elements = corners[nth][0] as isize * strides[nth][0]
                    + corners[nth][1] as isize * strides[nth][1];
                Ptr::first(views[nth]).offset(offsets[nth] + elements * dtype.size() as isize)
            });
            let (m, n, [[a_row, a_column], [b_row, b_column], _]) =
                (rows.min(m - row), columns.min(n - column), strides);
            let c_row = out.shape()[batch + 1] as isize;
            for done in (0..k.max(1)).step_by(CHECKPOINT_DEPTH) {
                if done > 0 {
                    checkpoint();
                }
                let (depth, size) = (CHECKPOINT_DEPTH.min(k - done), dtype.size() as isize);
                let (a, b) = (a.step(done, a_column * size), b.step(done, b_row * size));
                // The first slice of the inner dimension overwrites the output, and later slices
                // add to it.
                let beta = u8::from(done > 0);
                macro_rules! run {
                    ($function:ident($($option:expr),*), $one:expr, $beta:expr) => {
                        matrixmultiply::$function($($option,)* m, depth, n, $one, a.raw(), a_row, a_column, b.raw(), b_row, b_column, $beta, c.raw(), c_row, 1)
                    };
                }
                // SAFETY: the three blocks lie inside their views, which all have this dtype. No
                // other task writes this block of `out`.
                unsafe {
                    match dtype {
                        DType::Float32 => run!(sgemm(), 1.0, beta.into()),
                        DType::Float64 => run!(dgemm(), 1.0, beta.into()),
                        DType::Complex64 => {
                            run!(cgemm(Standard, Standard), [1.0, 0.0], [beta.into(), 0.0])
                        }
                        DType::Complex128 => {
                            run!(zgemm(Standard, Standard), [1.0, 0.0], [beta.into(), 0.0])
                        }
                        _ => panic!("products of matrices are not planned in {dtype}"),
                    }
                }
            }
        }
    });
}
