//! Counts the distinct values of each segment, with a hash table. If a long segment has too many for
//! the cache, flags count values that are close together, and a sort counts any others.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use raddle_core::{DType, Result, SegmentPlan, View};

use super::key_set::{KeySet, first_slot};
use super::schedule::{Batch, Limits, first_element, for_segments, with_integers};
use super::sorted::sort_long;
use crate::Cpu;
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::sort::keys::{KeyMap, KeyReader};
use crate::sort::vector::Spread;
use crate::sort::{map_tasks, share, with_key};
use crate::tuning::sort::{
    BATCH_KEYS, FLAGS_PER_KEY, MAX_HASHED_KEYS, MAX_SLOTS, SLOTS_PER_KEY, tasks_for,
};

pub fn count_distinct(values: &View, segments: &SegmentPlan) -> Result<View> {
    let (from, dtype) = (first_element(values, segments), values.dtype());
    let out = View::allocate(&Cpu, &[segments.count()], DType::Int64)?;
    let (keys, to) = (KeyReader::new(from, KeyMap::new(dtype, false)), Ptr::first(&out));
    // SAFETY: the values have the segments' rows, and each call writes the counts of its own segments.
    unsafe {
        let store = |number: usize, count: usize| to.set(number, count as i64);
        for_segments(
            segments,
            Limits { segment: MAX_SLOTS / 8, batch: BATCH_KEYS },
            &|batch| {
                with_integers(BATCH_KEYS, |block| {
                    keys.read(batch.rows().start, &mut block[..batch.rows().len()]);
                    count_by_hashing(
                        (&*block).try_into().expect("it has that length"),
                        batch,
                        store,
                    )
                })
            },
            &|long| {
                let (first, len) = (from.add(long.rows.start * dtype.size()), long.rows.len());
                count_long(first, dtype, len, long.threads).map(|count| store(long.number, count))
            },
        )?;
    }
    Ok(out)
}

/// A slot holds one more than the row of a key. Rows before the current segment count as free
/// slots, so the table is cleared only once for the batch.
fn count_by_hashing(
    keys: &[u64; BATCH_KEYS],
    batch: Batch<'_>,
    store: impl Fn(usize, usize),
) -> Result<()> {
    let longest = batch.segments().map(|(_, rows)| rows.len()).fold(1, usize::max);
    let slots = (SLOTS_PER_KEY * longest).next_power_of_two().min(MAX_SLOTS);
    let shift = 64 - slots.ilog2();
    with_integers(MAX_SLOTS, |table: &mut [u16]| {
        let table: &mut [u16; MAX_SLOTS] = table.try_into().expect("it has that length");
        table[..slots].fill(0);
        for (number, rows) in batch.segments() {
            let mut count = 0;
            for row in rows.clone() {
                let key = keys[row % BATCH_KEYS];
                let mut slot = first_slot(key, shift);
                loop {
                    let entry = usize::from(table[slot % MAX_SLOTS]);
                    let is_free = entry <= rows.start;
                    // New and repeated keys take the same branch, which only a collision leaves.
                    let other =
                        std::hint::select_unpredictable(is_free, row, entry.wrapping_sub(1));
                    if keys[other % BATCH_KEYS] == key {
                        table[slot % MAX_SLOTS] = row as u16 + 1;
                        count += usize::from(is_free);
                        break;
                    }
                    slot = (slot + 1) & (slots - 1);
                }
            }
            store(number, count);
        }
        Ok(())
    })
}

/// # Safety
/// `from` must have `len` elements of `dtype`, and at least one.
unsafe fn count_long(from: Ptr, dtype: DType, len: usize, threads: usize) -> Result<usize> {
    let (map, tasks) = (KeyMap::new(dtype, false), tasks_for(len, threads));
    let keys = KeyReader::new(from, map);
    // SAFETY: each task's share is within the list, and the scratch is private and as long.
    unsafe {
        if let Some(count) = count_few(keys, len, threads)? {
            return Ok(count);
        }
        let spreads = map_tasks(tasks, |task| {
            let mut spread = Spread::EMPTY;
            keys.for_blocks(share(task, tasks, len), |_, block| {
                spread = spread.join(with_simd!(|_| Spread::of(block)));
            });
            spread
        });
        let spread = spreads.into_iter().fold(Spread::EMPTY, Spread::join);
        if spread.last_digit() < FLAGS_PER_KEY * len as u64 {
            return count_by_flags(keys, len, spread, threads);
        }

        let scratch = ThreadScratch::new(len * dtype.size())?;
        with_key!(dtype.size(), K => sort_long::<K>(map.codec(), from, scratch.ptr(), len, threads))?;
        let sorted = KeyReader::new(scratch.ptr(), map);
        let changes = map_tasks(tasks, |task| {
            let (rows, mut changes) = (share(task, tasks, len), 0);
            let mut previous = sorted.at(rows.start.saturating_sub(1));
            sorted.for_blocks(rows, |_, block| {
                let block = &*block;
                changes += usize::from(block[0] != previous);
                changes += with_simd!(|_| {
                    let mut changes = 0;
                    for nth in 1..block.len() {
                        changes += usize::from(block[nth - 1] != block[nth]);
                    }
                    changes
                });
                previous = block[block.len() - 1];
            });
            changes
        });
        Ok(1 + changes.into_iter().sum::<usize>())
    }
}

