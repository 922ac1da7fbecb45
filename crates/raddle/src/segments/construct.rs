//! Builds [`Segments`] from lengths, offsets or ids, and words the errors for bad ones.

use std::borrow::Cow;
use std::sync::Arc;

use raddle_core::{
    Boundaries, DType, During, Error, ErrorFields, ErrorKind, Result, Scalar, Tuple, ensure, error,
};

use super::Segments;
use crate::array::{Array, Order};
use crate::elementwise::{bitwise_or, greater_equal, less, not_equal};

impl Segments {
    /// Makes consecutive groups, where group `i` has `lengths[i]` rows.
    pub fn from_lengths(lengths: &Array) -> Result<Self> {
        let run = || {
            let lengths = integer_vector(lengths, "lengths")?;
            match lengths.backend().plan_segments(Boundaries::Lengths(&lengths.view))? {
                Ok(plan) => Ok(Self::new(Arc::new(plan), None)),
                Err(position) => Err(bad_length(position, lengths.integer_at(position)?)),
            }
        };
        run().during("Segments.from_lengths")
    }

    /// Makes consecutive groups, where group `i` has the rows `offsets[i]..offsets[i + 1]`. The
    /// first offset must be zero.
    pub fn from_offsets(offsets: &Array) -> Result<Self> {
        let run = || {
            let offsets = integer_vector(offsets, "offsets")?;
            ensure!(
                offsets.size() > 0,
                Value,
                "offsets is empty, but must at least hold the first 0"
            );
            match offsets.backend().plan_segments(Boundaries::Offsets(&offsets.view))? {
                Ok(plan) => Ok(Self::new(Arc::new(plan), None)),
                Err(position) => Err(bad_offset(&offsets, position)?),
            }
        };
        run().during("Segments.from_offsets")
    }

    /// Puts row `r` in group `ids[r]`. Rows keep their order within a group. `count` is the number
    /// of groups, and defaults to the greatest id plus one. Booleans are the ids 0 and 1.
    pub fn from_ids(ids: &Array, count: Option<usize>) -> Result<Self> {
        let run = || {
            let ids = if ids.dtype() == DType::Bool { &*ids.as_integers()? } else { ids };
            let given = integer_vector(ids, "ids")?;
            let ids = &*contiguous_ids(&given)?;
            // The slower path below finds the cause of a failure, and words the error.
            if let Some(groups) = count
                && ids.backend().checks_ids()
                && let Ok(segments) = Self::from_contiguous_ids(ids, groups)
            {
                return Ok(segments);
            }
            let needed = match ids.size() {
                0 => 0,
                _ => ids.max_if_not_negative()?.map_or(i128::MAX, |greatest| greatest + 1),
            };
            let limit = count.map_or(i64::MAX.into(), |count| count as i128);
            if needed > limit {
                let ids = given.astype(DType::Int64, Order::C)?;
                let is_bad =
                    bitwise_or(&less(&ids, 0)?, &greater_equal(&ids, Scalar::Int(limit))?)?;
                let position = is_bad.first_nonzero()?.ok_or_else(changed_ids)?;
                let id = given.integer_at(position)?;
                let fields = ErrorFields { index: Some(id), size: count, ..ErrorFields::default() };
                let has_limit = count.is_some() || id >= 0;
                let below =
                    if has_limit { format!(" and less than {limit}") } else { String::new() };
                return Err(error!(
                    Value,
                    "ids[{position}] is {id}, but an id is at least 0{below}"
                )
                .with_fields(fields));
            }
            let groups = count.unwrap_or(needed as usize);
            Self::from_contiguous_ids(ids, groups).map_err(|error: Error| match error.kind() {
                // An allocation whose byte size overflows fails with a `Value` error, not `Memory`.
                ErrorKind::Memory | ErrorKind::Value if groups > ids.size() => {
                    too_many_groups(groups, needed - 1)
                }
                _ => error,
            })
        };
        run().during("Segments.from_ids")
    }

    /// Returns groups of the same lengths, whose rows are listed group by group in `order`. That is
    /// a private, contiguous `int64` permutation on the same device.
    pub(crate) fn with_order(self, order: Array) -> Self {
        Self::new(self.plan, Some(order))
    }

    /// `ids` must come from [`contiguous_ids`], and be below `groups` unless the backend checks that.
    pub(super) fn from_contiguous_ids(ids: &Array, groups: usize) -> Result<Self> {
        let (plan, order) =
            ids.backend().group_by_id(&ids.view, groups)?.ok_or_else(changed_ids)?;
        Ok(Self::new(Arc::new(plan), order.map(Array::owning)))
    }
}

/// Converts integers or bools to contiguous `int32`, or to `int64` if their dtype needs it.
pub(super) fn contiguous_ids(ids: &Array) -> Result<Cow<'_, Array>> {
    let is_narrow = ids.dtype().size() < 4 || ids.dtype() == DType::Int32;
    ids.contiguous_as(if is_narrow { DType::Int32 } else { DType::Int64 })
}

/// Checks that `array` is a vector of integers. An empty vector may have any dtype, because
/// Python's `[]` converts to floats.
pub(super) fn integer_vector<'a>(array: &'a Array, name: &str) -> Result<Cow<'a, Array>> {
    ensure!(array.ndim() == 1, Value, "{name} must be 1-d, not of shape {}", Tuple(array.shape()));
    let dtype = if array.size() == 0 { DType::Int64 } else { array.dtype() };
    if dtype.is_inexact()
        && let Some(position) = not_equal(array, array)?.first_nonzero()?
    {
        // pandas and NumPy turn a column of integers with a null into floats.
        return Err(error!(
            Type,
            "{name} must be integers, but {name}[{position}] is a null or NaN; fill or drop those first"
        ));
    }
    ensure!(dtype.is_integer(), Type, "{name} must be integers, not {dtype}");
    array.as_dtype(dtype)
}

fn changed_ids() -> Error {
    error!(Value, "another thread has changed the ids")
}

fn too_many_groups(groups: usize, largest_id: i128) -> Error {
    error!(
        Memory,
        "there is no room for {groups} groups, one for each id below that count; the largest id is {largest_id}. Use Segments.from_keys for sparse keys"
    )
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
    let offset = offsets.integer_at(position)?;
    let limit = match position {
        0 => "but the first must be 0".to_owned(),
        _ if offset > i64::MAX.into() => format!("past the limit of {}", i64::MAX),
        _ => format!("less than the {} before it", offsets.integer_at(position - 1)?),
    };
    Ok(error!(Value, "offsets[{position}] is {offset}, {limit}"))
}
