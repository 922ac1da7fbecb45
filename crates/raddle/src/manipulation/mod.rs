//! Functions that rearrange the elements of arrays.

mod concat;
mod flip;
mod repeat;
mod roll;

pub use concat::{concat, stack};
