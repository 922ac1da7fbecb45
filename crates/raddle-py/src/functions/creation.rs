//! Conversion and creation. `raddle._api.creation` gives the private functions NumPy's signatures.

use pyo3::prelude::*;
use raddle::{Array, Blank, DType, Device, Order, ensure};

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::interchange::numpy::{Nulls, import_with};
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, Value, device_of, home_of, number};
use crate::operands::destination::write_to;
use crate::{arguments, device};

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

/// As `asarray`, but copies unless told otherwise.
#[pyfunction]
#[pyo3(signature = (obj, dtype=None, *, copy=true, order=None, device=None))]
pub fn array<'py>(
    obj: &Bound<'py, PyAny>,
    dtype: Argument<'_, '_>,
    copy: Option<bool>,
    order: Option<&str>,
    device: Argument<'_, '_>,
) -> Result<Bound<'py, PyArray>> {
    named("array", || convert(obj, dtype, device, copy, order))
}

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
            let device = device.map_or_else(|| home_of(&imported.array), Ok)?;
            // Naming the native dtype for byte-swapped input asks for a converted copy.
            let is_asked_for = dtype.is_some() && imported.is_swapped();
            let array = if is_asked_for { imported.array } else { imported.into_source() };
            (Bound::new(py, PyArray(array))?, device)
        }
    };
    // As in NumPy, the array made of a scalar is a new one.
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
        // Converting first keeps the order, and spares a GPU the dtypes that it may lack.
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

/// An array as any function reads an operand. Unlike `asarray`, it refuses every null.
#[pyfunction]
pub fn _operand(object: &Bound<'_, PyAny>, device: Argument<'_, '_>) -> Result<PyArray> {
    Ok(PyArray(ArrayLike::new(object, device::parse_optional(device)?)?.get().clone()))
}

pub fn contiguous<'py>(
    array: &Bound<'py, PyArray>,
    dtype: Argument<'_, '_>,
    order: &str,
) -> Result<Bound<'py, PyArray>> {
    let array = convert(array, dtype, None, None, Some(order))?;
    match array.get().0.ndim() {
        0 => Ok(Bound::new(array.py(), PyArray(array.get().0.reshape(&[1])?))?),
        _ => Ok(array),
    }
}

#[pyfunction]
pub fn _fill(target: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result<()> {
    let fill = |array: &Array| {
        let value = Value::for_filling(value, array)?;
        if let Value::Array(value) = &value {
            let ndim = value.get().ndim();
            ensure!(ndim == 0, Value, "the value has {ndim} axes, but must be a single number");
        }
        Ok(compute(target.py(), array.size(), || array.fill(value.get()))?)
    };
    named("fill", || write_to(target, device_of(&[value]), fill))
}

/// Makes the array that `kind` names: `empty`, `zeros`, `ones` or `full`, perhaps with `_like`.
fn make(py: Python<'_>, kind: &str, blank: &Blank, fill: Argument<'_, '_>) -> Result<PyArray> {
    let array = if kind.starts_with("zeros") { blank.zeros()? } else { blank.empty()? };
    if kind.starts_with("ones") || kind.starts_with("full") {
        let none = py.None().into_bound(py);
        let fill = fill.unwrap_or(&none);
        let value = Value::for_storing_in(fill, &array)?;
        compute(py, array.size(), || array.fill(value.get()))?;
    }
    Ok(PyArray(array))
}

fn operation(kind: &str) -> &'static str {
    const NAMES: [&str; 8] =
        ["empty", "zeros", "ones", "full", "empty_like", "zeros_like", "ones_like", "full_like"];
    NAMES.into_iter().find(|name| *name == kind).unwrap_or("empty")
}

