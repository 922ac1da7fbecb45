//! Elementwise functions that take options, and promotion.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, Blank, Device, Operand, ensure};

use crate::arguments::Argument;
use crate::interchange::numpy::{dtype_object, parse_dtype};
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::interpreter::object_cache::imported;
use crate::operands::array_like::{ArrayLike, Value, device_of, plain_number};
use crate::operands::common_device::{deliver, with_arrays, with_arrays_for};
use crate::segments::ragged;

/// The nearest multiples of `10 ** -decimals`, or of two the even one.
#[pyfunction]
#[pyo3(signature = (x, /, decimals=0, out=None))]
pub fn round<'py>(
    x: &Bound<'py, PyAny>,
    decimals: i32,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    if ragged::is_among(&[x])? {
        return ragged::map_rows(imported!(x.py(), "raddle", "round")?, (x, decimals), out);
    }
    named("round", || deliver(x.py(), with_arrays_for(out, &[x], |x| x[0].round(decimals))?, out))
}

/// Each element, but at least `min` and at most `max`. If those two cross, `max` wins.
#[pyfunction]
#[pyo3(signature = (x, /, min=None, max=None, out=None))]
pub fn clip<'py>(
    x: &Bound<'py, PyAny>,
    min: Argument<'_, 'py>,
    max: Argument<'_, 'py>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    if ragged::is_among(&[x, min.unwrap_or(x), max.unwrap_or(x)])? {
        return ragged::map_rows(imported!(x.py(), "raddle", "clip")?, (x, min, max), out);
    }
    named("clip", || {
        let (py, x) = (
            x.py(),
            ArrayLike::new(x, device_of(&[min.unwrap_or(x), max.unwrap_or(x), out.unwrap_or(x)]))?,
        );
        let [least, most] = [min, max]
            .map(|bound| bound.map(|bound| Value::new(bound, Some(x.get().device()))).transpose());
        let (least, most) = (least?, most?);
        let clipped = compute(py, x.get().size(), || {
            x.get().clip(least.as_ref().map(Value::get), most.as_ref().map(Value::get))
        })?;
        deliver(py, clipped, out)
    })
}

/// Whether `abs(a - b) <= atol + rtol * abs(b)`, or the two are equal.
#[pyfunction]
#[pyo3(signature = (a, b, rtol=1e-5, atol=1e-8, equal_nan=false))]
pub fn isclose<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    rtol: f64,
    atol: f64,
    equal_nan: bool,
) -> Result<Bound<'py, PyAny>> {
    if ragged::is_among(&[a, b])? {
        let function = imported!(a.py(), "raddle", "isclose")?;
        return ragged::map_rows(function, (a, b, rtol, atol, equal_nan), None);
    }
    let compare = |x: &[&Array]| raddle::is_close(x[0], x[1], rtol, atol, equal_nan);
    named("isclose", || deliver(a.py(), with_arrays(&[a, b], compare)?, None))
}

/// The dtype that arrays, dtypes and Python numbers are promoted to. A number counts only by its kind.
#[pyfunction]
#[pyo3(signature = (*arrays_and_dtypes))]
pub fn result_type<'py>(arrays_and_dtypes: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
    named("result_type", || {
        ensure!(!arrays_and_dtypes.is_empty(), Value, "it needs at least one array or dtype");
        let (mut models, mut numbers) = (Vec::new(), Vec::new());
        for item in arrays_and_dtypes {
            if let Some(number) = plain_number(&item)? {
                numbers.push(Operand::Scalar(number));
                continue;
            }
            let own = item
                .getattr_opt("dtype")?
                .filter(|_| !item.is_instance_of::<pyo3::types::PyType>());
            models.push(
                Blank::new(&[0], parse_dtype(own.as_ref().unwrap_or(&item))?.0)
                    .device(Device::Cpu)
                    .empty()?,
            );
        }
        let operands: Vec<_> = models.iter().map(Operand::Array).chain(numbers).collect();
        Ok(dtype_object(arrays_and_dtypes.py(), raddle::result_type(&operands))?.clone())
    })
}
