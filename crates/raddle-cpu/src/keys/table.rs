//! One table for all threads, with a slot for each distinct key.
//!
//! A slot is written once and then only read, so threads rarely contend. Which slot a key gets, and
//! which row represents it, depend on the hash and on timing. The caller removes that dependence by
//! sorting the distinct keys.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use raddle_core::{DType, Layout, Result, View};

use super::Keys;
use super::hash::Hasher;
use crate::Cpu;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, memory, pool};
use crate::sort::keys::BLOCK;
use crate::tuning::keys::{INSERTED_AHEAD_ROWS, INSERTED_KEY_COST, hashed_slots};

/// Row numbers and slots are stored as `int32`, and a hashed table has fewer slots than rows.
pub const MAX_ROWS: usize = i32::MAX as usize - MAX_PROBES;
/// A key that finds no slot in this many steps fails the table, which bounds the time for any keys.
/// With the sizes in use, random hashes practically never get that far.
const MAX_PROBES: usize = 256;
const MASK_ROWS: usize = u64::BITS as usize;

/// An assignment of keys to slots, as two vectors of `int32`.
pub struct KeySlots {
    /// The slot of each row.
    pub slots: View,
    /// For each slot, one more than the number of some row that has it, or zero if none does.
    pub owners: View,
}

impl KeySlots {
    fn new(rows: usize, slots: usize) -> Result<Self> {
        let owners = zeros(slots, DType::Int32)?;
        Ok(Self { slots: View::allocate(&Cpu, &[rows], DType::Int32)?, owners })
    }

    fn atomic_owners(&self) -> &[AtomicU32] {
        let len = self.owners.size();
        // SAFETY: the vector is private and aligned, and tasks reach it only through this slice.
        unsafe { std::slice::from_raw_parts(Ptr::first(&self.owners).span(len), len) }
    }
}

fn zeros(len: usize, dtype: DType) -> Result<View> {
    let buffer = memory::allocate_for_scatter(len * dtype.size(), len)?;
    View::new(buffer.into(), Layout::c_order(&[len], dtype.size()), dtype)
}

/// Uses each key's position in `range` as its slot.
pub fn direct(keys: Keys<'_>, range: RangeInclusive<u64>) -> Result<KeySlots> {
    let (least, last) = (*range.start(), range.end() - range.start());
    let result = KeySlots::new(keys.rows, last as usize + 1)?;
    let (slots, owners) = (Ptr::first(&result.slots), result.atomic_owners());
    pool::for_ranges(keys.rows, INSERTED_KEY_COST, |rows| {
        keys.for_blocks(rows, |first, block| {
            for key in &mut *block {
                // Another thread may have changed the key since the range was measured.
                *key = key.wrapping_sub(least).min(last);
                Ptr::to(owners).nth::<u32>(*key as usize).prefetch();
            }
            for (row, &slot) in (first..).zip(&*block) {
                let owner = &owners[slot as usize];
                if owner.load(Relaxed) == 0 {
                    owner.store(row as u32 + 1, Relaxed);
                }
                // SAFETY: there is a slot number for each row, and only this task has this row.
                unsafe { slots.set(row, slot as u32) };
            }
        });
    });
    Ok(result)
}

/// Inserts about `distinct` different keys by linear probing. Returns `None` if a key found no slot.
pub fn hashed(keys: Keys<'_>, hasher: Hasher, distinct: usize) -> Result<Option<KeySlots>> {
    let homes = hashed_slots(distinct).min(MAX_ROWS);
    // The extra slots at the end save probes from wrapping around.
    let len = homes + MAX_PROBES;
    let (result, stored) = (KeySlots::new(keys.rows, len)?, zeros(len, DType::UInt64)?);
    // SAFETY: the vector is private and aligned, and tasks reach it only through this slice.
    let entries = unsafe { std::slice::from_raw_parts(Ptr::first(&stored).span(len), len) };
    let table = Table { entries, owners: result.atomic_owners(), homes: homes as u32, hasher };
    let slots = Ptr::first(&result.slots);
    let is_complete = pool::all_ranges(keys.rows, INSERTED_KEY_COST, |rows| {
        let (mut fits, mut found) = (true, [0; BLOCK + INSERTED_AHEAD_ROWS]);
        keys.for_blocks(rows, |first, block| {
            fits = fits && table.insert_block(first, block, &mut found);
            let found = &found[..block.len()];
            // SAFETY: there is a slot number for each row, and only this task has these rows.
            unsafe { slots.nth::<u32>(first).copy_from(Ptr::to(found), size_of_val(found)) };
        });
        fits
    });
    Ok(is_complete.then_some(result))
}

