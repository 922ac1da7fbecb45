//! A stable argsort of byte strings, which sorts by seven bytes at a time from the front.
//!
//! Only the strings that still tie are read further, so the time is bounded by the bytes that tell
//! strings apart. Long ranges of ties use all threads in turn, and the others are shared out.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use raddle_core::{DType, Result, Sort, View};

use super::strings::{CONTINUES, Strings, WORD_BYTES};
use crate::runtime::interrupt::checkpoint;
use crate::runtime::{Ptr, pool};
use crate::tuning::keys::{COMPARED_AHEAD_ROWS, FEW_STRINGS, MAX_PREFIX_BYTES};
use crate::tuning::keys::{MIN_SHARED_STRINGS, STRING_COST};
use crate::{Cpu, num_threads, sort};

/// The positions, in the order so far, of strings that agree in their first `skipped` bytes.
struct Ties {
    positions: Range<usize>,
    skipped: usize,
}

impl Strings<'_> {
    /// Returns the row numbers in ascending order of their strings, as `int64`. Also returns, for
    /// each position in that order, a `bool` that says whether its string differs from the last.
    pub fn argsort(self) -> Result<(View, View)> {
        let len = self.len();
        let order = View::allocate(&Cpu, &[len], DType::Int64)?;
        let is_first = View::allocate(&Cpu, &[len], DType::Bool)?;
        let sorter =
            Sorter { strings: self, order: Ptr::first(&order), is_first: Ptr::first(&is_first) };
        pool::for_ranges(len, size_of::<usize>(), |positions| {
            // SAFETY: both vectors have these positions, and only this task uses them.
            positions.for_each(|at| unsafe {
                sorter.order.set(at, at);
                sorter.is_first.set(at, at == 0);
            });
        });
        let most_shared = (len / (8 * num_threads())).max(MIN_SHARED_STRINGS);
        let mut pending = vec![Ties { positions: 0..len, skipped: 0 }];
        loop {
            let (long, short): (Vec<_>, Vec<_>) =
                pending.drain(..).partition(|ties| ties.positions.len() > most_shared);
            // SAFETY: the ranges of ties are disjoint, and within the vectors.
            unsafe {
                sorter.finish_all(&short)?;
                long.iter().try_for_each(|ties| sorter.split_many(ties, &mut pending))?;
            }
            if pending.is_empty() {
                return Ok((order, is_first));
            }
        }
    }
}

/// Every method requires that both vectors have the positions of its ties, and that nothing else
/// uses those positions meanwhile.
#[derive(Clone, Copy)]
struct Sorter<'a> {
    strings: Strings<'a>,
    order: Ptr,
    is_first: Ptr,
}

