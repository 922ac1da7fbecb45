//! Arithmetic on single elements, written so that the compiler can vectorize loops over it.

use raddle_core::{Complex, Element, bf16, f16};

/// Arithmetic and comparisons with NumPy's semantics. Integers wrap around, and `minimum` and
/// `maximum` propagate NaN.
pub trait Number: Element {
    fn add(self, other: Self) -> Self;
    fn subtract(self, other: Self) -> Self;
    fn multiply(self, other: Self) -> Self;
    fn negative(self) -> Self;
    fn maximum(self, other: Self) -> Self;
    fn minimum(self, other: Self) -> Self;
    fn equal(self, other: Self) -> bool;
    fn less(self, other: Self) -> bool;
    fn less_equal(self, other: Self) -> bool;
}

/// Floating-point and complex numbers, which have true division.
pub trait Inexact: Number {
    fn divide(self, other: Self) -> Self;
}

/// Defines always-inlined methods of one or two operands.
macro_rules! methods {
    ($($name:ident($a:ident $(, $b:ident)?) -> $result:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $b: Self)?) -> $result {
            let $a = self;
            $body
        }
    )*};
}

impl Number for bool {
    methods! {
        add(a, b) -> Self = a | b;
        subtract(a, b) -> Self = a ^ b;
        multiply(a, b) -> Self = a & b;
        negative(a) -> Self = a;
        maximum(a, b) -> Self = a | b;
        minimum(a, b) -> Self = a & b;
        equal(a, b) -> bool = a == b;
        less(a, b) -> bool = !a & b;
        less_equal(a, b) -> bool = !a | b;
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            methods! {
                add(a, b) -> Self = a.wrapping_add(b);
                subtract(a, b) -> Self = a.wrapping_sub(b);
                multiply(a, b) -> Self = a.wrapping_mul(b);
                negative(a) -> Self = a.wrapping_neg();
                maximum(a, b) -> Self = a.max(b);
                minimum(a, b) -> Self = a.min(b);
                equal(a, b) -> bool = a == b;
                less(a, b) -> bool = a < b;
                less_equal(a, b) -> bool = a <= b;
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Number for $type {
            methods! {
                add(a, b) -> Self = a + b;
                subtract(a, b) -> Self = a - b;
                multiply(a, b) -> Self = a * b;
                negative(a) -> Self = -a;
                maximum(a, b) -> Self = -Number::minimum(-a, -b);
                // `first` and `second` differ only if an operand is NaN, or the operands are zeros
                // of opposite sign. ORing their bits then gives NaN or -0.
                minimum(a, b) -> Self = {
                    let (first, second) = (if a < b { a } else { b }, if b < a { b } else { a });
                    Self::from_bits(first.to_bits() | second.to_bits())
                };
                equal(a, b) -> bool = a == b;
                less(a, b) -> bool = a < b;
                less_equal(a, b) -> bool = a <= b;
            }
        }

        impl Inexact for $type {
            methods! { divide(a, b) -> Self = a / b; }
        }

        impl Number for Complex<$type> {
            methods! {
                add(a, b) -> Self = a + b;
                subtract(a, b) -> Self = a - b;
                multiply(a, b) -> Self = a * b;
                negative(a) -> Self = -a;
                maximum(a, b) -> Self = if a.is_nan() || b.less_equal(a) { a } else { b };
                minimum(a, b) -> Self = if a.is_nan() || a.less_equal(b) { a } else { b };
                equal(a, b) -> bool = a == b;
                less(a, b) -> bool =
                    (a.re < b.re && !a.im.is_nan() && !b.im.is_nan()) || (a.re == b.re && a.im < b.im);
                less_equal(a, b) -> bool = a.less(b) || a == b;
            }
        }

        impl Inexact for Complex<$type> {
            methods! {
                // Smith's method, which scales by the divisor's larger part to avoid overflow.
                divide(a, b) -> Self = if b.re == 0.0 && b.im == 0.0 {
                    Self::new(a.re / 0.0, a.im / 0.0)
                } else if b.re.abs() >= b.im.abs() {
                    let ratio = b.im / b.re;
                    Self::new(a.re + a.im * ratio, a.im - a.re * ratio) * (1.0 / (b.re + b.im * ratio))
                } else {
                    let ratio = b.re / b.im;
                    Self::new(a.re * ratio + a.im, a.im * ratio - a.re) * (1.0 / (b.im + b.re * ratio))
                };
            }
        }
    )*};
}

floats!(f32, f64);

