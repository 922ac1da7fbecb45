//! [`Rule`]: which candidates are neighbours.
//!
//! A tree holds the points, or for a periodic search their images, and an *id* numbers those.

use raddle_core::{Images, NeighborSearch, Result};

use super::distance::{Coordinate, Matrix};
use super::store::Store;
use crate::runtime::{Ptr, pool};

pub struct Rule<'a, T> {
    pub points: Matrix<'a, T>,
    pub queries: Matrix<'a, T>,
    /// The greatest squared distance of a neighbour.
    pub greatest: T,
    /// The greatest squared distance in the tree at which a point may be a neighbour.
    pub outer: T,
    /// Up to this squared distance in the tree, a point is within the radius.
    pub inner: T,
    pub most: Option<usize>,
    pub is_nearest_first: bool,
    pub queries_are_points: bool,
    pub periodic: Option<Periodic<'a, T>>,
}

pub struct Periodic<'a, T> {
    images: Images<'a>,
    pub rows: Matrix<'a, i64>,
    pub shifts: Matrix<'a, i32>,
    pub query_shifts: Matrix<'a, i32>,
    cells: Matrix<'a, T>,
    /// If the points are the queries, the image of each that is the query itself.
    own_images: Store<u32>,
}

/// A query's row, and its cloud.
#[derive(Clone, Copy, Default)]
pub struct Query {
    pub row: usize,
    pub cloud: usize,
}

impl<'a, T: Coordinate> Rule<'a, T> {
    pub fn new(plan: &NeighborSearch<'a>) -> Result<Self> {
        let dimension = plan.dimension();
        let greatest = plan.limit.map_or(T::INFINITY, |limit| T::nearest(limit).before());
        let mut rule = Self {
            points: Matrix::new(plan.points.coordinates, dimension),
            queries: Matrix::new(plan.queries.unwrap_or(plan.points).coordinates, dimension),
            greatest,
            outer: greatest,
            inner: T::INFINITY,
            most: plan.most,
            is_nearest_first: plan.is_nearest_first(),
            queries_are_points: plan.queries.is_none(),
            periodic: plan.images.map(|images| Periodic::new(plan, images)).transpose()?,
        };
        if let Some(images) = plan.images {
            let radius = Into::<f64>::into(greatest).sqrt();
            let inner = (radius - images.slack).max(0.0) / images.stretch.powi(2);
            (rule.outer, rule.inner) = (rule.widen(greatest), T::nearest(inner * inner).before());
        }
        Ok(rule)
    }

    /// The id that is no candidate because it is the query itself.
    #[inline(always)]
    pub fn own_id(&self, query: Query) -> Option<u32> {
        self.queries_are_points.then(|| match &self.periodic {
            Some(periodic) => periodic.own_images[query.row],
            None => query.row as u32,
        })
    }

    /// The greatest squared distance in the tree of a candidate at the squared `distance`.
    #[inline(always)]
    pub fn widen(&self, distance: T) -> T {
        match &self.periodic {
            Some(periodic) => T::nearest(periodic.images.widen(distance.into())),
            None => distance,
        }
    }

    /// Keeps those of the `bits` whose `images` are beyond the radius.
    #[cold]
    pub fn images_beyond(&self, query: Query, images: &[u32], bits: u16) -> u16 {
        let (Some(periodic), mut rest, mut beyond) = (&self.periodic, bits, 0) else { return 0 };
        while rest != 0 {
            let nth = rest.trailing_zeros();
            let distance = self.image_distance(periodic, query, images[nth as usize]);
            beyond |= u16::from(distance > self.greatest) << nth;
            rest &= rest - 1;
        }
        beyond
    }

    /// The squared distance from a query to a periodic image.
    pub fn image_distance(&self, periodic: &Periodic<'_, T>, query: Query, image: u32) -> T {
        let (dimension, image) = (self.points.width, image as usize);
        let row = periodic.rows.at(image, 0) as usize;
        let cell = if periodic.cells.rows == dimension { 0 } else { query.cloud * dimension };
        let mut sum = T::ZERO;
        for axis in 0..dimension {
            let mut offset = T::ZERO;
            for vector in 0..dimension {
                let shift = periodic.shift(query.row, image, vector);
                offset += T::nearest(shift.into()) * periodic.cells.at(cell + vector, axis);
            }
            let step = (self.points.at(row, axis) - self.queries.at(query.row, axis)) + offset;
            sum += step * step;
        }
        sum
    }
}

impl<'a, T: Coordinate> Periodic<'a, T> {
    fn new(plan: &NeighborSearch<'a>, images: Images<'a>) -> Result<Self> {
        let dimension = plan.dimension();
        let count = if plan.queries.is_none() { plan.points.segments.rows() } else { 0 };
        let mut periodic = Self {
            images,
            rows: Matrix::new(images.rows, 1),
            shifts: Matrix::new(images.shifts, dimension),
            query_shifts: Matrix::new(images.query_shifts, dimension),
            cells: Matrix::new(images.cells, dimension),
            own_images: Store::new(count)?,
        };
        let own_images = Ptr::to_mut(&mut periodic.own_images);
        pool::for_ranges(if count > 0 { periodic.rows.rows } else { 0 }, 32, |images| {
            for image in images {
                let row = periodic.rows.at(image, 0) as usize;
                let moves =
                    (0..dimension).fold(0, |any, axis| any | periodic.shift(row, image, axis));
                if moves == 0 && row < count {
                    // SAFETY: the row is in bounds, and only one of its images has this shift.
                    unsafe { own_images.set(row, image as u32) };
                }
            }
        });
        Ok(periodic)
    }

    #[inline(always)]
    pub fn shift(&self, query: usize, image: usize, axis: usize) -> i32 {
        self.shifts.at(image, axis).wrapping_sub(self.query_shifts.at(query, axis))
    }
}
