//! The native half of `raddle.neighbors.sample` and `farthest_points`.

use pyo3::prelude::*;
use raddle::neighbors::{farthest_points, sample};

use super::class::SegmentsArgument;
use super::neighbors::PointsArgument;
use super::ragged::Batch;
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

/// Returns the numbers of the rows that `sample` chooses.
#[pyfunction]
pub fn _sample_rows(
    py: Python<'_>,
    lists: SegmentsArgument<'_>,
    count: usize,
    seed: u64,
) -> Result<Batch> {
    let cost = lists.0.rows().saturating_add(lists.0.len());
    Ok(Batch(compute(py, cost, || sample(lists.0, count, seed))?))
}

/// Returns the lists of `farthest_points`.
#[pyfunction]
pub fn _farthest_points(
    py: Python<'_>,
    points: PointsArgument<'_>,
    count: &PyArray,
    start: &PyArray,
) -> Result<Batch> {
    let points = points.get();
    let cost = points.coordinates().size().saturating_pow(2);
    Ok(Batch(compute(py, cost, || farthest_points(points, &count.0, &start.0))?))
}
