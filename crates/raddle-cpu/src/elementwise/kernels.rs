//! The inner loops of casts and elementwise functions, over contiguous elements of one dtype.

use raddle_core::{DType, Element, Kind, MapOp, with_element};

use super::arithmetic::{Inexact, Number};
use super::moves::with_word;
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;
use fearless_simd::{Simd, SimdFloat, SimdFloatElement};
use raddle_math::Real;

/// Computes `len` elements at the first pointer from those at the others. Unused ones are ignored.
pub type Kernel = unsafe fn(Ptr, &[Ptr; 3], usize);

/// A [`Kernel`] from the types of the inputs it reads and the value of one element.
macro_rules! kernel {
    (|$($name:ident: $type:ty = $nth:literal),+| $value:expr) => {
        kernel!(false, |$($name: $type = $nth),+| $value)
    };
    ($in_place:literal, |$($name:ident: $type:ty = $nth:literal),+| $value:expr) => {{
        unsafe fn run(out: Ptr, inputs: &[Ptr; 3], len: usize) {
            #[inline(always)]
            unsafe fn sweep(out: Ptr, inputs: [Ptr; 3], len: usize) {
                for nth in 0..len {
                    // SAFETY: a kernel's caller vouches for `len` elements at each pointer in use.
                    let ($($name,)+) = unsafe { ($(inputs[$nth].get::<$type>(nth),)+) };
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

macro_rules! binary {
    ($type:ty, $function:expr, in place) => {
        kernel!(true, |a: $type = 0, b: $type = 1| $function(a, b))
    };
    ($type:ty, $function:expr) => {
        kernel!(|a: $type = 0, b: $type = 1| $function(a, b))
    };
}

/// For operations that ignore an integer's sign, so that half of the copies are never compiled.
macro_rules! with_signless {
    ($dtype:expr, $alias:ident => $body:expr) => {
        with_element!(
            $crate::elementwise::kernels::without_sign($dtype),
            [Bool, UInt8, UInt16, UInt32, UInt64, Float16, BFloat16, Float32, Float64, Complex64, Complex128],
            $alias => $body,
            else unreachable!("signed integers became unsigned")
        )
    };
}

pub(crate) use with_signless;

macro_rules! with_float {
    ($dtype:expr, $alias:ident => $body:expr) => {
        with_element!($dtype, [Float32, Float64], $alias => $body, else panic!("{} is not planned here", $dtype))
    };
}

macro_rules! with_bits {
    ($dtype:expr, $alias:ident => $body:expr) => {
        with_element!(without_sign($dtype), [Bool, UInt8, UInt16, UInt32, UInt64], $alias => $body,
            else panic!("bit operations are not planned for {}", $dtype))
    };
}

#[inline]
pub fn without_sign(dtype: DType) -> DType {
    match dtype {
        DType::Int8 => DType::UInt8,
        DType::Int16 => DType::UInt16,
        DType::Int32 => DType::UInt32,
        DType::Int64 => DType::UInt64,
        other => other,
    }
}

/// Whether the kernel for `op` stays fast when its output is its first input.
pub fn updates_in_place(op: MapOp) -> bool {
    matches!(op, MapOp::Add | MapOp::Subtract | MapOp::Multiply | MapOp::Divide)
}

/// The kernel for `op` in `dtype`, and whether it wants its two inputs swapped.
#[inline]
pub fn for_op(op: MapOp, dtype: DType) -> (Kernel, bool) {
    use MapOp::*;
    let kernel = match op {
        Add => with_signless!(dtype, T => binary!(T, Number::add, in place)),
        Subtract => with_signless!(dtype, T => binary!(T, Number::subtract, in place)),
        Multiply => with_signless!(dtype, T => binary!(T, Number::multiply, in place)),
        Divide => with_element!(
            dtype,
            [Float16, BFloat16, Float32, Float64, Complex64, Complex128],
            T => binary!(T, Inexact::divide, in place),
            else panic!("division is not planned for {dtype}")
        ),
        Negative => with_signless!(dtype, T => kernel!(|a: T = 0| a.negative())),
        Sqrt => with_float!(dtype, T => kernel!(|a: T = 0| a.sqrt())),
        Exp => with_float!(dtype, T => elementary::<T, false>),
        Log => with_float!(dtype, T => elementary::<T, true>),
        Maximum => with_element!(dtype, T => binary!(T, Number::maximum)),
        Minimum => with_element!(dtype, T => binary!(T, Number::minimum)),
        Equal => with_signless!(dtype, T => binary!(T, Number::equal)),
        NotEqual => with_signless!(dtype, T => kernel!(|a: T = 0, b: T = 1| !a.equal(b))),
        Less | Greater => with_element!(dtype, T => binary!(T, Number::less)),
        LessEqual | GreaterEqual => with_element!(dtype, T => binary!(T, Number::less_equal)),
        BitwiseAnd => with_bits!(dtype, T => binary!(T, std::ops::BitAnd::bitand)),
        BitwiseOr => with_bits!(dtype, T => binary!(T, std::ops::BitOr::bitor)),
        BitwiseXor => with_bits!(dtype, T => binary!(T, std::ops::BitXor::bitxor)),
        Invert => with_bits!(dtype, T => kernel!(|a: T = 0| !a)),
        Where => {
            with_word!(dtype.size(), T => choose::<T>(), else choose::<raddle_core::Complex64>())
        }
    };
    (kernel, matches!(op, Greater | GreaterEqual))
}

unsafe fn elementary<T: Real, const LOG: bool>(out: Ptr, &[from, ..]: &[Ptr; 3], len: usize) {
    #[inline(always)]
    unsafe fn run<S: Simd, V: SimdFloat<S, Element: Real>, const LOG: bool>(
        simd: S,
        out: Ptr,
        from: Ptr,
        len: usize,
    ) {
        for first in (0..len).step_by(V::LEN) {
            let (from, out) = (from.nth::<V::Element>(first), out.nth::<V::Element>(first));
            let (is_whole, bytes) =
                (len - first >= V::LEN, (len - first) * size_of::<V::Element>());
            let mut x = V::splat(simd, 1_u8.into());
            // SAFETY: a whole vector of the caller's elements, or only those that are left.
            unsafe {
                if is_whole {
                    x = from.load(simd)
                } else {
                    Ptr::to_mut(x.as_mut_slice()).copy_from(from, bytes)
                }
                let y = if LOG { raddle_math::log(x) } else { raddle_math::exp(x) };
                if is_whole { out.store(y) } else { out.copy_from(Ptr::to(y.as_slice()), bytes) }
            }
        }
    }
    // SAFETY: a kernel's caller vouches for `len` elements on both sides.
    with_simd!(|simd| unsafe {
        run::<_, <T as SimdFloatElement>::Native<_>, LOG>(simd, out, from, len)
    })
}

fn choose<T: Element>() -> Kernel {
    unsafe fn run<T: Element>(out: Ptr, inputs: &[Ptr; 3], len: usize) {
        let [condition, yes, no] = *inputs;
        with_simd!(|_| for nth in 0..len {
            // SAFETY: a kernel's caller vouches for `len` elements at each pointer.
            unsafe {
                let (yes, no) = (yes.get::<T>(nth), no.get::<T>(nth));
                out.set(nth, std::hint::select_unpredictable(condition.get(nth), yes, no));
            }
        })
    }
    run::<T>
}

/// A cast of contiguous elements.
#[derive(Clone, Copy)]
pub struct Cast(Kernel);

impl Cast {
    pub fn new(from: DType, to: DType) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = f16c::cast(from, to) {
            return Self(kernel);
        }
        // Between integers only the source's sign matters.
        let to = if from.kind() < Kind::Float { without_sign(to) } else { to };
        Self(if from.kind() < Kind::Float {
            with_element!(from, [Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64],
                A => with_signless!(to, B => cast::<A, B>), else unreachable!())
        } else {
            with_element!(from, [Float16, BFloat16, Float32, Float64, Complex64, Complex128],
                A => with_element!(to, B => cast::<A, B>), else unreachable!())
        })
    }

    /// The cast, unless the dtypes are the same.
    #[inline]
    pub fn if_needed(from: DType, to: DType) -> Option<Self> {
        (from != to).then(|| Self::new(from, to))
    }

    pub fn kernel(self) -> Kernel {
        self.0
    }

    /// # Safety
    /// Both pointers must be valid for `len` elements of their dtypes.
    #[inline]
    pub unsafe fn run(self, to: Ptr, from: Ptr, len: usize) {
        // SAFETY: the caller's promise is the kernel's demand.
        unsafe { self.0(to, &[from; 3], len) }
    }
}

unsafe fn cast<A: Element, B: Element>(out: Ptr, inputs: &[Ptr; 3], len: usize) {
    let from = inputs[0];
    with_simd!(|_| for nth in 0..len {
        // SAFETY: a kernel's caller vouches for `len` elements on both sides.
        unsafe { out.set::<B>(nth, from.get::<A>(nth).cast()) };
    })
}

/// x86 converts `float16` in one instruction, which the compiler does not find by itself.
#[cfg(target_arch = "x86_64")]
mod f16c {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use raddle_core::{DType, f16};

    use super::{Kernel, Ptr};
    use crate::{SimdLevel, simd_level};

    pub fn cast(from: DType, to: DType) -> Option<Kernel> {
        match (from, to) {
            _ if simd_level() < SimdLevel::Avx2 => None,
            (DType::Float16, DType::Float32) => Some(widen),
            (DType::Float32, DType::Float16) => Some(narrow),
            _ => None,
        }
    }

    #[target_feature(enable = "f16c")]
    unsafe fn widen(out: Ptr, &[from, ..]: &[Ptr; 3], len: usize) {
        let whole = len - len % 8;
        // SAFETY: whole vectors and then the rest of the caller's `len` elements.
        unsafe {
            (0..len / 8).for_each(|nth| out.set(nth, _mm256_cvtph_ps(from.read(nth))));
            super::cast::<f16, f32>(out.nth::<f32>(whole), &[from.nth::<f16>(whole); 3], len % 8);
        }
    }

    #[target_feature(enable = "f16c")]
    unsafe fn narrow(out: Ptr, &[from, ..]: &[Ptr; 3], len: usize) {
        let whole = len - len % 8;
        // SAFETY: whole vectors and then the rest of the caller's `len` elements.
        unsafe {
            for nth in 0..len / 8 {
                out.set(nth, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(from.read(nth)));
            }
            super::cast::<f32, f16>(out.nth::<f16>(whole), &[from.nth::<f32>(whole); 3], len % 8);
        }
    }
}
