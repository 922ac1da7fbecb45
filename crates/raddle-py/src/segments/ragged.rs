//! The native half of `raddle.Ragged`. The Python class holds one of these objects.

use pyo3::prelude::*;
use pyo3::types::PyList;
use raddle::{Index, Picker, Ragged, ensure, error};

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

    fn to_padded(&self, fill: &Bound<'_, PyAny>, length: Option<usize>) -> Result<PyArray> {
        named("Ragged.to_padded", || {
            let (py, fill) = (fill.py(), lists::fill_value(fill, self.0.values().device())?);
            Ok(PyArray(compute(py, self.0.values().size(), || {
                self.0.to_padded(fill.get(), length)
            })?))
        })
    }

    /// Whether a batch with these segments keeps its rows in their order.
    #[staticmethod]
    fn is_consecutive(segments: SegmentsArgument<'_>) -> bool {
        segments.0.is_consecutive()
    }

    /// Fills each group with consecutive rows of `values`, or with their numbers, from its start on.
    #[staticmethod]
    fn runs(
        py: Python<'_>,
        segments: SegmentsArgument<'_>,
        starts: Option<&PyArray>,
        values: Option<&PyArray>,
    ) -> Result<PyArray> {
        let [starts, values] = [starts, values].map(|array| array.map(|array| &array.0));
        Ok(PyArray(compute(py, segments.0.rows(), || segments.0.runs(starts, values))?))
    }

    /// Joins the sequences of one number, or returns `None` if that has no fused form.
    #[staticmethod]
    fn interleave_fused(py: Python<'_>, parts: Vec<Bound<'_, Self>>) -> Result<Option<Self>> {
        let cost = parts.iter().map(|part| part.get().cost()).fold(0, usize::saturating_add);
        let parts: Vec<_> = parts.iter().map(|part| &part.get().0).collect();
        named("concat", || Ok(compute(py, cost, || Ragged::interleave_fused(&parts))?.map(Self)))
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

    fn rows_of(&self, nth: &Bound<'_, PyAny>) -> Result<(isize, isize)> {
        let rows = named("Ragged.getitem", || Ok(self.0.rows_of(integer_index(nth)?)?))?;
        Ok((rows.start, rows.end))
    }

    fn select(&self, key: &Bound<'_, PyAny>) -> Result<Self> {
        named("Ragged.getitem", || {
            with_entry(key, |index| {
                Ok(Self(compute(key.py(), self.cost(), || self.0.select(index))?))
            })
        })
    }

    // The next methods select within sequences: those that `chosen` selects, or all if it is `None`.
    // With `gives_numbers`, the result holds the numbers of the rows.

    fn pick_at(
        &self,
        position: &Bound<'_, PyAny>,
        chosen: &Bound<'_, PyAny>,
        gives_numbers: bool,
    ) -> Result<PyArray> {
        let position = named("Ragged.getitem", || integer_index(position))?;
        self.pick(chosen, gives_numbers, |picker| picker.at(position)).map(PyArray)
    }

    fn pick_slice(
        &self,
        slice: &Bound<'_, PyAny>,
        chosen: &Bound<'_, PyAny>,
        gives_numbers: bool,
    ) -> Result<Self> {
        let slice = with_entry(slice, |index| match index {
            Index::Slice(slice) => Ok(slice),
            _ => Err(error!(Type, "the key is not a slice").into()),
        })?;
        self.pick(chosen, gives_numbers, |picker| picker.slice(slice)).map(Self)
    }

    fn pick_by(&self, key: &Self, chosen: &Bound<'_, PyAny>, gives_numbers: bool) -> Result<Self> {
        self.pick(chosen, gives_numbers, |picker| picker.select(&key.0)).map(Self)
    }

    fn pick_tails(
        &self,
        py: Python<'_>,
        lists: SegmentsArgument<'_>,
        table: &PyArray,
        gives_numbers: bool,
    ) -> Result<Self> {
        Ok(Self(compute(py, lists.0.rows(), || {
            self.picker(None, gives_numbers)?.tails(lists.0, &table.0)
        })?))
    }

    fn check_same_lengths(&self, other: &Self) -> Result<()> {
        named("Ragged", || Ok(self.0.check_same_lengths(&other.0)?))
    }
}

impl Batch {
    /// The number of elements that a selection may touch.
    fn cost(&self) -> usize {
        self.0.values().size().max(self.0.segments().rows()).saturating_add(self.0.len())
    }

    fn picker(&self, chosen: Option<Index<'_>>, gives_numbers: bool) -> raddle::Result<Picker<'_>> {
        self.0
            .picker(chosen)
            .map(|picker| if gives_numbers { picker.row_numbers() } else { picker })
    }

    fn pick<T: Send>(
        &self,
        chosen: &Bound<'_, PyAny>,
        gives_numbers: bool,
        pick: impl Fn(Picker<'_>) -> raddle::Result<T> + Sync,
    ) -> Result<T> {
        named("Ragged.getitem", || {
            with_entry(chosen, |index| {
                let index = (!matches!(index, Index::NewAxis)).then_some(index);
                Ok(compute(chosen.py(), self.cost(), || pick(self.picker(index, gives_numbers)?))?)
            })
        })
    }
}

/// Parses a key that has one entry, and calls `work` with that entry.
fn with_entry<T>(key: &Bound<'_, PyAny>, work: impl FnOnce(Index<'_>) -> Result<T>) -> Result<T> {
    let (mut converted, mut indices) = (None, Indices::new());
    key::parse(key, &mut converted, &mut indices)?;
    let count = indices.len();
    ensure!(count == 1, Index, "the key has {count} entries, but picks sequences with 1");
    work(indices[0])
}
