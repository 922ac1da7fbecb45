//! Shares memory with other libraries: NumPy, the buffer protocol, DLPack, Arrow and CUDA.

pub mod arrow;
pub mod buffer;
pub mod cuda;
pub mod dlpack;
pub mod numpy;
