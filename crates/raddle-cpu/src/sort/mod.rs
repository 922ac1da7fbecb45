//! `sort`, `argsort` and `searchsorted`. Elements are first mapped to unsigned keys with the same
//! order, so the loops are compiled once per element size rather than once per dtype.

mod keys;
mod rows;
mod search;

pub use rows::sort;
pub use search::search_sorted;
