//! A stable partition of a whole array on all threads, which is one pass of a radix sort.
//!
//! Each task counts the keys of one range of rows. A prefix sum over those histograms gives each
//! task its own slots for each key, so the tasks then place their rows independently. The result
//! does not depend on the number of tasks.

use std::ops::Range;

use raddle_core::{Buffer, Result};

use super::counting::{histogram, place};
use crate::num_threads;
use crate::runtime::{LINE, Ptr, memory, pool};
use crate::tuning::selection::{MAX_RADIX_TASK_ROWS, MIN_RADIX_TASK_ROWS};
use crate::tuning::selection::{MIN_RADIX_TASK_ROWS_PER_KEY, TASKS_PER_THREAD};

/// The counted keys of the rows `0..rows`. A row's *slot* is its position once all rows are ordered
/// stably by key.
pub struct RadixPartition {
    rows: usize,
    tasks: usize,
    /// For each task and key, the number of rows with that key in earlier tasks.
    histograms: Buffer,
    starts: Vec<usize>,
}

impl RadixPartition {
    /// Counts the keys of all rows. `keys` should be a few thousand at most, and this function
    /// panics if `key_of` returns `keys` or more.
    #[inline]
    pub fn count(
        rows: usize,
        keys: usize,
        key_of: impl Fn(usize) -> usize + Copy + Sync,
    ) -> Result<Self> {
        Self::count_ranges(rows, keys, &|rows, counts| histogram(counts, rows, key_of, |_, _| {}))
    }

    /// Like [`count`](Self::count), but `count_range(rows, counts)` adds the keys of a range of
    /// rows to `counts`, so that the caller can gather other facts in the same pass.
    pub fn count_ranges(
        rows: usize,
        keys: usize,
        count_range: &(dyn Fn(Range<usize>, &mut [usize]) + Sync),
    ) -> Result<Self> {
        let most_tasks = if num_threads() == 1 { 1 } else { TASKS_PER_THREAD * num_threads() };
        let tasks = (rows / MIN_RADIX_TASK_ROWS.max(keys * MIN_RADIX_TASK_ROWS_PER_KEY))
            .clamp(1, most_tasks);
        // Whole rounds of tasks keep every thread busy to the end.
        let tasks = if tasks > num_threads() { tasks - tasks % num_threads() } else { tasks };
        let tasks = tasks.max(rows.div_ceil(MAX_RADIX_TASK_ROWS));
        let histograms = memory::allocate(tasks * histogram_bytes(keys), false)?;
        let mut partition = Self { rows, tasks, histograms, starts: vec![0; keys + 1] };
        pool::run(tasks, &|task| {
            // SAFETY: only this task uses this histogram.
            let counts = unsafe { &mut *partition.histogram(task, 0..keys) };
            counts.fill(0);
            count_range(partition.rows_of(task), counts);
        });
        partition.sum_histograms();
        Ok(partition)
    }

    /// Returns the first slot of each key, followed by the number of rows.
    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    /// Calls `store(slot, item)` for each row, on all threads, where `item_of(row)` returns the
    /// row's key and item. Returns the [`starts`](Self::starts).
    ///
    /// A slot is always less than the number of rows. If a key has changed since it was counted,
    /// some slots are stored twice and others never, so no address may depend on an unchecked item
    /// unless the keys are in private memory.
    #[inline]
    pub fn place<T>(
        self,
        item_of: impl Fn(usize) -> (usize, T) + Copy + Sync,
        store: impl Fn(usize, T) + Copy + Sync,
    ) -> Vec<usize> {
        let last = self.rows.saturating_sub(1);
        let store = move |slot: usize, item| store(slot.min(last), item);
        self.place_ranges(&|rows, next_slots| place(next_slots, rows, item_of, store))
    }

    /// Like [`place`](Self::place), but `place_range(rows, next_slots)` places a range of rows
    /// itself. `next_slots` has the range's first slot for each key.
    pub fn place_ranges(
        self,
        place_range: &(dyn Fn(Range<usize>, &mut [usize]) + Sync),
    ) -> Vec<usize> {
        pool::run(self.tasks, &|task| {
            // SAFETY: only this task uses this histogram.
            let next_slots = unsafe { &mut *self.histogram(task, 0..self.keys()) };
            next_slots.iter_mut().zip(&self.starts).for_each(|(slot, start)| *slot += start);
            place_range(self.rows_of(task), next_slots);
        });
        self.starts
    }

    /// Replaces each count with the sum of the earlier tasks' counts, and fills in `starts`.
    fn sum_histograms(&mut self) {
        let totals = Ptr::to_mut(&mut self.starts).nth::<usize>(1);
        pool::for_ranges(self.keys(), 4 * size_of::<usize>() * self.tasks, |keys| {
            let first = totals.nth::<usize>(keys.start).span(keys.len());
            // SAFETY: only this task uses the totals of these keys.
            let totals = unsafe { std::slice::from_raw_parts_mut::<usize>(first, keys.len()) };
            for task in 0..self.tasks {
                // SAFETY: only this task uses the counts of these keys.
                let counts = unsafe { &mut *self.histogram(task, keys.clone()) };
                for (count, total) in counts.iter_mut().zip(&mut *totals) {
                    *total += std::mem::replace(count, *total);
                }
            }
        });
        let mut slot = 0;
        for start in &mut self.starts {
            slot += *start;
            *start = slot;
        }
        assert!(slot == self.rows, "every row must be counted once");
    }

    fn keys(&self) -> usize {
        self.starts.len() - 1
    }

    fn rows_of(&self, task: usize) -> Range<usize> {
        let each = self.rows.div_ceil(self.tasks);
        self.rows.min(task * each)..self.rows.min((task + 1) * each)
    }

    /// Returns a part of one task's histogram. Memory from `allocate` counts as initialized.
    fn histogram(&self, task: usize, keys: Range<usize>) -> *mut [usize] {
        let start = Ptr::start(&self.histograms).add(task * histogram_bytes(self.keys()));
        let first = start.nth::<usize>(keys.start).span(keys.len());
        std::ptr::slice_from_raw_parts_mut(first, keys.len())
    }
}

/// The padding keeps two tasks' counters out of adjacent cache lines, which are fetched in pairs.
fn histogram_bytes(keys: usize) -> usize {
    (size_of::<usize>() * keys).next_multiple_of(LINE) + 2 * LINE
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_partition_matches_a_stable_sort() {
        for (rows, keys) in [(0, 1), (1, 3), (7, 3), (100_003, 2), (300_001, 1000)] {
            let key_of = move |row: usize| row * row / 7 % keys;
            let mut expected: Vec<_> = (0..rows).collect();
            expected.sort_by_key(|&row| key_of(row));

            let mut order = vec![usize::MAX; rows];
            let slots = Ptr::to_mut(&mut order);
            // SAFETY: a slot is less than the number of rows.
            let store = move |slot, row: usize| unsafe { slots.set(slot, row) };
            let partition = RadixPartition::count(rows, keys, key_of).unwrap();
            let starts = partition.place(move |row| (key_of(row), row), store);
            assert_eq!(order, expected);
            let start_of = |key| expected.partition_point(|&row| key_of(row) < key);
            assert!(starts.into_iter().eq((0..=keys).map(start_of)));
        }
    }
}
