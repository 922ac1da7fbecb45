//! The limits of the cache of freed blocks.

use std::time::Duration;

pub const MAX_BYTES: usize = 1 << 30;
pub const MAX_BLOCKS: usize = 128;
pub const MAX_AGE: Duration = Duration::from_secs(3);
/// The cache may always hold this many bytes, even if peak memory use is low.
pub const MIN_ALLOWANCE: usize = 32 << 20;
/// The shortest sleep of the background thread, so that it unmaps blocks in batches.
pub const MIN_SLEEP: Duration = Duration::from_millis(250);
/// A request for more zeroed bytes than this maps fresh pages instead of clearing a cached block.
/// Fresh pages are already zero, and cost nothing until they are touched.
pub const MAX_CLEARED_BYTES: usize = 16 << 20;
