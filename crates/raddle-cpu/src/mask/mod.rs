//! Selection by a boolean mask: `x[mask]` (compress), `x[mask] = values` (expand), and `nonzero`.
//!
//! `bits` packs a mask into a plan that can be used many times. `routes` then chooses among SIMD
//! loops, a loop over the set bits, and the blocked loop of [`crate::selection`].

mod bit_list;
mod bits;
mod compress;
mod divisor;
mod expand;
mod fill;
mod locator;
mod masked_store;
mod nonzero;
mod routes;
mod strided;

pub use bits::{PackedMask, WORD, plan_mask};
pub use fill::fill_where;
pub use nonzero::nonzero;
pub use routes::{compress, expand};
