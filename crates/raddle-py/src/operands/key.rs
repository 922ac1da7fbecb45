//! What stands between Python's square brackets.

use pyo3::exceptions::PyOverflowError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyEllipsis, PyFloat, PyInt, PySlice, PyTuple};
use raddle::{Array, DType, Index, MAX_AXES, Order, Selection, Slice, ensure, error};
use smallvec::SmallVec;

use crate::array::PyArray;
use crate::interchange::numpy::{abbreviated, import, is_ndarray, is_numpy_scalar};
use crate::interpreter::exceptions::{Failure, Result, named};
use crate::interpreter::gil::compute;
use crate::interpreter::object_cache::interned;
use crate::operands::array_like::Value;

/// How the arrays of a key combine.
#[derive(Clone, Copy)]
pub enum Style {
    NumPy,
    Outer,
}

/// Calls `write` with what `key` selects from `array`.
#[inline(always)]
pub fn select_for_writing(
    array: &Array,
    key: &Bound<'_, PyAny>,
    style: Style,
    write: impl FnOnce(Selection<'_>) -> Result<()>,
) -> Result<()> {
    with_indices(key, |indices| {
        let selection = match style {
            Style::NumPy => array.select(indices)?,
            Style::Outer => array.select_outer(indices)?,
        };
        write(selection).map_err(|failure| bad_0d_index(array, key).unwrap_or(failure))
    })
}

/// The error for a 0-d array in the key that is out of bounds. NumPy reads such arrays as integers,
/// and so reports them before any fault of the value.
#[cold]
fn bad_0d_index(array: &Array, key: &Bound<'_, PyAny>) -> Option<Failure> {
    let entries = native_entries(key).ok()?;
    let indices = entries.iter().map(|entry| match parse_native(entry)? {
        Index::Array(index) if index.ndim() == 0 && index.dtype().is_integer() => {
            position(entry).map(Index::At)
        }
        other => Ok(other),
    });
    indices
        .collect::<Result<Vec<_>>>()
        .and_then(|indices| Ok(array.select(&indices).map(drop)?))
        .err()
}

#[inline(always)]
pub fn get(array: &Array, key: &Bound<'_, PyAny>, style: Style) -> Result<PyArray> {
    let py = key.py();
    with_indices(key, |indices| {
        let read = |selection: Selection<'_>| {
            let cost = if selection.is_view() { 0 } else { selection.cost() };
            compute(py, cost, || selection.read())
        };
        let selected = match (style, indices) {
            (Style::Outer, _) => read(array.select_outer(indices)?),
            (_, [Index::Array(rows)]) if rows.dtype().is_integer() => {
                let row: usize = array.shape().iter().skip(1).product();
                compute(py, row.max(1).saturating_mul(rows.size()), || array.get(indices))
            }
            _ if indices.iter().any(|index| matches!(index, Index::Array(_))) => {
                read(array.select(indices)?)
            }
            _ => array.get(indices),
        }?;
        if selected.ndim() > 0 && !array.access().is_scalar() {
            return Ok(PyArray(selected));
        }
        with_scalar_rules(selected, indices)
    })
}

