//! AVX-512 as in Skylake: the F, BW, DQ and VL subsets. `fearless_simd` compiles its 512-bit vectors
//! for Ice Lake, so this level has float vectors of its own.

use std::arch::x86_64::*;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};
use std::sync::LazyLock;

use crate::lanes::{LaneMask, Lanes, methods};

/// A proof that the processor has AVX2 and the F, BW, DQ and VL subsets of AVX-512.
#[derive(Clone, Copy, Debug)]
pub struct Avx512Base(());

impl Avx512Base {
    /// Returns the token if this processor supports the level.
    #[inline]
    pub fn new() -> Option<Self> {
        static IS_PRESENT: LazyLock<bool> = LazyLock::new(|| {
            fearless_simd::Level::new().as_avx2().is_some()
                && is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl")
        });
        IS_PRESENT.then_some(Self(()))
    }

    /// Returns the token without a check.
    ///
    /// # Safety
    /// The processor must support the level.
    #[inline(always)]
    pub const unsafe fn assume_supported() -> Self {
        Self(())
    }

    /// Returns the token of AVX2, which this level includes.
    #[inline(always)]
    pub fn avx2(self) -> fearless_simd::Avx2 {
        // SAFETY: the token proves that the processor has AVX2.
        unsafe { fearless_simd::Avx2::assume_supported() }
    }

    /// Runs `body`. The code that is inlined into it may use this level's instructions.
    #[inline(always)]
    pub fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        /// # Safety
        /// The processor must have these features.
        #[inline]
        #[target_feature(enable = "avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt")]
        #[target_feature(enable = "xsave,avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512_base<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the token proves these features, which are AVX2's and the four subsets.
        unsafe { with_avx512_base(body) }
    }
}

/// Calls intrinsics of this level.
macro_rules! intrinsic {
    ($call:expr) => {
        // SAFETY: every use has an `Avx512Base`, or a vector that only such a token can create.
        unsafe { $call }
    };
}

macro_rules! operators {
    ($type:ident: $($trait:ident $method:ident $intrinsic:ident),*) => {$(
        impl $trait for $type {
            type Output = Self;
            methods!($method(self, other: Self) -> Self = Self(intrinsic!($intrinsic(self.0, other.0))););
        }
    )*};
}

