//! Arrays for irregular data: select, gather, scatter and pool. Results match NumPy's, and have the
//! same bits on every run.
//!
//! ```
//! use raddle::{Array, Reduction, Segments, greater, key};
//!
//! let table = Array::from_vec(vec![1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0]).reshape(&[3, 2])?;
//! let ids = Array::from_vec(vec![0_i64, 2, 1]);
//! let bags = Segments::from_lengths(&Array::from_vec(vec![2_i64, 1]))?;
//!
//! let pooled = bags.group(&table).indices(&ids).reduce(Reduction::Sum)?;
//! assert_eq!(pooled.to_vec::<f32>()?, [6.0, 8.0, 3.0, 4.0]);
//!
//! let large = greater(&pooled.get(key![.., 0])?, 5)?;
//! assert_eq!(pooled.get(key![&large])?.shape(), [1, 2]);
//! # Ok::<(), raddle::Error>(())
//! ```
//!
//! As in NumPy, an [`Array`] is a handle: clones and views share memory, and any of them can write
//! to it. Threads may write different elements of one array at once.
//!
//! # Races
//!
//! Do not write an element while another thread reads or writes it. Elements are moved with
//! non-atomic loads and stores, so that is a data race in Rust's memory model, although the types
//! allow it. raddle is built so that no address depends on a racing load: each index, mask and offset
//! is read once, or copied, before it is checked, and shared memory is never borrowed as a slice. In
//! the compiled code a race therefore gives unspecified values, but touches no memory outside the
//! arrays.

// Each module uses only those before it in this list, counting the methods that they add to `Array`:
// devices, array, index, elementwise, creation, axes, segments, manipulation, sorting, ragged, compiled.
mod array;
mod axes;
pub mod compiled;
mod creation;
mod devices;
mod elementwise;
mod index;
mod keys;
mod manipulation;
pub mod neighbors;
mod ragged;
mod segments;
mod sorting;

pub use array::{Access, Array, Blank, Loan, Operand, Order, promote_types, result_type};
pub use axes::{Along, dot, matmul, tensordot, vecdot};
pub use compiled::{argument::KernelArgument, raw::RawKernel};
pub use devices::{
    check_environment, cuda, default_device, devices, empty_cache, gpu, has_float64, search_gpus,
    synchronize,
};
pub use elementwise::*;
pub use index::Selection;
pub use keys::{Groups, KeyColumn, KeyGroups};
pub use manipulation::{concat, stack};
pub use raddle_core::{
    Complex, Complex32, Complex64, DType, Device, During, Element, Error, ErrorFields, ErrorKind,
    Index, IndexMode, Interpolation, Item, Kind, MAX_AXES, MapOp, Result, Scalar, Slice, Ties,
    Tuple, bf16, broadcast_shapes, ensure, error, f16,
};
#[doc(hidden)]
pub use raddle_cpu::force_route;
pub use raddle_cpu::{
    MAX_THREADS, SimdLevel, interruptible, num_threads, set_num_threads, set_simd_level, simd_level,
};
#[doc(hidden)]
pub use raddle_cpu::{allow_avx512_extensions, has_avx512_extensions, record_tasks};
pub use raddle_gpu::{Program, shut_down};
pub use ragged::{Picker, Ragged};
pub use segments::{Backward, Gradients, Grouped, Reduction, Segments, TopK, UnsortedIds};
pub use sorting::Unique;
