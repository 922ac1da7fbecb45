//! How each [`Fold`](raddle_core::Fold) combines two values. Axis reductions, segment reductions and
//! scans all compile their loops from these types.

use fearless_simd::Simd;

use super::accumulator::{Accumulator, Vector};
use super::arithmetic::Number;

/// A fold as a type, so that a loop can be compiled for it.
pub trait FoldOp {
    /// Whether [`combine`](Self::combine) is so cheap that memory bandwidth limits the loops.
    const IS_CHEAP: bool;

    /// The value that an accumulator starts from.
    fn identity<T: Accumulator>() -> T;

    /// Combines two partial results.
    fn combine<T: Number>(a: T, b: T) -> T;

    /// Combines two vectors, with the same result as [`combine`](Self::combine) in every lane.
    fn combine_vectors<S: Simd, V: Vector<S>>(a: V, b: V) -> V;
}

macro_rules! fold_ops {
    ($($name:ident { combine: $method:ident, identity: $identity:expr, is_cheap: $is_cheap:literal })*) => {$(
        pub struct $name;

        impl FoldOp for $name {
            const IS_CHEAP: bool = $is_cheap;

            #[inline(always)]
            fn identity<T: Accumulator>() -> T {
                $identity
            }

            #[inline(always)]
            fn combine<T: Number>(a: T, b: T) -> T {
                Number::$method(a, b)
            }

            #[inline(always)]
            fn combine_vectors<S: Simd, V: Vector<S>>(a: V, b: V) -> V {
                Vector::$method(a, b)
            }
        }
    )*};
}

fold_ops! {
    Sum { combine: add, identity: T::default(), is_cheap: true }
    Product { combine: multiply, identity: true.into(), is_cheap: false }
    Min { combine: minimum, identity: T::HIGHEST, is_cheap: false }
    Max { combine: maximum, identity: T::LOWEST, is_cheap: false }
}

#[cfg(test)]
mod tests {
    use fearless_simd::SimdBase;

    use super::*;
    use crate::runtime::simd::with_simd;

    const VALUES: [f32; 8] =
        [0.0, -0.0, 1.5, -2.0, f32::MIN_POSITIVE, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];

    fn check<F: FoldOp>() {
        for a in VALUES {
            let kept = F::combine(F::identity(), a);
            assert!(kept == a || kept.is_nan() && a.is_nan(), "the identity turns {a} into {kept}");
            let lanes = with_simd!(avx512: extended, |simd| {
                let b = fearless_simd::f32x8::load_array(simd, VALUES);
                F::combine_vectors(fearless_simd::f32x8::splat(simd, a), b).to_array()
            });
            for (b, lane) in VALUES.into_iter().zip(lanes) {
                let single = F::combine(a, b);
                assert!(
                    lane.to_bits() == single.to_bits() || lane.is_nan() && single.is_nan(),
                    "{a} and {b} give {lane} in a vector and {single} alone"
                );
            }
        }
    }

    #[test]
    fn vectors_combine_like_single_values() {
        check::<Sum>();
        check::<Product>();
        check::<Min>();
        check::<Max>();
    }
}
