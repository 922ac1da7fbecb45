//! [`Store`], a private array from raddle's allocator, whose failure is an error and not an abort.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use raddle_core::{Buffer, Result};

use crate::runtime::{Ptr, memory};

/// A type without padding, for which any bytes are a valid value.
///
/// # Safety
/// That must hold, and the type's alignment must be at most 16.
pub unsafe trait Plain: Copy + Send + Sync {}

// SAFETY: these are primitive numbers.
unsafe impl Plain for u16 {}
// SAFETY: as above.
unsafe impl Plain for u32 {}
// SAFETY: as above.
unsafe impl Plain for i64 {}
// SAFETY: as above.
unsafe impl Plain for f32 {}
// SAFETY: as above.
unsafe impl Plain for f64 {}

pub struct Store<T> {
    /// The owner of the memory at `start`.
    _buffer: Buffer,
    start: Ptr,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Plain> Store<T> {
    /// Allocates elements with arbitrary values.
    pub fn new(len: usize) -> Result<Self> {
        let buffer = memory::allocate(len.saturating_mul(size_of::<T>()), false)?;
        Ok(Self { start: Ptr::start(&buffer), _buffer: buffer, len, element: PhantomData })
    }

    /// Makes room for at least `len` elements, and keeps the first `used`.
    #[inline(always)]
    pub fn reserve(&mut self, used: usize, len: usize) -> Result<()> {
        if len > self.len { self.grow(used, len) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, used: usize, len: usize) -> Result<()> {
        let mut larger = Self::new(len.max(2 * self.len))?;
        larger[..used].copy_from_slice(&self[..used]);
        *self = larger;
        Ok(())
    }
}

impl<T: Plain> Deref for Store<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the buffer is private, aligned and initialized, and any bytes are a valid `T`.
        unsafe { std::slice::from_raw_parts(self.start.span(self.len), self.len) }
    }
}

impl<T: Plain> DerefMut for Store<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and the borrow of `self` is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.span(self.len), self.len) }
    }
}
