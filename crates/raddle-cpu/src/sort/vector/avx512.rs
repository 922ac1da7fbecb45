//! [`KeySimd`] for AVX-512 F, BW, DQ and VL. Keys of 16 bits also need VBMI2, to compress them.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use super::simd::{KeySimd, ListSimd, SPLITS_OF_EIGHT, intrinsics};
use crate::runtime::Ptr;

/// The truth table of `a ^ b ^ c`. Given two keys and their minimum, it gives their maximum, and
/// more execution ports can run it.
const XOR_OF_THREE: i32 = 0x96;

#[derive(Clone, Copy)]
pub struct Avx512<K>(PhantomData<K>);

impl<K> Avx512<K> {
    /// # Safety
    /// The processor must support [`SimdLevel::Avx512`](crate::SimdLevel::Avx512), and also
    /// VBMI2 if `K` is `i16`.
    #[inline(always)]
    pub const unsafe fn assume_supported() -> Self {
        Self(PhantomData)
    }
}

/// # Safety
/// The processor must have these features.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,lzcnt,popcnt")]
#[inline(never)]
fn with_features<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// # Safety
/// The processor must have these features.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi2,bmi1,bmi2,lzcnt,popcnt")]
#[inline(never)]
fn with_vbmi2<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Hides a constant permutation from the compiler, which would replace its one shuffle by two.
///
/// # Safety
/// The processor must have these features.
#[target_feature(enable = "avx512f")]
#[inline]
fn opaque(mut lanes: __m512i) -> __m512i {
    // SAFETY: the assembly is only a comment.
    unsafe { std::arch::asm!("/* {0} */", inout(zmm_reg) lanes, options(pure, nomem, nostack)) };
    lanes
}

/// Returns a mask of the lanes whose number has `bit` set. The compiler cannot see its value, and
/// so does not replace a masked operation by an operation and a blend.
///
/// # Safety
/// The processor must have these features.
#[target_feature(enable = "avx512f,avx512bw")]
#[inline]
fn lanes_with(bit: usize) -> u32 {
    let mut mask = !(u32::MAX / ((1 << bit) + 1));
    // SAFETY: the assembly is only a comment.
    unsafe { std::arch::asm!("/* {0} */", inout(kreg) mask, options(pure, nomem, nostack)) };
    mask
}

/// The methods that do not depend on the width of a key.
macro_rules! bitwise_methods {
    ($with_features:ident) => {
        intrinsics! {
            fn and(self, a: __m512i, b: __m512i) -> __m512i { _mm512_and_si512(a, b) }
            fn xor(self, a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        }

        #[inline(always)]
        fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
            // SAFETY: the token exists only if the processor has these features.
            unsafe { $with_features(body) }
        }
    };
}

impl Avx512<i16> {
    intrinsics! {
        fn lane_numbers(self) -> __m512i {
            _mm512_cvtepu8_epi16(_mm256_setr_epi64x(
                0x0706_0504_0302_0100, 0x0F0E_0D0C_0B0A_0908, 0x1716_1514_1312_1110, 0x1F1E_1D1C_1B1A_1918,
            ))
        }

        fn first_lanes(self, count: usize) -> u32 { _bzhi_u32(!0, count.min(32) as u32) }
    }
}

impl KeySimd for Avx512<i16> {
    type Key = i16;
    type Vector = __m512i;
    const LANES: usize = 32;

    bitwise_methods!(with_vbmi2);

