//! Primitives over segments (groups of consecutive rows): reduce, map, softmax and scan.
//!
//! `schedule` divides the segments into tasks, and each task into batches. For each batch, `load`
//! reads the rows, `terms` evaluates the term, and `finish` or `map` stores the results. Sums
//! follow the order of additions that `raddle_core` defines: a long segment is cut into *pieces* of
//! 256 rows, and a short segment is a single piece. `fused` has the primitives that only the CPU offers.

mod blocks;
mod copy_runs;
mod finish;
mod fused;
mod list_rows;
mod load;
mod map;
mod plan;
mod reduce;
mod scan;
mod schedule;
mod softmax;
mod term_loops;
mod terms;

pub use blocks::for_block_tasks;
pub use list_rows::list_rows;
pub use map::map;
pub use plan::{long_ids, offsets, plan};
pub use reduce::reduce;
pub use scan::scan;
pub use softmax::softmax;
