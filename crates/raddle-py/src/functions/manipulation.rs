//! Functions that put arrays together, or rearrange them.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, DType};

use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::device;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::ArrayLike;
use crate::operands::common_device::{call, deliver, with_arrays, with_arrays_for};

fn join<'py>(
    name: &'static str,
    arrays: &Bound<'py, PyAny>,
    out: Argument<'_, 'py>,
    work: impl FnOnce(&[&Array]) -> raddle::Result<Array> + Send,
) -> Result<Bound<'py, PyAny>> {
    named(name, || {
        let objects = arrays.try_iter()?.collect::<PyResult<Vec<_>>>()?;
        deliver(arrays.py(), with_arrays_for(out, &objects.iter().collect::<Vec<_>>(), work)?, out)
    })
}

/// Joins arrays along an axis that they have, or with `axis=None`, joins them flattened.
#[pyfunction]
#[pyo3(signature = (arrays, /, axis=Some(0), out=None), text_signature = "(arrays, /, axis=0, out=None)")]
pub fn concat<'py>(
    arrays: &Bound<'py, PyAny>,
    axis: Option<isize>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    join("concat", arrays, out, |arrays| raddle::concat(arrays, axis))
}

/// Joins arrays of one shape along a new axis.
#[pyfunction]
#[pyo3(signature = (arrays, axis=0, out=None))]
pub fn stack<'py>(
    arrays: &Bound<'py, PyAny>,
    axis: isize,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    join("stack", arrays, out, |arrays| raddle::stack(arrays, axis))
}

/// A matrix of zeros, with ones on the diagonal that lies `k` above the main one.
#[pyfunction]
#[pyo3(signature = (n_rows, n_cols=None, /, k=0, dtype=None, *, device=None))]
pub fn eye(
    n_rows: &Bound<'_, PyAny>,
    n_cols: Argument<'_, '_>,
    #[pyo3(from_py_with = arguments::saturated)] k: isize,
    dtype: Argument<'_, '_>,
    device: Argument<'_, '_>,
) -> Result<PyArray> {
    named("eye", || {
        let shape = arguments::shape(
            &PyTuple::new(n_rows.py(), [n_rows, n_cols.unwrap_or(n_rows)])?.into_any(),
        )?;
        let (dtype, device) =
            (arguments::dtype(dtype)?.unwrap_or(DType::Float64), device::parse_optional(device)?);
        Ok(PyArray(compute(n_rows.py(), shape[0].saturating_mul(shape[1]), || {
            Array::eye([shape[0], shape[1]], k, dtype, device)
        })?))
    })
}

/// A copy with zeros above the diagonal that lies `k` above the main one, in the last two axes.
#[pyfunction]
#[pyo3(signature = (x, /, k=0))]
pub fn tril(
    x: &Bound<'_, PyAny>,
    #[pyo3(from_py_with = arguments::saturated)] k: isize,
) -> Result<PyArray> {
    call("tril", &[x], |x| x[0].tril(k))
}

/// A copy with zeros below the diagonal that lies `k` above the main one, in the last two axes.
#[pyfunction]
#[pyo3(signature = (x, /, k=0))]
pub fn triu(
    x: &Bound<'_, PyAny>,
    #[pyo3(from_py_with = arguments::saturated)] k: isize,
) -> Result<PyArray> {
    call("triu", &[x], |x| x[0].triu(k))
}

/// Each element along `axis`, or of the flattened array, as often as `repeats` says for it.
#[pyfunction]
#[pyo3(signature = (x, repeats, axis=None))]
pub fn repeat(
    x: &Bound<'_, PyAny>,
    repeats: &Bound<'_, PyAny>,
    axis: Option<isize>,
) -> Result<PyArray> {
    named("repeat", || {
        let (py, x) =
            (x.py(), ArrayLike::new(x, crate::operands::array_like::device_of(&[repeats]))?);
        let repeats = ArrayLike::new(repeats, Some(raddle::Device::Cpu))?;
        // The operands say little of the result's size.
        Ok(PyArray(compute(py, usize::MAX, || x.get().repeat(repeats.get(), axis))?))
    })
}

/// The whole array, `repetitions` times along each of the last axes.
#[pyfunction]
#[pyo3(signature = (x, /, repetitions))]
pub fn tile(x: &Bound<'_, PyAny>, repetitions: &Bound<'_, PyAny>) -> Result<PyArray> {
    named("tile", || {
        let (py, x, counts) = (x.py(), ArrayLike::new(x, None)?, arguments::shape(repetitions)?);
        let cost = counts.iter().copied().fold(x.get().size(), usize::saturating_mul);
        Ok(PyArray(compute(py, cost, || x.get().tile(&counts))?))
    })
}

/// A copy that is shifted round along `axis`, or along the flattened array.
#[pyfunction]
#[pyo3(signature = (x, /, shift, axis=None))]
pub fn roll(
    x: &Bound<'_, PyAny>,
    shift: &Bound<'_, PyAny>,
    axis: Argument<'_, '_>,
) -> Result<PyArray> {
    named("roll", || {
        let (shifts, axes) = (arguments::integers(shift)?, arguments::optional_integers(axis)?);
        with_arrays(&[x], |x| x[0].roll(&shifts, axes.as_deref())).map(PyArray)
    })
}

/// A view with the `source` axes at the places `destination`, and the rest in their order.
#[pyfunction]
#[pyo3(signature = (x, /, source, destination))]
pub fn moveaxis(
    x: &Bound<'_, PyAny>,
    source: &Bound<'_, PyAny>,
    destination: &Bound<'_, PyAny>,
) -> Result<PyArray> {
    named("moveaxis", || {
        let (from, to) = (arguments::integers(source)?, arguments::integers(destination)?);
        Ok(PyArray(ArrayLike::new(x, None)?.get().move_axes(&from, &to)?))
    })
}

/// The shape that all of these broadcast to.
#[pyfunction]
#[pyo3(signature = (*shapes))]
pub fn broadcast_shapes<'py>(shapes: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyTuple>> {
    named("broadcast_shapes", || {
        let all =
            shapes.iter().map(|shape| arguments::shape(&shape)).collect::<Result<Vec<_>>>()?;
        Ok(PyTuple::new(
            shapes.py(),
            raddle::broadcast_shapes(all.iter().map(|shape| &shape[..]))?,
        )?)
    })
}
