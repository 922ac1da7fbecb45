//! Services that all CPU kernels use: memory, threads, interruption, SIMD dispatch and their
//! settings.

pub mod block_cache;
mod bounds;
pub mod interrupt;
pub mod memory;
mod pages;
pub mod pool;
mod ptr;
pub mod scratch;
pub mod settings;
pub mod simd;
pub mod stream;
mod unroll;

pub use ptr::{LINE, Ptr, freeze};
pub use scratch::{HeapScratch, Scratch};
pub use unroll::in_fours;
