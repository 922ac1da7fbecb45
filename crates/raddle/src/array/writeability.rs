//! Whether an array may be written, and if not, why.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use raddle_core::{Error, error};

/// Whether an array may be written. Views inherit it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It may be written.
    Writeable,
    /// It may not be written, unless the caller allows that again.
    ReadOnly,
    /// It is a copy that the caller did not ask for, so a write would not reach the original.
    ImplicitCopy,
    /// It is a 0-d result that stands for a number.
    Scalar,
    /// It is a scalar whose hash has been taken, so its value is final.
    HashedScalar,
}

impl Access {
    #[inline]
    pub(crate) fn writeable_if(writeable: bool) -> Self {
        if writeable { Self::Writeable } else { Self::ReadOnly }
    }

    /// Whether it is that of a scalar, hashed or not.
    #[inline]
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Scalar | Self::HashedScalar)
    }

    /// The error for a write to an array that is not writeable.
    #[cold]
    pub(crate) fn refusal(self) -> Error {
        match self {
            Self::ImplicitCopy => error!(
                Value,
                "the target is a read-only copy of input that could not be shared, such as byte-swapped or misaligned memory, so a write would not reach the original; pass the original as the target, or make a writeable copy with rd.array"
            ),
            Self::Scalar | Self::HashedScalar => error!(
                Value,
                "the target is a scalar result, which is read-only as NumPy's scalars are; rd.array makes a writeable copy"
            ),
            _ => error!(Value, "the target is read-only; write to a copy of it"),
        }
    }
}

/// An [`Access`] that can be changed through a shared reference.
pub(crate) struct AccessCell(AtomicU8);

impl AccessCell {
    #[inline]
    pub fn new(access: Access) -> Self {
        Self(AtomicU8::new(access as u8))
    }

    #[inline]
    pub fn get(&self) -> Access {
        match self.0.load(Relaxed) {
            0 => Access::Writeable,
            1 => Access::ReadOnly,
            2 => Access::ImplicitCopy,
            3 => Access::Scalar,
            _ => Access::HashedScalar,
        }
    }

    #[inline]
    pub fn set(&self, access: Access) {
        self.0.store(access as u8, Relaxed);
    }
}
