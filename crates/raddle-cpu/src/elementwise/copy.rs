//! Copies between layouts, without a change of dtype.

use raddle_core::{Input, Layout, View};

use super::lookahead::Lookahead;
use super::moves::{Move, with_move, with_word};
use super::tiles::Tiling;
use super::{map, transpose};
use crate::runtime::simd::with_simd;
use crate::runtime::stream::{self, Stream};
use crate::runtime::{HeapScratch, LINE, Ptr, pool};
use crate::walk::Walk;

const TILE_BYTES: usize = 32 << 10;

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

pub fn copy(from: Input<'_>, to: &View) {
    if to.size() == 0 {
        return;
    }
    let size = to.dtype().size();
    match from {
        Input::View(view) if view.dtype() != to.dtype() => map::cast(view, to),
        Input::View(view)
            if view.is_c_contiguous() && to.is_c_contiguous() && view.size() == to.size() =>
        {
            // SAFETY: both views span exactly these bytes.
            unsafe { copy_bytes(Ptr::first(to), Ptr::first(view), to.size() * size) }
        }
        Input::View(view) => {
            let walk = Walk::over(to.shape(), 0..to.ndim(), [to.layout(), view.layout()]);
            // SAFETY: the walk visits only elements of the two views.
            unsafe { copy_walk(size, walk, Ptr::first(to), Ptr::first(view)) }
        }
        Input::Item(item) if to.size() == 1 && item.dtype() == to.dtype() => {
            // SAFETY: one element on both sides.
            unsafe { Ptr::first(to).copy_from(Ptr::to(item.bytes()), size) }
        }
        Input::Item(item) => {
            let item = if item.dtype() == to.dtype() { item } else { item.cast(to.dtype()) };
            let walk = Walk::over(to.shape(), 0..to.ndim(), [to.layout(), &Layout::default()]);
            // SAFETY: the walk visits only elements of the view, and stays on the item.
            unsafe { copy_walk(size, walk, Ptr::first(to), Ptr::to(item.bytes())) }
        }
    }
}

/// A threaded `memcpy`.
///
/// # Safety
/// Both ranges must be valid.
#[inline]
pub unsafe fn copy_bytes(to: Ptr, from: Ptr, bytes: usize) {
    pool::for_ranges(bytes, 2, |range| {
        let (to, from) = (to.add(range.start), from.add(range.start));
        // SAFETY: a part of the caller's ranges, written once.
        unsafe {
            if stream::is_worthwhile(bytes) {
                Stream::new().copy(to, from, range.len());
            } else {
                to.copy_from(from, range.len());
            }
        }
    });
}

/// Copies elements of `size` bytes along a walk over the target and the source, on all threads.
///
/// # Safety
/// Every element that the walk reaches must be valid, and there must be at least one.
pub unsafe fn copy_walk(size: usize, walk: Walk<2>, to: Ptr, from: Ptr) {
    let grid = |start: Ptr, array: usize, rows: [isize; 2], columns: [isize; 2]| Grid {
        start,
        row: rows[array],
        column: columns[array],
    };
    let bytes = walk.size() * size;
    if walk.axes().len() <= 2 && bytes <= TILE_BYTES {
        let mut walk = walk;
        let (columns, rows) = (walk.pop(), walk.pop());
        let to = grid(to, 0, rows.strides, columns.strides);
        let from = grid(from, 1, rows.strides, columns.strides);
        // SAFETY: the rectangle is the whole walk.
        return unsafe { copy_grid(size, to, from, rows.len, columns.len) };
    }

    let tiling = Tiling::new(walk, TILE_BYTES / size);
    let (rows, columns) = (tiling.row_strides(), tiling.column_strides());
    let streams = stream::is_worthwhile(bytes) && columns[0] == size as isize;
    pool::for_ranges(tiling.count(), 2 * tiling.tile_size() * size, |numbers| {
        let mut scratch = HeapScratch::<TILE_BYTES>::new();
        let stream = streams.then(Stream::new);
        let mut tiles = tiling.tiles(numbers).peekable();
        while let Some(tile) = tiles.next() {
            let next = tiles.peek().map_or(Lookahead::NONE, |next| {
                Lookahead::new(
                    grid(from.offset(next.offsets[1]), 1, rows, columns),
                    next.rows,
                    next.columns,
                    size,
                )
            });
            let to = grid(to.offset(tile.offsets[0]), 0, rows, columns);
            let from = grid(from.offset(tile.offsets[1]), 1, rows, columns);
            let staged = Grid::packed(scratch.ptr(), tile.columns, size);
            let (rows, columns) = (tile.rows, tile.columns);
            // SAFETY: a tile is part of the walk, fits the scratch, and is written once.
            unsafe {
                if let Some(stream) = &stream {
                    copy_grid(size, staged, from, rows, columns);
                    stream_rows(stream, to, staged, rows, &mut [next]);
                } else if tiling.transposes && rows > 4 && columns > 4 {
                    // Far-apart rows share cache sets, so only one side may be visited piecemeal.
                    copy_grid(size, staged, from, rows, columns);
                    copy_grid(size, to, staged, rows, columns);
                } else {
                    copy_grid(size, to, from, rows, columns);
                }
            }
        }
    });
}

/// Writes a staged tile out while the next one's source comes in, so that memory is never idle.
///
/// # Safety
/// `from` must be packed, and `to` valid for as many rows of the same length.
pub(super) unsafe fn stream_rows(
    stream: &Stream,
    to: Grid,
    from: Grid,
    rows: usize,
    next: &mut [Lookahead],
) {
    const SLICE: usize = 4 * LINE;
    let (runs, rows_each) = if to.row == from.row { (1, rows) } else { (rows, 1) };
    let bytes = rows_each * from.row as usize;
    for run in 0..runs {
        let (to, from) = (to.at(run, 0), from.at(run, 0));
        let mut done = 0;
        while done < bytes {
            let len = (SLICE - to.add(done).address() % LINE).min(bytes - done);
            next.iter_mut().for_each(|source| source.fetch(len));
            // SAFETY: a part of the caller's rows.
            unsafe { stream.copy(to.add(done), from.add(done), len) };
            done += len;
        }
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

unsafe fn copy_rows(mover: impl Move, to: Grid, from: Grid, rows: usize) {
    for row in 0..rows {
        // SAFETY: a row of the caller's rectangles.
        unsafe { mover.apply(to.at(row, 0), from.at(row, 0)) };
    }
}

/// [`copy_grid`] for any strides.
pub unsafe fn copy_strided(size: usize, to: Grid, from: Grid, rows: usize, columns: usize) {
    let (to, from, rows, columns) = if columns < 8 && rows > columns {
        (to.transposed(), from.transposed(), columns, rows)
    } else {
        (to, from, rows, columns)
    };
    // SAFETY: the caller's rectangles, walked along their longer side.
    with_word!(size, T => with_simd!(|_| unsafe { copy_words::<T>(to, from, rows, columns) }))
}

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
