//! `round`, `clip` and `isclose`: the elementwise functions that take options as well as operands,
//! and so are not instances of `Function`.

use pyo3::prelude::*;
use raddle::{Array, ensure};

use crate::arguments::Argument;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, ArrayOrNumber, device_of};
use crate::operands::common_device::with_arrays;
use crate::operands::destination::deliver;
use crate::operands::ragged::{any_ragged, map_ragged};

/// Rounds to the nearest multiple of `10 ** -decimals`. A tie goes to the even multiple.
#[pyfunction]
#[pyo3(signature = (x, /, decimals=0, out=None))]
pub fn round<'py>(
    x: &Bound<'py, PyAny>,
    decimals: i32,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    if any_ragged(&[x])? {
        return map_ragged(wrap_pyfunction!(round, x.py())?.as_any(), (x, decimals), out);
    }
    named("round", || deliver(x.py(), with_arrays(&[x], out, &|x| x[0].round(decimals))?, out))
}

/// Limits each element to the range from `min` to `max`. If `min > max`, the result is `max`.
///
/// `a_min` and `a_max` are other names for the limits.
#[pyfunction]
#[pyo3(signature = (x, /, min=None, max=None, out=None, *, a_min=None, a_max=None))]
pub fn clip<'py>(
    x: &Bound<'py, PyAny>,
    min: Argument<'_, 'py>,
    max: Argument<'_, 'py>,
    out: Argument<'_, 'py>,
    a_min: Argument<'_, 'py>,
    a_max: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    let is_repeated = min.and(a_min).or(max.and(a_max)).is_some();
    ensure!(!is_repeated, Value, "clip: a_min and a_max mean the same as min and max; pass one");
    let (min, max) = (min.or(a_min), max.or(a_max));
    if any_ragged(&[x, min.unwrap_or(x), max.unwrap_or(x)])? {
        return map_ragged(wrap_pyfunction!(clip, x.py())?.as_any(), (x, min, max), out);
    }
    named("clip", || {
        let (py, x) = (
            x.py(),
            ArrayLike::new(x, device_of(&[min.unwrap_or(x), max.unwrap_or(x), out.unwrap_or(x)]))?,
        );
        let [least, most] = [min, max].map(|bound| {
            bound.map(|bound| ArrayOrNumber::new(bound, Some(x.get().device()))).transpose()
        });
        let (least, most) = (least?, most?);
        let clipped = compute(py, x.get().size(), || {
            x.get()
                .clip(least.as_ref().map(ArrayOrNumber::get), most.as_ref().map(ArrayOrNumber::get))
        })?;
        deliver(py, clipped, out)
    })
}

/// Whether `abs(a - b) <= atol + rtol * abs(b)`, or `a == b`, for each element.
#[pyfunction]
#[pyo3(signature = (a, b, rtol=1e-5, atol=1e-8, equal_nan=false))]
pub fn isclose<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'py, PyAny>,
    rtol: f64,
    atol: f64,
    equal_nan: bool,
) -> Result<Bound<'py, PyAny>> {
    if any_ragged(&[a, b])? {
        let function = wrap_pyfunction!(isclose, a.py())?;
        return map_ragged(&function, (a, b, rtol, atol, equal_nan), None);
    }
    let compare = |x: &[&Array]| raddle::is_close(x[0], x[1], rtol, atol, equal_nan);
    named("isclose", || deliver(a.py(), with_arrays(&[a, b], None, &compare)?, None))
}
