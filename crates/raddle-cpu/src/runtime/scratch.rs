//! Temporary buffers of a fixed size.

use std::mem::MaybeUninit;

use super::{LINE, Ptr};

/// Uninitialized bytes on the heap, aligned to a cache line. Large scratch buffers use this type,
/// because a Python thread's stack may be as small as 32 KiB.
pub struct HeapScratch<const BYTES: usize>(Box<[MaybeUninit<u8>]>);

impl<const BYTES: usize> HeapScratch<BYTES> {
    #[inline]
    pub fn new() -> Self {
        Self(Box::new_uninit_slice(BYTES + LINE))
    }

    #[inline(always)]
    pub fn ptr(&mut self) -> Ptr {
        let start = Ptr::to_mut(&mut self.0);
        Ptr::new(start.add(start.address().wrapping_neg() % LINE).raw(), BYTES)
    }
}

/// A few uninitialized bytes on the stack, aligned to a cache line.
#[repr(align(64))]
pub struct Scratch<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

impl<const BYTES: usize> Scratch<BYTES> {
    #[inline(always)]
    pub fn new() -> Self {
        const { assert!(BYTES <= 4 << 10) };
        Self(MaybeUninit::uninit())
    }

    #[inline(always)]
    pub fn ptr(&mut self) -> Ptr {
        Ptr::new(self.0.as_mut_ptr().cast(), BYTES)
    }
}
