//! Compiles and launches the kernels that users write: in C, or in Python that raddle's compiler has
//! translated to C.

mod from_c;
mod from_python;

pub use from_c::RawKernel;
pub use from_python::GeneratedKernel;
