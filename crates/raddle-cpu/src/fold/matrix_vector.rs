//! The loops of sums of products, such as a matrix times a vector, that add the lines of a tile one
//! after another. They read both operands in place, and add in the order of the general loops.

use super::axis_loops::Lines;
use crate::copy::Grid;
use crate::element::arithmetic::Number;
use crate::element::fold_op::{FoldOp, Sum};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// The number of lines that are added to a block of results while it stays in registers.
const LINES_AT_ONCE: usize = 8;

/// Adds `lines[line, column] * other[line, column]` to result `column`, for each line in turn.
///
/// # Safety
/// `lines` and `other` must each have `lines.lines` lines of `lines.len` contiguous elements of `T`,
/// and there must be `lines.len` results.
pub unsafe fn add_products<T: Number>(lines: &Lines, other: Grid) {
    let Lines { start, stride, lines, len, results, .. } = *lines;
    with_simd!(avx512: false, |_| for line in 0..lines {
        let (left, right) = (start.step(line, stride), other.at(line, 0));
        for column in 0..len {
            // SAFETY: the line and the column are below the counts that the caller guarantees.
            unsafe {
                let product = left.get::<T>(column).multiply(right.get(column));
                results.set(column, Sum::combine(results.get(column), product));
            }
        }
    })
}

/// Adds `matrix[line, column] * vector[line]` to result `column`, for each line in turn. The vector
/// is the first element of each of `lines`.
///
/// # Safety
/// `lines` must have `lines.lines` lines of at least one `T`, and `lines.len` results. `matrix` must
/// have as many lines of `lines.len` elements.
pub unsafe fn add_scaled_lines<T: Number>(lines: &Lines, matrix: Grid) {
    let (lines, size) = (*lines, size_of::<T>() as isize);
    let is_packed = (matrix.row, matrix.column) == (size, lines.lines as isize * size);
    // Constant strides let the compiler use vector loads, and shuffles for the shortest rows.
    // SAFETY: each call gets the caller's operands, which have the strides that it requires.
    with_simd!(avx512: false, |_| unsafe {
        match lines.lines {
            _ if matrix.column == size => by_blocks::<T, 32, true>(&lines, matrix),
            2 if is_packed => by_columns::<T, 2>(&lines, matrix.start),
            3 if is_packed => by_columns::<T, 3>(&lines, matrix.start),
            4 if is_packed => by_columns::<T, 4>(&lines, matrix.start),
            _ => by_blocks::<T, 8, false>(&lines, matrix),
        }
    })
}

/// # Safety
/// The requirements of [`add_scaled_lines`] apply. There must be `LINES` lines, and `matrix` must
/// hold the columns one after another.
#[inline(always)]
unsafe fn by_columns<T: Number, const LINES: usize>(lines: &Lines, matrix: Ptr) {
    // SAFETY: every line and column is below the counts that the caller guarantees.
    unsafe {
        let factors: [T; LINES] =
            std::array::from_fn(|line| lines.start.step(line, lines.stride).get(0));
        for column in 0..lines.len {
            let mut total = lines.results.get::<T>(column);
            for (line, factor) in factors.iter().enumerate() {
                total = Sum::combine(total, factor.multiply(matrix.get(column * LINES + line)));
            }
            lines.results.set(column, total);
        }
    }
}

/// # Safety
/// The requirements of [`add_scaled_lines`] apply, and `IS_DENSE` requires contiguous lines.
#[inline(always)]
unsafe fn by_blocks<T: Number, const WIDE: usize, const IS_DENSE: bool>(
    lines: &Lines,
    matrix: Grid,
) {
    let (wide, narrow) = (lines.len / WIDE * WIDE, lines.len / 4 * 4);
    for first in (0..lines.lines).step_by(LINES_AT_ONCE) {
        let few = Lines {
            start: lines.start.step(first, lines.stride),
            lines: LINES_AT_ONCE.min(lines.lines - first),
            ..*lines
        };
        let from = |column| Grid { start: matrix.at(first, column), ..matrix };
        // SAFETY: these lines are among the caller's, and every block ends by `lines.len`.
        unsafe {
            for column in (0..wide).step_by(WIDE) {
                block::<T, WIDE, IS_DENSE>(&few, from(column), lines.results.nth::<T>(column));
            }
            for column in (wide..narrow).step_by(4) {
                block::<T, 4, IS_DENSE>(&few, from(column), lines.results.nth::<T>(column));
            }
            for column in narrow..lines.len {
                block::<T, 1, IS_DENSE>(&few, from(column), lines.results.nth::<T>(column));
            }
        }
    }
}

/// # Safety
/// `matrix` must have `N` columns for each of `lines`, and `results` must have `N` elements.
/// `IS_DENSE` requires contiguous lines.
#[inline(always)]
unsafe fn block<T: Number, const N: usize, const IS_DENSE: bool>(
    lines: &Lines,
    matrix: Grid,
    results: Ptr,
) {
    // SAFETY: the caller guarantees these lines, columns and results.
    unsafe {
        let mut totals: [T; N] = results.read(0);
        for line in 0..lines.lines {
            let factor = lines.start.step(line, lines.stride).get::<T>(0);
            let row = matrix.at(line, 0);
            if IS_DENSE && N > 1 {
                row.step(LINES_AT_ONCE, matrix.row).prefetch_lines(N * size_of::<T>());
            }
            for (column, total) in totals.iter_mut().enumerate() {
                let x = if IS_DENSE { row.get(column) } else { matrix.at(line, column).get(0) };
                *total = Sum::combine(*total, factor.multiply(x));
            }
        }
        results.set(0, totals);
    }
}
