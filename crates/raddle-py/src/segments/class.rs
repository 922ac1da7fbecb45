//! The `Segments` class.

use std::sync::OnceLock;

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, Groups, Segments, UnsortedIds, error};

use crate::array::PyArray;
use crate::interpreter::exceptions::{Failure, Result, abbreviated, named};
use crate::interpreter::gil::compute;
use crate::operands::lists;
use crate::{arguments, hooks};

/// Says which rows belong to which group.
///
/// A `Segments` is checked once, owns its data, and can be used for any number of calls.
#[pyclass(name = "Segments", module = "raddle", frozen, weakref)]
pub struct PySegments {
    /// If this is set, `planned` is filled in by the first call that needs the rows sorted.
    unsorted: Option<UnsortedIds>,
    planned: OnceLock<Segments>,
    /// The columns of distinct keys, if the groups come from keys. Users get only copies of them.
    keys: Option<Py<PyTuple>>,
}

impl From<Segments> for PySegments {
    fn from(segments: Segments) -> Self {
        Self { unsorted: None, planned: segments.into(), keys: None }
    }
}

impl From<Groups> for PySegments {
    fn from(groups: Groups) -> Self {
        match groups {
            Groups::Planned(segments) => segments.into(),
            Groups::Unsorted(ids) => {
                Self { unsorted: Some(ids), planned: OnceLock::new(), keys: None }
            }
        }
    }
}

impl PySegments {
    /// Casts a `segments` argument. The TypeError tells a user who passed lengths or ids how to
    /// convert them.
    pub fn of<'a>(object: Borrowed<'a, '_, PyAny>) -> Result<&'a Self> {
        let segments = object.cast::<Self>().map_err(|_| {
            error!(Type, "segments is {}, not a Segments; use Segments.from_lengths, from_offsets, from_ids or from_keys", abbreviated(&object))
        })?;
        Ok(segments.get())
    }

    pub fn unsorted(&self) -> Option<&UnsortedIds> {
        self.unsorted.as_ref()
    }

    /// Returns the segments, sorting the rows by group if no call has yet.
    #[inline]
    pub fn planned(&self, py: Python<'_>) -> Result<&Segments> {
        self.planned.get().map_or_else(|| self.plan(py), Ok)
    }

    #[cold]
    fn plan(&self, py: Python<'_>) -> Result<&Segments> {
        let ids = self.unsorted.as_ref().expect("segments without ids are planned");
        // Sorting outside the cell's lock keeps a fork from leaving it locked.
        let segments = compute(py, ids.rows(), || ids.to_segments())?;
        Ok(self.planned.get_or_init(|| segments))
    }

    /// The numbers of groups and of rows.
    fn sizes(&self, py: Python<'_>) -> Result<[usize; 2]> {
        match &self.unsorted {
            Some(ids) => Ok([ids.groups(), ids.rows()]),
            None => self.planned(py).map(|segments| [segments.len(), segments.rows()]),
        }
    }
}

/// A `segments` argument, with its rows sorted by group.
#[derive(Clone, Copy)]
pub struct SegmentsArgument<'a>(pub &'a Segments);

impl<'a, 'py> FromPyObject<'a, 'py> for SegmentsArgument<'a> {
    type Error = Failure;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> Result<Self> {
        Ok(Self(PySegments::of(object)?.planned(object.py())?))
    }
}

/// Converts the argument `object`, whose name is `name`, and calls the constructor `make` with it.
fn build(
    name: &str,
    object: &Bound<'_, PyAny>,
    make: &(dyn Fn(&Array) -> raddle::Result<Segments> + Sync),
) -> Result<PySegments> {
    let array = lists::segment_integers(name, object)?;
    Ok(compute(object.py(), array.size(), || make(&array))?.into())
}

#[pymethods]
impl PySegments {
    /// Consecutive groups with these numbers of rows.
    #[staticmethod]
    fn from_lengths(lengths: &Bound<'_, PyAny>) -> Result<Self> {
        named("Segments.from_lengths", || build("lengths", lengths, &Segments::from_lengths))
    }

    /// Consecutive groups between these row numbers: zero, then the end of each group.
    #[staticmethod]
    fn from_offsets(offsets: &Bound<'_, PyAny>) -> Result<Self> {
        named("Segments.from_offsets", || build("offsets", offsets, &Segments::from_offsets))
    }

