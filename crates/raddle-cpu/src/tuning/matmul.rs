//! The blocks of a matrix product. None of these sizes affects the order of additions.

use super::caches;

/// The rows of a tile, whose sums stay in registers.
pub const TILE_ROWS: usize = 6;
/// Blocks are a multiple of this wide, which is the width of the widest tile.
pub const BLOCK_ROW_UNIT_BYTES: usize = 256;
/// Each thread gets at least this many blocks, if there is enough work. More blocks balance better,
/// but each block packs its part of `b` again.
pub const BLOCKS_PER_THREAD: usize = 4;
/// The most rows of a block, which bounds the time between checks for interruption.
pub const MAX_BLOCK_ROWS: usize = 170 * TILE_ROWS;
/// A block is not made shorter than this to give more tasks, because packing would then dominate.
pub const MIN_BLOCK_ROWS: usize = 8 * TILE_ROWS;
/// This many multiply-adds take about as long as moving one element through memory.
pub const PRODUCTS_PER_MOVE: usize = 16;
/// A tile's rows of `a` are packed if their elements are at least this far apart, because large
/// strides map to few cache sets.
pub const PACKED_STRIDE_BYTES: usize = 512;
/// A real product of at most this many multiply-adds is computed without tiles.
pub const MAX_SMALL_PRODUCTS: usize = 2048;
/// `b` is read in place if a block has at most this many rows, unless its stride is large too.
pub const MAX_UNPACKED_ROWS: usize = 16 * TILE_ROWS;
/// A tile prefetches one row of its output after each run of this many terms.
pub const TERMS_PER_OUTPUT_PREFETCH: usize = 32;
/// A symmetric product with fewer terms costs less to compute in full than to mirror.
pub const MIN_SYMMETRIC_DEPTH: usize = 64;
/// The rows of a symmetric product that are mirrored together.
pub const MIRRORED_ROWS: usize = 32;

/// The size of the packed part of `b`, which every row of a block reads again.
#[inline]
pub fn packed_bytes() -> usize {
    caches().l2 / 2
}
