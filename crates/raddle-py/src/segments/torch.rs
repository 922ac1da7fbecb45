//! The forms of the segment functions that `raddle.torch` calls. Each writes its result straight
//! into the memory of a new tensor.

use pyo3::prelude::*;
use raddle::Array;

use super::class::SegmentsArgument;
use super::reduce::{ReduceBackward, with_groups};
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;

/// Asks Linux to back a new tensor's memory with huge pages, and returns the array.
///
/// PyTorch maps fresh memory for a large tensor, and faulting that memory in by small pages would
/// take longer than most reductions.
fn with_huge_pages(out: &PyArray) -> raddle::Result<&Array> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let bytes = out.0.size() * out.0.dtype().size();
        if bytes >= 2 * HUGE_PAGE
            && out.0.device() == raddle::Device::Cpu
            && out.0.is_c_contiguous()
        {
            let (base, offset) = out.0.device_address()?;
            let start = (base + offset).next_multiple_of(HUGE_PAGE);
            let len = (base + offset + bytes - start) / HUGE_PAGE * HUGE_PAGE;
            let start = std::ptr::with_exposed_provenance_mut(start);
            // SAFETY: the range lies inside the array, and this advice does not change its contents.
            unsafe { libc::madvise(start, len, libc::MADV_HUGEPAGE) };
        }
    }
    Ok(&out.0)
}

/// Stores `segment_reduce` in `out`. `options` are `indices`, `weights`, `where` and `empty`.
#[pyfunction]
pub fn _reduce_into<'py>(
    out: &PyArray,
    values: &Bound<'py, PyAny>,
    segments: SegmentsArgument<'_>,
    op: &str,
    options: [Option<Bound<'py, PyAny>>; 4],
) -> Result<()> {
    named("segment_reduce", || {
        with_groups(values, segments.0, op, options.each_ref().map(Option::as_ref), |groups, op| {
            groups.reduce_into(op, with_huge_pages(out)?)
        })
    })
}

/// Stores the values' gradient in `out`. Returns the weights' gradient, if there are weights.
#[pyfunction]
pub fn _gradients_into(
    py: Python<'_>,
    out: &PyArray,
    backward: &ReduceBackward,
    dy: &PyArray,
) -> Result<Option<PyArray>> {
    let weights = compute(py, backward.cost, || {
        backward.backward.gradients_into(&dy.0, with_huge_pages(out)?)
    })?;
    Ok(weights.map(PyArray))
}

/// Stores `values[indices]` in `out`.
#[pyfunction]
pub fn _take_into(
    py: Python<'_>,
    out: &PyArray,
    values: &PyArray,
    indices: &PyArray,
) -> Result<()> {
    Ok(compute(py, out.0.size(), || values.0.take_rows_into(&indices.0, with_huge_pages(out)?))?)
}

/// Stores `segment_softmax` in `out`.
#[pyfunction]
pub fn _softmax_into(
    py: Python<'_>,
    out: &PyArray,
    values: &PyArray,
    segments: SegmentsArgument<'_>,
) -> Result<()> {
    Ok(compute(py, out.0.size(), || segments.0.softmax_into(&values.0, with_huge_pages(out)?))?)
}

/// Stores in `out` the gradient of the input of a softmax whose result was `y`.
#[pyfunction]
pub fn _softmax_backward_into(
    py: Python<'_>,
    out: &PyArray,
    y: &PyArray,
    segments: SegmentsArgument<'_>,
    dy: &PyArray,
) -> Result<()> {
    Ok(compute(py, out.0.size(), || {
        segments.0.softmax_backward_into(&y.0, &dy.0, with_huge_pages(out)?)
    })?)
}
