//! [`Search`] checks a call of `radius` or `knn`, and hands its plan to the device.

use raddle_core::{DType, During, MAX_SEARCH_POINTS, NeighborSearch, Result, ensure};

use super::cell::{Cell, Lattices};
use super::images::PeriodicImages;
use super::points::{CheckedPoints, Points, SHORTEST_IN_FLOAT32, computed_in, suits_float32};
use crate::array::{Array, Blank, promote_types};
use crate::ragged::Ragged;
use crate::segments::Segments;

/// Moving a point into the cell rounds it in proportion to its size. Beyond this many radii, that
/// error in `float32` would widen the search of every query.
const FARTHEST_IN_FLOAT32: f64 = 16384.0;

/// A search among points. Each result has a list for each query, of `int64` rows of the points.
///
/// ```
/// use raddle::Array;
/// use raddle::neighbors::{Points, Search};
///
/// let line = Array::from_iter([0.0, 1.0, 5.0]).reshape(&[3, 1])?;
/// let search = Search { points: Points::Cloud(&line), queries: None };
/// assert_eq!(search.knn(1)?.values().to_vec::<i64>()?, [1, 0, 1]);
/// assert_eq!(search.radius(4.0, None, None)?.values().to_vec::<i64>()?, [1, 0]);
/// # Ok::<(), raddle::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Search<'a> {
    /// The points to find.
    pub points: Points<'a>,
    /// The places to search from, with as many clouds as the points. Without them the points are the
    /// queries, and a point is not its own neighbour.
    pub queries: Option<Points<'a>>,
}

impl Search<'_> {
    /// Lists the `count` nearest points, nearest first, with ties by row.
    pub fn knn(&self, count: usize) -> Result<Ragged> {
        let run = || Ok(self.checked(|_| true)?.find(None, Some(count), None)?.0);
        run().during("knn")
    }

    /// Lists the points nearer than `radius` in ascending order, or only the `most` nearest of them.
    pub fn radius(
        &self,
        radius: f64,
        cell: Option<Cell<'_>>,
        most: Option<usize>,
    ) -> Result<Ragged> {
        self.within(radius, cell, most, false).map(|(rows, _)| rows).during("radius")
    }

    /// As [`radius`](Self::radius), but also gives each neighbour's shift as a row of `int32`. The
    /// vector to a neighbour is `points[j] + shift @ cell - queries[i]`.
    pub fn radius_with_shifts(
        &self,
        radius: f64,
        cell: Option<Cell<'_>>,
        most: Option<usize>,
    ) -> Result<[Ragged; 2]> {
        let run = || {
            let (rows, shifts) = self.within(radius, cell, most, true)?;
            let shape = [rows.values().size(), self.points.coordinates().shape()[1]];
            let zeros = || Blank::new(&shape, DType::Int32).device(rows.values().device()).zeros();
            let shifts = rows.with_values(shifts.map_or_else(zeros, Ok)?)?;
            Ok([rows, shifts])
        };
        run().during("radius")
    }

    fn within(
        &self,
        radius: f64,
        cell: Option<Cell<'_>>,
        most: Option<usize>,
        gives_shifts: bool,
    ) -> Result<(Ragged, Option<Array>)> {
        ensure!(radius >= 0.0, Value, "the radius r is {radius}, but must be at least 0");
        let search = self.checked(|largest| {
            let is_far = cell.is_some() && largest > FARTHEST_IN_FLOAT32 * radius;
            radius == 0.0 || (radius >= SHORTEST_IN_FLOAT32 && !is_far)
        })?;
        let lattices = cell.map(|cell| Lattices::new(cell, &search.points)).transpose()?.flatten();
        if radius == 0.0 || most == Some(0) || search.is_empty() {
            return search.no_neighbors();
        }
        // A square that underflows must still admit duplicates.
        let limit = match search.points.coordinates.dtype() {
            DType::Float32 => (radius as f32).powi(2).max(f32::MIN_POSITIVE).into(),
            _ => radius.powi(2).max(f64::MIN_POSITIVE),
        };
        let Some(lattices) = lattices else { return search.find(Some(limit), most, None) };
        let (points, queries) = (&search.points, search.queries.as_ref());
        match PeriodicImages::new(&lattices, points, queries, limit, most)? {
            Some(images) => search.find(Some(limit), most, Some((&images, gives_shifts))),
            None => search.no_neighbors(),
        }
    }

    /// `allows_float32` gets the greatest magnitude of a coordinate.
    fn checked(&self, allows_float32: impl Fn(f64) -> bool) -> Result<CheckedSearch> {
        let given = self.points.coordinates();
        let other = self.queries.map_or(given, Points::coordinates);
        given.check_same_device(other)?;
        let dtype = computed_in(promote_types(given.dtype(), other.dtype()));
        let (points, largest) = self.points.checked("points", dtype)?;
        let queries = self.queries.map(|queries| queries.checked("queries", dtype)).transpose()?;
        let (queries, largest_query) = queries.unzip();
        let largest = largest.max(largest_query.unwrap_or(0.0));
        if let Some(queries) = &queries {
            let (ours, theirs) = (points.dimension(), queries.dimension());
            ensure!(ours == theirs, Value, "points have {ours} coordinates, but queries {theirs}");
            let (ours, theirs) = (points.segments.len(), queries.segments.len());
            ensure!(
                ours == theirs,
                Value,
                "points has {ours} clouds, but queries has {theirs}; a batch needs a Ragged of queries with a list for each cloud"
            );
        }
        if suits_float32(largest) && allows_float32(largest) {
            return Ok(CheckedSearch { points, queries });
        }
        let queries = queries.map(CheckedPoints::in_float64).transpose()?;
        Ok(CheckedSearch { points: points.in_float64()?, queries })
    }
}

struct CheckedSearch {
    points: CheckedPoints,
    queries: Option<CheckedPoints>,
}

impl CheckedSearch {
    fn query_count(&self) -> usize {
        self.queries.as_ref().unwrap_or(&self.points).len()
    }

    fn is_empty(&self) -> bool {
        self.points.len() == 0 || self.query_count() == 0
    }

    fn no_neighbors(&self) -> Result<(Ragged, Option<Array>)> {
        let device = self.points.coordinates.device();
        let zeros = |len| Blank::new(&[len], DType::Int64).device(device).zeros();
        Ok((Ragged::new(&zeros(0)?, &Segments::from_lengths(&zeros(self.query_count())?)?)?, None))
    }

    /// `images` comes with whether the result has shifts.
    fn find(
        &self,
        limit: Option<f64>,
        most: Option<usize>,
        images: Option<(&PeriodicImages, bool)>,
    ) -> Result<(Ragged, Option<Array>)> {
        if most == Some(0) || self.is_empty() {
            return self.no_neighbors();
        }
        let plan = NeighborSearch {
            points: self.points.plan(),
            queries: self.queries.as_ref().map(CheckedPoints::plan),
            limit,
            most: most.map(|most| most.min(MAX_SEARCH_POINTS)),
            images: images.map(|(images, gives_shifts)| images.plan(gives_shifts)),
        };
        let found = self.points.coordinates.backend().find_neighbors(&plan)?;
        let rows = Ragged::new(&Array::owning(found.rows), &Segments::from_plan(found.lists))?;
        Ok((rows, found.shifts.map(Array::owning)))
    }
}
