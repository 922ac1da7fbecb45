//! What every kernel needs from the host: an open device, memory, compiling and launching.
//!
//! Each file adds the methods for its job to [`Gpu`]. Nothing here knows an array operation.

mod blas;
pub mod blocking;
mod compile;
pub mod exit;
mod gpu;
pub mod launch;
mod memory;
pub mod registry;
pub mod scope;
pub mod settings;

pub use gpu::Gpu;
