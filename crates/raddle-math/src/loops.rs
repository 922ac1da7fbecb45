//! Turns a function of vectors into a loop over memory, for each format and instruction set.

use crate::{Lanes, Level, Real};

/// Computes `len` contiguous results from as many elements at `a` and `b`. A function of one
/// argument ignores `b`. `out` may be either of the two, and none needs to be aligned.
///
/// # Safety
/// `out` and each argument in use must have `len` elements of the loop's format. The processor must
/// support the loop's instruction set, which the loop does not check.
pub type Loop = unsafe extern "C" fn(out: *mut u8, a: *const u8, b: *const u8, len: usize);

/// The loops of one function, for each float format and instruction set.
pub struct Function {
    pub(crate) single: fn(Level) -> Loop,
    pub(crate) double: fn(Level) -> Loop,
}

impl Function {
    /// Returns the loop for floats of 4 or 8 bytes.
    #[inline]
    pub fn for_format(&self, bytes: usize, level: Level) -> Loop {
        if bytes == 4 { (self.single)(level) } else { (self.double)(level) }
    }
}

/// Applies `function` to `len` elements, one vector at a time. A final partial vector is padded
/// with ones and goes through the same code, so a result never depends on the element's position.
///
/// # Safety
/// `out` and the first `ARITY` inputs must each have `len` elements of `V`'s type.
#[inline(always)]
pub(crate) unsafe fn sweep<S: Copy, V: Lanes<S>, const ARITY: usize>(
    simd: S,
    mut out: *mut u8,
    mut inputs: [*const u8; 2],
    len: usize,
    function: impl Fn([V; ARITY]) -> V,
) {
    let (mut left, step) = (len * size_of::<V::Element>(), size_of::<V>());
    while left > 0 {
        let mut arguments = [V::splat(simd, V::Element::nearest(1.0)); ARITY];
        // SAFETY: each access covers either one whole vector within the caller's elements, or only
        // the `left` bytes that remain.
        unsafe {
            if left >= step {
                for nth in 0..ARITY {
                    arguments[nth] = inputs[nth].cast::<V>().read_unaligned();
                }
            } else {
                let mut padded = arguments;
                for nth in 0..ARITY {
                    copy_few(inputs[nth], (&raw mut padded[nth]).cast(), left);
                }
                arguments = padded;
            }
            inputs[..ARITY].iter().for_each(|&input| prefetch_ahead(input));
            prefetch_ahead(out);
            let results = function(arguments);
            if left < step {
                return copy_few([results].as_ptr().cast(), out, left);
            }
            out.cast::<V>().write_unaligned(results);
        }
        (out, left) = (out.wrapping_add(step), left - step);
        inputs = [inputs[0].wrapping_add(step), inputs[1].wrapping_add(step)];
    }
}

/// Prefetches 1 KiB ahead. A math loop's body is so long that out-of-order execution does not reach
/// the next cache line early enough.
#[inline(always)]
fn prefetch_ahead(_at: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_at.wrapping_add(1024).cast());
    }
}

/// # Safety
/// `from` must be valid for reading `bytes` bytes, and `to` for writing them.
#[cold]
#[inline(never)]
unsafe fn copy_few(from: *const u8, to: *mut u8, bytes: usize) {
    // SAFETY: the caller guarantees that both ranges are valid.
    unsafe { std::ptr::copy(from, to, bytes) }
}

/// Builds a `fn(Level) -> Loop` from an expression of vectors. `$vector` is the vector type, in
/// which `S` stands for the level's token. The scalar level uses `$narrow` instead.
///
/// An `own` expression needs only [`Lanes`], so with AVX-512 it runs on the vector type `$base`. A
/// `library` expression needs `fearless_simd`'s vectors, which have 512 bits only from Ice Lake on.
///
/// Compiled kernels call a loop for as little as one vector, so a loop checks nothing. Most loops
/// also enable their level's features themselves, which lets `vectorize` be inlined.
macro_rules! loops {
    ($source:ident, $base:ident, $vector:ty, $narrow:ty, $($function:tt)+) => {
        |level| match level {
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx512 | $crate::Level::Avx512Extended if loops!(@has_avx512 $source, level) => {
                loops!(@avx512 $source, $base, $vector, $($function)+)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Level::Avx2 | $crate::Level::Avx512 | $crate::Level::Avx512Extended => loops!(
                @at fearless_simd::Avx2, ["avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave"],
                S::assume_supported(), $vector, $($function)+
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::Level::Neon => {
                loops!(@at fearless_simd::Neon, ["neon"], S::assume_supported(), $vector, $($function)+)
            }
            _ => loops!(@at $crate::Baseline, [], $crate::baseline(), $narrow, $($function)+),
        }
    };
    (@has_avx512 own, $level:ident) => { true };
    (@has_avx512 library, $level:ident) => { $level == $crate::Level::Avx512Extended };
    (@avx512 own, $base:ident, $vector:ty, $($function:tt)+) => {
        loops!(
            @at $crate::Avx512Base,
            ["avx2,bmi1,bmi2,cmpxchg16b,f16c,fma,fxsr,lzcnt,movbe,popcnt,xsave" "avx512f,avx512bw,avx512dq,avx512vl"],
            S::assume_supported(), $crate::$base, $($function)+
        )
    };
    (@avx512 library, $base:ident, $vector:ty, $($function:tt)+) => {
        loops!(@at fearless_simd::Avx512, [], S::assume_supported(), $vector, $($function)+)
    };
    (@at $level:ty, [$($features:literal)*], $token:expr, $vector:ty, |$simd:ident, $($argument:ident),+| $body:expr) => {{
        /// # Safety
        /// The requirements of `Loop` apply.
        $(#[target_feature(enable = $features)])*
        unsafe extern "C" fn at_level(out: *mut u8, a: *const u8, b: *const u8, len: usize) {
            type S = $level;
            // SAFETY: the caller guarantees the instruction set, and `len` elements at each pointer
            // that is used.
            unsafe {
                let $simd = $token;
                $simd.vectorize(#[inline(always)] move || {
                    $crate::loops::sweep::<S, $vector, _>($simd, out, [a, b], len, #[inline(always)] |[$($argument),+]| $body)
                })
            }
        }
        at_level as $crate::Loop
    }};
}

pub(crate) use loops;
