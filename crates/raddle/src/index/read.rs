//! `x[key]`: a view for a key of slices and integers, and otherwise a gather or a mask compaction.

use raddle_core::{AxisIndex, During, Index, IndexMode, IndexPlan, ResolvedKey, Result, View};

use super::plan::{MaskSelection, check_unused_indices, index_on_backend};
use super::selection::Selection;
use crate::array::{Array, Order};

impl Array {
    /// NumPy's `x[key]`. The result is a view, unless the key has arrays or selects a single element.
    #[inline(never)]
    pub fn get(&self, key: &[Index<'_>]) -> Result<Self> {
        self.get_inlined(key)
    }

    /// [`get`](Self::get), compiled into the caller. It adds about 8 KiB of code to each call site,
    /// so it is only for the bindings' `__getitem__`, where the cost of a tiny call matters.
    #[doc(hidden)]
    #[inline(always)]
    pub fn get_inlined(&self, key: &[Index<'_>]) -> Result<Self> {
        match key {
            // The most common gather, `x[ids]`, skips resolving the key.
            [Index::Array(rows)] if rows.dtype().is_integer() && self.ndim() > 0 => {
                self.gather_along(0, rows, IndexMode::Raise).during("getitem")
            }
            _ => match ResolvedKey::view(self.layout(), key) {
                Some(layout) => self.with_layout(layout).during("getitem"),
                None => self.select(key)?.read(),
            },
        }
    }

    /// `x[rows]`, for integers that are [known to be in bounds](Self::select_in_bounds).
    pub(crate) fn get_in_bounds(&self, rows: &Self) -> Result<Self> {
        self.select_in_bounds(&[rows.into()])?.read()
    }

    /// Gathers the slices at integer `positions` along `axis`.
    #[inline(always)]
    pub(super) fn gather_along(
        &self,
        axis: usize,
        positions: &View,
        mode: IndexMode,
    ) -> Result<Self> {
        let positions = &*index_on_backend(self.backend(), positions)?;
        gather(&IndexPlan::new(
            &self.view,
            axis,
            &[AxisIndex { positions, source_axis: axis }],
            mode,
        )?)
    }
}

impl Selection<'_> {
    /// Returns the selected elements: a view if [`is_view`](Self::is_view), and otherwise a copy in
    /// C order.
    #[inline(always)]
    pub fn read(self) -> Result<Array> {
        if self.key.advanced.is_empty() {
            let view = self.array.with_layout(self.key.layout).during("getitem")?;
            return if self.key.is_element { view.copy(Order::C) } else { Ok(view) };
        }
        self.copy_out().during("getitem")
    }

    fn copy_out(&self) -> Result<Array> {
        let Some(MaskSelection { base, axes, plan, shape }) = self.plan_mask()? else {
            let arrays = self.index_arrays(false)?;
            return gather(&arrays.plan(&arrays.axis_indices())?);
        };
        let out = View::allocate(base.backend(), &shape, base.dtype())?;
        if out.size() > 0 {
            base.backend().compress(&plan, axes, &base, &out)?;
        }
        Ok(Array::owning(out))
    }
}

/// Copies the elements that `plan` selects into a new C-contiguous array.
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
