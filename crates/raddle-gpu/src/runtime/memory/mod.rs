//! Device memory: the caching allocator, copies to and from the host, and the rules for memory that
//! is exported to other libraries. A *block* is one allocation from the driver.

mod allocator;
mod block_cache;
mod exports;
mod transfer;

pub use block_cache::BlockCache;
pub use exports::ExportReleases;
