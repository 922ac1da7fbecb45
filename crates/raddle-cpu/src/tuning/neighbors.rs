//! How neighbours are searched for.

/// A cloud of at most this many points keeps its order, because a query reads most of it anyway.
pub const MAX_UNSORTED_POINTS: usize = 64;
/// The fewest points in a part of the tree that one task builds.
pub const MIN_BUILD_POINTS: usize = 2048;
/// A Morton code has this many bits beyond those that would number its points.
pub const SPARE_CODE_BITS: u32 = 12;
/// The most bits that one axis has in a Morton code, which bounds the size of its table.
pub const MAX_AXIS_BITS: u32 = 11;

/// The most queries that share one walk of the tree.
pub const GROUP_QUERIES: usize = 40;
/// The most queries in a task.
pub const TASK_QUERIES: usize = 1024;
/// Up to this dimension, the queries of a group share one sorted list of candidates. Above it, the
/// group's box is near too many points.
pub const MAX_SHARED_DIMENSION: usize = 4;
/// A group whose diagonal is more than this many radii may be near far more points than its queries.
pub const SPARSE_GROUP_RADII: f64 = 6.0;

/// From this dimension on, boxes exclude so little that matrix products are faster.
pub const MIN_WIDE_DIMENSION: usize = 8;
/// In smaller clouds, too many points pass the filter of a product before its bound is tight.
pub const MIN_WIDE_POINTS: usize = 1024;
/// The most points in a leaf for matrix products.
pub const WIDE_LEAF_POINTS: usize = 128;
/// Packing a leaf for a product prefetches this many axes ahead.
pub const PACKED_AHEAD_AXES: usize = 6;

/// A result that cannot exceed this many bytes is not compared with the machine's memory.
pub const UNCHECKED_RESULT_BYTES: u64 = 256 << 20;
/// The size of a result is estimated from this many queries, and then from one in this many.
pub const FIRST_SAMPLE_QUERIES: usize = 64;
pub const MIN_SAMPLE_STEP: usize = 256;
/// The pairs of a result that is too large are counted if that reads at most this many coordinates.
pub const MAX_COUNTING_WORK: u64 = 1 << 30;

/// The most leaves that a group lists. With more, its queries walk the tree one by one.
pub fn max_group_leaves(dimension: usize, neighbors: usize) -> usize {
    (32 + neighbors / 2) << dimension.min(10)
}

/// The number of points that a query aims to find, so that it rarely finds fewer than `wanted`.
pub fn aimed_points(wanted: f64) -> f64 {
    wanted + 2.0 * wanted.sqrt() + 3.0
}

/// The most queries in a group for matrix products. A large group repays the packing of each leaf, but
/// its box excludes less, and every thread needs a few groups.
pub fn wide_group_queries(dimension: usize, queries_per_thread: usize) -> usize {
    (4 * dimension).min(queries_per_thread / 4).clamp(WIDE_LEAF_POINTS, 4 * WIDE_LEAF_POINTS)
}
