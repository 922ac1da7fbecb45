//! Private functions that expose where an array's memory is, for the compatibility layers.

use pyo3::prelude::*;

use crate::array::PyArray;
use crate::interpreter::exceptions::Result;

/// Returns the array's whole buffer as bytes, and the byte offset of the array's first element.
#[pyfunction]
pub fn _whole_buffer(array: &PyArray) -> Result<(PyArray, usize)> {
    Ok(array.0.whole_buffer().map(|(bytes, offset)| (PyArray(bytes), offset))?)
}

/// Returns the address of the first element and 0. On OpenCL, which has no addresses, it returns the
/// buffer's handle and the element's byte offset.
#[pyfunction]
pub fn _address(array: &PyArray) -> Result<(usize, usize)> {
    Ok(array.0.device_address()?)
}
