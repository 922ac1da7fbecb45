//! The element types that segment operations accumulate in, and their SIMD vectors.

use fearless_simd::{Bytes, Select, Simd, SimdBase, SimdElement};
use fearless_simd::{f32x8, f32x16, f64x4, f64x8, i64x4, i64x8, u64x4, u64x8};
use raddle_core::Element;

/// An element type that segment operations accumulate in.
pub trait Accumulator: Element + SimdElement {
    /// A vector of eight lanes on every machine, because the lane count determines the order of
    /// additions.
    type Eight<S: Simd>: Vector<S, Element = Self>;
    type Bits256<S: Simd>: Vector<S, Element = Self>;
    type Bits512<S: Simd>: Vector<S, Element = Self>;

    const LOWEST: Self;
    const HIGHEST: Self;
}

/// A vector of accumulators. `maximum` and `minimum` follow the same rules as for a single
/// [`Number`](super::arithmetic::Number): NaN propagates, and +0 is greater than -0.
pub trait Vector<S: Simd>: SimdBase<S> {
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self + other
    }

    #[inline(always)]
    fn multiply(self, other: Self) -> Self {
        self * other
    }

    fn maximum(self, other: Self) -> Self;
    fn minimum(self, other: Self) -> Self;
    fn exp(self) -> Self;
}

macro_rules! accumulators {
    ($($type:ty: $eight:ident, $bits256:ident, $bits512:ident, $lowest:expr, $highest:expr;)*) => {$(
        impl Accumulator for $type {
            type Eight<S: Simd> = $eight<S>;
            type Bits256<S: Simd> = $bits256<S>;
            type Bits512<S: Simd> = $bits512<S>;

            const LOWEST: Self = $lowest;
            const HIGHEST: Self = $highest;
        }
    )*};
}

accumulators! {
    f32: f32x8, f32x8, f32x16, f32::NEG_INFINITY, f32::INFINITY;
    f64: f64x8, f64x4, f64x8, f64::NEG_INFINITY, f64::INFINITY;
    i64: i64x8, i64x4, i64x8, i64::MIN, i64::MAX;
    u64: u64x8, u64x4, u64x8, u64::MIN, u64::MAX;
}

macro_rules! float_vectors {
    ($($vector:ident),*) => {$(
        impl<S: Simd> Vector<S> for $vector<S> {
            #[inline(always)]
            fn maximum(self, other: Self) -> Self {
                -(-self).minimum(-other)
            }

            #[inline(always)]
            fn exp(self) -> Self {
                raddle_math::exp(self)
            }

            #[inline(always)]
            fn minimum(self, other: Self) -> Self {
                let (a, b) = (self, other);
                // The hardware minimum depends on the order of its operands only for NaN and for
                // zeros of opposite sign. ORing the bits of both orders then gives NaN or -0.
                let (first, second) = if self.simd.level().is_fallback() {
                    (a.simd_lt(b).select(a, b), b.simd_lt(a).select(b, a))
                } else {
                    (a.min(b), b.min(a))
                };
                Self::from_bytes(first.to_bytes() | second.to_bytes())
            }
        }
    )*};
}

macro_rules! integer_vectors {
    ($($vector:ident),*) => {$(
        impl<S: Simd> Vector<S> for $vector<S> {
            #[inline(always)]
            fn maximum(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline(always)]
            fn minimum(self, other: Self) -> Self {
                self.min(other)
            }

            fn exp(self) -> Self {
                unreachable!("exponentials are planned in floats")
            }
        }
    )*};
}

float_vectors!(f32x8, f32x16, f64x4, f64x8);
integer_vectors!(i64x4, i64x8, u64x4, u64x8);
