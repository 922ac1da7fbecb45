//! Boolean masks. `pack_mask.rs` turns a mask into a plan of bits and counts, and
//! `compress_expand.rs` moves or lists the rows that a plan selects.

mod compress_expand;
mod pack_mask;

pub use compress_expand::{compress, expand, first_set, nonzero};
pub use pack_mask::plan_mask;
