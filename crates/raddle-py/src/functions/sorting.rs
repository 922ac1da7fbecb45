//! Sorting, searching and counting. NaNs sort last, and complex numbers sort by their real parts first.

use pyo3::prelude::*;
use raddle::{Array, Unique, ensure};

use crate::arguments::{Argument, truthy};
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::ArrayLike;
use crate::operands::common_device::with_arrays;
use crate::operands::lists;

/// A copy that is sorted along `axis`, or flattened and sorted if `axis` is `None`.
///
/// `kind` and `stable` change nothing: -0.0 always comes before 0.0.
#[pyfunction]
#[pyo3(
    signature = (x, /, axis=Some(-1), kind=None, order=None, *, descending=false, stable=true),
    text_signature = "(x, /, axis=-1, kind=None, order=None, *, descending=False, stable=True)"
)]
pub fn sort(
    x: &Bound<'_, PyAny>,
    axis: Option<isize>,
    kind: Argument<'_, '_>,
    order: Argument<'_, '_>,
    descending: bool,
    #[pyo3(from_py_with = truthy)] stable: bool,
) -> Result<PyArray> {
    let _ = (kind, stable);
    ensure!(order.is_none(), Value, "sort: order= names fields, and an array has none");
    let sort = |x: &[&Array]| match axis {
        Some(axis) => x[0].sort(axis, descending),
        None => x[0].reshape(&[-1])?.sort(0, descending),
    };
    named("sort", || with_arrays(&[x], None, &sort).map(PyArray))
}

/// The indices that sort `x` along `axis`. Equal elements always keep their order.
#[pyfunction]
#[pyo3(
    signature = (x, /, axis=Some(-1), kind=None, order=None, *, descending=false, stable=true),
    text_signature = "(x, /, axis=-1, kind=None, order=None, *, descending=False, stable=True)"
)]
pub fn argsort(
    x: &Bound<'_, PyAny>,
    axis: Option<isize>,
    kind: Argument<'_, '_>,
    order: Argument<'_, '_>,
    descending: bool,
    #[pyo3(from_py_with = truthy)] stable: bool,
) -> Result<PyArray> {
    let _ = (kind, order, stable);
    let argsort = |x: &[&Array]| match axis {
        Some(axis) if x[0].ndim() > 0 => x[0].argsort(axis, descending),
        _ => x[0].reshape(&[-1])?.argsort(axis.unwrap_or(0), descending),
    };
    named("argsort", || with_arrays(&[x], None, &argsort).map(PyArray))
}

/// `partition`, or with `gives_positions` `argpartition`, at ascending places.
#[pyfunction]
pub fn _partition(
    x: &Bound<'_, PyAny>,
    places: Vec<usize>,
    axis: isize,
    gives_positions: bool,
) -> Result<PyArray> {
    let partition = move |x: &[&Array]| x[0].partition(&places, axis, gives_positions);
    let name = if gives_positions { "argpartition" } else { "partition" };
    named(name, || with_arrays(&[x], None, &partition).map(PyArray))
}

/// The index at which each element of `v` would be inserted into the sorted vector `a`.
///
/// `side` says whether an element goes to the left or the right of equal elements. With a `sorter`,
/// it is `a[sorter]` that must be sorted.
#[pyfunction]
#[pyo3(signature = (a, v, side="left", sorter=None))]
pub fn searchsorted(
    a: &Bound<'_, PyAny>,
    v: &Bound<'_, PyAny>,
    side: &str,
    sorter: Argument<'_, '_>,
) -> Result<PyArray> {
    named("searchsorted", || {
        ensure!(
            matches!(side, "left" | "right"),
            Value,
            "side must be \"left\" or \"right\", not {side:?}"
        );
        let objects: Vec<_> = [a, v].into_iter().chain(sorter).collect();
        let search = |x: &[&Array]| x[0].search_sorted(x[1], side == "right", x.get(2).copied());
        with_arrays(&objects, None, &search).map(PyArray::result)
    })
}

/// Returns the distinct values, followed by each of these for which `wanted` is true: the indices of
/// their first occurrences, the inverse indices, and the counts.
#[pyfunction]
pub fn _unique(x: &Bound<'_, PyAny>, equal_nan: bool, wanted: [bool; 3]) -> Result<Vec<PyArray>> {
    named("unique", || {
        let array = ArrayLike::new(x, None)?;
        Ok(compute(x.py(), array.get().size(), || {
            let unique = array.get().unique(equal_nan);
            // The optional parts are computed before the values, which can then reuse their sort.
            let mut parts: Vec<_> = [Unique::first_positions, Unique::inverse, Unique::counts]
                .iter()
                .zip(wanted)
                .filter(|(_, is_wanted)| *is_wanted)
                .map(|(part, _)| part(&unique))
                .collect();
            parts.insert(0, unique.values());
            parts.into_iter().map(|part| part.map(PyArray)).collect::<raddle::Result<_>>()
        })?)
    })
}

/// Whether each `element` occurs in `test_elements`, or with `invert`, does not.
///
/// `test_elements` may also be a set or an iterator. `assume_unique` and `kind` change nothing.
#[pyfunction]
#[pyo3(signature = (element, test_elements, assume_unique=false, invert=false, *, kind=None))]
pub fn isin(
    element: &Bound<'_, PyAny>,
    test_elements: &Bound<'_, PyAny>,
    #[pyo3(from_py_with = truthy)] assume_unique: bool,
    #[pyo3(from_py_with = truthy)] invert: bool,
    kind: Option<&str>,
) -> Result<PyArray> {
    let _ = (assume_unique, kind);
    let candidates = &lists::collect(test_elements, true)?;
    let is_in =
        |x: &[&Array]| x[0].is_in(x[1]).and_then(|found| if invert { !&found } else { Ok(found) });
    named("isin", || with_arrays(&[element, candidates], None, &is_in).map(PyArray))
}

/// How often each integer from 0 up occurs in the vector `x`, or the sum of its `weights`.
#[pyfunction]
#[pyo3(signature = (x, /, weights=None, minlength=0))]
pub fn bincount(
    x: &Bound<'_, PyAny>,
    weights: Argument<'_, '_>,
    minlength: isize,
) -> Result<PyArray> {
    named("bincount", || {
        ensure!(minlength >= 0, Value, "minlength is {minlength}, but must be at least 0");
        let objects: Vec<_> = [x].into_iter().chain(weights).collect();
        let count = |x: &[&Array]| x[0].bincount(x.get(1).copied(), minlength as usize);
        with_arrays(&objects, None, &count).map(PyArray)
    })
}
