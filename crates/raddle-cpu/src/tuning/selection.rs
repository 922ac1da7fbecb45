//! Block sizes and prefetch distances of gathers and scatters, and the sizes of a partition.

use std::ops::Range;

use super::caches;

/// Random accesses within this many bytes stay in a core's own cache.
#[inline]
pub fn cached_bytes() -> usize {
    caches().l2 / 2
}

/// Random accesses over more than this many bytes miss every cache, and the TLB too.
#[inline]
pub fn uncached_bytes() -> usize {
    caches().l3 / 4
}

/// An axis of at least this length is long enough to be worth a loop of its own.
pub const LONG_AXIS: usize = 16;
/// Copying a single row of this many bytes is enough work for all threads.
pub const HUGE_ROW_BYTES: usize = 1 << 20;

/// The number of rows whose byte offsets are computed at a time.
pub const LOCATED_ROWS: usize = 1024;
/// Replaces [`LOCATED_ROWS`] when the offsets are reused at many outer positions.
pub const REUSED_ROWS: usize = 128 << 10;

/// The loops prefetch about this many bytes ahead, but at most this many rows ahead.
pub const PREFETCH_BYTES: usize = 4 << 10;
pub const PREFETCH_ROWS: usize = 64;
/// How many short rows ahead to prefetch from the shared cache.
pub const PREFETCH_ROWS_FROM_L3: usize = 24;

/// The fewest and the most rows that a scatter partitions together, on one thread.
pub const PARTITIONED_ROWS: Range<usize> = 1 << 10..16 << 10;
/// The most rows that a scatter partitions before it writes them, which bounds its scratch memory.
pub const MAX_ROUND_ROWS: usize = 16 << 20;
/// A partition gives each thread this many tasks, so that uneven tasks balance out.
pub const TASKS_PER_THREAD: usize = 4;

/// A task of a radix partition has at least this many rows, and this many rows for each key.
/// Shorter runs of one key would make neighbouring tasks write the same cache lines.
pub const MIN_RADIX_TASK_ROWS: usize = 8 << 10;
pub const MIN_RADIX_TASK_ROWS_PER_KEY: usize = 16;
/// The most rows in a task of a radix partition, which bounds the wait for an interrupt.
pub const MAX_RADIX_TASK_ROWS: usize = 4 << 20;

/// The cost of counting and placing one row, as bytes of memory traffic.
pub const GROUPED_ROW_BYTES: usize = 32;

/// The most keys for which one pass of a partition keeps the cache line that each key is filling
/// in a core's own cache.
#[inline]
pub fn max_keys_per_pass() -> usize {
    cached_bytes() / 128
}
