//! How the launch of a compiled kernel is divided, and when it uses private bins.
//!
//! A cost is in the thread pool's units, and a *unit* of a launch is a SIMD batch or a work-group.

use super::caches;

/// The maximum cost of the tasks that are submitted to the pool at once. A launch that has stopped
/// still claims the rest of those tasks.
pub const CHUNK_COST: usize = 1 << 32;
/// The most tasks that each thread gets. A cost is only an estimate, and one that is far too high
/// would otherwise make a task of each work-item.
pub const MOST_TASKS_PER_THREAD: usize = 256;
/// The most units merged into one task for [`MOST_TASKS_PER_THREAD`]. Longer tasks delay Ctrl-C.
pub const MOST_JOINED_UNITS: usize = 1024;
/// The cost of one iteration of a kernel's loop, for the estimate from a previous launch.
pub const ITERATION_COST: usize = 16;
/// The cost of a unit with loops of unknown length, before any launch has counted the iterations.
/// It is high, because waking threads for nothing loses less than leaving them idle.
pub const FIRST_LAUNCH_COST: usize = 1 << 18;

/// A launch that costs less than this keeps its atomics, which are faster than allocating bins.
pub const PRIVATE_BINS_COST: usize = 16 << 10;
/// The cost of clearing and merging one private bin.
pub const BIN_COST: usize = 32;
/// The same for an array that is far larger than the cache, whose copies must be paged in.
const UNCACHED_BIN_COST: usize = 8 * BIN_COST;
/// The most bytes in the private copies of all threads together, if they include such an array.
const UNCACHED_BINS_BYTES: usize = 256 << 20;

/// The cost of one private bin of an array of `bytes`, if the array may have private bins.
/// `all_bytes` counts the copies of all threads, of this array and of those chosen before it.
pub fn bin_cost(bytes: usize, all_bytes: usize) -> Option<usize> {
    if bytes <= 4 * caches().l2 {
        return Some(BIN_COST);
    }
    (all_bytes <= UNCACHED_BINS_BYTES).then_some(UNCACHED_BIN_COST)
}
