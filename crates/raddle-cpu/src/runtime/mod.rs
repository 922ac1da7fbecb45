//! What every kernel stands on: memory, threads, SIMD dispatch and their settings.

pub mod block_cache;
mod bounds;
pub mod interrupt;
pub mod memory;
mod pages;
pub mod pool;
pub mod processor;
mod ptr;
pub mod settings;
pub mod simd;
pub mod stream;

pub use ptr::{HeapScratch, LINE, Ptr, Scratch, freeze};
