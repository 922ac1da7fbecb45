//! Temporary arrays that stand in for a sequential array whose layout does not suit the blocked
//! loop.

use raddle_core::{Input, Layout, Result, View};

use super::Route;
use super::strides::SelectedAxes;
use crate::Cpu;
use crate::map::copy;
use crate::runtime::LINE;
use crate::tuning::selection::{HUGE_ROW_BYTES, LONG_AXIS, cached_bytes};
use crate::walk::Walk;

/// Returns a contiguous copy of a write's `values`, or `None` if the blocked loop can use them as
/// they are. That loop needs evenly spaced rows, and copies a whole row faster than it repeats an
/// element. The copy leaves out the leading axes along which the values are broadcast.
pub fn repack_values(selected: &SelectedAxes<'_>, values: &View) -> Result<Option<View>> {
    let (shape, index_axes) = (selected.shape, selected.index_axes());
    let walk = |axes| Walk::over(shape, axes, [values.layout()]);
    let is_broadcast = |axes| walk(axes).axes().iter().all(|axis| axis.strides == [0]);
    let row_axes = index_axes.end..shape.len();
    let row_bytes = walk(row_axes.clone()).size() * values.dtype().size();
    let first_copied_axis = if walk(index_axes.clone()).axes().len() > 1 {
        // The rows are not evenly spaced.
        if is_broadcast(0..index_axes.start) { index_axes.start } else { 0 }
    } else if is_broadcast(0..index_axes.end)
        && walk(row_axes).fastest().strides == [0]
        && (values.dtype().size() + 1..HUGE_ROW_BYTES).contains(&row_bytes)
    {
        // All rows are equal and repeat an element, so write one row out in full.
        index_axes.end
    } else {
        return Ok(None);
    };
    let broadcast = values.layout().broadcast_to(shape)?;
    let source = values.with_layout(broadcast.with_axes(first_copied_axis..shape.len()))?;
    let packed = View::allocate(&Cpu, source.shape(), source.dtype())?;
    copy(Input::View(&source), &packed);
    Ok(Some(packed))
}

/// Returns an uninitialized column-major array to use in place of `sequential`, if the selection
/// takes many rows of a large column-major matrix. The blocked loop can then work column by column,
/// and each column of the matrix stays in the cache while it is read or written. `may_pay` is
/// false if the caller knows that the buffer costs more than it saves.
pub fn transposed_buffer(
    selected: &SelectedAxes<'_>,
    sequential: &View,
    may_pay: bool,
) -> Result<Option<View>> {
    let SelectedAxes { indexed, ref axes, shape } = *selected;
    let (&[rows, width], &[row_stride, column_stride]) = (shape, indexed.strides()) else {
        return Ok(None);
    };
    let column_bytes = indexed.shape()[0] * row_stride.unsigned_abs();
    let is_possible = *axes == (0..1)
        && row_stride.unsigned_abs() < column_stride.unsigned_abs()
        && sequential.shape() == shape
        && sequential.is_c_contiguous();
    let is_worthwhile = may_pay
        && width >= LONG_AXIS
        && rows.saturating_mul(LINE) >= column_bytes
        && width.saturating_mul(column_bytes) > 4 * cached_bytes();
    if !(is_possible && Route::TransposedBuffer.is_chosen(is_worthwhile)) {
        return Ok(None);
    }
    let layout = Layout::packed(shape, sequential.dtype().size(), 0..2);
    View::allocate(&Cpu, shape, sequential.dtype())?.with_layout(layout).map(Some)
}
