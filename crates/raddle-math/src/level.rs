//! The instruction sets, and which of them this processor has.

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// None in particular.
    Scalar,
    /// Arm's NEON.
    Neon,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512, as of Ice Lake.
    Avx512,
}

impl Level {
    /// Whether this processor can run it.
    pub fn is_available(self) -> bool {
        match self {
            Self::Scalar => true,
            #[cfg(target_arch = "aarch64")]
            Self::Neon => fearless_simd::Level::new().as_neon().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => fearless_simd::Level::new().as_avx2().is_some(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => avx512().is_some(),
            _ => false,
        }
    }
}

/// The proof that this processor has AVX-512. `fearless_simd`'s own check also asks for `xsaves`,
/// which some hypervisors hide on processors that have everything else.
#[cfg(target_arch = "x86_64")]
#[inline]
pub fn avx512() -> Option<fearless_simd::Avx512> {
    macro_rules! has {
        ($($feature:tt)+) => { $(is_x86_feature_detected!($feature))&&+ };
    }
    static IS_PRESENT: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
        has!("adx" "aes" "avx512bitalg" "avx512bw" "avx512cd" "avx512dq" "avx512f" "avx512ifma"
            "avx512vbmi" "avx512vbmi2" "avx512vl" "avx512vnni" "avx512vpopcntdq" "bmi1" "bmi2"
            "cmpxchg16b" "fma" "fxsr" "gfni" "lzcnt" "movbe" "pclmulqdq" "popcnt" "rdrand" "rdseed"
            "sha" "vaes" "vpclmulqdq" "xsave" "xsavec" "xsaveopt")
    });
    // SAFETY: these are all the token's features but `xsaves`. Only an operating system may run
    // that one's instructions, on any processor, so no compiler emits them unasked.
    IS_PRESENT.then(|| unsafe { fearless_simd::Avx512::assume_supported() })
}
