//! Shares an array's memory through the buffer protocol, and so with NumPy.

use std::ffi::{CStr, c_int, c_long};

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;
use raddle::{DType, Device};

use crate::array::PyArray;
use crate::interchange::numpy::{dtype_object, to_ndarray};
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;

fn format(dtype: DType) -> Option<&'static CStr> {
    // NumPy's int64 is a `long` wherever that has 64 bits.
    let has_wide_long = size_of::<c_long>() == 8;
    Some(match dtype {
        DType::Bool => c"?",
        DType::Int8 => c"b",
        DType::Int16 => c"h",
        DType::Int32 => c"i",
        DType::Int64 if has_wide_long => c"l",
        DType::Int64 => c"q",
        DType::UInt8 => c"B",
        DType::UInt16 => c"H",
        DType::UInt32 => c"I",
        DType::UInt64 if has_wide_long => c"L",
        DType::UInt64 => c"Q",
        DType::Float16 => c"e",
        DType::BFloat16 => return None,
        DType::Float32 => c"f",
        DType::Float64 => c"d",
        DType::Complex64 => c"Zf",
        DType::Complex128 => c"Zd",
    })
}

/// The buffer that a consumer asked for with `flags`, holding a new reference to the array.
pub fn export(owner: Bound<'_, PyArray>, flags: c_int) -> PyResult<ffi::Py_buffer> {
    let array = &owner.get().0;
    let wants = |flag: c_int| flags & flag == flag;
    let refuse = |why: &str| PyBufferError::new_err(format!("buffer: the array {why}"));
    let address = array.host_address().ok_or_else(|| refuse("is not on the CPU"))?;
    let format = format(array.dtype()).ok_or_else(|| refuse("is bfloat16, which has no format"))?;
    let (is_c, is_f) = (array.is_c_contiguous(), array.is_f_contiguous());
    if wants(ffi::PyBUF_WRITABLE) && !array.is_writeable() {
        return Err(refuse("is read-only"));
    }
    if (wants(ffi::PyBUF_C_CONTIGUOUS) || !wants(ffi::PyBUF_STRIDES)) && !is_c
        || wants(ffi::PyBUF_F_CONTIGUOUS) && !is_f
        || wants(ffi::PyBUF_ANY_CONTIGUOUS) && !is_c && !is_f
    {
        return Err(refuse("is not contiguous in the order asked for"));
    }

    let mut view = ffi::Py_buffer::new();
    view.buf = address.cast();
    view.len = array.nbytes() as isize;
    view.itemsize = array.dtype().size() as isize;
    view.readonly = (!array.is_writeable()).into();
    view.ndim = if wants(ffi::PyBUF_ND) { array.ndim() as c_int } else { 1 };
    if wants(ffi::PyBUF_FORMAT) {
        view.format = format.as_ptr().cast_mut();
    }
    // The object never moves or changes, so the consumer may read its own shape and strides.
    if wants(ffi::PyBUF_ND) && array.ndim() > 0 {
        view.shape = array.shape().as_ptr().cast_mut().cast();
    }
    if wants(ffi::PyBUF_STRIDES) && array.ndim() > 0 {
        view.strides = array.strides().as_ptr().cast_mut();
    }
    view.obj = owner.into_ptr();
    Ok(view)
}

/// A NumPy array over the same memory, or over a copy of a scalar or of another device's array.
pub fn to_numpy<'py>(owner: &Bound<'py, PyArray>) -> Result<Bound<'py, PyAny>> {
    let (py, array) = (owner.py(), &owner.get().0);
    if array.device() != Device::Cpu {
        return to_numpy(&Bound::new(py, PyArray(array.to_device(Device::Cpu)?))?);
    }
    if owner.get().is_scalar() {
        return to_numpy(&Bound::new(py, PyArray(array.copy(raddle::Order::C)?))?);
    }
    if array.dtype() == DType::BFloat16 {
        let bits = to_numpy(&Bound::new(py, PyArray(array.view_as(DType::UInt16)?))?)?;
        return Ok(bits.invoke_method("view", (dtype_object(py, DType::BFloat16)?,))?);
    }
    to_ndarray(PyMemoryView::from(owner)?.as_any(), None, false)
}

/// All the bytes of an array's buffer, and the place of its first element among them.
#[pyfunction]
pub fn _whole_buffer(array: &PyArray) -> Result<(PyArray, usize)> {
    Ok(array.0.whole_buffer().map(|(bytes, offset)| (PyArray(bytes), offset))?)
}

/// The address of the first element; on OpenCL, the buffer's handle and an offset into it.
#[pyfunction]
pub fn _address(array: &PyArray) -> Result<(usize, usize)> {
    Ok(array.0.device_address()?)
}
