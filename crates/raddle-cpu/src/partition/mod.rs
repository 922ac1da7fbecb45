//! Stable partitioning of rows by a small integer key.
//!
//! `radix` partitions a whole array on all threads, and `group` builds on it to group rows by id.
//! `block` partitions a cache-sized block on one thread. `counting` has the steps of one thread.

mod block;
mod counting;
mod group;
mod radix;

pub use block::{PREFETCH_INTERVAL, partition_block, partition_block_by_filtering};
pub use group::group_by_id;
pub use radix::RadixPartition;
