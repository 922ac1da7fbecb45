//! Selection by a boolean mask: reading, writing, and listing the selected elements.

mod bits;
mod compress;
mod expand;
mod fill;
mod masked_store;
mod nonzero;
mod strided;

pub use bits::plan_mask;
pub use compress::compress;
pub use expand::expand;
pub use fill::fill_where;
pub use nonzero::nonzero;
