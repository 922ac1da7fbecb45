//! The plans for choosing some rows of each list, at random or by distance.

use crate::{DType, MAX_SEARCH_POINTS, SegmentPlan, View};

/// Chooses distinct rows of each list uniformly at random, by Floyd's algorithm.
///
/// To choose `k` of the `n` rows of list `i`, step `t` in `0..k` takes draw `t` of the
/// [`RandomStream`](crate::RandomStream) with key `i`, as a position up to `n - k + t`. If an earlier
/// step has taken that position, the step takes `n - k + t` itself. With `k = n`, that gives all
/// rows, so a backend makes no draws. The order of a sample's rows is unspecified.
#[derive(Clone, Copy, Debug)]
pub struct RandomRows<'a> {
    /// The lists to choose from.
    pub lists: &'a SegmentPlan,
    /// How many rows to choose from each list: at most its length, and at most [`Self::MAX_COUNT`].
    pub samples: &'a SegmentPlan,
    /// The seed of the streams.
    pub seed: u64,
}

/// Chooses points of each cloud in turn, each as far as possible from those before it.
///
/// Among the points not yet chosen, the next is the one whose least squared distance to a chosen point
/// is greatest. A tie goes to the lowest row. A squared distance is computed as for a
/// [`NeighborSearch`](crate::NeighborSearch).
#[derive(Clone, Copy, Debug)]
pub struct FarthestPoints<'a> {
    /// A C-contiguous matrix of finite `float32` or `float64`, with at least one column and at most
    /// [`MAX_SEARCH_POINTS`] rows.
    pub points: &'a View,
    /// The rows of each cloud.
    pub clouds: &'a SegmentPlan,
    /// How many points to choose from each cloud: at most all of them.
    pub samples: &'a SegmentPlan,
    /// The position of the first choice within each cloud, as contiguous `int64`.
    pub starts: &'a View,
}

fn assert_holds(out: &View, samples: &SegmentPlan, sources: &SegmentPlan) {
    assert!(out.is_c_contiguous() && out.dtype() == DType::Int64 && out.size() > 0);
    assert!(out.size() == samples.rows() && samples.count() == sources.count());
}

impl RandomRows<'_> {
    /// The most rows in one sample, so that twice a step's number fits in 32 bits.
    pub const MAX_COUNT: usize = i32::MAX as usize;

    /// Panics unless these are valid arguments for [`random_rows`](crate::Backend::random_rows).
    pub fn assert_valid(&self, out: &View) {
        assert_holds(out, self.samples, self.lists);
    }
}

impl FarthestPoints<'_> {
    /// Panics unless these are valid arguments for
    /// [`farthest_points`](crate::Backend::farthest_points).
    pub fn assert_valid(&self, out: &View) {
        let Self { points, clouds, samples, starts } = *self;
        assert_holds(out, samples, clouds);
        assert!(matches!(*points.shape(), [rows, 1..=usize::MAX] if rows == clouds.rows()));
        assert!(clouds.rows() <= MAX_SEARCH_POINTS);
        assert!(matches!(points.dtype(), DType::Float32 | DType::Float64));
        assert!(points.is_c_contiguous() && starts.is_c_contiguous());
        assert!(starts.dtype() == DType::Int64 && starts.size() == clouds.count());
    }
}
