//! What gathers, scatters and masks share: reading and checking indices, and moving rows.
//!
//! A selection moves rows between two arrays. The *indexed* array is the one that the indices or
//! the mask address. The *sequential* array has one row for each index, in index order: it is a
//! gather's output, or a scatter's values. A *row* is all the elements that one index selects.
//!
//! An *outer position* is one position along the axes before the indexed ones, such as `i` in
//! `x[i, indices]`. The same indices apply at every outer position.
//!
//! There are two loops. [`FusedLoop`] reads an index and moves a short row in one step.
//! [`BlockedLoop`] handles every other case: a [`RowLocator`] turns a block of indices or mask bits
//! into byte offsets, and a [`RowKernel`] then moves that block of rows.

mod blocked;
mod bounds;
mod fused;
mod indices;
mod repack;
mod route;
mod row_block;
mod row_copy;
mod strides;

pub use blocked::BlockedLoop;
pub use bounds::{check_indices, first_bad_index};
pub(crate) use fused::with_short_move;
pub use fused::{FusedLoop, IndexedAxis, ShortRows};
pub use indices::{IndexLocator, IndexReader};
pub use repack::{repack_values, transposed_buffer};
pub use route::{Route, force_route};
pub use row_block::{RowBlock, RowKernel, RowLocator, RowLoop, move_run};
pub use row_copy::{GatherCopy, ScatterCopy, gather_rows};
pub use strides::{SelectedAxes, SelectionStrides};
