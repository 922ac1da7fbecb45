//! Stores that bypass the cache. An ordinary store first reads its line from memory, which is a
//! third of a copy's traffic when the output is too large to stay cached anyway.

use super::{LINE, Ptr};

/// Outputs of this many bytes would be gone from the cache before anything reads them.
const STREAM_BYTES: usize = 24 << 20;

/// Whether an output of `bytes` should bypass the cache.
#[inline]
pub fn is_worthwhile(bytes: usize) -> bool {
    cfg!(target_arch = "x86_64") && bytes >= STREAM_BYTES
}

/// Permission to stream. Dropping it makes the stores visible, which the storing thread must do
/// before anything else touches them.
pub struct Stream(std::marker::PhantomData<*mut ()>);

impl Stream {
    #[inline]
    pub fn new() -> Self {
        Self(std::marker::PhantomData)
    }

    /// Copies bytes, streaming the whole cache lines among them.
    ///
    /// # Safety
    /// Both ranges must be valid, and `to` must not be touched again while `self` lives.
    #[inline(always)]
    pub unsafe fn copy(&self, to: Ptr, from: Ptr, bytes: usize) {
        let head = (to.address().wrapping_neg() % LINE).min(bytes);
        let end = bytes - (bytes - head) % LINE;
        // SAFETY: the three parts tile the caller's ranges, and the middle one is aligned.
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

    /// As [`copy`](Self::copy), for when `to` and `bytes` are multiples of 16.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy), and `to` and `bytes` must be multiples of 16.
    #[inline(always)]
    pub unsafe fn copy_aligned(&self, to: Ptr, from: Ptr, bytes: usize) {
        #[cfg(target_arch = "x86_64")]
        for nth in 0..bytes / 16 {
            // SAFETY: inside the caller's ranges and aligned; `drop` has the fence.
            unsafe {
                std::arch::x86_64::_mm_stream_si128(to.add(nth * 16).span(1), from.read(nth))
            };
        }
        #[cfg(not(target_arch = "x86_64"))]
        // SAFETY: the caller's ranges.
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
