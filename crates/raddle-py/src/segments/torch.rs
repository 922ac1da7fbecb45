//! What `raddle.torch` needs from native code.

use pyo3::prelude::*;
use raddle::Array;

use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::interned;
use crate::segments::reduce::{PySegments, ReduceBackward, SegmentsArgument, with_groups};

#[pymethods]
impl PySegments {
    /// The groups as tensors, once `raddle.torch` has been imported. `torch.compile` reads a native
    /// attribute as an input of its graph, whereas it would trace into a Python property.
    #[getter]
    fn _torch_groups<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let segments = &this.get().0;
        this.getattr(interned!(this.py(), "_to_torch_groups"))?
            .invoke((Self(segments.clone()), segments.is_consecutive()))
    }
}

/// A new tensor's memory, to be filled with a result.
///
/// Large tensors come straight from the system, and faulting them in by small pages would take
/// longer than most reductions.
fn fresh(out: &PyArray) -> raddle::Result<&Array> {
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

/// `segment_reduce`, into `out`. `options` are `indices`, `weights`, `where` and `empty`.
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
            groups.reduce_into(op, fresh(out)?)
        })
    })
}

/// Puts the gradient of the values in `out`, and returns that of the weights, if there are any.
#[pyfunction]
pub fn _gradients_into(
    py: Python<'_>,
    out: &PyArray,
    backward: &ReduceBackward,
    dy: &PyArray,
) -> Result<Option<PyArray>> {
    let weights =
        compute(py, backward.cost, || backward.backward.gradients_into(&dy.0, fresh(out)?))?;
    Ok(weights.map(PyArray))
}

/// `segment_softmax`, into `out`.
#[pyfunction]
pub fn _softmax_into(
    py: Python<'_>,
    out: &PyArray,
    values: &PyArray,
    segments: SegmentsArgument<'_>,
) -> Result<()> {
    Ok(compute(py, out.0.size(), || segments.0.softmax_into(&values.0, fresh(out)?))?)
}

/// The backward pass of a softmax whose result was `y`, into `out`.
#[pyfunction]
pub fn _softmax_backward_into(
    py: Python<'_>,
    out: &PyArray,
    y: &PyArray,
    segments: SegmentsArgument<'_>,
    dy: &PyArray,
) -> Result<()> {
    Ok(compute(py, out.0.size(), || segments.0.softmax_backward_into(&y.0, &dy.0, fresh(out)?))?)
}
