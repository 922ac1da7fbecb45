//! The tiles of copies and elementwise calls. Their sizes are constants because they are the sizes
//! of buffers, and suit a first-level cache of 32 KiB or more.

/// The tile of a copy between layouts.
pub const COPY_TILE_BYTES: usize = 32 << 10;
/// The tile of each operand of an elementwise call.
pub const MAP_TILE_BYTES: usize = 8 << 10;
/// With fewer elements than this, the overhead of a tile outweighs its work.
pub const SMALL_TILE: usize = 256;
/// Contiguous rows of at least this many elements are worth one kernel call each, so they are not
/// copied to a scratch tile.
pub const LONG_ROW: usize = 32;
/// The bytes that a copy stores past the cache between two prefetches of its next tile.
pub const COPY_SLICE_BYTES: usize = 256;
/// The bytes that an elementwise call computes before it stores them past the cache.
pub const MAP_SLICE_BYTES: usize = 512;
/// How far ahead a strided copy prefetches its source.
pub const PREFETCH_BYTES: isize = 2 << 10;
