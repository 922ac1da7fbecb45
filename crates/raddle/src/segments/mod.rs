//! [`Segments`], which divide rows into groups, and the operations on each group. The words "group"
//! and "segment" mean the same here.
//!
//! `construct.rs` builds segments. `operands.rs` checks a call's operands and runs the backend's
//! primitives. From those, `reduce.rs` builds the reductions, `backward.rs` their gradients, and
//! `per_row.rs` the operations with a result for every row. `order` sorts and selects within groups,
//! and `windows` combines neighbouring rows.

mod backward;
mod by_length;
mod construct;
mod destination;
mod extremes;
mod list_rows;
mod mask;
mod operands;
mod order;
mod per_row;
mod pieces;
mod prepared;
mod reduce;
mod reduction;
mod row_gradients;
mod split;
mod statistics;
mod table_gradients;
mod unsorted;
mod windows;

use std::sync::{Arc, Mutex};

use raddle_core::{Backend, DType, Device, During, Result, SegmentPlan, View};

pub use self::backward::{Backward, Gradients};
use self::by_length::OrderCache;
pub use self::order::TopK;
pub use self::pieces::Pieces;
use self::pieces::PiecesCache;
pub use self::reduce::Grouped;
pub use self::reduction::Reduction;
use self::split::SplitCache;
pub use self::unsorted::UnsortedIds;
use crate::array::{Array, Blank, Order};
use crate::elementwise::subtract;
use crate::key;

/// A division of rows into groups. It is validated once, owns its data, and is cheap to clone.
#[derive(Clone, Debug)]
pub struct Segments {
    plan: Arc<SegmentPlan>,
    /// Row numbers sorted by group, or `None` if the rows are already sorted.
    order: Option<Array>,
    /// A cache of `plan` and `order` for each device that these segments have been used on.
    copies: Arc<Mutex<Vec<PlanAndOrder>>>,
    pieces: Arc<PiecesCache>,
    split: Arc<SplitCache>,
    orders: Arc<OrderCache>,
}

type PlanAndOrder = (Arc<SegmentPlan>, Option<Array>);

impl Segments {
    fn new(plan: Arc<SegmentPlan>, order: Option<Array>) -> Self {
        let (copies, pieces, split, orders) = Default::default();
        Self { plan, order, copies, pieces, split, orders }
    }

    /// Wraps a plan of consecutive groups that a backend has made.
    pub(crate) fn from_plan(plan: SegmentPlan) -> Self {
        Self::new(Arc::new(plan), None)
    }

    /// Whether the rows are sorted by group, so that each group is one range of rows.
    pub fn is_consecutive(&self) -> bool {
        self.order.is_none()
    }

    /// Whether both are clones of one `Segments`, which implies equal lengths.
    pub fn shares_plan(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.plan, &other.plan)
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

    /// The device that holds the offsets.
    pub fn device(&self) -> Device {
        self.plan.offsets().backend().device()
    }

    /// Returns zero followed by the cumulative lengths, as read-only `int64`. The result is a copy,
    /// because kernels trust the plan's offsets, and other libraries ignore a read-only flag.
    pub fn offsets(&self) -> Result<Array> {
        let copy = self.plan_offsets().copy(Order::C).during("Segments.offsets")?;
        Ok(Array::borrowing(copy.view.frozen(), false))
    }

    pub(crate) fn plan(&self) -> &SegmentPlan {
        &self.plan
    }

    /// Returns the plan's offsets without a copy. They must never reach the user, who could
    /// overwrite them.
    #[doc(hidden)]
    pub fn plan_offsets(&self) -> Array {
        Array::borrowing(self.plan.offsets().clone(), false)
    }

    /// The plan's offsets, for compiled code that only reads them.
    pub(crate) fn offsets_view(&self) -> &View {
        self.plan.offsets()
    }

    /// The number of rows in each group, as `int64`.
    pub fn lengths(&self) -> Result<Array> {
        let offsets = self.plan_offsets();
        subtract(&offsets.get(key![1..])?, &offsets.get(key![..-1])?)
    }

    /// The group of each row, as `int64`.
    pub fn ids(&self) -> Result<Array> {
        let backend = self.plan.offsets().backend();
        Array::arange_on(backend, self.len())
            .and_then(|ids| self.broadcast(&ids))
            .during("Segments.ids")
    }

    /// Returns consecutive groups with the same lengths, which describe the rows once they are
    /// sorted.
    pub(crate) fn consecutive(&self) -> Self {
        if self.is_consecutive() {
            return self.clone();
        }
        let (pieces, orders) = (self.pieces.clone(), self.orders.clone());
        Self { pieces, orders, ..Self::new(self.plan.clone(), None) }
    }

    /// Returns the same groups on `backend`. The copy for each device is cached.
    pub(crate) fn on_backend(&self, backend: &'static dyn Backend) -> Result<Self> {
        let is_there = |plan: &SegmentPlan| plan.offsets().backend().device() == backend.device();
        if is_there(&self.plan) {
            return Ok(self.clone());
        }
        // Waiting for the lock could hang a forked child, and skipping the cache only costs a copy.
        let copies = || self.copies.try_lock().ok();
        let known = copies().and_then(|all| all.iter().find(|(plan, _)| is_there(plan)).cloned());
        if let Some((plan, order)) = known {
            return Ok(Self { plan, order, ..self.clone() });
        }
        let plan = Self::from_offsets(&*self.plan_offsets().on_backend(backend)?)?.plan;
        let order = self
            .order
            .as_ref()
            .map(|order| order.on_backend(backend))
            .transpose()?
            .map(|order| order.into_owned());
        if let Some(mut all) = copies() {
            if all.is_empty() {
                all.push((self.plan.clone(), self.order.clone()));
            }
            all.push((plan.clone(), order.clone()));
        }
        Ok(Self { plan, order, ..self.clone() })
    }

    /// Returns `rows` sorted by group. The result is a copy, unless the rows are already sorted.
    pub(crate) fn sort_rows(&self, rows: &Array) -> Result<Array> {
        self.order.as_ref().map_or_else(|| Ok(rows.clone()), |order| rows.get_in_bounds(order))
    }

    /// Copies the groups of consecutive `rows` that `indices` select, if the device has a primitive
    /// for that and every index is in bounds.
    pub(crate) fn select_fused(
        &self,
        rows: &Array,
        indices: &Array,
    ) -> Result<Option<(Self, Array)>> {
        let Some(fused) = rows.backend().fused_segments() else { return Ok(None) };
        let selected =
            fused.select(&self.plan, &rows.view, &indices.contiguous_as(DType::Int64)?.view)?;
        Ok(selected.map(|(plan, rows)| (Self::new(Arc::new(plan), None), Array::owning(rows))))
    }

    /// Undoes [`sort_rows`](Self::sort_rows).
    fn unsort_rows(&self, sorted: Array) -> Result<Array> {
        let Some(order) = &self.order else { return Ok(sorted) };
        let rows = Blank::like(&sorted, Order::C).uninitialized()?;
        rows.set_in_bounds(order, &sorted).map(|()| rows)
    }

    /// Returns the index of each group's first or last row among the rows sorted by group.
    fn end_row_numbers(&self, last: bool) -> Result<Array> {
        if last {
            subtract(&self.plan_offsets().get(key![1..])?, 1)
        } else {
            self.plan_offsets().get(key![..-1])
        }
    }
}
