//! Run-time choice of the instruction set.

/// Compiles an expression once per SIMD level and runs the copy for the level in use.
///
/// Only code that is inlined into the expression gets that level's instructions, so the functions
/// and closures it calls must be `#[inline(always)]`. Forgetting that is correct but slow.
///
/// `avx512: false` uses AVX2 in its place. That is for loops which measure slower with it, mostly
/// because the compiler turns them into gathers.
///
/// `scalar: other` evaluates `other` at the scalar level, and so compiles one copy fewer.
macro_rules! with_simd {
    (|$simd:pat_param| $body:expr $(, scalar: $scalar:expr)?) => {
        with_simd!(avx512: true, |$simd| $body $(, scalar: $scalar)?)
    };
    (avx512: $is_wanted:expr, |$simd:pat_param| $body:expr) => {
        with_simd!(avx512: $is_wanted, |$simd| $body, scalar: $crate::runtime::simd::out_of_line(
            #[inline(always)]
            move || {
                let $simd = raddle_math::baseline();
                $body
            },
        ))
    };
    (avx512: $is_wanted:expr, |$simd:pat_param| $body:expr, scalar: $scalar:expr) => {
        match $crate::simd_level() {
            #[cfg(target_arch = "x86_64")]
            $crate::SimdLevel::Avx512 if const { $is_wanted } => {
                with_simd!(@run raddle_math::avx512(), $simd, $body)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::SimdLevel::Avx2 | $crate::SimdLevel::Avx512 => {
                with_simd!(@run fearless_simd::Level::new().as_avx2(), $simd, $body)
            }
            #[cfg(target_arch = "aarch64")]
            $crate::SimdLevel::Neon => {
                with_simd!(@run fearless_simd::Level::new().as_neon(), $simd, $body)
            }
            _ => $scalar,
        }
    };
    (@run $token:expr, $simd:pat_param, $body:expr) => {{
        let token = $token.expect("the level in use is available");
        fearless_simd::Simd::vectorize(
            token,
            #[inline(always)]
            move || {
                let $simd = token;
                $body
            },
        )
    }};
}

pub(crate) use with_simd;

/// Keeps the scalar copy of a kernel, and its stack frame, out of the dispatching function.
#[inline(never)]
pub fn out_of_line<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// The token of a SIMD level, which `with_simd!` passes to its body.
pub trait SimdToken: fearless_simd::Simd {
    /// Whether this is the scalar level. Few machines use that level, so loops test this constant
    /// to leave out their unrolled variants, which are slow to compile.
    const IS_SCALAR: bool = false;
}

impl SimdToken for raddle_math::Baseline {
    const IS_SCALAR: bool = true;
}
#[cfg(target_arch = "x86_64")]
impl SimdToken for fearless_simd::Avx2 {}
#[cfg(target_arch = "x86_64")]
impl SimdToken for fearless_simd::Avx512 {}
#[cfg(target_arch = "aarch64")]
impl SimdToken for fearless_simd::Neon {}
