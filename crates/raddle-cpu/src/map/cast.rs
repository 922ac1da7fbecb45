//! The form of an inner loop over contiguous elements, and the loops of casts.

use raddle_core::{DType, Element, Kind, with_element};

use crate::element::dispatch::{with_signless, without_sign};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// Computes `len` elements at the first pointer from those at the others. Unused ones are ignored.
///
/// # Safety
/// The output and each input in use must have `len` contiguous elements of the kernel's dtypes.
pub type Kernel = unsafe fn(Ptr, &[Ptr; 3], usize);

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

/// # Safety
/// As for a [`Kernel`]. It reads `A` and writes `B`.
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

    /// # Safety
    /// As for a [`Kernel`]. The processor must have F16C.
    #[target_feature(enable = "f16c")]
    unsafe fn widen(out: Ptr, &[from, ..]: &[Ptr; 3], len: usize) {
        let whole = len - len % 8;
        // SAFETY: whole vectors and then the rest of the caller's `len` elements.
        unsafe {
            (0..len / 8).for_each(|nth| out.set(nth, _mm256_cvtph_ps(from.read(nth))));
            super::cast::<f16, f32>(out.nth::<f32>(whole), &[from.nth::<f16>(whole); 3], len % 8);
        }
    }

    /// # Safety
    /// As for a [`Kernel`]. The processor must have F16C.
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
