//! The kernels that cast contiguous elements.
//!
//! A vectorized loop for each of the 225 pairs of dtypes would be slow to compile. So pairs that
//! produce the same bytes share a loop, and the rare casts of 16-bit floats and complex numbers take
//! two steps, through `float32` or `float64`.

use raddle_core::{DType, Element, with_element};

use super::kernel::Kernel;
use crate::element::dispatch::without_sign;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, Scratch};

/// A cast of contiguous elements from one dtype to another.
#[derive(Clone, Copy)]
pub struct Cast(Kernel);

impl Cast {
    pub fn new(from: DType, to: DType) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(kernel) = f16c::cast(from, to) {
            return Self(kernel);
        }
        Self(KERNELS[from as usize][to as usize])
    }

    /// Returns the cast, or `None` if the dtypes are the same.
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
        // SAFETY: the kernel has the same requirements as this function.
        unsafe { self.0(to, &[from; 3], len) }
    }
}

/// The kernel for each source and target dtype. The table is computed at compile time, so only the
/// loops that it holds are compiled.
static KERNELS: [[Kernel; DType::ALL.len()]; DType::ALL.len()] = {
    const COUNT: usize = DType::ALL.len();
    let mut kernels = [[copy::<1> as Kernel; COUNT]; COUNT];
    let mut pair = 0;
    while pair < COUNT * COUNT {
        let (from, to) = (DType::ALL[pair / COUNT], DType::ALL[pair % COUNT]);
        kernels[from as usize][to as usize] = select_kernel(from, to);
        pair += 1;
    }
    kernels
};

#[inline]
const fn select_kernel(mut from: DType, mut to: DType) -> Kernel {
    if !from.is_inexact() && !to.is_inexact() {
        // Between integers, a sign matters only for the source, and only if it is extended.
        to = without_sign(to);
        if to.size() <= from.size() {
            from = without_sign(from);
        }
    }
    // A `bool` in an array may be any byte, which a cast turns into 0 or 1.
    if from as usize == to as usize && !matches!(from, DType::Bool) {
        with_element!(from, A => copy::<{ size_of::<A>() }>)
    } else if intermediate(from, to).is_some() {
        with_element!(from, A => with_element!(to, B => cast_in_two_steps::<A, B>))
    } else {
        with_element!(from, A => with_element!(to, B => cast::<A, B>))
    }
}

/// Returns the dtype that a cast goes through, or `None` if the cast has a loop of its own. The two
/// steps give the same result as [`Element::cast`].
#[inline]
const fn intermediate(from: DType, to: DType) -> Option<DType> {
    use DType::*;
    match (from, to) {
        (Float32 | Float64, _) | (Float16 | BFloat16 | Complex64, Float32) => None,
        (Complex128, Float64) | (Complex64 | Complex128, Bool | Complex64 | Complex128) => None,
        (Float16 | BFloat16 | Complex64, _) => Some(Float32),
        (Complex128, _) | (_, BFloat16 | Complex128) => Some(Float64),
        (_, Float16 | Complex64) => Some(Float32),
        _ => None,
    }
}

/// # Safety
/// The requirements of [`Kernel`] apply, with an input of `A` and an output of `B`.
unsafe fn cast<A: Element, B: Element>(out: Ptr, inputs: &[Ptr; 3], len: usize) {
    let from = inputs[0];
    with_simd!(|_| for nth in 0..len {
        // SAFETY: the caller guarantees `len` elements on both sides.
        unsafe { out.set::<B>(nth, from.get::<A>(nth).cast()) };
    })
}

/// A cast that leaves the bytes unchanged.
///
/// # Safety
/// The requirements of [`Kernel`] apply, with elements of `SIZE` bytes.
unsafe fn copy<const SIZE: usize>(out: Ptr, inputs: &[Ptr; 3], len: usize) {
    // SAFETY: the caller guarantees `len` elements on both sides.
    unsafe { out.copy_from(inputs[0], len * SIZE) }
}

