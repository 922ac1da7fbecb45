//! Runs the machine code that was compiled from a Python kernel.

mod launch;
mod operation_loops;

pub use launch::*;
pub use operation_loops::has_float_loop;
