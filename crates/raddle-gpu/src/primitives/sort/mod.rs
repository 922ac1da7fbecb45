//! Stable sorts of rows, and the searches that go with them. `row_sort.rs` chooses between a merge
//! sort in shared memory and a radix sort.

mod key_offsets;
mod keys;
mod merge_sort;
mod radix_sort;
mod row_sort;
mod search_sorted;
mod segment_sort;

pub use key_offsets::key_offsets;
pub use row_sort::{RowSort, sort_rows};
pub use search_sorted::{is_in, search_sorted};
pub use segment_sort::{longest_sorted_segment, sort_segments};
