//! Shares memory with other libraries, in both directions: one module for each protocol.
//! `import.rs` chooses the protocol for an incoming object.

pub mod arrow;
pub mod buffer;
pub mod cuda;
pub mod dlpack;
pub mod import;
pub mod numpy;
pub mod raw_elements;
pub mod streams;
mod strides;
