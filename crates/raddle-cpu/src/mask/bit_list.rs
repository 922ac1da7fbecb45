//! Writes through a mask with ordinary stores, for processors without fast masked stores.

use fearless_simd::{Simd, SimdBase, u16x8};

use super::bits::{SET_BITS, WORD};
use crate::runtime::Ptr;

/// The number of mask words whose set bits are listed together.
pub const LISTED_WORDS: usize = 4;

/// The positions of the set bits in a few words. Listing the positions by table lookup and then
/// storing in one loop is twice as fast as visiting each bit, because only one branch per list is
/// mispredicted and there is no long dependency chain.
pub struct BitList {
    /// Positions are written eight at a time, so the array has eight spare entries.
    positions: [u16; LISTED_WORDS * WORD + 8],
}

impl BitList {
    #[inline(always)]
    pub fn new() -> Self {
        Self { positions: [0; LISTED_WORDS * WORD + 8] }
    }

    /// Lists the set bits of `words`, which start `spacing` positions apart, and returns how many
    /// there are. The list is padded with eight copies of its first position.
    #[inline(always)]
    fn list<S: Simd>(&mut self, simd: S, words: &[u64; LISTED_WORDS], spacing: u16) -> usize {
        let (list, mut count) = (Ptr::to_mut(&mut self.positions), 0);
        for (number, &word) in words.iter().enumerate() {
            let mut starts = u16x8::splat(simd, number as u16 * spacing);
            for nth in 0..8 {
                let byte = (word >> (8 * nth)) as u8;
                let positions = u16x8::load_array(simd, SET_BITS[usize::from(byte)]) + starts;
                // SAFETY: `count` is at most the number of bits seen, and there are eight spare
                // entries.
                unsafe { list.nth::<u16>(count).store(positions) };
                (starts, count) = (starts + 8, count + byte.count_ones() as usize);
            }
        }
        // SAFETY: `count` is at most the number of bits, and there are eight spare entries.
        unsafe { list.nth::<u16>(count).store(u16x8::splat(simd, list.read::<u16>(0))) };
        count
    }

    /// Stores `value` in the elements that `words` select. The words start `spacing` elements
    /// apart.
    ///
    /// # Safety
    /// `to` must be valid for writing each selected `T`, and every position must fit a `u16`.
    #[inline(always)]
    pub unsafe fn fill<S: Simd, T: Copy>(
        &mut self,
        simd: S,
        words: &[u64; LISTED_WORDS],
        spacing: u16,
        value: T,
        to: Ptr,
    ) {
        let (count, list) = (self.list(simd, words, spacing), Ptr::to(&self.positions));
        for group in 0..count.div_ceil(8) {
            for nth in 0..8 {
                // SAFETY: the list and its padding hold only selected positions. Volatile loads
                // keep the compiler from unpacking the positions from a vector, which is slower.
                unsafe { to.set(list.read_once::<u16>(8 * group + nth).into(), value) };
            }
        }
    }

    /// Copies consecutive `values` to the elements that consecutive `words` select.
    ///
    /// # Safety
    /// `to` must be valid for writing each selected `T`, and `values` must have a `T` for each.
    #[inline(always)]
    pub unsafe fn expand<S: Simd, T: Copy>(
        &mut self,
        simd: S,
        words: &[u64; LISTED_WORDS],
        values: Ptr,
        to: Ptr,
    ) {
        let (count, list) = (self.list(simd, words, WORD as u16), Ptr::to(&self.positions));
        for nth in 0..count {
            // SAFETY: the list's first `count` entries are selected positions, and each has a
            // value.
            unsafe { to.set::<T>(list.read_once::<u16>(nth).into(), values.read(nth)) };
        }
    }
}
