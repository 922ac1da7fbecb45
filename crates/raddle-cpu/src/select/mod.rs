//! Gathers and scatters. Index arrays and masks are both turned into byte offsets a block at a
//! time, so that one set of loops moves rows for every kind of key.

mod bits;
mod buckets;
mod combine;
mod compress;
mod direct;
mod expand;
mod fill;
mod indices;
mod masked_store;
mod nonzero;
mod partition;
mod pass;
mod positions;
mod share;
mod spaced;
mod transfer;

pub use bits::plan_mask;
pub use compress::compress;
pub use expand::expand;
pub use fill::fill_where;
pub use indices::{check_indices, gather, scatter};
pub use nonzero::nonzero;
pub use pass::{Pass, Read, RowKernel, Write};
pub use positions::IndexReader;
