//! Writes to a target whose elements share memory, such as a sliding window view.
//!
//! Backends assume that distinct elements have distinct addresses. So such a write becomes a scatter
//! into a 1-d view of the same memory, where elements that share an address become duplicate indices.
//! Every backend applies duplicate indices in order.

use raddle_core::{
    AxisIndex, Combine, DType, IndexMode, IndexPlan, Input, Item, Layout, MapOp, Result, Tuple,
    View, ensure,
};

use super::read::gather;
use crate::array::{Array, arange_vector};

/// A self-overlapping target, and a 1-d view that covers each of its addresses once.
struct FlatTarget<'a> {
    target: &'a View,
    flat: View,
}

/// Writes or combines `values` into all of `target`, as if one by one in C order.
#[cold]
pub(super) fn write_all(target: &View, values: &Array, combine: Option<Combine>) -> Result<()> {
    let select_all = |offsets: View| Ok(Array::borrowing(offsets, false));
    FlatTarget::new(target)?.scatter(target.shape(), select_all, values, combine)
}

/// Like [`write_all`], for the elements that `plan` selects.
#[cold]
pub(super) fn write_selected(
    plan: &IndexPlan<'_>,
    values: &Array,
    combine: Option<Combine>,
) -> Result<()> {
    plan.base().backend().check_indices(plan)?;
    let select = |offsets: View| {
        gather(&IndexPlan::new(&offsets, plan.outer(), plan.indices(), plan.mode())?)
    };
    FlatTarget::new(plan.base())?.scatter(plan.shape(), select, values, combine)
}

impl<'a> FlatTarget<'a> {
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

    /// Computes the position in `flat` of each written element, and scatters `values` there.
    /// `select` takes a view with the target's shape and returns the elements at the written
    /// indices, as an array of `shape`.
    fn scatter(
        &self,
        shape: &[usize],
        select: impl Fn(View) -> Result<Array>,
        values: &Array,
        combine: Option<Combine>,
    ) -> Result<()> {
        let (target, backend) = (self.target, self.target.backend());
        let spacing = self.flat.strides()[0];
        let first = (target.layout().offset() - self.flat.layout().offset()) / spacing;
        let positions = View::allocate(backend, shape, DType::Int64)?;
        backend.copy(Input::Item(Item::new(first as i64)), &positions)?;
        // Add up the positions one axis at a time, so that no array as large as the whole target is
        // allocated.
        for (axis, (len, stride)) in target.layout().axes().enumerate() {
            if len > 1 && stride != 0 {
                let step = Item::new((stride / spacing) as i64);
                let offsets = arange_vector(backend, len, Item::new(0_i64), step)?.view;
                let axes = target.shape().iter().enumerate();
                let axes = axes.map(|(own, &len)| (len, if own == axis { 8 } else { 0 }));
                let offsets = select(offsets.with_layout(Layout::from_axes(axes, 0))?)?;
                let addends = [Input::View(&positions), Input::View(&offsets.view)];
                backend.map(MapOp::Add, DType::Int64, &addends, &positions)?;
            }
        }
        let indices = [AxisIndex { positions: &positions, source_axis: 0 }];
        let plan = IndexPlan::new(&self.flat, 0, &indices, IndexMode::Raise)?.known_in_bounds(true);
        backend.scatter(&plan, &values.view, combine)
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
