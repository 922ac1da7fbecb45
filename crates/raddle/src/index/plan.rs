//! Turns a selection into what the backend takes: a mask plan, or integer index arrays.

use std::borrow::Cow;

use raddle_core::{
    AdvancedIndex, AxisIndex, Backend, Device, IndexMode, IndexPlan, Layout, MaskPlan, Result,
    Shape, View, ensure,
};
use smallvec::SmallVec;

use super::selection::Selection;
use crate::array::Array;

/// A selection by a single mask that covers the leading axes of `base`.
pub(super) struct MaskSelection<'a> {
    pub base: Cow<'a, View>,
    /// The number of axes that the mask covers.
    pub axes: usize,
    pub plan: MaskPlan,
    /// The shape of the selected elements.
    pub shape: Shape,
}

/// Integer positions along one axis, and the number of that axis in the array that the user indexed.
type OwnedAxisIndex = (View, usize);

/// A selection by integer arrays on the indexed array's device. An [`IndexPlan`] borrows from it.
pub(super) struct IndexArrays<'a> {
    base: Cow<'a, View>,
    /// The number of axes of `base` before the indexed ones.
    outer: usize,
    /// The key's own arrays if none needed conversion, and otherwise empty.
    unchanged: &'a [AdvancedIndex<'a>],
    /// Replacements for all of the key's arrays if some needed conversion, and otherwise empty.
    converted: Vec<OwnedAxisIndex>,
    is_in_bounds: bool,
}

impl IndexArrays<'_> {
    /// Lists the index array for each indexed axis, for [`plan`](Self::plan).
    #[inline(always)]
    pub fn axis_indices(&self) -> SmallVec<[AxisIndex<'_>; 2]> {
        let mut indices = SmallVec::new();
        for index in self.unchanged {
            indices.push(AxisIndex { positions: index.operand, source_axis: index.source_axis });
        }
        for (positions, source_axis) in &self.converted {
            indices.push(AxisIndex { positions, source_axis: *source_axis });
        }
        indices
    }

    #[inline(always)]
    pub fn plan<'p>(&'p self, indices: &'p [AxisIndex<'p>]) -> Result<IndexPlan<'p>> {
        IndexPlan::new(&self.base, self.outer, indices, IndexMode::Raise)
            .map(|plan| plan.known_in_bounds(self.is_in_bounds))
    }
}

