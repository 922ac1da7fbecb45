//! `Segments` and the functions over them.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use raddle::{Array, Backward, Device, Grouped, Reduction, Segments, error};

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::interchange::numpy::abbreviated;
use crate::interpreter::exceptions::{Failure, Result, named};
use crate::interpreter::gil::compute;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;
use crate::operands::array_like::{ArrayLike, device_of};
use crate::operands::lists;

/// Says which rows belong to which group.
///
/// It is checked once, owns its data, and can be used for any number of calls.
#[pyclass(name = "Segments", module = "raddle", frozen, weakref)]
pub struct PySegments(pub Segments);

/// A `Segments`, with a hint for those who pass lengths or ids in its place.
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

fn build(
    name: &str,
    object: &Bound<'_, PyAny>,
    make: impl FnOnce(&Array) -> raddle::Result<Segments> + Send,
) -> Result<PySegments> {
    let array = lists::counts(name, object)?;
    Ok(PySegments(compute(object.py(), array.size(), || make(&array))?))
}

#[pymethods]
impl PySegments {
    /// Consecutive groups with these numbers of rows.
    #[staticmethod]
    fn from_lengths(lengths: &Bound<'_, PyAny>) -> Result<Self> {
        named("Segments.from_lengths", || build("lengths", lengths, Segments::from_lengths))
    }

    /// Consecutive groups between these row numbers: zero, then the end of each group.
    #[staticmethod]
    fn from_offsets(offsets: &Bound<'_, PyAny>) -> Result<Self> {
        named("Segments.from_offsets", || build("offsets", offsets, Segments::from_offsets))
    }

