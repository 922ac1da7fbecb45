//! Groups rows by id, with a parallel counting sort.
//!
//! A few groups take one pass of a [`RadixPartition`]. With more, that pass uses only an id's high
//! bits, and each of its buckets is then sorted by the low bits within one core's cache.
//!
//! Another thread may change the ids meanwhile, so every id is clamped. The lengths then still add
//! up to the number of rows, but the row numbers are unspecified.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{DType, Element, Result, View};

use super::RadixPartition;
use super::counting::{histogram, place, prefix_sum};
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{LINE, Ptr, pool};
use crate::tuning::pool::PARALLEL_BYTES;
use crate::tuning::selection::{
    GROUPED_ROW_BYTES, MIN_RADIX_TASK_ROWS, MIN_RADIX_TASK_ROWS_PER_KEY,
};
use crate::tuning::selection::{TASKS_PER_THREAD, cached_bytes, max_keys_per_pass};
use crate::{Cpu, num_threads};

/// Returns the number of rows with each id, and the row numbers sorted stably by id. The row
/// numbers are `None` if the ids are already sorted. Every id must be below `groups`.
pub fn group_by_id(ids: &View, groups: usize) -> Result<(View, Option<View>)> {
    assert!(ids.is_c_contiguous() && (groups > 0 || ids.size() == 0));
    let lengths = View::allocate(&Cpu, &[groups], DType::Int64)?;
    let order = match ids.dtype() {
        _ if groups == 0 => None,
        DType::Int32 => sort_by_id::<u32>(ids, &lengths)?,
        DType::Int64 => sort_by_id::<u64>(ids, &lengths)?,
        other => panic!("ids cannot have dtype {other}"),
    };
    Ok((lengths, order))
}

/// Returns how many low bits of an id are left to the second pass.
fn low_bits(rows: usize, groups: usize) -> u32 {
    let is_small = (rows + groups) * GROUPED_ROW_BYTES < PARALLEL_BYTES;
    let fills_threads = rows / num_threads() >= groups * MIN_RADIX_TASK_ROWS_PER_KEY;
    if is_small || groups <= max_keys_per_pass() && (fills_threads || num_threads() == 1) {
        return 0;
    }
    // A bucket's row numbers, their copy and its counters should fit a core's cache.
    let buckets = ((2 * rows + groups) * size_of::<usize>() / (cached_bytes() / 2))
        .max(TASKS_PER_THREAD * num_threads())
        .min(max_keys_per_pass());
    // The low bits are packed into one word with the row number.
    (groups / buckets).max(1).ilog2().min(rows.leading_zeros())
}

fn sort_by_id<I: Element>(ids: &View, lengths: &View) -> Result<Option<View>> {
    let (rows, groups, ids) = (ids.size(), lengths.size(), Ptr::first(ids));
    // SAFETY: every call below passes a row less than `rows`.
    let id_of =
        move |row| (unsafe { ids.read_once::<I>(row) }.cast::<u64>() as usize).min(groups - 1);
    let shift = low_bits(rows, groups);
    let low_mask = (1 << shift) - 1;

    let is_sorted = AtomicBool::new(true);
    let partition =
        RadixPartition::count_ranges(rows, groups.div_ceil(1 << shift), &|rows, counts| {
            let (mut previous, mut ascends) = (rows.start.checked_sub(1).map_or(0, id_of), true);
            let key_noting_order = |row| {
                let id = id_of(row);
                (previous, ascends) = (id, ascends & (id >= previous));
                id >> shift
            };
            histogram(counts, rows, key_noting_order, |_, _| {});
            is_sorted.fetch_and(ascends, Relaxed);
        })?;

    let (order, starts) = if is_sorted.into_inner() {
        (None, partition.starts().to_vec())
    } else {
        let order = View::allocate(&Cpu, &[rows], DType::Int64)?;
        let item_of = move |row: usize| {
            let id = id_of(row);
            (id >> shift, row << shift | id & low_mask)
        };
        let store = slot_writer(Ptr::first(&order));
        (Some(order), partition.place(item_of, store))
    };
    let buckets = Buckets { starts, shift, groups, lengths: Ptr::first(lengths) };
    match &order {
        _ if shift == 0 => buckets.set_lengths(0, &buckets.starts),
        Some(order) => buckets.sort_all(Ptr::first(order))?,
        None => buckets.count_all(move |row| id_of(row) & low_mask)?,
    }
    Ok(order)
}

/// Returns the `store` of a partition into `items`, which must have a `usize` for each row.
fn slot_writer(items: Ptr) -> impl Fn(usize, usize) + Copy + Sync {
    move |slot, item| {
        // The hardware prefetcher cannot follow so many streams.
        items.nth::<usize>(slot).add(LINE).prefetch();
        // SAFETY: a partition passes only slots below its number of rows.
        unsafe { items.set(slot, item) }
    }
}

/// The rows after the first pass. Each bucket has `1 << shift` consecutive groups.
struct Buckets {
    starts: Vec<usize>,
    shift: u32,
    groups: usize,
    /// An `int64` for each group.
    lengths: Ptr,
}