/// Casts a block at a time to the [`intermediate`] dtype, and from there to `B`.
///
/// # Safety
/// The requirements of [`Kernel`] apply, with an input of `A` and an output of `B`.
unsafe fn cast_in_two_steps<A: Element, B: Element>(out: Ptr, inputs: &[Ptr; 3], len: usize) {
    /// # Safety
    /// `input` and `out` must have `len` contiguous elements of `from` and `to`.
    #[inline(never)]
    unsafe fn run(out: Ptr, input: Ptr, len: usize, from: DType, to: DType) {
        const BLOCK: usize = 128;
        let middle = intermediate(from, to).expect("the table chose two steps");
        let (first, second) = (Cast::new(from, middle), Cast::new(middle, to));
        let mut buffer = Scratch::<{ BLOCK * size_of::<f64>() }>::new();
        for start in (0..len).step_by(BLOCK) {
            let count = BLOCK.min(len - start);
            // SAFETY: the block lies within `len`, and the buffer holds `BLOCK` floats.
            unsafe {
                first.run(buffer.ptr(), input.add(start * from.size()), count);
                second.run(out.add(start * to.size()), buffer.ptr(), count);
            }
        }
    }
    // SAFETY: `run` has the same requirements as this function.
    unsafe { run(out, inputs[0], len, A::DTYPE, B::DTYPE) }
}

/// Casts between `float16` and `float32` with x86's F16C instructions, which the compiler does not
/// use on its own.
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
    /// The requirements of [`Kernel`] apply, and the processor must have F16C.
    #[target_feature(enable = "f16c")]
    unsafe fn widen(out: Ptr, &[from, ..]: &[Ptr; 3], len: usize) {
        let whole = len - len % 8;
        // SAFETY: the whole vectors and the remainder cover the `len` elements that the caller
        // guarantees.
        unsafe {
            (0..len / 8).for_each(|nth| out.set(nth, _mm256_cvtph_ps(from.read(nth))));
            super::cast::<f16, f32>(out.nth::<f32>(whole), &[from.nth::<f16>(whole); 3], len % 8);
        }
    }

    /// # Safety
    /// The requirements of [`Kernel`] apply, and the processor must have F16C.
    #[target_feature(enable = "f16c")]
    unsafe fn narrow(out: Ptr, &[from, ..]: &[Ptr; 3], len: usize) {
        let whole = len - len % 8;
        // SAFETY: the whole vectors and the remainder cover the `len` elements that the caller
        // guarantees.
        unsafe {
            for nth in 0..len / 8 {
                out.set(nth, _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(from.read(nth)));
            }
            super::cast::<f32, f16>(out.nth::<f16>(whole), &[from.nth::<f32>(whole); 3], len % 8);
        }
    }
}

#[cfg(test)]
mod tests {
    use raddle_core::Complex64;

    use super::*;

    fn check<A: Element, B: Element + PartialEq + std::fmt::Debug>() {
        // Rounding these twice, to `float32` and then to 16 bits, would give the wrong neighbour.
        let integers = [(1 << 24) + (1 << 16) + 1, (1 << 40) + (1 << 32) + 1, i64::MIN, -1, 0, 257];
        let floats =
            [1.0 + 0.5_f64.powi(11) + 1e-12, -0.0, 0.5, -2.5, 65519.9, 1e20, f64::INFINITY];
        let samples = (integers.into_iter().map(|x| x.cast::<A>()))
            .chain(floats.into_iter().map(|x| x.cast()))
            .chain([Complex64::new(0.0, 3.0).cast()]);
        let inputs: Vec<A> = samples.cycle().take(301).collect();
        let mut outputs = vec![true.cast::<B>(); inputs.len()];
        let cast = Cast::new(A::DTYPE, B::DTYPE);
        // SAFETY: both vectors have this many elements of the cast's dtypes.
        unsafe { cast.run(Ptr::to_mut(&mut outputs), Ptr::to(&inputs), inputs.len()) };
        let wanted: Vec<B> = inputs.iter().map(|x| x.cast()).collect();
        assert_eq!(outputs, wanted, "{} to {}", A::DTYPE, B::DTYPE);
    }

    #[test]
    fn every_kernel_agrees_with_the_cast_of_one_element() {
        for from in DType::ALL {
            for to in DType::ALL {
                with_element!(from, A => with_element!(to, B => check::<A, B>()));
            }
        }
    }
}
