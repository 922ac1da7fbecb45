//! Gives Python code that generates kernels the same axis merging that the backends use.

use pyo3::prelude::*;
use raddle::compiled::SharedAxis;
use smallvec::SmallVec;

/// Returns the fewest axes that visit the same elements in the same order. An axis is a length and
/// each array's stride, and the outermost axis comes first.
#[pyfunction]
pub fn merge_axes(axes: Vec<(usize, Vec<isize>)>) -> Vec<(usize, Vec<isize>)> {
    let mut merged = SmallVec::new();
    for (len, strides) in axes {
        SharedAxis { len, strides }.merge_into(&mut merged);
    }
    merged.into_iter().map(|axis| (axis.len, axis.strides)).collect()
}
