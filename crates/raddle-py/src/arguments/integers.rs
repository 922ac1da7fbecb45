//! Parses integers, and the sequences of integers that give shapes, strides and axes.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyTuple};
use raddle::{MAX_AXES, ensure, error};
use smallvec::SmallVec;

use crate::interpreter::exceptions::{Failure, Result};

pub type Integers = SmallVec<[isize; 4]>;

/// Parses one integer. An integer that does not fit `isize` is a ValueError.
pub fn integer(object: &Bound<'_, PyAny>) -> Result<isize> {
    object.extract().map_err(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(object.py()) {
            true => error!(Value, "{object} is beyond the limit of {}", isize::MAX).into(),
            false => Failure::from(error),
        }
    })
}

/// Parses one integer, or an iterable with an integer for each of several axes.
pub fn integers(object: &Bound<'_, PyAny>) -> Result<Integers> {
    // Test for an int first: the exception from iterating over one costs more than a small call.
    let items = if object.is_exact_instance_of::<PyInt>() { None } else { object.try_iter().ok() };
    let Some(items) = items else { return Ok(Integers::from_elem(integer(object)?, 1)) };
    let all = items.take(MAX_AXES + 1).map(|item| integer(&item?)).collect::<Result<Integers>>()?;
    ensure!(all.len() <= MAX_AXES, Value, "more axes were given than the limit of {MAX_AXES}");
    Ok(all)
}

pub fn optional_integers(object: Option<&Bound<'_, PyAny>>) -> Result<Option<Integers>> {
    object.map(integers).transpose()
}

/// Parses `*args` for a function that accepts both `f(2, 3)` and `f((2, 3))`.
pub fn variadic_integers(arguments: &Bound<'_, PyTuple>) -> Result<Integers> {
    if arguments.len() == 1 { integers(&arguments.get_item(0)?) } else { integers(arguments) }
}

pub fn shape(object: &Bound<'_, PyAny>) -> Result<SmallVec<[usize; 4]>> {
    let length = |len: isize| {
        usize::try_from(len)
            .map_err(|_| error!(Value, "shape {object} has a length below 0").into())
    };
    integers(object)?.into_iter().map(length).collect()
}

/// Parses an integer of any size, and clamps it to the range of `isize`.
pub fn saturated(object: &Bound<'_, PyAny>) -> PyResult<isize> {
    // SAFETY: `object` is live. A null exception class is allowed, and makes the function clamp.
    let value = unsafe { pyo3::ffi::PyNumber_AsSsize_t(object.as_ptr(), std::ptr::null_mut()) };
    PyErr::take(object.py()).map_or(Ok(value), Err)
}
