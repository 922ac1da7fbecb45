//! `asarray`, `array` and `from_dlpack`, which make a raddle array of another object.

use pyo3::prelude::*;
use raddle::{Order, ensure};

use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::interchange::dlpack::{self, Copying};
use crate::interchange::import::{Nulls, import_with};
use crate::interchange::numpy::is_ndarray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, device_for_import};
use crate::{device, hooks};

/// Makes an array of a NumPy array, a buffer, a number or nested lists.
///
/// On the CPU it shares memory where it can. Input that it cannot share, such as byte-swapped
/// memory, gives a read-only copy. `copy=True` always copies, and `copy=False` raises ValueError
/// rather than copy. A masked element or a null is a ValueError, but a null among floats is NaN.
#[pyfunction]
#[pyo3(signature = (obj, dtype=None, device=None, copy=None, *, order=None))]
pub fn asarray<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Argument<'_, '_>,
    device: Argument<'_, '_>,
    copy: Option<bool>,
    order: Option<&str>,
) -> Result<Bound<'py, PyArray>> {
    named("asarray", || convert(obj, dtype, device, copy, order))
}

/// Like `asarray`, but copies by default. Leading axes are added until there are `ndmin`.
#[pyfunction]
#[pyo3(signature = (obj, dtype=None, *, copy=true, order=None, ndmin=0, device=None))]
pub fn array<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Argument<'_, '_>,
    copy: Option<bool>,
    order: Option<&str>,
    ndmin: isize,
    device: Argument<'_, '_>,
) -> Result<Bound<'py, PyArray>> {
    named("array", || {
        ensure!(ndmin <= 64, Value, "ndmin is {ndmin}, but an array has at most 64 axes");
        let array = convert(obj, dtype, device, copy, order)?;
        let missing = ndmin.saturating_sub(array.get().0.ndim() as isize);
        if missing <= 0 {
            return Ok(array);
        }
        let leading: Vec<_> = (0..missing).collect();
        Ok(Bound::new(obj.py(), PyArray::view_result(array.get().0.expand_dims(&leading)?)?)?)
    })
}

/// Makes an array that shares the memory of any object that has `__dlpack__`, on that object's device.
///
/// `copy=True` always copies, and `copy=False` raises rather than copy to another `device`.
#[pyfunction]
#[pyo3(signature = (x, /, *, device=None, copy=None))]
pub fn from_dlpack<'py>(
    x: &Bound<'py, PyAny>,
    device: Argument<'_, '_>,
    copy: Option<bool>,
) -> Result<Bound<'py, PyArray>> {
    named("from_dlpack", || {
        if is_ndarray(x)? {
            hooks::check_unmasked(x.py(), x)?;
        }
        let shared = match x.cast_exact::<PyArray>() {
            Ok(own) => own.get().0.clone(),
            Err(_) if copy == Some(false) => dlpack::import(x, Copying::Never)?,
            Err(_) if device::parse_optional(device)?.is_some() => {
                dlpack::import(x, Copying::AcrossDevices)?
            }
            Err(_) => dlpack::import(x, Copying::IfNeeded)?,
        };
        convert(Bound::new(x.py(), PyArray(shared))?.as_any(), None, device, copy, None)
    })
}

/// Implements `asarray`, but leaves the operation's name in errors to the caller.
pub fn convert<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Argument<'_, '_>,
    device: Argument<'_, '_>,
    copy: Option<bool>,
    order: Option<&str>,
) -> Result<Bound<'py, PyArray>> {
    let (py, dtype) = (object.py(), arguments::dtype(dtype)?);
    let (order, device) = (arguments::order(order, Order::Keep)?, device::parse_optional(device)?);
    let may_copy = |why: &str| -> Result<()> {
        ensure!(copy != Some(false), Value, "copy=False, but {why} needs a copy");
        Ok(())
    };
    let (source, device) = match object.cast_exact::<PyArray>() {
        Ok(array) => (array.clone(), device.unwrap_or(array.get().0.device())),
        Err(_) => {
            let imported = import_with(object, dtype, copy == Some(false), Nulls::NanAmongFloats)?;
            if imported.is_copy() {
                may_copy("byte-swapped or misaligned input")?;
            }
            let device = device.map_or_else(|| device_for_import(&imported.array), Ok)?;
            // A caller who passes a dtype for byte-swapped input expects a copy, so it is writeable.
            let is_asked_for = dtype.is_some() && imported.is_swapped();
            let array = if is_asked_for { imported.array } else { imported.into_source() };
            (Bound::new(py, PyArray(array))?, device)
        }
    };
    // As in NumPy, converting a scalar gives a new array.
    let copy = if source.get().is_scalar() { copy.or(Some(true)) } else { copy };
    let array = &source.get().0;
    let dtype = dtype.unwrap_or(array.dtype());
    if copy != Some(true)
        && dtype == array.dtype()
        && device == array.device()
        && array.has_order(order)
    {
        return Ok(source);
    }
    may_copy("another dtype, order or device")?;
    let copied = compute(py, array.size(), || {
        if device == array.device() {
            return array.astype(dtype, order);
        }
        // Cast before the transfer. That sets the order, and the GPU may lack the source dtype.
        let is_ready =
            dtype == array.dtype() && array.has_order(order) && array.has_order(Order::Auto);
        if is_ready {
            array.to_device(device)
        } else {
            array.astype(dtype, order)?.to_device(device)
        }
    })?;
    Ok(Bound::new(py, PyArray(copied))?)
}

/// Converts an object as every function converts its operands. Unlike `asarray`, it refuses all nulls.
#[pyfunction]
pub fn _operand(object: &Bound<'_, PyAny>, device: Argument<'_, '_>) -> Result<PyArray> {
    Ok(PyArray(ArrayLike::new(object, device::parse_optional(device)?)?.get().clone()))
}
