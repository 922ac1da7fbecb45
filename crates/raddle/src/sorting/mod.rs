//! Sorting, and the functions that are built on it.

mod sets;
mod sort;

pub use sets::Unique;
