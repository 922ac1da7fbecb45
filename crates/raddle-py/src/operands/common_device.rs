//! What the functions over whole arrays share: their operands, and `out=`.

use pyo3::prelude::*;
use raddle::{Array, DType, Tuple, ensure};
use smallvec::SmallVec;

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, device_of};
use crate::operands::destination::write_to;

/// Runs `work` on objects as arrays of one device.
#[inline]
pub fn with_arrays<T: Send>(
    objects: &[&Bound<'_, PyAny>],
    work: impl FnOnce(&[&Array]) -> raddle::Result<T> + Send,
) -> Result<T> {
    with_arrays_for(None, objects, work)
}

/// As [`with_arrays`], for a result that goes to `out`, whose device counts too.
#[inline]
pub fn with_arrays_for<T: Send>(
    out: Argument<'_, '_>,
    objects: &[&Bound<'_, PyAny>],
    work: impl FnOnce(&[&Array]) -> raddle::Result<T> + Send,
) -> Result<T> {
    let device = device_of(objects).or_else(|| device_of(out.as_slice()));
    let held = objects
        .iter()
        .map(|object| ArrayLike::new(object, device))
        .collect::<Result<SmallVec<[_; 2]>>>()?;
    let arrays: SmallVec<[&Array; 2]> = held.iter().map(ArrayLike::get).collect();
    let Some(first) = objects.first() else { return Ok(work(&arrays)?) };
    // Two operands may make up to the product of their sizes.
    let cost = arrays.iter().map(|array| array.size().max(1)).fold(1, usize::saturating_mul);
    Ok(compute(first.py(), cost, || work(&arrays))?)
}

/// As [`with_arrays`], for a function that gives an array and has no other argument to read.
/// A 0-d result stays an array.
pub fn call(
    name: &'static str,
    objects: &[&Bound<'_, PyAny>],
    work: impl FnOnce(&[&Array]) -> raddle::Result<Array> + Send,
) -> Result<PyArray> {
    named(name, || with_arrays(objects, work).map(PyArray))
}

/// The result itself, as a scalar if it is 0-d, or `out` once the result has been stored there.
pub fn deliver<'py>(
    py: Python<'py>,
    result: Array,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    deliver_if(py, result, out, |wanted, found| wanted.kind() <= found.kind())
}

/// As [`deliver`], with a rule for which dtype may be stored as which.
pub fn deliver_if<'py>(
    py: Python<'py>,
    result: Array,
    out: Argument<'_, 'py>,
    may_cast: fn(DType, DType) -> bool,
) -> Result<Bound<'py, PyAny>> {
    let Some(out) = out else { return Ok(Bound::new(py, PyArray::result(result))?.into_any()) };
    write_to(out, Some(result.device()), |out| {
        let (found, wanted) = (out.shape(), result.shape());
        ensure!(
            found == wanted,
            Value,
            "out has shape {}, but the result has {}",
            Tuple(found),
            Tuple(wanted)
        );
        let (found, wanted) = (out.dtype(), result.dtype());
        ensure!(
            may_cast(wanted, found),
            Type,
            "a {wanted} result cannot be stored as {found} without an explicit cast"
        );
        Ok(compute(py, result.size(), || out.fill(&result))?)
    })?;
    Ok(out.clone())
}
