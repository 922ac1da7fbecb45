//! Converts Python objects to what the `raddle` crate takes: operands, index keys, and the
//! destinations of writes.

pub mod array_like;
pub mod common_device;
pub mod destination;
pub mod key;
pub mod lists;
pub mod ragged;
