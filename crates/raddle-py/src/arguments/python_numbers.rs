//! Converts between Python's built-in numbers and raddle's `Scalar`.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyRange, PyTuple};
use raddle::{Array, Complex64, Scalar, ensure};

use crate::interpreter::exceptions::Result;

/// Returns the value of a built-in `float`, `int`, `bool` or `complex`, and `None` for any other
/// object. Subclasses, such as NumPy's `float64`, give `None` because they have a dtype.
#[inline]
pub fn python_number(object: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    Ok(Some(if object.is_exact_instance_of::<PyFloat>() {
        Scalar::Float(object.extract()?)
    } else if object.is_exact_instance_of::<PyInt>() {
        match object.extract::<i64>().map(i128::from).or_else(|_| object.extract()) {
            Ok(value) => Scalar::Int(value),
            Err(_) => Scalar::HugeInt(object.extract()?),
        }
    } else if object.is_exact_instance_of::<PyBool>() {
        Scalar::Bool(object.extract()?)
    } else if object.is_exact_instance_of::<PyComplex>() {
        let complex = object.cast::<PyComplex>()?;
        Scalar::Complex(Complex64::new(complex.real(), complex.imag()))
    } else {
        return Ok(None);
    }))
}

pub fn to_python_number(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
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

/// Returns whether `object` is a list, a tuple, a range or a built-in number. These have no dtype
/// of their own, so their numbers can be read directly into any dtype.
pub fn is_untyped(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyRange>()
        || python_number(object)?.is_some())
}

/// Returns the number in a 0-d array. Any other array is a TypeError.
pub fn only_element(array: &Array) -> Result<Scalar> {
    ensure!(
        array.ndim() == 0,
        Type,
        "only a 0-d array is a number, but this has {} axes",
        array.ndim()
    );
    Ok(array.item()?.to_scalar())
}
