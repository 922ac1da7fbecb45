//! Multithreaded copies between layouts of the same dtype.

use super::prefetch::TilePrefetcher;
use super::rectangle::{Grid, copy_grid};
use super::tiling::Tiling;

use crate::runtime::stream::{self, Stream};
use crate::runtime::{HeapScratch, LINE, Ptr, pool};
use crate::tuning::tiles::{COPY_SLICE_BYTES as SLICE, COPY_TILE_BYTES as TILE_BYTES};
use crate::walk::Walk;

/// A multithreaded `memcpy`.
///
/// # Safety
/// `to` and `from` must each be valid for `bytes` bytes.
#[inline]
pub unsafe fn copy_bytes(to: Ptr, from: Ptr, bytes: usize) {
    pool::for_ranges(bytes, 2, |range| {
        let (to, from) = (to.add(range.start), from.add(range.start));
        // SAFETY: `range` lies inside `0..bytes`, and no other task writes this part of the target.
        unsafe {
            if stream::is_worthwhile(bytes) {
                Stream::new().copy(to, from, range.len());
            } else {
                to.copy_from(from, range.len());
            }
        }
    });
}

/// Copies elements of `size` bytes in parallel. `walk` has the target's strides first and the
/// source's second.
///
/// # Safety
/// Every element that the walk visits must be valid, and the walk must not be empty.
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
        // SAFETY: the walk has at most two axes, so the rectangle holds exactly its elements.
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
            let next = tiles.peek().map_or(TilePrefetcher::NONE, |next| {
                TilePrefetcher::new(
                    grid(from.offset(next.offsets[1]), 1, rows, columns),
                    next.rows,
                    next.columns,
                    size,
                )
            });
            let to = grid(to.offset(tile.offsets[0]), 0, rows, columns);
            let from = grid(from.offset(tile.offsets[1]), 1, rows, columns);
            let buffer = Grid::packed(scratch.ptr(), tile.columns, size);
            let (rows, columns) = (tile.rows, tile.columns);
            // SAFETY: the tile is part of the walk and has at most `TILE_BYTES`, the size of the
            // scratch. No other task writes it.
            unsafe {
                if let Some(stream) = &stream {
                    copy_grid(size, buffer, from, rows, columns);
                    stream_rows(stream, to, buffer, rows, &mut [next]);
                } else if tiling.transposes && rows > 4 && columns > 4 {
                    // Rows that are far apart compete for the same cache sets. Transposing through
                    // the scratch tile means that only one array at a time is accessed with a large
                    // stride.
                    copy_grid(size, buffer, from, rows, columns);
                    copy_grid(size, to, buffer, rows, columns);
                } else {
                    copy_grid(size, to, from, rows, columns);
                }
            }
        }
    });
}

/// Writes a scratch tile to `to` with non-temporal stores. It prefetches the next tile's sources
/// between stores, so that the memory bus is never idle.
///
/// # Safety
/// `from` must be C-contiguous with `rows` rows, and `to` must be valid for as many rows of the
/// same length.
pub unsafe fn stream_rows(
    stream: &Stream,
    to: Grid,
    from: Grid,
    rows: usize,
    next: &mut [TilePrefetcher],
) {
    let (runs, rows_each) = if to.row == from.row { (1, rows) } else { (rows, 1) };
    let bytes = rows_each * from.row as usize;
    for run in 0..runs {
        let (to, from) = (to.at(run, 0), from.at(run, 0));
        let mut done = 0;
        while done < bytes {
            let len = (SLICE - to.add(done).address() % LINE).min(bytes - done);
            next.iter_mut().for_each(|source| source.prefetch(len));
            // SAFETY: `done + len <= bytes`, so the slice lies inside this run on both sides.
            unsafe { stream.copy(to.add(done), from.add(done), len) };
            done += len;
        }
    }
}
