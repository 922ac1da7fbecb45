//! The host's half of each kernel: it picks a form, and lays out the arguments.

pub mod axes;
pub mod elementwise;
pub mod index;
pub mod mask;
mod prefix_sum;
pub mod segments;
mod sort;

use std::ops::Range;

use raddle_core::{DType, Layout, Result, View};

/// Part of a 1-d view.
fn slice(vector: &View, range: Range<usize>) -> Result<View> {
    let stride = vector.strides()[0];
    let mut layout = Layout::from_axes([(range.len(), stride)], vector.layout().offset());
    layout.advance(range.start as isize, stride);
    vector.with_layout(layout)
}

/// The narrower dtype of a list that holds numbers up to `most`.
fn list_dtype(most: usize) -> DType {
    if u32::try_from(most).is_ok() { DType::UInt32 } else { DType::Int64 }
}
