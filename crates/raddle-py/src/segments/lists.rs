//! The functions behind the methods of `Ragged` that order each list, or run along it.

use pyo3::prelude::*;
use raddle::{Array, Segments, TopK, ensure, error};

use super::class::{PySegments, SegmentsArgument};
use super::reduce::with_groups;
use crate::arguments::{Argument, saturated};
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::lists::fill_value;

/// Calls `work` on the values, without the GIL if they are many.
fn run<T: Send>(
    values: &Bound<'_, PyArray>,
    segments: &Segments,
    work: impl FnOnce(&Array) -> raddle::Result<T> + Send,
) -> Result<T> {
    let array = &values.get().0;
    Ok(compute(values.py(), super::reduce::cost(array, segments), || work(array))?)
}

/// Parses a count of at least `least`. One that no list could reach is as good as a greater one.
fn count(name: &str, object: &Bound<'_, PyAny>, least: isize) -> Result<usize> {
    let count = saturated(object)?;
    ensure!(count >= least, Value, "{name} is {object}, but must be at least {least}");
    Ok(count as usize)
}

/// Each list sorted, or the positions that sort it.
#[pyfunction]
pub fn _list_sort(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
    descending: bool,
    gives_positions: bool,
) -> Result<PyArray> {
    let sort = if gives_positions { Segments::argsort } else { Segments::sort };
    run(values, segments.0, |values| sort(segments.0, values, descending)).map(PyArray)
}

/// The `k` greatest values of each list, their positions, and the lists that they form.
#[pyfunction]
pub fn _list_top_k(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
    k: &Bound<'_, PyAny>,
) -> Result<(PyArray, PyArray, PySegments)> {
    named("top_k", || {
        let k = count("k", k, 0)?;
        let TopK { values, positions, segments } =
            run(values, segments.0, |values| segments.0.top_k(values, k))?;
        Ok((PyArray(values), PyArray(positions), segments.into()))
    })
}

/// Each value's place in its sorted list.
#[pyfunction]
pub fn _list_rank(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
    method: &str,
    descending: bool,
) -> Result<PyArray> {
    named("rank", || {
        run(values, segments.0, |values| segments.0.rank(values, method.parse()?, descending))
            .map(PyArray)
    })
}

/// The distinct values of each list, and the lists that they form.
#[pyfunction]
pub fn _list_unique(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
) -> Result<(PyArray, PySegments)> {
    let (values, segments) = run(values, segments.0, |values| segments.0.unique(values))?;
    Ok((PyArray(values), segments.into()))
}

/// The quantiles of each list, along a new last axis.
#[pyfunction]
pub fn _list_quantiles(
    values: &Bound<'_, PyAny>,
    segments: SegmentsArgument<'_>,
    fractions: Vec<f64>,
    method: &str,
    mask: Argument<'_, '_>,
    empty: Argument<'_, '_>,
    skipna: bool,
) -> Result<PyArray> {
    named("quantile", || {
        with_groups(values, segments.0, "median", [None, None, mask, empty], |groups, _| {
            groups.skip_nan(skipna).quantiles(&fractions, method.parse()?)
        })
        .map(PyArray)
    })
}

/// The running result along each list of `op`, which is cumprod, cummax or cummin.
#[pyfunction]
pub fn _list_scan(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
    op: &str,
) -> Result<PyArray> {
    run(values, segments.0, |values| match op {
        "cumprod" => segments.0.cumprod(values),
        "cummax" => segments.0.cummax(values),
        "cummin" => segments.0.cummin(values),
        _ => Err(error!(Value, "{op:?} is not a scan; choose from cumprod, cummax, cummin")),
    })
    .map(PyArray)
}

/// Each list moved `by` places towards its end.
#[pyfunction]
pub fn _list_shift(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
    by: &Bound<'_, PyAny>,
    fill: &Bound<'_, PyAny>,
) -> Result<PyArray> {
    named("shift", || {
        let (by, fill) = (saturated(by)?, fill_value(fill, values.get().0.device())?);
        let fill = fill.get();
        run(values, segments.0, |values| segments.0.shift(values, by, fill)).map(PyArray)
    })
}

/// The differences of rows that are `lag` apart in each list, and the lists that they form.
#[pyfunction]
pub fn _list_diff(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
    lag: &Bound<'_, PyAny>,
) -> Result<(PyArray, PySegments)> {
    named("diff", || {
        let lag = count("lag", lag, 0)?;
        let (values, segments) = run(values, segments.0, |values| segments.0.diff(values, lag))?;
        Ok((PyArray(values), segments.into()))
    })
}

/// The reduction `op` of each row's trailing window.
#[pyfunction]
pub fn _list_rolling(
    values: &Bound<'_, PyArray>,
    segments: SegmentsArgument<'_>,
    window: &Bound<'_, PyAny>,
    op: &str,
    ddof: f64,
) -> Result<PyArray> {
    named("rolling", || {
        let (window, op) = (count("window", window, 1)?, op.parse()?);
        run(values, segments.0, |values| segments.0.rolling(values, window, op, ddof)).map(PyArray)
    })
}
