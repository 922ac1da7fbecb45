//! `Segments`, `Ragged`, and the functions over groups of rows.

pub mod ragged;
pub mod reduce;
pub mod torch;
