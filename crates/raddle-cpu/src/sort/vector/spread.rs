//! The bits in which keys differ, and the packing of those bits with a position into one word.
//!
//! All such words differ, so any method of sorting them is stable. If a key's bits do not all fit,
//! words whose leading bits tie must be put in order afterwards.

use super::Key;

/// The range of some keys, and the bits that are not the same in all.
#[derive(Clone, Copy)]
pub struct Spread {
    pub(super) least: u64,
    pub(super) greatest: u64,
    pub(super) set_in_all: u64,
    pub(super) set_in_any: u64,
}

impl Spread {
    pub const EMPTY: Self =
        Self { least: u64::MAX, greatest: 0, set_in_all: u64::MAX, set_in_any: 0 };

    #[inline(always)]
    pub fn of(keys: &[u64]) -> Self {
        let mut spread = Self::EMPTY;
        for &key in keys {
            spread =
                spread.join(Self { least: key, greatest: key, set_in_all: key, set_in_any: key });
        }
        spread
    }

    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            greatest: self.greatest.max(other.greatest),
            set_in_all: self.set_in_all & other.set_in_all,
            set_in_any: self.set_in_any | other.set_in_any,
        }
    }

    /// The number of low bits that are the same in all keys, or zero if the keys are all equal.
    #[inline(always)]
    fn constant_bits(self) -> u32 {
        (self.set_in_all ^ self.set_in_any).trailing_zeros() % 64
    }

    /// Maps the keys to integers from zero, in the same order.
    #[inline(always)]
    pub fn digit(self, key: u64) -> u64 {
        key.wrapping_sub(self.least) >> self.constant_bits()
    }

    /// The greatest [`digit`](Self::digit).
    #[inline(always)]
    pub fn last_digit(self) -> u64 {
        self.digit(self.greatest)
    }

    /// The number of bits in a [`digit`](Self::digit).
    #[inline(always)]
    pub fn bits(self) -> u32 {
        64 - self.last_digit().leading_zeros()
    }
}

/// The layout of a word: a key's leading bits, and then its position.
#[derive(Clone, Copy)]
pub struct Packing {
    least: u64,
    shift: u32,
    position_bits: u32,
    /// Whether keys with equal leading bits are equal.
    pub is_exact: bool,
}

impl Packing {
    /// Plans words of type `W`, for positions up to `last_position`.
    #[inline(always)]
    pub fn new<W: Key>(spread: Spread, last_position: usize) -> Self {
        let position_bits = 64 - (last_position as u64).leading_zeros();
        let dropped = (spread.bits() + position_bits).saturating_sub(8 * size_of::<W>() as u32);
        Self {
            least: spread.least,
            shift: spread.constant_bits() + dropped,
            position_bits,
            is_exact: dropped == 0,
        }
    }

    #[inline(always)]
    pub fn position_mask(self) -> u64 {
        (1 << self.position_bits) - 1
    }

    /// The position is intact even if the key is outside the spread.
    #[inline(always)]
    pub fn word<W: Key>(self, key: u64, position: u64) -> W {
        let leading = key.wrapping_sub(self.least) >> self.shift << self.position_bits;
        W::truncate((leading | position) as i64) ^ W::MIN
    }

    #[inline(always)]
    pub fn position<W: Key>(self, word: W) -> u64 {
        word.into() as u64 & self.position_mask()
    }

    /// Whether two words have the same leading bits.
    #[inline(always)]
    pub fn ties<W: Key>(self, a: W, b: W) -> bool {
        (a ^ b) & !W::truncate(self.position_mask() as i64) == W::ZERO
    }

    /// Whether any two neighbours tie.
    #[inline(always)]
    pub fn has_ties<W: Key>(self, words: &[W]) -> bool {
        let mut found = false;
        for nth in 1..words.len() {
            found |= self.ties(words[nth - 1], words[nth]);
        }
        found
    }
}
