//! A parallel scatter that keeps index order. Each block of rows is partitioned by the bucket of
//! the target that its rows fall in, and one thread then writes a bucket's rows from each block in
//! turn. A bucket is small enough to stay in that core's cache meanwhile.
//!
//! The blocks are taken in *rounds*, which bound the scratch memory. The next round is partitioned
//! while this round is written, so threads have other work while one writes a heavy bucket.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{Buffer, IndexPlan, Result};

use super::buckets::{Buckets, MAX_BUCKETS, RowStarts};
use super::sample::Sample;
use super::undo::all_or_nothing;
use crate::num_threads;
use crate::partition::{PREFETCH_INTERVAL, partition_block};
use crate::runtime::{HeapScratch, LINE, Ptr, memory, pool};
use crate::selection::RowLocator;
use crate::tuning::scatter::ROUND_ROWS_PER_LINE;
use crate::tuning::selection::{MAX_ROUND_ROWS, PARTITIONED_ROWS, TASKS_PER_THREAD, cached_bytes};

const MAX_BLOCK: usize = PARTITIONED_ROWS.end;
/// The size of a block's table of the `u16` slot at which each bucket starts.
const STARTS_BYTES: usize = (2 * (MAX_BUCKETS + 1)).next_multiple_of(LINE);

/// What a partition stores for each row, and how it then writes the row.
pub trait Payload: Sync {
    /// The sizes of the two fields that are stored for each row.
    fn field_bytes(&self) -> [usize; 2];

    /// Whether a hot row can be written without slowing the writes of its neighbours.
    fn allows_hot_rows(&self) -> bool;

    /// The number of threads that can share the columns of one row.
    fn most_parts(&self) -> usize;

    /// Stores the fields of a block's rows, by calling [`KeyedBlock::partition`].
    ///
    /// # Safety
    /// The block must hold rows of the scatter that this payload was made for.
    unsafe fn store(&self, block: KeyedBlock<'_>);

    /// Writes one task's rows from each block of the round, in order.
    ///
    /// # Safety
    /// This payload must have stored every block of the round.
    unsafe fn write(&self, round: &Round<'_>, task: &Task);
}

/// The writes of one bucket, or of the `part`th of `parts` ranges of its columns.
pub struct Task {
    pub bucket: usize,
    pub part: usize,
    pub parts: usize,
}

/// A block of rows whose offsets and buckets are known.
pub struct KeyedBlock<'a> {
    pub first_row: usize,
    /// The checked `isize` offset of each row.
    pub offsets: Ptr,
    /// The arrays that receive the two fields, each with room for every row of the block.
    pub fields: [Ptr; 2],
    keys: &'a [u16],
    ranks: Ptr,
    starts: Ptr,
}

impl KeyedBlock<'_> {
    /// Stores `fields_of(nth)` in the slot of the block's `nth` row, for each row.
    ///
    /// # Safety
    /// `A` and `B` must have the sizes that the payload declares.
    #[inline(always)]
    pub unsafe fn partition<A: Copy, B: Copy>(
        &self,
        prefetch_source: impl Fn(usize),
        fields_of: impl Fn(usize) -> (A, B),
    ) {
        let (keys, [first, second]) = (Ptr::to(self.keys), self.fields);
        // SAFETY: `partition_block` passes only rows of the block. The remainder changes nothing,
        // but lets the compiler drop the histogram's bounds checks.
        let key_of = move |row: usize| usize::from(unsafe { keys.read::<u16>(row) }) % MAX_BUCKETS;
        // The hardware prefetcher cannot follow stores to so many buckets at once, so the counting
        // pass prefetches everything that the placing pass will touch.
        let prefetch = move |row: usize| {
            first.nth::<A>(row).prefetch_lines(PREFETCH_INTERVAL * size_of::<A>());
            second.nth::<B>(row).prefetch_lines(PREFETCH_INTERVAL * size_of::<B>());
            prefetch_source(row);
        };
        let place = move |slot: usize, (a, b): (A, B)| {
            // SAFETY: `slot` is less than the block's number of rows.
            unsafe { (first.set(slot, a), second.set(slot, b)) };
        };
        // SAFETY: `ranks` has room for a `u16` per row, and `starts` has `STARTS_BYTES` bytes.
        unsafe {
            let slots: [usize; MAX_BUCKETS + 1] =
                partition_block(self.keys.len(), self.ranks, key_of, prefetch, fields_of, place);
            (0..).zip(&slots).for_each(|(key, &slot)| self.starts.set(key, slot as u16));
        }
    }
}

