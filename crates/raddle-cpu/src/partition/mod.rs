//! Stable partitioning of rows by a small integer key.

mod group;

pub use group::group_by_id;
