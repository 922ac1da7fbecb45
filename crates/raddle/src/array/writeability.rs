//! Whether an array may be written, and if not, why.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use raddle_core::{Error, Result, ensure, error};

use super::Array;

/// Whether an array may be written, and if not, why. A view inherits the access of its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The array may be written.
    Writeable,
    /// The array is read-only. [`Array::set_writeable`] can undo that if the memory is writeable.
    ReadOnly,
    /// The array is a copy that raddle made of input it could not share. It is read-only, because a
    /// write would not reach the original.
    ImplicitCopy,
    /// The array is a 0-d result that plays the role of a NumPy scalar, and is read-only.
    Scalar,
    /// The array is a scalar that has been hashed, so its value must never change.
    HashedScalar,
}

impl Access {
    #[inline]
    pub(crate) fn writeable_if(writeable: bool) -> Self {
        if writeable { Self::Writeable } else { Self::ReadOnly }
    }

    /// Whether this is `Scalar` or `HashedScalar`.
    #[inline]
    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Scalar | Self::HashedScalar)
    }

    /// Returns the error for a write to an array with this access.
    #[cold]
    pub(crate) fn write_error(self) -> Error {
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

impl Array {
    /// Whether the elements may be written through this handle.
    #[inline]
    pub fn is_writeable(&self) -> bool {
        self.access() == Access::Writeable
    }

    /// Returns whether the array may be written, and if not, why.
    #[inline]
    pub fn access(&self) -> Access {
        self.access.get()
    }

    /// Fails if the array is read-only, with the error that a write would give.
    #[inline]
    pub fn check_writeable(&self) -> Result<()> {
        if self.is_writeable() { Ok(()) } else { Err(self.access().write_error()) }
    }

    /// Forbids or allows writes through this handle and through views made from it later.
    pub fn set_writeable(&self, writeable: bool) -> Result<()> {
        if let access @ (Access::ImplicitCopy | Access::Scalar | Access::HashedScalar) =
            self.access()
        {
            return if writeable { Err(access.write_error()) } else { Ok(()) };
        }
        ensure!(
            !writeable || self.view.buffer().is_writeable(),
            Value,
            "an array over read-only memory cannot be made writeable; copy it"
        );
        self.access.set(Access::writeable_if(writeable));
        Ok(())
    }

    /// Marks a 0-d array as an [`Access::Scalar`], and leaves other arrays unchanged. No other
    /// array may share the memory.
    #[inline]
    pub fn scalar_if_0d(self) -> Self {
        if self.ndim() == 0 && !self.access().is_scalar() {
            self.access.set(Access::Scalar);
        }
        self
    }

    /// Marks a scalar as an [`Access::HashedScalar`], and leaves other arrays unchanged.
    pub fn mark_hashed(&self) {
        if self.access() == Access::Scalar {
            self.access.set(Access::HashedScalar);
        }
    }

    /// Returns a writeable handle to a scalar's memory, or `None` if the array is not a scalar or
    /// has been hashed.
    pub fn unhashed_scalar_as_target(&self) -> Option<Self> {
        (self.access() == Access::Scalar).then(|| Self::borrowing(self.view.clone(), true))
    }

    /// Marks the array as an [`Access::ImplicitCopy`].
    pub fn into_implicit_copy(self) -> Self {
        self.access.set(Access::ImplicitCopy);
        self
    }
}
