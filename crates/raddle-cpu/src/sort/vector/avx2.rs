//! [`KeySimd`] for AVX2.

use std::arch::x86_64::*;
use std::marker::PhantomData;

use super::simd::{KeySimd, ListSimd, SPLITS_OF_EIGHT, intrinsics, split_permutations};
use crate::runtime::Ptr;

static SPLITS_OF_FOUR: [[u8; 8]; 16] = split_permutations();

#[derive(Clone, Copy)]
pub struct Avx2<K>(PhantomData<K>);

impl<K> Avx2<K> {
    /// # Safety
    /// The processor must support [`SimdLevel::Avx2`](crate::SimdLevel::Avx2).
    #[inline(always)]
    pub const unsafe fn assume_supported() -> Self {
        Self(PhantomData)
    }

    // These count in elements of 32 bits, whatever the width of a key.
    intrinsics! {
        fn element_numbers(self) -> __m256i { _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7) }

        fn first_elements(self, count: usize) -> __m256i {
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), self.element_numbers())
        }

        fn permute(self, a: __m256i, elements: &[u8; 8]) -> __m256i {
            let elements = _mm256_cvtepu8_epi32(_mm_loadl_epi64(elements.as_ptr().cast()));
            _mm256_permutevar8x32_epi32(a, elements)
        }

        fn join_halves(self, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
            (_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b))
        }
    }
}

/// # Safety
/// The processor must have these features.
#[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
#[inline(never)]
fn with_features<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// The methods that treat a key as `$elements` elements of 32 bits.
macro_rules! shared_methods {
    ($elements:literal) => {
        intrinsics! {
            fn and(self, a: __m256i, b: __m256i) -> __m256i { _mm256_and_si256(a, b) }
            fn xor(self, a: __m256i, b: __m256i) -> __m256i { _mm256_xor_si256(a, b) }

            fn swap_lanes(self, a: __m256i, bits: usize) -> __m256i {
                let bits = _mm256_set1_epi32($elements * bits as i32);
                _mm256_permutevar8x32_epi32(a, self.xor(self.element_numbers(), bits))
            }

            fn first_or(self, a: __m256i, count: usize, b: __m256i) -> __m256i {
                _mm256_blendv_epi8(b, a, self.first_elements($elements * count))
            }
        }

        #[inline(always)]
        fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
            // SAFETY: the token exists only if the processor has these features.
            unsafe { with_features(body) }
        }

        #[inline(always)]
        unsafe fn load_first(self, from: Ptr, count: usize) -> __m256i {
            let count = $elements * count;
            // SAFETY: the mask limits the load to the caller's keys.
            unsafe { _mm256_maskload_epi32(from.span(count), self.first_elements(count)) }
        }

        #[inline(always)]
        unsafe fn store_first(self, to: Ptr, count: usize, a: __m256i) {
            let count = $elements * count;
            // SAFETY: the mask limits the store to the caller's keys.
            unsafe { _mm256_maskstore_epi32(to.span(count.min(8)), self.first_elements(count), a) }
        }
    };
}

impl KeySimd for Avx2<i32> {
    type Key = i32;
    type Vector = __m256i;
    const LANES: usize = 8;

    shared_methods!(1);

    intrinsics! {
        fn splat(self, key: i32) -> __m256i { _mm256_set1_epi32(key) }
        fn add(self, a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi32(a, b) }
        fn signs(self, a: __m256i) -> __m256i { _mm256_srai_epi32::<31>(a) }

        fn min_max(self, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
            (_mm256_min_epi32(a, b), _mm256_max_epi32(a, b))
        }

        fn min_or_max(self, a: __m256i, b: __m256i, bit: usize) -> __m256i {
            let (min, max) = self.min_max(a, b);
            match bit {
                1 => _mm256_blend_epi32::<0xAA>(min, max),
                2 => _mm256_blend_epi32::<0xCC>(min, max),
                _ => _mm256_blend_epi32::<0xF0>(min, max),
            }
        }

        fn interleave(self, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
            self.join_halves(_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b))
        }

