//! Run-time choice of the instruction set.

/// Compiles an expression once per SIMD level and runs the copy for the level in use.
///
/// Only code that is inlined into the expression gets that level's instructions, so the functions
/// and closures it calls must be `#[inline(always)]`. Forgetting that is correct but slow.
///
/// With AVX-512, the compiler vectorizes loops with Skylake's instructions, and the token is AVX2's.
/// `avx512: extended` is for loops on `fearless_simd`'s 512-bit vectors, which need Ice Lake's
/// extensions. On a processor without those, such a loop runs its AVX2 copy.
///
/// `avx512: false` uses AVX2 in its place. That is for loops which measure slower with it, mostly
/// because the compiler turns them into gathers.
///
/// `scalar: other` evaluates `other` at the scalar level, and so compiles one copy fewer.
macro_rules! with_simd {
    (|$simd:pat_param| $body:expr $(, scalar: $scalar:expr)?) => {
        with_simd!(avx512: true, |$simd| $body $(, scalar: $scalar)?)
    };
    (avx512: extended, |$simd:pat_param| $body:expr $(, scalar: $scalar:expr)?) => {
        with_simd!(
            @levels $crate::runtime::settings::has_avx512_extensions(),
            with_simd!(@run raddle_math::avx512_extended(), $simd, $body),
            |$simd| $body $(, scalar: $scalar)?
        )
    };
    (avx512: $is_wanted:expr, |$simd:pat_param| $body:expr $(, scalar: $scalar:expr)?) => {
        with_simd!(
            @levels const { $is_wanted },
            {
                let token = raddle_math::Avx512Base::new().expect("it is the level in use");
                token.vectorize(
                    #[inline(always)]
                    move || {
                        let $simd = token.avx2();
                        $body
                    },
                )
            },
            |$simd| $body $(, scalar: $scalar)?
        )
    };
    (@levels $has_avx512:expr, $avx512:expr, |$simd:pat_param| $body:expr) => {
        with_simd!(@levels $has_avx512, $avx512, |$simd| $body, scalar: $crate::runtime::simd::out_of_line(
            #[inline(always)]
            move || {
                let $simd = raddle_math::baseline();
                $body
            },
        ))
    };
    (@levels $has_avx512:expr, $avx512:expr, |$simd:pat_param| $body:expr, scalar: $scalar:expr) => {
        match $crate::simd_level() {
            #[cfg(target_arch = "x86_64")]
            $crate::SimdLevel::Avx512 if $has_avx512 => $avx512,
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
