//! Reductions along axes: `sum`, `max`, `var` and so on. Most are also methods of `Array`.
//!
//! NaN propagates. Long sums are taken in blocks, and sums of 16-bit floats are taken in float32.

// The lint would fire on the code that PyO3 generates, because that code is inside our macros.
#![allow(unsafe_op_in_unsafe_fn)]

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Along, Array, DType, Device, ensure, promote_types};

use super::options::with_options;
use crate::arguments::{self, Argument, truthy};
use crate::array::PyArray;
use crate::hooks;
use crate::interchange::numpy::is_ndarray;
use crate::interpreter::exceptions::{Result, named};
use crate::operands::array_like::ArrayLike;
use crate::operands::common_device::with_arrays;
use crate::operands::destination::deliver_with_cast;

/// What the caller said about the dtype in which a sum or product is accumulated.
#[derive(Clone, Copy, Default)]
pub struct Accumulator {
    requested: Option<DType>,
    out: Option<DType>,
}

impl Accumulator {
    pub fn new(dtype: Argument<'_, '_>, out: Argument<'_, '_>) -> Result<Self> {
        let requested = arguments::dtype(dtype)?;
        let out = out.map(|out| ArrayLike::new(out, Some(Device::Cpu))).transpose()?;
        Ok(Self { requested, out: out.map(|out| out.get().dtype()) })
    }

    /// Returns the dtype in which to accumulate `x`, or `None` for the default. As in NumPy, a float
    /// or complex `out` raises the precision to its own, unless `dtype=` was passed.
    pub fn dtype_for(self, x: &Array) -> Option<DType> {
        let inexact_out = self.out.filter(|out| out.is_inexact());
        self.requested.or(inexact_out.map(|out| promote_types(out, x.dtype())))
    }
}

/// What a reduction returns, which decides how it treats the dtype of `out`.
#[derive(Clone, Copy)]
enum Output<'a, 'py> {
    /// A total, such as a sum or a mean. The field is the `dtype=` argument.
    Total(Argument<'a, 'py>),
    /// Indices, such as those of `argmax`. A float or complex `out` is refused.
    Indices,
    Other,
}

/// Refuses an operand whose own method NumPy would call, if that gives another answer.
pub(super) fn check_reducible(x: &Bound<'_, PyAny>) -> Result<()> {
    if !x.is_exact_instance_of::<PyArray>() && !is_ndarray(x)? {
        hooks::check_reducible(x.py(), x)?;
    }
    Ok(())
}

/// Passes a reduction of `x` with a rare option, such as `where=`, to its Python version.
fn reduce_with_options<'py>(
    name: &'static str,
    x: &Bound<'py, PyAny>,
    arguments: impl IntoPyObject<'py, Target = PyTuple>,
) -> Result<Bound<'py, PyAny>> {
    named(name, || check_reducible(x))?;
    with_options(x.py(), name, arguments)
}

/// Implements every reduction. `name` is the operation, for errors.
fn reduce<'py>(
    name: &'static str,
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    keepdims: bool,
    out: Argument<'_, 'py>,
    output: Output<'_, '_>,
    reduction: &(dyn Fn(&Along<'_>) -> raddle::Result<Array> + Sync),
) -> Result<Bound<'py, PyAny>> {
    named(name, || {
        check_reducible(x)?;
        let axes = arguments::optional_integers(axis)?;
        let accumulator = match output {
            Output::Total(dtype) => Accumulator::new(dtype, out)?,
            _ => Accumulator::default(),
        };
        let result = with_arrays(&[x], out, &|x| {
            let along = axes.as_ref().map_or(x[0].whole(), |axes| x[0].along(axes));
            reduction(&along.keep_axes(keepdims).dtype(accumulator.dtype_for(x[0])))
        })?;
        let may_cast: fn(DType, DType) -> bool = match output {
            Output::Indices => |_, to| !to.is_inexact(),
            _ => |_, _| true,
        };
        deliver_with_cast(x.py(), result, out, may_cast)
    })
}

