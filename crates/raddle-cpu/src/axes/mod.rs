//! Work along whole axes: reducing, totalling, sorting, searching and multiplying matrices.

mod folds;
mod matmul;
mod reduce;
pub mod running;
mod scan;

pub use matmul::matmul;
pub use reduce::reduce;
pub use scan::scan;
