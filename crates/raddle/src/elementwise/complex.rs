//! Functions of complex numbers, from the real ones. So each is written once for all devices, and
//! runs on vectors. Special values follow C99; the inverse functions use Kahan's formulas.

use std::f64::consts::{FRAC_PI_2, LN_2, LN_10};

use raddle_core::DType;
use raddle_core::MapOp::{self, *};

use super::expression::X;

/// A real and an imaginary part.
type Z<'a> = (X<'a>, X<'a>);

/// A result that is complex, or real or boolean.
pub enum Parts<'a> {
    Both(Z<'a>),
    One(X<'a>),
}

/// The sizes at which formulas change, for the dtype of one part.
#[derive(Clone, Copy)]
pub struct Limits {
    /// A number this large has no room for a 1 beside it.
    large: f64,
    /// Nearer than this to the ends of the range, squares and sums must be scaled.
    huge: f64,
    /// `exp` of more overflows.
    exp_overflow: f64,
}

impl Limits {
    pub fn of(part: DType) -> Self {
        match part {
            DType::Float32 => {
                Self { large: 2_f64.powi(24), huge: 2_f64.powi(100), exp_overflow: 88.0 }
            }
            _ => Self { large: 2_f64.powi(53), huge: 2_f64.powi(960), exp_overflow: 709.0 },
        }
    }

    /// `op` of `z`, and of `w` if it takes two operands. `None` if it has no complex form.
    pub fn apply<'a>(self, op: MapOp, z: Z<'a>, w: Z<'a>) -> Option<Parts<'a>> {
        let (x, y) = z;
        let scaled = |(re, im): Z<'a>, factor: f64| (re * factor, im * factor);
        Some(Parts::Both(match op {
            Abs => return Some(Parts::One(x.with(Hypot, y))),
            IsNan | IsInf => return Some(Parts::One(x.of(op) | y.of(op))),
            IsFinite => return Some(Parts::One(x.of(op) & y.of(op))),
            Conj => (x, -y),
            Rint => (x.of(Rint), y.of(Rint)),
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
            // The circular functions are the hyperbolic ones, mirrored in the diagonal.
            Sin => mirrored(self.sinh_and_cosh(mirrored(z)).0),
            Cos => self.sinh_and_cosh((-y, x)).1,
            Tan => mirrored(self.tanh(mirrored(z))),
            Asin => self.asin(z),
            Asinh => mirrored(self.asin(mirrored(z))),
            Acos => self.acos(z),
            Acosh => {
                let (re, im) = self.acos(z);
                (im.of(Abs), y.signing(re))
            }
            Atanh => self.atanh(z),
            Atan => mirrored(self.atanh(mirrored(z))),
            _ => return None,
        }))
    }

    /// `z` brought away from the ends of the range, and the even power of two that did it.
    fn moderated(self, (x, y): Z<'_>) -> (Z<'_>, X<'_>) {
        let size = x.of(Abs).with(Maximum, y.of(Abs));
        let one = x.signing(1.0).of(Abs);
        let scale = size
            .above(self.huge)
            .pick(0.25, size.below(1.0 / self.huge).pick(self.large.powi(2), one));
        ((x * scale, y * scale), scale)
    }

    fn sqrt(self, z: Z<'_>) -> Z<'_> {
        let ((x, y), ((u, v), scale)) = (z, self.moderated(z));
        let larger = ((u.of(Abs) + u.with(Hypot, v)) * 0.5).of(Sqrt) / scale.of(Sqrt);
        let smaller = larger.is(0.0).pick(0.0, y.of(Abs) / (larger * 2.0));
        let (is_left, is_steep) = (x.below(0.0), y.of(IsInf));
        let (re, im) = (is_left.pick(smaller, larger), is_left.pick(larger, smaller));
        (is_steep.pick(f64::INFINITY, re), is_steep.pick(y, y.signing(im)))
    }

    /// `factor * exp(x)` for the cosine and sine of `y`, which may be finite though `exp(x)` is not.
    fn turned<'a>(self, x: X<'a>, (cos, sin): Z<'a>) -> Z<'a> {
        let is_split = x.above(self.exp_overflow);
        let size = is_split.pick(x * 0.5, x).of(Exp);
        let again = is_split.pick(size, 1.0);
        (size * cos * again, size * sin * again)
    }

    fn exp(self, (x, y): Z<'_>) -> Z<'_> {
        let (re, im) = self.turned(x, (y.of(Cos), y.of(Sin)));
        let (has_no_angle, vanishes) = (x.of(IsInf) & !y.of(IsFinite), x.is(f64::NEG_INFINITY));
        (
            has_no_angle.pick(x.of(Exp), re),
            (y.is(0.0) | has_no_angle & vanishes).pick(y.signing(0.0), im),
        )
    }

    fn expm1(self, (x, y): Z<'_>) -> Z<'_> {
        let ((re, im), half_sine) = (self.exp((x, y)), (y * 0.5).of(Sin));
        let near = x.of(Expm1) * y.of(Cos) - 2.0 * half_sine * half_sine;
        (x.of(Abs).below(1.0).pick(near + 0.0, re - 1.0), im)
    }

    fn log_of_size(self, (x, y): Z<'_>) -> X<'_> {
        let ((u, v), scale) = self.moderated((x, y));
        u.with(Hypot, v).of(Log) - scale.of(Log)
    }

    fn log(self, (x, y): Z<'_>) -> Z<'_> {
        let (larger, smaller) =
            (x.of(Abs).with(Maximum, y.of(Abs)), x.of(Abs).with(Minimum, y.of(Abs)));
        let near_one = ((larger - 1.0) * (larger + 1.0) + smaller * smaller).of(Log1p) * 0.5;
        (
            (larger.above(0.6) & larger.below(1.5)).pick(near_one, self.log_of_size((x, y))),
            y.with(Atan2, x),
        )
    }

    fn log1p(self, (x, y): Z<'_>) -> Z<'_> {
        let (re, im) = self.log((x + 1.0, y));
        (x.with(Hypot, y).below(0.5).pick((x * (x + 2.0) + y * y).of(Log1p) * 0.5, re), im)
    }

    fn power<'a>(self, z: Z<'a>, (a, b): Z<'a>) -> Z<'a> {
        let (size, angle) = self.log(z);
        let (re, im) = self.exp((a * size - b * angle, b * size + a * angle));
        let (is_one, is_zero) = (a.is(0.0) & b.is(0.0), z.0.is(0.0) & z.1.is(0.0) & a.above(0.0));
        (is_one.pick(1.0, is_zero.pick(0.0, re)), (is_one | is_zero).pick(0.0, im))
    }

    fn sinh_and_cosh(self, (x, y): Z<'_>) -> (Z<'_>, Z<'_>) {
        let (cos, sin, sinh, cosh) = (y.of(Cos), y.of(Sin), x.of(Sinh), x.of(Cosh));
        let (is_far, sign) = (x.of(Abs).above(self.exp_overflow), x.signing(1.0));
        let far = self.turned(x.of(Abs), (cos * 0.5, sin * 0.5));
        let (is_real, is_imaginary, has_no_angle) = (y.is(0.0), x.is(0.0), !y.of(IsFinite));
        let keeps_x = has_no_angle & (is_imaginary | x.of(IsInf));
        let of_sinh = (
            keeps_x.pick(x, is_far.pick(far.0 * sign, sinh * cos)),
            is_real.pick(y, is_far.pick(far.1, cosh * sin)),
        );
        let re = (has_no_angle & x.of(IsInf)).pick(cosh, is_far.pick(far.0, cosh * cos));
        let im = is_real.pick(
            y * sign,
            (has_no_angle & is_imaginary).pick(0.0, is_far.pick(far.1 * sign, sinh * sin)),
        );
        (of_sinh, (re, im))
    }

    fn tanh(self, (x, y): Z<'_>) -> Z<'_> {
        let (tan, sinh) = (y.of(Tan), x.of(Sinh));
        let secant_squared = 1.0 + tan * tan;
        let divisor = 1.0 + secant_squared * sinh * sinh;
        let is_flat = x.of(Abs).above(self.large.ln() * 0.5 + 1.0) & y.of(IsFinite) | x.of(IsInf);
        let fading = x
            .of(IsFinite)
            .pick(4.0 * tan / secant_squared * (x.of(Abs) * -2.0).of(Exp), y.signing(0.0));
        let re = is_flat.pick(x.signing(1.0), secant_squared * x.of(Cosh) * sinh / divisor);
        (x.is(0.0).pick(x, re), y.is(0.0).pick(y, is_flat.pick(fading, tan / divisor)))
    }

    /// Whether `z` is large; the roots of `1 - z` and `1 + z`; and the size of the imaginary part
    /// of its inverse sine.
    fn inverse_parts(self, (x, y): Z<'_>) -> (X<'_>, [Z<'_>; 2], X<'_>) {
        let is_large = x.with(Hypot, y).above(self.large);
        let (minus, plus) = (self.sqrt((1.0 - x, -y)), self.sqrt((1.0 + x, y)));
        let near = (minus.0 * plus.1 - minus.1 * plus.0).of(Asinh);
        (is_large, [minus, plus], is_large.pick(self.log_of_size((x, y)) + LN_2, near))
    }

    fn asin(self, (x, y): Z<'_>) -> Z<'_> {
        let (is_large, [minus, plus], size) = self.inverse_parts((x, y));
        let re = x.with(Atan2, is_large.pick(y.of(Abs), minus.0 * plus.0 - minus.1 * plus.1));
        (x.is(0.0).pick(x, re), y.signing(size))
    }

    fn acos(self, (x, y): Z<'_>) -> Z<'_> {
        let (is_large, [minus, plus], size) = self.inverse_parts((x, y));
        let re = is_large.pick(y.of(Abs).with(Atan2, x), 2.0 * minus.0.with(Atan2, plus.0));
        (x.is(0.0).pick(FRAC_PI_2, re), -y.signing(size))
    }

    fn atanh(self, (x, y): Z<'_>) -> Z<'_> {
        let (a, size) = (x.of(Abs), x.with(Hypot, y));
        let (is_large, gap) = (size.above(self.large), 1.0 - a);
        let near = 0.25 * (4.0 * a / (gap * gap + y * y)).of(Log1p);
        let at_pole = 0.5 * (LN_2 - y.of(Abs).of(Log));
        let re = is_large.pick(
            size.of(IsInf).pick(0.0, a / size / size),
            (a.is(1.0) & y.of(Abs).below(1.0 / self.large)).pick(at_pole, near),
        );
        let im = (is_large & !y.of(IsNan))
            .pick(y.signing(FRAC_PI_2), 0.5 * (2.0 * y).with(Atan2, gap * (1.0 + a) - y * y));
        (x.is(0.0).pick(x, x.signing(re)), im)
    }
}

fn mirrored((x, y): Z<'_>) -> Z<'_> {
    (y, x)
}

fn sign((x, y): Z<'_>) -> Z<'_> {
    // An infinite part leaves the other no say.
    let (size, is_wide, is_tall) = (x.with(Hypot, y), x.of(IsInf), y.of(IsInf));
    let re = (size.is(0.0) | is_tall & !is_wide)
        .pick(0.0, (is_wide & !is_tall).pick(x.signing(1.0), x / size));
    (
        re,
        (size.is(0.0) | is_wide & !is_tall)
            .pick(0.0, (is_tall & !is_wide).pick(y.signing(1.0), y / size)),
    )
}
