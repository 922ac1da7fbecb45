//! The general `argsort`: packs each key with its position into a word, and sorts the words.
//!
//! If the keys are too wide, each run of words with equal leading bits is then sorted in the same
//! way, by the bits that are left.

use std::ops::Range;

use raddle_core::Result;

use super::Order;
use super::list::{LIST_PADDING, MAX_SHORT, argsort_list};
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::sort::keys::{BLOCK, KeyReader};
use crate::sort::vector::{Codec, Key, Packing, Sorter, Spread, sorter32, sorter64};
use crate::sort::{map_tasks, parallel, partition_point, share};
use crate::tuning::sort::{MIN_PARALLEL_KEYS, tasks_for};

/// Each pass settles at least 16 bits of the keys. More passes would be needed only if another
/// thread kept changing the keys.
const MAX_PASSES: u32 = 4;

/// Calls `body(first, keys)` for each block of `range`. The keys are those at the `positions`, or
/// at the indices themselves.
///
/// # Safety
/// The row must have those positions, and no other thread may write this range of `positions`.
#[inline(always)]
unsafe fn for_blocks(
    keys: KeyReader,
    positions: Option<Order>,
    range: Range<usize>,
    mut body: impl FnMut(usize, &[u64]),
) {
    let mut block = [0; BLOCK];
    for first in range.clone().step_by(BLOCK) {
        let block = &mut block[..BLOCK.min(range.end - first)];
        // SAFETY: the block is within the caller's range.
        unsafe {
            match positions {
                Some(order) => {
                    keys.gather(order.slice(first..first + block.len()), u64::MAX, block)
                }
                None => keys.read(first, block),
            }
        }
        body(first, block);
    }
}

/// # Safety
/// As for [`for_blocks`], with the range `0..len`.
pub unsafe fn spread_of(
    keys: KeyReader,
    positions: Option<Order>,
    len: usize,
    threads: usize,
) -> Spread {
    let tasks = tasks_for(len, threads);
    let spreads = map_tasks(tasks, |task| {
        let mut spread = Spread::EMPTY;
        let add = |_, block: &[u64]| spread = spread.join(with_simd!(|_| Spread::of(block)));
        // SAFETY: the tasks' ranges are disjoint, and within the caller's.
        unsafe { for_blocks(keys, positions, share(task, tasks, len), add) };
        spread
    });
    spreads.into_iter().fold(Spread::EMPTY, Spread::join)
}

/// Fills `order` with the positions that sort a whole row, whose keys have this `spread`.
///
/// # Safety
/// The row must be as long as `order`.
pub unsafe fn sort_row(
    keys: KeyReader,
    spread: Spread,
    order: &mut [u64],
    threads: usize,
) -> Result<()> {
    // SAFETY: the requirements are the same.
    unsafe {
        Pass { keys, last_position: order.len() - 1, threads, passes_left: MAX_PASSES }
            .sort(spread, order, true)
    }
}

/// Stably sorts ascending positions by their keys.
///
/// # Safety
/// The row must have `row_len` elements, and the positions must be less than that.
pub unsafe fn sort_positions(
    keys: KeyReader,
    row_len: usize,
    positions: &mut [u64],
    threads: usize,
) -> Result<()> {
    // SAFETY: the requirements are the same.
    unsafe {
        Pass { keys, last_position: row_len - 1, threads, passes_left: MAX_PASSES }
            .sort_positions(positions)
    }
}

#[derive(Clone, Copy)]
struct Pass {
    keys: KeyReader,
    last_position: usize,
    threads: usize,
    passes_left: u32,
}

