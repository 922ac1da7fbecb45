//! How segment operations are divided into tasks, batches and panels. A panel is a range of columns
//! that are processed together.

/// The fixed cost of one segment, as bytes of memory traffic.
pub const SEGMENT_COST: usize = 32;
/// The extra cost of reading a row through an index, as bytes of memory traffic.
pub const GATHER_COST: usize = 32;
/// The number of segments whose offsets are summed and checked at a time, while they are cached.
pub const PLAN_CHUNK: usize = 8 << 10;

/// The most rows in a batch.
pub const BATCH_ROWS: usize = 2048;
/// The number of row numbers that a selection within lists buffers at a time.
pub const LIST_BATCH_ROWS: usize = 1024;
/// The most pieces in a batch.
pub const BATCH_PIECES: usize = 512;
/// The target size of buffered rows, so that they stay in the L1 cache. A batch exceeds it if one
/// piece is larger.
pub const BUFFER_BYTES: usize = 16 << 10;
/// The maximum size of one batch's results. It must hold a [`PANEL`] of 8-byte values.
pub const RESULT_BYTES: usize = 16 << 10;

/// The maximum width of a panel when rows are read in place.
pub const PANEL: usize = 1024;
/// The maximum width of a panel when rows or their terms are buffered.
pub const BUFFERED_PANEL: usize = 128;
/// The maximum width of a panel when each column is contiguous. The hardware prefetcher follows only
/// so many streams. It must be at least 10, because panels of under five columns add in another order.
pub const COLUMN_PANEL: usize = 16;
/// Segments of at least this mean length are reduced one column at a time, if the order does not
/// matter and the columns are contiguous.
pub const COLUMN_ROWS: usize = 32;

/// The most bytes in a panel's row when extremes are found in place.
pub const EXTREME_PANEL_BYTES: usize = 4 << 10;
/// The number of rows of a long segment that are copied first. Later copies are longer.
pub const EXTREME_FIRST_ROWS: i64 = 64;
/// The number of extremes in one batch's results.
pub const EXTREME_RESULTS: usize = 1024;
/// The most columns that are transposed in order to search them for extremes one at a time.
pub const TRANSPOSED_WIDTH: usize = 4;
/// Below this mean length, scalars that need no cast have their extremes found by the loop for sums.
pub const EXTREME_SCALAR_ROWS: usize = 32;

/// The dot products of gathered rows prefetch this many rows ahead.
pub const DOT_AHEAD_ROWS: usize = 12;
/// A selection of whole segments prefetches this many segments ahead.
pub const SELECT_AHEAD: usize = 8;
/// The number of segments that are sampled to see whether a search for extremes will end early.
pub const SAMPLED_SEGMENTS: i64 = 8;