impl Selection<'_> {
    /// Returns the view that the key's arrays index: the key's slices and integers are applied, and
    /// the indexed axes are made adjacent.
    #[inline]
    fn base(&self) -> Result<Cow<'_, View>> {
        let source = &self.array.view;
        if self.key.is_in_plan_order() && self.key.layout == *source.layout() {
            return Ok(Cow::Borrowed(source));
        }
        source.with_layout(self.key.indexed_axes_together()).map(Cow::Owned)
    }

    /// Plans a key whose only array is a mask, if the mask's axis comes first in the result.
    /// Returns `None` for any other key.
    #[inline]
    pub(super) fn plan_mask(&self) -> Result<Option<MaskSelection<'_>>> {
        let [index] = &self.key.advanced[..] else { return Ok(None) };
        if !index.is_mask() || self.key.outer > 0 || self.is_outer && index.axis > 0 {
            return Ok(None);
        }
        let (base, axes) = (self.base()?, index.axes().len());
        let plan =
            base.backend().plan_mask(&*index_on_backend(self.array.backend(), index.operand)?)?;
        let shape = [plan.count()].iter().chain(&base.shape()[axes..]).copied().collect();
        Ok(Some(MaskSelection { base, axes, plan, shape }))
    }

    /// Expresses the key as integer arrays. If `for_writing`, none of them overlaps the indexed array.
    #[inline(always)]
    pub(super) fn index_arrays(&self, for_writing: bool) -> Result<IndexArrays<'_>> {
        let device = self.array.device();
        let is_usable = |index: &AdvancedIndex<'_>| {
            !index.is_mask()
                && index.operand.backend().device() == device
                && !(for_writing && index.operand.may_overlap(&self.array.view))
        };
        if self.is_outer || !self.key.advanced.iter().all(is_usable) {
            return self.converted_index_arrays();
        }
        let (outer, unchanged) = (self.key.outer, &self.key.advanced);
        let is_in_bounds = self.is_in_bounds;
        Ok(IndexArrays {
            base: self.base()?,
            outer,
            unchanged,
            converted: Vec::new(),
            is_in_bounds,
        })
    }

    fn converted_index_arrays(&self) -> Result<IndexArrays<'_>> {
        // A mask has the shape of its axes, so its positions are inside them.
        let is_in_bounds =
            self.is_in_bounds || self.key.advanced.iter().all(AdvancedIndex::is_mask);
        if self.is_outer {
            let base = Cow::Owned(self.array.view.with_layout(self.key.layout.clone())?);
            let outer = self.key.advanced.first().map_or(0, |index| index.axis);
            return Ok(IndexArrays {
                base,
                outer,
                unchanged: &[],
                converted: self.outer_positions()?,
                is_in_bounds,
            });
        }
        let mut converted = Vec::new();
        for index in &self.key.advanced {
            converted.extend(self.positions(index)?);
        }
        Ok(IndexArrays {
            base: self.base()?,
            outer: self.key.outer,
            unchanged: &[],
            converted,
            is_in_bounds,
        })
    }

    /// Converts an index array or mask to one integer array for each axis that it indexes. The
    /// results do not overlap the indexed array.
    fn positions(&self, index: &AdvancedIndex<'_>) -> Result<Vec<OwnedAxisIndex>> {
        let operand = Array::borrowing(
            index_on_backend(self.array.backend(), index.operand)?.into_owned(),
            false,
        );
        if !index.is_mask() {
            return Ok(vec![(
                operand.copy_if_overlaps(&self.array.view)?.view.clone(),
                index.source_axis,
            )]);
        }
        let mask = if operand.ndim() == 0 { operand.reshape(&[1])? } else { operand };
        Ok(mask.nonzero()?.into_iter().map(|axis| axis.view).zip(index.source_axis..).collect())
    }

    /// For outer indexing, returns integer arrays for every axis from the first indexed one to the
    /// last. As with NumPy's `ix_`, they are shaped so that broadcasting gives their Cartesian
    /// product.
    fn outer_positions(&self) -> Result<Vec<OwnedAxisIndex>> {
        let mut groups = Vec::new();
        let mut next_axis = self.key.advanced.first().map_or(0, |index| index.axis);
        for index in &self.key.advanced {
            for &len in &self.key.layout.shape()[next_axis..index.axis] {
                groups.push(vec![(Array::arange_on(self.array.backend(), len)?.view, 0)]);
            }
            groups.push(self.positions(index)?);
            next_axis = index.axes().end;
        }
        let mut later_axes = 0;
        for group in groups.iter_mut().rev() {
            let own_axes = group[0].0.ndim();
            for (positions, _) in group {
                let axes = positions.layout().axes().chain(std::iter::repeat_n((1, 0), later_axes));
                *positions =
                    positions.with_layout(Layout::from_axes(axes, positions.layout().offset()))?;
            }
            later_axes += own_axes;
        }
        Ok(groups.concat())
    }
}

/// Returns an index array or mask on `backend`. An index on the CPU is copied there, but one on
/// another GPU is an error.
#[inline(always)]
pub(crate) fn index_on_backend<'v>(
    backend: &'static dyn Backend,
    index: &'v View,
) -> Result<Cow<'v, View>> {
    if index.backend().device() == backend.device() {
        return Ok(Cow::Borrowed(index));
    }
    upload_index(backend, index).map(Cow::Owned)
}

fn upload_index(backend: &'static dyn Backend, index: &View) -> Result<View> {
    let (wanted, found) = (backend.device(), index.backend().device());
    ensure!(
        found == Device::Cpu,
        Value,
        "an index on {found} cannot be used on {wanted}; move it with to_device"
    );
    Ok(Array::borrowing(index.clone(), false).on_backend(backend)?.view.clone())
}

/// Checks the bounds of the indices in a plan that selects nothing. If the index arrays broadcast
/// to an empty shape, NumPy checks only the 0-d ones, and so does this.
#[cold]
pub(super) fn check_unused_indices(plan: &IndexPlan<'_>) -> Result<()> {
    let base = plan.base();
    if !plan.index_shape().contains(&0) {
        return base.backend().check_indices(plan);
    }
    let indices = plan.indices().iter().enumerate();
    indices.filter(|(_, index)| index.positions.ndim() == 0).try_for_each(|(nth, index)| {
        let alone =
            IndexPlan::new(base, plan.outer() + nth, std::slice::from_ref(index), plan.mode())?;
        base.backend().check_indices(&alone)
    })
}