/// Wraps a selection that is 0-d or taken from a scalar. A key with `...` gives an array, and any
/// other 0-d selection is a scalar.
fn with_scalar_rules(selected: Array, indices: &[Index<'_>]) -> Result<PyArray> {
    let has_ellipsis = indices.iter().any(|index| matches!(index, Index::Ellipsis));
    Ok(if selected.ndim() == 0 && !has_ellipsis {
        PyArray::result(selected)
    } else if selected.access().is_scalar() {
        PyArray(selected.copy(Order::C)?)
    } else {
        PyArray(selected)
    })
}

pub fn set(
    array: &Array,
    key: &Bound<'_, PyAny>,
    style: Style,
    value: &Bound<'_, PyAny>,
) -> Result<()> {
    if !array.is_writeable() {
        return set_read_only(array, key, style, value);
    }
    if let (Style::NumPy, Ok(rows), Ok(values)) =
        (style, key.cast_exact::<PyArray>(), value.cast_exact::<PyArray>())
        && (array.ndim(), rows.get().0.ndim()) == (1, 1)
    {
        let (rows, values) = (&rows.get().0, &values.get().0);
        return Ok(compute(key.py(), rows.size(), || array.set(&[rows.into()], values))?);
    }
    select_for_writing(array, key, style, |selection| {
        let read = if selection.has_arrays() { Value::for_storing_in } else { Value::for_filling };
        let value = read(value, array)?;
        Ok(compute(key.py(), selection.cost(), || selection.write(value.get()))?)
    })
}

/// Refuses the write, except for `scalar[mask] = value`. Code for the array API standard, such as
/// SciPy's and Dask's, patches its results in that way whatever their number of axes.
#[cold]
fn set_read_only(
    array: &Array,
    key: &Bound<'_, PyAny>,
    style: Style,
    value: &Bound<'_, PyAny>,
) -> Result<()> {
    let is_mask = key.cast_exact::<PyArray>().is_ok_and(|key| key.get().0.dtype() == DType::Bool);
    match array.unhashed_scalar_as_target() {
        Some(target) if is_mask => set(&target, key, style, value),
        _ => Ok(array.check_writeable()?),
    }
}

#[inline(always)]
pub fn with_indices<T>(
    key: &Bound<'_, PyAny>,
    use_indices: impl FnOnce(&[Index<'_>]) -> Result<T>,
) -> Result<T> {
    // Most keys need no conversion, and so nothing to keep their entries alive.
    let entries;
    let mut indices = SmallVec::<[Index<'_>; 4]>::new();
    if is_native(key) {
        indices.push(parse_native(key)?);
    } else if !push_basic_tuple(key, &mut indices)? {
        entries = native_entries(key)?;
        indices = entries.iter().map(parse_native).collect::<Result<_>>()?;
    }
    use_indices(&indices)
}

/// Returns whether the key is a short tuple without arrays, all of which is now in `indices`.
#[inline(always)]
fn push_basic_tuple(
    key: &Bound<'_, PyAny>,
    indices: &mut SmallVec<[Index<'_>; 4]>,
) -> Result<bool> {
    let Ok(tuple) = key.cast_exact::<PyTuple>() else { return Ok(false) };
    for entry in tuple.iter_borrowed() {
        if !is_basic(&entry) || indices.len() == indices.inline_size() {
            return Ok(false);
        }
        indices.push(parse_basic(&entry)?);
    }
    Ok(true)
}

fn native_entries<'py>(key: &Bound<'py, PyAny>) -> Result<SmallVec<[Bound<'py, PyAny>; 4]>> {
    let mut entries = SmallVec::<[Bound<'_, PyAny>; 4]>::new();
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
        // SAFETY: it is a slice, and the three outputs are ours.
        if unsafe { ffi::PySlice_Unpack(entry.as_ptr(), &mut start, &mut stop, &mut step) } < 0 {
            return Err(PyErr::fetch(entry.py()).into());
        }
        Index::Slice(Slice { start: Some(start), stop: Some(stop), step })
    } else if entry.is_exact_instance_of::<PyInt>() {
        Index::At(position(entry)?)
    } else if entry.is_none() {
        Index::NewAxis
    } else {
        Index::Ellipsis
    })
}

/// An integer or one of raddle's arrays, for any other entry that NumPy would take.
fn to_native<'py>(object: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let py = object.py();
    if object.is_instance_of::<PyBytes>() || object.is_instance_of::<PyFloat>() {
        return Err(not_an_index(object));
    }
    let is_array = is_ndarray(object)?;
    // SAFETY: it is a live object.
    let may_be_integer = unsafe { ffi::PyIndex_Check(object.as_ptr()) } != 0;
    // A tensor of one element passes for an integer too, as do NumPy's booleans before 2.3.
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

/// An integer index.
#[inline]
pub fn position(object: &Bound<'_, PyAny>) -> Result<isize> {
    object.extract().map_err(|error: PyErr| {
        match error.is_instance_of::<PyOverflowError>(object.py()) {
            true => beyond_any_axis(object),
            false => error.into(),
        }
    })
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
