//! Compiles a kernel for each elementwise operation and dtype, from the table of operations in
//! `raddle_core`.

use raddle_core::{DType, Element, MapOp, with_element};

use super::kernel::{Kernel, MapKernel};
use crate::element::arithmetic::{Inexact, Integer, Number, Signum};
use crate::element::dispatch::{with_signless, with_word, without_sign};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// Defines a [`Kernel`] from the expression for one element. With `$in_place`, the kernel has an
/// extra loop for an output that is also the first input.
macro_rules! kernel {
    ($type:ty, $in_place:literal, [$($name:ident)+] $value:expr) => {{
        /// # Safety
        /// The requirements of [`Kernel`] apply.
        unsafe fn run(out: Ptr, inputs: &[Ptr; 3], len: usize) {
            /// # Safety
            /// The requirements of [`Kernel`] apply.
            #[inline(always)]
            unsafe fn sweep(out: Ptr, inputs: [Ptr; 3], len: usize) {
                let [$($name,)+ ..] = inputs;
                for nth in 0..len {
                    // SAFETY: the caller guarantees `len` elements in each input that is used.
                    let ($($name,)+) = unsafe { ($($name.get::<$type>(nth),)+) };
                    let value = $value;
                    // SAFETY: the caller guarantees `len` elements in the output.
                    unsafe { out.set(nth, value) };
                }
            }
            let [first, second, third] = *inputs;
            // The compiler vectorizes an in-place update only if it can see that the two pointers
            // are equal, so the first branch passes `out` twice.
            // SAFETY: `sweep` has the same requirements as this function.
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

/// Evaluates to the [`MapKernel`] for one dtype family of a table entry, or to `None` if `$dtype`
/// is not in that family.
macro_rules! family {
    (any, $dtype:ident, $names:tt $value:tt) => {
        Some(MapKernel::new(with_element!($dtype, T => kernel!(T, false, $names $value)), $dtype))
    };
    (signless, $dtype:ident, $names:tt $value:tt) => {
        Some(MapKernel::new(with_signless!($dtype, T => kernel!(T, false, $names $value)), $dtype))
    };
    (arithmetic, $dtype:ident, $names:tt $value:tt) => {
        Some(MapKernel { is_fast_in_place: true, ..MapKernel::new(with_signless!($dtype, T => kernel!(T, true, $names $value)), $dtype) })
    };
    (inexact, $dtype:ident, $names:tt $value:tt) => {
        family!(@ $dtype, [Float16, BFloat16, Float32, Float64, Complex64, Complex128], true, $names $value)
    };
    (bitwise, $dtype:ident, $names:tt $value:tt) => {
        family!(@ without_sign($dtype), [Bool, UInt8, UInt16, UInt32, UInt64], false, $names $value)
            .map(|function| MapKernel { dtype: $dtype, ..function })
    };
    (boolean, $dtype:ident, $names:tt $value:tt) => { family!(@ $dtype, [Bool], false, $names $value) };
    (integer, $dtype:ident, $names:tt $value:tt) => {
        family!(@ $dtype, [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64], false, $names $value)
    };
    (float, $dtype:ident, $names:tt $value:tt) => { family!(@ widened($dtype), [Float32, Float64], false, $names $value) };
    (simd_math, $dtype:ident, $names:tt ($function:ident)) => {
        with_element!(widened($dtype), [Float32, Float64], T => {
            /// # Safety
            /// The requirements of [`Kernel`] apply.
            unsafe fn run(out: Ptr, &[a, b, _]: &[Ptr; 3], len: usize) {
                let level = crate::simd_level().for_math();
                let [out, a] = [out, a].map(|operand| operand.span::<T>(len).cast::<u8>());
                // SAFETY: the caller guarantees the elements, and the processor supports the level
                // in use.
                unsafe { raddle_math::functions::$function.for_format(size_of::<T>(), level)(out, a, b.raw(), len) }
            }
            Some(MapKernel { cost: 4, is_fast_in_place: true, ..MapKernel::new(run, T::DTYPE) })
        }, else None)
    };
    (swapped, $dtype:ident, $names:tt ($other:ident)) => { Some(MapKernel { swaps_inputs: true, ..for_op(MapOp::$other, $dtype) }) };
    (select, $dtype:ident, $names:tt $value:tt) => {
        Some(MapKernel::new(with_word!($dtype.size(), T => choose::<T>, else choose::<raddle_core::Complex64>), $dtype))
    };
    (@ $dtype:expr, [$($variant:ident),+], $in_place:literal, $names:tt $value:tt) => {
        with_element!($dtype, [$($variant),+],
            T => Some(MapKernel { is_fast_in_place: $in_place, ..MapKernel::new(kernel!(T, $in_place, $names $value), T::DTYPE) }),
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
        /// Returns the kernel for `op` in `dtype`. Panics unless the operation [has a
        /// kernel](MapOp::has_kernel) for that dtype.
        #[inline]
        #[allow(unused_parens)]
        pub fn for_op(op: MapOp, dtype: DType) -> MapKernel {
            let function = match op {
                $(MapOp::$op => first_family!(dtype, [$($operand)+] $($family $value)*),)*
            };
            function.unwrap_or_else(|| panic!("{} has no kernel for {dtype}", op.name()))
        }
    };
}

raddle_core::operation_table!(kernels);

fn widened(dtype: DType) -> DType {
    if dtype.is_half() { DType::Float32 } else { dtype }
}

/// The kernel of `where`.
///
/// # Safety
/// The requirements of [`Kernel`] apply. The first input is `bool`, and the other operands are `T`.
unsafe fn choose<T: Element>(out: Ptr, inputs: &[Ptr; 3], len: usize) {
    let [condition, yes, no] = *inputs;
    with_simd!(|_| for nth in 0..len {
        // SAFETY: the caller guarantees `len` elements at each pointer.
        unsafe {
            let (yes, no) = (yes.get::<T>(nth), no.get::<T>(nth));
            out.set(nth, std::hint::select_unpredictable(condition.get(nth), yes, no));
        }
    })
}
