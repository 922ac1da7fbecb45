//! `argsort` by one radix pass, for keys that differ in few bits or take few values.

use raddle_core::Result;

use super::{Order, packed};
use crate::partition::RadixPartition;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr};
use crate::sort::keys::KeyReader;
use crate::sort::map_tasks;
use crate::sort::vector::{Spread, pivots, sorter64};
use crate::tuning::sort::{FREQUENT_SAMPLE, MAX_FREQUENT_KEYS, MIN_PARALLEL_KEYS, RADIX_BITS};

/// Sorts keys that differ in few bits. Returns false, and does nothing, for other keys.
///
/// # Safety
/// The row must be as long as `order`.
pub unsafe fn by_bits(keys: KeyReader, spread: Spread, order: &mut [u64]) -> Result<bool> {
    if spread.bits() > RADIX_BITS {
        return Ok(false);
    }
    let last = spread.last_digit();
    let to_buckets = |block: &mut [u64]| {
        // The limit matters only if another thread has changed a key.
        with_simd!(|_| block.iter_mut().for_each(|key| *key = spread.digit(*key).min(last)));
    };
    // SAFETY: the requirements are the same.
    unsafe { distribute(keys, last as usize + 1, &to_buckets, order) }.map(|_| true)
}

/// Sorts keys of which nearly all take one of a few values. Returns false, and does nothing, for
/// other keys.
///
/// # Safety
/// The row must be as long as `order`.
pub unsafe fn by_frequent_keys(keys: KeyReader, order: &mut [u64], threads: usize) -> Result<bool> {
    let len = order.len();
    // SAFETY: the caller guarantees the row.
    let Some(frequent) = (unsafe { FrequentKeys::find(keys, len) }) else { return Ok(false) };
    let to_buckets =
        |block: &mut [u64]| block.iter_mut().for_each(|key| *key = frequent.bucket(*key));
    // SAFETY: the requirements are the same.
    let starts = unsafe { distribute(keys, 2 * frequent.keys.len() + 1, &to_buckets, order) }?;
    let rare = starts.chunks(2).map(|bucket| bucket[0]..bucket[1]).filter(|range| range.len() > 1);
    let (long, short): (Vec<_>, Vec<_>) = rare.partition(|range| range.len() >= MIN_PARALLEL_KEYS);
    let order = Order(Ptr::to_mut(order));
    let sort = |range: &std::ops::Range<usize>, threads| {
        // SAFETY: the buckets are disjoint, and within `order`.
        let positions = unsafe { order.slice(range.clone()) };
        // A slot was never written if another thread changed a key between the two passes.
        positions.iter_mut().for_each(|position| *position = (*position).min(len as u64 - 1));
        // SAFETY: the positions are less than `len`.
        unsafe { packed::sort_positions(keys, len, positions, threads) }
    };
    map_tasks(short.len(), |nth| sort(&short[nth], 1)).into_iter().collect::<Result<()>>()?;
    long.iter().try_for_each(|range| sort(range, threads)).map(|()| true)
}

/// Orders the positions stably by bucket, and returns where each bucket starts. `to_buckets`
/// replaces keys by numbers less than `buckets`.
///
/// # Safety
/// The row must be as long as `order`.
unsafe fn distribute(
    keys: KeyReader,
    buckets: usize,
    to_buckets: &(dyn Fn(&mut [u64]) + Sync),
    order: &mut [u64],
) -> Result<Vec<usize>> {
    let (len, order) = (order.len(), Ptr::to_mut(order));
    // SAFETY: each range is within the row.
    let partition = RadixPartition::count_ranges(len, buckets, &|range, counts| unsafe {
        keys.for_blocks(range, |_, block| {
            to_buckets(block);
            block.iter().for_each(|&bucket| counts[bucket as usize] += 1);
        });
    })?;
    // SAFETY: each range is within the row, and each slot within `order`.
    Ok(partition.place_ranges(&|range, next_slots| unsafe {
        let (order, last) = (order, len - 1);
        keys.for_blocks(range, |first, block| {
            to_buckets(block);
            // Taking all the slots first lets the stores below run without waiting for any load.
            for item in block.iter_mut() {
                let next = &mut next_slots[*item as usize];
                (*item, *next) = (*next as u64, *next + 1);
            }
            for (nth, &slot) in block.iter().enumerate() {
                let slot = order.nth::<usize>(last.min(slot as usize));
                slot.add(LINE).prefetch();
                slot.set(0, first + nth);
            }
        });
    }))
}

/// The distinct keys of a sample. Each has an odd bucket, and the even buckets take the keys
/// between them.
struct FrequentKeys {
    keys: Vec<u64>,
    /// A hash table of indices into `keys`. A key that loses its slot is found by binary search.
    slots: Vec<u16>,
    shift: u32,
}

impl FrequentKeys {
    /// # Safety
    /// The row must have `len` elements.
    unsafe fn find(row: KeyReader, len: usize) -> Option<Self> {
        let sorted_sample = |count: usize| -> Vec<u64> {
            // SAFETY: a sample's position is less than `len`.
            let key = |nth| unsafe { row.at(pivots::position(nth, count, len)) };
            let mut signed: Vec<_> = (0..count).map(|nth| key(nth) as i64 ^ i64::MIN).collect();
            sorter64().sort_range(&mut signed, 0..count);
            signed.into_iter().map(|key| (key ^ i64::MIN) as u64).collect()
        };
        let count = FREQUENT_SAMPLE.min(len / 16);
        // If a small sample has no duplicates, the row almost surely has too many distinct keys.
        if sorted_sample(count / 8).is_sorted_by(|a, b| a < b) {
            return None;
        }
        let mut sample = sorted_sample(count);
        // The share of keys that were seen once estimates the share of the row that was not seen.
        let seen_once = sample.chunk_by(|a, b| a == b).filter(|run| run.len() == 1).count();
        sample.dedup();
        if seen_once > count / 16 || sample.len() > MAX_FREQUENT_KEYS {
            return None;
        }
        let slots = vec![0; (32 * sample.len()).next_power_of_two().max(1 << 10)];
        let mut found = Self { keys: sample, shift: 64 - slots.len().ilog2(), slots };
        for index in 0..found.keys.len() {
            let slot = found.slot(found.keys[index]);
            found.slots[slot] = index as u16;
        }
        Some(found)
    }

    #[inline(always)]
    fn slot(&self, key: u64) -> usize {
        ((key ^ key >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> self.shift) as usize
    }

    #[inline(always)]
    fn bucket(&self, key: u64) -> u64 {
        let index = usize::from(self.slots[self.slot(key)]);
        let found = if self.keys[index] == key { Ok(index) } else { self.keys.binary_search(&key) };
        found.map_or_else(|index| 2 * index, |index| 2 * index + 1) as u64
    }
}