/// The partitioned blocks of one round.
pub struct Round<'a> {
    pub buckets: &'a Buckets,
    rows: Range<usize>,
    block_rows: usize,
    field_bytes: [usize; 2],
    storage: Ptr,
}

impl Round<'_> {
    pub fn rows(&self) -> usize {
        self.rows.len()
    }

    pub fn blocks(&self) -> usize {
        self.rows.len().div_ceil(self.block_rows)
    }

    /// Returns the two fields and the number of a bucket's rows in one block.
    ///
    /// # Safety
    /// The block must have been partitioned, and the bucket must exist.
    #[inline]
    pub unsafe fn bucket_in(&self, block: usize, bucket: usize) -> ([Ptr; 2], usize) {
        self.block(block + 4).0.nth::<u16>(bucket).prefetch();
        let (starts, fields) = self.block(block);
        // SAFETY: the table has an entry for each bucket, and one more after the last bucket.
        let [start, end] = unsafe { starts.nth::<u16>(bucket).read::<[u16; 2]>(0) };
        let field = |nth: usize| fields[nth].add(usize::from(start) * self.field_bytes[nth]);
        ([field(0), field(1)], usize::from(end - start))
    }

    /// Returns a block's table of starts, and its two arrays of fields.
    #[inline]
    fn block(&self, block: usize) -> (Ptr, [Ptr; 2]) {
        let starts = self.storage.add(block * block_bytes(self.block_rows, self.field_bytes));
        let first = starts.add(STARTS_BYTES);
        (starts, [first, first.add(self.block_rows * self.field_bytes[0])])
    }

    /// Locates and partitions one block. Returns false if an index is out of bounds.
    ///
    /// # Safety
    /// `payload` must be for the scatter of `locator`, and no other thread may use the block.
    unsafe fn partition(
        &self,
        block: usize,
        locator: &dyn RowLocator,
        payload: &dyn Payload,
    ) -> bool {
        let first_row = self.rows.start + block * self.block_rows;
        let len = self.block_rows.min(self.rows.end - first_row);
        let mut scratch = HeapScratch::<{ (8 + 2 + 2) * MAX_BLOCK }>::new();
        let offsets = scratch.ptr();
        let keys = offsets.nth::<isize>(MAX_BLOCK);
        let (ranks, (starts, fields)) = (keys.nth::<u16>(MAX_BLOCK), self.block(block));
        // SAFETY: the round's rows end by the locator's count, and the scratch has room for a block.
        if !unsafe { locator.locate(first_row..first_row + len, offsets) } {
            return false;
        }
        crate::runtime::freeze(keys.raw());
        // SAFETY: both ranges lie in this thread's scratch, and are initialized.
        let (located, keys) = unsafe {
            let located = std::slice::from_raw_parts(offsets.span::<isize>(len), len);
            (located, std::slice::from_raw_parts_mut(keys.span::<u16>(len), len))
        };
        self.buckets.classify(located, keys);
        // SAFETY: the caller guarantees the payload.
        unsafe { payload.store(KeyedBlock { first_row, offsets, fields, keys, ranks, starts }) };
        true
    }
}

fn block_bytes(rows: usize, [first, second]: [usize; 2]) -> usize {
    STARTS_BYTES + rows * (first + second)
}

/// Returns whether `rows` rows are expected to touch a good part of a target of `span` bytes, so
/// that bringing each bucket into the cache saves misses.
pub fn is_dense(rows: usize, span: usize, stride: usize) -> bool {
    rows >= span / stride.max(LINE) / 2
}

