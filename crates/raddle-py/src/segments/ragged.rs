//! The native half of `raddle.Ragged`. The Python class holds one of these objects.

use pyo3::prelude::*;
use pyo3::types::PyList;
use raddle::{Ragged, ensure};

use super::class::{PySegments, SegmentsArgument};
use super::short_arrays;
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, device_of};
use crate::operands::key::{self, Indices, integer_index};
use crate::operands::lists;

/// The values and segments of a `raddle.Ragged`.
#[pyclass(module = "raddle._raddle", frozen)]
pub struct Batch(pub Ragged);

#[pymethods]
impl Batch {
    #[new]
    fn new(values: &Bound<'_, PyAny>, segments: SegmentsArgument<'_>) -> Result<Self> {
        let (py, values) = (values.py(), named("Ragged", || ArrayLike::new(values, None))?);
        Ok(Self(compute(py, values.get().size(), || Ragged::new(values.get(), segments.0))?))
    }

    #[staticmethod]
    fn from_sequences(py: Python<'_>, sequences: Vec<Bound<'_, PyArray>>) -> Result<Self> {
        let sequences: Vec<_> = sequences.iter().map(|sequence| sequence.get().0.clone()).collect();
        let cost = sequences.iter().map(raddle::Array::size).fold(0, usize::saturating_add);
        Ok(Self(compute(py, cost, || Ragged::from_sequences(&sequences))?))
    }

    /// Returns the rows and lengths of many short arrays that are alike, or else `None`.
    #[staticmethod]
    fn join_short(sequences: &Bound<'_, PyList>) -> Result<Option<(PyArray, PyArray)>> {
        let joined = named("Ragged.from_list", || short_arrays::join(sequences))?;
        Ok(joined.map(|(values, lengths)| (PyArray(values), PyArray(lengths))))
    }

    #[staticmethod]
    fn from_padded(padded: &Bound<'_, PyAny>, lengths: &Bound<'_, PyAny>) -> Result<Self> {
        named("Ragged.from_padded", || {
            let (py, device) = (padded.py(), device_of(&[padded, lengths]));
            let lengths = lists::collect(lengths, false)?;
            let (padded, lengths) =
                (ArrayLike::new(padded, device)?, lists::keeping_integers(&lengths, device)?);
            Ok(Self(compute(py, padded.get().size(), || {
                Ragged::from_padded(padded.get(), lengths.get())
            })?))
        })
    }

    fn to_padded(&self, fill: &Bound<'_, PyAny>) -> Result<PyArray> {
        named("Ragged.to_padded", || {
            let (py, fill) = (fill.py(), lists::fill_value(fill, self.0.values().device())?);
            Ok(PyArray(compute(py, self.0.values().size(), || self.0.to_padded(fill.get()))?))
        })
    }

    #[getter]
    fn values(&self) -> PyArray {
        PyArray(self.0.values().clone())
    }

    #[getter]
    fn segments(&self) -> PySegments {
        self.0.segments().clone().into()
    }

    /// The plan's own offsets, which only a compiled kernel may be given.
    #[getter]
    fn plan_offsets(&self) -> PyArray {
        PyArray(self.0.segments().plan_offsets())
    }

    /// Whether both batches were made from one `Segments`, and so have the same lengths.
    fn shares_segments(&self, other: &Self) -> bool {
        self.0.segments().shares_plan(other.0.segments())
    }

    fn sequence(&self, nth: &Bound<'_, PyAny>) -> Result<PyArray> {
        named("Ragged.getitem", || Ok(PyArray(self.0.sequence(integer_index(nth)?)?)))
    }

    fn select(&self, key: &Bound<'_, PyAny>) -> Result<Self> {
        named("Ragged.getitem", || {
            let (mut converted, mut indices) = (None, Indices::new());
            key::parse(key, &mut converted, &mut indices)?;
            ensure!(
                indices.len() == 1,
                Index,
                "the key has {} entries, but picks sequences with 1",
                indices.len()
            );
            Ok(Self(compute(key.py(), self.0.values().size(), || self.0.select(indices[0]))?))
        })
    }

    fn filter(&self, py: Python<'_>, mask: &Self) -> Result<Self> {
        Ok(Self(compute(py, self.0.values().size(), || self.0.filter(&mask.0))?))
    }

    fn check_same_lengths(&self, other: &Self) -> Result<()> {
        named("Ragged", || Ok(self.0.check_same_lengths(&other.0)?))
    }
}
