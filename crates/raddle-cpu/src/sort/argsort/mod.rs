//! A stable `argsort`: chooses the method for each row.
//!
//! A row of a few sorted runs is merged. Keys that differ in few bits, or take few values, need one
//! radix pass. All others are packed with their positions into words, which a quicksort orders.

mod buckets;
mod list;
mod packed;
mod runs;

pub use list::{LIST_PADDING, MAX_SHORT, argsort_list};
use raddle_core::Result;

use super::for_each_row;
use super::keys::KeyReader;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{Ptr, pool};

/// Private memory for the positions that a row's sort has ordered so far, or for words that hold
/// them. Tasks that work on disjoint ranges share it.
#[derive(Clone, Copy)]
struct Order(Ptr);

impl Order {
    /// # Safety
    /// The memory must have this range, and nothing else may use the range meanwhile.
    #[inline(always)]
    unsafe fn slice<'a>(self, range: std::ops::Range<usize>) -> &'a mut [u64] {
        let first = self.0.nth::<u64>(range.start).span(range.len());
        // SAFETY: the caller guarantees exclusive use, and allocated memory is initialized.
        unsafe { std::slice::from_raw_parts_mut(first, range.len()) }
    }
}

/// # Safety
/// `keys` must have `rows` rows of `len` elements. `to` must be private and aligned, and have a
/// `u64` for each element.
pub unsafe fn argsort_rows(keys: KeyReader, to: Ptr, rows: usize, len: usize) -> Result<()> {
    if len <= MAX_SHORT {
        return pool::try_ranges(rows, 64 * len, |range| {
            // Keys are read for several rows at once, which keeps the loop long.
            let batch = (MAX_SHORT / len).min(range.len());
            let scratch = ThreadScratch::new(8 * (batch * len + LIST_PADDING))?;
            // SAFETY: the scratch has this many keys, and only this task uses it and these rows.
            unsafe {
                let block = Order(scratch.ptr()).slice(0..batch * len + LIST_PADDING);
                for first in range.clone().step_by(batch) {
                    let elements = first * len..range.end.min(first + batch) * len;
                    keys.read(elements.start, &mut block[..elements.len()]);
                    list::argsort_lists(block, Order(to).slice(elements), len);
                }
            }
            Ok(())
        });
    }
    // SAFETY: both matrices have this row, and only this call uses it.
    for_each_row(rows, len, |row, threads| unsafe {
        argsort_long(keys.skip(row * len), Order(to).slice(row * len..(row + 1) * len), threads)
    })
}

/// Fills `order` with the positions that sort one row of more than [`MAX_SHORT`] keys.
///
/// # Safety
/// The row must be as long as `order`.
pub unsafe fn argsort_long(keys: KeyReader, order: &mut [u64], threads: usize) -> Result<()> {
    // SAFETY: the requirements are the same.
    unsafe {
        if runs::merge(keys, order, threads)? {
            return Ok(());
        }
        let spread = packed::spread_of(keys, None, order.len(), threads);
        if buckets::by_bits(keys, spread, order)?
            || buckets::by_frequent_keys(keys, order, threads)?
        {
            return Ok(());
        }
        packed::sort_row(keys, spread, order, threads)
    }
}
