//! Groups of rows, and what can be done with each group.

mod backward;
mod destination;
mod mask;
mod operands;
mod per_row;
mod reduce;
mod reduction;

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

pub use backward::{Backward, Gradients};
use raddle_core::{Backend, Boundaries, DType, Device, During, Error, Result, SegmentPlan, Tuple};
use raddle_core::{ErrorKind, ensure, error};
pub use reduce::Grouped;
pub use reduction::Reduction;

use crate::{Array, Blank, Order, bitwise_or, greater_equal, key, less, not_equal, subtract};

/// Says which rows belong to which group. It is checked once, owns its data, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Segments {
    plan: Arc<SegmentPlan>,
    /// The rows of each group in turn, unless that is the order they are in.
    order: Option<Array>,
    /// The same on each device that it has been used with.
    copies: Arc<Mutex<Vec<PlanAndOrder>>>,
}

type PlanAndOrder = (Arc<SegmentPlan>, Option<Array>);

impl Segments {
    fn new(plan: Arc<SegmentPlan>, order: Option<Array>) -> Self {
        Self { plan, order, copies: Arc::default() }
    }

    /// Consecutive groups with these numbers of rows.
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
                Ok(plan) => Ok(Self::new(Arc::new(plan), None)),
                Err(position) => Err(bad_offset(&offsets, position)?),
            }
        };
        run().during("Segments.from_offsets")
    }

    /// Puts row `r` in group `ids[r]`. Rows keep their order within a group. Without a `count`,
    /// the last group is the greatest id's. Booleans are the ids 0 and 1.
    pub fn from_ids(ids: &Array, count: Option<usize>) -> Result<Self> {
        let run = || {
            let ids = if ids.dtype() == DType::Bool { &*ids.as_integers()? } else { ids };
            let given = integer_vector(ids, "ids")?;
            let ids = given.astype(DType::Int64, Order::C)?;
            // Read as unsigned, a negative id is too large.
            let needed =
                if ids.size() == 0 { 0 } else { ids.view_as(DType::UInt64)?.greatest()? + 1 };
            let limit = count.map_or(i64::MAX.into(), |count| count as i128);
            if needed > limit {
                let is_bad =
                    bitwise_or(&less(&ids, 0)?, &greater_equal(&ids, crate::Scalar::Int(limit))?)?;
                let position = is_bad.first_nonzero()?.expect("the greatest is among them");
                let id = given.integer_at(position)?;
                return Err(error!(
                    Value,
                    "ids[{position}] is {id}, but an id is at least 0 and less than {limit}"
                ));
            }
            let groups = count.unwrap_or(needed as usize);
            let plan = || {
                let (lengths, order) = ids.backend().group_by_id(&ids.view, groups)?;
                let plan = Self::from_lengths(&Array::owning(lengths))?.plan;
                Ok(Self::new(plan, order.map(Array::owning)))
            };
            plan().map_err(|error: Error| match error.kind() {
                // A size that cannot be counted in bytes is reported as a bad value.
                ErrorKind::Memory | ErrorKind::Value if groups > ids.size() => {
                    too_many_groups(groups, needed - 1)
                }
                _ => error,
            })
        };
        run().during("Segments.from_ids")
    }

    /// Whether each group's rows follow one another, and the previous group's.
    pub fn is_consecutive(&self) -> bool {
        self.order.is_none()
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

    /// Zero, then the running total of the lengths, as read-only `int64`. It is a copy, because the
    /// loops trust the plan's own offsets, and other libraries ignore a read-only flag.
    pub fn offsets(&self) -> Result<Array> {
        let copy = self.plan_offsets().copy(Order::C).during("Segments.offsets")?;
        Ok(Array::borrowing(copy.view.frozen(), false))
    }

    /// The plan's own offsets. They must never reach the caller.
    pub(crate) fn plan_offsets(&self) -> Array {
        Array::borrowing(self.plan.offsets().clone(), false)
    }

    /// The number of rows in each group, as `int64`.
    pub fn lengths(&self) -> Result<Array> {
        let offsets = self.plan_offsets();
        subtract(&offsets.get(key![1..])?, &offsets.get(key![..-1])?)
    }

    /// The group of each row, as `int64`.
    pub fn ids(&self) -> Result<Array> {
        let backend = self.plan.offsets().backend();
        Array::count_up(backend, self.len())
            .and_then(|ids| self.broadcast(&ids))
            .during("Segments.ids")
    }

    /// Groups of the same lengths, one after another.
    pub(crate) fn consecutive(&self) -> Self {
        if self.is_consecutive() { self.clone() } else { Self::new(self.plan.clone(), None) }
    }

    /// The same groups on `backend`. They are copied there once.
    pub(crate) fn on(&self, backend: &'static dyn Backend) -> Result<Self> {
        let is_there = |plan: &SegmentPlan| plan.offsets().backend().device() == backend.device();
        if is_there(&self.plan) {
            return Ok(self.clone());
        }
        // Waiting for the lock could hang a forked child, and going without only costs a copy.
        let copies = || self.copies.try_lock().ok();
        let known = copies().and_then(|all| all.iter().find(|(plan, _)| is_there(plan)).cloned());
        if let Some((plan, order)) = known {
            return Ok(Self { plan, order, copies: self.copies.clone() });
        }
        let plan = Self::from_offsets(&*self.plan_offsets().on(backend)?)?.plan;
        let order = self
            .order
            .as_ref()
            .map(|order| order.on(backend))
            .transpose()?
            .map(|order| order.into_owned());
        if let Some(mut all) = copies() {
            if all.is_empty() {
                all.push((self.plan.clone(), self.order.clone()));
            }
            all.push((plan.clone(), order.clone()));
        }
        Ok(Self { plan, order, copies: self.copies.clone() })
    }

    /// The rows of each group in turn: a copy, unless they are in that order.
    pub(crate) fn sort_rows(&self, rows: &Array) -> Result<Array> {
        self.order.as_ref().map_or_else(|| Ok(rows.clone()), |order| rows.get(key![order]))
    }

    /// The reverse of [`sort_rows`](Self::sort_rows).
    fn unsort_rows(&self, sorted: Array) -> Result<Array> {
        let Some(order) = &self.order else { return Ok(sorted) };
        let rows = Blank::like(&sorted, Order::C).uncleared()?;
        rows.set(key![order], &sorted).map(|()| rows)
    }

    /// Where each group's first or last row is among the sorted rows.
    fn end_places(&self, last: bool) -> Result<Array> {
        if last {
            subtract(&self.plan_offsets().get(key![1..])?, 1)
        } else {
            self.plan_offsets().get(key![..-1])
        }
    }
}

/// Checks that `array` lists integers. An empty one may have any dtype, as `[]` has none.
fn integer_vector<'a>(array: &'a Array, name: &str) -> Result<Cow<'a, Array>> {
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

fn too_many_groups(groups: usize, largest_id: i128) -> Error {
    error!(
        Memory,
        "there is no room for {groups} groups, one for each id below that count; the largest id is {largest_id}. Number sparse keys from 0 first, with unique_inverse"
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
