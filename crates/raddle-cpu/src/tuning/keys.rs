//! How rows are grouped by their keys.

use super::caches;

/// The number of keys that are read to guess whether a column is sorted, or spans a narrow range.
pub const SAMPLED_KEYS: usize = 256;
/// A table has a slot for every value in the keys' range if it needs at most this many for each row.
pub const MAX_DIRECT_SLOTS_PER_ROW: usize = 2;
/// With fewer rows than this for each distinct key, sorting all rows is faster than hashing them.
pub const MIN_ROWS_PER_HASHED_KEY: usize = 3;
/// The survey counts one distinct key in at most this many, and in fewer if the rows are few.
pub const MAX_SURVEY_STEP: usize = 64;
pub const ROWS_PER_SURVEY_STEP: usize = 8 << 10;
/// A table's lookups prefetch this many rows ahead.
pub const INSERTED_AHEAD_ROWS: usize = 32;
/// A column of keys is prefetched this many rows ahead.
pub const READ_AHEAD_ROWS: usize = 512;
/// The most bytes that one search for a common prefix of strings reads from each. The limit bounds
/// the work that is lost if the last string differs early.
pub const MAX_PREFIX_BYTES: usize = 56;
/// The cost of hashing a key to count the distinct ones, as bytes of memory traffic.
pub const SURVEYED_KEY_COST: usize = 8;
/// The cost of finding a key in a table, as bytes of memory traffic.
pub const INSERTED_KEY_COST: usize = 48;
/// The fixed cost of reading a string, as bytes of memory traffic.
pub const STRING_COST: usize = 64;
/// Loops that read scattered strings prefetch this many rows ahead.
pub const COMPARED_AHEAD_ROWS: usize = 12;
/// Up to this many tied strings are sorted by comparisons, which need no allocation.
pub const FEW_STRINGS: usize = 64;
/// Up to this many tied strings are always sorted by one thread.
pub const MIN_SHARED_STRINGS: usize = 16 << 10;

/// Returns the number of slots for about `distinct` hashed keys. A table that fits a core's cache is
/// kept emptier, which saves mispredicted probes.
pub fn hashed_slots(distinct: usize) -> usize {
    (8 * distinct).min(caches().l2 / 2 / size_of::<u64>()).max(5 * distinct / 2)
}