macro_rules! vectors {
    ($vector:ident($register:ty) of $lanes:literal $element:ty, $bits:ident, $mask:ty:
     $add:ident $sub:ident $mul:ident $div:ident $fma:ident $splat:ident $min:ident $round:ident
     $compare:ident $blend:ident $to_bits:ident $from_bits:ident
     $add_bits:ident $sub_bits:ident $shl:ident $shr:ident $splat_bits:ident $bits_eq:ident) => {
        #[doc = concat!("A vector of ", $lanes, " `", stringify!($element), "`.")]
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $vector($register);

        #[derive(Clone, Copy)]
        pub struct $bits(__m512i);

        operators!($vector: Add add $add, Sub sub $sub, Mul mul $mul, Div div $div);
        operators!($bits: Add add $add_bits, Sub sub $sub_bits, BitAnd bitand _mm512_and_si512,
            BitOr bitor _mm512_or_si512, BitXor bitxor _mm512_xor_si512);

        impl Shl<u32> for $bits {
            type Output = Self;
            methods!(shl(self, by: u32) -> Self = Self(intrinsic!($shl(self.0, $splat_bits(by as _)))););
        }

        impl Shr<u32> for $bits {
            type Output = Self;
            methods!(shr(self, by: u32) -> Self = Self(intrinsic!($shr(self.0, $splat_bits(by as _)))););
        }

        impl $vector {
            methods!(sign_bit(self) -> $bits = Self::splat(self.token(), -0.0).to_bits(););
        }

        impl Neg for $vector {
            type Output = Self;
            methods!(neg(self) -> Self = Self::from_bits(self.to_bits() ^ self.sign_bit()););
        }

        impl Lanes<Avx512Base> for $vector {
            type Element = $element;
            type Mask = $mask;
            type Bits = $bits;

            #[inline(always)]
            fn as_mut_slice(&mut self) -> &mut [$element] {
                // SAFETY: the register consists of exactly these lanes.
                unsafe { &mut *std::ptr::from_mut(self).cast::<[$element; $lanes]>() }
            }

            methods! {
                splat(_simd: Avx512Base, value: $element) -> Self = Self(intrinsic!($splat(value)));
                token(self) -> Avx512Base = Avx512Base(());
                to_bits(self) -> $bits = $bits(intrinsic!($to_bits(self.0)));
                from_bits(bits: $bits) -> Self = Self(intrinsic!($from_bits(bits.0)));
                bits_eq(a: $bits, b: $bits) -> $mask = intrinsic!($bits_eq(a.0, b.0));
                mul_add_precise(self, factor: Self, term: Self) -> Self =
                    Self(intrinsic!($fma(self.0, factor.0, term.0)));
                abs(self) -> Self = self.copysign(Self::splat(self.token(), 0.0));
                floor(self) -> Self =
                    Self(intrinsic!($round::<{ _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC }>(self.0)));
                trunc(self) -> Self =
                    Self(intrinsic!($round::<{ _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC }>(self.0)));
                min(self, other: Self) -> Self = Self(intrinsic!($min(self.0, other.0)));
                copysign(self, sign: Self) -> Self =
                    Self::from_bits(self.to_bits() ^ ((self.to_bits() ^ sign.to_bits()) & self.sign_bit()));
                simd_eq(self, other: Self) -> $mask = intrinsic!($compare::<_CMP_EQ_OQ>(self.0, other.0));
                simd_ne(self, other: Self) -> $mask = !self.simd_eq(other);
                simd_lt(self, other: Self) -> $mask = intrinsic!($compare::<_CMP_LT_OQ>(self.0, other.0));
                simd_gt(self, other: Self) -> $mask = other.simd_lt(self);
                simd_ge(self, other: Self) -> $mask = intrinsic!($compare::<_CMP_GE_OQ>(self.0, other.0));
            }
        }

        impl LaneMask<Avx512Base, $vector> for $mask {
            methods! {
                select(self, if_true: $vector, if_false: $vector) -> $vector =
                    $vector(intrinsic!($blend(self, if_false.0, if_true.0)));
                all_true(self) -> bool = self == <$mask>::MAX;
                any_true(self) -> bool = self != 0;
                to_bitmask(self) -> u64 = self.into();
            }
        }
    };
}

vectors!(F32x16(__m512) of 16 f32, U32x16, __mmask16:
    _mm512_add_ps _mm512_sub_ps _mm512_mul_ps _mm512_div_ps _mm512_fmadd_ps _mm512_set1_ps
    _mm512_min_ps _mm512_roundscale_ps _mm512_cmp_ps_mask _mm512_mask_blend_ps
    _mm512_castps_si512 _mm512_castsi512_ps _mm512_add_epi32 _mm512_sub_epi32
    _mm512_sllv_epi32 _mm512_srlv_epi32 _mm512_set1_epi32 _mm512_cmpeq_epi32_mask);
vectors!(F64x8(__m512d) of 8 f64, U64x8, __mmask8:
    _mm512_add_pd _mm512_sub_pd _mm512_mul_pd _mm512_div_pd _mm512_fmadd_pd _mm512_set1_pd
    _mm512_min_pd _mm512_roundscale_pd _mm512_cmp_pd_mask _mm512_mask_blend_pd
    _mm512_castpd_si512 _mm512_castsi512_pd _mm512_add_epi64 _mm512_sub_epi64
    _mm512_sllv_epi64 _mm512_srlv_epi64 _mm512_set1_epi64 _mm512_cmpeq_epi64_mask);
