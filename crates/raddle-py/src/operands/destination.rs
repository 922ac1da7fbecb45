//! Writes to a destination that the user passed: `out=`, or the target of `fill` or `add.at`.
//!
//! The destination may be a raddle array, another library's array or a buffer. If its memory cannot
//! be shared, or the other operands are on another device, the write goes to a temporary copy, which
//! is then copied back.

use pyo3::prelude::*;
use raddle::{Array, DType, Device, Order, Tuple, ensure, error, key, not_equal};

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::interchange::import::import;
use crate::interchange::numpy::{Imported, is_ndarray};
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

/// Returns a function's result: `out`, after storing `result` there, or without `out` the result
/// itself, as a scalar if it is 0-d. `out` may not have a lower kind of dtype, such as int for float.
pub fn deliver<'py>(
    py: Python<'py>,
    result: Array,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    deliver_with_cast(py, result, out, |from, to| from.kind() <= to.kind())
}

/// Like [`deliver`], but `may_cast(result's dtype, out's dtype)` decides which casts are allowed.
pub fn deliver_with_cast<'py>(
    py: Python<'py>,
    result: Array,
    out: Argument<'_, 'py>,
    may_cast: fn(DType, DType) -> bool,
) -> Result<Bound<'py, PyAny>> {
    let Some(out) = out else { return Ok(Bound::new(py, PyArray::result(result))?.into_any()) };
    write_to(out, Some(result.device()), Coverage::Whole, &|out| {
        ensure!(
            out.shape() == result.shape(),
            Value,
            "out has shape {}, but the result has {}",
            Tuple(out.shape()),
            Tuple(result.shape())
        );
        let (from, to) = (result.dtype(), out.dtype());
        ensure!(
            may_cast(from, to),
            Type,
            "a {from} result cannot be stored as {to} without an explicit cast"
        );
        Ok(compute(py, result.size(), || out.fill(&result))?)
    })?;
    Ok(out.clone())
}

/// How much of its destination a write sets.
#[derive(Clone, Copy)]
pub enum Coverage {
    /// The write sets every element.
    Whole,
    /// The write sets some elements. Only the changed elements of a temporary copy are copied back,
    /// because another thread may be writing to the rest of the destination.
    Partial,
}

type Write<'a> = &'a dyn Fn(&Array) -> Result<()>;

/// Calls `write` with the destination `object` as an array. `device` is the device of the other
/// operands, if any of them is a raddle array.
#[inline]
pub fn write_to(
    object: &Bound<'_, PyAny>,
    device: Option<Device>,
    coverage: Coverage,
    write: Write<'_>,
) -> Result<()> {
    match object.cast_exact::<PyArray>() {
        Ok(array) => write(&array.get().0),
        Err(_) => write_to_foreign(object, device, coverage, write),
    }
}

#[inline(never)]
fn write_to_foreign(
    object: &Bound<'_, PyAny>,
    device: Option<Device>,
    coverage: Coverage,
    write: Write<'_>,
) -> Result<()> {
    let target = import(object, None, true).map_err(|failure| match is_ndarray(object) {
        Ok(true) => failure,
        _ => error!(Type, "the target must be an array or a buffer, not {}", object.get_type())
            .into(),
    })?;
    let own_device = target.array.device();
    let device = device.unwrap_or(own_device);
    match coverage {
        Coverage::Partial if device != own_device || target.is_copy() => {
            return write_changed_elements(&target, device, write);
        }
        _ if device == own_device => write(&target.array)?,
        _ => {
            target.array.check_writeable()?;
            let temporary = target.array.to_device(device)?;
            write(&temporary)?;
            target.array.fill(&temporary.to_device(own_device)?)?;
        }
    }
    Ok(target.write_back()?)
}

/// Runs `write` on a copy of `target` on `device`, and copies back the elements that changed.
fn write_changed_elements(target: &Imported<'_>, device: Device, write: Write<'_>) -> Result<()> {
    target.array.check_writeable()?;
    ensure!(
        !target.may_overlap_itself()?,
        Value,
        "the target overlaps itself, so it cannot be written through a copy; convert its base array to {device} with rd.array, and make the view of that"
    );
    let before = target.array.copy(Order::C)?;
    let temporary = if device == before.device() {
        before.copy(Order::C)?
    } else {
        before.to_device(device)?
    };
    write(&temporary)?;
    let after = temporary.to_device(before.device())?;
    // Compare bytes, not values, so that an unchanged NaN is equal and -0.0 differs from 0.0.
    let bytes = |array: &Array| array.expand_dims(&[-1])?.view_as(DType::UInt8);
    let changed = not_equal(&bytes(&before)?, &bytes(&after)?)?.along(&[-1]).any()?;
    let values = after.get(key![&changed])?;
    match target.original() {
        Some(original) => Ok(original.set_item(PyArray(changed), PyArray(values))?),
        None => Ok(target.array.set(key![&changed], &values)?),
    }
}