    intrinsics! {
        fn splat(self, key: i16) -> __m512i { _mm512_set1_epi16(key) }
        fn add(self, a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi16(a, b) }
        fn signs(self, a: __m512i) -> __m512i { _mm512_srai_epi16::<15>(a) }

        fn min_max(self, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
            let min = _mm512_min_epi16(a, b);
            (min, _mm512_ternarylogic_epi32::<XOR_OF_THREE>(min, a, b))
        }

        fn min_or_max(self, a: __m512i, b: __m512i, bit: usize) -> __m512i {
            _mm512_mask_max_epi16(_mm512_min_epi16(a, b), lanes_with(bit), a, b)
        }

        fn swap_lanes(self, a: __m512i, bits: usize) -> __m512i {
            let lanes = self.xor(self.lane_numbers(), self.splat(bits as i16));
            _mm512_permutexvar_epi16(if bits > 8 { opaque(lanes) } else { lanes }, a)
        }

        fn interleave(self, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
            // Rotating a lane's number puts its parity in the bit that chooses between the vectors.
            let lanes = self.lane_numbers();
            let parity = _mm512_slli_epi16::<5>(self.and(lanes, self.splat(1)));
            let low = self.add(_mm512_srli_epi16::<1>(lanes), parity);
            let high = self.add(low, self.splat(16));
            (_mm512_permutex2var_epi16(a, low, b), _mm512_permutex2var_epi16(a, high, b))
        }

        fn first_or(self, a: __m512i, count: usize, b: __m512i) -> __m512i {
            _mm512_mask_mov_epi16(b, self.first_lanes(count), a)
        }

        fn split(self, a: __m512i, bound: __m512i) -> (__m512i, usize) {
            let is_less = _mm512_cmplt_epi16_mask(a, bound);
            let others = self.swap_lanes(_mm512_mask_compress_epi16(a, !is_less, a), 31);
            (_mm512_mask_compress_epi16(others, is_less, a), is_less.count_ones() as usize)
        }
    }

    #[inline(always)]
    unsafe fn load_first(self, from: Ptr, count: usize) -> __m512i {
        // SAFETY: the mask limits the load to the caller's keys.
        unsafe { _mm512_maskz_loadu_epi16(self.first_lanes(count), from.span(count)) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: Ptr, count: usize, a: __m512i) {
        // SAFETY: the mask limits the store to the caller's keys.
        unsafe { _mm512_mask_storeu_epi16(to.span(count.min(32)), self.first_lanes(count), a) }
    }
}

impl KeySimd for Avx512<i32> {
    type Key = i32;
    type Vector = __m512i;
    const LANES: usize = 16;

    bitwise_methods!(with_features);

    intrinsics! {
        fn splat(self, key: i32) -> __m512i { _mm512_set1_epi32(key) }
        fn add(self, a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi32(a, b) }
        fn signs(self, a: __m512i) -> __m512i { _mm512_srai_epi32::<31>(a) }

        fn min_max(self, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
            let min = _mm512_min_epi32(a, b);
            (min, _mm512_ternarylogic_epi32::<XOR_OF_THREE>(min, a, b))
        }

        fn min_or_max(self, a: __m512i, b: __m512i, bit: usize) -> __m512i {
            let min = _mm512_min_epi32(a, b);
            _mm512_mask_ternarylogic_epi32::<XOR_OF_THREE>(min, lanes_with(bit) as u16, a, b)
        }

        fn swap_lanes(self, a: __m512i, bits: usize) -> __m512i {
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let lanes = self.xor(lanes, self.splat(bits as i32));
            _mm512_permutexvar_epi32(if bits > 4 && bits != 8 { opaque(lanes) } else { lanes }, a)
        }

        fn interleave(self, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = self.add(low, self.splat(8));
            (_mm512_permutex2var_epi32(a, low, b), _mm512_permutex2var_epi32(a, high, b))
        }

        fn first_or(self, a: __m512i, count: usize, b: __m512i) -> __m512i {
            _mm512_mask_mov_epi32(b, _bzhi_u32(!0, count as u32) as u16, a)
        }

        fn split(self, a: __m512i, bound: __m512i) -> (__m512i, usize) {
            let is_less = _mm512_cmplt_epi32_mask(a, bound);
            // A compress that zeroes would wait for its target register on AMD's processors.
            let others = self.swap_lanes(_mm512_mask_compress_epi32(a, !is_less, a), 15);
            (_mm512_mask_compress_epi32(others, is_less, a), is_less.count_ones() as usize)
        }
    }

    #[inline(always)]
    unsafe fn load_first(self, from: Ptr, count: usize) -> __m512i {
        // SAFETY: the mask limits the load to the caller's keys.
        unsafe { _mm512_maskz_loadu_epi32(_bzhi_u32(!0, count as u32) as u16, from.span(count)) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: Ptr, count: usize, a: __m512i) {
        // SAFETY: the mask limits the store to the caller's keys.
        unsafe {
            _mm512_mask_storeu_epi32(
                to.span(count.min(Self::LANES)),
                _bzhi_u32(!0, count as u32) as u16,
                a,
            )
        }
    }
}

impl KeySimd for Avx512<i64> {
    type Key = i64;
    type Vector = __m512i;
    const LANES: usize = 8;
    const NETWORK_KEYS: usize = 256;

