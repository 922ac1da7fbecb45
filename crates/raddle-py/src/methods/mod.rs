//! The `Array` class. The hot calls are native slots, with no Python in between.

use pyo3::IntoPyObjectExt;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, Order, ensure};

pub mod flags;
mod operators;
mod protocols;
pub mod to_number;
mod views;

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::device::PyDevice;
use crate::functions::{creation, take};
use crate::interchange::numpy;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;
use crate::methods::flags::Flags;
use crate::operands::array_like::ArrayLike;
use crate::operands::key::{self, OuterIndexer, Style};
use crate::{arguments, device};

impl PyArray {
    /// Runs something that may copy the whole array.
    fn copying(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Array) -> raddle::Result<Array> + Send,
    ) -> Result<Self> {
        Ok(self.of_same_kind(compute(py, self.0.size(), || work(&self.0))?))
    }
}

#[pymethods]
impl PyArray {
    /// The same as that of NumPy's arrays. Dask compares it to pick an implementation.
    #[classattr]
    fn __array_priority__() -> f64 {
        0.0
    }

    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.shape())
    }

    /// The distance in bytes between neighbours along each axis.
    #[getter]
    fn strides<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.strides())
    }

    /// The type of the elements, as a NumPy dtype.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        numpy::dtype_object(py, self.0.dtype()).cloned()
    }

    /// Where the array lives.
    #[getter]
    fn device(&self) -> PyDevice {
        PyDevice(self.0.device())
    }

    /// Whether it is contiguous and writeable.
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

    /// The bytes of one element.
    #[getter]
    fn itemsize(&self) -> usize {
        self.0.dtype().size()
    }

    /// The bytes of all elements.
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
        ensure!(self.0.ndim() >= 2, Value, "mT: the array has {} axes, but needs 2", self.0.ndim());
        self.swapaxes(-1, -2)
    }

    /// A view of the real parts.
    #[getter]
    fn real(&self) -> Result<Self> {
        Ok(Self(self.0.real()?))
    }

    /// A view of the imaginary parts, or read-only zeros if the array is real.
    #[getter]
    fn imag(&self) -> Result<Self> {
        Ok(self.of_same_kind(self.0.imag()?))
    }

    /// Outer indexing: in `x.oindex[rows, columns]` each list picks along its own axis.
    #[getter]
    fn oindex(this: Py<Self>) -> OuterIndexer {
        OuterIndexer(this)
    }

    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> Result<Self> {
        named("getitem", || key::get(&self.0, key, Style::NumPy))
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result<()> {
        named("setitem", || key::set(&self.0, key, Style::NumPy, value))
    }

    fn __delitem__(&self, key: &Bound<'_, PyAny>) -> Result<()> {
        Err(raddle::error!(Value, "delitem: {key} cannot be deleted, as an array keeps its size")
            .into())
    }

    /// The slices at `indices` along `axis`, or along the flattened array.
    #[pyo3(signature = (indices, axis=None, out=None, mode="raise"))]
    fn take<'py>(
        this: &Bound<'py, Self>,
        indices: &Bound<'_, PyAny>,
        axis: Option<isize>,
        out: Option<Bound<'py, PyAny>>,
        mode: &str,
    ) -> Result<Bound<'py, PyAny>> {
        take::take(this, indices, axis, out, mode)
    }

    /// The coordinates of the elements that are not zero: one array for each axis.
    fn nonzero<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        let axes = compute(py, self.0.size(), || self.0.nonzero())?;
        Ok(PyTuple::new(py, axes.into_iter().map(Self))?)
    }

    /// The elements along one axis: a view if they already lie contiguously in `order`.
    #[pyo3(signature = (order="C"))]
    fn ravel(&self, py: Python<'_>, order: Option<&str>) -> Result<Self> {
        named("ravel", || {
            let order = arguments::order(order, Order::C)?;
            Self::view_result(self.copying(py, |array| array.ravel(order))?.0)
        })
    }

    /// A copy of the elements along one axis.
    #[pyo3(signature = (order="C"))]
    fn flatten(&self, py: Python<'_>, order: Option<&str>) -> Result<Self> {
        named("flatten", || {
            let order = arguments::order(order, Order::C)?;
            self.copying(py, |array| array.flatten(order))
        })
    }

    /// A copy in new memory.
    #[pyo3(signature = (order="C"))]
    fn copy(&self, py: Python<'_>, order: Option<&str>) -> Result<Self> {
        named("copy", || {
            let order = arguments::order(order, Order::C)?;
            self.copying(py, |array| array.copy(order))
        })
    }

    /// The elements cast to `dtype`. A float cast to an integer saturates, and NaN gives 0.
    ///
    /// With `copy=False`, an array that already has this dtype and order is returned as it is.
    #[pyo3(signature = (dtype, order="K", *, copy=true, device=None))]
    fn astype<'py>(
        this: &Bound<'py, Self>,
        dtype: &Bound<'_, PyAny>,
        order: Option<&str>,
        copy: bool,
        device: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("astype", || {
            let cast = creation::convert(this, Some(dtype), device, copy.then_some(true), order)?;
            if !this.get().is_scalar() {
                return Ok(cast);
            }
            Ok(Bound::new(this.py(), Self::result(cast.get().0.clone()))?)
        })
    }

    /// The array in C order with at least one axis, copied only if need be.
    #[pyo3(signature = (dtype=None))]
    fn ascontiguousarray<'py>(
        this: &Bound<'py, Self>,
        dtype: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("ascontiguousarray", || creation::contiguous(this, dtype, "C"))
    }

    /// The array in Fortran order with at least one axis, copied only if need be.
    #[pyo3(signature = (dtype=None))]
    fn asfortranarray<'py>(
        this: &Bound<'py, Self>,
        dtype: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("asfortranarray", || creation::contiguous(this, dtype, "F"))
    }

    /// Sets every element to `value`.
    fn fill(this: &Bound<'_, Self>, value: &Bound<'_, PyAny>) -> Result<()> {
        creation::_fill(this, value)
    }

    /// Whether the address ranges of the two intersect. They may still share no element.
    fn may_share_memory(&self, other: &Bound<'_, PyAny>) -> Result<bool> {
        named("may_share_memory", || {
            Ok(self.0.may_share_memory(ArrayLike::new(other, Some(raddle::Device::Cpu))?.get()))
        })
    }

    /// The array on `device`: itself if it is there already, otherwise a copy.
    #[pyo3(signature = (device, *, stream=None))]
    fn to_device<'py>(
        this: &Bound<'py, Self>,
        device: &Bound<'_, PyAny>,
        stream: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("to_device", || {
            ensure!(stream.is_none(), Value, "each device has one stream, so none can be chosen");
            let device = device::parse(device)?;
            if device == this.get().0.device() {
                return Ok(this.clone());
            }
            Ok(Bound::new(
                this.py(),
                this.get().copying(this.py(), |array| array.to_device(device))?,
            )?)
        })
    }

    fn __len__(&self) -> Result<usize> {
        ensure!(self.0.ndim() > 0, Type, "len: a 0-d array has no axis to measure");
        Ok(self.0.shape()[0])
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        ensure!(this.get().0.ndim() > 0, Type, "iter: a 0-d array has no axis to go along");
        // SAFETY: the call takes a live sequence, and returns a new reference or null.
        Ok(unsafe { Bound::from_owned_ptr_or_err(this.py(), ffi::PySeqIter_New(this.as_ptr()))? })
    }

    fn __str__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        imported!(this.py(), "raddle._formatting", "array_str")?.invoke((this,))
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        imported!(this.py(), "raddle._formatting", "array_repr")?.invoke((this,))
    }

    fn __copy__(&self, py: Python<'_>) -> Result<Self> {
        self.copying(py, |array| array.copy(Order::Keep))
    }

    #[pyo3(signature = (memo, /))]
    fn __deepcopy__(&self, memo: &Bound<'_, PyAny>) -> Result<Self> {
        self.__copy__(memo.py())
    }

    #[pyo3(signature = (protocol, /))]
    fn __reduce_ex__<'py>(this: &Bound<'py, Self>, protocol: i32) -> Result<Bound<'py, PyAny>> {
        let py = this.py();
        if this.get().is_scalar() {
            // It is restored as `array[()]`, so that it can still be a dict's key.
            let arguments = (Self(this.get().0.copy(Order::C)?), PyTuple::empty(py));
            return Ok((imported!(py, "operator", "getitem")?, arguments).into_bound_py_any(py)?);
        }
        Ok(imported!(py, "raddle._pickle", "reduce_array")?.invoke((this, protocol))?)
    }
}
