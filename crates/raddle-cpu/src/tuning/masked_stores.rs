//! Measures whether AVX2's masked stores are fast. Some processors run them from microcode, at a tenth
//! of the rate of plain stores or less, and no feature flag says so.

use std::arch::x86_64::{__m256i, _mm256_maskstore_epi32, _mm256_set1_epi64x};
use std::hint::black_box;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A fast masked store takes less time than this many plain stores.
const MOST_PLAIN_STORES: u32 = 6;

/// Returns the verdict. The first call takes a few dozen microseconds.
#[inline]
pub fn are_fast_with_avx2() -> bool {
    // Zero means unknown. This is an atomic because a fork could leave a `OnceLock` locked forever.
    static VERDICT: AtomicU8 = AtomicU8::new(0);
    if VERDICT.load(Relaxed) == 0 {
        // SAFETY: the processor has AVX2.
        let are_fast = is_x86_feature_detected!("avx2") && unsafe { measure() };
        VERDICT.store(1 + u8::from(are_fast), Relaxed);
    }
    VERDICT.load(Relaxed) == 2
}

/// # Safety
/// The processor must have AVX2.
#[cold]
#[target_feature(enable = "avx2")]
fn measure() -> bool {
    let mut vectors = [_mm256_set1_epi64x(0); 16];
    let even_lanes = black_box(_mm256_set1_epi64x(u32::MAX.into()));
    let plain = best_time(&mut vectors, |to| *to = even_lanes);
    let masked = best_time(&mut vectors, |to| {
        // SAFETY: `to` is a whole vector.
        unsafe { _mm256_maskstore_epi32(std::ptr::from_mut(to).cast(), even_lanes, even_lanes) }
    });
    masked < MOST_PLAIN_STORES * plain
}

/// Takes the best of several tries, because any one may be interrupted.
#[inline(always)]
fn best_time(vectors: &mut [__m256i; 16], store: impl Fn(&mut __m256i)) -> Duration {
    let mut best = Duration::MAX;
    for _ in 0..6 {
        let start = Instant::now();
        for _ in 0..128 {
            for vector in black_box(&mut *vectors) {
                store(vector);
            }
        }
        best = best.min(start.elapsed());
    }
    best
}
