//! Device memory: the caching allocator, copies to and from the host, and the rules for memory that
//! is shared with other libraries. A *block* is the memory of one buffer: an allocation from the
//! driver, or a part of a slab.

mod allocator;
mod block_cache;
mod exports;
mod imports;
mod slabs;
mod transfer;

pub use block_cache::BlockCache;
pub use exports::ExportReleases;
pub use imports::DroppedImports;
