//! Writes to an array, a NumPy array or a buffer. Another library's array is written through a copy
//! if it cannot be shared, or if the other operands are on another device.

use pyo3::prelude::*;
use raddle::{Array, DType, Device, Order, ensure, error, key, not_equal};

use crate::array::PyArray;
use crate::interchange::numpy::{Imported, import, is_ndarray};
use crate::interpreter::exceptions::Result;

/// Lets `write` set every element of the target.
pub fn write_to(
    object: &Bound<'_, PyAny>,
    device: Option<Device>,
    write: impl FnOnce(&Array) -> Result<()>,
) -> Result<()> {
    if let Ok(array) = object.cast_exact::<PyArray>() {
        return write(&array.get().0);
    }
    let target = import_target(object)?;
    match device.filter(|&device| device != target.array.device()) {
        None => write(&target.array)?,
        Some(device) => {
            target.array.check_writeable()?;
            let moved = target.array.to_device(device)?;
            write(&moved)?;
            target.array.fill(&moved.to_device(target.array.device())?)?;
        }
    }
    Ok(target.write_back()?)
}

/// Lets `write` change some elements of the target. Only those that it changed are copied back, as
/// another thread may be writing the others.
pub fn write_to_part(
    object: &Bound<'_, PyAny>,
    device: Option<Device>,
    write: impl FnOnce(&Array) -> Result<()>,
) -> Result<()> {
    if let Ok(array) = object.cast_exact::<PyArray>() {
        return write(&array.get().0);
    }
    let target = import_target(object)?;
    let home = target.array.device();
    let device = device.unwrap_or(home);
    if device == home && !target.is_copy() {
        return write(&target.array);
    }
    target.array.check_writeable()?;
    ensure!(
        !target.may_overlap_itself()?,
        Value,
        "the target overlaps itself, so it cannot be written through a copy; convert its base array to {device} with rd.array, and make the view of that"
    );
    let before = target.array.copy(Order::C)?;
    let staged = if device == home { before.copy(Order::C)? } else { before.to_device(device)? };
    write(&staged)?;
    let after = staged.to_device(home)?;
    // Bytes are compared, so that NaNs are equal and the two zeros differ.
    let bytes = |array: &Array| array.expand_dims(&[-1])?.view_as(DType::UInt8);
    let changed = not_equal(&bytes(&before)?, &bytes(&after)?)?.along(&[-1]).any()?;
    let values = after.get(key![&changed])?;
    match target.original() {
        Some(original) => Ok(original.set_item(PyArray(changed), PyArray(values))?),
        None => Ok(target.array.set(key![&changed], &values)?),
    }
}

fn import_target<'py>(object: &Bound<'py, PyAny>) -> Result<Imported<'py>> {
    import(object, None, true).map_err(|failure| match is_ndarray(object) {
        Ok(true) => failure,
        _ => error!(Type, "the target must be an array or a buffer, not {}", object.get_type())
            .into(),
    })
}
