//! Python's lists and iterators as operands.

use pyo3::ffi::PyTypeObject;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyTuple};
use raddle::{Array, Device, MAX_AXES, ensure};

use crate::array::PyArray;
use crate::interchange::numpy::is_numpy_scalar;
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;
use crate::operands::array_like::{ArrayLike, Value, is_untyped, number};

/// Whether nested lists hold anything but numbers and plain arrays. NumPy would read such an item
/// without its mask or its nulls.
pub fn has_foreign_items(nested: &Bound<'_, PyAny>) -> PyResult<bool> {
    let mut scan = Scan { plain_type: std::ptr::null_mut(), found: false };
    scan.visit(nested, 0)?;
    Ok(scan.found)
}

struct Scan {
    /// The type of the last plain item. The next item usually has it too.
    plain_type: *mut PyTypeObject,
    found: bool,
}

impl Scan {
    /// Returns whether to go on: not after a find, nor past the depth that NumPy refuses anyway.
    fn visit(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> PyResult<bool> {
        if let Ok(list) = object.cast::<PyList>() {
            return self.visit_all(list.iter(), depth);
        }
        if let Ok(tuple) = object.cast::<PyTuple>() {
            return self.visit_all(tuple.iter(), depth);
        }
        self.found = !is_plain(object)?;
        self.plain_type = object.get_type_ptr();
        Ok(!self.found)
    }

    fn visit_all<'py>(
        &mut self,
        items: impl Iterator<Item = Bound<'py, PyAny>>,
        depth: usize,
    ) -> PyResult<bool> {
        for item in items {
            let is_known = item.get_type_ptr() == self.plain_type;
            if !is_known && (depth == MAX_AXES || !self.visit(&item, depth + 1)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_plain(item: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(item.is_exact_instance_of::<PyFloat>()
        || item.is_exact_instance_of::<PyInt>()
        || item.is_exact_instance_of::<PyBool>()
        || item.is_exact_instance_of::<PyComplex>()
        || item.is_exact_instance_of::<PyArray>()
        || item.is_exact_instance(imported!(item.py(), "numpy", "ndarray")?)
        || is_numpy_scalar(item)?)
}

/// The items of an iterator or a dict's view as a list, and those of a set if `is_unordered`.
/// Anything else is returned as it is.
pub fn listed<'py>(object: &Bound<'py, PyAny>, is_unordered: bool) -> PyResult<Bound<'py, PyAny>> {
    if is_plain(object)? {
        return Ok(object.clone());
    }
    imported!(object.py(), "raddle._lists", "listed")?.invoke((object, is_unordered))
}

/// An array of anything array-like. A list of integers stays integers, where NumPy would promote a
/// mix of signed and unsigned ones to floats.
pub fn exact<'a>(object: &'a Bound<'_, PyAny>, device: Option<Device>) -> Result<ArrayLike<'a>> {
    let array = ArrayLike::new(object, device)?;
    if array.get().dtype().is_integer() || !is_untyped(object)? {
        return Ok(array);
    }
    let integers = imported!(object.py(), "raddle._lists", "as_integers")?.invoke((object,))?;
    if integers.is_none() {
        return Ok(array);
    }
    let integers = ArrayLike::new(&integers, Some(array.get().device()))?;
    Ok(ArrayLike::Converted(Box::new(integers.get().clone())))
}

/// Lengths, offsets or ids, which may come from an iterator. `name` is the argument's.
pub fn counts(name: &str, object: &Bound<'_, PyAny>) -> Result<Array> {
    let object = listed(object, false)?;
    let array = exact(&object, None).map(|array| array.get().clone());
    if array.is_err() && is_untyped(&object)? {
        // Name the integer that is too large for any dtype.
        for (position, item) in object.try_iter().into_iter().flatten().enumerate() {
            let item = item?;
            let fits = !item.is_instance_of::<PyInt>() || item.extract::<i64>().is_ok();
            ensure!(fits, Value, "{name}[{position}] is {item}, outside 0 to {}", i64::MAX);
        }
    }
    array
}

/// A value for empty groups or padding. It keeps its own dtype, so that its range can be checked.
pub fn fill_value<'a>(object: &'a Bound<'_, PyAny>, device: Device) -> Result<Value<'a>> {
    if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
        return exact(object, Some(device)).map(Value::Array);
    }
    match Value::new(object, Some(device))? {
        Value::Array(array) if array.get().ndim() == 0 => number(object).map(Value::Scalar),
        other => Ok(other),
    }
}
