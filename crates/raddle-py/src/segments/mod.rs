//! The classes `Segments` and `Ragged`, and the functions over groups of rows.

pub mod class;
pub mod keys;
pub mod lists;
pub mod neighbors;
pub mod ragged;
pub mod reduce;
pub mod row_wise;
pub mod sampling;
mod short_arrays;
pub mod torch;
