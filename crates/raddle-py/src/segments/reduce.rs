//! `segment_reduce` and its gradient.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use raddle::{Array, Backward, Device, Grouped, IndexMode, Reduction, Segments, UnsortedIds};

use super::class::{PySegments, SegmentsArgument};
use crate::arguments::{Argument, python_number};
use crate::array::PyArray;
use crate::interchange::raw_elements::RawElements;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, device_of};
use crate::operands::lists;

/// Converts the arguments of a reduction, and calls `work` with the groups that they describe.
/// `options` are `indices`, `weights`, `where` and `empty`.
pub fn with_groups<T: Send>(
    values: &Bound<'_, PyAny>,
    segments: &Segments,
    op: &str,
    options: [Argument<'_, '_>; 4],
    work: impl Fn(Grouped<'_>, Reduction) -> raddle::Result<T> + Sync,
) -> Result<T> {
    let mut result = None;
    run_on_groups(values, segments, op, options, &mut |groups, op| {
        result = Some(work(groups, op)?);
        Ok(())
    })?;
    Ok(result.expect("a call that succeeded has a result"))
}

/// The body of [`with_groups`]. It is not generic, so that it is compiled only once.
fn run_on_groups(
    values: &Bound<'_, PyAny>,
    segments: &Segments,
    op: &str,
    [indices, weights, mask, empty]: [Argument<'_, '_>; 4],
    work: &mut (dyn FnMut(Grouped<'_>, Reduction) -> raddle::Result<()> + Send),
) -> Result<()> {
    let (py, op) = (values.py(), op.parse()?);
    let device = [weights, indices, mask].into_iter().find_map(|own| device_of(own.as_slice()));
    let values = ArrayLike::new(values, device)?;
    let (values, device) = (values.get(), values.get().device());
    let indices = indices.map(lists::index_keeping_integers).transpose()?;
    let indices = indices.as_ref().map(|indices| indices.index_for(device)).transpose()?;
    let weights = weights.map(|weights| ArrayLike::new(weights, Some(device))).transpose()?;
    let mask = mask.map(ArrayLike::index).transpose()?;
    let mask = mask.as_ref().map(|mask| mask.index_for(device)).transpose()?;
    let empty = empty.map(|empty| lists::fill_value(empty, device)).transpose()?;
    let mut grouped = segments.group(values);
    if let Some(indices) = &indices {
        grouped = grouped.indices(indices);
    }
    if let Some(weights) = &weights {
        grouped = grouped.weights(weights.get());
    }
    if let Some(mask) = &mask {
        grouped = grouped.mask(mask);
    }
    if let Some(empty) = &empty {
        grouped = grouped.empty(empty.get());
    }
    Ok(compute(py, cost(values, segments), || work(grouped, op))?)
}

/// Runs the reduction if it needs no sorting of the rows.
fn reduce_unsorted(
    py: Python<'_>,
    values: &Array,
    ids: &UnsortedIds,
    op: Reduction,
    empty: Argument<'_, '_>,
) -> Result<Option<Array>> {
    let empty = match empty.map(python_number).transpose()? {
        Some(None) => return Ok(None),
        number => number.flatten(),
    };
    Ok(compute(py, ids.rows(), || ids.reduce(values, op, empty))?)
}

/// Returns `table[indices]`, if importing the table would copy it and the indices select less.
fn gather_before_import<'py>(
    table: &Bound<'py, PyAny>,
    indices: &Bound<'_, PyAny>,
    weights: Argument<'_, '_>,
    segments: &Segments,
) -> Result<Option<Bound<'py, PyAny>>> {
    let device = device_of(weights.as_slice()).or_else(|| device_of(&[indices]));
    let Some(raw) = RawElements::new(table, device)? else { return Ok(None) };
    let indices = lists::keeping_integers(indices, Some(Device::Cpu))?;
    let (py, indices) = (table.py(), indices.get());
    if indices.shape() != [segments.rows()] || !indices.dtype().is_integer() {
        return Ok(None);
    }
    let rows = compute(py, usize::MAX, || raw.take(indices, Some(0), IndexMode::Raise))?;
    Ok(rows.map(|rows| PyArray(rows).into_bound_py_any(py)).transpose()?)
}

/// Estimates how many elements a call touches, where `rows` has the shape of its rows.
pub fn cost(rows: &Array, segments: &Segments) -> usize {
    rows.shape()
        .iter()
        .skip(1)
        .product::<usize>()
        .saturating_mul(segments.rows().max(segments.len()))
}

/// Reduces each group of rows of `values` to one row.
///
/// `op` is sum, mean, prod, max, min, first, last, argmax, argmin, logsumexp, var, std, any, all,
/// median, nunique or count. With `indices`, the groups cover `values[indices]`, which is never
/// built. `weights` has one number for each row of a sum or mean, or has further leading axes of the
/// values. `where` has one bool for each row; a row whose bool is false is left out and never read.
/// `skipna` leaves out each NaN. var and std divide by the length minus `ddof`. A group without rows
/// gives `empty` if that is passed, or else the reduction's identity. If the reduction has no
/// identity, the group is a ValueError.
#[pyfunction]
#[pyo3(signature = (values, segments, op, *, indices=None, weights=None, r#where=None, empty=None, ddof=0.0, skipna=false))]
#[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn segment_reduce(
    values: &Bound<'_, PyAny>,
    segments: &Bound<'_, PyAny>,
    op: &str,
    indices: Argument<'_, '_>,
    weights: Argument<'_, '_>,
    r#where: Argument<'_, '_>,
    empty: Argument<'_, '_>,
    ddof: f64,
    skipna: bool,
) -> Result<PyArray> {
    named("segment_reduce", || {
        let segments = PySegments::of(segments.as_borrowed())?;
        let converted;
        let mut values = values;
        if let (Some(ids), [None, None, None]) = (segments.unsorted(), [indices, weights, r#where])
            && ddof == 0.0
            && !skipna
        {
            let (py, array) = (values.py(), ArrayLike::new(values, None)?.get().clone());
            if let Some(reduced) = reduce_unsorted(py, &array, ids, op.parse()?, empty)? {
                return Ok(PyArray(reduced));
            }
            converted = PyArray(array).into_bound_py_any(py)?;
            values = &converted;
        }
        let segments = segments.planned(values.py())?;
        let rows = match (indices, r#where) {
            (Some(indices), None) => gather_before_import(values, indices, weights, segments)?,
            _ => None,
        };
        let (values, indices) = rows.as_ref().map_or((values, indices), |rows| (rows, None));
        with_groups(values, segments, op, [indices, weights, r#where, empty], |groups, op| {
            groups.ddof(ddof).skip_nan(skipna).reduce(op)
        })
        .map(PyArray)
    })
}

/// The result of `segment_reduce`, and a function that maps its gradient to the operands' gradients.
///
/// That function keeps its own copy of whatever it reads, so the operands may change meanwhile.
#[pyfunction]
#[pyo3(signature = (values, segments, op, *, indices=None, weights=None, r#where=None, empty=None, ddof=0.0, skipna=false))]
#[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
pub fn segment_reduce_vjp(
    values: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
    op: &str,
    indices: Argument<'_, '_>,
    weights: Argument<'_, '_>,
    r#where: Argument<'_, '_>,
    empty: Argument<'_, '_>,
    ddof: f64,
    skipna: bool,
) -> Result<(PyArray, ReduceBackward)> {
    named("segment_reduce_vjp", || {
        let (y, backward) = with_groups(
            values,
            segments.0,
            op,
            [indices, weights, r#where, empty],
            |groups, op| groups.ddof(ddof).skip_nan(skipna).reduce_vjp(op),
        )?;
        let backward = ReduceBackward { backward, device: y.device(), cost: cost(&y, segments.0) };
        Ok((PyArray(y), backward))
    })
}

/// Returns a backward function that keeps no copy of the operands. It serves `raddle.torch`, where
/// PyTorch's version counters detect an operand that has changed.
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

/// The backward function of a reduction. Call it with the result's gradient `dy` to get `d_values`,
/// or `(d_values, d_weights)` if there were weights.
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
