//! The tuning constants of the CPU back end, in one file for each topic.
//!
//! A value here changes only speed and memory use, so it may depend on the machine's [`caches`] or
//! on the thread count. A constant that fixes the order of float additions must not: it belongs
//! beside the algorithm that documents the order.

pub mod block_cache;
mod caches;
pub mod folds;
pub mod kernels;
pub mod keys;
#[cfg(target_arch = "x86_64")]
pub mod masked_stores;
pub mod masks;
pub mod matmul;
pub mod memory;
pub mod neighbors;
pub mod pool;
pub mod sampling;
pub mod scan;
pub mod scatter;
pub mod segments;
pub mod selection;
pub mod sort;
pub mod tiles;

pub use caches::{Caches, caches};
