//! Sweeps the functions that are written here against `libm`, and all functions for independence
//! of their neighbours and the instruction set. The Python tests measure errors against mpmath.

use raddle_math::functions::{self, ALL};
use raddle_math::{Function, Level};

fn levels() -> Vec<Level> {
    let all = [Level::Scalar, Level::Neon, Level::Avx2, Level::Avx512, Level::Avx512Extended];
    all.into_iter().filter(|level| level.is_available()).collect()
}

fn apply<T: Copy>(function: &Function, level: Level, a: &[T], b: &[T]) -> Vec<T> {
    let (mut out, run) = (a.to_vec(), function.for_format(size_of::<T>(), level));
    // SAFETY: all three have this many floats of the loop's format.
    unsafe {
        run(out.as_mut_ptr().cast(), a.as_ptr().cast(), b[..a.len()].as_ptr().cast(), a.len())
    };
    out
}

/// `RADDLE_TEST_STEP=1` tries every `f32`.
#[test]
fn float32_is_within_two_units_in_the_last_place() {
    type Exact = fn(f64) -> f64;
    let step = std::env::var("RADDLE_TEST_STEP").map_or(1009, |step| step.parse().unwrap());
    let own: [(&str, &Function, Exact); 8] = [
        ("exp", &functions::exp, libm::exp),
        ("log", &functions::log, libm::log),
        ("sin", &functions::sin, libm::sin),
        ("cos", &functions::cos, libm::cos),
        ("sinh", &functions::sinh, libm::sinh),
        ("cosh", &functions::cosh, libm::cosh),
        ("tanh", &functions::tanh, libm::tanh),
        ("erf", &functions::erf, libm::erf),
    ];
    for (name, function, exact) in own {
        for block in 0..1 << 12 {
            let xs: Vec<f32> =
                (0..1 << 20).step_by(step).map(|low| f32::from_bits(block << 20 | low)).collect();
            for (&x, ours) in xs.iter().zip(apply(function, *levels().last().unwrap(), &xs, &xs)) {
                let wanted = exact(x.into());
                let size = (wanted as f32).abs();
                let error = (f64::from(ours) - wanted).abs() / f64::from(size.next_up() - size);
                let is_same =
                    ours.to_bits() == (wanted as f32).to_bits() || ours.is_nan() && wanted.is_nan();
                assert!(
                    is_same || wanted != 0.0 && error <= 2.0,
                    "{name}({x:e}) is {ours:e}, not {wanted:e}"
                );
            }
        }
    }
}

macro_rules! independence_test {
    ($name:ident, $float:ident) => {
        #[test]
        fn $name() {
            let special = [
                0.0,
                -0.0,
                1.0,
                $float::INFINITY,
                $float::NAN,
                $float::MAX,
                $float::MIN_POSITIVE / 8.0,
                1e30,
                -700.0,
            ];
            let usual = (0..300).map(|nth| (nth as $float * 0.7).sin() * (nth % 11) as $float);
            // Each usual value has usual neighbours in one place, and special ones in another.
            let mixed =
                usual.clone().zip(special.iter().cycle()).flat_map(|(x, &other)| [x, other]);
            let a: Vec<$float> = usual.chain(mixed).chain([2.5]).collect();
            let b: Vec<$float> = a.iter().rev().copied().collect();
            for (name, function) in ALL {
                for level in levels() {
                    for (nth, together) in apply(function, level, &a, &b).into_iter().enumerate() {
                        let alone = apply(function, Level::Scalar, &a[nth..=nth], &b[nth..])[0];
                        let is_same = together.to_bits() == alone.to_bits()
                            || together.is_nan() && alone.is_nan();
                        assert!(
                            is_same,
                            "{name}({:e}, {:e}) at {level:?}: {together:e}, {alone:e}",
                            a[nth], b[nth]
                        );
                    }
                }
            }
        }
    };
}

independence_test!(a_float32_depends_on_its_arguments_alone, f32);
independence_test!(a_float64_depends_on_its_arguments_alone, f64);
