//! Indexing: reading, writing and updating the elements that a key selects.
//!
//! `selection.rs` checks a key against an array. `read.rs` and `write.rs` then call the backend, with
//! a mask plan or index arrays from `plan.rs`. The other files are functions built on those steps.

mod element;
mod fill;
mod nonzero;
mod plan;
mod read;
mod selection;
mod self_overlap;
mod take;
mod write;

pub(crate) use self::plan::index_on_backend;
pub use self::selection::Selection;

/// Makes a key for [`Array::get`](crate::Array::get) and [`Array::set`](crate::Array::set) from
/// integers, ranges, [`Slice`](crate::Slice)s, references to arrays, and [`Index`](crate::Index) values.
///
/// ```
/// use raddle::{Array, Index::NewAxis, Slice, key};
///
/// let x = Array::from_iter(0..12_i32).reshape(&[3, 4])?;
/// let y = x.get(key![1.., NewAxis, Slice::stepped(.., -2)])?; // x[1:, None, ::-2]
/// assert_eq!(y.to_vec::<i32>()?, [7, 5, 11, 9]);
/// # Ok::<(), raddle::Error>(())
/// ```
#[macro_export]
macro_rules! key {
    ($($entry:expr),* $(,)?) => {
        &[$($crate::Index::from($entry)),*]
    };
}
