//! The plan of a neighbour search, and the definition of its result on every device.
//!
//! **The squared distance** from query `q` to point `p` is computed in their dtype. Each operation
//! is rounded, and none is fused:
//!
//! ```text
//! v[k] = p[k] - q[k]                      without a cell
//! v[k] = (p[k] - q[k]) + offset[k]        with a cell, for a shift s
//! offset[k] = (s[0] * cell[0][k] + s[1] * cell[1][k]) + ...
//! squared distance = (v[0] * v[0] + v[1] * v[1]) + ...
//! ```
//!
//! Swapping `p` and `q` and negating `s` gives the same bits, so the result is symmetric.
//!
//! **The candidates** of a query are the points of its cloud, each with every shift that is zero on
//! the axes that are not periodic. If the points are the queries, a query's own row with a shift of
//! zero is no candidate.
//!
//! **The neighbours** are the candidates whose squared distance is less than the limit. If there are
//! more than `most`, those that come first by squared distance, then row, then shift are kept. Shifts
//! compare lexicographically.
//!
//! Rounding is monotonic, so the same formula applied to the gaps between two bounding boxes is never
//! more than the squared distance of any two points in them. Pruning by boxes thus needs no margin.

use crate::{DType, Error, SegmentPlan, View, error};

/// The most points, queries or periodic images in one search, so that their numbers fit `int32`.
pub const MAX_SEARCH_POINTS: usize = i32::MAX as usize;

/// Points, divided into clouds of consecutive rows.
#[derive(Clone, Copy, Debug)]
pub struct Clouds<'a> {
    /// A C-contiguous matrix of finite `float32` or `float64`, with a point in each row. It is not
    /// empty, though some clouds may be.
    pub coordinates: &'a View,
    /// The rows of each cloud.
    pub segments: &'a SegmentPlan,
}

/// A search for the neighbours of each query among the points of its cloud.
///
/// All clouds have the same dtype, dimension and number of segments.
#[derive(Clone, Copy, Debug)]
pub struct NeighborSearch<'a> {
    /// The points.
    pub points: Clouds<'a>,
    /// The queries, unless they are the points.
    pub queries: Option<Clouds<'a>>,
    /// The square of the radius: a positive value of the dtype, which may be infinite. It is `None`
    /// for `knn`, which also lists points whose squared distance overflows.
    pub limit: Option<f64>,
    /// The most neighbours in a list, from 1 to [`MAX_SEARCH_POINTS`]. It is given if `limit` is not.
    pub most: Option<usize>,
    /// The periodic images. They are given only with a `limit`.
    pub images: Option<Images<'a>>,
}

/// The periodic images of the points that may be neighbours of a query.
///
/// They turn a periodic search into a plain one: a backend looks for [`positions`](Self::positions)
/// near the [`queries`](Self::queries). Those are rounded, so it prunes with the margin of
/// [`widen`](Self::widen), and the squared distance of the original points decides. For image `m`
/// and query `i`, the point is `rows[m]`, and the shift is `shifts[m] - query_shifts[i]`.
#[derive(Clone, Copy, Debug)]
pub struct Images<'a> {
    /// Each image's position. Images are sorted by row and then shift, so their numbers have the
    /// order of the result.
    pub positions: Clouds<'a>,
    /// Each image's row in the points, as contiguous `int64`.
    pub rows: &'a View,
    /// The shift from each image's point to its position, as a C-contiguous matrix of `int32`.
    pub shifts: &'a View,
    /// Each query, moved into the cell.
    pub queries: Clouds<'a>,
    /// The shift that moved each query, as a C-contiguous matrix of `int32`.
    pub query_shifts: &'a View,
    /// The cells in the points' dtype: C-contiguous, of shape `(1, d, d)` or `(clouds, d, d)`.
    pub cells: &'a View,
    /// A factor slightly above 1. See [`widen`](Self::widen).
    pub stretch: f64,
    /// A small distance. See [`widen`](Self::widen).
    pub slack: f64,
    /// Whether the result includes the shifts.
    pub gives_shifts: bool,
}

impl Images<'_> {
    /// A pair has two squared distances: the defined one, and that from the moved query to the
    /// image's position. If one is at most `squared`, the other is at most this. That still holds if
    /// the formula is evaluated in the points' dtype.
    #[inline]
    pub fn widen(&self, squared: f64) -> f64 {
        (squared.sqrt() * self.stretch + self.slack).powi(2)
    }
}

/// The result of a [`NeighborSearch`], in new memory.
#[derive(Debug)]
pub struct Neighbors {
    /// A segment for each query.
    pub lists: SegmentPlan,
    /// The `int64` row of each neighbour, counted over all clouds.
    pub rows: View,
    /// If [wanted](Images::gives_shifts), each neighbour's shift, in a matrix of `int32`.
    pub shifts: Option<View>,
}

impl NeighborSearch<'_> {
    /// The dtype of the coordinates.
    pub fn dtype(&self) -> DType {
        self.points.coordinates.dtype()
    }

    /// The number of coordinates in a point.
    pub fn dimension(&self) -> usize {
        self.points.coordinates.shape()[1]
    }

    /// Whether lists are in order of squared distance and then row, as for `knn`. If not, they are in
    /// order of row and then shift, even with [`most`](Self::most).
    pub fn is_nearest_first(&self) -> bool {
        self.limit.is_none()
    }

    /// The bytes that each neighbour takes in the result.
    pub fn bytes_per_pair(&self) -> usize {
        let has_shifts = self.images.is_some_and(|images| images.gives_shifts);
        8 + if has_shifts { 4 * self.dimension() } else { 0 }
    }

    /// The error for a result that does not fit in the device's memory. `pairs` may be an estimate,
    /// where counting would be slow.
    pub fn too_large(&self, pairs: u64, is_exact: bool) -> Error {
        let about = if is_exact { "" } else { "about " };
        let gibibytes = pairs as f64 * self.bytes_per_pair() as f64 / f64::from(1 << 30);
        let remedy = match (self.limit, self.most) {
            (None, _) => "use a smaller k",
            (_, None) => "use a smaller r or max_neighbors",
            _ => "use a smaller max_neighbors",
        };
        error!(
            Memory,
            "the result has {about}{pairs} pairs, which need {gibibytes:.1} GiB and do not fit in memory; {remedy}, or fewer queries at a time"
        )
    }
}