impl Buckets {
    /// Finds the lengths of rows that are already sorted. `key_of` returns an id's low bits.
    fn count_all(&self, key_of: impl Fn(usize) -> usize + Copy + Sync) -> Result<()> {
        self.for_each(&|groups, slots, is_huge| {
            let (first, last_key) = (slots.start, groups.len() - 1);
            let key_of = move |nth: usize| key_of(first + nth).min(last_key);
            if is_huge {
                let partition = RadixPartition::count(slots.len(), groups.len(), key_of)?;
                self.set_lengths(groups.start, partition.starts());
            } else {
                // SAFETY: only this task has these groups.
                let counts = unsafe { &mut *self.lengths_of(groups) };
                counts.fill(0);
                histogram(counts, 0..slots.len(), key_of, |_, _| {});
            }
            Ok(())
        })
    }

    /// Sorts each bucket of `order` by the low bits of its items, and leaves only the row numbers.
    fn sort_all(&self, order: Ptr) -> Result<()> {
        let (shift, low_mask) = (self.shift, (1 << self.shift) - 1);
        self.for_each(&|groups, slots, is_huge| {
            let (len, keys, order) = (slots.len(), groups.len(), order.nth::<usize>(slots.start));
            let scratch = ThreadScratch::new((len + keys) * size_of::<usize>())?;
            let items = scratch.ptr();
            // SAFETY: the bucket and the scratch each have `len` items.
            unsafe { copy_items(items, order, len, is_huge) };
            let item_of = move |nth: usize| {
                // SAFETY: every call below passes a number less than `len`.
                let item = unsafe { items.read::<usize>(nth) };
                ((item & low_mask).min(keys - 1), item >> shift)
            };
            if is_huge {
                let partition = RadixPartition::count(len, keys, move |nth| item_of(nth).0)?;
                self.set_lengths(groups.start, &partition.place(item_of, slot_writer(order)));
                return Ok(());
            }
            // SAFETY: only this task has these groups.
            let counts = unsafe { &mut *self.lengths_of(groups) };
            counts.fill(0);
            histogram(counts, 0..len, move |nth| item_of(nth).0, |_, _| {});
            // SAFETY: the scratch has a `usize` for each key after the items.
            let next_slots = unsafe {
                let next_slots = items.nth::<usize>(len);
                next_slots.copy_from(Ptr::to(counts), size_of_val(counts));
                std::slice::from_raw_parts_mut(next_slots.span::<usize>(keys), keys)
            };
            prefix_sum(next_slots);
            // SAFETY: the slots were counted from the same private items, so are less than `len`.
            let store = move |slot, row: usize| unsafe { order.set(slot, row) };
            place(next_slots, 0..len, item_of, store);
            Ok(())
        })
    }

    /// Calls `body(groups, slots, is_huge)` for each bucket. A *huge* bucket would delay the other
    /// threads, so its call runs alone and should use all threads itself.
    fn for_each(
        &self,
        body: &(dyn Fn(Range<usize>, Range<usize>, bool) -> Result<()> + Sync),
    ) -> Result<()> {
        let (count, threads) = (self.starts.len() - 1, num_threads());
        let rows = self.starts[count];
        let most_rows = (rows / (2 * threads)).max(threads * MIN_RADIX_TASK_ROWS / 2);
        let run = |bucket: usize, is_huge: bool| {
            let slots = self.starts[bucket]..self.starts[bucket + 1];
            let groups = bucket << self.shift..self.groups.min((bucket + 1) << self.shift);
            if is_huge == (slots.len() > most_rows) { body(groups, slots, is_huge) } else { Ok(()) }
        };
        let cost = (rows * GROUPED_ROW_BYTES + self.groups * size_of::<usize>()) / count;
        // Tasks get equal shares of the rows and groups together, because ids are often skewed.
        let weight = |bucket: usize| self.starts[bucket] + (bucket << self.shift) / 4 + bucket;
        let first_from = |least: usize| partition_point(count, |bucket| weight(bucket) < least);
        let total = weight(count);
        pool::try_ranges(total, (cost * count).div_ceil(total).max(1), |range| {
            (first_from(range.start)..first_from(range.end))
                .try_for_each(|bucket| run(bucket, false))
        })?;
        (0..count).try_for_each(|bucket| run(bucket, true))
    }

    fn lengths_of(&self, groups: Range<usize>) -> *mut [usize] {
        let first = self.lengths.nth::<usize>(groups.start).span(groups.len());
        std::ptr::slice_from_raw_parts_mut(first, groups.len())
    }

    /// Sets the lengths of consecutive groups from their first slots, which end with a total.
    fn set_lengths(&self, first_group: usize, starts: &[usize]) {
        let groups = first_group..first_group + starts.len() - 1;
        assert!(groups.end <= self.groups);
        // SAFETY: the groups exist, and no task is using them.
        let lengths = unsafe { &mut *self.lengths_of(groups) };
        lengths.iter_mut().zip(starts.windows(2)).for_each(|(len, two)| *len = two[1] - two[0]);
    }
}

/// Returns the first number below `count` for which `is_before` is false, or else `count`.
fn partition_point(count: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let mut range = 0..count;
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if is_before(middle) { middle + 1..range.end } else { range.start..middle };
    }
    range.start
}

/// # Safety
/// Both addresses must have `len` of `usize`.
unsafe fn copy_items(to: Ptr, from: Ptr, len: usize, on_all_threads: bool) {
    let cost = if on_all_threads { 2 * size_of::<usize>() } else { 0 };
    pool::for_ranges(len, cost, |range| {
        let (to, from) = (to.nth::<usize>(range.start), from.nth::<usize>(range.start));
        // SAFETY: the range lies within both arrays.
        unsafe { to.copy_from(from, range.len() * size_of::<usize>()) }
    });
}
