//! `x[key] = value` and `op.at(x, key, value)`. Every check comes before the first element changes,
//! and a write that has begun is never interrupted.

use std::borrow::Cow;

use raddle_core::{
    AxisIndex, Combine, DType, During, Index, IndexMode, IndexPlan, Input, Kind, MapOp, Result,
    Tuple, View, checked_size, ensure,
};
use raddle_cpu::uninterrupted;

use super::plan::{MaskSelection, check_unused_indices, index_on_backend};
use super::selection::Selection;
use super::self_overlap;
use crate::array::{Array, Operand, Order, computing_dtype, promote_types};

impl Array {
    /// NumPy's `x[key] = value`. If an index repeats, its last value wins. A failed call changes nothing.
    #[inline]
    pub fn set<'a>(&self, key: &[Index<'_>], value: impl Into<Operand<'a>>) -> Result<()> {
        self.set_operand(key, value.into()).during("setitem")
    }

    /// NumPy's `op.at(x, key, value)`. Unlike [`set`](Self::set), this applies every value of a repeated
    /// index, in order.
    #[inline]
    pub fn update<'a>(
        &self,
        op: MapOp,
        key: &[Index<'_>],
        value: impl Into<Operand<'a>>,
    ) -> Result<()> {
        self.update_operand(op, key, value.into()).during(op.at_name())
    }

    /// `x[rows] = value`, for integers that are [known to be in bounds](Self::select_in_bounds).
    pub(crate) fn set_in_bounds(&self, rows: &Self, value: &Self) -> Result<()> {
        self.select_in_bounds(&[rows.into()])?.write(value)
    }

    /// The body of [`set`](Self::set). It is not generic, so that it is compiled only once.
    #[inline(never)]
    fn set_operand(&self, key: &[Index<'_>], value: Operand<'_>) -> Result<()> {
        if let ([Index::Array(rows)], Operand::Array(values)) = (key, value)
            && let Some(outcome) = self.try_scatter_1d(rows, values)
        {
            return outcome;
        }
        self.select(key)?.write(value)
    }

    #[inline(never)]
    fn update_operand(&self, op: MapOp, key: &[Index<'_>], value: Operand<'_>) -> Result<()> {
        self.select(key)?.update(op, value)
    }

    /// A fast path for the most common scatter, `x[rows] = values` with 1-d arrays. Returns `None`
    /// if the call needs a cast, a copy, broadcasting or an error.
    #[inline(always)]
    fn try_scatter_1d(&self, rows: &View, values: &Self) -> Option<Result<()>> {
        let is_local_and_disjoint =
            |view: &View| view.backend().device() == self.device() && !view.may_overlap(&self.view);
        let is_ready = (self.ndim(), rows.ndim(), values.ndim()) == (1, 1, 1)
            && rows.dtype().is_integer()
            && (values.dtype(), values.size()) == (self.dtype(), rows.size())
            && rows.size() > 0
            && self.is_writeable()
            && !self.view.may_overlap_itself()
            && is_local_and_disjoint(rows)
            && is_local_and_disjoint(&values.view);
        is_ready.then(|| {
            let indices = [AxisIndex { positions: rows, source_axis: 0 }];
            let plan = IndexPlan::new(&self.view, 0, &indices, IndexMode::Raise)?;
            uninterrupted(|| self.backend().scatter(&plan, &values.view, None))
        })
    }
}

impl Selection<'_> {
    /// Stores `value`, which is broadcast and cast. If `value` overlaps the target, the result is
    /// as if `value` had been copied first.
    pub fn write<'a>(&self, value: impl Into<Operand<'a>>) -> Result<()> {
        uninterrupted(|| self.assign(value.into())).during("setitem")
    }

    /// Sets each selected element to `op(element, value)`. An element that is selected several
    /// times is updated each time, in order.
    pub fn update<'a>(&self, op: MapOp, value: impl Into<Operand<'a>>) -> Result<()> {
        let combine = Combine { op, is_ordered: true };
        uninterrupted(|| self.combine(combine, value.into())).during(op.at_name())
    }

    /// Like [`update`](Self::update), but may apply an element's updates in any order and grouping,
    /// which is often faster. Float sums and products may then round differently on each call.
    pub fn update_unordered<'a>(&self, op: MapOp, value: impl Into<Operand<'a>>) -> Result<()> {
        let combine = Combine { op, is_ordered: false };
        uninterrupted(|| self.combine(combine, value.into())).during(op.at_name())
    }

    fn assign(&self, value: Operand<'_>) -> Result<()> {
        self.array.check_writeable()?;
        if let Operand::Array(value) = value {
            self.array.check_same_device(value)?;
            value.check_can_store_as(self.array.dtype())?;
            let shape = Tuple(value.shape());
            ensure!(
                !self.key.is_element || value.ndim() == 0,
                Value,
                "one element needs a 0-d value, not one of shape {shape}"
            );
            ensure!(
                !self.is_whole_mask || value.ndim() <= 1,
                Type,
                "a mask over all axes needs a 0-d or 1-d value, not one of shape {shape}"
            );
        }
        if self.key.advanced.is_empty() {
            return self.assign_to_view(value);
        }
        let target = &self.array.view;
        if let (true, Operand::Scalar(scalar)) = (self.is_whole_mask, value)
            && let mask = index_on_backend(target.backend(), self.key.advanced[0].operand)?
            && !mask.may_overlap(target)
            && mask.is_c_contiguous()
            && target.is_c_contiguous()
        {
            // Storing one number does not need the mask's count, so skip the mask plan.
            return target.backend().fill_where(&mask, scalar.to_item(target.dtype())?, target);
        }
        let value = self.prepare_value(value, self.array.dtype())?;
        let masked = if target.may_overlap_itself() { None } else { self.plan_mask()? };
        let Some(MaskSelection { base, axes, plan, shape }) = masked else {
            return self.scatter(&value, None);
        };
        let value = broadcastable_value(&value, &shape)?;
        if shape.contains(&0) {
            Ok(())
        } else {
            base.backend().expand(&plan, axes, &value.view, &base)
        }
    }

    /// Assigns through a key that has no arrays.
    fn assign_to_view(&self, value: Operand<'_>) -> Result<()> {
        let target = self.array.view.with_layout(self.key.layout.clone())?;
        let overlaps_itself = target.may_overlap_itself();
        let value = match value {
            // Storing one number gives the same result in any order, so self-overlap is harmless.
            // The exception is complex elements, where one's real part may be another's imaginary
            // part.
            Operand::Scalar(_) if overlaps_itself && target.dtype().kind() == Kind::Complex => {
                self.prepare_value(value, target.dtype())?
            }
            Operand::Scalar(scalar) => {
                return target
                    .backend()
                    .copy(Input::Item(scalar.to_item(target.dtype())?), &target);
            }
            Operand::Array(value) => broadcastable_value(value, target.shape())?,
        };
        // `x[a:b] += y` ends by assigning a view to itself.
        if value.is_same_view(&target) {
            return Ok(());
        }
        if overlaps_itself {
            let values = self.prepare_value(Operand::Array(&value), target.dtype())?;
            return self_overlap::write_all(&target, &values, None);
        }
        target.backend().copy(Input::View(&value.copy_if_overlaps(&target)?.view), &target)
    }

    fn combine(&self, combine: Combine, value: Operand<'_>) -> Result<()> {
        let op = combine.op;
        ensure!(
            op.can_scatter(),
            Value,
            "{} cannot update in place; add, subtract, multiply, maximum and minimum can",
            op.name()
        );
        self.array.check_writeable()?;
        // In `ufunc.at`, unlike in a ufunc call, NumPy gives a number its default dtype before
        // promotion, so a number can widen the arithmetic.
        let target = self.array.dtype();
        let mut dtype = computing_dtype(op, promote_types(target, value.own_dtype()))?;
        let mut value = match value {
            Operand::Array(array) => {
                self.array.check_same_device(array).map(|()| Cow::Borrowed(array))?
            }
            Operand::Scalar(_) => self.prepare_value(value, dtype)?,
        };
        value.check_can_store_as(target)?;
        if dtype.is_integer()
            && target.is_integer()
            && !matches!(op, MapOp::Maximum | MapOp::Minimum)
        {
            // Integer `+`, `-` and `*` wrap around, so casting the values to the target's dtype
            // first gives the same bits as casting each result.
            dtype = target;
        }
        if value.dtype() != dtype || value.may_share_memory(self.array) {
            value = Cow::Owned(value.astype(dtype, Order::C)?);
        }
        if self.key.advanced.is_empty() {
            let target = self.array.view.with_layout(self.key.layout.clone())?;
            check_broadcast(&value, target.shape())?;
            if target.may_overlap_itself() {
                return self_overlap::write_all(&target, &value, Some(combine));
            }
            return target.backend().map(
                op,
                dtype,
                &[Input::View(&target), Input::View(&value.view)],
                &target,
            );
        }
        self.scatter(&value, Some(combine))
    }

    /// Writes `values` through the key's index arrays, combining them with the target if `combine` is set.
    fn scatter(&self, values: &Array, combine: Option<Combine>) -> Result<()> {
        let arrays = self.index_arrays(true)?;
        let indices = arrays.axis_indices();
        let plan = &arrays.plan(&indices)?;
        let values = match combine {
            None => broadcastable_value(values, plan.shape())?,
            Some(_) => check_broadcast(values, plan.shape()).map(|()| Cow::Borrowed(values))?,
        };
        if checked_size(plan.shape(), values.dtype())? == 0 {
            return check_unused_indices(plan);
        }
        if plan.base().may_overlap_itself() {
            return self_overlap::write_selected(plan, &values, combine);
        }
        plan.base().backend().scatter(plan, &values.view, combine)
    }

    /// Converts `value` to an array of `dtype` that does not overlap the target.
    fn prepare_value<'v>(&self, value: Operand<'v>, dtype: DType) -> Result<Cow<'v, Array>> {
        match value {
            Operand::Scalar(scalar) => {
                Array::from_item(self.array.backend(), scalar.to_item(dtype)?).map(Cow::Owned)
            }
            Operand::Array(array) if array.dtype() == dtype => {
                array.copy_if_overlaps(&self.array.view)
            }
            Operand::Array(array) => array.as_dtype(dtype),
        }
    }
}

/// Checks that an assigned value broadcasts to `shape`. As in NumPy, the value may have extra
/// leading axes of length one, which this drops.
fn broadcastable_value<'v>(value: &'v Array, shape: &[usize]) -> Result<Cow<'v, Array>> {
    let surplus = value.ndim().saturating_sub(shape.len());
    let mut value = Cow::Borrowed(value);
    if surplus > 0 && value.shape()[..surplus].iter().all(|&len| len == 1) {
        value = Cow::Owned(value.with_layout(value.layout().with_axes(surplus..value.ndim()))?);
    }
    check_broadcast(&value, shape).map(|()| value)
}

fn check_broadcast(value: &Array, shape: &[usize]) -> Result<()> {
    ensure!(
        value.layout().broadcasts_to(shape),
        Value,
        "a value of shape {} cannot be broadcast to the selected shape {}",
        Tuple(value.shape()),
        Tuple(shape)
    );
    Ok(())
}
