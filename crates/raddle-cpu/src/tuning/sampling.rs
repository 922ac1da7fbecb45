//! Random and farthest-point samples.

/// The cost of one random draw, as bytes of memory traffic.
pub const DRAW_COST: usize = 128;
/// A random sample of at most this many rows is searched for a repeat. A larger one is hashed.
pub const MOST_SEARCHED: usize = 32;

/// The points in a tile, whose running sums fit in the vector registers.
pub const TILE: usize = 32;
/// The tiles in a block, which has one bounding box. Smaller blocks skip more points, but every
/// step tests all the boxes.
pub const BLOCK_TILES: usize = 8;
/// Sorting a cloud into compact blocks costs about as much as this many steps over all its points.
pub const STEPS_TO_SORT: usize = 256;
/// Farthest-point sampling sorts a cloud into compact blocks, so that it can skip distant ones.
/// Below this many points, the skipping saves too little.
pub const FEWEST_SORTED: usize = 4096;
/// With more dimensions than this, a bounding box seldom excludes anything.
pub const MOST_SORTED_DIMENSIONS: usize = 8;
/// The points that are examined to find the widest axis of a part of a cloud.
pub const SPREAD_SAMPLES: usize = 32;
/// The cost of moving one point at one level of that sort, as bytes of memory traffic.
pub const SPLIT_COST: usize = 128;