/// # Safety
/// The row must have `len` keys.
unsafe fn count_by_flags(
    keys: KeyReader,
    len: usize,
    spread: Spread,
    threads: usize,
) -> Result<usize> {
    let (size, tasks) = (spread.last_digit() as usize + 1, tasks_for(len, threads));
    let scratch = ThreadScratch::new(size)?;
    // SAFETY: the scratch is private and has `size` bytes. In each step, the tasks either take
    // disjoint parts of it, or use only atomics.
    unsafe {
        let part = |task: usize| {
            let part = share(task, tasks, size);
            let first = scratch.ptr().add(part.start).span::<u8>(part.len());
            std::slice::from_raw_parts_mut(first, part.len())
        };
        map_tasks(tasks, |task| part(task).fill(0));
        let flags = std::slice::from_raw_parts(scratch.ptr().span::<AtomicU8>(size), size);
        map_tasks(tasks, |task| {
            keys.for_blocks(share(task, tasks, len), |_, block| {
                // A key is out of range only if another thread has changed it.
                for flag in block.iter().filter_map(|&key| flags.get(spread.digit(key) as usize)) {
                    // Storing to a flag that is set would take its cache line from the other threads.
                    if threads == 1 || flag.load(Relaxed) == 0 {
                        flag.store(1, Relaxed);
                    }
                }
            });
        });
        let count = |task| part(task).iter().map(|&flag| usize::from(flag)).sum::<usize>();
        Ok(map_tasks(tasks, count).into_iter().sum())
    }
}

/// Returns `None` if more than [`MAX_HASHED_KEYS`] keys are distinct, or seem to be.
///
/// # Safety
/// The row must have `len` keys, and at least one.
unsafe fn count_few(keys: KeyReader, len: usize, threads: usize) -> Result<Option<usize>> {
    // SAFETY: every range below is within the row, and not empty.
    unsafe {
        // Among so few distinct keys, a random sample of this size would have about 32 repeats.
        let sample = 8 * MAX_HASHED_KEYS.isqrt();
        if len > MAX_HASHED_KEYS
            && with_set_of(keys, 0..sample, |set| set.count())?
                .is_none_or(|count| count + 16 > sample)
        {
            return Ok(None);
        }
        // One thread merges the tasks' sets, so each task must have many more keys than a set can.
        let tasks = tasks_for(len, threads).min(len / (8 * MAX_HASHED_KEYS));
        if tasks <= 1 {
            return with_set_of(keys, 0..len, |set| set.count());
        }
        let sets = map_tasks(tasks, |task| {
            with_set_of(keys, share(task, tasks, len), |set| set.members())
        });
        let Some(sets) = sets.into_iter().collect::<Result<Option<Vec<_>>>>()? else {
            return Ok(None);
        };
        KeySet::with(sets[0][0], len, |mut all| {
            sets.iter().for_each(|members| all.insert(members));
            all.count()
        })
    }
}

/// Inserts the keys of `rows` into a new set, and returns what `read` finds in it.
///
/// # Safety
/// The row must have these keys, and at least one.
unsafe fn with_set_of<R>(
    keys: KeyReader,
    rows: Range<usize>,
    read: impl FnOnce(&KeySet<'_>) -> R,
) -> Result<R> {
    // SAFETY: the caller guarantees the keys.
    unsafe {
        KeySet::with(keys.at(rows.start), rows.len(), |mut set| {
            for first in rows.clone().step_by(BATCH_KEYS) {
                if set.count().is_some() {
                    keys.for_blocks(first..rows.end.min(first + BATCH_KEYS), |_, own| {
                        set.insert(own)
                    });
                }
            }
            read(&set)
        })
    }
}
