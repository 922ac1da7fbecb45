//! Stable partitioning of rows by a small integer key.
//!
//! `radix` partitions a whole array on all threads, and `group` builds on it to group rows by id.
//! `sums` adds up each group's values without that grouping, from the copy that `ids` makes.
//! `block` partitions a cache-sized block on one thread. `counting` has the steps of one thread.

mod block;
mod counting;
mod group;
mod ids;
mod radix;
mod sums;

pub use block::{PREFETCH_INTERVAL, partition_block};
pub use group::group_by_id;
pub use ids::copy_ids;
pub use radix::RadixPartition;
pub use sums::{GroupSums, sum_by_id};
