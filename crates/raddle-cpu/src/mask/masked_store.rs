//! Masked vector stores. A write through a mask must store only the selected elements: another
//! thread may be writing the rest, and a load, blend and store would lose that thread's updates.

use fearless_simd::{Simd, SimdBase};

use super::bits::set_bits;
use crate::runtime::Ptr;
use crate::runtime::settings::has_avx512_extensions;
use crate::{SimdLevel, simd_level};

/// Returns whether the SIMD level in use has masked stores for elements of `size` bytes that are
/// faster than storing through a [`BitList`](super::bit_list::BitList).
pub fn has_fast_masked_stores(size: usize) -> bool {
    match simd_level() {
        SimdLevel::Avx512 if has_avx512_extensions() => matches!(size, 1 | 2 | 4 | 8),
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx2 | SimdLevel::Avx512 => {
            matches!(size, 4 | 8) && crate::tuning::masked_stores::are_fast_with_avx2()
        }
        _ => false,
    }
}

/// Stores the lanes of `vector` whose bits are set, with a masked store if the SIMD level has one.
///
/// # Safety
/// `to` must be valid for writing a whole vector, and `V` must be a native vector of the level.
/// `bits` must have no bit set beyond the vector's lanes.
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
        // SAFETY: `bits` has only bits for the vector's lanes, which are valid at both addresses.
        unsafe { to.add(lane).write_unaligned(from.add(lane).read()) };
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::SimdIntElement;

    use super::*;
    use crate::mask::bits::lane_bits;
    use crate::runtime::simd::with_simd;

    fn stores_only_set_lanes<S: Simd, T: SimdIntElement + From<u8> + PartialEq>(simd: S) {
        let vector = T::Native::<S>::from_fn(simd, |lane| <T as From<u8>>::from(lane as u8 + 1));
        for word in [0, u64::MAX, 0x9e37_79b9_7f4a_7c15, 0x61c8_8646_80b5_83ea] {
            let mut stored = vec![<T as From<u8>>::from(0); T::Native::<S>::LEN];
            let bits = lane_bits::<S, T::Native<S>>(word, 0);
            // SAFETY: `stored` has room for a native vector, and `bits` covers only its lanes.
            unsafe { store_masked(Ptr::to_mut(&mut stored), bits, vector) };
            for (lane, &found) in stored.iter().enumerate() {
                let expected = (word >> lane & 1) as u8 * (lane as u8 + 1);
                assert!(found == <T as From<u8>>::from(expected), "lane {lane} of {word:#x}");
            }
        }
    }

    /// No other test reaches AVX2's masked stores on a processor where they are slow.
    #[test]
    fn masked_stores_leave_other_lanes_alone() {
        with_simd!(avx512: extended, |simd| {
            stores_only_set_lanes::<_, u8>(simd);
            stores_only_set_lanes::<_, u16>(simd);
            stores_only_set_lanes::<_, u32>(simd);
            stores_only_set_lanes::<_, u64>(simd);
        })
    }
}
