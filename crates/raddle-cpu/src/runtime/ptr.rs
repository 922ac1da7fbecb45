//! Raw access to memory that other threads may share.

use std::mem::MaybeUninit;

use fearless_simd::{Simd, SimdBase};
use raddle_core::{Buffer, Device, Element, HostBytes, View};

use super::bounds::Bounds;

/// Bytes in a cache line.
pub const LINE: usize = 64;

/// An address. Moving it is safe; using it needs the bytes touched to be valid, and nothing more:
/// no access assumes exclusive use, and only [`read_once`](Self::read_once) assumes alignment.
///
/// In a debug build it also remembers the view, buffer or slice that it came from, and an access
/// outside that panics.
#[derive(Clone, Copy, Debug)]
pub struct Ptr(*mut u8, Bounds);

// SAFETY: it is only an address; every access through it is unsafe and argues for itself.
unsafe impl Send for Ptr {}
// SAFETY: as for `Send`.
unsafe impl Sync for Ptr {}

impl PartialEq for Ptr {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// Makes the compiler assume that the memory at `address` now holds arbitrary, initialised bytes. It
/// then treats none of them as undefined, and cannot replace a read of a private copy with a second
/// read of the original. It emits no instruction.
#[inline(always)]
pub fn freeze(address: *mut u8) {
    // SAFETY: the assembly is only a comment.
    unsafe { std::arch::asm!("/* {0} */", in(reg) address, options(nostack, preserves_flags)) };
}

impl Ptr {
    pub const NULL: Self = Self(std::ptr::null_mut(), Bounds::EMPTY);

    /// Points to `bytes` bytes that compiled code has passed in.
    #[inline(always)]
    pub fn from_raw(start: *const u8, bytes: usize) -> Self {
        Self(start.cast_mut(), Bounds::new(|| start.addr()..start.addr() + bytes))
    }

    #[inline(always)]
    fn new(start: *mut u8, bytes: usize) -> Self {
        Self(start, Bounds::new(|| start.addr()..start.addr() + bytes))
    }

    /// The first element of a view.
    #[inline]
    pub fn first(view: &View) -> Self {
        let first = Self::start(view.buffer()).offset(view.layout().offset());
        Self(first.0, Bounds::new(|| view.addresses()))
    }

    /// The first byte of a buffer.
    #[inline]
    pub fn start(buffer: &Buffer) -> Self {
        assert!(buffer.backend().device() == Device::Cpu, "the CPU was given device memory");
        Self::new(std::ptr::with_exposed_provenance_mut(buffer.address()), buffer.byte_len())
    }

    /// The start of a slice, for reading only.
    #[inline(always)]
    pub fn to<T>(slice: &[T]) -> Self {
        Self::new(slice.as_ptr().cast_mut().cast(), size_of_val(slice))
    }

    /// The first of the bytes, for reading only.
    #[inline(always)]
    pub fn to_host_bytes(bytes: HostBytes<'_>) -> Self {
        Self::new(bytes.as_ptr().cast_mut(), bytes.len())
    }

    #[inline(always)]
    pub fn to_mut<T>(slice: &mut [T]) -> Self {
        let bytes = size_of_val(slice);
        Self::new(slice.as_mut_ptr().cast(), bytes)
    }

    /// The raw pointer, without a check of its bounds.
    #[inline(always)]
    pub fn raw<T>(self) -> *mut T {
        self.0.cast()
    }

    /// The raw pointer, for an access to `len` consecutive values.
    #[inline(always)]
    pub fn span<T>(self, len: usize) -> *mut T {
        self.1.check(self.address(), len * size_of::<T>());
        self.raw()
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0.addr()
    }

    #[inline(always)]
    pub fn offset(self, bytes: isize) -> Self {
        Self(self.0.wrapping_offset(bytes), self.1)
    }