impl Pass {
    /// # Safety
    /// The row must have the positions.
    unsafe fn sort_positions(self, positions: &mut [u64]) -> Result<()> {
        let len = positions.len();
        if len < 2 || self.passes_left == 0 {
            return Ok(());
        }
        if len > MAX_SHORT {
            // SAFETY: the caller guarantees the positions.
            return unsafe {
                let spread =
                    spread_of(self.keys, Some(Order(Ptr::to_mut(positions))), len, self.threads);
                if spread.bits() == 0 { Ok(()) } else { self.sort(spread, positions, false) }
            };
        }
        let scratch = ThreadScratch::new(8 * (2 * len + LIST_PADDING))?;
        // SAFETY: the scratch is private and has this many words.
        let (order, keys) =
            unsafe { Order(scratch.ptr()).slice(0..2 * len + LIST_PADDING) }.split_at_mut(len);
        // SAFETY: the caller guarantees the positions.
        unsafe { self.keys.gather(positions, u64::MAX, &mut keys[..len]) };
        argsort_list(keys, order, 0..len);
        order.iter_mut().for_each(|index| *index = positions[*index as usize]);
        positions.copy_from_slice(order);
        Ok(())
    }

    /// Sorts the positions in `order`, or fills it from the whole row if `is_whole_row`.
    ///
    /// # Safety
    /// The row must have the positions.
    unsafe fn sort(self, spread: Spread, order: &mut [u64], is_whole_row: bool) -> Result<()> {
        let len = order.len();
        let (order, last) = (Order(Ptr::to_mut(order)), self.last_position);
        let (narrow, wide) = (Packing::new::<i32>(spread, last), Packing::new::<i64>(spread, last));
        let positions = (!is_whole_row).then_some(order);
        // SAFETY: each array of words is private, and has `len` words.
        unsafe {
            if narrow.is_exact && last < 1 << 31 {
                let scratch = ThreadScratch::new(4 * len)?;
                self.sort_words(sorter32(), narrow, positions, scratch.ptr(), len);
                unpack::<i32>(narrow, scratch.ptr(), order, len);
            } else {
                self.sort_words(sorter64(), wide, positions, order.0, len);
                match wide.is_exact {
                    true => unpack::<i64>(wide, order.0, order, len),
                    false => self.break_ties(wide, order, len)?,
                }
            }
        }
        Ok(())
    }

    /// Fills `words` and sorts them.
    ///
    /// # Safety
    /// As for [`for_blocks`]. `words` must be private and have `len` words, and may be `positions`.
    unsafe fn sort_words<W: Key>(
        self,
        sorter: &dyn Sorter<W>,
        packing: Packing,
        positions: Option<Order>,
        words: Ptr,
        len: usize,
    ) {
        // SAFETY: the tasks' ranges are disjoint, and within the caller's.
        pool::for_ranges(len, 24, |range| unsafe {
            for_blocks(self.keys, positions, range, |first, keys| {
                with_simd!(|_| for (nth, &key) in keys.iter().enumerate() {
                    let at = first + nth;
                    words.set::<W>(
                        at,
                        packing.word(key, positions.map_or(at as u64, |order| order.0.read(at))),
                    );
                });
            });
        });
        // SAFETY: the caller guarantees the words.
        unsafe {
            if self.threads > 1 && len >= MIN_PARALLEL_KEYS {
                parallel::sort_parts(
                    sorter,
                    Codec::IDENTITY,
                    None,
                    words,
                    std::iter::once(0..len),
                    self.threads,
                );
            } else {
                sorter.sort_keys(&Codec::IDENTITY, words, len);
            }
        }
    }

