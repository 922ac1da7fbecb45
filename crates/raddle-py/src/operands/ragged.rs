//! `Ragged` operands of elementwise functions. Python aligns their rows, then calls the function
//! again with dense arrays.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{BoundObject, IntoPyObject};

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::hooks;
use crate::interpreter::exceptions::Result;

/// Returns whether any of the objects is a `raddle.Ragged`.
#[inline]
pub fn any_ragged(objects: &[&Bound<'_, PyAny>]) -> PyResult<bool> {
    for object in objects.iter().filter(|object| !object.is_exact_instance_of::<PyArray>()) {
        if object.is_exact_instance(hooks::ragged_class(object.py())?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns whether any of the objects is a `raddle.Ragged` or a `raddle.Records`.
pub fn any_composite(objects: &[Bound<'_, PyAny>]) -> PyResult<bool> {
    for object in objects.iter().filter(|object| !object.is_exact_instance_of::<PyArray>()) {
        if object.get_type().is_subclass(hooks::composite_class(object.py())?)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Applies an elementwise function to the rows of the `Ragged` operands, and returns a `Ragged`.
pub fn map_ragged<'py>(
    function: &Bound<'py, PyAny>,
    operands: impl IntoPyObject<'py, Target = PyTuple>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    let py = function.py();
    let operands = operands.into_pyobject(py).map_err(Into::<PyErr>::into)?.into_bound();
    Ok(hooks::map_ragged(py, function, operands, out)?)
}
