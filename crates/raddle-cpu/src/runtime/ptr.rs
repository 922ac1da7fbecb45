//! Raw access to memory that other threads may share.

use std::mem::MaybeUninit;

use fearless_simd::{Simd, SimdBase};
use raddle_core::{Buffer, Device, Element, View};

/// Bytes in a cache line.
pub const LINE: usize = 64;

/// An address. Moving it is safe; using it needs the bytes touched to be valid, and nothing more:
/// no access assumes alignment or exclusive use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ptr(*mut u8);

// SAFETY: it is only an address; every access through it is unsafe and argues for itself.
unsafe impl Send for Ptr {}
// SAFETY: as for `Send`.
unsafe impl Sync for Ptr {}

impl Ptr {
    pub const NULL: Self = Self(std::ptr::null_mut());

    /// The first element of a view.
    #[inline]
    pub fn first(view: &View) -> Self {
        Self::start(view.buffer()).offset(view.layout().offset())
    }

    /// The first byte of a buffer.
    #[inline]
    pub fn start(buffer: &Buffer) -> Self {
        assert!(buffer.backend().device() == Device::Cpu, "the CPU was given device memory");
        Self(std::ptr::with_exposed_provenance_mut(buffer.address()))
    }

    /// The start of a slice, for reading only.
    #[inline(always)]
    pub fn to<T>(slice: &[T]) -> Self {
        Self(slice.as_ptr().cast_mut().cast())
    }

    #[inline(always)]
    pub fn to_mut<T>(slice: &mut [T]) -> Self {
        Self(slice.as_mut_ptr().cast())
    }

    #[inline(always)]
    pub fn raw<T>(self) -> *mut T {
        self.0.cast()
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.addr()
    }

    #[inline(always)]
    pub fn offset(self, bytes: isize) -> Self {
        Self(self.0.wrapping_offset(bytes))
    }

    #[inline(always)]
    pub fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    /// `count` strides further on.
    #[inline(always)]
    pub fn step(self, count: usize, stride: isize) -> Self {
        self.offset((count as isize).wrapping_mul(stride))
    }

    /// The `nth` of the `T`s that start here.
    #[inline(always)]
    pub fn nth<T>(self, nth: usize) -> Self {
        Self(self.raw::<T>().wrapping_add(nth).cast())
    }

    /// Reads the `nth` element.
    #[inline(always)]
    pub unsafe fn get<T: Element>(self, nth: usize) -> T {
        // SAFETY: the caller vouches for these bytes.
        unsafe { T::read(self.raw::<T>().add(nth).cast()) }
    }

    /// Reads the `nth` value of a type for which any bytes are valid.
    #[inline(always)]
    pub unsafe fn read<T: Copy>(self, nth: usize) -> T {
        // SAFETY: the caller vouches for these bytes.
        unsafe { self.raw::<T>().add(nth).read_unaligned() }
    }

    /// Writes the `nth` value.
    #[inline(always)]
    pub unsafe fn set<T: Copy>(self, nth: usize, value: T) {
        // SAFETY: the caller vouches for these bytes.
        unsafe { self.raw::<T>().add(nth).write_unaligned(value) }
    }

    #[inline(always)]
    pub unsafe fn load<S: Simd, V: SimdBase<S>>(self, simd: S) -> V {
        // SAFETY: the caller vouches for one vector's bytes, and lanes are plain numbers.
        V::load_array(simd, unsafe { self.read::<V::Array>(0) })
    }

    #[inline(always)]
    pub unsafe fn store<S: Simd, V: SimdBase<S>>(self, vector: V) {
        // SAFETY: the caller vouches for one vector's bytes.
        unsafe { self.set(0, vector.to_array()) }
    }

    /// Copies `bytes` bytes to here.
    #[inline(always)]
    pub unsafe fn copy_from(self, from: Self, bytes: usize) {
        // SAFETY: the caller vouches for both ranges, which may overlap.
        unsafe { self.0.copy_from(from.0, bytes) }
    }

    /// Asks for the cache line here. Any address will do.
    #[inline(always)]
    pub fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and SSE is part of x86-64.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(self.0.cast());
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch never faults and changes no register.
        unsafe {
            std::arch::asm!("prfm pldl1keep, [{}]", in(reg) self.0, options(nostack, readonly, preserves_flags));
        }
    }

    /// As [`prefetch_range`](Self::prefetch_range), for bytes that are read once and should not push
    /// others out of the cache.
    #[inline(always)]
    pub fn prefetch_once(self, bytes: usize) {
        #[cfg(target_arch = "x86_64")]
        for line in 0..=bytes / LINE {
            use std::arch::x86_64::{_MM_HINT_NTA, _mm_prefetch};
            // SAFETY: a prefetch never faults, and SSE is part of x86-64.
            unsafe { _mm_prefetch::<_MM_HINT_NTA>(self.add((line * LINE).min(bytes - 1)).raw()) };
        }
        #[cfg(not(target_arch = "x86_64"))]
        self.prefetch_range(bytes);
    }

    /// Asks for every cache line of the `bytes` bytes here.
    #[inline(always)]
    pub fn prefetch_range(self, bytes: usize) {
        let mut done = 0;
        while done < bytes {
            self.add(done).prefetch();
            done += LINE;
        }
        self.add(bytes.saturating_sub(1)).prefetch();
    }
}

/// Uninitialised bytes on the heap, aligned to a cache line. A Python thread's whole stack may be as
/// small as 32 KiB, so anything sizeable goes here.
pub struct HeapScratch<const BYTES: usize>(Box<[MaybeUninit<u8>]>);

impl<const BYTES: usize> HeapScratch<BYTES> {
    #[inline]
    pub fn new() -> Self {
        Self(Box::new_uninit_slice(BYTES + LINE))
    }

    #[inline(always)]
    pub fn ptr(&mut self) -> Ptr {
        let start = Ptr::to_mut(&mut self.0);
        start.add(start.address().wrapping_neg() % LINE)
    }
}

/// A few uninitialised bytes on the stack, aligned to a cache line.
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
        Ptr(self.0.as_mut_ptr().cast())
    }
}
