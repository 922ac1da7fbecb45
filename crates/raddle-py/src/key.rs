//! What stands between Python's square brackets.

use pyo3::exceptions::PyOverflowError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PySlice, PyTuple};
use raddle::{Array, DType, Index, MAX_AXES, Order, Selection, Slice, ensure, error};
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::errors::{Failure, Result, named};
use crate::gil::compute;
use crate::numpy::{Imported, is_ndarray, to_ndarray};
use crate::operand::Value;

/// How the arrays of a key combine.
#[derive(Clone, Copy)]
pub enum Style {
    NumPy,
    Outer,
}

enum Entry<'py> {
    Basic(Index<'static>),
    Array(Bound<'py, PyArray>),
}

/// Calls `use_selection` with what `key` selects from `array`.
#[inline(always)]
pub fn select<T>(
    array: &Array,
    key: &Bound<'_, PyAny>,
    style: Style,
    use_selection: impl FnOnce(Selection<'_>) -> Result<T>,
) -> Result<T> {
    let mut entries = SmallVec::<[Entry<'_>; 4]>::new();
    if let Ok(tuple) = key.cast::<PyTuple>() {
        let (len, limit) = (tuple.len(), 2 * MAX_AXES);
        ensure!(len <= limit, Index, "the key has {len} entries; the limit is {limit}");
        for item in tuple.iter_borrowed() {
            entries.push(parse_entry(&item)?);
        }
    } else {
        entries.push(parse_entry(key)?);
    }
    let mut indices = SmallVec::<[Index<'_>; 4]>::new();
    for entry in &entries {
        indices.push(match entry {
            Entry::Basic(index) => *index,
            Entry::Array(array) => (&array.get().0).into(),
        });
    }
    use_selection(match style {
        Style::NumPy => array.select(&indices)?,
        Style::Outer => array.select_outer(&indices)?,
    })
}

#[inline(always)]
pub fn get(array: &Array, key: &Bound<'_, PyAny>, style: Style) -> Result<PyArray> {
    select(array, key, style, |selection| {
        let cost = if selection.is_view() { 0 } else { selection.cost() };
        Ok(PyArray(compute(key.py(), cost, || selection.read())?))
    })
}

pub fn set(
    array: &Array,
    key: &Bound<'_, PyAny>,
    style: Style,
    value: &Bound<'_, PyAny>,
) -> Result<()> {
    array.check_writeable()?;
    select(array, key, style, |selection| {
        let value = Value::for_storing_in(value, array)?;
        Ok(compute(key.py(), selection.cost(), || selection.write(value.get()))?)
    })
}

#[inline(always)]
fn parse_entry<'py>(object: &Bound<'py, PyAny>) -> Result<Entry<'py>> {
    let basic = if let Ok(slice) = object.cast_exact::<PySlice>() {
        let (mut start, mut stop, mut step) = (0, 0, 0);
        // SAFETY: it is a slice, and the three outputs are ours.
        if unsafe { ffi::PySlice_Unpack(slice.as_ptr(), &mut start, &mut stop, &mut step) } < 0 {
            return Err(PyErr::fetch(object.py()).into());
        }
        Index::Slice(Slice { start: Some(start), stop: Some(stop), step })
    } else if let Ok(array) = object.cast_exact::<PyArray>() {
        return Ok(Entry::Array(array.clone()));
    } else if object.is_exact_instance_of::<PyInt>() {
        Index::At(object.extract().map_err(|_| beyond_any_axis(object))?)
    } else if object.is_none() {
        Index::NewAxis
    } else if object.is_exact_instance_of::<PyEllipsis>() {
        Index::Ellipsis
    } else {
        return parse_foreign_entry(object);
    };
    Ok(Entry::Basic(basic))
}

fn parse_foreign_entry<'py>(object: &Bound<'py, PyAny>) -> Result<Entry<'py>> {
    let py = object.py();
    let is_array = is_ndarray(object)?;
    // SAFETY: it is a live object.
    let may_be_integer = unsafe { ffi::PyIndex_Check(object.as_ptr()) } != 0;
    // Before 2.3, NumPy's booleans pass for integers too.
    if may_be_integer
        && !is_array
        && !object.is_instance_of::<PyBool>()
        && object.extract::<bool>().is_err()
    {
        match object.extract::<isize>() {
            Ok(position) => return Ok(Entry::Basic(Index::At(position))),
            Err(error) if error.is_instance_of::<PyOverflowError>(py) => {
                return Err(beyond_any_axis(object));
            }
            Err(_) => {}
        }
    }
    let mut array = match Imported::new(to_ndarray(object, None, false)?) {
        Ok(imported) => imported.array,
        Err(failure) if failure.is_type_error(py) => return Err(not_an_index(object)),
        Err(failure) => return Err(failure),
    };
    if !is_array && array.size() == 0 {
        array = array.astype(DType::Int64, Order::C)?;
    }
    Ok(Entry::Array(Bound::new(py, PyArray(array))?))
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
        "this {} is not an index; use integers, slices, ..., None, and arrays or lists of booleans or 64-bit integers",
        object.get_type()
    )
    .into()
}

/// Indexes an array so that each list or mask picks along its own axes, as a slice does.
#[pyclass(module = "raddle", frozen, mapping)]
pub struct OuterIndexer(pub Py<PyArray>);

#[pymethods]
impl OuterIndexer {
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> Result<PyArray> {
        named("oindex", || get(&self.0.get().0, key, Style::Outer))
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result<()> {
        named("oindex", || set(&self.0.get().0, key, Style::Outer, value))
    }
}
