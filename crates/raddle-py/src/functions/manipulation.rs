//! The functions that join, repeat and rearrange arrays.

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::options::with_options;
use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::hooks;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, device_of};
use crate::operands::common_device::{ArrayFunction, with_arrays};
use crate::operands::destination::deliver;
use crate::operands::ragged::any_composite;

fn collect<'py>(iterable: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
    iterable.try_iter()?.collect()
}

/// Calls `function` with `objects` as arrays.
fn join<'py>(
    py: Python<'py>,
    objects: &[Bound<'py, PyAny>],
    out: Argument<'_, 'py>,
    function: ArrayFunction<'_>,
) -> Result<Bound<'py, PyAny>> {
    deliver(py, with_arrays(&objects.iter().collect::<Vec<_>>(), out, function)?, out)
}

/// Joins arrays along an existing axis. With `axis=None`, the arrays are flattened first.
///
/// `Ragged` and `Records` join too. For a `Ragged`, `axis=1` joins the lists that have one number.
#[pyfunction]
#[pyo3(
    signature = (arrays, /, axis=Some(0), out=None, *, dtype=None, casting=None),
    text_signature = "(arrays, /, axis=0, out=None, *, dtype=None, casting=None)"
)]
pub fn concat<'py>(
    arrays: &Bound<'py, PyAny>,
    axis: Option<isize>,
    out: Argument<'_, 'py>,
    dtype: Argument<'_, 'py>,
    casting: Option<&str>,
) -> Result<Bound<'py, PyAny>> {
    if dtype.is_some() || casting.is_some() {
        return with_options(arrays.py(), "concat", (arrays, axis, out, dtype, casting));
    }
    let (py, objects) = (arrays.py(), named("concat", || Ok(collect(arrays)?))?);
    if any_composite(&objects)? {
        return Ok(hooks::concat_columns(py, objects, axis, out)?);
    }
    named("concat", || join(py, &objects, out, &|arrays| raddle::concat(arrays, axis)))
}

/// Joins arrays of one shape along a new axis.
#[pyfunction]
#[pyo3(signature = (arrays, axis=0, out=None, *, dtype=None, casting=None))]
pub fn stack<'py>(
    arrays: &Bound<'py, PyAny>,
    axis: isize,
    out: Argument<'_, 'py>,
    dtype: Argument<'_, 'py>,
    casting: Option<&str>,
) -> Result<Bound<'py, PyAny>> {
    if dtype.is_some() || casting.is_some() {
        return with_options(arrays.py(), "stack", (arrays, axis, out, dtype, casting));
    }
    named("stack", || {
        join(arrays.py(), &collect(arrays)?, out, &|arrays| raddle::stack(arrays, axis))
    })
}

/// A copy with zeros above the `k`-th diagonal above the main diagonal, in the last two axes.
#[pyfunction]
#[pyo3(signature = (x, /, k=0))]
pub fn tril(
    x: &Bound<'_, PyAny>,
    #[pyo3(from_py_with = arguments::saturated)] k: isize,
) -> Result<PyArray> {
    named("tril", || with_arrays(&[x], None, &|x| x[0].tril(k)).map(PyArray))
}

/// A copy with zeros below the `k`-th diagonal above the main diagonal, in the last two axes.
#[pyfunction]
#[pyo3(signature = (x, /, k=0))]
pub fn triu(
    x: &Bound<'_, PyAny>,
    #[pyo3(from_py_with = arguments::saturated)] k: isize,
) -> Result<PyArray> {
    named("triu", || with_arrays(&[x], None, &|x| x[0].triu(k)).map(PyArray))
}

/// Repeats each element along `axis`, or of the flattened array, as often as `repeats` says.
#[pyfunction]
#[pyo3(signature = (x, repeats, axis=None))]
pub fn repeat(
    x: &Bound<'_, PyAny>,
    repeats: &Bound<'_, PyAny>,
    axis: Option<isize>,
) -> Result<PyArray> {
    named("repeat", || {
        let (py, x) = (x.py(), ArrayLike::new(x, device_of(&[repeats]))?);
        let repeats = ArrayLike::new(repeats, Some(raddle::Device::Cpu))?;
        // Small operands can give a huge result, so always count this as a long call.
        Ok(PyArray(compute(py, usize::MAX, || x.get().repeat(repeats.get(), axis))?))
    })
}

/// Repeats the whole array, `reps` times along each of the last axes.
#[pyfunction]
#[pyo3(signature = (x, /, reps))]
pub fn tile(x: &Bound<'_, PyAny>, reps: &Bound<'_, PyAny>) -> Result<PyArray> {
    named("tile", || {
        let (py, x, counts) = (x.py(), ArrayLike::new(x, None)?, arguments::shape(reps)?);
        let cost = counts.iter().copied().fold(x.get().size(), usize::saturating_mul);
        Ok(PyArray(compute(py, cost, || x.get().tile(&counts))?))
    })
}

/// A copy with the elements shifted cyclically along `axis`, or along the flattened array.
#[pyfunction]
#[pyo3(signature = (x, /, shift, axis=None))]
pub fn roll(
    x: &Bound<'_, PyAny>,
    shift: &Bound<'_, PyAny>,
    axis: Argument<'_, '_>,
) -> Result<PyArray> {
    named("roll", || {
        let (shifts, axes) = (arguments::integers(shift)?, arguments::optional_integers(axis)?);
        with_arrays(&[x], None, &|x| x[0].roll(&shifts, axes.as_deref())).map(PyArray)
    })
}

/// A view with the `source` axes moved to `destination`. The other axes keep their order.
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

/// The shape that all the given shapes broadcast to.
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
