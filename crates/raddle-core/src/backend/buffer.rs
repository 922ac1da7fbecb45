//! A block of memory on some device.

use std::any::Any;

use crate::Backend;

/// What keeps a [`Buffer`]'s memory alive, and gives it back.
pub enum Owner {
    /// Called with the address and length when the buffer is dropped. It needs no allocation of
    /// its own, which matters for small arrays.
    Release(unsafe fn(usize, usize)),
    /// Dropped with the buffer: a `Vec`, a Python object, a driver's handle.
    Object(Box<dyn Any + Send + Sync>),
}

/// A block of bytes on a device. Any number of views may read and write it, as in NumPy.
pub struct Buffer {
    backend: &'static dyn Backend,
    address: usize,
    len: usize,
    writeable: bool,
    owner: Owner,
}

impl Buffer {
    /// Wraps `len` bytes at `address`.
    ///
    /// Addresses are compared to find overlap, so a device whose memory has none hands out
    /// disjoint made-up ranges and keeps its real handle in the owner.
    ///
    /// # Safety
    /// The bytes must be initialised memory of `backend` that stays valid for reading, and for
    /// writing if `writeable`, until `owner` is dropped or called.
    #[inline]
    pub unsafe fn new(
        backend: &'static dyn Backend,
        address: usize,
        len: usize,
        writeable: bool,
        owner: Owner,
    ) -> Self {
        Self { backend, address, len, writeable, owner }
    }

    /// The device that can reach these bytes.
    #[inline]
    pub fn backend(&self) -> &'static dyn Backend {
        self.backend
    }

    /// Where the bytes start, in the device's address space.
    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }

    /// The number of bytes.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.len
    }

    /// Whether the bytes may be written.
    #[inline]
    pub fn is_writeable(&self) -> bool {
        self.writeable
    }

    pub(crate) fn forbid_writes(&mut self) {
        self.writeable = false;
    }
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        if let Owner::Release(release) = self.owner {
            // SAFETY: `new` was given this function for this block, and a buffer drops once.
            unsafe { release(self.address, self.len) }
        }
    }
}
