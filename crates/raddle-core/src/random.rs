//! The counter-based generator behind every random draw: Philox4x32-10, from Salmon et al.,
//! "Parallel random numbers: as easy as 1, 2, 3" (2011).
//!
//! A draw is a pure function of a seed, a key and the draw's number, so any thread can make any draw.
//! `kernels/prelude/random.h` in `raddle-gpu` makes the same draws on a GPU.

const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];
const ROUNDS: usize = 10;

/// A sequence of 2⁶⁴ draws. Streams that differ in either field are independent.
#[derive(Clone, Copy, Debug)]
pub struct RandomStream {
    /// The user's seed, which is Philox's key.
    pub seed: u64,
    /// Chooses one of the seed's streams. It is the upper half of Philox's counter.
    pub key: u64,
}

impl RandomStream {
    /// The bits of the `nth` draw, with Philox's first word lowest.
    #[inline]
    pub fn bits(self, nth: u64) -> u128 {
        let halves = |number: u64| [number as u32, (number >> 32) as u32];
        let ([mut a, mut b], [mut c, mut d]) = (halves(nth), halves(self.key));
        let mut key = halves(self.seed);
        for _ in 0..ROUNDS {
            let [low_a, high_a] = halves(MULTIPLIERS[0] * u64::from(a));
            let [low_c, high_c] = halves(MULTIPLIERS[1] * u64::from(c));
            [a, b, c, d] = [high_c ^ b ^ key[0], low_c, high_a ^ d ^ key[1], low_a];
            key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
        }
        u128::from(a) | u128::from(b) << 32 | u128::from(c) << 64 | u128::from(d) << 96
    }

    /// The `nth` draw as an integer in `0..bound`: `bits * bound / 2¹²⁸`. No draw is rejected,
    /// because the relative bias is below 2⁻⁶⁴ for every bound.
    #[inline]
    pub fn below(self, nth: u64, bound: u64) -> u64 {
        let (bits, bound) = (self.bits(nth), u128::from(bound));
        let carried = (u128::from(bits as u64) * bound) >> 64;
        (((bits >> 64) * bound + carried) >> 64) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The known answers for `philox4x32 10` that are published with Random123.
    #[test]
    fn the_bits_are_the_published_ones() {
        let bits = |seed, key, nth| RandomStream { seed, key }.bits(nth);
        assert_eq!(bits(0, 0, 0), 0x9b00dbd8_bc57ac4c_e169c58d_6627e8d5);
        assert_eq!(bits(!0, !0, !0), 0x6d5451fd_a20bc7c6_41c83b0e_408f276d);
        assert_eq!(
            bits(0x299f31d0_a4093822, 0x03707344_13198a2e, 0x85a308d3_243f6a88),
            0x24126ea1_5001e420_94fdcceb_d16cfe09
        );
    }
}
