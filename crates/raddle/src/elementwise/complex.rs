//! Complex functions, built from real ones, so that each is written once for all devices and runs
//! with SIMD. Special values follow C99, and the inverse functions use Kahan's formulas.

use std::f64::consts::{FRAC_PI_2, LN_2, LN_10};

use raddle_core::DType;
use raddle_core::MapOp::{self, *};

use super::expression::Expr;

/// A complex array, as its real and imaginary parts.
type Z<'a> = (Expr<'a>, Expr<'a>);

/// The result of a function of a complex array. `Real` also holds boolean results.
pub enum Outcome<'a> {
    Complex(Z<'a>),
    Real(Expr<'a>),
}

/// The magnitudes at which a formula switches to another form, for `float32` or `float64` parts.
#[derive(Clone, Copy)]
pub struct Thresholds {
    /// Above this magnitude, adding 1 to a number is lost to rounding.
    large: f64,
    /// Above this magnitude, or below its reciprocal, values are rescaled to avoid overflow and
    /// underflow.
    huge: f64,
    /// `exp` of a greater number may overflow.
    exp_overflow: f64,
}

impl Thresholds {
    pub fn of(part: DType) -> Self {
        match part {
            DType::Float32 => {
                Self { large: 2_f64.powi(24), huge: 2_f64.powi(100), exp_overflow: 88.0 }
            }
            _ => Self { large: 2_f64.powi(53), huge: 2_f64.powi(960), exp_overflow: 709.0 },
        }
    }

    /// Computes `op(z)`, or `op(z, w)` for a binary `op`. Returns `None` if `op` is not defined for
    /// complex numbers.
    pub fn apply<'a>(self, op: MapOp, z: Z<'a>, w: Z<'a>) -> Option<Outcome<'a>> {
        let (x, y) = z;
        let scaled = |(re, im): Z<'a>, factor: f64| (re * factor, im * factor);
        Some(Outcome::Complex(match op {
            Abs => return Some(Outcome::Real(x.binary(Hypot, y))),
            IsNan | IsInf => return Some(Outcome::Real(x.unary(op) | y.unary(op))),
            IsFinite => return Some(Outcome::Real(x.unary(op) & y.unary(op))),
            Conj => (x, -y),
            Rint => (x.unary(Rint), y.unary(Rint)),
            Sign => sign(z),
            Sqrt => self.sqrt(z),
            Exp => self.exp(z),
            Exp2 => self.exp(scaled(z, LN_2)),
            Expm1 => self.expm1(z),
            Log => self.log(z),
            Log2 => scaled(self.log(z), 1.0 / LN_2),
            Log10 => scaled(self.log(z), 1.0 / LN_10),
            Log1p => self.log1p(z),
            Power => self.power(z, w),
            Sinh => self.sinh_and_cosh(z).0,
            Cosh => self.sinh_and_cosh(z).1,
            Tanh => self.tanh(z),
            // `sin(z)` is `sinh` with the real and imaginary parts of both its argument and its
            // result swapped. The same holds for `tan`, `asinh` and `atan`.
            Sin => swap_parts(self.sinh_and_cosh(swap_parts(z)).0),
            Cos => self.sinh_and_cosh((-y, x)).1,
            Tan => swap_parts(self.tanh(swap_parts(z))),
            Asin => self.asin(z),
            Asinh => swap_parts(self.asin(swap_parts(z))),
            Acos => self.acos(z),
            Acosh => {
                let (re, im) = self.acos(z);
                (im.unary(Abs), y.copy_sign_to(re))
            }
            Atanh => self.atanh(z),
            Atan => swap_parts(self.atanh(swap_parts(z))),
            _ => return None,
        }))
    }

    /// Returns `z * scale` and `scale`, where `scale` is a power of four that moves very large and
    /// very small values away from overflow and underflow.
    fn rescaled(self, (x, y): Z<'_>) -> (Z<'_>, Expr<'_>) {
        let size = x.unary(Abs).binary(Maximum, y.unary(Abs));
        let one = x.copy_sign_to(1.0).unary(Abs);
        let scale = size
            .greater_than(self.huge)
            .select(0.25, size.less_than(1.0 / self.huge).select(self.large.powi(2), one));
        ((x * scale, y * scale), scale)
    }

    fn sqrt(self, z: Z<'_>) -> Z<'_> {
        let ((x, y), ((u, v), scale)) = (z, self.rescaled(z));
        let larger = ((u.unary(Abs) + u.binary(Hypot, v)) * 0.5).unary(Sqrt) / scale.unary(Sqrt);
        let smaller = larger.equals(0.0).select(0.0, y.unary(Abs) / (larger * 2.0));
        let (is_negative, is_im_infinite) = (x.less_than(0.0), y.unary(IsInf));
        let (re, im) = (is_negative.select(smaller, larger), is_negative.select(larger, smaller));
        (is_im_infinite.select(f64::INFINITY, re), is_im_infinite.select(y, y.copy_sign_to(im)))
    }

    /// Returns `exp(x) * cos` and `exp(x) * sin`. The products may be finite when `exp(x)`
    /// overflows, so for a large `x` this multiplies by `exp(x / 2)` twice.
    fn exp_times<'a>(self, x: Expr<'a>, (cos, sin): Z<'a>) -> Z<'a> {
        let is_split = x.greater_than(self.exp_overflow);
        let size = is_split.select(x * 0.5, x).unary(Exp);
        let second_factor = is_split.select(size, 1.0);
        (size * cos * second_factor, size * sin * second_factor)
    }

    fn exp(self, (x, y): Z<'_>) -> Z<'_> {
        let (re, im) = self.exp_times(x, (y.unary(Cos), y.unary(Sin)));
        let (has_no_angle, is_zero) =
            (x.unary(IsInf) & !y.unary(IsFinite), x.equals(f64::NEG_INFINITY));
        (
            has_no_angle.select(x.unary(Exp), re),
            (y.equals(0.0) | has_no_angle & is_zero).select(y.copy_sign_to(0.0), im),
        )
    }

    fn expm1(self, (x, y): Z<'_>) -> Z<'_> {
        let ((re, im), half_sine) = (self.exp((x, y)), (y * 0.5).unary(Sin));
        let near = x.unary(Expm1) * y.unary(Cos) - 2.0 * half_sine * half_sine;
        (x.unary(Abs).less_than(1.0).select(near + 0.0, re - 1.0), im)
    }

    fn log_abs(self, (x, y): Z<'_>) -> Expr<'_> {
        let ((u, v), scale) = self.rescaled((x, y));
        u.binary(Hypot, v).unary(Log) - scale.unary(Log)
    }

    fn log(self, (x, y): Z<'_>) -> Z<'_> {
        let (larger, smaller) = (
            x.unary(Abs).binary(Maximum, y.unary(Abs)),
            x.unary(Abs).binary(Minimum, y.unary(Abs)),
        );
        let near_one = ((larger - 1.0) * (larger + 1.0) + smaller * smaller).unary(Log1p) * 0.5;
        (
            (larger.greater_than(0.6) & larger.less_than(1.5))
                .select(near_one, self.log_abs((x, y))),
            y.binary(Atan2, x),
        )
    }

    fn log1p(self, (x, y): Z<'_>) -> Z<'_> {
        let (re, im) = self.log((x + 1.0, y));
        (
            x.binary(Hypot, y)
                .less_than(0.5)
                .select((x * (x + 2.0) + y * y).unary(Log1p) * 0.5, re),
            im,
        )
    }

    fn power<'a>(self, z: Z<'a>, (a, b): Z<'a>) -> Z<'a> {
        let (size, angle) = self.log(z);
        let (re, im) = self.exp((a * size - b * angle, b * size + a * angle));
        let (is_one, is_zero) = (
            a.equals(0.0) & b.equals(0.0),
            z.0.equals(0.0) & z.1.equals(0.0) & a.greater_than(0.0),
        );
        (is_one.select(1.0, is_zero.select(0.0, re)), (is_one | is_zero).select(0.0, im))
    }

    fn sinh_and_cosh(self, (x, y): Z<'_>) -> (Z<'_>, Z<'_>) {
        let (cos, sin, sinh, cosh) = (y.unary(Cos), y.unary(Sin), x.unary(Sinh), x.unary(Cosh));
        let (overflows, sign) = (x.unary(Abs).greater_than(self.exp_overflow), x.copy_sign_to(1.0));
        let large = self.exp_times(x.unary(Abs), (cos * 0.5, sin * 0.5));
        let (is_real, is_imaginary, has_no_angle) =
            (y.equals(0.0), x.equals(0.0), !y.unary(IsFinite));
        let keeps_x = has_no_angle & (is_imaginary | x.unary(IsInf));
        let of_sinh = (
            keeps_x.select(x, overflows.select(large.0 * sign, sinh * cos)),
            is_real.select(y, overflows.select(large.1, cosh * sin)),
        );
        let re =
            (has_no_angle & x.unary(IsInf)).select(cosh, overflows.select(large.0, cosh * cos));
        let im = is_real.select(
            y * sign,
            (has_no_angle & is_imaginary).select(0.0, overflows.select(large.1 * sign, sinh * sin)),
        );
        (of_sinh, (re, im))
    }

    fn tanh(self, (x, y): Z<'_>) -> Z<'_> {
        let (tan, sinh) = (y.unary(Tan), x.unary(Sinh));
        let secant_squared = 1.0 + tan * tan;
        let divisor = 1.0 + secant_squared * sinh * sinh;
        let is_saturated = x.unary(Abs).greater_than(self.large.ln() * 0.5 + 1.0)
            & y.unary(IsFinite)
            | x.unary(IsInf);
        let saturated_im = x.unary(IsFinite).select(
            4.0 * tan / secant_squared * (x.unary(Abs) * -2.0).unary(Exp),
            y.copy_sign_to(0.0),
        );
        let re = is_saturated
            .select(x.copy_sign_to(1.0), secant_squared * x.unary(Cosh) * sinh / divisor);
        (
            x.equals(0.0).select(x, re),
            y.equals(0.0).select(y, is_saturated.select(saturated_im, tan / divisor)),
        )
    }

    /// Returns the terms that `asin` and `acos` share: whether `|z|` is large, `sqrt(1 - z)` and
    /// `sqrt(1 + z)`, and the imaginary part of `asin(z)`, up to its sign.
    fn inverse_sine_terms(self, (x, y): Z<'_>) -> (Expr<'_>, [Z<'_>; 2], Expr<'_>) {
        let is_large = x.binary(Hypot, y).greater_than(self.large);
        let (minus, plus) = (self.sqrt((1.0 - x, -y)), self.sqrt((1.0 + x, y)));
        let near = (minus.0 * plus.1 - minus.1 * plus.0).unary(Asinh);
        (is_large, [minus, plus], is_large.select(self.log_abs((x, y)) + LN_2, near))
    }

    fn asin(self, (x, y): Z<'_>) -> Z<'_> {
        let (is_large, [minus, plus], size) = self.inverse_sine_terms((x, y));
        let re =
            x.binary(Atan2, is_large.select(y.unary(Abs), minus.0 * plus.0 - minus.1 * plus.1));
        (x.equals(0.0).select(x, re), y.copy_sign_to(size))
    }

    fn acos(self, (x, y): Z<'_>) -> Z<'_> {
        let (is_large, [minus, plus], size) = self.inverse_sine_terms((x, y));
        let re =
            is_large.select(y.unary(Abs).binary(Atan2, x), 2.0 * minus.0.binary(Atan2, plus.0));
        (x.equals(0.0).select(FRAC_PI_2, re), -y.copy_sign_to(size))
    }

    fn atanh(self, (x, y): Z<'_>) -> Z<'_> {
        let (a, size) = (x.unary(Abs), x.binary(Hypot, y));
        let (is_large, gap) = (size.greater_than(self.large), 1.0 - a);
        let near = 0.25 * (4.0 * a / (gap * gap + y * y)).unary(Log1p);
        let at_pole = 0.5 * (LN_2 - y.unary(Abs).unary(Log));
        let re = is_large.select(
            size.unary(IsInf).select(0.0, a / size / size),
            (a.equals(1.0) & y.unary(Abs).less_than(1.0 / self.large)).select(at_pole, near),
        );
        let im = (is_large & !y.unary(IsNan)).select(
            y.copy_sign_to(FRAC_PI_2),
            0.5 * (2.0 * y).binary(Atan2, gap * (1.0 + a) - y * y),
        );
        (x.equals(0.0).select(x, x.copy_sign_to(re)), im)
    }
}

fn swap_parts((x, y): Z<'_>) -> Z<'_> {
    (y, x)
}

fn sign((x, y): Z<'_>) -> Z<'_> {
    // If exactly one part is infinite, the result is ±1 in that part and 0 in the other.
    let (size, is_re_infinite, is_im_infinite) =
        (x.binary(Hypot, y), x.unary(IsInf), y.unary(IsInf));
    let re = (size.equals(0.0) | is_im_infinite & !is_re_infinite)
        .select(0.0, (is_re_infinite & !is_im_infinite).select(x.copy_sign_to(1.0), x / size));
    (
        re,
        (size.equals(0.0) | is_re_infinite & !is_im_infinite)
            .select(0.0, (is_im_infinite & !is_re_infinite).select(y.copy_sign_to(1.0), y / size)),
    )
}
