//! The `Array` class. The hot calls are native slots, with no Python in between.

use std::ffi::c_int;

use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyDict, PyFloat, PyInt, PyTuple};
use pyo3::{IntoPyObjectExt, ffi};
use raddle::{Array, Order, Scalar, ensure};

use crate::arguments::Argument;
use crate::device::PyDevice;
use crate::errors::{Result, named};
use crate::flags::Flags;

use crate::gil::compute;
use crate::key::{self, OuterIndexer, Style};
use crate::operand::ArrayLike;
use crate::{arguments, buffer, create, device, numpy, take};

/// Elements of one dtype on one device, with a shape and strides. `asarray` makes one.
#[pyclass(name = "Array", module = "raddle", frozen, sequence, weakref)]
pub struct PyArray(pub Array);

/// The number in a 0-d array.
pub fn only_element(array: &Array) -> Result<Scalar> {
    ensure!(
        array.ndim() == 0,
        Type,
        "only a 0-d array is a number, but this has {} axes",
        array.ndim()
    );
    Ok(array.item()?.to_scalar())
}

fn to_python(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
    match scalar {
        Scalar::Bool(value) => value.into_bound_py_any(py),
        Scalar::Int(value) => match i64::try_from(value) {
            Ok(value) => value.into_bound_py_any(py),
            Err(_) => value.into_bound_py_any(py),
        },
        Scalar::Float(value) | Scalar::HugeInt(value) => value.into_bound_py_any(py),
        Scalar::Complex(value) => Ok(PyComplex::from_doubles(py, value.re, value.im).into_any()),
    }
}

impl PyArray {
    /// Calls a Python type or function on the number in a 0-d array.
    fn convert_number<'py>(
        &self,
        name: &'static str,
        to: &Bound<'py, PyAny>,
    ) -> Result<Bound<'py, PyAny>> {
        named(name, || Ok(to.call1((to_python(to.py(), only_element(&self.0)?)?,))?))
    }

    /// Runs something that may copy the whole array.
    fn copying(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Array) -> raddle::Result<Array> + Send,
    ) -> Result<Self> {
        Ok(Self(compute(py, self.0.size(), || work(&self.0))?))
    }
}

