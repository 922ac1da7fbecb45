//! The `Segments` class.

use pyo3::prelude::*;
use raddle::{Array, Segments, error};

use crate::array::PyArray;
use crate::interpreter::exceptions::{Failure, Result, abbreviated, named};
use crate::interpreter::gil::compute;
use crate::operands::lists;
use crate::{arguments, hooks};

/// Says which rows belong to which group.
///
/// A `Segments` is checked once, owns its data, and can be used for any number of calls.
#[pyclass(name = "Segments", module = "raddle", frozen, weakref)]
pub struct PySegments(pub Segments);

/// A `segments` argument. Its TypeError tells a user who passed lengths or ids how to convert them.
#[derive(Clone, Copy)]
pub struct SegmentsArgument<'a>(pub &'a Segments);

impl<'a, 'py> FromPyObject<'a, 'py> for SegmentsArgument<'a> {
    type Error = Failure;

    fn extract(object: Borrowed<'a, 'py, PyAny>) -> Result<Self> {
        let segments = object.cast::<PySegments>().map_err(|_| {
            error!(Type, "segments is {}, not a Segments; use Segments.from_lengths, from_offsets or from_ids", abbreviated(&object))
        })?;
        Ok(Self(&segments.get().0))
    }
}

/// Converts the argument `object`, whose name is `name`, and calls the constructor `make` with it.
fn build(
    name: &str,
    object: &Bound<'_, PyAny>,
    make: &(dyn Fn(&Array) -> raddle::Result<Segments> + Sync),
) -> Result<PySegments> {
    let array = lists::segment_integers(name, object)?;
    Ok(PySegments(compute(object.py(), array.size(), || make(&array))?))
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
            build("ids", ids, &|ids| Segments::from_ids(ids, count))
        })
    }

    /// The group of each row.
    #[getter]
    fn ids(&self, py: Python<'_>) -> Result<PyArray> {
        Ok(PyArray(compute(py, self.0.rows(), || self.0.ids())?))
    }

    /// The number of rows in each group.
    #[getter]
    fn lengths(&self, py: Python<'_>) -> Result<PyArray> {
        Ok(PyArray(compute(py, self.0.len(), || self.0.lengths())?))
    }

    /// Zero, then the running total of the lengths, as a read-only copy.
    #[getter]
    fn offsets(&self, py: Python<'_>) -> Result<PyArray> {
        Ok(PyArray(compute(py, self.0.len(), || self.0.offsets())?))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __repr__(&self) -> String {
        format!("Segments({} groups of {} rows in all)", self.0.len(), self.0.rows())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        hooks::pickle_segments(this.py(), this, this.get().0.is_consecutive())
    }

    /// The groups as tensors, once `raddle.torch` has been imported. This is a native attribute
    /// because `torch.compile` treats one as an input of its graph, but traces into a Python property.
    #[getter]
    fn _torch_groups<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let segments = &this.get().0;
        let twin = Bound::new(this.py(), Self(segments.clone()))?;
        hooks::torch_groups(this, &twin, segments.is_consecutive())
    }
}
