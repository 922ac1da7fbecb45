//! The loop of a product of a matrix and a vector, when it adds the lines of a tile one after
//! another. It reads both operands in place, and adds in the order of the general loops.

use super::axis_loops::Lines;
use crate::copy::Grid;
use crate::element::arithmetic::Number;
use crate::element::fold_op::{FoldOp, Sum};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// The number of lines that are added to a block of results while it stays in registers.
const LINES_AT_ONCE: usize = 8;

/// Adds `matrix[line, column] * vector[line]` to result `column`, for each line in turn. The vector
/// is the first element of each of `lines`.
///
/// # Safety
/// `lines` must have `lines.lines` lines of at least one `T`, and `lines.len` results. `matrix` must
/// have as many lines of `lines.len` elements.
pub unsafe fn add_scaled_lines<T: Number>(lines: &Lines, matrix: Grid) {
    let (lines, size) = (*lines, size_of::<T>() as isize);
    // Constant strides let the compiler use vector loads, and shuffles for the shortest rows.
    let short_rows = |len: isize| Grid { row: size, column: len * size, ..matrix };
    // SAFETY: each call gets the caller's operands, under an equal description.
    with_simd!(avx512: false, |_| unsafe {
        match lines.lines {
            _ if matrix.column == size => by_blocks::<T, 32>(&lines, Grid { column: size, ..matrix }),
            2 if matrix == short_rows(2) => by_columns::<T, 2>(&lines, short_rows(2)),
            3 if matrix == short_rows(3) => by_columns::<T, 3>(&lines, short_rows(3)),
            4 if matrix == short_rows(4) => by_columns::<T, 4>(&lines, short_rows(4)),
            _ => by_blocks::<T, 8>(&lines, matrix),
        }
    })
}

/// # Safety
/// The requirements of [`add_scaled_lines`] apply, and there must be `LINES` lines.
#[inline(always)]
unsafe fn by_columns<T: Number, const LINES: usize>(lines: &Lines, matrix: Grid) {
    // SAFETY: every line and column is below the counts that the caller guarantees.
    unsafe {
        let factors: [T; LINES] =
            std::array::from_fn(|line| lines.start.step(line, lines.stride).get(0));
        for column in 0..lines.len {
            let mut total = lines.results.get::<T>(column);
            for (line, factor) in factors.iter().enumerate() {
                total = Sum::combine(total, factor.multiply(matrix.at(line, column).get(0)));
            }
            lines.results.set(column, total);
        }
    }
}

/// # Safety
/// The requirements of [`add_scaled_lines`] apply.
#[inline(always)]
unsafe fn by_blocks<T: Number, const WIDE: usize>(lines: &Lines, matrix: Grid) {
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
                block::<T, WIDE>(&few, from(column), lines.results.nth::<T>(column));
            }
            for column in (wide..narrow).step_by(4) {
                block::<T, 4>(&few, from(column), lines.results.nth::<T>(column));
            }
            for column in narrow..lines.len {
                block::<T, 1>(&few, from(column), lines.results.nth::<T>(column));
            }
        }
    }
}

/// # Safety
/// `matrix` must have `N` columns for each of `lines`, and `results` must have `N` elements.
#[inline(always)]
unsafe fn block<T: Number, const N: usize>(lines: &Lines, matrix: Grid, results: Ptr) {
    // SAFETY: the caller guarantees these lines, columns and results.
    unsafe {
        let mut totals: [T; N] = results.read(0);
        for line in 0..lines.lines {
            let factor = lines.start.step(line, lines.stride).get::<T>(0);
            for (column, total) in totals.iter_mut().enumerate() {
                *total = Sum::combine(*total, factor.multiply(matrix.at(line, column).get(0)));
            }
        }
        results.set(0, totals);
    }
}
