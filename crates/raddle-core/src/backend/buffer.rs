//! A block of memory on some device.

use std::any::Any;

use crate::Backend;

/// The owner of a [`Buffer`]'s memory, which frees it when the buffer is dropped.
pub enum Owner {
    /// A function that frees the memory, given its address and length. Unlike `Object`, this needs
    /// no extra allocation, which matters for small arrays.
    Release(unsafe fn(usize, usize)),
    /// A value that is dropped with the buffer, such as a `Vec`, a Python object or a driver's handle.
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
    /// Addresses are compared to find overlap, so a device without real addresses (OpenCL) assigns
    /// disjoint synthetic ranges and keeps its real handle in the owner.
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

    /// The [`Owner::Object`] of the memory, if it has this type.
    pub fn owner<T: Any>(&self) -> Option<&T> {
        match &self.owner {
            Owner::Object(object) => object.downcast_ref(),
            Owner::Release(_) => None,
        }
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
