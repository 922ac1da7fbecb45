//! Samples of each list: at random, or of points that are far apart.

use raddle_core::{DType, During, FarthestPoints, RandomRows, Result, Tuple, View, ensure, error};

use super::points::{Points, computed_in, suits_float32};
use crate::array::{Array, Blank};
use crate::elementwise::{bitwise_and, bitwise_or, greater, greater_equal, less, minimum};
use crate::ragged::Ragged;
use crate::segments::Segments;

/// Chooses up to `count` rows of each list, uniformly and without replacement. Returns lists of the
/// rows' numbers, in ascending order.
///
/// A list's sample depends only on `seed`, `count`, and the list's number and length.
pub fn sample(lists: &Segments, count: usize, seed: u64) -> Result<Ragged> {
    let run = || {
        ensure!(lists.is_consecutive(), Value, "the rows must be sorted by list");
        let (lengths, count) = (lists.lengths()?, count.min(lists.rows()));
        let counts = minimum(&lengths, count as i64)?;
        if count > RandomRows::MAX_COUNT {
            let (most, limit) = (counts.max_integer()? as usize, RandomRows::MAX_COUNT);
            ensure!(most <= limit, Value, "a sample has {most} rows, but the limit is {limit}");
        }
        let (samples, backend) = (Segments::from_lengths(&counts)?, lengths.backend());
        let mut rows = Array::owning(View::allocate(backend, &[samples.rows()], DType::Int64)?);
        if rows.size() > 0 {
            let plan = RandomRows { lists: lists.plan(), samples: samples.plan(), seed };
            backend.random_rows(&plan, &rows.view)?;
            if count > 1 {
                rows = samples.sort(&rows, false)?;
            }
        }
        Ragged::new(&rows, &samples)
    };
    run().during("sample")
}

/// Chooses up to `count` points of each cloud, each as far as possible from those before it, with
/// ties by row. Returns a list of row numbers for each cloud, in the order of choice.
///
/// `start` is the position of the first choice within its cloud. It and `count` hold one integer,
/// or one for each cloud.
///
/// ```
/// use raddle::Array;
/// use raddle::neighbors::{Points, farthest_points};
///
/// let line = Array::from_iter([0.0, 1.0, 5.0, 9.0]).reshape(&[4, 1])?;
/// let (count, start) = (Array::from_iter([3]), Array::from_iter([0]));
/// let chosen = farthest_points(Points::Cloud(&line), &count, &start)?;
/// assert_eq!(chosen.values().to_vec::<i64>()?, [0, 3, 2]);
/// # Ok::<(), raddle::Error>(())
/// ```
pub fn farthest_points(points: Points<'_>, count: &Array, start: &Array) -> Result<Ragged> {
    let run = || {
        let dtype = computed_in(points.coordinates().dtype());
        let (points, largest) = points.checked("points", dtype)?;
        let points = if suits_float32(largest) { points } else { points.in_float64()? };
        let (lengths, backend) = (points.segments.lengths()?, points.coordinates.backend());
        let counts = minimum(&for_each_cloud(count, "count", &lengths)?, &lengths)?;
        let starts = for_each_cloud(start, "start", &lengths)?;
        let is_outside = bitwise_or(&less(&starts, 0)?, &greater_equal(&starts, &lengths)?)?;
        let is_outside = bitwise_and(&is_outside, &greater(&counts, 0)?)?;
        if let Some(nth) = bitwise_or(&is_outside, &less(&counts, 0)?)?.first_nonzero()? {
            let (count, start) = (counts.integer_at(nth)?, starts.integer_at(nth)?);
            ensure!(count >= 0, Value, "count is {count}, but must be at least 0");
            let len = lengths.integer_at(nth)?;
            return Err(error!(
                Index,
                "start {start} is out of bounds for cloud {nth}, which has {len} points"
            ));
        }
        let samples = Segments::from_lengths(&counts)?;
        let rows = View::allocate(backend, &[samples.rows()], DType::Int64)?;
        if rows.size() > 0 {
            let plan = FarthestPoints {
                points: &points.coordinates.view,
                clouds: points.segments.plan(),
                samples: samples.plan(),
                starts: &starts.view,
            };
            backend.farthest_points(&plan, &rows)?;
        }
        Ragged::new(&Array::owning(rows), &samples)
    };
    run().during("farthest_points")
}

/// Copies one integer, or one for each cloud, to a new `int64` array like `lengths`.
fn for_each_cloud(given: &Array, name: &str, lengths: &Array) -> Result<Array> {
    let (clouds, dtype) = (lengths.size(), given.dtype());
    ensure!(
        dtype.is_integer() || given.size() == 0,
        Type,
        "{name} must hold integers, not {dtype}"
    );
    ensure!(
        given.ndim() <= 1 && [1, clouds].contains(&given.size()),
        Value,
        "{name} must be one integer or one for each of {clouds} clouds, but has shape {}",
        Tuple(given.shape())
    );
    // A huge `uint64` must not become a negative `int64`.
    let capped = if dtype == DType::UInt64 { &minimum(given, i64::MAX)? } else { given };
    let out = Blank::new(&[clouds], DType::Int64).device(lengths.device()).uninitialized()?;
    out.set(&[], &*capped.on_backend(lengths.backend())?).map(|()| out)
}
