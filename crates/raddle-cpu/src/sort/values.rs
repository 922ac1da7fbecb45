//! `sort`: chooses the method for each row.

use raddle_core::Result;

use super::counting::counting_sort;
use super::vector::{Codec, Sortable, Sorter};
use super::{for_each_row, map_tasks, parallel};
use crate::num_threads;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::tuning::sort::{
    MIN_CHECKED_FOR_ORDER, MIN_PARALLEL_KEYS, PARTS_PER_THREAD, WIDENED_BATCH, min_counted,
};

/// Sorts lists of any length, one at a time, whose elements have the size of `K`.
pub struct ListSorter<K: Sortable> {
    codec: Codec<K>,
    /// `None` if keys of this size have no vector code, and are widened to 32 bits.
    sorter: Option<&'static dyn Sorter<K>>,
}

impl<K: Sortable> ListSorter<K> {
    pub fn new(codec: Codec<K>) -> Self {
        Self { codec, sorter: K::sorter() }
    }

    fn min_counted(&self) -> usize {
        min_counted(size_of::<K>(), self.sorter.is_some())
    }

    /// Writes the elements of `from` to `to`, in order. Only counting uses more than one thread.
    ///
    /// # Safety
    /// `from` and `to` must be disjoint and have `len` elements, and `to` must be private.
    #[inline]
    pub unsafe fn sort(&self, from: Ptr, to: Ptr, len: usize, threads: usize) -> Result<()> {
        // SAFETY: the caller guarantees both lists.
        unsafe {
            if len >= MIN_CHECKED_FOR_ORDER && copy_if_in_order(self.codec, from, to, len) {
                return Ok(());
            }
            match self.sorter {
                _ if size_of::<K>() <= 2 && len >= self.min_counted() => {
                    counting_sort(self.codec, from, to, len, threads)
                }
                None if size_of::<K>() <= 2 => sort_widened(self.codec, from, to, 1, len),
                sorter => {
                    sorter.expect("wide keys have a sorter").sort_elements(
                        &self.codec,
                        from,
                        to,
                        len,
                    );
                    Ok(())
                }
            }
        }
    }
}

/// # Safety
/// `from` and `to` must be disjoint matrices of `rows` by `len` elements, and `to` must be private.
pub unsafe fn sort_rows<K: Sortable>(
    codec: Codec<K>,
    from: Ptr,
    to: Ptr,
    rows: usize,
    len: usize,
) -> Result<()> {
    let (lists, threads) = (ListSorter::new(codec), num_threads());
    let row_of = |matrix: Ptr, row: usize| matrix.nth::<K>(row * len);
    let splits_rows = threads > 1
        && rows < PARTS_PER_THREAD * threads
        && (MIN_PARALLEL_KEYS..lists.min_counted()).contains(&len);
    // SAFETY: each call gets rows of the caller's matrices, and no two get the same row.
    unsafe {
        if splits_rows && let Some(sorter) = lists.sorter {
            let is_done = |row| copy_if_in_order(codec, row_of(from, row), row_of(to, row), len);
            let done = match rows < threads {
                true => (0..rows).map(is_done).collect(),
                false => map_tasks(rows, is_done),
            };
            let parts = (0..rows).filter(|&row| !done[row]).map(|row| row * len..(row + 1) * len);
            parallel::sort_parts(sorter, codec, Some(from), to, parts, threads);
            return Ok(());
        }
        if size_of::<K>() <= 2 && lists.sorter.is_none() && len < MIN_CHECKED_FOR_ORDER {
            let batch = WIDENED_BATCH / len;
            return pool::try_ranges(rows, 32 * len, |range| {
                range.clone().step_by(batch).try_for_each(|row| {
                    sort_widened(
                        codec,
                        row_of(from, row),
                        row_of(to, row),
                        batch.min(range.end - row),
                        len,
                    )
                })
            });
        }
        for_each_row(rows, len, |row, threads| {
            lists.sort(row_of(from, row), row_of(to, row), len, threads)
        })
    }
}

/// Copies a list that ascends, or reverses one that descends. Returns false for any other list,
/// usually after reading a few elements.
///
/// # Safety
/// As for [`ListSorter::sort`], and `len` must be at least [`MIN_CHECKED_FOR_ORDER`].
unsafe fn copy_if_in_order<K: Sortable>(codec: Codec<K>, from: Ptr, to: Ptr, len: usize) -> bool {
    // SAFETY: every call below passes an index less than `len`.
    let key = move |nth: usize| codec.encode(unsafe { from.read(nth) });
    let (is_reversed, step) = (key(0) > key(len - 1), (len - 1) / 8);
    let flip = if is_reversed { !K::ZERO } else { K::ZERO };
    if (0..8)
        .fold(false, |found, nth| found | (key(nth * step) ^ flip > key((nth + 1) * step) ^ flip))
    {
        return false;
    }
    pool::all_ranges(len, 2 * size_of::<K>(), |range| {
        range.clone().step_by(1 << 10).all(|start| {
            let end = range.end.min(start + (1 << 10));
            with_simd!(|_| {
                let mut is_in_order = true;
                for nth in start.max(1)..end {
                    is_in_order &= key(nth - 1) ^ flip <= key(nth) ^ flip;
                }
                // SAFETY: the block is within the list, and only this task writes its place.
                unsafe {
                    if is_reversed {
                        for nth in start..end {
                            to.set::<K>(len - 1 - nth, from.read(nth));
                        }
                    } else {
                        to.nth::<K>(start)
                            .copy_from(from.nth::<K>(start), (end - start) * size_of::<K>());
                    }
                }
                is_in_order
            })
        })
    })
}

/// Sorts rows of narrow elements as keys of 32 bits.
///
/// # Safety
/// As for [`sort_rows`].
unsafe fn sort_widened<K: Sortable>(
    codec: Codec<K>,
    from: Ptr,
    to: Ptr,
    rows: usize,
    len: usize,
) -> Result<()> {
    let (size, sorter) = (rows * len, super::vector::sorter32());
    let scratch = ThreadScratch::new(2 * size * size_of::<i32>())?;
    let (keys, sorted) = (scratch.ptr(), scratch.ptr().nth::<i32>(size));
    // SAFETY: the caller guarantees both matrices, and the scratch is private and holds two more.
    unsafe {
        with_simd!(|_| for nth in 0..size {
            keys.set(nth, codec.encode(from.read(nth)).into() as i32);
        });
        for row in 0..rows {
            let (keys, sorted) = (keys.nth::<i32>(row * len), sorted.nth::<i32>(row * len));
            sorter.sort_elements(&Codec::IDENTITY, keys, sorted, len);
        }
        with_simd!(|_| for nth in 0..size {
            to.set(nth, codec.decode(K::truncate(sorted.read::<i32>(nth).into())));
        });
    }
    Ok(())
}
