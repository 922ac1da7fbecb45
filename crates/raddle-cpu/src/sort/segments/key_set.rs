//! A small hash set of keys, which gives up rather than outgrow the cache.

use std::hint::select_unpredictable;

use raddle_core::Result;

use super::schedule::with_integers;
use crate::tuning::sort::{MAX_HASHED_KEYS, SLOTS_PER_HASHED_KEY};

/// Fibonacci hashing, which spreads nearby keys evenly over `2^(64 - shift)` slots.
#[inline(always)]
pub fn first_slot(key: u64, shift: u32) -> usize {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> shift) as usize
}

/// A hash set with linear probing.
pub struct KeySet<'a> {
    slots: &'a mut [u64],
    /// The first member. It is in no slot, so it marks those that are free.
    first: u64,
    len: usize,
    has_given_up: bool,
}

impl KeySet<'_> {
    /// Calls `body` with a set of only `first`, into which it may insert up to `keys` keys.
    pub fn with<R>(first: u64, keys: usize, body: impl FnOnce(KeySet<'_>) -> R) -> Result<R> {
        let size = (SLOTS_PER_HASHED_KEY * keys.min(MAX_HASHED_KEYS)).next_power_of_two();
        with_integers(size, |slots| {
            slots.fill(first);
            Ok(body(KeySet { slots, first, len: 1, has_given_up: false }))
        })
    }

    /// The number of members, or `None` after too many members or collisions.
    pub fn count(&self) -> Option<usize> {
        (!self.has_given_up).then_some(self.len)
    }

    pub fn members(&self) -> Option<Vec<u64>> {
        let others = self.slots.iter().copied().filter(|&key| key != self.first);
        self.count().map(|_| others.chain([self.first]).collect())
    }

    /// Inserts at most [`MAX_HASHED_KEYS`] keys.
    pub fn insert(&mut self, keys: &[u64]) {
        if self.has_given_up {
            return;
        }
        let (slots, free, mut len) = (&mut *self.slots, self.first, self.len);
        let mask = slots.len() - 1;
        let mut collisions_left = 4 * keys.len() + 64;
        for &key in keys {
            let mut slot = first_slot(key, mask.leading_zeros()) & mask;
            // New and repeated keys take the same branch, which only a collision leaves.
            while select_unpredictable(slots[slot] == free, key, slots[slot]) != key {
                if collisions_left == 0 {
                    self.has_given_up = true;
                    return;
                }
                (slot, collisions_left) = ((slot + 1) & mask, collisions_left - 1);
            }
            len += usize::from(slots[slot] != key);
            slots[slot] = key;
        }
        (self.len, self.has_given_up) = (len, len > MAX_HASHED_KEYS);
    }
}
