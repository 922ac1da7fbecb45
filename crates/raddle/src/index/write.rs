//! Writes through a selection. Every check comes before the first element changes, and a write that
//! has begun is never interrupted.

use std::borrow::Cow;

use raddle_core::{AxisIndex, IndexMode, Kind, View};
use raddle_core::{DType, During, IndexPlan, Input, MapOp, Result, Tuple, checked_size, ensure};
use raddle_cpu::uninterrupted;

use super::selection::{Masked, Selection, check_unused_indices, index_on};
use super::self_overlap;
use crate::elementwise::computing_dtype;
use crate::{Array, Operand, promote_types};

impl Array {
    /// The commonest scatter, `x[rows] = values`, if there is nothing to resolve, cast or copy first.
    #[inline]
    pub(super) fn try_put(&self, rows: &View, values: &Self) -> Option<Result<()>> {
        let is_apart =
            |view: &View| view.backend().device() == self.device() && !view.may_overlap(&self.view);
        let is_ready = (self.ndim(), rows.ndim(), values.ndim()) == (1, 1, 1)
            && rows.dtype().is_integer()
            && (values.dtype(), values.size()) == (self.dtype(), rows.size())
            && rows.size() > 0
            && self.is_writeable()
            && !self.view.may_overlap_itself()
            && is_apart(rows)
            && is_apart(&values.view);
        is_ready.then(|| {
            let indices = [AxisIndex { positions: rows, source_axis: 0 }];
            let plan = IndexPlan::new(&self.view, 0, &indices, IndexMode::Raise)?;
            uninterrupted(|| self.backend().scatter(&plan, &values.view, None))
        })
    }
}

impl Selection<'_> {
    /// Stores `value`, broadcast and cast. It is read as it was before the call.
    pub fn write<'a>(&self, value: impl Into<Operand<'a>>) -> Result<()> {
        uninterrupted(|| self.assign(value.into())).during("setitem")
    }

    /// Joins each selected element with its `value` by `op`, in order, once per time it is selected.
    pub fn update<'a>(&self, op: MapOp, value: impl Into<Operand<'a>>) -> Result<()> {
        uninterrupted(|| self.combine(op, value.into())).during(op.at_name())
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
            && let mask = index_on(target.backend(), self.key.advanced[0].operand)?
            && !mask.may_overlap(target)
            && mask.is_c_contiguous()
            && target.is_c_contiguous()
        {
            // One value needs no count of the mask.
            return target.backend().fill_where(&mask, scalar.to_item(target.dtype())?, target);
        }
        let value = self.values(value, self.array.dtype())?;
        let masked = if target.may_overlap_itself() { None } else { self.masked()? };
        let Some(Masked { base, axes, plan, shape }) = masked else {
            return self.with_plan(true, |plan| scatter(plan, &*fit(&value, plan.shape())?, None));
        };
        let value = fit(&value, &shape)?;
        if shape.contains(&0) {
            Ok(())
        } else {
            base.backend().expand(&plan, axes, &value.view, &base)
        }
    }

    fn assign_to_view(&self, value: Operand<'_>) -> Result<()> {
        let target = self.array.view.with_layout(self.key.layout.clone())?;
        let overlaps_itself = target.may_overlap_itself();
        let value = match value {
            // The order of equal stores does not matter, unless complex numbers overlap by half.
            Operand::Scalar(_) if overlaps_itself && target.dtype().kind() == Kind::Complex => {
                self.values(value, target.dtype())?
            }
            Operand::Scalar(scalar) => {
                return target
                    .backend()
                    .copy(Input::Item(scalar.to_item(target.dtype())?), &target);
            }
            Operand::Array(value) => fit(value, target.shape())?,
        };
        // `x[a:b] += y` ends by assigning a view to itself.
        if value.coincides_with(&target) {
            return Ok(());
        }
        if overlaps_itself {
            let values = self.values(Operand::Array(&value), target.dtype())?;
            return self_overlap::write_all(&target, &values, None);
        }
        target.backend().copy(Input::View(&value.apart_from(&target)?.view), &target)
    }

    fn combine(&self, op: MapOp, value: Operand<'_>) -> Result<()> {
        ensure!(
            op.can_scatter(),
            Value,
            "{} cannot update in place; add, subtract, multiply, maximum and minimum can",
            op.name()
        );
        self.array.check_writeable()?;
        // Here NumPy lets even a plain number widen the arithmetic.
        let target = self.array.dtype();
        let mut dtype = computing_dtype(op, promote_types(target, value.own_dtype()))?;
        let mut value = match value {
            Operand::Array(array) => {
                self.array.check_same_device(array).map(|()| Cow::Borrowed(array))?
            }
            Operand::Scalar(_) => self.values(value, dtype)?,
        };
        value.check_can_store_as(target)?;
        if dtype.is_integer()
            && target.is_integer()
            && !matches!(op, MapOp::Maximum | MapOp::Minimum)
        {
            // Wrapping first or last gives the same bits.
            dtype = target;
        }
        if value.dtype() != dtype || value.may_share_memory(self.array) {
            value = Cow::Owned(value.astype(dtype, crate::Order::C)?);
        }
        if self.key.advanced.is_empty() {
            let target = self.array.view.with_layout(self.key.layout.clone())?;
            check_broadcast(&value, target.shape())?;
            if target.may_overlap_itself() {
                return self_overlap::write_all(&target, &value, Some(op));
            }
            return target.backend().map(
                op,
                dtype,
                &[Input::View(&target), Input::View(&value.view)],
                &target,
            );
        }
        self.with_plan(true, |plan| {
            check_broadcast(&value, plan.shape())?;
            scatter(plan, &value, Some(op))
        })
    }

    /// `value` as an array of `dtype` that writing to the target cannot change.
    fn values<'v>(&self, value: Operand<'v>, dtype: DType) -> Result<Cow<'v, Array>> {
        match value {
            Operand::Scalar(scalar) => {
                Array::of_item(self.array.backend(), scalar.to_item(dtype)?).map(Cow::Owned)
            }
            Operand::Array(array) if array.dtype() == dtype => array.apart_from(&self.array.view),
            Operand::Array(array) => array.as_dtype(dtype),
        }
    }
}

fn scatter(plan: &IndexPlan<'_>, values: &Array, combine: Option<MapOp>) -> Result<()> {
    if checked_size(plan.shape(), values.dtype())? == 0 {
        return check_unused_indices(plan);
    }
    if plan.base().may_overlap_itself() {
        return self_overlap::write_selected(plan, values, combine);
    }
    plan.base().backend().scatter(plan, &values.view, combine)
}

/// Drops the surplus leading axes of length one that an assignment forgives.
fn fit<'v>(value: &'v Array, shape: &[usize]) -> Result<Cow<'v, Array>> {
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
