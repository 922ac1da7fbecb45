//! How much freed memory is kept, and when stores bypass the cache.

use super::caches;

/// The most scratch blocks that one thread keeps for reuse.
pub const KEPT_SCRATCH_BLOCKS: usize = 8;

/// The first write to a small page takes about as long as clearing this many bytes.
pub const PAGE_FAULT_BYTES: usize = 48 << 10;
/// Mapping and unmapping a block take about as long as this many page faults.
pub const MAPPING_PAGE_FAULTS: usize = 12;

/// A larger target of a scatter is left to the system to clear, because clustered indices may never
/// touch most of it.
pub const MAX_EAGERLY_CLEARED_BYTES: usize = 64 << 20;

/// The largest scratch block that a thread keeps. A task that needs more works beyond its core's
/// own cache, and takes long enough to afford the shared block cache.
#[inline]
pub fn kept_scratch_bytes() -> usize {
    2 * caches().l2
}

/// An output of at least this size would be evicted from the cache before anything reads it.
#[inline]
pub fn stream_bytes() -> usize {
    caches().l3 / 4 * 3
}
