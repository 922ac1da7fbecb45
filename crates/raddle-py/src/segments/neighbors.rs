//! The native half of `raddle.neighbors.radius` and `knn`.

use pyo3::prelude::*;
use raddle::neighbors::{Cell, Points, Search};

use super::ragged::Batch;
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

#[derive(FromPyObject)]
pub enum PointsArgument<'py> {
    Cloud(Bound<'py, PyArray>),
    Batch(Bound<'py, Batch>),
}

impl PointsArgument<'_> {
    fn py(&self) -> Python<'_> {
        match self {
            Self::Cloud(cloud) => cloud.py(),
            Self::Batch(batch) => batch.py(),
        }
    }

    pub(super) fn get(&self) -> Points<'_> {
        match self {
            Self::Cloud(cloud) => Points::Cloud(&cloud.get().0),
            Self::Batch(batch) => Points::Batch(&batch.get().0),
        }
    }
}

#[derive(FromPyObject)]
pub enum Periodic {
    All(bool),
    Each(Vec<bool>),
}

fn search<'a>(
    points: &'a PointsArgument<'_>,
    queries: Option<&'a PointsArgument<'_>>,
) -> Search<'a> {
    Search { points: points.get(), queries: queries.map(PointsArgument::get) }
}

/// The work of comparing every query with every point.
fn cost(search: &Search<'_>) -> usize {
    let queries = search.queries.unwrap_or(search.points);
    search.points.coordinates().size().saturating_mul(queries.coordinates().size())
}

/// Returns the lists of `radius`, and their shifts if `gives_shifts`.
#[pyfunction]
pub fn _neighbors_within(
    points: PointsArgument<'_>,
    radius: f64,
    queries: Option<PointsArgument<'_>>,
    cell: Option<&PyArray>,
    periodic: Periodic,
    most: Option<usize>,
    gives_shifts: bool,
) -> Result<(Batch, Option<Batch>)> {
    let search = search(&points, queries.as_ref());
    let axes = cell.and_then(|cell| cell.0.shape().last().copied()).unwrap_or(0);
    let periodic = match periodic {
        Periodic::All(flag) => vec![flag; axes.min(Cell::MAX_DIMENSION)],
        Periodic::Each(flags) => flags,
    };
    let cell = cell.map(|cell| Cell { vectors: &cell.0, periodic: &periodic });
    // A small cell can give even one point any number of neighbours.
    let cost = if cell.is_some() { usize::MAX } else { cost(&search) };
    let (rows, shifts) = compute(points.py(), cost, || match gives_shifts {
        true => search.radius_with_shifts(radius, cell, most).map(|[a, b]| (a, Some(b))),
        false => search.radius(radius, cell, most).map(|rows| (rows, None)),
    })?;
    Ok((Batch(rows), shifts.map(Batch)))
}

/// Returns the lists of `knn`.
#[pyfunction]
pub fn _nearest_neighbors(
    points: PointsArgument<'_>,
    count: usize,
    queries: Option<PointsArgument<'_>>,
) -> Result<Batch> {
    let search = search(&points, queries.as_ref());
    Ok(Batch(compute(points.py(), cost(&search), || search.knn(count))?))
}