#[pymethods]
impl PyArray {
    #[classattr]
    const __hash__: Option<Py<PyAny>> = None;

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
    fn transposed(&self) -> Self {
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
        Ok(Self(self.0.imag()?))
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

    /// The elements under another shape: a view if possible. One length may be -1.
    #[pyo3(signature = (*shape, order="C", copy=None))]
    fn reshape(
        &self,
        shape: &Bound<'_, PyTuple>,
        order: Option<&str>,
        copy: Option<bool>,
    ) -> Result<Self> {
        named("reshape", || {
            ensure!(!shape.is_empty(), Type, "a shape is needed; () gives a 0-d array");
            let (lens, order) =
                (arguments::spread_integers(shape)?, arguments::order(order, Order::C)?);
            let is_free = self.0.is_c_contiguous() && order == Order::C && copy != Some(true);
            let cost = if is_free { 0 } else { self.0.size() };
            Ok(Self(compute(shape.py(), cost, || self.0.reshape_with(&lens, order, copy))?))
        })
    }

    /// A view with the axes in this order, or reversed.
    #[pyo3(signature = (*axes))]
    fn transpose(&self, axes: &Bound<'_, PyTuple>) -> Result<Self> {
        if axes.is_empty() || axes.len() == 1 && axes.get_item(0)?.is_none() {
            return Ok(self.transposed());
        }
        named("transpose", || Ok(Self(self.0.transpose(&arguments::spread_integers(axes)?)?)))
    }

    /// A view with two axes exchanged.
    fn swapaxes(&self, axis1: isize, axis2: isize) -> Result<Self> {
        Ok(Self(self.0.swap_axes(axis1, axis2)?))
    }

    /// The same bytes as another dtype. A change of size rescales the last axis.
    #[pyo3(signature = (dtype=None))]
    fn view(&self, dtype: Argument<'_, '_>) -> Result<Self> {
        let Some(spec) = dtype else { return Ok(Self(self.0.clone())) };
        named("view", || Ok(Self(self.0.view_as(arguments::native_dtype(spec)?)?)))
    }

    /// A view without these axes of length one, or without all such axes.
    #[pyo3(signature = (axis=None))]
    fn squeeze(&self, axis: Argument<'_, '_>) -> Result<Self> {
        named("squeeze", || {
            let axes = arguments::optional_integers(axis)?;
            // With a bare 0 or -1, NumPy lets a 0-d array pass for a 1-d one.
            let is_bare = axis.is_some_and(|axis| !axis.is_instance_of::<PyTuple>());
            let is_excused =
                is_bare && self.0.ndim() == 0 && matches!(axes.as_deref(), Some([0 | -1]));
            Ok(Self(self.0.squeeze(axes.as_deref().filter(|_| !is_excused))?))
        })
    }

    /// A view with axes of length one at these places in the result.
    fn expand_dims(&self, axis: &Bound<'_, PyAny>) -> Result<Self> {
        named("expand_dims", || Ok(Self(self.0.expand_dims(&arguments::integers(axis)?)?)))
    }

    /// A view with these axes, or all, running backwards.
    #[pyo3(signature = (axis=None))]
    fn flip(&self, axis: Argument<'_, '_>) -> Result<Self> {
        named("flip", || Ok(Self(self.0.flip(arguments::optional_integers(axis)?.as_deref())?)))
    }

    /// A read-only view that repeats the elements to fill `shape`.
    fn broadcast_to(&self, shape: &Bound<'_, PyAny>) -> Result<Self> {
        named("broadcast_to", || Ok(Self(self.0.broadcast_to(&arguments::shape(shape)?)?)))
    }

    /// A view with any shape and strides, in bytes, that stay inside the array's buffer.
    #[pyo3(signature = (shape=None, strides=None, *, writeable=true))]
    fn as_strided(
        &self,
        shape: Argument<'_, '_>,
        strides: Argument<'_, '_>,
        writeable: bool,
    ) -> Result<Self> {
        named("as_strided", || {
            let shape = shape.map_or(Ok(self.0.shape().into()), arguments::shape)?;
            let view = match arguments::optional_integers(strides)? {
                Some(strides) => self.0.as_strided(&shape, &strides)?,
                None if self.0.is_c_contiguous() => self.0.as_packed(&shape)?,
                None => self.0.as_strided(&shape, self.0.strides())?,
            };
            view.set_writeable(writeable && self.0.is_writeable())?;
            Ok(Self(view))
        })
    }

    /// The elements along one axis: a view if they already lie contiguously in `order`.
    #[pyo3(signature = (order="C"))]
    fn ravel(&self, py: Python<'_>, order: Option<&str>) -> Result<Self> {
        named("ravel", || {
            let order = arguments::order(order, Order::C)?;
            self.copying(py, |array| array.ravel(order))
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
            arguments::native_dtype(dtype)?;
            create::convert(this, Some(dtype), device, copy.then_some(true), order)
        })
    }

    /// The array in C order with at least one axis, copied only if need be.
    #[pyo3(signature = (dtype=None))]
    fn ascontiguousarray<'py>(
        this: &Bound<'py, Self>,
        dtype: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("ascontiguousarray", || create::contiguous(this, dtype, "C"))
    }

