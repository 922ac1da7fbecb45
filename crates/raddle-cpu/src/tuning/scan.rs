//! How cumulative sums are divided. None of these sizes affects the order of float additions.

use std::ops::Range;

use super::caches;

/// The minimum and maximum bytes of a wide row that one task handles.
pub const PANEL_BYTES: Range<usize> = 512..4 << 10;
/// The number of runs that are scanned together. Each addition depends on the previous one, so
/// interleaving independent runs hides its latency.
pub const INTERLEAVED_RUNS: usize = 4;
/// The fewest rows in a block of integers. A parallel scan keeps a copy of one row of each block.
pub const MIN_INTEGER_BLOCK: usize = 32;
/// A scan is divided among threads if it exceeds `1 / SCANS_PER_THREAD` of one thread's share.
pub const SCANS_PER_THREAD: usize = 4;

/// The output of one span, which stays in the core's cache with its input.
#[inline]
pub fn span_bytes() -> usize {
    caches().l2 / 16
}

/// The output that each thread writes in one round, and reads again in the next. In between, three
/// times as much passes through its cache: an input and the outputs of two rounds.
#[inline]
pub fn round_bytes() -> usize {
    caches().l2 / 3
}