/// Defines reductions with the signature of `sum`.
macro_rules! like_sum {
    ($($(#[doc = $doc:tt])+ $name:ident)+) => {$(
        $(#[doc = $doc])+
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, dtype=None, out=None, keepdims=false, initial=None, r#where=None))]
        pub fn $name<'py>(
            x: &Bound<'py, PyAny>,
            axis: Argument<'_, 'py>,
            dtype: Argument<'_, 'py>,
            out: Argument<'_, 'py>,
            #[pyo3(from_py_with = truthy)] keepdims: bool,
            initial: Argument<'_, 'py>,
            r#where: Argument<'_, 'py>,
        ) -> Result<Bound<'py, PyAny>> {
            if initial.is_some() || r#where.is_some() {
                let arguments = (x, axis, dtype, out, keepdims, initial, r#where);
                return reduce_with_options(stringify!($name), x, arguments);
            }
            reduce(stringify!($name), x, axis, keepdims, out, Output::Total(dtype), &|x| x.$name())
        }
    )+};
}

like_sum! {
    /// The sum along `axis`, or of all elements. Integers widen to 64 bits.
    sum
    /// The product along `axis`, or of all elements. Integers widen to 64 bits.
    prod
}

/// Defines reductions with the signature of `mean`.
macro_rules! like_mean {
    ($($(#[doc = $doc:tt])+ $name:ident)+) => {$(
        $(#[doc = $doc])+
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, dtype=None, out=None, keepdims=false, *, r#where=None))]
        pub fn $name<'py>(
            x: &Bound<'py, PyAny>,
            axis: Argument<'_, 'py>,
            dtype: Argument<'_, 'py>,
            out: Argument<'_, 'py>,
            #[pyo3(from_py_with = truthy)] keepdims: bool,
            r#where: Argument<'_, 'py>,
        ) -> Result<Bound<'py, PyAny>> {
            if r#where.is_some() {
                let arguments = (x, axis, dtype, out, keepdims, r#where);
                return reduce_with_options(stringify!($name), x, arguments);
            }
            reduce(stringify!($name), x, axis, keepdims, out, Output::Total(dtype), &|x| x.$name())
        }
    )+};
}

like_mean! {
    /// The mean along `axis`, or of all elements. The mean of integers is float64.
    mean
}

/// Defines reductions with the signature of `max`.
macro_rules! like_max {
    ($($(#[doc = $doc:tt])+ $name:ident)+) => {$(
        $(#[doc = $doc])+
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, out=None, keepdims=false, initial=None, r#where=None))]
        pub fn $name<'py>(
            x: &Bound<'py, PyAny>,
            axis: Argument<'_, 'py>,
            out: Argument<'_, 'py>,
            #[pyo3(from_py_with = truthy)] keepdims: bool,
            initial: Argument<'_, 'py>,
            r#where: Argument<'_, 'py>,
        ) -> Result<Bound<'py, PyAny>> {
            if initial.is_some() || r#where.is_some() {
                let arguments = (x, axis, out, keepdims, initial, r#where);
                return reduce_with_options(stringify!($name), x, arguments);
            }
            reduce(stringify!($name), x, axis, keepdims, out, Output::Other, &|x| x.$name())
        }
    )+};
}

like_max! {
    /// The greatest element along `axis`, or of all elements.
    max
    /// The least element along `axis`, or of all elements.
    min
}

/// Defines reductions with the signature of `any`.
macro_rules! like_any {
    ($($(#[doc = $doc:tt])+ $name:ident)+) => {$(
        $(#[doc = $doc])+
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, out=None, keepdims=false, *, r#where=None))]
        pub fn $name<'py>(
            x: &Bound<'py, PyAny>,
            axis: Argument<'_, 'py>,
            out: Argument<'_, 'py>,
            #[pyo3(from_py_with = truthy)] keepdims: bool,
            r#where: Argument<'_, 'py>,
        ) -> Result<Bound<'py, PyAny>> {
            if r#where.is_some() {
                let arguments = (x, axis, out, keepdims, r#where);
                return reduce_with_options(stringify!($name), x, arguments);
            }
            reduce(stringify!($name), x, axis, keepdims, out, Output::Other, &|x| x.$name())
        }
    )+};
}

like_any! {
    /// Whether some element is not zero, along `axis` or in the whole array.
    any
    /// Whether no element is zero, along `axis` or in the whole array.
    all
}

