//! Work along whole axes: reducing, sorting, searching and multiplying matrices.

mod folds;
mod matmul;
mod reduce;
mod sort;

pub use matmul::matmul;
pub use reduce::reduce;
pub use sort::{search_sorted, sort};
