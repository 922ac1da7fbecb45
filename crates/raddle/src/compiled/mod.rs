//! Launches kernels that users write: in C (`raw.rs`), or in another language that a compiler has
//! translated (`generated.rs`). raddle's own kernel compiler reads Python. `per_segment.rs` launches
//! the code of a function that is mapped over segments.

pub(crate) mod argument;
mod cache;
mod generated;
mod per_segment;
pub(crate) mod raw;

pub use raddle_core::{Fold, SharedAxis};
pub use raddle_cpu::{
    Accumulated, Fault, NativeCode, SegmentCode, SegmentFault, has_float_loop, launch_layout,
    segment_layout,
};
pub use raddle_gpu::{Grid, c_functions};

pub use self::cache::cached_cpu_code;
pub use self::generated::Program;
pub use self::per_segment::{SegmentArgument, SegmentProgram};
pub use crate::segments::Pieces;
