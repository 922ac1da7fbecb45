//! Chooses the primitive for a key, and reads through it.

use std::borrow::Cow;

use raddle_core::{AdvancedIndex, MaskPlan, ResolvedKey, Result, Shape, View};
use raddle_core::{AxisIndex, Backend, DType, During, Index, IndexMode, IndexPlan, Layout};
use smallvec::SmallVec;

use crate::{Array, Order, key};

/// The elements of an array that a key selects. Making one checks the key but touches no data.
#[derive(Debug)]
pub struct Selection<'a> {
    pub(super) array: &'a Array,
    pub(super) key: ResolvedKey<'a>,
    /// Whether each array of the key picks along its own axes, rather than in step with the others.
    is_outer: bool,
    /// Whether the key is nothing but a mask over all axes.
    pub(super) is_whole_mask: bool,
}

impl Array {
    /// What `key` selects by NumPy's rules.
    #[inline(always)]
    pub fn select<'a>(&'a self, key: &[Index<'a>]) -> Result<Selection<'a>> {
        let is_whole_mask = matches!(key, [Index::Array(mask)]
            if mask.dtype() == DType::Bool && mask.shape() == self.shape());
        let key = ResolvedKey::new(self.layout(), key).during("getitem")?;
        Ok(Selection { array: self, key, is_outer: false, is_whole_mask })
    }

    /// What `key` selects if each of its arrays picks along its own axes, as a slice does.
    pub fn select_outer<'a>(&'a self, key: &[Index<'a>]) -> Result<Selection<'a>> {
        Ok(Selection { is_outer: true, is_whole_mask: false, ..self.select(key).during("oindex")? })
    }
}

/// A selection by one mask over the leading axes of `base`.
pub(super) struct Masked<'a> {
    pub base: Cow<'a, View>,
    pub axes: usize,
    pub plan: MaskPlan,
    pub shape: Shape,
}

impl Selection<'_> {
    /// Whether reading it gives a view, which takes no time.
    #[inline]
    pub fn is_view(&self) -> bool {
        self.key.advanced.is_empty() && !self.key.is_element
    }

    /// Whether the key has index arrays or masks.
    #[inline]
    pub fn has_arrays(&self) -> bool {
        !self.key.advanced.is_empty()
    }

    /// A rough count of the elements that using it touches.
    #[inline]
    pub fn cost(&self) -> usize {
        let picks = &self.key.advanced;
        let is_picked = |axis: &usize| picks.iter().any(|pick| pick.axes().contains(axis));
        let shape = self.key.layout.shape();
        let whole = (0..shape.len()).filter(|axis| !is_picked(axis)).map(|axis| shape[axis]);
        let sizes = picks.iter().map(|pick| pick.operand.size());
        let in_step = !self.is_outer && picks.iter().all(|pick| pick.operand.ndim() <= 1);
        let rows =
            if in_step { sizes.max().unwrap_or(1) } else { sizes.fold(1, usize::saturating_mul) };
        whole.fold(rows, usize::saturating_mul)
    }

    /// The selected elements: a view if [`is_view`](Self::is_view), otherwise a copy in C order.
    #[inline(always)]
    pub fn read(self) -> Result<Array> {
        if self.key.advanced.is_empty() {
            let view = self.array.with_layout(self.key.layout).during("getitem")?;
            return if self.key.is_element { view.copy(Order::C) } else { Ok(view) };
        }
        self.copy_out().during("getitem")
    }

    fn copy_out(&self) -> Result<Array> {
        let Some(Masked { base, axes, plan, shape }) = self.masked()? else {
            return self.with_plan(false, gather);
        };
        let out = View::allocate(base.backend(), &shape, base.dtype())?;
        if out.size() > 0 {
            base.backend().compress(&plan, axes, &base, &out)?;
        }
        Ok(Array::owning(out))
    }

