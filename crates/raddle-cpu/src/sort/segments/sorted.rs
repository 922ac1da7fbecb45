//! `sort` and `argsort` of each segment.

use raddle_core::{Result, SegmentPlan, SegmentSort, View};

use super::schedule::{Batch, first_element, for_segments, with_integers};
use crate::Cpu;
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::sort::argsort::{LIST_PADDING, MAX_SHORT, argsort_list, argsort_long};
use crate::sort::keys::{KeyMap, KeyReader};
use crate::sort::values::{ListSorter, sort_rows};
use crate::sort::vector::{Codec, Sortable, Sorter, sorter32};
use crate::sort::with_key;
use crate::tuning::sort::MIN_CHECKED_FOR_ORDER;

pub fn sort_segments(job: &SegmentSort<'_>) -> Result<View> {
    let (from, dtype) = (first_element(job.values, job.segments), job.values.dtype());
    let out = View::allocate(&Cpu, job.values.shape(), job.result_dtype())?;
    let (to, map) = (Ptr::first(&out), KeyMap::new(dtype, job.descending));
    // SAFETY: both vectors have the segments' rows, and no other thread can reach `out`.
    unsafe {
        match job.gives_positions {
            true => write_positions(KeyReader::new(from, map), job.segments, to),
            false => {
                with_key!(dtype.size(), K => write_elements::<K>(map.codec(), from, job.segments, to))
            }
        }
    }?;
    Ok(out)
}

/// # Safety
/// `from` and `to` must be disjoint and have an element for each row, and `to` must be private.
unsafe fn write_elements<K: Sortable>(
    codec: Codec<K>,
    from: Ptr,
    segments: &SegmentPlan,
    to: Ptr,
) -> Result<()> {
    // SAFETY: each call gets rows of its own, which both vectors have.
    unsafe {
        for_segments(
            segments,
            MIN_CHECKED_FOR_ORDER - 1,
            &|batch| {
                let start = batch.rows().start;
                sort_batch(codec, from.nth::<K>(start), to.nth::<K>(start), batch)
            },
            &|long| {
                let (from, to) = (from.nth::<K>(long.rows.start), to.nth::<K>(long.rows.start));
                sort_long(codec, from, to, long.rows.len(), long.threads)
            },
        )
    }
}

/// # Safety
/// As for [`ListSorter::sort`].
pub unsafe fn sort_long<K: Sortable>(
    codec: Codec<K>,
    from: Ptr,
    to: Ptr,
    len: usize,
    threads: usize,
) -> Result<()> {
    // SAFETY: the requirements are the same.
    unsafe {
        match threads {
            1 => ListSorter::new(codec).sort(from, to, len, 1),
            _ => sort_rows(codec, from, to, 1, len),
        }
    }
}

/// Sorts each segment of a batch. Elements of other sizes are sorted as keys of 32 bits where they
/// can be, because those have vector code, and twice the lanes of 64 bits.
///
/// # Safety
/// `from` and `to` must be disjoint and have the batch's elements, and `to` must be private.
pub unsafe fn sort_batch<K: Sortable>(
    codec: Codec<K>,
    from: Ptr,
    to: Ptr,
    batch: Batch<'_>,
) -> Result<()> {
    let len = batch.rows().len();
    if len == 0 {
        return Ok(());
    }
    // SAFETY: the caller guarantees the elements, and the scratch is private and has two keys for each.
    unsafe {
        let middle = if size_of::<K>() == 8 { narrow_middle(codec, from, len) } else { None };
        if let (None, Some(sorter)) = (middle, K::sorter()) {
            sort_each(sorter, &codec, from, to, batch);
            return Ok(());
        }
        let scratch = ThreadScratch::new(2 * len * size_of::<i32>())?;
        let (keys, sorted) = (scratch.ptr(), scratch.ptr().nth::<i32>(len));
        let middle = middle.unwrap_or(0);
        with_simd!(|_| for nth in 0..len {
            keys.set(nth, codec.encode(from.read(nth)).into().wrapping_sub(middle) as i32);
        });
        sort_each(sorter32(), &Codec::IDENTITY, keys, sorted, batch);
        with_simd!(|_| for nth in 0..len {
            let key = i64::from(sorted.read::<i32>(nth)).wrapping_add(middle);
            to.set(nth, codec.decode(K::truncate(key)));
        });
    }
    Ok(())
}

/// Returns a number from which every key differs by an `i32`, if there is one.
///
/// # Safety
/// `from` must have `len` elements, and at least one.
unsafe fn narrow_middle<K: Sortable>(codec: Codec<K>, from: Ptr, len: usize) -> Option<i64> {
    // SAFETY: every call below passes an index less than `len`.
    let key = move |nth: usize| codec.encode(unsafe { from.read(nth) }).into();
    let middle = key(0);
    let high_bits = move |nth: usize| key(nth).wrapping_sub(middle).wrapping_add(1 << 31) >> 32;
    // The differences wrap, so a key at one end of the range must not pass for one near the other.
    let is_narrow = middle.checked_abs()?.checked_add(1 << 31).is_some()
        && high_bits(len - 1) == 0
        && with_simd!(|_| {
            let mut all = 0;
            for nth in 0..len {
                all |= high_bits(nth);
            }
            all == 0
        });
    is_narrow.then_some(middle)
}

/// # Safety
/// As for [`sort_batch`].
unsafe fn sort_each<K>(
    sorter: &dyn Sorter<K>,
    codec: &Codec<K>,
    from: Ptr,
    to: Ptr,
    batch: Batch<'_>,
) {
    // SAFETY: each segment lies within the batch.
    batch.for_each_by_length(|_, rows| unsafe {
        sorter.sort_elements(codec, from.nth::<K>(rows.start), to.nth::<K>(rows.start), rows.len());
    });
}

/// # Safety
/// `keys` must have the segments' rows. `to` must be private and aligned, and have a `u64` for each.
unsafe fn write_positions(keys: KeyReader, segments: &SegmentPlan, to: Ptr) -> Result<()> {
    // SAFETY: each call gets rows of its own, which both vectors have.
    unsafe {
        let order_of = |rows: std::ops::Range<usize>| {
            std::slice::from_raw_parts_mut(to.nth::<u64>(rows.start).span(rows.len()), rows.len())
        };
        for_segments(
            segments,
            MAX_SHORT,
            &|batch| {
                let order = order_of(batch.rows());
                with_integers(order.len() + LIST_PADDING, |block| {
                    keys.read(batch.rows().start, &mut block[..order.len()]);
                    batch.for_each_by_length(|_, rows| {
                        argsort_list(&block[rows.start..], &mut order[rows.clone()], 0..rows.len());
                    });
                    Ok(())
                })
            },
            &|long| argsort_long(keys.skip(long.rows.start), order_of(long.rows), long.threads),
        )
    }
}
