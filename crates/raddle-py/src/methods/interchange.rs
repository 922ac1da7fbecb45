//! The methods by which other libraries get an array's elements. `crate::interchange` implements the
//! protocols.

use std::ffi::c_int;

use pyo3::exceptions::PyAttributeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use raddle::{DType, Device, ensure};

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::hooks;
use crate::interchange::{buffer, cuda, dlpack};
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;

#[pymethods]
impl PyArray {
    /// A NumPy array that shares this memory, or a copy if the array is on another device.
    fn numpy<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        buffer::to_numpy(this)
    }

    /// The same as `numpy`, under the name that pandas calls.
    fn to_numpy<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        buffer::to_numpy(this)
    }

    /// The tag that makes pandas accept a bool array as a mask, which pandas then reads through
    /// `to_numpy`. Without the tag, `frame.iloc[mask]` reads the bools as the indices 0 and 1.
    #[getter]
    fn _typ(&self) -> PyResult<&'static str> {
        if self.0.dtype() != DType::Bool || self.0.ndim() == 0 {
            return Err(PyAttributeError::new_err("_typ"));
        }
        Ok("npy_extension")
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
        // SAFETY: Python passes a `Py_buffer` for this method to fill.
        let fill = |buffer| unsafe { view.write(buffer) };
        // The protocol requires a null `obj` field if the export fails.
        fill(ffi::Py_buffer::new());
        buffer::export(this, flags).map(fill)
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Argument<'_, 'py>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        let device = this.get().0.device();
        ensure!(
            device == Device::Cpu || copy != Some(false),
            Value,
            "copy=False, but leaving {device} needs a copy"
        );
        let options = PyDict::new(this.py());
        options.set_item("copy", copy)?;
        let arguments = (buffer::to_numpy(this)?, dtype);
        Ok(imported!(this.py(), "numpy", "asarray")?.invoke_with(arguments, Some(&options))?)
    }

    /// The DLPack type and number of the array's device.
    fn __dlpack_device__(&self) -> (i32, i32) {
        dlpack::device_code(self.0.device()).into()
    }

    /// A DLPack capsule with the array's memory, or with a copy.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        dlpack::export(py, self, stream, max_version, dl_device, copy)
    }

    /// Describes the array's memory to other CUDA libraries. Only arrays on a CUDA device have it.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        cuda::export(py, self)
    }

    /// An Arrow column with a fixed-size list for each axis after the first.
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        this: &Bound<'py, Self>,
        requested_schema: Argument<'_, 'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        hooks::export_arrow(this.py(), this, requested_schema)
    }
}
