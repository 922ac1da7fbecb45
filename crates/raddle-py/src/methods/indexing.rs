//! `x[key]`, `x[key] = value`, `x.oindex`, and the sequence protocol that builds on indexing.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, DType, During, Index, Order, Selection, ensure, error};

use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::ArrayOrNumber;
use crate::operands::key::{self, Indices};

#[pymethods]
impl PyArray {
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> Result<Self> {
        named("getitem", || get(&self.0, key))
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result<()> {
        named("setitem", || set(&self.0, key, Indexing::NumPy, value))
    }

    fn __delitem__(&self, key: &Bound<'_, PyAny>) -> Result<()> {
        let error = error!(Value, "{key} cannot be deleted, as an array keeps its size");
        Err(error.during("delitem").into())
    }

    /// Outer indexing: in `x.oindex[rows, columns]` each list selects along its own axis.
    #[getter]
    fn oindex(this: Py<Self>) -> OuterIndexer {
        OuterIndexer(this)
    }

    /// The coordinates of the elements that are not zero: one array for each axis.
    fn nonzero<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyTuple>> {
        let axes = compute(py, self.0.size(), || self.0.nonzero())?;
        Ok(PyTuple::new(py, axes.into_iter().map(Self))?)
    }

    fn __len__(&self) -> Result<usize> {
        named("len", || {
            ensure!(self.0.ndim() > 0, Type, "a 0-d array has no axis to measure");
            Ok(self.0.shape()[0])
        })
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> Result<Bound<'py, PyAny>> {
        named("iter", || {
            ensure!(this.get().0.ndim() > 0, Type, "a 0-d array has no axis to go along");
            let (py, sequence) = (this.py(), this.as_ptr());
            // SAFETY: `PySeqIter_New` takes a live sequence, and returns a new reference or null.
            Ok(unsafe { Bound::from_owned_ptr_or_err(py, ffi::PySeqIter_New(sequence))? })
        })
    }
}

/// Indexes an array so that each list or mask selects along its own axes, as a slice does.
#[pyclass(module = "raddle", frozen, mapping)]
pub struct OuterIndexer(Py<PyArray>);

#[pymethods]
impl OuterIndexer {
    fn __getitem__(&self, key: &Bound<'_, PyAny>) -> Result<PyArray> {
        named("oindex", || {
            let array = &self.0.get().0;
            let (mut converted, mut indices) = (None, Indices::new());
            key::parse(key, &mut converted, &mut indices)?;
            wrap_selected(read(key.py(), array, &indices, Indexing::Outer)?, array, &indices)
        })
    }

    fn __setitem__(&self, key: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result<()> {
        named("oindex", || set(&self.0.get().0, key, Indexing::Outer, value))
    }
}

/// How the index arrays in a key combine.
#[derive(Clone, Copy)]
enum Indexing {
    /// The arrays broadcast together, as in NumPy.
    NumPy,
    /// Each array selects along its own axes.
    Outer,
}

impl Indexing {
    #[inline(always)]
    fn select<'a>(self, array: &'a Array, indices: &[Index<'a>]) -> raddle::Result<Selection<'a>> {
        match self {
            Self::NumPy => array.select(indices),
            Self::Outer => array.select_outer(indices),
        }
    }
}

/// Evaluates `array[key]`.
#[inline(always)]
fn get(array: &Array, key: &Bound<'_, PyAny>) -> Result<PyArray> {
    let (mut converted, mut indices) = (None, Indices::new());
    key::parse(key, &mut converted, &mut indices)?;
    let indices = &indices[..];
    let selected = match indices {
        // The most common gather, `x[ids]`, needs no `Selection`.
        [Index::Array(ids)] if ids.dtype().is_integer() => {
            let row_size: usize = array.shape().iter().skip(1).product();
            compute(key.py(), row_size.max(1).saturating_mul(ids.size()), || array.get(indices))
        }
        _ if indices.iter().any(|index| matches!(index, Index::Array(_))) => {
            read(key.py(), array, indices, Indexing::NumPy)
        }
        // Without index arrays, the result is a view or a single element.
        _ => array.get(indices),
    }?;
    wrap_selected(selected, array, indices)
}

/// The general path for reading, which takes any key. This function is not inlined, because its
/// code is large.
#[inline(never)]
fn read(
    py: Python<'_>,
    array: &Array,
    indices: &[Index<'_>],
    indexing: Indexing,
) -> raddle::Result<Array> {
    let selection = indexing.select(array, indices)?;
    let cost = if selection.is_view() { 0 } else { selection.cost() };
    compute(py, cost, || selection.read())
}

/// Wraps the elements that `indices` selected from `source`, following NumPy's rules for scalars.
///
/// A 0-d selection is a scalar, unless the key has `...`. Any other selection from a scalar is
/// copied, so that the result is an ordinary writeable array.
#[inline(always)]
fn wrap_selected(selected: Array, source: &Array, indices: &[Index<'_>]) -> Result<PyArray> {
    if selected.ndim() > 0 && !source.access().is_scalar() {
        return Ok(PyArray(selected));
    }
    let has_ellipsis = indices.iter().any(|index| matches!(index, Index::Ellipsis));
    Ok(if selected.ndim() == 0 && !has_ellipsis {
        PyArray::result(selected)
    } else if selected.access().is_scalar() {
        PyArray(selected.copy(Order::C)?)
    } else {
        PyArray(selected)
    })
}

/// Evaluates `array[key] = value`.
fn set(
    array: &Array,
    key: &Bound<'_, PyAny>,
    indexing: Indexing,
    value: &Bound<'_, PyAny>,
) -> Result<()> {
    if !array.is_writeable() {
        return set_read_only(array, key, indexing, value);
    }
    // The most common scatter, `vector[ids] = values` with raddle arrays, needs no parsing.
    if let (Indexing::NumPy, Ok(ids), Ok(values)) =
        (indexing, key.cast_exact::<PyArray>(), value.cast_exact::<PyArray>())
        && (array.ndim(), ids.get().0.ndim()) == (1, 1)
    {
        let (ids, values) = (&ids.get().0, &values.get().0);
        return Ok(compute(key.py(), ids.size(), || array.set(&[ids.into()], values))?);
    }
    let (mut converted, mut indices) = (None, Indices::new());
    key::parse(key, &mut converted, &mut indices)?;
    let selection = indexing.select(array, &indices)?;
    write(array, selection, value).map_err(|failure| key::first_write_error(array, key, failure))
}

/// Converts `value`, and stores it in the selected elements of `array`.
#[inline(always)]
fn write(array: &Array, selection: Selection<'_>, value: &Bound<'_, PyAny>) -> Result<()> {
    let py = value.py();
    let value = match selection.has_arrays() {
        true => ArrayOrNumber::for_storing_in(value, array)?,
        false => ArrayOrNumber::for_filling(value, array)?,
    };
    Ok(compute(py, selection.cost(), || selection.write(value.get()))?)
}

/// Refuses a write to a read-only array, except for `scalar[mask] = value`. Code written for the
/// array API standard, such as SciPy's and Dask's, patches its results that way even if they are 0-d.
#[cold]
fn set_read_only(
    array: &Array,
    key: &Bound<'_, PyAny>,
    indexing: Indexing,
    value: &Bound<'_, PyAny>,
) -> Result<()> {
    let is_mask = key.cast_exact::<PyArray>().is_ok_and(|key| key.get().0.dtype() == DType::Bool);
    match array.unhashed_scalar_as_target() {
        Some(target) if is_mask => set(&target, key, indexing, value),
        _ => Ok(array.check_writeable()?),
    }
}