#[derive(Clone, Copy)]
struct Table<'a> {
    /// Each slot's key, combined with a seed by exclusive or. Zero marks a free slot, so the one key
    /// that equals the seed cannot be stored.
    entries: &'a [AtomicU64],
    owners: &'a [AtomicU32],
    /// The number of slots at which a search can start. [`MAX_PROBES`] more follow them.
    homes: u32,
    hasher: Hasher,
}

impl Table<'_> {
    /// Finds the slots of the rows that start at `first`, and returns whether each row has one.
    ///
    /// No branch could predict which keys are in their first slot, or in the next. So each step
    /// runs without branches, and leaves a mask of the keys that need another.
    #[inline(always)]
    fn insert_block(
        self,
        first: usize,
        keys: &mut [u64],
        slots: &mut [u32; BLOCK + INSERTED_AHEAD_ROWS],
    ) -> bool {
        if !self.find_homes(keys, slots) {
            return false;
        }
        let prefetch = |slot: u32| Ptr::to(self.entries).nth::<u64>(slot as usize).prefetch();
        // SAFETY: every call below passes a home or its successor, and the table has both.
        let entry_at =
            |slot: u32| unsafe { self.entries.get_unchecked(slot as usize) }.load(Relaxed);
        slots[..INSERTED_AHEAD_ROWS].iter().copied().for_each(prefetch);
        let mut masks = [0_u64; BLOCK / MASK_ROWS];
        for (nth, (mask, entries)) in masks.iter_mut().zip(keys.chunks(MASK_ROWS)).enumerate() {
            let slots = &slots[nth * MASK_ROWS..];
            let rows = entries.iter().zip(slots).zip(&slots[INSERTED_AHEAD_ROWS..]);
            let missing = rows.fold(0_u64, |bits, ((&entry, &home), &later)| {
                prefetch(later);
                bits << 1 | u64::from(entry_at(home) != entry)
            });
            *mask = missing.reverse_bits() >> (MASK_ROWS - entries.len());
        }
        for (nth, mask) in masks.iter_mut().enumerate() {
            for bit in set_bits(*mask) {
                let row = nth * MASK_ROWS + bit;
                let is_next = entry_at(slots[row] + 1) == keys[row];
                slots[row] += u32::from(is_next);
                *mask ^= u64::from(is_next) << bit;
            }
        }
        for (nth, &mask) in masks.iter().enumerate() {
            for row in set_bits(mask).map(|bit| nth * MASK_ROWS + bit) {
                let Some(slot) = self.probe(slots[row] as usize, keys[row], first + row) else {
                    return false;
                };
                slots[row] = slot as u32;
            }
        }
        true
    }

    /// Turns keys into entries, and finds where each search starts. Returns whether all can be stored.
    fn find_homes(self, keys: &mut [u64], homes: &mut [u32]) -> bool {
        let (hasher, count) = (self.hasher, self.homes);
        with_simd!(|_| keys.iter_mut().zip(homes).fold(true, |fits, (key, home)| {
            *key ^= hasher.seeds[0];
            *home = hasher.below(count, *key);
            fits & (*key != 0)
        }))
    }

    #[inline(always)]
    fn probe(self, home: usize, entry: u64, row: usize) -> Option<usize> {
        (home..home + MAX_PROBES).find(|&slot| match self.entries[slot].load(Relaxed) {
            0 => match self.entries[slot].compare_exchange(0, entry, Relaxed, Relaxed) {
                Ok(_) => {
                    self.owners[slot].store(row as u32 + 1, Relaxed);
                    true
                }
                Err(other) => other == entry,
            },
            other => other == entry,
        })
    }
}

/// Yields the positions of the set bits, from the lowest.
#[inline(always)]
fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        bit
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vector(len: usize) -> View {
        let view = View::allocate(&Cpu, &[len], DType::UInt64).unwrap();
        // SAFETY: the vector has these elements.
        (0..len).for_each(|nth| unsafe { Ptr::first(&view).set(nth, nth as u64) });
        view
    }

    #[test]
    fn a_table_fails_if_it_is_too_small_or_a_key_equals_the_seed() {
        let (numbers, hasher) =
            (vector(100_000), Hasher { seeds: [1 << 40, 0x1234_5678_9abc_def1] });
        let keys = Keys::new(&numbers);
        assert!(hashed(keys, hasher, 100_000).unwrap().is_some());
        assert!(hashed(keys, hasher, 100).unwrap().is_none());
        assert!(hashed(keys, Hasher { seeds: [77, hasher.seeds[1]] }, 100_000).unwrap().is_none());
    }
}
