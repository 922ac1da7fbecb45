//! Runs the machine code that was compiled from a Python kernel.

mod launch;

pub use launch::*;
