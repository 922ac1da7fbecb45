//! Helpers for the 1-d lists of integers that kernels pass to one another.

use std::ops::Range;

use raddle_core::{DType, Layout, Result, View};

/// Returns a range of the elements of a 1-d view.
pub fn slice(vector: &View, range: Range<usize>) -> Result<View> {
    let stride = vector.strides()[0];
    let mut layout = Layout::from_axes([(range.len(), stride)], vector.layout().offset());
    layout.advance(range.start as isize, stride);
    vector.with_layout(layout)
}

/// The dtype for a list of numbers up to `most`: `uint32` if they fit, or else `int64`.
pub fn list_dtype(most: usize) -> DType {
    if u32::try_from(most).is_ok() { DType::UInt32 } else { DType::Int64 }
}
