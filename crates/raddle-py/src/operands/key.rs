//! Parses the key of `x[key]` into the `raddle` crate's `Index` values.
//!
//! A key is one *entry*, or a tuple of entries. An entry is *basic* if it is an int, a slice, `None`
//! or `...`, and *native* if it is basic or a raddle array. Other entries, such as lists and NumPy
//! arrays, are first converted to native entries.

use pyo3::exceptions::PyOverflowError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyEllipsis, PyFloat, PyInt, PySlice, PyTuple};
use raddle::{Array, DType, Index, MAX_AXES, Order, Slice, ensure, error};
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::interchange::import::import;
use crate::interchange::numpy::{is_ndarray, is_numpy_scalar};
use crate::interpreter::exceptions::{Failure, Result, abbreviated};
use crate::interpreter::object_cache::interned;

/// A parsed key.
pub type Indices<'a> = SmallVec<[Index<'a>; 4]>;
type NativeEntries<'py> = SmallVec<[Bound<'py, PyAny>; 4]>;

/// Appends the entries of `key` to `indices`, which the caller owns so that it is never moved.
///
/// If the key needs converting, `converted` receives the native entries, and keeps alive the arrays
/// that `indices` borrows. The most common keys leave it `None`.
#[inline(always)]
pub fn parse<'a, 'py>(
    key: &'a Bound<'py, PyAny>,
    converted: &'a mut Option<NativeEntries<'py>>,
    indices: &mut Indices<'a>,
) -> Result<()> {
    if is_native(key) {
        indices.push(parse_native(key)?);
    } else if !parse_basic_tuple(key, indices)? {
        convert_and_parse(key, converted, indices)?;
    }
    Ok(())
}

/// Parses a short tuple of basic entries. For any other key it returns false, and may leave some of
/// the entries in `indices`.
#[inline(always)]
fn parse_basic_tuple(key: &Bound<'_, PyAny>, indices: &mut Indices<'_>) -> Result<bool> {
    let Ok(tuple) = key.cast_exact::<PyTuple>() else { return Ok(false) };
    for entry in tuple.iter_borrowed() {
        if !is_basic(&entry) || indices.len() == indices.inline_size() {
            return Ok(false);
        }
        indices.push(parse_basic(&entry)?);
    }
    Ok(true)
}

/// The general path of [`parse`].
#[inline(never)]
fn convert_and_parse<'a, 'py>(
    key: &Bound<'py, PyAny>,
    converted: &'a mut Option<NativeEntries<'py>>,
    indices: &mut Indices<'a>,
) -> Result<()> {
    indices.clear();
    for entry in &*converted.insert(native_entries(key)?) {
        indices.push(parse_native(entry)?);
    }
    Ok(())
}

fn native_entries<'py>(key: &Bound<'py, PyAny>) -> Result<NativeEntries<'py>> {
    let mut entries = NativeEntries::new();
    if let Ok(tuple) = key.cast::<PyTuple>() {
        let (len, limit) = (tuple.len(), 2 * MAX_AXES);
        ensure!(len <= limit, Index, "the key has {len} entries; the limit is {limit}");
        for entry in tuple {
            entries.push(if is_native(&entry) { entry } else { to_native(&entry)? });
        }
    } else {
        entries.push(if is_native(key) { key.clone() } else { to_native(key)? });
    }
    Ok(entries)
}

#[inline(always)]
fn is_native(entry: &Bound<'_, PyAny>) -> bool {
    entry.is_exact_instance_of::<PyArray>() || is_basic(entry)
}

#[inline(always)]
fn is_basic(entry: &Bound<'_, PyAny>) -> bool {
    entry.is_exact_instance_of::<PySlice>()
        || entry.is_exact_instance_of::<PyInt>()
        || entry.is_none()
        || entry.is_exact_instance_of::<PyEllipsis>()
}

#[inline(always)]
fn parse_native<'a>(entry: &'a Bound<'_, PyAny>) -> Result<Index<'a>> {
    match entry.cast_exact::<PyArray>() {
        Ok(array) => Ok((&array.get().0).into()),
        Err(_) => parse_basic(entry),
    }
}

