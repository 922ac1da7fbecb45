//! Sorting, and searching sorted arrays.

mod rows;

pub use rows::{search_sorted, sort};