        fn split(self, a: __m256i, bound: __m256i) -> (__m256i, usize) {
            let is_less = _mm256_castsi256_ps(_mm256_cmpgt_epi32(bound, a));
            let is_less = _mm256_movemask_ps(is_less) as usize & 0xFF;
            (self.permute(a, &SPLITS_OF_EIGHT[is_less]), is_less.count_ones() as usize)
        }
    }
}

impl Avx2<i64> {
    intrinsics! {
        fn select(self, mask: __m256i, if_set: __m256i, if_clear: __m256i) -> __m256i {
            let (if_set, if_clear) = (_mm256_castsi256_pd(if_set), _mm256_castsi256_pd(if_clear));
            _mm256_castpd_si256(_mm256_blendv_pd(if_clear, if_set, _mm256_castsi256_pd(mask)))
        }
    }
}

impl KeySimd for Avx2<i64> {
    type Key = i64;
    type Vector = __m256i;
    const LANES: usize = 4;

    shared_methods!(2);

    intrinsics! {
        fn splat(self, key: i64) -> __m256i { _mm256_set1_epi64x(key) }
        fn add(self, a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi64(a, b) }
        fn signs(self, a: __m256i) -> __m256i { _mm256_cmpgt_epi64(self.splat(0), a) }

        fn min_max(self, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
            let is_greater = _mm256_cmpgt_epi64(a, b);
            (self.select(is_greater, b, a), self.select(is_greater, a, b))
        }

        fn min_or_max(self, a: __m256i, b: __m256i, bit: usize) -> __m256i {
            let wants_max = match bit {
                1 => _mm256_setr_epi64x(0, -1, 0, -1),
                _ => _mm256_setr_epi64x(0, 0, -1, -1),
            };
            self.select(self.xor(_mm256_cmpgt_epi64(a, b), wants_max), b, a)
        }

        fn interleave(self, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
            self.join_halves(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b))
        }

        fn split(self, a: __m256i, bound: __m256i) -> (__m256i, usize) {
            let is_less = _mm256_castsi256_pd(_mm256_cmpgt_epi64(bound, a));
            let is_less = _mm256_movemask_pd(is_less) as usize & 0xF;
            (self.permute(a, &SPLITS_OF_FOUR[is_less]), is_less.count_ones() as usize)
        }
    }
}

/// Implements [`ListSimd`] with the intrinsics for one width of key.
macro_rules! list_simd {
    ($key:ty, $subtract:ident, $is_greater:ident, $is_equal:ident, $to_floats:ident, $signs:ident) => {
        impl ListSimd for Avx2<$key> {
            intrinsics! {
                fn count_less(self, counts: __m256i, a: __m256i, b: __m256i) -> __m256i {
                    $subtract(counts, $is_greater(b, a))
                }

                fn equal_lanes(self, a: __m256i, b: __m256i) -> u32 {
                    $signs($to_floats($is_equal(a, b))) as u32
                }

                fn shift_left(self, a: __m256i, bits: u32) -> __m256i {
                    _mm256_sllv_epi64(a, _mm256_set1_epi64x(bits.into()))
                }

                fn halves(self, a: __m256i, b: __m256i) -> (__m256i, __m256i) {
                    let low_first = &[0, 2, 4, 6, 1, 3, 5, 7];
                    self.join_halves(self.permute(a, low_first), self.permute(b, low_first))
                }
            }
        }
    };
}

list_simd!(
    i32,
    _mm256_sub_epi32,
    _mm256_cmpgt_epi32,
    _mm256_cmpeq_epi32,
    _mm256_castsi256_ps,
    _mm256_movemask_ps
);
list_simd!(
    i64,
    _mm256_sub_epi64,
    _mm256_cmpgt_epi64,
    _mm256_cmpeq_epi64,
    _mm256_castsi256_pd,
    _mm256_movemask_pd
);
