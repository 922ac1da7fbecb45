//! Reductions, sorting, sets and products. Python gives the private functions their signatures.

use pyo3::prelude::*;
use raddle::{Along, Array, DType, Device, ensure, error, promote_types};

use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::operands::array_like::ArrayLike;
use crate::operands::common_device::{call, deliver, deliver_if, with_arrays, with_arrays_for};
use crate::operands::lists;

type Statistic = fn(&Along<'_>, f64) -> raddle::Result<Array>;

/// The number is the correction of a variance, or the order of a norm.
const STATISTICS: [(&str, Statistic); 13] = [
    ("sum", |x, _| x.sum()),
    ("prod", |x, _| x.prod()),
    ("mean", |x, _| x.mean()),
    ("max", |x, _| x.max()),
    ("min", |x, _| x.min()),
    ("argmax", |x, _| x.argmax()),
    ("argmin", |x, _| x.argmin()),
    ("any", |x, _| x.any()),
    ("all", |x, _| x.all()),
    ("count_nonzero", |x, _| x.count_nonzero()),
    ("var", |x, correction| x.var(correction)),
    ("std", |x, correction| x.std(correction)),
    ("vector_norm", |x, order| x.norm(order)),
];

/// As in NumPy, a total is taken in the precision of an inexact `out`, if that is higher.
fn working_dtype(
    chosen: Argument<'_, '_>,
    out: Argument<'_, '_>,
) -> Result<impl Fn(&Array) -> Option<DType> + use<>> {
    let chosen = arguments::dtype(chosen)?;
    let out = out
        .map(|out| ArrayLike::new(out, Some(Device::Cpu)).map(|out| out.get().dtype()))
        .transpose()?;
    Ok(move |x: &Array| {
        chosen.or(out.filter(|out| out.is_inexact()).map(|out| promote_types(out, x.dtype())))
    })
}

#[pyfunction]
#[pyo3(signature = (name, x, axis, keepdims, out=None, dtype=None, number=0.0))]
pub fn _reduce<'py>(
    name: &str,
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    keepdims: &Bound<'_, PyAny>,
    out: Argument<'_, 'py>,
    dtype: Argument<'_, '_>,
    number: f64,
) -> Result<Bound<'py, PyAny>> {
    let found = STATISTICS.into_iter().find(|(own, _)| *own == name);
    let (name, statistic) = found.ok_or_else(|| error!(Value, "{name:?} is not a reduction"))?;
    named(name, || {
        let (axes, dtype, keeps) = (
            arguments::optional_integers(axis)?,
            working_dtype(
                dtype,
                out.filter(|_| matches!(name, "sum" | "prod" | "mean" | "var" | "std")),
            )?,
            keepdims.is_truthy()?,
        );
        let result = with_arrays_for(out, &[x], |x| {
            let along = axes.as_ref().map_or(x[0].whole(), |axes| x[0].along(axes));
            statistic(&along.keep_axes(keeps).dtype(dtype(x[0])), number)
        })?;
        let holds_positions = |_, out: DType| !out.is_inexact();
        deliver_if(
            x.py(),
            result,
            out,
            if name.starts_with("arg") { holds_positions } else { |_, _| true },
        )
    })
}

#[pyfunction]
pub fn _accumulate<'py>(
    is_product: bool,
    x: &Bound<'py, PyAny>,
    axis: Argument<'_, '_>,
    dtype: Argument<'_, '_>,
    include_initial: bool,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    let (name, total) = match is_product {
        true => ("cumulative_prod", Array::cumulative_prod as fn(&_, _, _, _) -> _),
        false => ("cumulative_sum", Array::cumulative_sum as _),
    };
    named(name, || {
        let (axis, dtype) = (axis.map(arguments::integer).transpose()?, working_dtype(dtype, out)?);
        deliver_if(
            x.py(),
            with_arrays_for(out, &[x], |x| total(x[0], axis, dtype(x[0]), include_initial))?,
            out,
            |_, _| true,
        )
    })
}

#[pyfunction]
pub fn _diff(x: &Bound<'_, PyAny>, n: isize, axis: isize) -> Result<PyArray> {
    ensure!(n >= 0, Value, "diff: n is {n}, but must be at least 0");
    call("diff", &[x], |x| x[0].diff(n as usize, axis))
}

#[pyfunction]
pub fn _sort(
    x: &Bound<'_, PyAny>,
    axis: Option<isize>,
    descending: bool,
    gives_positions: bool,
) -> Result<PyArray> {
    let (name, sort) = match gives_positions {
        true => ("argsort", Array::argsort as fn(&_, _, _) -> _),
        false => ("sort", Array::sort as _),
    };
    call(name, &[x], |x| match axis {
        Some(axis) if !(gives_positions && x[0].ndim() == 0) => sort(x[0], axis, descending),
        _ => sort(&x[0].reshape(&[-1])?, axis.unwrap_or(0), descending),
    })
}

