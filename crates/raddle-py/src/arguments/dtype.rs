//! Converts between NumPy's dtype objects and raddle's `DType`.

use std::ffi::{c_char, c_int};

use pyo3::ffi;
use pyo3::prelude::*;
use raddle::{DType, Kind, ensure, error};

use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::{CachedObject, imported};

/// The leading fields of NumPy 2's `PyArray_Descr`, the C struct of a dtype object.
#[repr(C)]
struct Descriptor {
    head: ffi::PyObject,
    scalar_type: *mut ffi::PyObject,
    kind: u8,
    code: c_char,
    byte_order: u8,
    former_flags: c_char,
    number: c_int,
    flags: u64,
    itemsize: isize,
}

/// NumPy gives type numbers from this one up to the dtypes that other packages register.
const FIRST_USER_DTYPE: c_int = 256;

fn dtype_class(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    imported!(py, "numpy", "dtype")
}

/// Returns the NumPy dtype object for a raddle dtype.
pub fn dtype_object(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyAny>> {
    static OBJECTS: [CachedObject; DType::ALL.len()] = [const { CachedObject::new() }; _];
    OBJECTS[dtype as usize].get_or_make(py, || {
        if dtype == DType::BFloat16 {
            py.import("ml_dtypes")?;
        }
        dtype_class(py)?.invoke((dtype.name(),))
    })
}

/// Parses anything that `numpy.dtype` accepts. Returns the dtype, and whether it is byte-swapped.
pub fn parse_dtype(spec: &Bound<'_, PyAny>) -> Result<(DType, bool)> {
    // SAFETY: `numpy.dtype` returns a dtype object.
    unsafe { read_descriptor(&dtype_class(spec.py())?.invoke((spec,))?) }
}

/// Parses the dtype that a caller wants an array to have. A byte-swapped dtype is an error.
pub fn requested_dtype(spec: &Bound<'_, PyAny>) -> Result<DType> {
    let (dtype, is_swapped) = parse_dtype(spec)?;
    ensure!(
        !is_swapped,
        Type,
        "dtype {spec} is byte-swapped, but arrays have the machine's byte order; ask for {dtype}, or convert x.numpy()"
    );
    Ok(dtype)
}

/// Parses an optional `dtype=` argument.
pub fn dtype(spec: Option<&Bound<'_, PyAny>>) -> Result<Option<DType>> {
    spec.map(requested_dtype).transpose()
}

/// Reads a NumPy dtype object. Returns the dtype, and whether it is byte-swapped.
///
/// # Safety
/// `object` must be a NumPy dtype object.
pub unsafe fn read_descriptor(object: &Bound<'_, PyAny>) -> Result<(DType, bool)> {
    // SAFETY: the caller guarantees the type, and the reference keeps the object alive.
    let descriptor = unsafe { &*object.as_ptr().cast::<Descriptor>() };
    let kind = match descriptor.kind {
        b'b' => Some(Kind::Bool),
        b'u' => Some(Kind::Unsigned),
        b'i' => Some(Kind::Signed),
        b'f' => Some(Kind::Float),
        b'c' => Some(Kind::Complex),
        _ => None,
    };
    let dtype = if descriptor.number < FIRST_USER_DTYPE {
        kind.and_then(|kind| DType::of(kind, descriptor.itemsize as usize))
    } else {
        let bfloat16 = dtype_object(object.py(), DType::BFloat16)?.getattr("type")?;
        (descriptor.scalar_type == bfloat16.as_ptr()).then_some(DType::BFloat16)
    };
    let Some(dtype) = dtype else {
        let name = object.invoke_method("__str__", ())?;
        return Err(error!(Type, "dtype {name} is not supported; raddle has bool, integers and floats of up to 64 bits, and complex numbers of up to 128").into());
    };
    let foreign_order = if cfg!(target_endian = "little") { b'>' } else { b'<' };
    Ok((dtype, descriptor.byte_order == foreign_order))
}