    /// Puts row `r` in group `ids[r]`. Rows keep their order within a group.
    ///
    /// There are `count` groups, or else as many as the greatest id needs.
    #[staticmethod]
    #[pyo3(signature = (ids, count=None))]
    fn from_ids(ids: &Bound<'_, PyAny>, count: Option<&Bound<'_, PyAny>>) -> Result<Self> {
        named("Segments.from_ids", || {
            let unsigned = |count| {
                usize::try_from(count)
                    .map_err(|_| error!(Value, "count is {count}, but must be at least 0"))
            };
            let count =
                count.map(crate::arguments::integer).transpose()?.map(unsigned).transpose()?;
            build("ids", ids, |ids| Segments::from_ids(ids, count))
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
        imported!(this.py(), "raddle._pickle", "reduce_segments")?
            .invoke((this, this.get().0.is_consecutive()))
    }
}

/// Runs `work` on the groups that a reduction's arguments describe; `options` are `indices`,
/// `weights`, `where` and `empty`.
pub fn with_groups<T: Send>(
    values: &Bound<'_, PyAny>,
    segments: &Segments,
    op: &str,
    [indices, weights, mask, empty]: [Argument<'_, '_>; 4],
    work: impl FnOnce(Grouped<'_>, Reduction) -> raddle::Result<T> + Send,
) -> Result<T> {
    let (py, op) = (values.py(), op.parse()?);
    let device = [weights, indices, mask].into_iter().find_map(|own| device_of(own.as_slice()));
    let values = ArrayLike::new(values, device)?;
    let (values, device) = (values.get(), values.get().device());
    let indices = indices.map(|indices| lists::exact(indices, Some(Device::Cpu))).transpose()?;
    let weights = weights.map(|weights| ArrayLike::new(weights, Some(device))).transpose()?;
    let mask = mask.map(|mask| ArrayLike::new(mask, Some(Device::Cpu))).transpose()?;
    let empty = empty.map(|empty| lists::fill_value(empty, device)).transpose()?;
    let mut grouped = segments.group(values);
    if let Some(indices) = &indices {
        grouped = grouped.indices(indices.get());
    }
    if let Some(weights) = &weights {
        grouped = grouped.weights(weights.get());
    }
    if let Some(mask) = &mask {
        grouped = grouped.mask(mask.get());
    }
    if let Some(empty) = &empty {
        grouped = grouped.empty(empty.get());
    }
    Ok(compute(py, cost(values, segments), || work(grouped, op))?)
}

fn cost(rows: &Array, segments: &Segments) -> usize {
    rows.shape()
        .iter()
        .skip(1)
        .product::<usize>()
        .saturating_mul(segments.rows().max(segments.len()))
}

/// Reduces each group of rows of `values` to one row.
///
/// `op` is sum, mean, prod, max, min, first, last, argmax, argmin, logsumexp, var, std, any or all.
/// With `indices`, the groups cover `values[indices]`, which is never built. `weights` has one
/// number for each row of a sum or mean. `where` has one bool for each row; a row where it is false
/// is left out and never read. A group without rows gives `empty` if that is passed, else the
/// reduction's identity, else a ValueError.
#[pyfunction]
#[pyo3(signature = (values, segments, op, *, indices=None, weights=None, r#where=None, empty=None))]
pub fn segment_reduce(
    values: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
    op: &str,
    indices: Argument<'_, '_>,
    weights: Argument<'_, '_>,
    r#where: Argument<'_, '_>,
    empty: Argument<'_, '_>,
) -> Result<PyArray> {
    named("segment_reduce", || {
        with_groups(values, segments.0, op, [indices, weights, r#where, empty], |groups, op| {
            groups.reduce(op)
        })
        .map(PyArray)
    })
}

/// The result of `segment_reduce`, and a function from its gradient to the operands'.
///
/// That function keeps its own copy of whatever it reads, so the operands may change meanwhile.
#[pyfunction]
#[pyo3(signature = (values, segments, op, *, indices=None, weights=None, r#where=None, empty=None))]
pub fn segment_reduce_vjp(
    values: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
    op: &str,
    indices: Argument<'_, '_>,
    weights: Argument<'_, '_>,
    r#where: Argument<'_, '_>,
    empty: Argument<'_, '_>,
) -> Result<(PyArray, ReduceBackward)> {
    named("segment_reduce_vjp", || {
        let (y, backward) = with_groups(
            values,
            segments.0,
            op,
            [indices, weights, r#where, empty],
            |groups, op| groups.reduce_vjp(op),
        )?;
        let backward = ReduceBackward { backward, device: y.device(), cost: cost(&y, segments.0) };
        Ok((PyArray(y), backward))
    })
}

/// A backward pass that copies nothing. PyTorch's version counters report a changed operand.
#[pyfunction]
#[pyo3(signature = (values, segments, op, indices, weights, result, r#where=None))]
pub fn _reduce_backward(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
    op: &str,
    indices: Argument<'_, '_>,
    weights: Argument<'_, '_>,
    result: Option<&PyArray>,
    r#where: Argument<'_, '_>,
) -> Result<ReduceBackward> {
    let backward =
        with_groups(values, segments.0, op, [indices, weights, r#where, None], |groups, op| {
            groups.backward(op, result.map(|result| &result.0))
        })?;
    let values = &values.get().0;
    Ok(ReduceBackward { backward, device: values.device(), cost: cost(values, segments.0) })
}

/// Call it with `dy` to get `d_values`, or `(d_values, d_weights)` if there were weights.
///
/// With `sparse=True`, `d_values` is the pair `(rows, d_rows)` for the distinct rows indexed.
#[pyclass(module = "raddle", frozen)]
pub struct ReduceBackward {
    pub backward: Backward,
    device: Device,
    pub cost: usize,
}

#[pymethods]
impl ReduceBackward {
    #[pyo3(signature = (dy, sparse=false))]
    fn __call__<'py>(&self, dy: &Bound<'py, PyAny>, sparse: bool) -> Result<Bound<'py, PyAny>> {
        named("backward", || {
            let (py, dy) = (dy.py(), ArrayLike::new(dy, Some(self.device))?);
            let pass = if sparse { Backward::sparse_gradients } else { Backward::gradients };
            let gradients = compute(py, self.cost, || pass(&self.backward, dy.get()))?;
            let mut result = PyArray(gradients.values).into_bound_py_any(py)?;
            if let Some(rows) = gradients.rows {
                result = (PyArray(rows), result).into_bound_py_any(py)?;
            }
            if let Some(weights) = gradients.weights {
                result = (result, PyArray(weights)).into_bound_py_any(py)?;
            }
            Ok(result)
        })
    }
}

fn row_for_row(
    name: &'static str,
    values: &Bound<'_, PyAny>,
    device: Option<Device>,
    segments: &Segments,
    work: impl FnOnce(&Array) -> raddle::Result<Array> + Send,
) -> Result<PyArray> {
    named(name, || {
        let (py, values) = (values.py(), ArrayLike::new(values, device)?);
        Ok(PyArray(compute(py, cost(values.get(), segments), || work(values.get()))?))
    })
}

/// `exp(values)` over its sum within each group, column by column.
#[pyfunction]
pub fn segment_softmax(
    values: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
) -> Result<PyArray> {
    row_for_row("segment_softmax", values, None, segments.0, |values| segments.0.softmax(values))
}

#[pyfunction]
pub fn _softmax_backward(
    y: &PyArray,
    segments: SegmentsArgument<'_>,
    dy: &Bound<'_, PyAny>,
) -> Result<PyArray> {
    row_for_row("backward", dy, Some(y.0.device()), segments.0, |dy| {
        segments.0.softmax_backward(&y.0, dy)
    })
}

/// Running sums within each group, from its end if `reverse`.
#[pyfunction]
#[pyo3(signature = (values, segments, *, reverse=false))]
pub fn segment_cumsum(
    values: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
    reverse: bool,
) -> Result<PyArray> {
    row_for_row("segment_cumsum", values, None, segments.0, |values| {
        segments.0.cumsum(values, reverse)
    })
}

/// Repeats each group's row of `per_segment` over the group's own rows.
#[pyfunction]
pub fn segment_broadcast(
    per_segment: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
) -> Result<PyArray> {
    row_for_row("segment_broadcast", per_segment, None, segments.0, |rows| {
        segments.0.broadcast(rows)
    })
}
