//! Converts Python objects into the operands, keys and destinations of a call.

pub mod array_like;
pub mod common_device;
pub mod destination;
pub mod key;
pub mod lists;