/// Where each of `x2` would go in the sorted vector `x1`: to the `side` of equal elements.
///
/// With a `sorter`, `x1[sorter]` is what is sorted.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, side="left", sorter=None))]
pub fn searchsorted(
    x1: &Bound<'_, PyAny>,
    x2: &Bound<'_, PyAny>,
    side: &str,
    sorter: Argument<'_, '_>,
) -> Result<PyArray> {
    ensure!(
        matches!(side, "left" | "right"),
        Value,
        "searchsorted: side must be \"left\" or \"right\", not {side:?}"
    );
    let objects: Vec<_> = [x1, x2].into_iter().chain(sorter).collect();
    call("searchsorted", &objects, |x| {
        x[0].search_sorted(x[1], side == "right", x.get(2).copied()).map(Array::scalar_if_0d)
    })
}

/// The distinct values, then whichever of their first positions, the inverse and the counts are wanted.
#[pyfunction]
pub fn _unique(x: &Bound<'_, PyAny>, equal_nan: bool, wanted: [bool; 3]) -> Result<Vec<PyArray>> {
    let parts = |x: &[&Array]| {
        let unique = x[0].unique(equal_nan);
        // These come first, so that the values can share their sort.
        let others =
            [raddle::Unique::first_positions, raddle::Unique::inverse, raddle::Unique::counts];
        let mut parts: Vec<_> = others
            .iter()
            .zip(wanted)
            .filter(|(_, is_wanted)| *is_wanted)
            .map(|(part, _)| part(&unique))
            .collect();
        parts.insert(0, unique.values());
        parts.into_iter().map(|part| part.map(PyArray)).collect()
    };
    named("unique", || with_arrays(&[x], parts))
}

/// Whether each element of `x1` is among those of `x2`, or with `invert`, is not.
///
/// `x2` may also be a set or an iterator.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, *, invert=false))]
pub fn isin(x1: &Bound<'_, PyAny>, x2: &Bound<'_, PyAny>, invert: bool) -> Result<PyArray> {
    let x2 = &lists::listed(x2, true)?;
    call("isin", &[x1, x2], |x| {
        x[0].is_in(x[1]).and_then(|found| if invert { !&found } else { Ok(found) })
    })
}

/// How often each number from 0 occurs in a vector of integers, or the sum of its `weights`.
#[pyfunction]
#[pyo3(signature = (x, /, weights=None, minlength=0))]
pub fn bincount(
    x: &Bound<'_, PyAny>,
    weights: Argument<'_, '_>,
    minlength: isize,
) -> Result<PyArray> {
    ensure!(minlength >= 0, Value, "bincount: minlength is {minlength}, but must be at least 0");
    let objects: Vec<_> = [x].into_iter().chain(weights).collect();
    call("bincount", &objects, |x| x[0].bincount(x.get(1).copied(), minlength as usize))
}

/// The product of matrices, or of stacks of them.
///
/// A vector counts as a row on the left, and as a column on the right.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, out=None))]
pub fn matmul<'py>(
    x1: &Bound<'py, PyAny>,
    x2: &Bound<'_, PyAny>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    named("matmul", || {
        deliver(x1.py(), with_arrays_for(out, &[x1, x2], |x| raddle::matmul(x[0], x[1]))?, out)
    })
}

/// The sum of products over the last axis of `a` and the last but one of `b`, or its only one.
#[pyfunction]
#[pyo3(signature = (a, b, out=None))]
pub fn dot<'py>(
    a: &Bound<'py, PyAny>,
    b: &Bound<'_, PyAny>,
    out: Argument<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    named("dot", || {
        deliver(a.py(), with_arrays_for(out, &[a, b], |x| raddle::dot(x[0], x[1]))?, out)
    })
}

/// The sum of `conj(x1) * x2` along `axis`, with the other axes broadcast.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, out=None, *, axis=-1), text_signature = "(x1, x2, /, out=None, *, axis=-1)")]
pub fn vecdot<'py>(
    x1: &Bound<'py, PyAny>,
    x2: &Bound<'_, PyAny>,
    out: Argument<'_, 'py>,
    axis: isize,
) -> Result<Bound<'py, PyAny>> {
    named("vecdot", || {
        deliver(
            x1.py(),
            with_arrays_for(out, &[x1, x2], |x| raddle::vecdot(x[0], x[1], axis))?,
            out,
        )
    })
}

#[pyfunction]
pub fn _tensordot(
    x1: &Bound<'_, PyAny>,
    x2: &Bound<'_, PyAny>,
    first: &Bound<'_, PyAny>,
    second: &Bound<'_, PyAny>,
) -> Result<PyArray> {
    named("tensordot", || {
        let (first, second) = (arguments::integers(first)?, arguments::integers(second)?);
        with_arrays(&[x1, x2], |x| raddle::tensordot(x[0], x[1], [&first, &second])).map(PyArray)
    })
}
