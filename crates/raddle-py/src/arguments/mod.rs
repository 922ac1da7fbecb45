//! Shapes, axes, dtypes and options, as Python users write them.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{DType, IndexMode, MAX_AXES, ensure, error};
use smallvec::SmallVec;

use crate::interpreter::exceptions::{Failure, Result};

/// An argument that may be left out or `None`.
pub type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;
pub type Integers = SmallVec<[isize; 4]>;

pub fn integer(object: &Bound<'_, PyAny>) -> Result<isize> {
    object.extract().map_err(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(object.py()) {
            true => error!(Value, "{object} is beyond the limit of {}", isize::MAX).into(),
            false => Failure::from(error),
        }
    })
}

/// One integer, or one for each of several axes.
pub fn integers(object: &Bound<'_, PyAny>) -> Result<Integers> {
    // A failed attempt to iterate costs more than a small call does.
    let items = if object.is_exact_instance_of::<pyo3::types::PyInt>() {
        None
    } else {
        object.try_iter().ok()
    };
    let Some(items) = items else { return Ok(Integers::from_elem(integer(object)?, 1)) };
    let all = items.take(MAX_AXES + 1).map(|item| integer(&item?)).collect::<Result<Integers>>()?;
    ensure!(all.len() <= MAX_AXES, Value, "more axes were given than the limit of {MAX_AXES}");
    Ok(all)
}

pub fn optional_integers(object: Option<&Bound<'_, PyAny>>) -> Result<Option<Integers>> {
    object.map(integers).transpose()
}

/// Integers given as `f(2, 3)` or as `f((2, 3))`.
pub fn spread_integers(arguments: &Bound<'_, PyTuple>) -> Result<Integers> {
    if arguments.len() == 1 { integers(&arguments.get_item(0)?) } else { integers(arguments) }
}

pub fn shape(object: &Bound<'_, PyAny>) -> Result<SmallVec<[usize; 4]>> {
    let length = |len: isize| {
        usize::try_from(len)
            .map_err(|_| error!(Value, "shape {object} has a length below 0").into())
    };
    integers(object)?.into_iter().map(length).collect()
}

/// The strides of C order, for a shape that another library gave and that may be too large.
pub fn packed_strides(shape: &[usize], dtype: DType) -> Integers {
    let after = |axis: usize| shape[axis + 1..].iter().map(|&len| len as isize);
    (0..shape.len())
        .map(|axis| after(axis).fold(dtype.size() as isize, isize::saturating_mul))
        .collect()
}

pub fn dtype(spec: Option<&Bound<'_, PyAny>>) -> Result<Option<DType>> {
    spec.map(crate::interchange::numpy::requested_dtype).transpose()
}

pub fn index_mode(name: &str) -> Result<IndexMode> {
    match name {
        "raise" => Ok(IndexMode::Raise),
        "wrap" => Ok(IndexMode::Wrap),
        "clip" => Ok(IndexMode::Clip),
        _ => {
            Err(error!(Value, "mode must be \"raise\", \"wrap\" or \"clip\", not {name:?}").into())
        }
    }
}

/// An order's letter, or `default` for `None`.
pub fn order(letter: Option<&str>, default: raddle::Order) -> Result<raddle::Order> {
    Ok(letter.map_or(Ok(default), str::parse)?)
}

/// An integer, or the nearest that fits.
pub fn saturated(object: &Bound<'_, PyAny>) -> PyResult<isize> {
    // SAFETY: the object is live, and without an exception to raise the call clamps.
    let value = unsafe { pyo3::ffi::PyNumber_AsSsize_t(object.as_ptr(), std::ptr::null_mut()) };
    PyErr::take(object.py()).map_or(Ok(value), Err)
}
