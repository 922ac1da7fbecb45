//! Running sums and products along an axis, and the differences that undo a running sum.

use pyo3::prelude::*;
use raddle::{Array, DType, Order, ensure};

use super::conversion::asarray;
use super::reductions::{Accumulator, check_reducible};
use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::device::PyDevice;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::device_of;
use crate::operands::common_device::with_arrays;
use crate::operands::destination::deliver_with_cast;

/// `Array::cumulative_sum` or `Array::cumulative_prod`.
type Scan = fn(&Array, Option<isize>, Option<DType>, bool) -> raddle::Result<Array>;

fn accumulate<'py>(
    scan: Scan,
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    dtype: Argument<'_, '_>,
    out: Argument<'_, 'py>,
    include_initial: bool,
) -> Result<Bound<'py, PyAny>> {
    let axis = axis.map(arguments::integer).transpose()?;
    let accumulator = Accumulator::new(dtype, out)?;
    let result = with_arrays(&[x], out, &|x| {
        scan(x[0], axis, accumulator.dtype_for(x[0]), include_initial)
    })?;
    deliver_with_cast(x.py(), result, out, |_, _| true)
}

/// Running sums along `axis`, which may be left out for a vector.
///
/// With `include_initial`, the result starts with zero.
#[pyfunction]
#[pyo3(signature = (x, /, *, axis=None, dtype=None, out=None, include_initial=false))]
pub fn cumulative_sum<'py>(
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    dtype: Argument<'_, '_>,
    out: Argument<'_, 'py>,
    include_initial: bool,
) -> Result<Bound<'py, PyAny>> {
    named("cumulative_sum", || {
        accumulate(Array::cumulative_sum, x, axis, dtype, out, include_initial)
    })
}

/// Running products along `axis`, which may be left out for a vector.
///
/// With `include_initial`, the result starts with one.
#[pyfunction]
#[pyo3(signature = (x, /, *, axis=None, dtype=None, out=None, include_initial=false))]
pub fn cumulative_prod<'py>(
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    dtype: Argument<'_, '_>,
    out: Argument<'_, 'py>,
    include_initial: bool,
) -> Result<Bound<'py, PyAny>> {
    named("cumulative_prod", || {
        accumulate(Array::cumulative_prod, x, axis, dtype, out, include_initial)
    })
}

/// Running sums along `axis`, or along the flattened array.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None, dtype=None, out=None))]
pub fn cumsum<'py>(
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    dtype: Argument<'_, '_>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    cumulative_sum(&flatten_if_no_axis(x, axis, out)?, axis, dtype, out, false)
}

/// Running products along `axis`, or along the flattened array.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None, dtype=None, out=None))]
pub fn cumprod<'py>(
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    dtype: Argument<'_, '_>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    cumulative_prod(&flatten_if_no_axis(x, axis, out)?, axis, dtype, out, false)
}

/// Returns `x`, as a 1-d array if `axis` is `None`. An `x` that is not a raddle array is then placed
/// on the device of `out`.
fn flatten_if_no_axis<'py>(
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    out: Argument<'_, '_>,
) -> Result<Bound<'py, PyAny>> {
    check_reducible(x)?;
    if axis.is_some() {
        return Ok(x.clone());
    }
    let py = x.py();
    let device = device_of(out.as_slice()).filter(|_| !x.is_exact_instance_of::<PyArray>());
    let device = device.map(|device| Bound::new(py, PyDevice(device))).transpose()?;
    let array = asarray(x, None, device.as_ref().map(Bound::as_any), None, None)?;
    let array = &array.get().0;
    let flat = compute(py, array.size(), || array.ravel(Order::C))?;
    Ok(Bound::new(py, PyArray(flat))?.into_any())
}

/// Returns the `n`-th differences of adjacent elements along `axis`.
#[pyfunction]
pub fn _diff(x: &Bound<'_, PyAny>, n: isize, axis: isize) -> Result<PyArray> {
    named("diff", || {
        ensure!(n >= 0, Value, "n is {n}, but must be at least 0");
        with_arrays(&[x], None, &|x| x[0].diff(n as usize, axis)).map(PyArray)
    })
}
