//! The kernel of each elementwise function, from the table in `raddle_core`.

use raddle_core::{DType, Element, MapOp, with_element};

use super::cast::Kernel;
use crate::element::arithmetic::{Inexact, Integer, Number, Signum};
use crate::element::dispatch::{with_signless, with_word, without_sign};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// A kernel, and how to call it.
#[derive(Clone, Copy)]
pub struct Planned {
    pub kernel: Kernel,
    /// The dtype that it reads: `float32`, for most functions of 16-bit floats.
    pub dtype: DType,
    pub swaps_inputs: bool,
    /// Whether it stays fast when its output is its first input.
    pub updates: bool,
    /// Its time, in units of moving its operands.
    pub cost: usize,
}

impl Planned {
    #[inline]
    pub fn new(kernel: Kernel, dtype: DType) -> Self {
        Self { kernel, dtype, swaps_inputs: false, updates: false, cost: 1 }
    }
}

/// A [`Kernel`] from the value of one element.
macro_rules! kernel {
    ($type:ty, $in_place:literal, [$($name:ident)+] $value:expr) => {{
        /// # Safety
        /// As for a [`Kernel`].
        unsafe fn run(out: Ptr, inputs: &[Ptr; 3], len: usize) {
            /// # Safety
            /// As for a [`Kernel`].
            #[inline(always)]
            unsafe fn sweep(out: Ptr, inputs: [Ptr; 3], len: usize) {
                let [$($name,)+ ..] = inputs;
                for nth in 0..len {
                    // SAFETY: a kernel's caller vouches for `len` elements at each pointer in use.
                    let ($($name,)+) = unsafe { ($($name.get::<$type>(nth),)+) };
                    let value = $value;
                    // SAFETY: as above.
                    unsafe { out.set(nth, value) };
                }
            }
            let [first, second, third] = *inputs;
            // SAFETY: the caller's promise. The compiler vectorises an update in place only where
            // it can see that the two pointers are one.
            with_simd!(|_| unsafe {
                if $in_place && out == first {
                    sweep(out, [out, second, third], len)
                } else {
                    sweep(out, [first, second, third], len)
                }
            })
        }
        run as Kernel
    }};
}

/// The plan for one family of a table entry, if `$dtype` belongs to it.
macro_rules! family {
    (any, $dtype:ident, $names:tt $value:tt) => {
        Some(Planned::new(with_element!($dtype, T => kernel!(T, false, $names $value)), $dtype))
    };
    (signless, $dtype:ident, $names:tt $value:tt) => {
        Some(Planned::new(with_signless!($dtype, T => kernel!(T, false, $names $value)), $dtype))
    };
    (arithmetic, $dtype:ident, $names:tt $value:tt) => {
        Some(Planned { updates: true, ..Planned::new(with_signless!($dtype, T => kernel!(T, true, $names $value)), $dtype) })
    };
    (inexact, $dtype:ident, $names:tt $value:tt) => {
        family!(@ $dtype, [Float16, BFloat16, Float32, Float64, Complex64, Complex128], true, $names $value)
    };
    (bitwise, $dtype:ident, $names:tt $value:tt) => {
        family!(@ without_sign($dtype), [Bool, UInt8, UInt16, UInt32, UInt64], false, $names $value)
            .map(|planned| Planned { dtype: $dtype, ..planned })
    };
    (boolean, $dtype:ident, $names:tt $value:tt) => { family!(@ $dtype, [Bool], false, $names $value) };
    (integer, $dtype:ident, $names:tt $value:tt) => {
        family!(@ $dtype, [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64], false, $names $value)
    };
    (float, $dtype:ident, $names:tt $value:tt) => { family!(@ widened($dtype), [Float32, Float64], false, $names $value) };
    (simd_math, $dtype:ident, $names:tt ($function:ident)) => {
        with_element!(widened($dtype), [Float32, Float64], T => {
            /// # Safety
            /// As for a [`Kernel`].
            unsafe fn run(out: Ptr, &[a, b, _]: &[Ptr; 3], len: usize) {
                let level = crate::simd_level().for_math();
                let [out, a] = [out, a].map(|operand| operand.span::<T>(len).cast::<u8>());
                // SAFETY: a kernel's caller vouches for the elements, and the level is in use.
                unsafe { raddle_math::functions::$function.for_format(size_of::<T>(), level)(out, a, b.raw(), len) }
            }
            Some(Planned { cost: 4, updates: true, ..Planned::new(run, T::DTYPE) })
        }, else None)
    };
    (swapped, $dtype:ident, $names:tt ($other:ident)) => { Some(Planned { swaps_inputs: true, ..for_op(MapOp::$other, $dtype) }) };
    (select, $dtype:ident, $names:tt $value:tt) => {
        Some(Planned::new(with_word!($dtype.size(), T => choose::<T>, else choose::<raddle_core::Complex64>), $dtype))
    };
    (@ $dtype:expr, [$($variant:ident),+], $in_place:literal, $names:tt $value:tt) => {
        with_element!($dtype, [$($variant),+],
            T => Some(Planned { updates: $in_place, ..Planned::new(kernel!(T, $in_place, $names $value), T::DTYPE) }),
            else None)
    };
}

macro_rules! first_family {
    ($dtype:ident, $names:tt $($family:ident $value:tt)*) => {
        None$(.or_else(|| family!($family, $dtype, $names $value)))*
    };
}

macro_rules! kernels {
    ($($op:ident $name:literal($($operand:ident),+) $summary:literal [$($family:ident $value:tt),*] $fields:tt)*) => {
        /// The kernel for `op` in a dtype that it [has one for](MapOp::has_kernel).
        #[inline]
        #[allow(unused_parens)]
        pub fn for_op(op: MapOp, dtype: DType) -> Planned {
            let planned = match op {
                $(MapOp::$op => first_family!(dtype, [$($operand)+] $($family $value)*),)*
            };
            planned.unwrap_or_else(|| panic!("{} is not planned in {dtype}", op.name()))
        }
    };
}

raddle_core::operation_table!(kernels);

fn widened(dtype: DType) -> DType {
    if dtype.is_half() { DType::Float32 } else { dtype }
}

/// # Safety
/// As for a [`Kernel`]. The condition is `bool`, and the rest are `T`.
unsafe fn choose<T: Element>(out: Ptr, inputs: &[Ptr; 3], len: usize) {
    let [condition, yes, no] = *inputs;
    with_simd!(|_| for nth in 0..len {
        // SAFETY: a kernel's caller vouches for `len` elements at each pointer.
        unsafe {
            let (yes, no) = (yes.get::<T>(nth), no.get::<T>(nth));
            out.set(nth, std::hint::select_unpredictable(condition.get(nth), yes, no));
        }
    })
}
