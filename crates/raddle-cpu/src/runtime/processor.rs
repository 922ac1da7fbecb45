//! Detects the processor's vendor, for tuning. No result depends on the vendor.

/// Whether the processor is made by AMD. AMD's and Intel's caches handle streaming access
/// differently, so some loops are tuned for each.
#[inline]
pub fn is_amd() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        #[allow(unused_unsafe, reason = "older compilers need it")]
        static IS_AMD: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            // SAFETY: every x86-64 processor has `cpuid`.
            unsafe { std::arch::x86_64::__cpuid(0) }.ebx.to_le_bytes() == *b"Auth"
        });
        *IS_AMD
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}
