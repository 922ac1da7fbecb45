//! The address range that a [`Ptr`](super::Ptr) may access. Only debug builds store and check it.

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

    /// Takes a closure, so that release builds do not compute the range.
    #[inline(always)]
    pub fn new(_addresses: impl FnOnce() -> Range<usize>) -> Self {
        #[cfg(debug_assertions)]
        let Range { start, end } = _addresses();
        Self {
            #[cfg(debug_assertions)]
            addresses: (start, end),
        }
    }

    /// Panics unless the `bytes` bytes at `address` lie within the range.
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
