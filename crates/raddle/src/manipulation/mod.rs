//! New arrays that rearrange the elements of others.

mod repeat;

pub use repeat::{concat, stack};
