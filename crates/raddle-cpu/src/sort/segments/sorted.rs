//! `sort` and `argsort` of each segment.

use std::ops::Range;

use raddle_core::{Result, SegmentPlan, SegmentSort, View};

use super::batch_sort::{SORTED_LIMITS, sort_batch};
use super::schedule::{Limits, first_element, for_segments, with_integers};
use crate::Cpu;
use crate::runtime::Ptr;
use crate::sort::argsort::{LIST_PADDING, MAX_SHORT, argsort_list, argsort_long};
use crate::sort::keys::{KeyMap, KeyReader};
use crate::sort::values::{ListSorter, sort_rows};
use crate::sort::vector::{Codec, Sortable};
use crate::sort::with_key;
use crate::tuning::sort::BATCH_KEYS;

/// The batches whose segments [`argsort_list`] takes.
pub const ARGSORT_LIMITS: Limits = Limits { segment: MAX_SHORT, batch: BATCH_KEYS };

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
            SORTED_LIMITS,
            &|batch| {
                let start = batch.rows().start;
                sort_batch(codec, from.nth::<K>(start), to.nth::<K>(start), batch, &|len| 0..len)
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

/// # Safety
/// `keys` must have the segments' rows. `to` must be private and aligned, and have a `u64` for each.
unsafe fn write_positions(keys: KeyReader, segments: &SegmentPlan, to: Ptr) -> Result<()> {
    // SAFETY: each call gets rows of its own, which both vectors have.
    unsafe {
        let order_of = |rows: Range<usize>| {
            std::slice::from_raw_parts_mut(to.nth::<u64>(rows.start).span(rows.len()), rows.len())
        };
        for_segments(
            segments,
            ARGSORT_LIMITS,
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
