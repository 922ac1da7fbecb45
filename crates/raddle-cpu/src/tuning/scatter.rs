//! The costs from which a scatter estimates the time of each route, in nanoseconds on one core,
//! and the sizes of its stripes. Only the costs' ratios matter, and an estimate that is off by half
//! still picks a fair route.

use super::{Caches, caches};

/// One row in the fused loop, and in the blocked loop, apart from its bytes and its cache misses.
pub const FUSED_ROW: f32 = 0.7;
pub const BLOCKED_ROW: f32 = 2.5;
/// One byte that is read or written in sequence.
pub const BYTE: f32 = 0.08;
/// Locating one row, and moving it to its bucket and from there to another core.
pub const PARTITIONED_ROW: f32 = 5.0;
/// Noting a row's number in a table.
pub const NOTED_ROW: f32 = 1.0;
/// Testing whether an element of a private copy has changed, and finding it in the target.
pub const MERGED_ELEMENT: f32 = 1.0;
/// When threads read interleaved rows of the values, each core also prefetches up to this many
/// bytes of the other threads' rows.
pub const OVERFETCHED_BYTES: usize = 128;
/// Starting the threads on a region, and waiting for the last of them.
pub const PARALLEL_REGION: f32 = 10_000.0;
/// Reading one index of a sample, and sorting it among the others.
pub const SAMPLED_ROW: f32 = 30.0;

/// For a sum by id: adding one value to its group's accumulators, moving the value to its bucket
/// first, and the alternative of sorting the rows by group and gathering the value.
pub const STREAMED_VALUE: f32 = 1.8;
pub const PARTITIONED_VALUE: f32 = 4.0;
pub const PLANNED_VALUE: f32 = 15.0;

/// In a sample, consecutive rows that start within this many bytes of each other
/// count as neighbours.
pub const NEAR_BYTES: usize = 4 << 10;
/// The most rows that are sampled to choose a route, and to balance each thread of a partition.
pub const ROUTE_SAMPLE_ROWS: usize = 256;
pub const SAMPLED_ROWS_PER_THREAD: usize = 64;
/// With this much more input than target, a backup of the target replaces a check of the indices.
pub const INPUT_BYTES_PER_BACKUP_BYTE: usize = 16;
/// Each round of a partition loads the whole target again, so it should have this many rows for each
/// cache line of the target. Longer rounds need more scratch memory.
pub const ROUND_ROWS_PER_LINE: usize = 8;
/// Sorted indices sweep through the target, and only narrow stripes keep every thread busy.
pub const SEQUENTIAL_STRIPE_BYTES: usize = 4 << 10;
/// Each bucket has at least this many stripes, so that one more or less barely changes its load.
pub const MIN_STRIPES_PER_BUCKET: usize = 8;
/// A row that was sampled fewer times than this may be frequent only by chance.
pub const MIN_HOT_SAMPLES: usize = 4;

/// The extra cost of updating one cache line at random, with prefetching, among `bytes` bytes. It
/// rises smoothly as the lines outgrow the caches and the TLB.
#[inline]
pub fn missed_line(bytes: usize) -> f32 {
    let Caches { l2, l3, .. } = caches();
    // Prefetching hides most of a miss to the shared cache, until the lines outgrow the TLB too.
    let cheap_bytes = (l3 / 8).clamp(l2, 4 << 20);
    if bytes <= l2 / 2 { 0.0 } else { (bytes as f32 / cheap_bytes as f32).sqrt().min(10.0) }
}
