//! The functions that create and fill arrays: `zeros`, `full`, `arange`, `linspace`, `eye` and so on.

use pyo3::exceptions::PyZeroDivisionError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, Blank, DType, Device, Order, ensure};

use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::device;
use crate::hooks;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, ArrayOrNumber, device_of, number};
use crate::operands::destination::{Coverage, write_to};
use crate::operands::ragged::any_ragged;

/// Sets every element of an array or a buffer to one number.
#[pyfunction]
pub fn _fill(target: &Bound<'_, PyAny>, value: &Bound<'_, PyAny>) -> Result<()> {
    let fill = |array: &Array| {
        let value = ArrayOrNumber::for_filling(value, array)?;
        if let ArrayOrNumber::Array(value) = &value {
            let ndim = value.get().ndim();
            ensure!(ndim == 0, Value, "the value has {ndim} axes, but must be a single number");
        }
        Ok(compute(target.py(), array.size(), || array.fill(value.get()))?)
    };
    named("fill", || write_to(target, device_of(&[value]), Coverage::Whole, &fill))
}

/// Allocates and fills an array. `function` is one of the names in [`static_name`].
fn make(py: Python<'_>, function: &str, blank: &Blank, fill: Argument<'_, '_>) -> Result<PyArray> {
    let array = if function.starts_with("zeros") { blank.zeros()? } else { blank.empty()? };
    if function.starts_with("ones") || function.starts_with("full") {
        let none = py.None().into_bound(py);
        let fill = fill.unwrap_or(&none);
        let value = ArrayOrNumber::for_storing_in(fill, &array)?;
        compute(py, array.size(), || array.fill(value.get()))?;
    }
    Ok(PyArray(array))
}

/// Returns the name of the public function as a static string, which errors need.
fn static_name(function: &str) -> &'static str {
    const NAMES: [&str; 8] =
        ["empty", "zeros", "ones", "full", "empty_like", "zeros_like", "ones_like", "full_like"];
    NAMES.into_iter().find(|name| *name == function).unwrap_or("empty")
}

/// Implements `empty`, `zeros`, `ones` and `full`. `function` is the name of the one called.
#[pyfunction]
pub fn _allocate(
    function: &str,
    shape: &Bound<'_, PyAny>,
    dtype: Argument<'_, '_>,
    order: Option<&str>,
    device: Argument<'_, '_>,
    fill: Argument<'_, '_>,
) -> Result<PyArray> {
    named(static_name(function), || {
        let dtype = match (arguments::dtype(dtype)?, fill) {
            (Some(dtype), _) => dtype,
            (None, Some(fill)) => ArrayLike::new(fill, Some(Device::Cpu))?.get().dtype(),
            (None, None) => {
                ensure!(function != "full", Type, "None has no numeric dtype; pass dtype=");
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
        make(shape.py(), function, &blank, fill)
    })
}

/// Implements `empty_like`, `zeros_like`, `ones_like` and `full_like`.
#[pyfunction]
pub fn _allocate_like<'py>(
    function: &str,
    model: &Bound<'py, PyAny>,
    dtype: Argument<'_, 'py>,
    order: Option<&str>,
    shape: Argument<'_, 'py>,
    device: Argument<'_, 'py>,
    fill: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    if any_ragged(&[model])? {
        let arguments = (function, model, dtype, order, shape, device, fill);
        return Ok(hooks::allocate_like_ragged(model.py(), arguments.into_pyobject(model.py())?)?);
    }
    named(static_name(function), || {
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
        Ok(Bound::new(py, make(py, function, &blank, fill)?)?.into_any())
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
            return Err(PyZeroDivisionError::new_err("arange: the step cannot be zero").into());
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
        let ends = [
            ArrayOrNumber::new(start, Some(Device::Cpu))?,
            ArrayOrNumber::new(stop, Some(Device::Cpu))?,
        ];
        let natural = raddle::result_type(&[ends[0].get(), ends[1].get(), 0.0.into()]);
        let dtype = arguments::dtype(dtype)?.or(Some(natural));
        let (start, stop, count) = (number(start)?, number(stop)?, count as usize);
        Ok(PyArray(compute(py, count, || {
            Array::linspace(start, stop, count, endpoint, dtype, device)
        })?))
    })
}

/// An `N` by `M` matrix of zeros, with ones on the `k`-th diagonal above the main diagonal.
#[pyfunction]
#[pyo3(signature = (N, M=None, k=0, dtype=None, order="C", *, device=None))]
#[allow(non_snake_case, reason = "NumPy's keywords")]
pub fn eye(
    N: &Bound<'_, PyAny>,
    M: Argument<'_, '_>,
    #[pyo3(from_py_with = arguments::saturated)] k: isize,
    dtype: Argument<'_, '_>,
    order: Option<&str>,
    device: Argument<'_, '_>,
) -> Result<PyArray> {
    named("eye", || {
        let shape = arguments::shape(&PyTuple::new(N.py(), [N, M.unwrap_or(N)])?.into_any())?;
        let (dtype, device) =
            (arguments::dtype(dtype)?.unwrap_or(DType::Float64), device::parse_optional(device)?);
        let order = arguments::order(order, Order::C)?;
        Ok(PyArray(compute(N.py(), shape[0].saturating_mul(shape[1]), || {
            let eye = Array::eye([shape[0], shape[1]], k, dtype, device)?;
            if eye.has_order(order) { Ok(eye) } else { eye.copy(order) }
        })?))
    })
}
