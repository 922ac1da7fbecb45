//! Copies between layouts, without a change of dtype.

use super::prefetch::Lookahead;
use super::rectangle::{Grid, copy_grid};
use super::tiling::Tiling;

use crate::runtime::stream::{self, Stream};
use crate::runtime::{HeapScratch, LINE, Ptr, pool};
use crate::walk::Walk;

const TILE_BYTES: usize = 32 << 10;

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
pub unsafe fn stream_rows(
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
