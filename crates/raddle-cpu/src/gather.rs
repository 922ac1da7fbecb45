//! Gathers: `x[indices]` and `take`. [`gather`] chooses among the loops of [`crate::selection`].

use raddle_core::{IndexPlan, Input, Result, View};

use crate::map::copy;
use crate::runtime::pool;
use crate::selection::{BlockedLoop, FusedLoop, GatherCopy, IndexLocator, Route, RowLoop};
use crate::selection::{SelectedAxes, SelectionStrides};
use crate::selection::{first_bad_index, transposed_buffer, with_short_move};
use crate::tuning::selection::cached_bytes;

/// Copies the rows that `plan` selects to `out`. Short rows along one or two axes take the fused
/// loop, and everything else takes the blocked loop.
pub fn gather(plan: &IndexPlan<'_>, out: &View) -> Result<()> {
    assert!(out.is_c_contiguous() && out.dtype() == plan.base().dtype() && out.size() > 0);
    assert!(out.shape().iter().eq(plan.shape()), "shapes disagree");
    // SAFETY: `out` has the plan's dtype and shape, as just asserted.
    let in_bounds = unsafe {
        if let Some(one_axis) = FusedLoop::<1>::new(plan, out, None)
            && Route::Fused.is_chosen(true)
        {
            gather_fused(&one_axis)
        } else if let Some(two_axes) = FusedLoop::<2>::new(plan, out, None)
            && Route::Fused.is_chosen(true)
        {
            gather_fused(&two_axes)
        } else {
            gather_blocked(plan, out)?
        }
    };
    if in_bounds { Ok(()) } else { Err(first_bad_index(plan)) }
}

/// Runs the fused loop on all threads. Returns false if an index is out of bounds.
///
/// # Safety
/// The loop's sequential array must be writeable, and have the indexed array's dtype.
#[inline]
unsafe fn gather_fused<const N: usize>(fused: &FusedLoop<N>) -> bool {
    pool::all_ranges(fused.rows.count, fused.row_cost(), |rows| {
        // SAFETY: the dtypes are equal, so a row has `bytes` bytes in both arrays.
        with_short_move!(fused.rows.bytes, |mover| unsafe {
            fused.slice(rows).apply::<_, false>(mover)
        })
    })
}

/// Runs the blocked loop on all threads. Returns false if an index is out of bounds.
///
/// # Safety
/// `out` must be writeable, and have the plan's dtype and shape.
#[inline]
unsafe fn gather_blocked(plan: &IndexPlan<'_>, out: &View) -> Result<bool> {
    let selected = SelectedAxes::of(plan);
    // A transposed buffer costs a second pass, which pays off only for many small elements, from
    // columns so long that a core's cache cannot hold several.
    let (base, size) = (plan.base(), out.dtype().size());
    let may_pay =
        size <= 4 && 4 * out.size() >= base.size() && base.shape()[0] > cached_bytes() / size;
    let buffer = transposed_buffer(&selected, out, may_pay)?;
    let strides = SelectionStrides::new(&selected, buffer.as_ref().unwrap_or(out));
    let (locator, kernel) = (IndexLocator::new(plan), GatherCopy::new(out));
    // SAFETY: the strides and the locator come from one plan, and the dtypes are equal.
    let in_bounds = unsafe { BlockedLoop::copy_in_any_order::<false>(strides, &locator, &kernel)? };
    if in_bounds && let Some(buffer) = &buffer {
        copy(Input::View(buffer), out);
    }
    Ok(in_bounds)
}
