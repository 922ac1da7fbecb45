//! The Rust type behind each dtype, and what a cast between two of them means.

use super::float16::{bf16_to_f32, f16_to_f32, f32_to_bf16, f32_to_f16, for_rounding};
use crate::{Complex, DType, bf16, f16};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that an array can hold.
///
/// Casts follow NumPy, except that a float cast to an integer saturates and NaN gives 0.
pub trait Element: Copy + Send + Sync + 'static + sealed::Sealed {
    /// The dtype of arrays of this type.
    const DTYPE: DType;

    /// Casts to another element type.
    fn cast<T: Element>(self) -> T;

    /// Reads an element from array memory, where a `bool` may be any byte.
    ///
    /// # Safety
    /// `address` must be valid for reading `size_of::<Self>()` bytes.
    #[inline(always)]
    unsafe fn read(address: *const u8) -> Self {
        // SAFETY: the caller guarantees that the address is readable, and every bit pattern is a valid number.
        unsafe { address.cast::<Self>().read_unaligned() }
    }

    #[doc(hidden)]
    fn from_i64(value: i64) -> Self;
    #[doc(hidden)]
    fn from_u64(value: u64) -> Self;
    #[doc(hidden)]
    fn from_f32(value: f32) -> Self;
    #[doc(hidden)]
    fn from_f64(value: f64) -> Self;
    #[doc(hidden)]
    #[inline(always)]
    fn from_parts(re: f64, _im: f64) -> Self {
        Self::from_f64(re)
    }
}

/// Implements [`Element`], given how to cast from the type and how to cast a number to it.
macro_rules! element {
    ($type:ty, $dtype:ident, |$this:ident| $cast:expr,
     |$value:ident| [$from_int:expr, $from_f32:expr, $from_f64:expr] $(, $extra:item)*;) => {
        impl sealed::Sealed for $type {}

        #[allow(clippy::unnecessary_cast)]
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn cast<T: Element>(self) -> T {
                let $this = self;
                $cast
            }
            #[inline(always)]
            fn from_i64($value: i64) -> Self {
                $from_int
            }
            #[inline(always)]
            fn from_u64($value: u64) -> Self {
                $from_int
            }
            #[inline(always)]
            fn from_f32($value: f32) -> Self {
                $from_f32
            }
            #[inline(always)]
            fn from_f64($value: f64) -> Self {
                $from_f64
            }
            $($extra)*
        }
    };
    ($type:ty, $dtype:ident, |$this:ident| $cast:expr, |$value:ident| $from:expr $(, $extra:item)*) => {
        element!($type, $dtype, |$this| $cast, |$value| [$from, $from, $from] $(, $extra)*;);
    };
}

/// `$value as $integer`, spelled so that it vectorises: x86 compiles `as` one lane at a time.
macro_rules! saturate {
    ($value:ident: $float:ty => $integer:ty) => {{
        let (least, most) = (<$integer>::MIN as $float, <$integer>::MAX as $float);
        let inside = if $value > least && $value < most { $value } else { 0.0 };
        // SAFETY: `inside` is finite and strictly between the integer type's bounds, or zero.
        let truncated = unsafe { inside.to_int_unchecked::<$integer>() };
        if $value >= most {
            <$integer>::MAX
        } else if $value <= least {
            <$integer>::MIN
        } else {
            truncated
        }
    }};
}

macro_rules! integers {
    ($widen:ident: $($type:ty, $dtype:ident;)*) => {$(
        element!($type, $dtype, |this| T::$widen(this.into()), |value| [
            value as $type,
            saturate!(value: f32 => $type),
            saturate!(value: f64 => $type)
        ];);
    )*};
}

integers!(from_i64: i8, Int8; i16, Int16; i32, Int32; i64, Int64;);
integers!(from_u64: u8, UInt8; u16, UInt16; u32, UInt32; u64, UInt64;);

element!(f32, Float32, |this| T::from_f32(this), |value| value as f32);
element!(f64, Float64, |this| T::from_f64(this), |value| value as f64);

element!(f16, Float16, |this| T::from_f32(f16_to_f32(this.to_bits())), |value| [
    f16::from_bits(f32_to_f16(value as f32)),
    f16::from_bits(f32_to_f16(value)),
    f16::from_bits(f32_to_f16(for_rounding(value)))
];);

element!(bf16, BFloat16, |this| T::from_f32(bf16_to_f32(this.to_bits())), |value| [
    bf16::from_bits(f32_to_bf16(for_rounding(value as f64))),
    bf16::from_bits(f32_to_bf16(value)),
    bf16::from_bits(f32_to_bf16(for_rounding(value)))
];);

element!(bool, Bool, |this| T::from_u64(this.into()), |value| [value != 0, value != 0.0, value != 0.0],
    #[inline(always)]
    fn from_parts(re: f64, im: f64) -> Self {
        re != 0.0 || im != 0.0
    },
    #[inline(always)]
    unsafe fn read(address: *const u8) -> Self {
        // SAFETY: the caller guarantees that the address is readable.
        unsafe { address.read() != 0 }
    };
);

macro_rules! complex {
    ($part:ty, $dtype:ident) => {
        element!(
            Complex<$part>,
            $dtype,
            |this| T::from_parts(this.re.into(), this.im.into()),
            |value| Complex::new(value as $part, 0.0),
            #[inline(always)]
            fn from_parts(re: f64, im: f64) -> Self {
                Complex::new(re as $part, im as $part)
            }
        );
    };
}

complex!(f32, Complex64);
complex!(f64, Complex128);

/// Evaluates an expression with a type alias bound to the [`Element`] type of a run-time dtype.
///
/// `with_element!(dtype, T => ...)` covers every dtype. `with_element!(dtype, [A, B], T => ..., else
/// ...)` compiles the expression only for the listed ones.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $alias:ident => $body:expr) => {
        $crate::with_element!(@match $dtype, [
            Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64,
            Float16, BFloat16, Float32, Float64, Complex64, Complex128
        ], $alias => $body,)
    };
    ($dtype:expr, [$($variant:ident),+], $alias:ident => $body:expr, else $other:expr) => {
        $crate::with_element!(@match $dtype, [$($variant),+], $alias => $body, _ => $other)
    };
    (@match $dtype:expr, [$($variant:ident),+], $alias:ident => $body:expr, $($rest:tt)*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $alias = $crate::with_element!(@type $variant);
                $body
            })+
            $($rest)*
        }
    };
    (@type Bool) => { bool };
    (@type Int8) => { i8 };
    (@type Int16) => { i16 };
    (@type Int32) => { i32 };
    (@type Int64) => { i64 };
    (@type UInt8) => { u8 };
    (@type UInt16) => { u16 };
    (@type UInt32) => { u32 };
    (@type UInt64) => { u64 };
    (@type Float16) => { $crate::f16 };
    (@type BFloat16) => { $crate::bf16 };
    (@type Float32) => { f32 };
    (@type Float64) => { f64 };
    (@type Complex64) => { $crate::Complex32 };
    (@type Complex128) => { $crate::Complex64 };
}