#[pyfunction]
pub fn _allocate(
    kind: &str,
    shape: &Bound<'_, PyAny>,
    dtype: Argument<'_, '_>,
    order: Option<&str>,
    device: Argument<'_, '_>,
    fill: Argument<'_, '_>,
) -> Result<PyArray> {
    named(operation(kind), || {
        let dtype = match (arguments::dtype(dtype)?, fill) {
            (Some(dtype), _) => dtype,
            (None, Some(fill)) => ArrayLike::new(fill, Some(Device::Cpu))?.get().dtype(),
            (None, None) => {
                ensure!(kind != "full", Type, "None has no numeric dtype; pass dtype=");
                DType::Float64
            }
        };
        let mut blank = Blank::new(&arguments::shape(shape)?, dtype);
        match arguments::order(order, Order::C)? {
            Order::F => blank = blank.fortran_order(),
            other => {
                ensure!(
                    other == Order::C,
                    Value,
                    "order must be \"C\" or \"F\", not {:?}",
                    order.unwrap_or("")
                );
            }
        }
        if let Some(device) = device::parse_optional(device)? {
            blank = blank.device(device);
        }
        make(shape.py(), kind, &blank, fill)
    })
}

#[pyfunction]
pub fn _allocate_like(
    kind: &str,
    model: &Bound<'_, PyAny>,
    dtype: Argument<'_, '_>,
    order: Option<&str>,
    shape: Argument<'_, '_>,
    device: Argument<'_, '_>,
    fill: Argument<'_, '_>,
) -> Result<PyArray> {
    named(operation(kind), || {
        let (py, order) = (model.py(), arguments::order(order, Order::Keep)?);
        let model = ArrayLike::new(model, None)?;
        let dtype = arguments::dtype(dtype)?.unwrap_or(model.get().dtype());
        let mut blank = Blank::like(model.get(), order).dtype(dtype);
        if let Some(shape) = shape {
            blank = blank.shape(&arguments::shape(shape)?);
            let is_fortran = model.get().is_f_contiguous() && !model.get().is_c_contiguous();
            if order == Order::F || order == Order::Auto && is_fortran {
                blank = blank.fortran_order();
            }
        }
        if let Some(device) = device::parse_optional(device)? {
            blank = blank.device(device);
        }
        make(py, kind, &blank, fill)
    })
}

#[pyfunction]
pub fn _arange(
    start: &Bound<'_, PyAny>,
    stop: &Bound<'_, PyAny>,
    step: &Bound<'_, PyAny>,
    dtype: Argument<'_, '_>,
    device: Argument<'_, '_>,
) -> Result<PyArray> {
    named("arange", || {
        let (py, dtype, device) =
            (start.py(), arguments::dtype(dtype)?, device::parse_optional(device)?);
        let [start, stop, step] = [number(start)?, number(stop)?, number(step)?];
        if step.to_complex() == 0.0.into() {
            return Err(pyo3::exceptions::PyZeroDivisionError::new_err(
                "arange: the step cannot be zero",
            )
            .into());
        }
        let count = ((stop.to_complex() - start.to_complex()) / step.to_complex()).re as usize;
        Ok(PyArray(compute(py, count, || Array::arange(start, stop, step, dtype, device))?))
    })
}

#[pyfunction]
pub fn _linspace(
    start: &Bound<'_, PyAny>,
    stop: &Bound<'_, PyAny>,
    num: &Bound<'_, PyAny>,
    endpoint: bool,
    dtype: Argument<'_, '_>,
    device: Argument<'_, '_>,
) -> Result<PyArray> {
    named("linspace", || {
        let (py, device) = (start.py(), device::parse_optional(device)?);
        let count = arguments::integer(num)?;
        ensure!(count >= 0, Value, "num is {count}, but must be at least 0");
        let ends = [Value::new(start, Some(Device::Cpu))?, Value::new(stop, Some(Device::Cpu))?];
        let natural = raddle::result_type(&[ends[0].get(), ends[1].get(), 0.0.into()]);
        let dtype = arguments::dtype(dtype)?.or(Some(natural));
        let (start, stop, count) = (number(start)?, number(stop)?, count as usize);
        Ok(PyArray(compute(py, count, || {
            Array::linspace(start, stop, count, endpoint, dtype, device)
        })?))
    })
}
