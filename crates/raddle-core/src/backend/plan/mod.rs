//! Plans: the checked descriptions of work that the `raddle` crate hands to a backend.

pub mod axes;
pub mod index;
pub mod key;
pub mod list_rows;
pub mod map;
pub mod mask;
pub mod neighbors;
pub mod order;
pub mod sampling;
pub mod segments;
