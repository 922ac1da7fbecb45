//! The radix sort and the searches that go with it, on flat lists.

mod key_offsets;
mod radix_sort;
mod search_sorted;
mod sort_keys;

pub use key_offsets::key_offsets;
pub use radix_sort::radix_sort;
pub use search_sorted::{is_in, search_sorted};
pub use sort_keys::sort_keys;