#[inline(always)]
fn parse_basic(entry: &Bound<'_, PyAny>) -> Result<Index<'static>> {
    Ok(if entry.is_exact_instance_of::<PySlice>() {
        let (mut start, mut stop, mut step) = (0, 0, 0);
        // SAFETY: `entry` is a slice object, and the three outputs are local variables.
        if unsafe { ffi::PySlice_Unpack(entry.as_ptr(), &mut start, &mut stop, &mut step) } < 0 {
            return Err(PyErr::fetch(entry.py()).into());
        }
        Index::Slice(Slice { start: Some(start), stop: Some(stop), step })
    } else if entry.is_exact_instance_of::<PyInt>() {
        Index::At(integer_index(entry)?)
    } else if entry.is_none() {
        Index::NewAxis
    } else {
        Index::Ellipsis
    })
}

/// Converts any other entry that NumPy accepts to an int or a raddle array.
fn to_native<'py>(object: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let py = object.py();
    if object.is_instance_of::<PyBytes>() || object.is_instance_of::<PyFloat>() {
        return Err(not_an_index(object));
    }
    let is_array = is_ndarray(object)?;
    // SAFETY: `PyIndex_Check` accepts any live object.
    let may_be_integer = unsafe { ffi::PyIndex_Check(object.as_ptr()) } != 0;
    // Having `__index__` is not enough: a one-element tensor has it, as do NumPy's bools before 2.3.
    if may_be_integer
        && !is_array
        && (is_numpy_scalar(object)? || !object.hasattr(interned!(py, "__dlpack__"))?)
        && !object.is_instance_of::<PyBool>()
        && object.extract::<bool>().is_err()
    {
        match object.extract::<isize>() {
            Ok(position) => return Ok(PyInt::new(py, position).into_any()),
            Err(error) if error.is_instance_of::<PyOverflowError>(py) => {
                return Err(beyond_any_axis(object));
            }
            Err(_) => {}
        }
    }
    let mut array = match import(object, None, false) {
        Ok(imported) => imported.array,
        Err(failure) if failure.is_type_error(py) => return Err(not_an_index(object)),
        Err(failure) => return Err(failure),
    };
    if !is_array && array.size() == 0 {
        array = array.astype(DType::Int64, Order::C)?;
    }
    Ok(Bound::new(py, PyArray(array))?.into_any())
}

/// Parses an integer index. An integer that does not fit `isize` is an IndexError.
#[inline]
pub fn integer_index(object: &Bound<'_, PyAny>) -> Result<isize> {
    object.extract().map_err(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(object.py()) {
            true => beyond_any_axis(object),
            false => error.into(),
        }
    })
}

/// Chooses the error to report when a write to `array[key]` has failed with `failure`.
///
/// NumPy reads a 0-d integer array in a key as an int, and so checks its bounds before it looks at
/// the value. If such an index is out of bounds, its error is returned instead of `failure`.
#[cold]
pub fn first_write_error(array: &Array, key: &Bound<'_, PyAny>, failure: Failure) -> Failure {
    let Ok(entries) = native_entries(key) else { return failure };
    let indices = entries.iter().map(|entry| match parse_native(entry)? {
        Index::Array(index) if index.ndim() == 0 && index.dtype().is_integer() => {
            integer_index(entry).map(Index::At)
        }
        other => Ok(other),
    });
    let checked = indices
        .collect::<Result<Vec<_>>>()
        .and_then(|indices| Ok(array.select(&indices).map(drop)?));
    checked.err().unwrap_or(failure)
}

#[cold]
fn beyond_any_axis(index: &Bound<'_, PyAny>) -> Failure {
    error!(
        Index,
        "index {index} is out of bounds for any axis, whose size is at most {}",
        isize::MAX
    )
    .into()
}

#[cold]
fn not_an_index(object: &Bound<'_, PyAny>) -> Failure {
    error!(
        Index,
        "{} is not an index; use integers, slices, ..., None, and arrays or lists of booleans or 64-bit integers", abbreviated(object)
    )
    .into()
}
