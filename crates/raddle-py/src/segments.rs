//! `Segments` and the functions over them.

use pyo3::prelude::*;
use raddle::{Array, Device, Segments};

use crate::array::PyArray;
use crate::errors::{Result, named};
use crate::gil::compute;
use crate::operand::{ArrayLike, Value, device_of};

/// Says which rows belong to which group.
///
/// It is checked once, owns its data, and can be used for any number of calls.
#[pyclass(name = "Segments", module = "raddle", frozen)]
pub struct PySegments(pub Segments);

fn build(
    object: &Bound<'_, PyAny>,
    make: impl FnOnce(&Array) -> raddle::Result<Segments> + Send,
) -> Result<PySegments> {
    let array = ArrayLike::new(object, None)?;
    Ok(PySegments(compute(object.py(), array.get().size(), || make(array.get()))?))
}

#[pymethods]
impl PySegments {
    /// Consecutive groups with these numbers of rows.
    #[staticmethod]
    fn from_lengths(lengths: &Bound<'_, PyAny>) -> Result<Self> {
        named("Segments.from_lengths", || build(lengths, Segments::from_lengths))
    }

    /// Consecutive groups between these row numbers: zero, then the end of each group.
    #[staticmethod]
    fn from_offsets(offsets: &Bound<'_, PyAny>) -> Result<Self> {
        named("Segments.from_offsets", || build(offsets, Segments::from_offsets))
    }

    /// The number of rows in each group.
    #[getter]
    fn lengths(&self, py: Python<'_>) -> Result<PyArray> {
        Ok(PyArray(compute(py, self.0.len(), || self.0.lengths())?))
    }

    /// Zero, then the running total of the lengths. It is read-only.
    #[getter]
    fn offsets(&self) -> PyArray {
        PyArray(self.0.offsets())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn __repr__(&self) -> String {
        format!("Segments({} groups of {} rows in all)", self.0.len(), self.0.rows())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.py().import("raddle._pickle")?.call_method1("reduce_segments", (this,))
    }
}

/// Reduces each group of rows of `values` to one row, with `op`: "sum", "mean" or "max".
///
/// With `indices`, the groups cover `values[indices]`, which is never built. A group without rows
/// gives `empty` if that is passed, else zero for a sum, else a ValueError.
#[pyfunction]
#[pyo3(signature = (values, segments, op, *, indices=None, empty=None))]
pub fn segment_reduce(
    values: &Bound<'_, PyAny>,
    segments: &PySegments,
    op: &str,
    indices: Option<&Bound<'_, PyAny>>,
    empty: Option<&Bound<'_, PyAny>>,
) -> Result<PyArray> {
    named("segment_reduce", || {
        let (py, op, segments) = (values.py(), op.parse()?, &segments.0);
        let values = ArrayLike::new(values, device_of(indices.as_slice()))?;
        let values = values.get();
        let indices =
            indices.map(|indices| ArrayLike::new(indices, Some(Device::Cpu))).transpose()?;
        let empty = empty.map(|empty| Value::new(empty, Some(values.device()))).transpose()?;
        let mut grouped = segments.group(values);
        if let Some(indices) = &indices {
            grouped = grouped.indices(indices.get());
        }
        if let Some(empty) = &empty {
            grouped = grouped.empty(empty.get());
        }
        let row: usize = values.shape().iter().skip(1).product();
        let cost = row.saturating_mul(segments.rows().max(segments.len()));
        Ok(PyArray(compute(py, cost, || grouped.reduce(op))?))
    })
}
