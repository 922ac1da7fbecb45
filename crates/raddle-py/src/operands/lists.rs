//! Converts lists and iterators where NumPy's parsing is not enough: integers that must stay exact,
//! and lengths or ids that come from an iterator.

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyTuple};
use raddle::{Array, Device, ensure};

use super::array_like::{ArrayLike, ArrayOrNumber, number};
use crate::arguments::is_untyped;
use crate::array::PyArray;
use crate::hooks;
use crate::interchange::import::is_number_or_array;
use crate::interpreter::exceptions::Result;

/// Collects an iterator or a dict's values into a list, and a set too if `is_unordered`. Any other
/// object is returned as it is.
pub fn collect<'py>(object: &Bound<'py, PyAny>, is_unordered: bool) -> PyResult<Bound<'py, PyAny>> {
    if is_number_or_array(object)? {
        return Ok(object.clone());
    }
    hooks::collect_to_list(object.py(), object, is_unordered)
}

/// Like [`ArrayLike::new`], but a list of integers always gives an integer array. NumPy would
/// promote a mix of signed and unsigned 64-bit integers to floats.
pub fn keeping_integers<'a>(
    object: &'a Bound<'_, PyAny>,
    device: Option<Device>,
) -> Result<ArrayLike<'a>> {
    let array = ArrayLike::new(object, device)?;
    if array.get().dtype().is_integer() || !is_untyped(object)? {
        return Ok(array);
    }
    let integers = hooks::integer_array(object.py(), object)?;
    if integers.is_none() {
        return Ok(array);
    }
    let integers = ArrayLike::new(&integers, Some(array.get().device()))?;
    Ok(ArrayLike::Converted(Box::new(integers.get().clone())))
}

/// Like [`ArrayLike::index`], but reads a list as [`keeping_integers`] does.
pub fn index_keeping_integers<'a>(object: &'a Bound<'_, PyAny>) -> Result<ArrayLike<'a>> {
    if !object.is_exact_instance_of::<PyArray>() && is_untyped(object)? {
        return keeping_integers(object, Some(Device::Cpu));
    }
    ArrayLike::index(object)
}

/// Converts the lengths, offsets or ids of segments, which may come from an iterator. `name` is the
/// argument's name, for error messages.
pub fn segment_integers(name: &str, object: &Bound<'_, PyAny>) -> Result<Array> {
    let object = collect(object, false)?;
    let array = keeping_integers(&object, None).map(|array| array.get().clone());
    if array.is_err() && is_untyped(&object)? {
        // If the cause is an integer that is too large, report that integer and its position.
        for (position, item) in object.try_iter().into_iter().flatten().enumerate() {
            let item = item?;
            let fits = !item.is_instance_of::<PyInt>() || item.extract::<i64>().is_ok();
            ensure!(fits, Value, "{name}[{position}] is {item}, outside 0 to {}", i64::MAX);
        }
    }
    array
}

/// Converts the value for empty groups or for padding. The value is not cast to the result's dtype
/// here, so that the `raddle` crate can check its range.
pub fn fill_value<'a>(object: &'a Bound<'_, PyAny>, device: Device) -> Result<ArrayOrNumber<'a>> {
    if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        return keeping_integers(object, Some(device)).map(ArrayOrNumber::Array);
    }
    match ArrayOrNumber::new(object, Some(device))? {
        ArrayOrNumber::Array(array) if array.get().ndim() == 0 => {
            number(object).map(ArrayOrNumber::Number)
        }
        other => Ok(other),
    }
}
