//! Non-temporal (streaming) stores, which bypass the cache. An ordinary store first reads its cache
//! line from memory. That read is a third of a copy's traffic, and is wasted when the output is too
//! large to stay cached.

use super::{LINE, Ptr};
use crate::tuning;

/// Whether an output of `bytes` should bypass the cache.
#[inline]
pub fn is_worthwhile(bytes: usize) -> bool {
    cfg!(target_arch = "x86_64") && bytes >= tuning::memory::stream_bytes()
}

/// A guard for non-temporal stores. Dropping the guard issues a store fence, which the storing
/// thread must do before any other access to the stored bytes.
pub struct Stream(std::marker::PhantomData<*mut ()>);

impl Stream {
    #[inline]
    pub fn new() -> Self {
        Self(std::marker::PhantomData)
    }

    /// Copies bytes, with non-temporal stores for every whole cache line of the target.
    ///
    /// # Safety
    /// Both ranges must be valid, and the target must not be accessed again until `self` is
    /// dropped.
    #[inline(always)]
    pub unsafe fn copy(&self, to: Ptr, from: Ptr, bytes: usize) {
        let head = (to.address().wrapping_neg() % LINE).min(bytes);
        let end = bytes - (bytes - head) % LINE;
        // SAFETY: the head, middle and tail together cover exactly the caller's ranges, and the
        // middle is aligned to cache lines.
        unsafe {
            if head > 0 {
                to.copy_from(from, head);
            }
            self.copy_aligned(to.add(head), from.add(head), end - head);
            if end < bytes {
                to.add(end).copy_from(from.add(end), bytes - end);
            }
        }
    }

    /// Like [`copy`](Self::copy), but uses non-temporal stores for every byte.
    ///
    /// # Safety
    /// The requirements of [`copy`](Self::copy) apply, and `to` and `bytes` must be multiples of
    /// 16.
    #[inline(always)]
    pub unsafe fn copy_aligned(&self, to: Ptr, from: Ptr, bytes: usize) {
        #[cfg(target_arch = "x86_64")]
        for nth in 0..bytes / 16 {
            // SAFETY: the caller guarantees that these 16 bytes are valid and aligned, and `drop`
            // issues the fence.
            unsafe {
                std::arch::x86_64::_mm_stream_si128(to.add(nth * 16).span(1), from.read(nth))
            };
        }
        #[cfg(not(target_arch = "x86_64"))]
        // SAFETY: the caller guarantees that both ranges are valid.
        unsafe {
            to.copy_from(from, bytes);
        }
    }
}

impl Drop for Stream {
    #[inline]
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE is part of x86-64.
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}