// 16-bit floats compute in `f32`. An `f32` has more than twice their precision, so rounding twice
// still gives the correctly rounded result.
macro_rules! halves {
    ($($type:ty),*) => {$(
        impl Number for $type {
            methods! {
                add(a, b) -> Self = (a.cast::<f32>() + b.cast::<f32>()).cast();
                subtract(a, b) -> Self = (a.cast::<f32>() - b.cast::<f32>()).cast();
                multiply(a, b) -> Self = (a.cast::<f32>() * b.cast::<f32>()).cast();
                negative(a) -> Self = -a;
                maximum(a, b) -> Self = Number::maximum(a.cast::<f32>(), b.cast()).cast();
                minimum(a, b) -> Self = Number::minimum(a.cast::<f32>(), b.cast()).cast();
                equal(a, b) -> bool = a.cast::<f32>() == b.cast::<f32>();
                less(a, b) -> bool = a.cast::<f32>() < b.cast::<f32>();
                less_equal(a, b) -> bool = a.cast::<f32>() <= b.cast::<f32>();
            }
        }

        impl Inexact for $type {
            methods! { divide(a, b) -> Self = (a.cast::<f32>() / b.cast::<f32>()).cast(); }
        }
    )*};
}

halves!(f16, bf16);

/// Real numbers, which have a sign of -1, 0 or 1.
pub trait Signum: Number {
    fn sign(self) -> Self;
}

/// Operations on integers only. None of them panics: division by zero gives 0.
pub trait Integer: Signum {
    fn floor_divide(self, other: Self) -> Self;
    fn remainder(self, other: Self) -> Self;
    fn fmod(self, other: Self) -> Self;
    fn power(self, other: Self) -> Self;
    fn shift_left(self, other: Self) -> Self;
    fn shift_right(self, other: Self) -> Self;
    fn magnitude(self) -> Self;
    fn reciprocal(self) -> Self;
}

/// Converts a whole number below 2⁵¹ to an integer whose low 32 bits are correct. Unlike an `as`
/// cast, this vectorizes.
#[inline(always)]
fn low_bits(whole: f64) -> u64 {
    (whole + (3_u64 << 51) as f64).to_bits()
}

macro_rules! integer_functions {
    ($($type:ty),*) => {$(
        impl Signum for $type {
            methods! { sign(a) -> Self = Self::from(a.cmp(&0).is_gt()).wrapping_sub(Self::from(a.less(0))); }
        }

        impl Integer for $type {
            methods! {
                // There is no vector instruction for integer division. Division in `f64`
                // vectorizes, and is precise enough for integers of up to 32 bits.
                floor_divide(a, b) -> Self = if Self::BITS <= 32 {
                    low_bits(if b == 0 { 0.0 } else { (a as f64 / b as f64).floor() }) as Self
                } else if b == 0 {
                    0
                } else {
                    a.wrapping_div(b).wrapping_sub(Self::from(a.wrapping_rem(b) != 0 && (a ^ b).less(0)))
                };
                remainder(a, b) -> Self = if b == 0 { 0 } else { a.wrapping_sub(a.floor_divide(b).wrapping_mul(b)) };
                fmod(a, b) -> Self = {
                    let rest = a.remainder(b);
                    if rest != 0 && (a ^ b).less(0) { rest.wrapping_sub(b) } else { rest }
                };
                power(a, b) -> Self = {
                    let (mut result, mut square, mut bits): (Self, _, _) = (1, a, b as u64);
                    while bits != 0 {
                        result = result.wrapping_mul(if bits & 1 == 0 { 1 } else { square });
                        (square, bits) = (square.wrapping_mul(square), bits >> 1);
                    }
                    result
                };
                shift_left(a, b) -> Self = if (0..Self::BITS as Self).contains(&b) { a << b } else { 0 };
                shift_right(a, b) -> Self = if (0..Self::BITS as Self).contains(&b) { a >> b } else { a >> (Self::BITS - 1) >> 1 };
                magnitude(a) -> Self = if a.less(0) { a.wrapping_neg() } else { a };
                reciprocal(a) -> Self = if a.magnitude() == 1 { a } else { 0 };
            }
        }
    )*};
}

integer_functions!(i8, i16, i32, i64, u8, u16, u32, u64);

impl Signum for f32 {
    methods! { sign(a) -> Self = if a == 0.0 { 0.0 } else { a.signum() }; }
}

impl Signum for f64 {
    methods! { sign(a) -> Self = if a == 0.0 { 0.0 } else { a.signum() }; }
}
