//! Two ways to store only the elements that a mask selects. Another thread may be writing the others,
//! so loading a vector, blending it and storing it back would lose that thread's updates.

use fearless_simd::{Simd, SimdBase, u16x8};

use super::bits::{SET_BITS, WORD, set_bits};
use crate::runtime::{Ptr, processor};
use crate::{SimdLevel, simd_level};

/// Whether the level in use has fast masked stores for elements of `size` bytes. AMD's AVX2 ones are
/// microcoded, and take two to three times as long as storing through a [`Selected`] list.
pub fn has_fast_masked_stores(size: usize) -> bool {
    match simd_level() {
        SimdLevel::Avx512 => matches!(size, 1 | 2 | 4 | 8),
        SimdLevel::Avx2 => matches!(size, 4 | 8) && !processor::is_amd(),
        _ => false,
    }
}

/// The bits of the `nth` vector in a word of a mask.
#[inline(always)]
pub fn lane_bits<S: Simd, V: SimdBase<S>>(word: u64, nth: usize) -> u64 {
    word >> (nth * V::LEN) & u64::MAX >> (WORD - V::LEN)
}

/// Stores the lanes of `vector` whose bits are set, with one instruction if the level has one.
///
/// # Safety
/// `to` must be valid for writing a whole vector, and `V` must be one of the level's native vectors.
#[inline(always)]
pub unsafe fn store_masked<S: Simd, V: SimdBase<S>>(to: Ptr, bits: u64, vector: V) {
    let (to, lanes) = (to.span::<V::Element>(V::LEN), vector.to_array());
    let from = std::ptr::from_ref(&lanes).cast::<V::Element>();
    #[cfg(target_arch = "x86_64")]
    // SAFETY: only AVX-512 has native vectors of 64 bytes, and only AVX2 of 32. Each instruction
    // reads the whole of `lanes`, and writes within the caller's vector.
    unsafe {
        use std::arch::x86_64::*;
        macro_rules! avx512 {
            ($store:ident) => {
                return $store(to.cast(), bits as _, _mm512_loadu_si512(from.cast()))
            };
        }
        // AVX2 reads each lane's flag from its sign bit.
        match const { (S::u8s::LEN, size_of::<V::Element>()) } {
            (64, 1) => avx512!(_mm512_mask_storeu_epi8),
            (64, 2) => avx512!(_mm512_mask_storeu_epi16),
            (64, 4) => avx512!(_mm512_mask_storeu_epi32),
            (64, 8) => avx512!(_mm512_mask_storeu_epi64),
            (32, 4) => {
                let shifts = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
                let signs = _mm256_sllv_epi32(_mm256_set1_epi32(bits as i32), shifts);
                return _mm256_maskstore_epi32(to.cast(), signs, _mm256_loadu_si256(from.cast()));
            }
            (32, 8) => {
                let shifts = _mm256_setr_epi64x(63, 62, 61, 60);
                let signs = _mm256_sllv_epi64(_mm256_set1_epi64x(bits as i64), shifts);
                return _mm256_maskstore_epi64(to.cast(), signs, _mm256_loadu_si256(from.cast()));
            }
            _ => {}
        }
    }
    for lane in set_bits(bits) {
        // SAFETY: one lane of both vectors.
        unsafe { to.add(lane).write_unaligned(from.add(lane).read()) };
    }
}

/// The most words of a mask whose set bits are listed together.
pub const LISTED_WORDS: usize = 4;

/// A list of selected positions. Listing them by table and then storing in one loop is twice as fast
/// as visiting each bit, as it mispredicts one branch a list and has no long dependency chain.
pub struct Selected {
    /// Positions are written eight at a time, so there is room for eight more.
    positions: [u16; LISTED_WORDS * WORD + 8],
}

impl Selected {
    #[inline(always)]
    pub fn new() -> Self {
        Self { positions: [0; LISTED_WORDS * WORD + 8] }
    }

    /// Lists the set bits of `words`, which start `spacing` positions apart, and returns how many
    /// there are. Eight copies of the first position follow them.
    #[inline(always)]
    fn list<S: Simd>(&mut self, simd: S, words: &[u64; LISTED_WORDS], spacing: u16) -> usize {
        let (list, mut count) = (Ptr::to_mut(&mut self.positions), 0);
        for (number, &word) in words.iter().enumerate() {
            let mut starts = u16x8::splat(simd, number as u16 * spacing);
            for nth in 0..8 {
                let byte = (word >> (8 * nth)) as u8;
                let positions = u16x8::load_array(simd, SET_BITS[usize::from(byte)]) + starts;
                // SAFETY: `count` is at most the bits seen so far, and there is room for eight more.
                unsafe { list.nth::<u16>(count).store(positions) };
                (starts, count) = (starts + 8, count + byte.count_ones() as usize);
            }
        }
        // SAFETY: as above.
        unsafe { list.nth::<u16>(count).store(u16x8::splat(simd, list.read::<u16>(0))) };
        count
    }

    /// Stores `value` in the elements that `words` select. The words start `spacing` elements apart.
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
                // SAFETY: the list and its padding hold only selected positions. Volatile loads keep
                // the compiler from unpacking the positions from a vector, which is slower.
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
            // SAFETY: a selected position, and its value.
            unsafe { to.set::<T>(list.read_once::<u16>(nth).into(), values.read(nth)) };
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::SimdIntElement;

    use super::*;
    use crate::runtime::simd::with_simd;

    fn stores_only_set_lanes<S: Simd, T: SimdIntElement + From<u8> + PartialEq>(simd: S) {
        let vector = T::Native::<S>::from_fn(simd, |lane| <T as From<u8>>::from(lane as u8 + 1));
        for word in [0, u64::MAX, 0x9e37_79b9_7f4a_7c15, 0x61c8_8646_80b5_83ea] {
            let mut stored = vec![<T as From<u8>>::from(0); T::Native::<S>::LEN];
            let bits = lane_bits::<S, T::Native<S>>(word, 0);
            // SAFETY: there is room for a native vector.
            unsafe { store_masked(Ptr::to_mut(&mut stored), bits, vector) };
            for (lane, &found) in stored.iter().enumerate() {
                let expected = (word >> lane & 1) as u8 * (lane as u8 + 1);
                assert!(found == <T as From<u8>>::from(expected), "lane {lane} of {word:#x}");
            }
        }
    }

    /// No other test reaches AVX2's masked stores on AMD's processors.
    #[test]
    fn masked_stores_leave_other_lanes_alone() {
        with_simd!(|simd| {
            stores_only_set_lanes::<_, u8>(simd);
            stores_only_set_lanes::<_, u16>(simd);
            stores_only_set_lanes::<_, u32>(simd);
            stores_only_set_lanes::<_, u64>(simd);
        })
    }
}
