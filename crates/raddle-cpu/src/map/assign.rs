//! Assignment to a view: a fill, a copy or a cast.

use raddle_core::{Input, Layout, View};

use super::apply::cast;
use crate::copy::{copy_bytes, copy_walk};
use crate::runtime::Ptr;
use crate::walk::Walk;

/// Copies `from` to `to`, broadcasting and casting it as needed.
pub fn copy(from: Input<'_>, to: &View) {
    if to.size() == 0 {
        return;
    }
    let size = to.dtype().size();
    match from {
        Input::View(view) if view.dtype() != to.dtype() => cast(view, to),
        Input::View(view)
            if view.is_c_contiguous() && to.is_c_contiguous() && view.size() == to.size() =>
        {
            // SAFETY: both views are contiguous and span exactly this many bytes.
            unsafe { copy_bytes(Ptr::first(to), Ptr::first(view), to.size() * size) }
        }
        Input::View(view) => {
            let walk = Walk::over(to.shape(), 0..to.ndim(), [to.layout(), view.layout()]);
            // SAFETY: the walk visits only elements of the two views.
            unsafe { copy_walk(size, walk, Ptr::first(to), Ptr::first(view)) }
        }
        Input::Item(item) if to.size() == 1 && item.dtype() == to.dtype() => {
            // SAFETY: the view and the item each hold one element of `size` bytes.
            unsafe { Ptr::first(to).copy_from(Ptr::to(item.bytes()), size) }
        }
        Input::Item(item) => {
            let item = if item.dtype() == to.dtype() { item } else { item.cast(to.dtype()) };
            let walk = Walk::over(to.shape(), 0..to.ndim(), [to.layout(), &Layout::default()]);
            // SAFETY: the walk visits only elements of the view, and all the item's strides are
            // zero.
            unsafe { copy_walk(size, walk, Ptr::first(to), Ptr::to(item.bytes())) }
        }
    }
}
