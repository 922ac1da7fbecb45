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

    /// The stronger and slower hash of a key, which multiplies twice to mix all of its bits.
    #[inline(always)]
    pub fn thorough(self, key: u64) -> u64 {
        folded_product(key ^ self.seeds[0], MULTIPLIER).wrapping_mul(MULTIPLIER)
    }

    /// A hash whose high bits are good enough to choose a fair share of the distinct keys.
    #[inline(always)]
    pub fn quick(self, key: u64) -> u64 {
        (key ^ self.seeds[1]).wrapping_mul(self.seeds[0] | 1)
    }

    /// Returns a number below `count`. The products have 32-bit factors, so a loop over this
    /// vectorizes. The second round breaks up the arithmetic progressions that the first preserves.
    #[inline(always)]
    pub fn below(self, count: u32, key: u64) -> u32 {
        let wide = |a: u32, b: u32| u64::from(a) * u64::from(b);
        let (a, b) = (self.seeds[1] as u32 | 1, (self.seeds[1] >> 32) as u32 | 1);
        let sum = wide(key as u32, a).wrapping_add(wide((key >> 32) as u32, b));
        let mixed = ((sum ^ sum >> 32) as u32).wrapping_mul((MULTIPLIER >> 32) as u32);
        (wide(mixed, count) >> 32) as u32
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
