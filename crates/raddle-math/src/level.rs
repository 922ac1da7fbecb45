//! The instruction sets, and which of them this processor has.

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Only the instructions that every processor of the architecture has.
    Scalar,
    /// Arm's NEON.
    Neon,
    /// AVX2 with FMA.
    Avx2,
    /// The F, BW, DQ and VL subsets of AVX-512, as in Skylake.
    Avx512,
    /// AVX-512 with the later extensions of Ice Lake and Zen 4, such as VBMI2.
    Avx512Extended,
}

impl Level {
    /// Whether this processor supports the instruction set.
    #[inline]
    pub fn is_available(self) -> bool {
        match self {
            Self::Scalar => true,
            #[cfg(target_arch = "aarch64")]
            Self::Neon => fearless_simd::Level::new().as_neon().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => fearless_simd::Level::new().as_avx2().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => crate::Avx512Base::new().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Extended => avx512_extended().is_some(),
            _ => false,
        }
    }
}

/// The token of [`Level::Scalar`]. SSE2 is part of x86-64, and its intrinsics compile much faster
/// than the portable fallback, which spells out every lane.
#[cfg(target_arch = "x86_64")]
pub type Baseline = fearless_simd::Sse2;
/// The token of [`Level::Scalar`].
#[cfg(not(target_arch = "x86_64"))]
pub type Baseline = fearless_simd::Fallback;

/// Returns the token of [`Level::Scalar`], which every processor supports.
#[inline(always)]
pub fn baseline() -> Baseline {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2.
    return unsafe { Baseline::assume_supported() };
    #[cfg(not(target_arch = "x86_64"))]
    Baseline::new()
}

/// Returns the token of [`Level::Avx512Extended`] if this processor supports it. `fearless_simd`'s own
/// check also requires `xsaves`, which some hypervisors hide on processors that have every other
/// feature.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn avx512_extended() -> Option<fearless_simd::Avx512> {
    macro_rules! has {
        ($($feature:tt)+) => { $(is_x86_feature_detected!($feature))&&+ };
    }
    static IS_PRESENT: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        has!("adx" "aes" "avx512bitalg" "avx512bw" "avx512cd" "avx512dq" "avx512f" "avx512ifma"
            "avx512vbmi" "avx512vbmi2" "avx512vl" "avx512vnni" "avx512vpopcntdq" "bmi1" "bmi2"
            "cmpxchg16b" "fma" "fxsr" "gfni" "lzcnt" "movbe" "pclmulqdq" "popcnt" "rdrand" "rdseed"
            "sha" "vaes" "vpclmulqdq" "xsave" "xsavec" "xsaveopt")
    });
    // SAFETY: the processor has all the token's features except perhaps `xsaves`. The instructions
    // of `xsaves` are privileged, so the compiler never emits them for this code.
    IS_PRESENT.then(|| unsafe { fearless_simd::Avx512::assume_supported() })
}
