//! The operations on a vector of floats that raddle's own functions use. The traits let one function
//! serve both `fearless_simd`'s vectors and those of [`Avx512Base`](crate::Avx512Base), which cannot
//! implement that crate's sealed traits.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use fearless_simd::{Bytes, Select, Simd, SimdBase, SimdFloat, SimdMask};

use crate::real::Real;

/// A SIMD vector of `f32` or `f64`, on the instruction set whose token is `S`. Each method has the
/// meaning of `fearless_simd`'s method of the same name.
#[allow(missing_docs)]
pub trait Lanes<S>:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    type Element: Real;
    type Mask: LaneMask<S, Self>;
    type Bits: Copy
        + Add<Output = Self::Bits>
        + Sub<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<u32, Output = Self::Bits>
        + Shr<u32, Output = Self::Bits>;

    fn splat(simd: S, value: Self::Element) -> Self;
    fn token(self) -> S;
    fn as_mut_slice(&mut self) -> &mut [Self::Element];
    fn to_bits(self) -> Self::Bits;
    fn from_bits(bits: Self::Bits) -> Self;
    fn bits_eq(a: Self::Bits, b: Self::Bits) -> Self::Mask;
    fn mul_add_precise(self, factor: Self, term: Self) -> Self;
    fn abs(self) -> Self;
    fn floor(self) -> Self;
    fn trunc(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn simd_eq(self, other: Self) -> Self::Mask;
    fn simd_ne(self, other: Self) -> Self::Mask;
    fn simd_lt(self, other: Self) -> Self::Mask;
    fn simd_gt(self, other: Self) -> Self::Mask;
    fn simd_ge(self, other: Self) -> Self::Mask;
}

/// A flag for each lane of a vector `V`.
#[allow(missing_docs)]
pub trait LaneMask<S, V>:
    Copy + BitAnd<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    fn select(self, if_true: V, if_false: V) -> V;
    fn all_true(self) -> bool;
    fn any_true(self) -> bool;
    fn to_bitmask(self) -> u64;
}

/// Defines methods that each evaluate one expression, and are always inlined.
macro_rules! methods {
    ($($name:ident($($parameters:tt)*) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name($($parameters)*) -> $result {
            $body
        }
    )*};
}

#[cfg(target_arch = "x86_64")]
pub(crate) use methods;

impl<S: Simd, V: SimdFloat<S, Element: Real>> Lanes<S> for V {
    type Element = <V as SimdBase<S>>::Element;
    type Mask = <V as SimdBase<S>>::Mask;
    type Bits = <V as SimdFloat<S>>::Bits;

    methods! {
        splat(simd: S, value: Self::Element) -> V = SimdBase::splat(simd, value);
        token(self) -> S = fearless_simd::ExtractToken::token(&self);
        as_mut_slice(&mut self) -> &mut [Self::Element] = SimdBase::as_mut_slice(self);
        // Unlike the library's `to_bits` and `from_bits`, `bitcast` is always inlined.
        to_bits(self) -> Self::Bits = Bytes::bitcast(self);
        from_bits(bits: Self::Bits) -> V = Bytes::bitcast(bits);
        bits_eq(a: Self::Bits, b: Self::Bits) -> Self::Mask = SimdBase::simd_eq(a, b);
        mul_add_precise(self, factor: V, term: V) -> V = SimdFloat::mul_add_precise(self, factor, term);
        abs(self) -> V = SimdBase::abs(self);
        floor(self) -> V = SimdFloat::floor(self);
        trunc(self) -> V = SimdFloat::trunc(self);
        min(self, other: V) -> V = SimdBase::min(self, other);
        copysign(self, sign: V) -> V = SimdFloat::copysign(self, sign);
        simd_eq(self, other: V) -> Self::Mask = SimdBase::simd_eq(self, other);
        simd_ne(self, other: V) -> Self::Mask = SimdBase::simd_ne(self, other);
        simd_lt(self, other: V) -> Self::Mask = SimdBase::simd_lt(self, other);
        simd_gt(self, other: V) -> Self::Mask = SimdBase::simd_gt(self, other);
        simd_ge(self, other: V) -> Self::Mask = SimdBase::simd_ge(self, other);
    }
}

impl<S: Simd, V: SimdFloat<S>, M: SimdMask<S> + Select<V>> LaneMask<S, V> for M {
    methods! {
        select(self, if_true: V, if_false: V) -> V = Select::select(self, if_true, if_false);
        all_true(self) -> bool = SimdMask::all_true(self);
        any_true(self) -> bool = SimdMask::any_true(self);
        to_bitmask(self) -> u64 = SimdMask::to_bitmask(self);
    }
}