    /// The array in Fortran order with at least one axis, copied only if need be.
    #[pyo3(signature = (dtype=None))]
    fn asfortranarray<'py>(
        this: &Bound<'py, Self>,
        dtype: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("asfortranarray", || create::contiguous(this, dtype, "F"))
    }

    /// Sets every element to `value`.
    fn fill(this: &Bound<'_, Self>, value: &Bound<'_, PyAny>) -> Result<()> {
        create::_fill(this, value)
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

    /// A NumPy array that shares this memory, or a copy from another device.
    fn numpy<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        buffer::to_numpy(this)
    }

    /// The only element as a Python number, or the one at a flat position or at coordinates.
    #[pyo3(signature = (*position))]
    fn item<'py>(&self, position: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
        named("item", || {
            let item = match &arguments::spread_integers(position)?[..] {
                [] => self.0.item()?,
                coordinates => self.0.item_at(coordinates)?,
            };
            Ok(to_python(position.py(), item.to_scalar())?)
        })
    }

    /// The elements as nested lists of Python numbers.
    fn tolist<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        Ok(buffer::to_numpy(this)?.call_method0("tolist")?)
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

    fn __bool__(&self) -> Result<bool> {
        let size = self.0.size();
        ensure!(
            size == 1,
            Value,
            "bool: the truth of {size} elements is ambiguous; it needs exactly 1"
        );
        Ok(self.0.item()?.get())
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.convert_number("int", &py.get_type::<PyInt>())
    }

    fn __float__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.convert_number("float", &py.get_type::<PyFloat>())
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.convert_number("complex", &py.get_type::<PyComplex>())
    }

    fn __index__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        ensure!(
            self.0.dtype().is_integer(),
            Type,
            "index: it needs an integer, not {}",
            self.0.dtype()
        );
        self.convert_number("index", &py.get_type::<PyInt>())
    }

    #[pyo3(signature = (ndigits=None))]
    fn __round__<'py>(
        &self,
        py: Python<'py>,
        ndigits: Argument<'_, 'py>,
    ) -> Result<Bound<'py, PyAny>> {
        named("round", || {
            let number = to_python(py, only_element(&self.0)?)?;
            Ok(py.import("builtins")?.call_method1("round", (number, ndigits))?)
        })
    }

    fn __format__<'py>(this: &Bound<'py, Self>, spec: &str) -> Result<Bound<'py, PyAny>> {
        if spec.is_empty() && this.get().0.ndim() > 0 {
            return Ok(this.str()?.into_any());
        }
        named("format", || {
            Ok(to_python(this.py(), only_element(&this.get().0)?)?
                .call_method1("__format__", (spec,))?)
        })
    }

    fn __str__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("raddle._formatting")?.call_method1("array_str", (this,))
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("raddle._formatting")?.call_method1("array_repr", (this,))
    }

    fn __copy__(&self, py: Python<'_>) -> Result<Self> {
        self.copying(py, |array| array.copy(Order::Keep))
    }

    #[pyo3(signature = (memo, /))]
    fn __deepcopy__(&self, memo: &Bound<'_, PyAny>) -> Result<Self> {
        self.__copy__(memo.py())
    }

    #[pyo3(signature = (protocol, /))]
    fn __reduce_ex__<'py>(this: &Bound<'py, Self>, protocol: i32) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("raddle._pickle")?.call_method1("reduce_array", (this, protocol))
    }

    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        // SAFETY: Python passes a buffer for us to fill; on failure its object must be null.
        let fill = |buffer| unsafe { view.write(buffer) };
        fill(ffi::Py_buffer::new());
        buffer::export(this, flags).map(fill)
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Argument<'_, 'py>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        let shares = this.get().0.device() == raddle::Device::Cpu;
        ensure!(
            shares || copy != Some(false),
            Value,
            "copy=False, but leaving {} needs a copy",
            this.get().0.device()
        );
        let options = PyDict::new(this.py());
        options.set_item("copy", copy)?;
        let arguments = (buffer::to_numpy(this)?, dtype);
        Ok(this.py().import("numpy")?.call_method("asarray", arguments, Some(&options))?)
    }

    #[pyo3(signature = (ufunc, method, /, *inputs, **options))]
    fn __array_ufunc__<'py>(
        &self,
        ufunc: &Bound<'py, PyAny>,
        method: &str,
        inputs: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let dispatch = ufunc.py().import("raddle._numpy_dispatch")?;
        dispatch.call_method("array_ufunc", (ufunc, method, inputs), options)
    }

    fn __trunc__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.__int__(py)
    }

    /// The module `raddle`, which follows the array API standard.
    #[pyo3(signature = (*, api_version=None))]
    fn __array_namespace__<'py>(
        &self,
        py: Python<'py>,
        api_version: Option<&str>,
    ) -> Result<Bound<'py, PyModule>> {
        const VERSIONS: [&str; 5] = ["2021.12", "2022.12", "2023.12", "2024.12", "2025.12"];
        let version = api_version.unwrap_or(VERSIONS[0]);
        ensure!(
            VERSIONS.contains(&version),
            Value,
            "__array_namespace__: {version:?} is not one of {}",
            VERSIONS.join(", ")
        );
        Ok(py.import("raddle")?)
    }
}