impl Sorter<'_> {
    /// Sorts each range completely, on one thread.
    ///
    /// # Safety
    /// See [`Sorter`].
    unsafe fn finish_all(self, all: &[Ties]) -> Result<()> {
        let strings: usize = all.iter().map(|ties| ties.positions.len()).sum();
        pool::try_ranges(all.len(), 4 * STRING_COST * strings / all.len().max(1), |range| {
            let (mut pending, mut scratch) = (Vec::new(), Vec::new());
            for ties in &all[range] {
                pending.push(Ties { positions: ties.positions.clone(), ..*ties });
                while let Some(ties) = pending.pop() {
                    // SAFETY: these ties lie within a range that only this task has.
                    unsafe {
                        match ties.positions.len() <= FEW_STRINGS {
                            true => self.split_few(&ties, &mut scratch, &mut pending),
                            false => self.split_many(&ties, &mut pending)?,
                        }
                    }
                }
            }
            Ok(())
        })
    }

    /// Sorts ties by their next word, and adds those that remain to `pending`.
    ///
    /// # Safety
    /// See [`Sorter`].
    unsafe fn split_few(
        self,
        ties: &Ties,
        scratch: &mut Vec<(u64, usize)>,
        pending: &mut Vec<Ties>,
    ) {
        // SAFETY: the caller guarantees the positions.
        let rows = ties.positions.clone().map(|at| unsafe { self.order.read::<usize>(at) });
        scratch.clear();
        scratch.extend(rows.map(|row| (self.strings.word(row, ties.skipped), row)));
        scratch.sort_unstable();
        // SAFETY: the caller guarantees the positions, and the scratch has an item for each.
        unsafe {
            ties.positions.clone().zip(&*scratch).for_each(|(at, item)| self.order.set(at, item.1));
            self.find_runs(ties, 0..scratch.len(), |nth| scratch[nth].0, pending);
        }
    }

    /// Like [`split_few`](Self::split_few), but with the vector sort, and on all free threads.
    ///
    /// # Safety
    /// See [`Sorter`].
    unsafe fn split_many(self, ties: &Ties, pending: &mut Vec<Ties>) -> Result<()> {
        checkpoint();
        // SAFETY: the requirements are the same.
        let skipped = ties.skipped + unsafe { self.common_prefix(ties) };
        let ties = &Ties { positions: ties.positions.clone(), skipped };
        let (len, order) = (ties.positions.len(), self.order.nth::<usize>(ties.positions.start));
        let vector = || View::allocate(&Cpu, &[len], DType::UInt64);
        let (unsorted, sorted) = (vector()?, vector()?);
        let (words, sorted_words) = (Ptr::first(&unsorted), Ptr::first(&sorted));
        // SAFETY: the order and both vectors have `len` items, and each task has its own range.
        pool::for_ranges(len, STRING_COST, |range| unsafe {
            let row_of = |nth: usize| order.read::<usize>(nth.min(len - 1));
            for nth in range {
                self.strings.prefetch_offset(row_of(nth + 2 * COMPARED_AHEAD_ROWS));
                self.strings.prefetch_bytes(row_of(nth + COMPARED_AHEAD_ROWS), ties.skipped);
                words.set(nth, self.strings.word(row_of(nth), ties.skipped));
            }
        });
        let ranking =
            sort::sort(&Sort { values: &unsorted, descending: false, gives_positions: true })?;
        let moved = Ptr::first(&ranking);
        // SAFETY: as above, and the argsort of private words gives positions below `len`.
        pool::for_ranges(len, STRING_COST, |range| unsafe {
            for nth in range {
                let from = moved.read::<usize>(nth);
                sorted_words.set(nth, words.read::<u64>(from));
                moved.set(nth, order.read::<usize>(from));
            }
        });
        let found = Mutex::new(pending);
        // SAFETY: as above. A task marks only the starts of runs in its own range.
        pool::for_ranges(len, 3 * size_of::<u64>(), |range| unsafe {
            let (first, bytes) = (range.start, range.len() * size_of::<usize>());
            order.nth::<usize>(first).copy_from(moved.nth::<usize>(first), bytes);
            let mut own = Vec::new();
            self.find_runs(ties, range, |nth| sorted_words.read(nth), &mut own);
            found.lock().expect("appending does not panic").append(&mut own);
        });
        Ok(())
    }

    /// Returns how many more bytes all the ties share, which then need no sorting.
    ///
    /// # Safety
    /// See [`Sorter`].
    unsafe fn common_prefix(self, ties: &Ties) -> usize {
        let (len, order) = (ties.positions.len(), self.order.nth::<usize>(ties.positions.start));
        // SAFETY: the caller guarantees the positions.
        let row_of = |nth: usize| unsafe { order.read::<usize>(nth.min(len - 1)) };
        let shared = AtomicUsize::new(MAX_PREFIX_BYTES);
        pool::for_ranges(len, STRING_COST, |mut range| {
            // A prefix of a few bytes is not worth a pass over the strings.
            let own = range.try_fold(shared.load(Relaxed), |most, nth| {
                self.strings.prefetch_offset(row_of(nth + 2 * COMPARED_AHEAD_ROWS));
                self.strings.prefetch_bytes(row_of(nth + COMPARED_AHEAD_ROWS), ties.skipped);
                let common =
                    self.strings.common_bytes([row_of(0), row_of(nth)], ties.skipped, most);
                (common >= WORD_BYTES / 2).then_some(common)
            });
            shared.fetch_min(own.unwrap_or(0), Relaxed);
        });
        shared.into_inner()
    }

    /// Marks each run of equal words that starts within `part` of the sorted ties, and adds it to
    /// `pending` if its strings may still differ.
    ///
    /// # Safety
    /// See [`Sorter`]. Only the positions in `part` are written.
    #[inline(always)]
    unsafe fn find_runs(
        self,
        ties: &Ties,
        part: Range<usize>,
        word_at: impl Fn(usize) -> u64,
        pending: &mut Vec<Ties>,
    ) {
        let (first, len) = (ties.positions.start, ties.positions.len());
        for start in part.filter(|&nth| nth == 0 || word_at(nth - 1) != word_at(nth)) {
            // SAFETY: the caller guarantees the position.
            unsafe { self.is_first.set(first + start, true) };
            let word = word_at(start);
            if word & CONTINUES != 0 {
                let end = (start + 1..len).find(|&nth| word_at(nth) != word).unwrap_or(len);
                if end - start > 1 {
                    let (positions, skipped) =
                        (first + start..first + end, ties.skipped + WORD_BYTES);
                    pending.push(Ties { positions, skipped });
                }
            }
        }
    }
}
