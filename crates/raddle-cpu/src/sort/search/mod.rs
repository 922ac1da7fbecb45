//! `searchsorted` and `isin`.

mod insertion;
mod membership;

pub use insertion::search_sorted;
pub use membership::is_in;
