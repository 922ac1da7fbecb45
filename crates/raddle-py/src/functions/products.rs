//! Matrix and vector products.

use pyo3::prelude::*;

use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::operands::common_device::with_arrays;
use crate::operands::destination::deliver;

/// The product of matrices, or of stacks of them.
///
/// A vector counts as a row on the left, and as a column on the right.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, out=None))]
pub fn matmul<'py>(
    x1: &Bound<'py, PyAny>,
    x2: &Bound<'_, PyAny>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    named("matmul", || {
        deliver(x1.py(), with_arrays(&[x1, x2], out, &|x| raddle::matmul(x[0], x[1]))?, out)
    })
}

/// The sum of products over the last axis of `a` and the second-to-last (or only) axis of `b`.
#[pyfunction]
#[pyo3(signature = (a, b, out=None))]
pub fn dot<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'_, PyAny>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    named("dot", || deliver(a.py(), with_arrays(&[a, b], out, &|x| raddle::dot(x[0], x[1]))?, out))
}

/// The sum of `conj(x1) * x2` along `axis`, with the other axes broadcast.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, out=None, *, axis=-1), text_signature = "(x1, x2, /, out=None, *, axis=-1)")]
pub fn vecdot<'py>(
    x1: &Bound<'py, PyAny>,
    x2: &Bound<'_, PyAny>,
    out: Argument<'_, 'py>,
    axis: isize,
) -> Result<Bound<'py, PyAny>> {
    named("vecdot", || {
        deliver(x1.py(), with_arrays(&[x1, x2], out, &|x| raddle::vecdot(x[0], x[1], axis))?, out)
    })
}

/// Sums the products over the axes `first` of `x1` and `second` of `x2`.
#[pyfunction]
pub fn _tensordot(
    x1: &Bound<'_, PyAny>,
    x2: &Bound<'_, PyAny>,
    first: &Bound<'_, PyAny>,
    second: &Bound<'_, PyAny>,
) -> Result<PyArray> {
    named("tensordot", || {
        let (first, second) = (arguments::integers(first)?, arguments::integers(second)?);
        with_arrays(&[x1, x2], None, &|x| raddle::tensordot(x[0], x[1], [&first, &second]))
            .map(PyArray)
    })
}