    /// Replaces sorted words by their positions, and sorts the runs whose leading bits tie.
    ///
    /// # Safety
    /// `order` must have `len` words, and the row must have their positions.
    unsafe fn break_ties(self, packing: Packing, order: Order, len: usize) -> Result<()> {
        let next = Self { passes_left: self.passes_left - 1, ..self };
        let tasks = tasks_for(len, self.threads);
        // SAFETY: every call below passes an index less than `len`.
        let ties =
            |a: usize, b: usize| unsafe { packing.ties::<i64>(order.0.read(a), order.0.read(b)) };
        // A task gets whole runs, but a run that is longer than a task's share gets all threads.
        let (mut pieces, mut long_runs, mut start) = (Vec::new(), Vec::new(), 0);
        for cut in (1..tasks).map(|task| share(task, tasks, len).start) {
            if cut > start {
                let reach = if ties(cut - 1, cut) { len } else { 0 };
                let first =
                    partition_point(start.max(cut.saturating_sub(reach))..cut, |at| !ties(at, cut));
                let end = partition_point(cut..len.min(cut + reach), |at| ties(at, cut));
                let is_long = end - first > len / tasks;
                pieces.push(start..if is_long { first } else { end });
                long_runs.extend(is_long.then_some(first..end));
                start = end;
            }
        }
        pieces.push(start..len);
        // SAFETY: the pieces and the long runs are disjoint, and within the words.
        unsafe {
            let alone = Self { threads: 1, ..next };
            let results = map_tasks(pieces.len(), |nth| {
                alone.break_ties_in(packing, order.slice(pieces[nth].clone()))
            });
            results.into_iter().collect::<Result<()>>()?;
            long_runs.into_iter().try_for_each(|run| {
                let words = order.0.nth::<u64>(run.start);
                unpack::<i64>(packing, words, Order(words), run.len());
                next.sort_positions(order.slice(run))
            })
        }
    }

    /// Like [`break_ties`](Self::break_ties), on one thread. Tied keys are usually equal, so a run
    /// is sorted only once two of its keys are seen to descend.
    ///
    /// # Safety
    /// The row must have the words' positions.
    unsafe fn break_ties_in(self, packing: Packing, words: &mut [u64]) -> Result<()> {
        let (mask, mut keys) = (packing.position_mask(), vec![0; BLOCK]);
        let to_positions =
            |words: &mut [u64]| with_simd!(|_| words.iter_mut().for_each(|word| *word &= mask));
        // The words before `settled` have become positions.
        let (mut first, mut settled) = (0, 0);
        while first + 1 < words.len() {
            let block = first..words.len().min(first + BLOCK);
            let (own, keys) = (&words[block.clone()], &mut keys[..block.len()]);
            first = block.end - 1;
            if !with_simd!(|_| own
                .iter()
                .zip(&own[1..])
                .fold(false, |found, (a, b)| found | (a ^ b <= mask)))
            {
                to_positions(&mut words[settled..first]);
                settled = first;
                continue;
            }
            // SAFETY: the caller guarantees the positions.
            unsafe { self.keys.gather(own, mask, keys) };
            if keys.is_sorted() {
                continue;
            }
            for (nth, pair) in keys.windows(2).enumerate() {
                let at = block.start + nth;
                if pair[0] > pair[1] && at >= settled {
                    let word = words[at];
                    let tied = |other: &&u64| **other ^ word <= mask;
                    let start = at - words[settled..at].iter().rev().take_while(tied).count();
                    let end = at + words[at..].iter().take_while(tied).count();
                    to_positions(&mut words[settled..end]);
                    // SAFETY: the caller guarantees the positions.
                    unsafe { self.sort_positions(&mut words[start..end]) }?;
                    (settled, first) = (end, first.max(end));
                }
            }
        }
        to_positions(&mut words[settled..]);
        Ok(())
    }
}

/// Writes the position of each word to `order`.
///
/// # Safety
/// Both arrays must be private and have `len` items. They may be the same array.
unsafe fn unpack<W: Key>(packing: Packing, words: Ptr, order: Order, len: usize) {
    let is_in_place = words == order.0;
    // SAFETY: the tasks' ranges are disjoint, and within both arrays.
    pool::for_ranges(len, 16, |range| unsafe {
        let (positions, mask) = (order.slice(range.clone()), packing.position_mask());
        with_simd!(|_| if is_in_place {
            positions.iter_mut().for_each(|word| *word &= mask);
        } else {
            for (position, nth) in positions.iter_mut().zip(range) {
                *position = packing.position::<W>(words.read(nth));
            }
        });
    });
}
