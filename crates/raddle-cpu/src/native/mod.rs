//! Runs the machine code that was compiled from users' Python: a kernel (`launch.rs`), or a function
//! that is mapped over segments (`per_segment.rs`).

mod launch;
mod monitor;
mod operation_loops;
mod per_segment;
mod private_bins;

pub use launch::*;
pub use operation_loops::has_float_loop;
pub use per_segment::*;
pub use private_bins::Accumulated;
