//! [`Points`], and the checks on their shape and values.

use raddle_core::{Clouds, DType, Kind, MAX_SEARCH_POINTS, MapOp, Result, Tuple, ensure, error};

use crate::array::Array;
use crate::elementwise::equal;
use crate::key;
use crate::ragged::Ragged;
use crate::segments::Segments;

/// Below this size, the squared difference of two adjacent `float32` values may underflow.
pub(super) const SHORTEST_IN_FLOAT32: f64 = 1e-11;

/// Points, each of which is one row of a matrix.
#[derive(Clone, Copy, Debug)]
pub enum Points<'a> {
    /// One cloud.
    Cloud(&'a Array),
    /// A cloud in each list.
    Batch(&'a Ragged),
}

impl<'a> Points<'a> {
    /// The rows of all clouds.
    pub fn coordinates(self) -> &'a Array {
        match self {
            Self::Cloud(cloud) => cloud,
            Self::Batch(batch) => batch.values(),
        }
    }

    /// Checks the points, which errors call `name`, and converts them to contiguous `dtype`. Also
    /// returns the greatest magnitude of a coordinate.
    pub(super) fn checked(self, name: &str, dtype: DType) -> Result<(CheckedPoints, f64)> {
        let given = self.coordinates();
        let &[rows, 1..=usize::MAX] = given.shape() else {
            let shape = Tuple(given.shape());
            return Err(error!(Value, "{name} must have shape (n, d) with d >= 1, not {shape}"));
        };
        ensure!(
            given.dtype().kind() != Kind::Complex,
            Type,
            "{name} must be real, not {}",
            given.dtype()
        );
        ensure!(
            rows <= MAX_SEARCH_POINTS,
            Value,
            "{name} has {rows} rows, but the limit is {MAX_SEARCH_POINTS}"
        );
        let coordinates = given.contiguous_as(dtype)?.into_owned();
        let largest = match rows {
            0 => 0.0,
            _ => coordinates.whole().norm(f64::INFINITY)?.to_vec::<f64>()?[0],
        };
        if !largest.is_finite()
            && let Some(nth) = first_not_finite(&coordinates)?
        {
            let (row, axis) = (nth / given.shape()[1], nth % given.shape()[1]);
            let value = coordinates.get(key![row as isize, axis as isize])?.to_vec::<f64>()?[0];
            return Err(error!(
                Value,
                "row {row} of {name} has the coordinate {value}, but all must be finite"
            ));
        }
        let segments = match self {
            Self::Batch(batch) => batch.segments().clone(),
            Self::Cloud(_) => Segments::from_lengths(&Array::from_iter([rows as i64]))?
                .on_backend(given.backend())?,
        };
        Ok((CheckedPoints { coordinates, segments }, largest))
    }
}

/// The dtype in which the distances between points of `dtype` are computed.
pub(super) fn computed_in(dtype: DType) -> DType {
    if dtype.is_inexact() && dtype.size() <= 4 { DType::Float32 } else { DType::Float64 }
}

/// Whether `float32` can square the differences of coordinates up to `largest`.
pub(super) fn suits_float32(largest: f64) -> bool {
    largest == 0.0 || (SHORTEST_IN_FLOAT32..=1e15).contains(&largest)
}

/// The position in C order of the first NaN or infinity.
fn first_not_finite(array: &Array) -> Result<Option<usize>> {
    equal(&array.flat()?.apply(MapOp::IsFinite)?, false)?.first_nonzero()
}

/// Finite coordinates in a contiguous matrix of floats, with the rows of each cloud.
#[derive(Clone)]
pub(super) struct CheckedPoints {
    pub coordinates: Array,
    pub segments: Segments,
}

impl CheckedPoints {
    pub fn len(&self) -> usize {
        self.coordinates.shape()[0]
    }

    pub fn dimension(&self) -> usize {
        self.coordinates.shape()[1]
    }

    pub fn in_float64(self) -> Result<Self> {
        Ok(Self { coordinates: self.coordinates.into_dtype(DType::Float64)?, ..self })
    }

    pub fn plan(&self) -> Clouds<'_> {
        Clouds { coordinates: &self.coordinates.view, segments: self.segments.plan() }
    }
}
