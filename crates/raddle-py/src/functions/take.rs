//! Indexing as functions: `take`, `take_along_axis`, `put_along_axis` and `flatnonzero`.

use pyo3::prelude::*;
use raddle::{DType, Device, Order};

use crate::arguments::{self, is_untyped};
use crate::array::PyArray;
use crate::interchange::raw_elements::RawElements;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, ArrayOrNumber, device_of};
use crate::operands::destination::{Coverage, deliver, write_to};

/// Converts indices to an array. An empty list gives integers, although NumPy would read it as
/// floats.
fn index_array<'a>(object: &'a Bound<'_, PyAny>) -> Result<ArrayLike<'a>> {
    let array = ArrayLike::index(object)?;
    if array.get().size() == 0 && is_untyped(object)? {
        return Ok(ArrayLike::Converted(Box::new(array.get().astype(DType::Int64, Order::C)?)));
    }
    Ok(array)
}

/// The slices of `a` at `indices` along `axis`, or along the flattened array.
///
/// An index outside the axis raises IndexError, unless `mode` is "wrap" or "clip".
#[pyfunction]
#[pyo3(signature = (a, indices, axis=None, out=None, mode="raise"))]
pub fn take<'py>(
    a: &Bound<'py, PyAny>,
    indices: &Bound<'_, PyAny>,
    axis: Option<isize>,
    out: Option<Bound<'py, PyAny>>,
    mode: &str,
) -> Result<Bound<'py, PyAny>> {
    named("take", || {
        let device = device_of(&[indices, out.as_ref().unwrap_or(a)]);
        let (mode, indices) = (arguments::index_mode(mode)?, index_array(indices)?);
        if let Some(raw) = RawElements::new(a, device)?
            && let indices = &*indices.index_for(Device::Cpu)?
            && let Some(taken) = compute(a.py(), usize::MAX, || raw.take(indices, axis, mode))?
        {
            return deliver(a.py(), taken, out.as_ref());
        }
        let source = ArrayLike::new(a, device)?;
        let source = source.get();
        let indices = &*indices.index_for(source.device())?;
        let axis_len = axis.and_then(|axis| {
            source.shape().get(axis.rem_euclid(source.ndim().max(1) as isize) as usize)
        });
        let row = axis_len.map_or(1, |&len| source.size() / len.max(1));
        let taken = compute(a.py(), row.saturating_mul(indices.size()), || {
            source.take(indices, axis, mode)
        })?;
        deliver(a.py(), taken, out.as_ref())
    })
}

/// For each 1-d slice of `arr` along `axis`, the elements at the matching slice of `indices`.
#[pyfunction]
#[pyo3(signature = (arr, indices, axis=Some(-1)), text_signature = "(arr, indices, axis=-1)")]
pub fn take_along_axis(
    arr: &Bound<'_, PyAny>,
    indices: &Bound<'_, PyAny>,
    axis: Option<isize>,
) -> Result<PyArray> {
    named("take_along_axis", || {
        let (device, indices) = (device_of(&[indices]), index_array(indices)?);
        if let Some(raw) = RawElements::new(arr, device)?
            && let indices = &*indices.index_for(Device::Cpu)?
            && let Some(taken) =
                compute(arr.py(), usize::MAX, || raw.take_along_axis(indices, axis))?
        {
            return Ok(PyArray(taken));
        }
        let source = ArrayLike::new(arr, device)?;
        let source = source.get();
        let indices = &*indices.index_for(source.device())?;
        let cost = source.size().max(indices.size());
        Ok(PyArray(compute(arr.py(), cost, || source.take_along_axis(indices, axis))?))
    })
}

/// Writes `values` into `arr` where `take_along_axis` would read.
#[pyfunction]
pub fn put_along_axis(
    arr: &Bound<'_, PyAny>,
    indices: &Bound<'_, PyAny>,
    values: &Bound<'_, PyAny>,
    axis: Option<isize>,
) -> Result<()> {
    named("put_along_axis", || {
        write_to(arr, device_of(&[values, indices]), Coverage::Partial, &|target| {
            let (indices, values) =
                (index_array(indices)?, ArrayOrNumber::for_storing_in(values, target)?);
            let indices = &*indices.index_for(target.device())?;
            let cost = target.size().max(indices.size());
            Ok(compute(arr.py(), cost, || target.put_along_axis(indices, values.get(), axis))?)
        })
    })
}

/// The positions, in the flattened array, of the elements that are not zero.
#[pyfunction]
pub fn flatnonzero(a: &Bound<'_, PyAny>) -> Result<PyArray> {
    named("flatnonzero", || {
        let array = ArrayLike::new(a, None)?;
        Ok(PyArray(compute(a.py(), array.get().size(), || array.get().flatnonzero())?))
    })
}
