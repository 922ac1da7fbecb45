//! The inner loops of reductions, and how the search for an extreme along an axis is divided.

/// The loops that read consecutive values prefetch this many bytes ahead.
pub const PREFETCH_BYTES: usize = 2 << 10;
/// The loops over a segment's wide rows prefetch about this many bytes ahead.
pub const WIDE_PREFETCH_BYTES: usize = 4 << 10;
/// The most rows that those loops prefetch ahead.
pub const AHEAD_ROWS: usize = 32;
/// Up to this mean length, sums of integers are differences of running sums.
pub const RUNNING_SUM_LENGTH: usize = 8;
/// The number of running sums that are held at once.
pub const RUNNING_SUM_ROWS: usize = 512;

/// An extreme is sought in blocks of this many bytes. Each block costs a horizontal maximum, and one
/// block is read again to find the position. It must be at least 512.
pub const EXTREME_BLOCK_BYTES: usize = 4 << 10;
/// The number of wide rows whose extremes are found in one pass over the columns.
pub const EXTREME_PASS_ROWS: usize = 16;
/// Contiguous lines of at least this many values are searched one at a time. Shorter lines are
/// transposed, so that a vector holds several lines.
pub const EXTREME_LINE: usize = 8;
/// The most lines that are searched in one batch.
pub const EXTREME_BATCH_LINES: usize = 256;
/// This many bytes of a long line are searched before other threads are woken, in case they hold a
/// value that nothing can beat.
pub const EXTREME_HEAD_BYTES: usize = 32 << 10;
/// The rest of a long line is divided into pieces of this many bytes.
pub const EXTREME_PIECE_BYTES: usize = 128 << 10;
/// The number of strided values that are copied first. Later copies are longer.
pub const EXTREME_FIRST_COPY: usize = 256;
/// The cost of starting on a line, as bytes of memory traffic.
pub const LINE_COST: usize = 64;
