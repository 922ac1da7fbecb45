//! Each function against the system's, which is correctly rounded or very nearly so.

use fearless_simd::{Fallback, Level, SimdBase, dispatch, f32x8, f64x4};

macro_rules! accuracy_test {
    ($name:ident, $float:ident, $bits:ident, $vector:ident, $ours:ident, $theirs:ident) => {
        #[test]
        fn $name() {
            let special = [0.0, -0.0, 1.0, -1.0, $float::INFINITY, $float::NEG_INFINITY, $float::NAN];
            let any_bits = (0..200_000).map(|nth| $float::from_bits($bits::MAX / 199_999 * nth));
            let span = (-400_000..400_000).map(|nth| nth as $float * 0.001_873);
            let near_one = (-100_000..100_000).map(|nth| 1.0 + nth as $float * 4.3e-6);
            for x in special.into_iter().chain(any_bits).chain(span).chain(near_one) {
                let ours = dispatch!(Level::new(), simd => raddle_math::$ours($vector::splat(simd, x))[0]);
                let scalar = raddle_math::$ours($vector::splat(Fallback::new(), x))[0];
                let expected = f64::from(x).$theirs() as $float;
                if expected.is_nan() {
                    assert!(ours.is_nan() && scalar.is_nan(), "at {x:e}");
                    continue;
                }
                let is_landmark = special.contains(&x) && x.abs() != 1.0 || expected == 0.0 && x == 1.0;
                let distance = ours.to_bits().abs_diff(expected.to_bits());
                assert!(distance <= $bits::from(!is_landmark), "at {x:e}: {ours:e}, not {expected:e}");
                assert_eq!(ours.to_bits(), scalar.to_bits(), "at {x:e}");
            }
        }
    };
}

accuracy_test!(exp_f32, f32, u32, f32x8, exp, exp);
accuracy_test!(exp_f64, f64, u64, f64x4, exp, exp);
accuracy_test!(log_f32, f32, u32, f32x8, log, ln);
accuracy_test!(log_f64, f64, u64, f64x4, log, ln);
