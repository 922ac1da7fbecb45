//! The 0-d results that stand for NumPy's scalars: immutable, hashable, and rebound by `+=`.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use raddle::{Array, Order, Scalar, ensure};

use crate::interpreter::exceptions::Result;
use crate::methods::to_number::{only_element, to_python};

/// Elements of one dtype on one device, with a shape and strides. `asarray` makes one.
#[pyclass(name = "Array", module = "raddle", frozen, sequence, weakref)]
pub struct PyArray(pub Array);

impl PyArray {
    /// Wraps a new result, which is a scalar if it is 0-d.
    #[inline(always)]
    pub fn result(array: Array) -> Self {
        Self(array.scalar_if_0d())
    }

    /// Wraps a view. As in NumPy, adding axes to a scalar gives a writeable copy.
    #[inline(always)]
    pub fn view_result(view: Array) -> Result<Self> {
        if view.access().is_scalar() && view.ndim() > 0 {
            return Ok(Self(view.copy(Order::C)?));
        }
        Ok(Self(view))
    }

    /// Wraps a copy of this array, which is a scalar if this is one.
    pub fn of_same_kind(&self, copy: Array) -> Self {
        if self.is_scalar() { Self::result(copy) } else { Self(copy) }
    }

    #[inline(always)]
    pub fn is_scalar(&self) -> bool {
        self.0.access().is_scalar()
    }
}

#[pymethods]
impl PyArray {
    fn __hash__(this: &Bound<'_, Self>) -> Result<isize> {
        ensure!(
            this.get().is_scalar(),
            Type,
            "unhashable type: 'raddle.Array'; only a scalar result, such as x[0], has a hash"
        );
        this.get().0.mark_hashed();
        let number: Scalar = only_element(&this.get().0)?;
        if number.to_complex().is_nan() {
            // As for Python's floats, a NaN's hash follows the object.
            return Ok((this.as_ptr().addr() >> 4) as isize);
        }
        Ok(to_python(this.py(), number)?.hash()?)
    }
}

/// The receiver of an in-place operator. PyO3 answers `NotImplemented` when a scalar fails to
/// convert, and Python then applies the plain operator and rebinds the name.
pub struct Mutable<'a, 'py>(pub &'a Bound<'py, PyArray>);

impl<'a, 'py> TryFrom<&'a Bound<'py, PyArray>> for Mutable<'a, 'py> {
    type Error = PyErr;

    #[inline]
    fn try_from(array: &'a Bound<'py, PyArray>) -> PyResult<Self> {
        match array.get().is_scalar() {
            true => Err(PyTypeError::new_err("a scalar cannot change in place")),
            false => Ok(Self(array)),
        }
    }
}
