//! Makes an array of any Python object, by choosing among DLPack, the CUDA array interface, Arrow
//! and NumPy. NumPy parses lists and buffers for us.

use pyo3::ffi::PyTypeObject;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyMemoryView, PyTuple};
use raddle::{DType, ErrorKind, MAX_AXES, error};

use super::dlpack::Copying;
use super::numpy::{Imported, is_exact_ndarray, is_ndarray, is_numpy_scalar, to_ndarray};
use super::{cuda, dlpack};
use crate::arguments::{dtype_object, is_untyped};
use crate::array::PyArray;
use crate::hooks;
use crate::interpreter::exceptions::{Failure, Result, abbreviated};
use crate::interpreter::object_cache::interned;

/// How to treat the nulls in a pandas or Arrow column.
#[derive(Clone, Copy, PartialEq)]
pub enum Nulls {
    /// Any null is a ValueError.
    Refused,
    /// A null in a column of floats becomes NaN, and any other null is a ValueError.
    NanAmongFloats,
}

/// Imports any array-like object, and refuses nulls.
///
/// Numbers that have no dtype, or one that raddle lacks, are read directly as `dtype`. Other numbers
/// keep their own dtype. With `must_share`, an object that would have to be copied is an error.
pub fn import<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    must_share: bool,
) -> Result<Imported<'py>> {
    import_with(object, dtype, must_share, Nulls::Refused)
}

/// Like [`import`], but the caller chooses how nulls are treated.
pub fn import_with<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    must_share: bool,
    nulls: Nulls,
) -> Result<Imported<'py>> {
    let py = object.py();
    if is_exact_ndarray(object)? {
        return import_through_numpy(object, dtype, must_share, false);
    }
    // Objects that may hold missing values are checked in Python before NumPy reads them.
    let unwrap = || {
        let dtype = dtype.map(|dtype| dtype_object(py, dtype)).transpose()?;
        hooks::unwrap_foreign(py, object, dtype, must_share, nulls == Nulls::NanAmongFloats)
    };
    if is_untyped(object)? {
        let unwrapped = if has_foreign_items(object)? { &unwrap()? } else { object };
        return import_through_numpy(unwrapped, dtype, must_share, true);
    }
    if is_numpy_scalar(object)? {
        return import_through_numpy(object, dtype, must_share, false);
    }
    let mut dlpack_failure = None;
    if !is_ndarray(object)? && object.hasattr(interned!(py, "__dlpack__"))? {
        // If DLPack fails, an object with `__array__` may still be readable through Arrow or NumPy.
        match dlpack::import(object, if must_share { Copying::Never } else { Copying::IfNeeded }) {
            Ok(array) => return Ok(Imported::shared(array)),
            Err(failure) if !object.hasattr(interned!(py, "__array__"))? => return Err(failure),
            Err(failure) => dlpack_failure = Some(failure),
        }
    } else if let Some(array) = cuda::import(object)? {
        return Ok(Imported::shared(array));
    }
    let unwrapped = unwrap()?;
    if let Ok(column) = unwrapped.cast_exact::<PyArray>() {
        let array = column.get().0.clone();
        // A writeable result is a copy of the column. Only `asarray` (which allows nulls) returns
        // that copy to the user. For any other caller a write would be lost, so forbid writes.
        let is_hidden = nulls == Nulls::Refused && array.is_writeable();
        return Ok(Imported::shared(if is_hidden { array.into_implicit_copy() } else { array }));
    }
    let is_list =
        !unwrapped.hasattr(interned!(py, "__array__"))? && PyMemoryView::from(&unwrapped).is_err();
    import_through_numpy(&unwrapped, dtype, must_share, is_list)
        .map_err(|failure| dlpack_failure.unwrap_or(failure))
}

fn import_through_numpy<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
    must_share: bool,
    is_list: bool,
) -> Result<Imported<'py>> {
    let py = object.py();
    let read = |object: &Bound<'py, PyAny>, dtype| {
        Imported::from_ndarray(to_ndarray(object, dtype, must_share)?)
    };
    let retried = match read(object, dtype.filter(|_| is_list)) {
        Err(failure) if failure.is_type_error(py) && is_list => {
            // NumPy cannot read a list item that is a 0-d raddle array of bfloat16.
            read(&hooks::replace_arrays(py, object)?, dtype)
        }
        Err(failure) if failure.is_type_error(py) && dtype.is_some() => read(object, dtype),
        other => other,
    };
    match retried {
        Err(Failure::Raddle(error)) if error.kind() == ErrorKind::Type => {
            let why = hooks::why_not_numeric(py, object)?;
            let why = if why.is_none() { error.to_string() } else { why.to_string() };
            Err(error!(Type, "{} has no numeric dtype: {why}", abbreviated(object)).into())
        }
        other => other,
    }
}

/// Returns whether `item` is a built-in number, a NumPy scalar, or exactly a raddle or NumPy array.
/// None of these can have a mask or nulls.
pub fn is_number_or_array(item: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(item.is_exact_instance_of::<PyFloat>()
        || item.is_exact_instance_of::<PyInt>()
        || item.is_exact_instance_of::<PyBool>()
        || item.is_exact_instance_of::<PyComplex>()
        || item.is_exact_instance_of::<PyArray>()
        || is_exact_ndarray(item)?
        || is_numpy_scalar(item)?)
}

/// Returns whether nested lists hold an item for which [`is_number_or_array`] is false. NumPy would
/// read such an item and ignore its mask or its nulls.
fn has_foreign_items(nested: &Bound<'_, PyAny>) -> PyResult<bool> {
    let mut search = ForeignItemSearch { last_type: std::ptr::null_mut(), found: false };
    search.visit(nested, 0)?;
    Ok(search.found)
}

struct ForeignItemSearch {
    /// The type of the last item checked. The next item usually has the same type, and is skipped.
    last_type: *mut PyTypeObject,
    found: bool,
}

impl ForeignItemSearch {
    /// Returns whether the search continues. It stops at the first foreign item, and at a nesting
    /// depth that NumPy will refuse anyway.
    fn visit(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> PyResult<bool> {
        if let Ok(list) = object.cast::<PyList>() {
            return self.visit_all(list.iter(), depth);
        }
        if let Ok(tuple) = object.cast::<PyTuple>() {
            return self.visit_all(tuple.iter(), depth);
        }
        self.found = !is_number_or_array(object)?;
        self.last_type = object.get_type_ptr();
        Ok(!self.found)
    }

    fn visit_all<'py>(
        &mut self,
        items: impl Iterator<Item = Bound<'py, PyAny>>,
        depth: usize,
    ) -> PyResult<bool> {
        for item in items {
            let is_known = item.get_type_ptr() == self.last_type;
            if !is_known && (depth == MAX_AXES || !self.visit(&item, depth + 1)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
