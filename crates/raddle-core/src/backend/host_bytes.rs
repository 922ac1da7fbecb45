//! Host memory that is being uploaded to a device.

use std::marker::PhantomData;

use crate::{Device, View};

/// Borrowed bytes of host memory. Unlike a `&[u8]`, this type allows other threads to write the bytes.
#[derive(Clone, Copy, Debug)]
pub struct HostBytes<'a> {
    address: usize,
    len: usize,
    source: PhantomData<&'a [u8]>,
}

impl<'a> HostBytes<'a> {
    /// The elements of a view, if it is C-contiguous and on the CPU.
    pub fn of(view: &'a View) -> Option<Self> {
        let is_readable = view.is_c_contiguous() && view.backend().device() == Device::Cpu;
        let len = view.size() * view.dtype().size();
        is_readable.then(|| Self { address: view.address(), len, source: PhantomData })
    }

    /// A pointer to the first byte. It is valid for reading [`len`](Self::len) bytes while the borrow lasts.
    pub fn as_ptr(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.address)
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<'a> From<&'a [u8]> for HostBytes<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { address: bytes.as_ptr().expose_provenance(), len: bytes.len(), source: PhantomData }
    }
}