    #[inline(always)]
    pub fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes), self.1)
    }

    /// `count` strides further on.
    #[inline(always)]
    pub fn step(self, count: usize, stride: isize) -> Self {
        self.offset((count as isize).wrapping_mul(stride))
    }

    /// The `nth` of the `T`s that start here.
    #[inline(always)]
    pub fn nth<T>(self, nth: usize) -> Self {
        Self(self.raw::<T>().wrapping_add(nth).cast(), self.1)
    }

    /// The raw pointer to the `nth` value. Unlike [`nth`](Self::nth), it tells the compiler that the
    /// address does not wrap, which loops need in order to vectorise.
    ///
    /// # Safety
    /// This address and the `nth` value must lie in one allocation.
    #[inline(always)]
    unsafe fn slot<T>(self, nth: usize) -> *mut T {
        self.1.check(self.nth::<T>(nth).address(), size_of::<T>());
        // SAFETY: both addresses are in one allocation.
        unsafe { self.raw::<T>().add(nth) }
    }

    /// Reads the `nth` element.
    ///
    /// # Safety
    /// The element must be valid for reading, and in the same allocation as this address.
    #[inline(always)]
    pub unsafe fn get<T: Element>(self, nth: usize) -> T {
        // SAFETY: the element is readable, and `Element::read` accepts any bytes.
        unsafe { T::read(self.slot::<T>(nth).cast()) }
    }

    /// Reads the `nth` value.
    ///
    /// # Safety
    /// As for [`get`](Self::get), and any bytes must be a valid `T`.
    #[inline(always)]
    pub unsafe fn read<T: Copy>(self, nth: usize) -> T {
        // SAFETY: the value is readable and valid.
        unsafe { self.slot::<T>(nth).read_unaligned() }
    }

    /// Reads the `nth` value with a load that the compiler may not repeat. A value that is checked
    /// and then used as an address needs this, as another thread may change it in between.
    ///
    /// # Safety
    /// As for [`read`](Self::read), and the value must be aligned, as a view's elements are.
    #[inline(always)]
    pub unsafe fn read_once<T: Copy>(self, nth: usize) -> T {
        // SAFETY: the value is readable, valid and aligned.
        unsafe { self.slot::<T>(nth).read_volatile() }
    }

    /// Writes the `nth` value.
    ///
    /// # Safety
    /// The value must be valid for writing, and in the same allocation as this address.
    #[inline(always)]
    pub unsafe fn set<T: Copy>(self, nth: usize, value: T) {
        // SAFETY: the value is writeable.
        unsafe { self.slot::<T>(nth).write_unaligned(value) }
    }

    /// # Safety
    /// One vector's bytes must be valid for reading.
    #[inline(always)]
    pub unsafe fn load<S: Simd, V: SimdBase<S>>(self, simd: S) -> V {
        // SAFETY: the bytes are readable, and lanes are plain numbers.
        V::load_array(simd, unsafe { self.read::<V::Array>(0) })
    }

    /// # Safety
    /// One vector's bytes must be valid for writing.
    #[inline(always)]
    pub unsafe fn store<S: Simd, V: SimdBase<S>>(self, vector: V) {
        // SAFETY: the bytes are writeable.
        unsafe { self.set(0, vector.to_array()) }
    }

    /// Copies `bytes` bytes to here.
    ///
    /// # Safety
    /// That many bytes must be valid for reading at `from`, and for writing here. They may overlap.
    #[inline(always)]
    pub unsafe fn copy_from(self, from: Self, bytes: usize) {
        // SAFETY: both ranges are valid, and this copy allows overlap.
        unsafe { self.span::<u8>(bytes).copy_from(from.span(bytes), bytes) }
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

    /// Prefetches one step of a sequential sweep. The next step covers a last, partial line.
    #[inline(always)]
    pub fn prefetch_lines(self, bytes: usize) {
        let mut done = 0;
        while done < bytes {
            self.add(done).prefetch();
            done += LINE;
        }
    }

    /// Asks for every cache line of the `bytes` bytes here.
    #[inline(always)]
    pub fn prefetch_range(self, bytes: usize) {
        self.prefetch_lines(bytes);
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
        Ptr::new(start.add(start.address().wrapping_neg() % LINE).raw(), BYTES)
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
        Ptr::new(self.0.as_mut_ptr().cast(), BYTES)
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use raddle_core::{DType, Layout};

    use super::*;

    #[test]
    #[should_panic = "8 bytes at offset 16 is outside a block of 16 bytes"]
    fn an_access_outside_the_view_panics() {
        let whole = View::allocate(&crate::Cpu, &[4], DType::Int64).unwrap();
        let half = whole.with_layout(Layout::c_order(&[2], 8)).unwrap();
        // SAFETY: the buffer has this element, though the view does not.
        unsafe { Ptr::first(&half).get::<i64>(2) };
    }
}
