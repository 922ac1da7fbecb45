//! What gathers, scatters and masks share. Index arrays and masks are both turned into byte offsets
//! a block at a time, so that one set of loops moves rows for every kind of key.

mod blocked;
pub mod fused;
pub mod indices;
pub mod row_block;
pub mod strides;

pub use indices::IndexReader;
pub use row_block::{Pass, Read, RowKernel, Write};
