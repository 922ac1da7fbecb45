//! The ways out to NumPy, to buffers, and to code for the array API standard.

use std::ffi::c_int;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use raddle::ensure;

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::interchange::buffer;
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;

#[pymethods]
impl PyArray {
    /// A NumPy array that shares this memory, or a copy from another device.
    fn numpy<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        buffer::to_numpy(this)
    }

    /// The elements as nested lists of Python numbers.
    fn tolist<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        Ok(buffer::to_numpy(this)?.invoke_method("tolist", ())?)
    }

    /// # Safety
    /// `view` must point to a `Py_buffer` that may be overwritten.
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
        Ok(imported!(this.py(), "numpy", "asarray")?.invoke_with(arguments, Some(&options))?)
    }

    #[pyo3(signature = (ufunc, method, /, *inputs, **options))]
    fn __array_ufunc__<'py>(
        &self,
        ufunc: &Bound<'py, PyAny>,
        method: &str,
        inputs: &Bound<'py, PyTuple>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let dispatch = imported!(ufunc.py(), "raddle._numpy_dispatch", "array_ufunc")?;
        dispatch.invoke_with((ufunc, method, inputs), options)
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
