//! Two-dimensional strided blocks of elements, and single-threaded copies between them.

use super::fixed_length::{Move, with_move};
use super::transpose;
use crate::element::dispatch::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr};
use crate::tuning::tiles::PREFETCH_BYTES;

/// The location of a rectangle of elements: its first address, and its row and column strides in
/// bytes.
#[derive(Clone, Copy, PartialEq)]
pub struct Grid {
    pub start: Ptr,
    pub row: isize,
    pub column: isize,
}

impl Grid {
    /// A C-contiguous rectangle with `columns` elements of `size` bytes in each row.
    #[inline]
    pub fn packed(start: Ptr, columns: usize, size: usize) -> Self {
        Self { start, row: (columns * size) as isize, column: size as isize }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Ptr {
        self.start.step(row, self.row).step(column, self.column)
    }

    #[inline]
    pub fn transposed(self) -> Self {
        Self { start: self.start, row: self.column, column: self.row }
    }
}

/// Copies `rows` by `columns` elements of `size` bytes, on the calling thread.
///
/// # Safety
/// Both grids must be valid for that many elements, and the rectangle must not be empty.
pub unsafe fn copy_grid(size: usize, to: Grid, from: Grid, rows: usize, columns: usize) {
    let item = size as isize;
    // SAFETY: the caller guarantees both rectangles, and each branch has tested the strides that
    // its callee requires.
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
        // SAFETY: `row < rows`, and the caller guarantees those rows of both grids.
        unsafe { mover.apply(to.at(row, 0), from.at(row, 0)) };
    }
}

/// The general case of [`copy_grid`], which copies one element at a time.
///
/// # Safety
/// The requirements of [`copy_grid`] apply.
pub unsafe fn copy_strided(size: usize, to: Grid, from: Grid, rows: usize, columns: usize) {
    let (to, from, rows, columns) = if columns < 8 && rows > columns {
        (to.transposed(), from.transposed(), columns, rows)
    } else {
        (to, from, rows, columns)
    };
    // SAFETY: the caller guarantees both rectangles, and transposing both keeps the same pairs of
    // elements.
    with_word!(size, T => with_simd!(avx512: false, |_| unsafe { copy_words::<T>(to, from, rows, columns) }))
}

/// # Safety
/// Both rectangles must be valid, with elements of the size of `T`.
#[inline(always)]
unsafe fn copy_words<T: Copy>(to: Grid, from: Grid, rows: usize, columns: usize) {
    let item = size_of::<T>() as isize;
    for row in 0..rows {
        let (target, source) = (to.at(row, 0), from.at(row, 0));
        // Passing the common strides as constants lets the compiler vectorize each case.
        // SAFETY: `row < rows`, so both rows have `columns` valid elements.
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
/// `to` and `from` must each have `len` elements of `T`, `to_step` and `from_step` bytes apart.
#[inline(always)]
unsafe fn copy_line<T: Copy>(to: Ptr, to_step: isize, from: Ptr, from_step: isize, len: usize) {
    const BLOCK: usize = 64;
    let item = size_of::<T>() as isize;
    let copy = |nth: usize| {
        // SAFETY: every call below passes `nth < len`.
        unsafe { to.step(nth, to_step).set::<T>(0, from.step(nth, from_step).read(0)) };
    };
    let blocked = if from_step.unsigned_abs() <= LINE / 2 { len - len % BLOCK } else { 0 };
    for first in (0..blocked).step_by(BLOCK) {
        // The prefetched lines mostly belong to the next tile, so they load while this tile is in
        // use.
        let ahead = from.step(first, from_step).offset(from_step.signum() * PREFETCH_BYTES);
        for line in 0..from_step.unsigned_abs() {
            ahead.step(line, from_step.signum() * LINE as isize).prefetch();
        }
        if (to_step, from_step) == (item, -item) {
            // The compiler does not vectorize a loop that reads backwards, so reverse 16 elements
            // at a time.
            for first in (first..first + BLOCK).step_by(16) {
                // SAFETY: `first + 16 <= len`, and both lines are contiguous.
                unsafe {
                    let block: [T; 16] = from.step(first + 15, from_step).read(0);
                    let mut reversed = block;
                    for nth in 0..16 {
                        reversed[nth] = block[15 - nth];
                    }
                    to.nth::<T>(first).set(0, reversed);
                }
            }
        } else {
            (first..first + BLOCK).for_each(copy);
        }
    }
    (blocked..len).for_each(copy);
}
