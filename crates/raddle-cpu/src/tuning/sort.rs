//! When sorting and searching change their method, and how they share work among threads.

use super::caches;

/// Fewer keys than this are sorted on one thread.
pub const MIN_PARALLEL_KEYS: usize = 32 << 10;
/// The fewest keys that one task splits or sorts.
pub const MIN_TASK_KEYS: usize = 8 << 10;
/// A parallel sort splits its keys into about this many parts for each thread.
pub const PARTS_PER_THREAD: usize = 8;
/// The bounds come from a sample of this many keys for each bucket, and at least this many in all.
pub const SAMPLES_PER_BUCKET: usize = 16;
pub const MIN_PARALLEL_SAMPLE: usize = 128;
/// A part of at least this many keys takes its pivot from a scattered sample.
pub const MIN_SCATTERED_SAMPLE: usize = 4 << 10;
/// How far ahead an in-place split prefetches, in bytes.
pub const SPLIT_PREFETCH_BYTES: isize = 4 << 10;
/// A shorter row is sorted without a check for whether it is in order already.
pub const MIN_CHECKED_FOR_ORDER: usize = 257;

/// The keys that one task splits, in a round with `keys` keys in `parts` parts. Tasks of different
/// parts cost different amounts, so they must be smaller to balance. The upper limit bounds the wait
/// for an interrupt.
pub fn chunk_len(keys: usize, parts: usize, threads: usize) -> usize {
    let tasks_per_thread = if parts == 1 { 2 } else { 4 };
    (keys / (tasks_per_thread * threads)).clamp(MIN_TASK_KEYS, 1 << 23)
}

/// The most buckets for a part of this many chunks, apart from those of frequent keys. One thread
/// plans the moves of all the chunks' buckets.
pub fn max_buckets(chunks: usize) -> usize {
    (256 / chunks).clamp(4, 32)
}

/// Elements of `bytes` bytes are counted, not compared, in a row of at least this many.
/// `has_vectors` says whether they can be compared without being widened.
pub const fn min_counted(bytes: usize, has_vectors: bool) -> usize {
    match bytes {
        1 => 512,
        2 if has_vectors => 512 << 10,
        2 => 128 << 10,
        _ => usize::MAX,
    }
}

/// The fewest keys that one task of a counting sort counts.
pub const MIN_COUNTING_TASK_KEYS: usize = 64 << 10;
/// Short rows of narrow elements are widened in batches of about this many elements.
pub const WIDENED_BATCH: usize = 2 << 10;

/// `argsort` compares all pairs of at most this many keys, which must be under 64.
pub const MAX_RANKED_KEYS: usize = 48;
pub const MAX_RANKED_KEYS_WITHOUT_SIMD: usize = 24;
/// `argsort` merges a row of at most this many sorted runs.
pub const MAX_RUNS: usize = 16;
/// `argsort` makes one radix pass if the keys differ in at most this many bits.
pub const RADIX_BITS: u32 = 11;
/// `argsort` looks for frequent keys in a sample of this many, in a row 16 times as long or more.
pub const FREQUENT_SAMPLE: usize = 1 << 10;
/// The most distinct keys in that sample for which each key gets a bucket.
pub const MAX_FREQUENT_KEYS: usize = 400;

/// `partition` sorts a row of fewer bytes than this, or one with more places than this.
pub const MIN_SELECTED_BYTES: usize = 513;
pub const MAX_SELECTED_PLACES: usize = 32;
/// `argpartition` sorts a row of fewer keys than this.
pub const MIN_SELECTED_POSITIONS: usize = 1 << 10;
/// One task of a partition takes at least this many keys, and fewer than twice as many. They stay in
/// the cache while it splits them.
pub const SELECTED_CHUNK_KEYS: usize = 16 << 10;

/// The number of tasks for a pass over `len` keys whose tasks each have a fixed cost.
pub fn tasks_for(len: usize, threads: usize) -> usize {
    let most = if threads == 1 { 1 } else { 4 * threads };
    (len / (2 * MIN_TASK_KEYS)).clamp(1, most).max(len >> 22)
}

/// Whether rows are better given to one thread each than each sorted by all threads.
pub fn shares_out_rows(rows: usize, len: usize, threads: usize) -> bool {
    len < MIN_PARALLEL_KEYS || rows >= (2 * threads).min(len / (2 * MIN_TASK_KEYS))
}

/// This many searches run in lockstep, so that their cache misses overlap.
pub const SEARCH_BATCH: usize = 64;

/// Whether so many queries repay building a search tree over `len` elements.
pub fn repays_search_tree(queries: usize, len: usize) -> bool {
    queries >= 256 + len / 64
}

/// A search for narrow elements answers every possible query first, if there are this many times
/// as many queries.
pub const QUERIES_PER_TABULATED_ANSWER: usize = 4;

/// `isin` compares each element with every member of a set of at most this many bytes.
pub const MAX_COMPARED_BYTES: usize = 64;

/// `isin` uses a table of flags if the members' values span at most this many integers.
pub fn max_flag_table(members: usize, queries: usize) -> usize {
    16 * members + (4 * queries).min(caches().l2)
}

/// The number of buckets, of four slots each, in the hash table of `isin`.
pub fn hash_buckets(members: usize) -> usize {
    (members / 8 * 5).max((4 * members).min(caches().l2 / 128))
}

/// Short segments are ordered in batches of at most this many keys, which stay in the cache.
pub const BATCH_KEYS: usize = 4 << 10;
/// A batch whose elements are sorted is larger, so that it has many segments of each length.
pub const SORTED_BATCH_KEYS: usize = 32 << 10;
/// The longest segment in such a batch.
pub const MAX_SORTED_IN_BATCH: usize = 4 << 10;
/// The most segments in a batch.
pub const BATCH_SEGMENTS: usize = 2 << 10;
/// Segments of at most this many keys are sorted side by side, if their keys fill at least one in
/// [`CELLS_PER_KEY`] cells of the matrix.
pub const MAX_SIDE_BY_SIDE: usize = 128;
pub const CELLS_PER_KEY: usize = 2;
/// A quantile of at least this many keys is first bracketed with a sample.
pub const MIN_SAMPLED_FOR_QUANTILE: usize = 64 << 10;
/// The greatest keys of a long segment are selected if they are at most one in this many.
pub const KEYS_PER_SELECTED_KEY: usize = 16;
/// The hash table that counts the distinct keys of short segments has this many slots for each key
/// of the longest, so that collisions are rare, but no more than fit in the first-level cache.
pub const SLOTS_PER_KEY: usize = 64;
pub const MAX_SLOTS: usize = 8 << 10;
/// A long segment's keys are hashed until more than this many are distinct.
pub const MAX_HASHED_KEYS: usize = 16 << 10;
/// That table has this many slots for each of those keys, which must be more than two.
pub const SLOTS_PER_HASHED_KEY: usize = 4;
/// Keys with more distinct values are counted with flags, if that takes at most this many for each key.
pub const FLAGS_PER_KEY: u64 = 4;
