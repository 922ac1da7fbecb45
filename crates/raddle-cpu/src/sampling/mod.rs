//! Chooses some rows of each list: `random.rs` at random, and `farthest.rs` by distance, with the
//! points in the blocks of `blocks.rs`.

mod blocks;
mod farthest;
mod random;

pub use farthest::farthest_points;
use raddle_core::{Result, error};
pub use random::random_rows;

/// Like `vec![value; len]`, but a lack of memory is an error.
fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    let (mut items, bytes) = (Vec::new(), len.saturating_mul(size_of::<T>()));
    items.try_reserve_exact(len).map_err(|_| error!(Memory, "cannot allocate {bytes} bytes"))?;
    items.resize(len, value);
    Ok(items)
}
