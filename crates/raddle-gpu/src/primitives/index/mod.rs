//! Gathers and scatters through index arrays.
//!
//! A gather with one or two index arrays is a single kernel. Everything else first checks the
//! indices and combines them into *flat indices*: positions in the C order of the indexed axes.
//! `scatter.rs` chooses among the ways to write through those.

mod atomic_scatter;
mod check_indices;
mod flat_gather_scatter;
mod gather;
mod layouts;
mod ordered_scatter;
mod scatter;

pub use check_indices::{BadIndexFlag, check_indices};
pub use gather::{gather, take};
pub use scatter::scatter;
