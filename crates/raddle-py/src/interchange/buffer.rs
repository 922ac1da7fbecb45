//! Exports an array's memory through Python's buffer protocol, which is also how NumPy gets it.

use std::ffi::{CStr, c_int, c_long};

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;
use raddle::{DType, Device};

use super::numpy::to_ndarray;
use crate::arguments::dtype_object;
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;

/// Returns the dtype's format code, as Python's `struct` module spells it.
fn format(dtype: DType) -> Option<&'static CStr> {
    // NumPy's int64 is C's `long` on every platform where `long` has 64 bits.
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

/// Returns the `Py_buffer` that a consumer requested with `flags`. It owns a reference to the array.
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
    // The Python object never moves or changes, so the buffer can point at the array's own shape
    // and strides.
    if wants(ffi::PyBUF_ND) && array.ndim() > 0 {
        view.shape = array.shape().as_ptr().cast_mut().cast();
    }
    if wants(ffi::PyBUF_STRIDES) && array.ndim() > 0 {
        view.strides = array.strides().as_ptr().cast_mut();
    }
    view.obj = owner.into_ptr();
    Ok(view)
}

/// Returns a NumPy array that shares the memory. A scalar or an array on a GPU is copied first.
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
