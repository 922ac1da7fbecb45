//! The loops of every function, under the function's name in C.

#![allow(non_upper_case_globals)]

use elem_simd_math::{f32x, f64x};
use fearless_simd::{Select, Simd, SimdBase, SimdFloat};

use crate::loops::{Function, loops};
use crate::vector::Vector;
use crate::{division, exponential, hyperbolic, special, trigonometric};

/// Defines a [`Function`] for each entry. An entry gives the expression for `f32` and, if it
/// differs, the one for `f64`. In both, `lib` is `elem-simd-math`'s module for that format. An
/// entry marked `wide` processes 512 bits per iteration on every SIMD level, so that narrower
/// processors can overlap several long dependency chains. The scalar level ignores `wide`, because
/// its emulated multiply-adds are slow to compile.
///
/// An entry starts with `library` if it uses `lib`, `own` if it does not, and `mixed` if only its
/// `f64` expression does.
macro_rules! functions {
    ($simd:ident, $lib:ident; $($source:ident $name:ident($($argument:ident),+) $($wide:ident)? = $single:expr $(, $double:expr)?;)*) => {
        $(
            #[doc = concat!("`", stringify!($name($($argument),+)), "`.")]
            #[allow(unused_imports, unused_variables)]
            pub static $name: Function = Function {
                single: functions!(@single $source, F32x16, functions!(@vector f32s f32x16 $($wide)?), <S as Simd>::f32s, |$simd, $($argument),+| { use f32x as $lib; $single }),
                double: functions!(@double $source, F64x8, functions!(@vector f64s f64x8 $($wide)?), <S as Simd>::f64s, |$simd, $($argument),+| { use f64x as $lib; functions!(@last $single $(, $double)?) }),
            };
        )*

        /// Every function, with its name.
        pub static ALL: &[(&str, &Function)] = &[$((stringify!($name), &$name)),*];
    };
    (@single mixed, $($rest:tt)*) => { loops!(own, $($rest)*) };
    (@double mixed, $($rest:tt)*) => { loops!(library, $($rest)*) };
    (@$format:ident $source:ident, $($rest:tt)*) => { loops!($source, $($rest)*) };
    (@vector $native:ident $widest:ident) => { <S as Simd>::$native };
    (@vector $native:ident $widest:ident wide) => { fearless_simd::$widest<S> };
    (@last $only:expr) => { $only };
    (@last $first:expr, $last:expr) => { $last };
}

/// Evaluates `$usual`, but calls `$scalar` for the lanes where `|$x|` exceeds `$limit`.
macro_rules! below {
    ($limit:expr, $x:ident, $usual:expr, $scalar:path) => {
        $usual.patched($x.abs().simd_gt($x.constant($limit)), [$x; 2], |x, _| $scalar(x))
    };
}

/// Evaluates `$usual`, but returns `$x` in the lanes where `$x` is so small that f(x) rounds to x.
/// The first argument names the second term of the function's Taylor series: x² or x³.
macro_rules! through_zero {
    (x2, $x:ident, $usual:expr) => { through_zero!(@ $x.constant(0.25) / $x.rounder(), $x, $usual) };
    (x3, $x:ident, $usual:expr) => { through_zero!(@ ($x.constant(0.25) / $x.rounder()).sqrt(), $x, $usual) };
    (@ $limit:expr, $x:ident, $usual:expr) => { $x.abs().simd_lt($limit).select($x, $usual) };
}

functions! {
    simd, lib;
    own exp(x) wide = exponential::exp(x);
    library exp2(x) = lib::u10::exp2(simd, x);
    library expm1(x) = through_zero!(x2, x, lib::u10::expm1(simd, x));
    own log(x) wide = exponential::log(x);
    library log2(x) = lib::u10::log2(simd, x);
    library log10(x) = lib::u10::log10(simd, x);
    library log1p(x) = below!(1e37, x, through_zero!(x2, x, lib::u10::log1p(simd, x)), libm::log1p),
        below!(1e306, x, through_zero!(x2, x, lib::u10::log1p(simd, x)), libm::log1p);
    library logaddexp(x, y) = exponential::logaddexp(x, y, #[inline(always)] |x| lib::u10::log1p(simd, x));
    library pow(x, y) = {
        let power = lib::u10::pow(simd, x, y);
        power.patched(power.is_infinite(), [x, y], libm::pow)
    };
    library cbrt(x) = lib::u10::cbrt(simd, x);
    library hypot(x, y) = lib::u05::hypot(simd, x, y);
    own sin(x) = trigonometric::single::<_, _, false>(x), trigonometric::double::<_, _, false>(x);
    own cos(x) = trigonometric::single::<_, _, true>(x), trigonometric::double::<_, _, true>(x);
    library tan(x) = through_zero!(x3, x, lib::u10::tan_deterministic(simd, x));
    library asin(x) = lib::u10::asin(simd, x);
    library acos(x) = lib::u10::acos(simd, x);
    library atan(x) = lib::u10::atan(simd, x);
    library atan2(y, x) = {
        // The library's double-word arithmetic underflows when both operands are tiny, so scale
        // them up.
        let is_tiny = (x.abs() + y.abs()).simd_lt(x.constant(1e-18));
        let scale = is_tiny.select(x.constant((1_u128 << 120) as f64), x.constant(1.0));
        lib::u10::atan2(simd, y * scale, x * scale)
    };
    own sinh(x) = hyperbolic::sinh(x);
    own cosh(x) = hyperbolic::cosh(x);
    mixed tanh(x) = exponential::tanh(x), through_zero!(x3, x, lib::u10::tanh(simd, x));
    library asinh(x) = below!(1e18, x, through_zero!(x3, x, lib::u10::asinh(simd, x)), libm::asinh),
        below!(1e153, x, through_zero!(x3, x, lib::u10::asinh(simd, x)), libm::asinh);
    library acosh(x) = below!(1e18, x, lib::u10::acosh(simd, x), libm::acosh),
        below!(1e153, x, lib::u10::acosh(simd, x), libm::acosh);
    library atanh(x) = through_zero!(x3, x, lib::u10::atanh(simd, x));
    own erf(x) wide = special::erf(x);
    library erfc(x) = lib::u15::erfc(simd, x);
    library tgamma(x) = lib::u10::tgamma(simd, x);
    library lgamma(x) = below!(1e35, x, lib::u10::lgamma(simd, x), libm::lgamma),
        below!(1e304, x, lib::u10::lgamma(simd, x), libm::lgamma);
    own fmod(x, y) = division::fmod(x, y);
    own floor_divide(x, y) = division::divmod(x, y).0;
    own remainder(x, y) = division::divmod(x, y).1;
}
