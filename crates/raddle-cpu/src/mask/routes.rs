//! Chooses how to read or write through a mask. The first route that applies is taken:
//!
//! | Route | When |
//! |---|---|
//! | SIMD | a contiguous array with rows of 1, 2, 4 or 8 bytes, unless the mask is very sparse |
//! | strided | evenly spaced rows of up to 32 bytes, unless they are sparse and uncached |
//! | blocked | anything else |
//!
//! A write takes the first two routes only if its values are contiguous. Its SIMD route is `fill`
//! for one broadcast row, and `expand` for a row per set bit.

use raddle_core::{MaskPlan, Result, Shape, View};

use super::bits::{PackedMask, WORD};
use super::compress::compress_contiguous;
use super::expand::expand_contiguous;
use super::fill::{FillMask, fill_contiguous};
use super::locator::MaskLocator;
use super::strided::StridedRows;
use crate::runtime::{LINE, Ptr};
use crate::selection::{BlockedLoop, GatherCopy, Route, ScatterCopy};
use crate::selection::{SelectedAxes, SelectionStrides, repack_values};

/// Copies the selected rows of `from` to `out`. The mask covers the first `axes` axes of `from`.
pub fn compress(plan: &MaskPlan, axes: usize, from: &View, out: &View) -> Result<()> {
    let mask = PackedMask::of(plan);
    let row_bytes = from.shape()[axes..].iter().product::<usize>() * from.dtype().size();
    assert!(out.is_c_contiguous() && out.dtype() == from.dtype() && out.size() > 0);
    assert!(out.shape().iter().eq([mask.count].iter().chain(&from.shape()[axes..])));
    assert!(from.shape()[..axes].iter().product::<usize>() == mask.size);

    if suits_simd(&mask, from, row_bytes) {
        // SAFETY: both arrays are contiguous. `from` has a row per bit, and `out` a row per set
        // bit.
        unsafe { compress_contiguous(&mask, row_bytes, Ptr::first(from), Ptr::first(out)) };
    } else if let Some(rows) = StridedRows::new(mask, axes, from) {
        // SAFETY: `out` is contiguous, and has a row per set bit.
        unsafe { rows.copy::<false>(Ptr::first(out), row_bytes as isize) };
    } else {
        let selected = SelectedAxes { indexed: from, axes: 0..axes, shape: out.shape() };
        let strides = SelectionStrides::new(&selected, out);
        let (locator, kernel) = (MaskLocator::new(mask, axes, from), GatherCopy::new(out));
        // SAFETY: the locator is for the selected axes, and the dtypes are equal.
        unsafe { BlockedLoop::copy_in_any_order::<false>(strides, &locator, &kernel)? };
    }
    Ok(())
}

/// Copies `values` to the selected rows of `target`. The mask covers the first `axes` axes of
/// `target`.
pub fn expand(plan: &MaskPlan, axes: usize, values: &View, target: &View) -> Result<()> {
    let (mask, size) = (PackedMask::of(plan), target.dtype().size());
    let shape: Shape = [mask.count].iter().chain(&target.shape()[axes..]).copied().collect();
    let row_bytes = shape[1..].iter().product::<usize>() * size;
    assert!(values.dtype() == target.dtype() && !shape.contains(&0));
    assert!(target.shape()[..axes].iter().product::<usize>() == mask.size);
    assert!(values.layout().broadcasts_to(&shape));
    let selected = SelectedAxes { indexed: target, axes: 0..axes, shape: &shape };
    let repacked = repack_values(&selected, values)?;
    let values = repacked.as_ref().unwrap_or(values);

    let value_bytes = values.size() * size;
    let is_one_row =
        value_bytes == row_bytes && values.layout().broadcast_stride(0, shape.len()) == 0;
    let has_contiguous_values =
        values.is_c_contiguous() && (is_one_row || value_bytes == mask.count * row_bytes);
    if has_contiguous_values && suits_simd(&mask, target, row_bytes) {
        let (values, target) = (Ptr::first(values), Ptr::first(target));
        // SAFETY: both arrays are contiguous, and `target` has a row per bit. `values` has one row
        // if `is_one_row`, and otherwise a row per set bit.
        unsafe {
            if is_one_row {
                fill_contiguous(FillMask::Words(mask.words), mask.size, row_bytes, values, target);
            } else {
                expand_contiguous(&mask, row_bytes, values, target);
            }
        }
    } else if has_contiguous_values && let Some(rows) = StridedRows::new(mask, axes, target) {
        let row_stride = if is_one_row { 0 } else { row_bytes as isize };
        // SAFETY: `values` has one row if the stride is zero, and otherwise a row per set bit.
        unsafe { rows.copy::<true>(Ptr::first(values), row_stride) };
    } else {
        let strides = SelectionStrides::new(&selected, values);
        let locator = MaskLocator::new(mask, axes, target);
        let kernel = ScatterCopy::new(target, shape.iter().product());
        // SAFETY: the locator is for the selected axes, and the dtypes are equal.
        unsafe { BlockedLoop::copy_in_any_order::<true>(strides, &locator, &kernel)? };
    }
    Ok(())
}

fn suits_simd(mask: &PackedMask<'_>, masked: &View, row_bytes: usize) -> bool {
    // With less than one selected row per two cache lines, most of the array need not be read at
    // all.
    let is_very_sparse = mask.count * 2 * LINE < mask.size * row_bytes && mask.size > 16 * WORD;
    masked.is_c_contiguous()
        && matches!(row_bytes, 1 | 2 | 4 | 8)
        && Route::SimdMask.is_chosen(!is_very_sparse)
}