/// Runs the scatter on all threads. Returns false if an index is out of bounds, having changed
/// nothing unless another thread has changed the indices meanwhile. `input_bytes` is the size of the
/// indices and the values.
///
/// # Safety
/// `locator`, `starts` and `payload` must all be for `plan`.
pub unsafe fn run(
    plan: &IndexPlan<'_>,
    locator: &dyn RowLocator,
    starts: &RowStarts,
    sample: &Sample,
    payload: &dyn Payload,
    input_bytes: usize,
) -> Result<bool> {
    let (count, span) = (locator.count(), starts.offsets.len());
    let tasks = TASKS_PER_THREAD * num_threads();
    let cached_buckets =
        if is_dense(count, span, starts.stride) { 2 * span / cached_bytes() } else { 0 };
    let buckets =
        &Buckets::new(starts, sample, tasks.max(cached_buckets), payload.allows_hot_rows());
    let writes = write_tasks(buckets, sample, payload);

    let block_rows =
        (count / tasks).clamp(PARTITIONED_ROWS.start, MAX_BLOCK).next_multiple_of(LINE);
    let round_rows =
        (ROUND_ROWS_PER_LINE * (span / starts.stride.max(LINE))).max(tasks * block_rows);
    let round_rows = round_rows.min(MAX_ROUND_ROWS).next_multiple_of(block_rows);
    // Two rounds are held in memory at once, so rows that fit in two may as well go in one.
    let round_rows = if count <= 2 * round_rows { count } else { round_rows };
    let (rounds, field_bytes) = (count.div_ceil(round_rows), payload.field_bytes());
    let round_bytes = round_rows.div_ceil(block_rows) * block_bytes(block_rows, field_bytes);
    let storage: Buffer = memory::allocate(rounds.min(2) * round_bytes, false)?;
    let round = |nth: usize| Round {
        buckets,
        rows: count.min(nth * round_rows)..count.min((nth + 1) * round_rows),
        block_rows,
        field_bytes,
        storage: Ptr::start(&storage).add(nth % 2 * round_bytes),
    };

    let in_bounds = AtomicBool::new(true);
    let step = |nth: usize| {
        let (previous, next) = (round(nth.saturating_sub(1)), round(nth));
        let writes = if nth > 0 { &writes[..] } else { &[] };
        run_longest_first(writes.len() + next.blocks(), &|task| match writes.get(task) {
            // SAFETY: the last iteration partitioned every block of the previous round.
            Some(write) => unsafe { payload.write(&previous, write) },
            None => {
                // SAFETY: the caller guarantees the payload, and only this task has this block.
                if !unsafe { next.partition(task - writes.len(), locator, payload) } {
                    in_bounds.store(false, Relaxed);
                }
            }
        });
        in_bounds.load(Relaxed)
    };
    // With one round, every index is checked before anything is written.
    let write = || (0..=rounds).all(step);
    if rounds == 1 { Ok(write()) } else { all_or_nothing(plan, input_bytes, write) }
}

/// Returns the tasks that write one round, heaviest first. A bucket with more than half a thread's
/// share of the rows is split by columns, if its rows are wide.
fn write_tasks(buckets: &Buckets, sample: &Sample, payload: &dyn Payload) -> Vec<Task> {
    let mut tasks = Vec::new();
    for (bucket, load) in buckets.loads.iter().enumerate() {
        let parts = (load * 2 * num_threads()).div_ceil(sample.len());
        let parts = if num_threads() == 1 { 1 } else { parts.clamp(1, payload.most_parts()) };
        tasks.extend((0..parts).map(|part| Task { bucket, part, parts }));
    }
    tasks.sort_by_key(|task| Reverse(buckets.loads[task.bucket] / task.parts));
    tasks
}

/// Runs tasks that are numbered from the longest to the shortest. The pool gives each thread a
/// range of task numbers, so this function deals the tasks to those ranges in turn.
fn run_longest_first(tasks: usize, body: &(dyn Fn(usize) + Sync)) {
    let threads = num_threads().min(tasks);
    let each = tasks.div_ceil(threads);
    pool::run(threads * each, &|number| {
        let task = number % each * threads + number / each;
        if task < tasks {
            body(task);
        }
    });
}
