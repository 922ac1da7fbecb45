//! The hash function. Each call draws new seeds, so no pattern of keys collides call after call.

use std::hash::{BuildHasher, RandomState};

/// An odd multiplier with well-mixed bits: 2^64 divided by the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
pub struct Hasher {
    pub seeds: [u64; 2],
}

impl Hasher {
    pub fn random() -> Self {
        let state = RandomState::new();
        Self { seeds: [0_u8, 1].map(|nth| state.hash_one(nth)) }
    }

    /// One multiplication would leave keys in arithmetic progression clustered for some seeds.
    #[inline(always)]
    pub fn of(self, key: u64) -> u64 {
        folded_product(key ^ self.seeds[0], MULTIPLIER).wrapping_mul(MULTIPLIER)
    }

    /// Returns the state of a string's hash after two more words.
    #[inline(always)]
    pub fn absorb(self, state: u64, [a, b]: [u64; 2]) -> u64 {
        folded_product(a ^ self.seeds[1], b ^ state)
    }
}

/// Returns the two halves of the 128-bit product, combined by exclusive or.
#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}
