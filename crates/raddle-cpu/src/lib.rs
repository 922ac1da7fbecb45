//! raddle's [`Backend`] for the host: SIMD chosen at run time, on a pool of threads.
//!
//! Array memory may be changed by other threads during a call, so kernels reach it through raw
//! pointers and never through slices. What decides an address (an index, a mask, an offset) is
//! either read once with a volatile load or copied to private memory, and is checked after that.
//!
//! Other elements are read and written with plain loads and stores, as vector code needs. A race on
//! those is a data race in Rust's memory model. No address depends on them, so its only effect in
//! the compiled code is an unspecified value.

mod backend;
mod copy;
mod element;
mod fold;
mod map;
mod mask;
mod matmul;
mod native;
mod partition;
mod runtime;
mod scan;
mod scatter;
mod segments;
mod selection;
mod sort;
mod walk;

pub use native::{Fault, NativeCode, NativeKernel, has_float_loop};
pub use runtime::interrupt::{interruptible, uninterrupted};
pub use runtime::memory::MAPPED_BYTES;
pub use runtime::settings::{
    MAX_THREADS, SimdLevel, check_environment, num_threads, set_num_threads, set_simd_level,
    simd_level,
};

/// The host as a device. Its work is done when a call returns.
pub struct Cpu;
