//! Rectangles of elements, and copying one on this thread.

use super::fixed_length::{Move, with_move};
use super::transpose;
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr};

/// A rectangle of elements: where it starts, and the bytes between rows and between columns.
#[derive(Clone, Copy, PartialEq)]
pub struct Grid {
    pub start: Ptr,
    pub row: isize,
    pub column: isize,
}

impl Grid {
    /// Rows of `columns` elements of `size` bytes, without gaps.
    #[inline]
    pub fn packed(start: Ptr, columns: usize, size: usize) -> Self {
        Self { start, row: (columns * size) as isize, column: size as isize }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Ptr {
        self.start.step(row, self.row).step(column, self.column)
    }

    #[inline]
    fn transposed(self) -> Self {
        Self { start: self.start, row: self.column, column: self.row }
    }
}

/// Copies a rectangle of elements of `size` bytes on this thread.
///
/// # Safety
/// Both rectangles must be valid and not empty.
pub unsafe fn copy_grid(size: usize, to: Grid, from: Grid, rows: usize, columns: usize) {
    let item = size as isize;
    // SAFETY: every branch copies the caller's rectangle, under the strides just tested.
    unsafe {
        if to.column == item && from.column == item {
            with_move!(columns * size, |mover| copy_rows(mover, to, from, rows));
        } else if to.column == item && from.row == item && from.column != 0 && rows > 1 {
            transpose::transpose(size, to, from, rows, columns);
        } else {
            copy_strided(size, to, from, rows, columns);
        }
    }
}

/// # Safety
/// Each of the first `rows` rows of both grids must be a valid run for `mover`.
unsafe fn copy_rows(mover: impl Move, to: Grid, from: Grid, rows: usize) {
    for row in 0..rows {
        // SAFETY: a row of the caller's rectangles.
        unsafe { mover.apply(to.at(row, 0), from.at(row, 0)) };
    }
}

/// [`copy_grid`] for any strides.
///
/// # Safety
/// As for [`copy_grid`].
pub unsafe fn copy_strided(size: usize, to: Grid, from: Grid, rows: usize, columns: usize) {
    let (to, from, rows, columns) = if columns < 8 && rows > columns {
        (to.transposed(), from.transposed(), columns, rows)
    } else {
        (to, from, rows, columns)
    };
    // SAFETY: the caller's rectangles, walked along their longer side.
    with_word!(size, T => with_simd!(avx512: false, |_| unsafe { copy_words::<T>(to, from, rows, columns) }))
}

/// # Safety
/// Both rectangles must be valid, with elements of the size of `T`.
#[inline(always)]
unsafe fn copy_words<T: Copy>(to: Grid, from: Grid, rows: usize, columns: usize) {
    let item = size_of::<T>() as isize;
    for row in 0..rows {
        let (target, source) = (to.at(row, 0), from.at(row, 0));
        // SAFETY: one row of the caller's rectangles. Constant strides let each case vectorise.
        unsafe {
            if to.column != item {
                copy_line::<T>(target, to.column, source, from.column, columns);
            } else if from.column == 0 {
                let value: T = source.read(0);
                (0..columns).for_each(|column| target.set(column, value));
            } else if from.column == -item {
                copy_line::<T>(target, item, source, -item, columns);
            } else if from.column == 2 * item {
                copy_line::<T>(target, item, source, 2 * item, columns);
            } else {
                copy_line::<T>(target, item, source, from.column, columns);
            }
        }
    }
}

/// # Safety
/// `to` and `from` must each have `len` elements of `T`, at their own steps in bytes.
#[inline(always)]
unsafe fn copy_line<T: Copy>(to: Ptr, to_step: isize, from: Ptr, from_step: isize, len: usize) {
    const BLOCK: usize = 64;
    const AHEAD_BYTES: isize = 2 << 10;
    let item = size_of::<T>() as isize;
    let copy = |nth: usize| {
        // SAFETY: an element of the caller's lines.
        unsafe { to.step(nth, to_step).set::<T>(0, from.step(nth, from_step).read(0)) };
    };
    let blocked = if from_step.unsigned_abs() <= LINE / 2 { len - len % BLOCK } else { 0 };
    for first in (0..blocked).step_by(BLOCK) {
        // The lines ahead are mostly the next tile's, which come in while this one is used.
        let ahead = from.step(first, from_step).offset(from_step.signum() * AHEAD_BYTES);
        for line in 0..from_step.unsigned_abs() {
            ahead.step(line, from_step.signum() * LINE as isize).prefetch();
        }
        if (to_step, from_step) == (item, -item) {
            // The compiler does not vectorise a loop that reads backwards.
            for first in (first..first + BLOCK).step_by(16) {
                // SAFETY: sixteen elements of the caller's lines.
                unsafe {
                    let block: [T; 16] = from.step(first + 15, from_step).read(0);
                    to.nth::<T>(first)
                        .set::<[T; 16]>(0, std::array::from_fn(|nth| block[15 - nth]));
                }
            }
        } else {
            (first..first + BLOCK).for_each(copy);
        }
    }
    (blocked..len).for_each(copy);
}
