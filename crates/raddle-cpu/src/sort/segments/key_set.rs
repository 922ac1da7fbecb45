//! A small hash set of keys, which gives up rather than outgrow the cache.

use raddle_core::Result;

use super::schedule::with_integers;
use crate::tuning::sort::MAX_HASHED_KEYS;

/// Fibonacci hashing, which spreads nearby keys evenly over `2^(64 - shift)` slots.
#[inline(always)]
pub fn first_slot(key: u64, shift: u32) -> usize {
    (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> shift) as usize
}

/// A hash set with linear probing. Its first member marks the free slots, and is in none.
pub struct KeySet<'a> {
    slots: &'a mut [u64],
    members: Vec<u64>,
    /// Whether the set has given up, because of too many members or too many collisions.
    pub is_full: bool,
}

impl KeySet<'_> {
    /// Returns the distinct keys among `first` and the at most `len` keys that `fill` inserts, unless
    /// they are too many.
    pub fn collect(
        first: u64,
        len: usize,
        fill: impl FnOnce(&mut KeySet<'_>),
    ) -> Result<Option<Vec<u64>>> {
        with_integers((4 * len.min(MAX_HASHED_KEYS)).next_power_of_two(), |slots| {
            slots.fill(first);
            let mut set = KeySet { slots, members: vec![first], is_full: false };
            fill(&mut set);
            Ok((!set.is_full).then_some(set.members))
        })
    }

    pub fn insert(&mut self, keys: &[u64]) {
        let (free, mask) = (self.members[0], self.slots.len() - 1);
        let (shift, mut count) = (mask.leading_zeros(), self.members.len());
        if self.is_full {
            return;
        }
        self.members.resize(count + keys.len(), free);
        let (slots, members, mut collisions_left) =
            (&mut *self.slots, &mut self.members[..], 4 * keys.len() + 64);
        for &key in keys {
            let mut slot = first_slot(key, shift);
            // New and repeated keys take the same branch, which only a collision leaves.
            while (slots[slot] ^ free).min(slots[slot] ^ key).min(key ^ free) != 0 {
                if collisions_left == 0 {
                    self.is_full = true;
                    return;
                }
                (slot, collisions_left) = ((slot + 1) & mask, collisions_left - 1);
            }
            let is_new = (slots[slot] == free) & (key != free);
            slots[slot] ^= std::hint::select_unpredictable(is_new, free ^ key, 0);
            members[count] = key;
            count += usize::from(is_new);
        }
        self.members.truncate(count);
        self.is_full = count > MAX_HASHED_KEYS;
    }
}
