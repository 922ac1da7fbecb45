//! Writes to a target whose elements share memory, such as a sliding window.
//!
//! Backends assume that distinct elements have distinct addresses. So such a write becomes a scatter
//! into a flat view of the same memory, where shared elements are duplicate indices. Those are applied
//! in order on every device.

use raddle_core::{AxisIndex, DType, IndexMode, IndexPlan, Item, Layout, MapOp, Result, Tuple};
use raddle_core::{View, ensure};

use super::selection::gather;
use crate::{Array, Blank, map_into};

/// The memory of a target as a 1-d view that does not overlap itself.
struct Flattened<'a> {
    target: &'a View,
    flat: View,
}

/// Writes or combines `values` into all of `target`, as if one by one in C order.
#[cold]
pub(super) fn write_all(target: &View, values: &Array, combine: Option<MapOp>) -> Result<()> {
    let stretch = |steps: View| Ok(Array::borrowing(steps, false));
    Flattened::new(target)?.scatter(target.shape(), stretch, values, combine)
}

/// As [`write_all`], for the elements that a plan selects.
#[cold]
pub(super) fn write_selected(
    plan: &IndexPlan<'_>,
    values: &Array,
    combine: Option<MapOp>,
) -> Result<()> {
    plan.base().backend().check_indices(plan)?;
    let select =
        |steps: View| gather(&IndexPlan::new(&steps, plan.outer(), plan.indices(), plan.mode())?);
    Flattened::new(plan.base())?.scatter(plan.shape(), select, values, combine)
}

impl<'a> Flattened<'a> {
    /// `target` must not be empty.
    fn new(target: &'a View) -> Result<Self> {
        let (size, addresses) = (target.dtype().size(), target.addresses());
        let strides = target.layout().axes().filter(|&(len, _)| len > 1);
        let spacing =
            match strides.fold(0, |common, (_, stride)| gcd(common, stride.unsigned_abs())) {
                0 => size,
                spacing => spacing,
            };
        ensure!(
            spacing >= size,
            Value,
            "with strides {}, the target's {} elements may overlap by half; write to a copy of it",
            Tuple(target.strides()),
            target.dtype()
        );
        let (len, offset) =
            ((addresses.len() - size) / spacing + 1, addresses.start - target.buffer().address());
        let flat = Layout::from_axes([(len, spacing as isize)], offset as isize);
        Ok(Self { target, flat: target.with_layout(flat)? })
    }

    /// `select` takes a view with the target's shape, and returns the elements of it that are
    /// written, which have `shape`.
    fn scatter(
        &self,
        shape: &[usize],
        select: impl Fn(View) -> Result<Array>,
        values: &Array,
        combine: Option<MapOp>,
    ) -> Result<()> {
        let (target, backend) = (self.target, self.target.backend());
        let spacing = self.flat.strides()[0];
        let first = (target.layout().offset() - self.flat.layout().offset()) / spacing;
        let positions =
            Blank::new(shape, DType::Int64).device(backend.device()).full(first as i64)?;
        // Each axis adds its own steps, so nothing as large as the whole target is ever stored.
        for (axis, (len, stride)) in target.layout().axes().enumerate() {
            if len > 1 && stride != 0 {
                let steps = View::allocate(backend, &[len], DType::Int64)?;
                backend.arange(Item::new(0_i64), Item::new((stride / spacing) as i64), &steps)?;
                let axes = target.shape().iter().enumerate();
                let axes = axes.map(|(own, &len)| (len, if own == axis { 8 } else { 0 }));
                let steps = select(steps.with_layout(Layout::from_axes(axes, 0))?)?;
                map_into(MapOp::Add, &[(&positions).into(), (&steps).into()], &positions)?;
            }
        }
        let indices = [AxisIndex { positions: &positions.view, source_axis: 0 }];
        let plan = IndexPlan::new(&self.flat, 0, &indices, IndexMode::Raise)?;
        backend.scatter(&plan, &values.view, combine)
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
