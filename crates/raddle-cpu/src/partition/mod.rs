//! Stable partitioning of rows by a small integer key.
//!
//! `counting` has the three steps: histogram, prefix sum and placement. `block` partitions a
//! cache-sized block on one thread, for scatters. `group` partitions a whole array on all threads.

mod block;
mod counting;
mod group;

pub use block::{PREFETCH_INTERVAL, partition_block, partition_block_by_filtering};
pub use group::group_by_id;
