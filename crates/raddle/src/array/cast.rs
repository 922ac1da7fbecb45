//! Copies, and casts to another dtype.

use std::borrow::Cow;

use raddle_core::{DType, During, Input, Kind, Result, View, ensure};

use super::{Array, Blank, Order};

impl Array {
    /// A copy of the elements in new memory.
    pub fn copy(&self, order: Order) -> Result<Self> {
        self.astype(self.dtype(), order).during("copy")
    }

    /// A copy cast to `dtype`. A float cast to an integer saturates, and NaN gives 0.
    pub fn astype(&self, dtype: DType, order: Order) -> Result<Self> {
        let copy = if order == Order::C || self.ndim() <= 1 {
            View::allocate(self.backend(), self.shape(), dtype).map(Self::owning)
        } else {
            Blank::like(self, order).dtype(dtype).uninitialized()
        };
        let copy = copy.during("astype")?;
        self.backend().copy(Input::View(&self.view), &copy.view).during("astype")?;
        Ok(copy)
    }

    /// Returns the array itself if it has `dtype`, and otherwise a cast copy.
    #[inline]
    pub(crate) fn as_dtype(&self, dtype: DType) -> Result<Cow<'_, Self>> {
        if self.dtype() == dtype {
            Ok(Cow::Borrowed(self))
        } else {
            self.astype(dtype, Order::Keep).map(Cow::Owned)
        }
    }

    /// Like [`as_dtype`](Self::as_dtype), but consumes the array, so an uncast result still owns
    /// its data.
    pub(crate) fn into_dtype(self, dtype: DType) -> Result<Self> {
        if self.dtype() == dtype { Ok(self) } else { self.astype(dtype, Order::Keep) }
    }

    /// Fails if storing the elements as `dtype` would drop imaginary parts.
    #[inline]
    pub fn check_can_store_as(&self, dtype: DType) -> Result<()> {
        ensure!(
            self.dtype().kind() != Kind::Complex
                || matches!(dtype.kind(), Kind::Complex | Kind::Bool),
            Type,
            "{} values cannot be stored as {dtype}, which has no imaginary part; take their .real",
            self.dtype()
        );
        Ok(())
    }

    /// Returns the array itself if it holds integers, and otherwise a `uint8` copy, because NumPy
    /// also accepts booleans as indices and counts.
    pub(crate) fn as_integers(&self) -> Result<Cow<'_, Self>> {
        self.as_dtype(if self.dtype().is_integer() { self.dtype() } else { DType::UInt8 })
    }

    /// Returns the array itself if it is C-contiguous with `dtype`, and otherwise a copy that is.
    pub(crate) fn contiguous_as(&self, dtype: DType) -> Result<Cow<'_, Self>> {
        if self.dtype() == dtype && self.is_c_contiguous() {
            Ok(Cow::Borrowed(self))
        } else {
            self.astype(dtype, Order::C).map(Cow::Owned)
        }
    }
}
