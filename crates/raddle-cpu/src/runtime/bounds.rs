//! The bytes that a [`Ptr`](super::Ptr) may touch. Only debug builds store and check them.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    #[cfg(debug_assertions)]
    addresses: (usize, usize),
}

impl Bounds {
    pub const EMPTY: Self = Self {
        #[cfg(debug_assertions)]
        addresses: (0, 0),
    };

    /// It takes a function so that other builds do not compute the addresses.
    #[inline(always)]
    pub fn new(_addresses: impl FnOnce() -> Range<usize>) -> Self {
        #[cfg(debug_assertions)]
        let Range { start, end } = _addresses();
        Self {
            #[cfg(debug_assertions)]
            addresses: (start, end),
        }
    }

    /// Panics unless the `bytes` bytes at `address` are inside.
    #[cfg(debug_assertions)]
    pub fn check(self, address: usize, bytes: usize) {
        let (start, end) = self.addresses;
        assert!(
            bytes == 0 || (start..end).contains(&address) && bytes <= end - address,
            "an access to {bytes} bytes at offset {} is outside a block of {} bytes",
            address.wrapping_sub(start) as isize,
            end - start
        );
    }

    #[cfg(not(debug_assertions))]
    #[inline(always)]
    pub fn check(self, _address: usize, _bytes: usize) {}
}