    /// The array as the plans see it, with its picked axes together.
    #[inline]
    fn base(&self) -> Result<Cow<'_, View>> {
        let source = &self.array.view;
        if self.key.is_in_plan_order() && self.key.layout == *source.layout() {
            return Ok(Cow::Borrowed(source));
        }
        source.with_layout(self.key.indexed_axes_together()).map(Cow::Owned)
    }

    /// The plan for a key whose only array is a mask that comes first in the result.
    #[inline]
    pub(super) fn masked(&self) -> Result<Option<Masked<'_>>> {
        let [pick] = &self.key.advanced[..] else { return Ok(None) };
        if !pick.is_mask() || self.key.outer > 0 || self.is_outer && pick.axis > 0 {
            return Ok(None);
        }
        let (base, axes) = (self.base()?, pick.axes().len());
        let plan = base.backend().plan_mask(&*self.local(pick.operand)?)?;
        let shape = [plan.count()].iter().chain(&base.shape()[axes..]).copied().collect();
        Ok(Some(Masked { base, axes, plan, shape }))
    }

    /// Calls `use_plan` with the key as integer arrays. If `writes`, none overlaps the array.
    #[inline]
    pub(super) fn with_plan<T>(
        &self,
        writes: bool,
        use_plan: impl FnOnce(&IndexPlan<'_>) -> Result<T>,
    ) -> Result<T> {
        let backend = self.array.backend();
        let is_ready = |pick: &AdvancedIndex<'_>| {
            !pick.is_mask()
                && pick.operand.backend().device() == backend.device()
                && !(writes && pick.operand.may_overlap(&self.array.view))
        };
        let mut indices = SmallVec::<[AxisIndex<'_>; 2]>::new();
        if !self.is_outer && self.key.advanced.iter().all(is_ready) {
            for pick in &self.key.advanced {
                indices.push(AxisIndex { positions: pick.operand, source_axis: pick.source_axis });
            }
            return use_plan(&IndexPlan::new(
                &*self.base()?,
                self.key.outer,
                &indices,
                IndexMode::Raise,
            )?);
        }

        let (base, outer, made) = if self.is_outer {
            let base = self.array.view.with_layout(self.key.layout.clone())?;
            (
                Cow::Owned(base),
                self.key.advanced.first().map_or(0, |pick| pick.axis),
                self.crossed_positions()?,
            )
        } else {
            let groups: Result<Vec<_>> =
                self.key.advanced.iter().map(|pick| self.positions(pick)).collect();
            (self.base()?, self.key.outer, groups?.concat())
        };
        let indices: Vec<AxisIndex<'_>> = (made.iter())
            .map(|(positions, source_axis)| AxisIndex { positions, source_axis: *source_axis })
            .collect();
        use_plan(&IndexPlan::new(&base, outer, &indices, IndexMode::Raise)?)
    }

    /// Integer arrays, apart from the array itself, for each axis of a pick; with the axes' numbers.
    fn positions(&self, pick: &AdvancedIndex<'_>) -> Result<Vec<(View, usize)>> {
        let operand = Array::borrowing(self.local(pick.operand)?.into_owned(), false);
        if !pick.is_mask() {
            return Ok(vec![(
                operand.apart_from(&self.array.view)?.view.clone(),
                pick.source_axis,
            )]);
        }
        let mask = if operand.ndim() == 0 { operand.get(key![Index::NewAxis])? } else { operand };
        Ok(mask.nonzero()?.into_iter().map(|axis| axis.view).zip(pick.source_axis..).collect())
    }

    /// Positions for every axis from the first picked to the last, shaped to cross one another.
    fn crossed_positions(&self) -> Result<Vec<(View, usize)>> {
        let mut groups = Vec::new();
        let mut next_axis = self.key.advanced.first().map_or(0, |pick| pick.axis);
        for pick in &self.key.advanced {
            for &len in &self.key.layout.shape()[next_axis..pick.axis] {
                groups.push(vec![(Array::count_up(self.array.backend(), len)?.view, 0)]);
            }
            groups.push(self.positions(pick)?);
            next_axis = pick.axes().end;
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

    #[inline]
    fn local<'v>(&self, index: &'v View) -> Result<Cow<'v, View>> {
        index_on(self.array.backend(), index)
    }
}

/// An index or mask on the device that uses it. Only one on the CPU may be brought over.
#[inline(always)]
pub(crate) fn index_on<'v>(
    backend: &'static dyn Backend,
    index: &'v View,
) -> Result<Cow<'v, View>> {
    let (wanted, found) = (backend.device(), index.backend().device());
    if found == wanted {
        return Ok(Cow::Borrowed(index));
    }
    raddle_core::ensure!(
        found == crate::Device::Cpu,
        Value,
        "an index on {found} cannot be used on {wanted}; move it with to_device"
    );
    Ok(Cow::Owned(Array::borrowing(index.clone(), false).on(backend)?.view.clone()))
}

#[inline(always)]
pub(super) fn gather(plan: &IndexPlan<'_>) -> Result<Array> {
    let backend = plan.base().backend();
    let out = View::allocate(backend, plan.shape(), plan.base().dtype())?;
    if out.size() > 0 {
        backend.gather(plan, &out)?
    } else {
        check_unused_indices(plan)?
    }
    Ok(Array::owning(out))
}

/// Checks the indices of a plan that selects nothing. NumPy spares arrays that are broadcast away.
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
