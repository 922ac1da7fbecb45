//! Groups of rows, and reductions over each group.

mod reduce;

use std::sync::Arc;

use raddle_core::{Boundaries, DType, Device, During, Error, Result, SegmentPlan, Tuple};
use raddle_core::{ensure, error};
pub use reduce::{Grouped, Reduction};

use crate::{Array, key, subtract};

/// Says which rows belong to which group. It is checked once, owns its data, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Segments {
    plan: Arc<SegmentPlan>,
}

impl Segments {
    /// Consecutive groups with these numbers of rows.
    pub fn from_lengths(lengths: &Array) -> Result<Self> {
        let run = || {
            let lengths = integer_vector(lengths, "lengths")?;
            match lengths.backend().plan_segments(Boundaries::Lengths(&lengths.view))? {
                Ok(plan) => Ok(Self { plan: Arc::new(plan) }),
                Err(position) => Err(bad_length(position, integer_at(&lengths, position)?)),
            }
        };
        run().during("Segments.from_lengths")
    }

    /// Consecutive groups between these row numbers: zero, then the end of each group.
    pub fn from_offsets(offsets: &Array) -> Result<Self> {
        let run = || {
            let offsets = integer_vector(offsets, "offsets")?;
            ensure!(
                offsets.size() > 0,
                Value,
                "offsets is empty, but must at least hold the first 0"
            );
            match offsets.backend().plan_segments(Boundaries::Offsets(&offsets.view))? {
                Ok(plan) => Ok(Self { plan: Arc::new(plan) }),
                Err(position) => Err(bad_offset(&offsets, position)?),
            }
        };
        run().during("Segments.from_offsets")
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.plan.count()
    }

    /// Whether there are no groups.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of rows in all groups.
    pub fn rows(&self) -> usize {
        self.plan.rows()
    }

    /// Where its own arrays live.
    pub fn device(&self) -> Device {
        self.plan.offsets().backend().device()
    }

    /// Zero, then the running total of the lengths, as read-only `int64`.
    pub fn offsets(&self) -> Array {
        Array::borrowing(self.plan.offsets().frozen(), false)
    }

    /// The number of rows in each group, as `int64`.
    pub fn lengths(&self) -> Result<Array> {
        let offsets = Array::borrowing(self.plan.offsets().clone(), false);
        subtract(&offsets.get(key![1..])?, &offsets.get(key![..-1])?)
    }
}

/// Checks that `array` lists integers. An empty one may have any dtype, as `[]` has none.
fn integer_vector(array: &Array, name: &str) -> Result<Array> {
    ensure!(array.ndim() == 1, Value, "{name} must be 1-d, not of shape {}", Tuple(array.shape()));
    let dtype = if array.size() == 0 { DType::Int64 } else { array.dtype() };
    ensure!(dtype.is_integer(), Type, "{name} must be integers, not {dtype}");
    Ok(array.as_dtype(dtype)?.into_owned())
}

fn integer_at(vector: &Array, position: usize) -> Result<i128> {
    let item = vector.get(key![position as isize])?.item()?;
    Ok(if vector.dtype() == DType::UInt64 {
        item.get::<u64>().into()
    } else {
        item.get::<i64>().into()
    })
}

fn bad_length(position: usize, length: i128) -> Error {
    if length < 0 {
        error!(Value, "lengths[{position}] is {length}, but a length is at least 0")
    } else {
        let limit = i64::MAX;
        error!(Value, "lengths[{position}] is {length}, which takes the total past {limit}")
    }
}

fn bad_offset(offsets: &Array, position: usize) -> Result<Error> {
    let offset = integer_at(offsets, position)?;
    let limit = match position {
        0 => "but the first must be 0".to_owned(),
        _ if offset > i64::MAX.into() => format!("past the limit of {}", i64::MAX),
        _ => format!("less than the {} before it", integer_at(offsets, position - 1)?),
    };
    Ok(error!(Value, "offsets[{position}] is {offset}, {limit}"))
}
