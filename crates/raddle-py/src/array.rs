//! The `Array` class without its methods, which are all in `crate::methods`. The methods convert
//! their arguments, and conversion needs this type, so the type lies in a layer below both.
//!
//! A *scalar* is a 0-d result that stands for a NumPy scalar: it is immutable and hashable, and
//! `+=` rebinds the name instead of writing to it.

use pyo3::prelude::*;
use raddle::{Array, Order};

use crate::interpreter::exceptions::Result;

/// Elements of one dtype on one device, with a shape and strides. `asarray` makes an array.
#[pyclass(name = "Array", module = "raddle", frozen, sequence, weakref)]
pub struct PyArray(pub Array);

impl PyArray {
    /// Wraps a newly computed array. A 0-d result becomes a scalar.
    #[inline(always)]
    pub fn result(array: Array) -> Self {
        Self(array.scalar_if_0d())
    }

    /// Wraps a view. As in NumPy, adding axes to a scalar gives a writeable copy instead.
    #[inline(always)]
    pub fn view_result(view: Array) -> Result<Self> {
        if view.access().is_scalar() && view.ndim() > 0 {
            return Ok(Self(view.copy(Order::C)?));
        }
        Ok(Self(view))
    }

    /// Wraps a copy of `self`. The copy of a scalar is a scalar too.
    pub fn wrap_copy(&self, copy: Array) -> Self {
        if self.is_scalar() { Self::result(copy) } else { Self(copy) }
    }

    #[inline(always)]
    pub fn is_scalar(&self) -> bool {
        self.0.access().is_scalar()
    }
}