    bitwise_methods!(with_features);

    intrinsics! {
        fn splat(self, key: i64) -> __m512i { _mm512_set1_epi64(key) }
        fn add(self, a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi64(a, b) }
        fn signs(self, a: __m512i) -> __m512i { _mm512_srai_epi64::<63>(a) }

        fn min_max(self, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
            let min = _mm512_min_epi64(a, b);
            (min, _mm512_ternarylogic_epi64::<XOR_OF_THREE>(min, a, b))
        }

        fn min_or_max(self, a: __m512i, b: __m512i, bit: usize) -> __m512i {
            let min = _mm512_min_epi64(a, b);
            _mm512_mask_ternarylogic_epi64::<XOR_OF_THREE>(min, lanes_with(bit) as u8, a, b)
        }

        fn swap_lanes(self, a: __m512i, bits: usize) -> __m512i {
            let lanes = _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
            let lanes = self.xor(lanes, self.splat(bits as i64));
            _mm512_permutexvar_epi64(if bits == 7 { opaque(lanes) } else { lanes }, a)
        }

        fn interleave(self, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
            let low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
            let high = self.add(low, self.splat(4));
            (_mm512_permutex2var_epi64(a, low, b), _mm512_permutex2var_epi64(a, high, b))
        }

        fn first_or(self, a: __m512i, count: usize, b: __m512i) -> __m512i {
            _mm512_mask_mov_epi64(b, _bzhi_u32(!0, count as u32) as u8, a)
        }

        fn split(self, a: __m512i, bound: __m512i) -> (__m512i, usize) {
            let is_less = usize::from(_mm512_cmplt_epi64_mask(a, bound));
            let lanes = _mm_loadl_epi64(SPLITS_OF_EIGHT[is_less].as_ptr().cast());
            (_mm512_permutexvar_epi64(_mm512_cvtepu8_epi64(lanes), a), is_less.count_ones() as usize)
        }
    }

    #[inline(always)]
    unsafe fn load_first(self, from: Ptr, count: usize) -> __m512i {
        // SAFETY: the mask limits the load to the caller's keys.
        unsafe { _mm512_maskz_loadu_epi64(_bzhi_u32(!0, count as u32) as u8, from.span(count)) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: Ptr, count: usize, a: __m512i) {
        // SAFETY: the mask limits the store to the caller's keys.
        unsafe {
            _mm512_mask_storeu_epi64(
                to.span(count.min(Self::LANES)),
                _bzhi_u32(!0, count as u32) as u8,
                a,
            )
        }
    }
}

/// Implements [`ListSimd`] with the intrinsics for one width of key.
macro_rules! list_simd {
    ($key:ty, $masked_add:ident, $is_less:ident, $is_equal:ident) => {
        impl ListSimd for Avx512<$key> {
            intrinsics! {
                fn count_less(self, counts: __m512i, a: __m512i, b: __m512i) -> __m512i {
                    $masked_add(counts, $is_less(a, b), counts, self.splat(1))
                }

                fn equal_lanes(self, a: __m512i, b: __m512i) -> u32 { $is_equal(a, b).into() }

                fn shift_left(self, a: __m512i, bits: u32) -> __m512i {
                    _mm512_sllv_epi64(a, _mm512_set1_epi64(bits.into()))
                }

                fn halves(self, a: __m512i, b: __m512i) -> (__m512i, __m512i) {
                    let low = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
                    let high = _mm512_add_epi32(low, _mm512_set1_epi32(1));
                    (_mm512_permutex2var_epi32(a, low, b), _mm512_permutex2var_epi32(a, high, b))
                }
            }
        }
    };
}

list_simd!(i32, _mm512_mask_add_epi32, _mm512_cmplt_epi32_mask, _mm512_cmpeq_epi32_mask);
list_simd!(i64, _mm512_mask_add_epi64, _mm512_cmplt_epi64_mask, _mm512_cmpeq_epi64_mask);
