//! Gathers and scatters. Index arrays and masks are both turned into byte offsets a block at a
//! time, so that one set of loops moves rows for every kind of key.

mod bits;
mod buckets;
mod combine;
mod compress;
mod direct;
mod indices;
mod nonzero;
mod partition;
mod pass;
mod spaced;
mod transfer;

pub use bits::plan_mask;
pub use compress::{compress, expand, try_fill_where};
pub use indices::{IndexReader, check_indices, gather, scatter};
pub use nonzero::nonzero;
pub use pass::{Pass, Read, RowKernel, Write};
