//! The functions over groups that give one output row for each row: softmax, cumsum and broadcast.

use pyo3::prelude::*;
use raddle::{Array, Device, Segments};

use super::class::SegmentsArgument;
use super::reduce::cost;
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::ArrayLike;

/// Converts `values` to an array, and calls `work` with it. `name` is the operation, for errors.
fn run(
    name: &'static str,
    values: &Bound<'_, PyAny>,
    device: Option<Device>,
    segments: &Segments,
    work: &(dyn Fn(&Array) -> raddle::Result<Array> + Sync),
) -> Result<PyArray> {
    named(name, || {
        let (py, values) = (values.py(), ArrayLike::new(values, device)?);
        Ok(PyArray(compute(py, cost(values.get(), segments), || work(values.get()))?))
    })
}

/// `exp(values)` divided by its sum within each group, column by column.
#[pyfunction]
pub fn segment_softmax(
    values: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
) -> Result<PyArray> {
    run("segment_softmax", values, None, segments.0, &|values| segments.0.softmax(values))
}

/// Returns the gradient of a softmax's input, given its result `y` and the result's gradient `dy`.
#[pyfunction]
pub fn _softmax_backward(
    y: &PyArray,
    segments: SegmentsArgument<'_>,
    dy: &Bound<'_, PyAny>,
) -> Result<PyArray> {
    run("backward", dy, Some(y.0.device()), segments.0, &|dy| segments.0.softmax_backward(&y.0, dy))
}

/// Running sums within each group, starting from the group's end if `reverse`.
#[pyfunction]
#[pyo3(signature = (values, segments, *, reverse=false))]
pub fn segment_cumsum(
    values: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
    reverse: bool,
) -> Result<PyArray> {
    run("segment_cumsum", values, None, segments.0, &|values| segments.0.cumsum(values, reverse))
}

/// Copies row `g` of `per_segment` to every row of group `g`.
#[pyfunction]
pub fn segment_broadcast(
    per_segment: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
) -> Result<PyArray> {
    run("segment_broadcast", per_segment, None, segments.0, &|rows| segments.0.broadcast(rows))
}
