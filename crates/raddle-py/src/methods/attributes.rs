//! The attributes of `Array`, such as `shape`, `dtype` and `T`.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::ensure;

use super::flags::Flags;
use crate::arguments::dtype_object;
use crate::array::PyArray;
use crate::device::PyDevice;
use crate::interpreter::exceptions::{Result, named};

#[pymethods]
impl PyArray {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// The distance in bytes between adjacent elements along each axis.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.strides())
    }

    /// The type of the elements, as a NumPy dtype.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        dtype_object(py, self.0.dtype()).cloned()
    }

    /// The device that holds the elements.
    #[getter]
    fn device(&self) -> PyDevice {
        PyDevice(self.0.device())
    }

    /// Flags that say whether the array is contiguous and writeable.
    #[getter]
    fn flags(this: Py<Self>) -> Flags {
        Flags(this)
    }

    /// The number of axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.0.ndim()
    }

    /// The number of elements.
    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    /// The size of one element in bytes.
    #[getter]
    fn itemsize(&self) -> usize {
        self.0.dtype().size()
    }

    /// The size of all elements in bytes.
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.nbytes()
    }

    /// A view with the axes reversed.
    #[getter(T)]
    pub fn transposed(&self) -> Self {
        Self(self.0.t())
    }

    /// A view with the last two axes exchanged.
    #[getter(mT)]
    fn matrix_transposed(&self) -> Result<Self> {
        named("mT", || {
            ensure!(self.0.ndim() >= 2, Value, "the array has {} axes, but needs 2", self.0.ndim());
            self.swapaxes(-1, -2)
        })
    }

    /// A view of the real parts.
    #[getter]
    fn real(&self) -> Result<Self> {
        Ok(Self(self.0.real()?))
    }

    /// A view of the imaginary parts, or read-only zeros if the array is real.
    #[getter]
    fn imag(&self) -> Result<Self> {
        Ok(self.wrap_copy(self.0.imag()?))
    }
}
