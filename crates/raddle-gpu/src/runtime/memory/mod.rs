//! Device memory.

mod allocator;
pub mod block_cache;
pub mod exports;
