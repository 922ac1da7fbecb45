//! raddle's [`Backend`](raddle_core::Backend) for the CPU: SIMD loops chosen at run time, on a
//! thread pool.
//!
//! Other threads may change array memory during a call, so kernels access it through raw pointers
//! and never through slices. A value that determines an address (an index, a mask or an offset) is
//! read once with a volatile load, or copied to private memory, before it is checked.
//!
//! All other elements use non-atomic loads and stores, which vector code requires. A race on such
//! an element is a data race in Rust's memory model. No address depends on these elements, so in
//! the compiled code a race only produces an unspecified value.

mod backend;
mod copy;
mod element;
mod fold;
mod gather;
mod keys;
mod map;
mod mask;
mod matmul;
mod native;
mod neighbors;
mod partition;
mod runtime;
mod sampling;
mod scan;
mod scatter;
mod segments;
mod selection;
mod sort;
mod tuning;
mod walk;

pub use keys::{KeySlots, Strings, number_slots};
pub use native::{
    Accumulated, Fault, NativeCode, NativeKernel, SegmentCode, SegmentFault, SegmentKernel,
    has_float_loop, launch_layout, segment_layout,
};
pub use partition::{GroupSums, copy_ids, sum_by_id};
pub use runtime::interrupt::{interruptible, uninterrupted};
pub use runtime::memory::{MAPPED_BYTES, machine_memory};
pub use runtime::pool::record_tasks;
pub use runtime::settings::{
    MAX_THREADS, SimdLevel, allow_avx512_extensions, check_environment, has_avx512_extensions,
    num_threads, set_num_threads, set_simd_level, simd_level,
};
#[doc(hidden)]
pub use selection::force_route;

/// The CPU as a device. It is synchronous: the work is finished when a call returns.
pub struct Cpu;
