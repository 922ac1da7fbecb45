//! [`Ptr`], the pointer type through which all kernels access memory that other threads may share.

use fearless_simd::{Simd, SimdBase};
use raddle_core::{Buffer, Device, Element, HostBytes, View};

use super::bounds::Bounds;

/// Bytes in a cache line.
pub const LINE: usize = 64;

/// An untyped address. Pointer arithmetic is safe, and an access requires only that the accessed
/// bytes are valid: no method assumes exclusive access, and only [`read_once`](Self::read_once)
/// assumes alignment.
///
/// In a debug build, a `Ptr` also records the bounds of the view, buffer or slice that it came
/// from, and an access outside those bounds panics.
#[derive(Clone, Copy, Debug)]
pub struct Ptr(*mut u8, Bounds);

// SAFETY: a `Ptr` is only an address, and every access through it is an unsafe call with its own
// requirements.
unsafe impl Send for Ptr {}
// SAFETY: sharing a `Ptr` only lets another thread copy the address, which `Send` already allows.
unsafe impl Sync for Ptr {}

impl PartialEq for Ptr {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// Makes the compiler assume that the memory at `address` now holds arbitrary, initialized bytes.
/// The compiler then treats no byte as undefined, and cannot replace a read of a private copy with
/// a second read of the original. No instruction is emitted.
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
    pub(super) fn new(start: *mut u8, bytes: usize) -> Self {
        Self(start, Bounds::new(|| start.addr()..start.addr() + bytes))
    }

    /// Points to the first element of a view.
    #[inline]
    pub fn first(view: &View) -> Self {
        let first = Self::start(view.buffer()).offset(view.layout().offset());
        Self(first.0, Bounds::new(|| view.addresses()))
    }

    /// Points to the first byte of a buffer.
    #[inline]
    pub fn start(buffer: &Buffer) -> Self {
        assert!(buffer.backend().device() == Device::Cpu, "the CPU was given device memory");
        Self::new(std::ptr::with_exposed_provenance_mut(buffer.address()), buffer.byte_len())
    }

    /// Points to the start of a slice. The result must only be read through.
    #[inline(always)]
    pub fn to<T>(slice: &[T]) -> Self {
        Self::new(slice.as_ptr().cast_mut().cast(), size_of_val(slice))
    }

    /// Points to the first of the host bytes. The result must only be read through.
    #[inline(always)]
    pub fn to_host_bytes(bytes: HostBytes<'_>) -> Self {
        Self::new(bytes.as_ptr().cast_mut(), bytes.len())
    }

    #[inline(always)]
    pub fn to_mut<T>(slice: &mut [T]) -> Self {
        let bytes = size_of_val(slice);
        Self::new(slice.as_mut_ptr().cast(), bytes)
    }

    /// Returns the raw pointer, without a bounds check.
    #[inline(always)]
    pub fn raw<T>(self) -> *mut T {
        self.0.cast()
    }

    /// Returns the raw pointer for an access to `len` consecutive values, which debug builds check
    /// against the bounds.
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

    /// Advances by `count * stride` bytes.
    #[inline(always)]
    pub fn step(self, count: usize, stride: isize) -> Self {
        self.offset((count as isize).wrapping_mul(stride))
    }

    /// Advances by `nth` values of `T`.
    #[inline(always)]
    pub fn nth<T>(self, nth: usize) -> Self {
        Self(self.raw::<T>().wrapping_add(nth).cast(), self.1)
    }

    /// Returns the raw pointer to the `nth` value. Unlike [`nth`](Self::nth), this tells the
    /// compiler that the address does not wrap, which loops need in order to vectorize.
    ///
    /// # Safety
    /// This address and the `nth` value must lie in one allocation.
    #[inline(always)]
    unsafe fn slot<T>(self, nth: usize) -> *mut T {
        self.1.check(self.nth::<T>(nth).address(), size_of::<T>());
        // SAFETY: the caller guarantees that both addresses are in one allocation.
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
    /// The requirements of [`get`](Self::get) apply, and every bit pattern must be a valid `T`.
    #[inline(always)]
    pub unsafe fn read<T: Copy>(self, nth: usize) -> T {
        // SAFETY: the caller guarantees that the bytes are readable and form a valid `T`.
        unsafe { self.slot::<T>(nth).read_unaligned() }
    }

    /// Reads the `nth` value with a volatile load, which the compiler may not repeat. Use this for
    /// a value that is bounds-checked and then used in an address, because another thread could
    /// change the value between two loads.
    ///
    /// # Safety
    /// The requirements of [`read`](Self::read) apply, and the value must be aligned, as a view's
    /// elements are.
    #[inline(always)]
    pub unsafe fn read_once<T: Copy>(self, nth: usize) -> T {
        // SAFETY: the caller guarantees that the value is readable, valid and aligned.
        unsafe { self.slot::<T>(nth).read_volatile() }
    }

    /// Writes the `nth` value.
    ///
    /// # Safety
    /// The value must be valid for writing, and in the same allocation as this address.
    #[inline(always)]
    pub unsafe fn set<T: Copy>(self, nth: usize, value: T) {
        // SAFETY: the caller guarantees that the value is writeable.
        unsafe { self.slot::<T>(nth).write_unaligned(value) }
    }

    /// # Safety
    /// One vector's bytes must be valid for reading.
    #[inline(always)]
    pub unsafe fn load<S: Simd, V: SimdBase<S>>(self, simd: S) -> V {
        // SAFETY: the caller guarantees that the bytes are readable, and every bit pattern is a
        // valid lane.
        V::load_array(simd, unsafe { self.read::<V::Array>(0) })
    }

    /// # Safety
    /// One vector's bytes must be valid for writing.
    #[inline(always)]
    pub unsafe fn store<S: Simd, V: SimdBase<S>>(self, vector: V) {
        // SAFETY: the caller guarantees that the bytes are writeable.
        unsafe { self.set(0, vector.to_array()) }
    }

    /// Copies `bytes` bytes from `from` to this address.
    ///
    /// # Safety
    /// The source must be valid for reading, and the target for writing. The two ranges may
    /// overlap.
    #[inline(always)]
    pub unsafe fn copy_from(self, from: Self, bytes: usize) {
        // SAFETY: both ranges are valid, and this copy allows overlap.
        unsafe { self.span::<u8>(bytes).copy_from(from.span(bytes), bytes) }
    }

    /// Prefetches the cache line at this address, which need not be valid.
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

    /// Like [`prefetch`](Self::prefetch), but only into the second-level cache, which can wait for
    /// more lines from memory at once.
    #[inline(always)]
    pub fn prefetch_from_memory(self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and SSE is part of x86-64.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(self.0.cast());
        }
        #[cfg(not(target_arch = "x86_64"))]
        self.prefetch();
    }

    /// Prefetches one address per 64 bytes of the next `bytes` bytes. An unaligned range's last
    /// cache line may be missed, so this suits sequential loops, whose next call covers that line.
    #[inline(always)]
    pub fn prefetch_lines(self, bytes: usize) {
        let mut done = 0;
        while done < bytes {
            self.add(done).prefetch();
            done += LINE;
        }
    }

    /// Prefetches every cache line of the `bytes` bytes at this address.
    #[inline(always)]
    pub fn prefetch_range(self, bytes: usize) {
        self.prefetch_lines(bytes);
        self.add(bytes.saturating_sub(1)).prefetch();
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