/// Defines reductions with the signature of `argmax`.
macro_rules! like_argmax {
    ($($(#[doc = $doc:tt])+ $name:ident)+) => {$(
        $(#[doc = $doc])+
        #[pyfunction]
        #[pyo3(signature = (x, /, axis=None, out=None, *, keepdims=false))]
        pub fn $name<'py>(
            x: &Bound<'py, PyAny>,
            axis: Argument<'_, '_>,
            out: Argument<'_, 'py>,
            #[pyo3(from_py_with = truthy)] keepdims: bool,
        ) -> Result<Bound<'py, PyAny>> {
            reduce(stringify!($name), x, axis, keepdims, out, Output::Indices, &|x| x.$name())
        }
    )+};
}

like_argmax! {
    /// The index of the first greatest element along `axis`, or in the flattened array.
    argmax
    /// The index of the first least element along `axis`, or in the flattened array.
    argmin
}

/// Defines reductions with the signature of `var`.
macro_rules! like_var {
    ($($(#[doc = $doc:tt])+ $function:ident $name:tt $method:ident)+) => {$(
        $(#[doc = $doc])+
        #[pyfunction]
        #[pyo3(
            name = $name,
            signature = (x, /, axis=None, dtype=None, out=None, ddof=None, keepdims=false, *, r#where=None, mean=None, correction=None),
            text_signature = "(x, /, axis=None, dtype=None, out=None, ddof=0, keepdims=False, *, where=None, mean=None, correction=0.0)"
        )]
        #[allow(clippy::too_many_arguments, reason = "NumPy's signature")]
        pub fn $function<'py>(
            x: &Bound<'py, PyAny>,
            axis: Argument<'_, 'py>,
            dtype: Argument<'_, 'py>,
            out: Argument<'_, 'py>,
            ddof: Argument<'_, '_>,
            #[pyo3(from_py_with = truthy)] keepdims: bool,
            r#where: Argument<'_, 'py>,
            mean: Argument<'_, 'py>,
            correction: Argument<'_, '_>,
        ) -> Result<Bound<'py, PyAny>> {
            let correction = named($name, || parse_correction(ddof, correction))?;
            if r#where.is_some() || mean.is_some() {
                let arguments = (x, axis, dtype, out, correction, keepdims, r#where, mean);
                return reduce_with_options($name, x, arguments);
            }
            reduce($name, x, axis, keepdims, out, Output::Total(dtype), &|x| x.$method(correction))
        }
    )+};
}

// A function called `std` would clash with the standard library in the code that PyO3 generates.
like_var! {
    /// The variance along `axis`, or of all elements.
    ///
    /// The sum of squared deviations from the mean is divided by the count minus `correction`.
    /// `ddof` is another name for `correction`.
    variance "var" var
    /// The standard deviation, which is the square root of `var`.
    standard_deviation "std" std
}

/// Returns whichever of `ddof` and `correction` is not zero. It is an error if both are not.
fn parse_correction(ddof: Argument<'_, '_>, correction: Argument<'_, '_>) -> Result<f64> {
    let value = |argument: Argument<'_, '_>| argument.map_or(Ok(0.0), |own| own.extract::<f64>());
    let (ddof, correction) = (value(ddof)?, value(correction)?);
    ensure!(
        ddof == 0.0 || correction == 0.0,
        Value,
        "ddof={ddof} and correction={correction} mean the same; pass one"
    );
    Ok(if ddof == 0.0 { correction } else { ddof })
}

/// How many elements are not zero, along `axis` or in the whole array.
#[pyfunction]
#[pyo3(signature = (x, /, axis=None, *, keepdims=false))]
pub fn count_nonzero<'py>(
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    #[pyo3(from_py_with = truthy)] keepdims: bool,
) -> Result<Bound<'py, PyAny>> {
    reduce("count_nonzero", x, axis, keepdims, None, Output::Other, &|x| x.count_nonzero())
}

/// Implements `raddle.linalg.vector_norm`.
#[pyfunction]
pub fn _vector_norm<'py>(
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    #[pyo3(from_py_with = truthy)] keepdims: bool,
    ord: f64,
) -> Result<Bound<'py, PyAny>> {
    reduce("vector_norm", x, axis, keepdims, None, Output::Other, &|x| x.norm(ord))
}
