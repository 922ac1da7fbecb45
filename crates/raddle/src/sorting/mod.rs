//! Sorting, and the functions that search and count values.

mod bincount;
mod search;
mod sort;
mod unique;

pub use unique::Unique;
