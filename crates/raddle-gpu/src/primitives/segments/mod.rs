//! Operations on segments. `plan.rs` checks their boundaries, `tasks.rs` divides their rows among
//! work-items, and each `segment_` file is one method of `Backend`.

mod check_offsets;
mod group_by_id;
mod list_long_segments;
mod list_rows;
mod plan;
mod segment_map;
mod segment_reduce;
mod segment_scan;
mod segment_softmax;
mod tasks;

pub(super) use check_offsets::{Source, check_offsets};
pub use group_by_id::group_by_id;
pub use list_rows::list_rows;
pub(super) use plan::plan_checked;
pub use plan::plan_segments;
pub use segment_map::segment_map;
pub use segment_reduce::segment_reduce;
pub use segment_scan::segment_scan;
pub use segment_softmax::segment_softmax;