    /// Puts row `r` in group `ids[r]`. Rows keep their order within a group.
    ///
    /// There are `count` groups. The default is the greatest id plus one.
    #[staticmethod]
    #[pyo3(signature = (ids, count=None))]
    fn from_ids(ids: &Bound<'_, PyAny>, count: Option<&Bound<'_, PyAny>>) -> Result<Self> {
        named("Segments.from_ids", || {
            let unsigned = |count| {
                usize::try_from(count)
                    .map_err(|_| error!(Value, "count is {count}, but must be at least 0"))
            };
            let count = count.map(arguments::integer).transpose()?.map(unsigned).transpose()?;
            let array = lists::segment_integers("ids", ids)?;
            compute(ids.py(), array.size(), || match UnsortedIds::new(&array, count)? {
                None => Ok(Segments::from_ids(&array, count)?.into()),
                Some(ids) => Ok(Groups::Unsorted(ids).into()),
            })
        })
    }

    /// A group for each distinct key, in ascending order. Rows keep their order within a group.
    ///
    /// Each column holds integers, floats, bools, timestamps or strings. With several columns, the
    /// first is the most significant. All NaNs form one last group, and -0 equals 0.
    #[staticmethod]
    #[pyo3(signature = (*columns))]
    fn from_keys<'py>(columns: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyAny>> {
        hooks::segments_from_keys(columns.py(), columns)
    }

    /// A copy of the key of each group: a column, or a tuple if `from_keys` had several.
    #[getter]
    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let keys = self.keys.as_ref().ok_or_else(|| {
            PyAttributeError::new_err("only the result of Segments.from_keys has keys")
        })?;
        hooks::copy_keys(py, keys.bind(py))
    }

    /// The same groups, which take over these columns as their keys.
    fn _with_keys(&self, keys: Py<PyTuple>) -> Self {
        Self { unsorted: self.unsorted.clone(), planned: self.planned.clone(), keys: Some(keys) }
    }

    /// The group of each row.
    #[getter]
    fn ids(&self, py: Python<'_>) -> Result<PyArray> {
        let segments = self.planned(py)?;
        Ok(PyArray(compute(py, segments.rows(), || segments.ids())?))
    }

    /// The number of rows in each group.
    #[getter]
    fn lengths(&self, py: Python<'_>) -> Result<PyArray> {
        let segments = self.planned(py)?;
        Ok(PyArray(compute(py, segments.len(), || segments.lengths())?))
    }

    /// Zero, then the running total of the lengths, as a read-only copy.
    #[getter]
    fn offsets(&self, py: Python<'_>) -> Result<PyArray> {
        let segments = self.planned(py)?;
        Ok(PyArray(compute(py, segments.len(), || segments.offsets())?))
    }

    #[getter]
    fn _row_count(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.sizes(py)?[1])
    }

    /// The groups of more than `longest` rows, the segments of their pieces, and each piece's
    /// segment. It is `None` if no group is that long.
    fn _pieces(
        &self,
        py: Python<'_>,
        longest: u32,
        piece_rows: u32,
    ) -> Result<Option<(PyArray, Self, PyArray)>> {
        let segments = self.planned(py)?;
        let pieces = compute(py, segments.len(), || segments.pieces(longest, piece_rows))?;
        Ok(pieces.map(|own| (PyArray(own.long_groups), own.segments.into(), PyArray(own.owners))))
    }

    /// The order in which a GPU should run the groups, or `None` if it is not worth finding yet.
    fn _by_length(
        &self,
        py: Python<'_>,
        window: usize,
        is_required: bool,
    ) -> Result<Option<PyArray>> {
        let segments = self.planned(py)?;
        Ok(compute(py, segments.len(), || segments.by_length(window, is_required))?.map(PyArray))
    }

    fn __len__(&self, py: Python<'_>) -> Result<usize> {
        Ok(self.sizes(py)?[0])
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        let [groups, rows] = self.sizes(py)?;
        Ok(format!("Segments({groups} groups of {rows} rows in all)"))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let (py, keys) = (this.py(), this.get().keys.as_ref().map(|keys| keys.bind(this.py())));
        hooks::pickle_segments(py, this, this.get().planned(py)?.is_consecutive(), keys)
    }

    /// The groups as tensors, once `raddle.torch` has been imported. This is a native attribute
    /// because `torch.compile` treats one as an input of its graph, but traces into a Python property.
    #[getter]
    fn _torch_groups<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let segments = this.get().planned(this.py())?;
        let twin = Bound::new(this.py(), Self::from(segments.clone()))?;
        hooks::torch_groups(this, &twin, segments.is_consecutive())
    }
}
