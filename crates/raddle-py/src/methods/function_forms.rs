//! The methods of `Array` that call the module's function of the same name, such as `x.clip(0, 1)`
//! for `raddle.clip(x, 0, 1)`. The reductions have their own file.

use pyo3::prelude::*;
use pyo3::types::PyEllipsis;
use raddle::MapOp;

use crate::arguments::{Argument, truthy};
use crate::array::PyArray;
use crate::functions::{elementwise, elementwise_options, manipulation, products, sorting, take};
use crate::interpreter::exceptions::{Result, named};

#[pymethods]
impl PyArray {
    /// The slices at `indices` along `axis`, or along the flattened array.
    #[pyo3(signature = (indices, axis=None, out=None, mode="raise"))]
    fn take<'py>(
        this: &Bound<'py, Self>,
        indices: &Bound<'_, PyAny>,
        axis: Option<isize>,
        out: Option<Bound<'py, PyAny>>,
        mode: &str,
    ) -> Result<Bound<'py, PyAny>> {
        take::take(this, indices, axis, out, mode)
    }

    /// Limits each element to the range from `min` to `max`.
    #[pyo3(signature = (min=None, max=None, out=None))]
    fn clip<'py>(
        this: &Bound<'py, Self>,
        min: Argument<'_, 'py>,
        max: Argument<'_, 'py>,
        out: Argument<'_, 'py>,
    ) -> Result<Bound<'py, PyAny>> {
        elementwise_options::clip(this, min, max, out, None, None)
    }

    /// Rounds to the nearest multiple of `10 ** -decimals`. A tie goes to the even multiple.
    #[pyo3(signature = (decimals=0, out=None))]
    fn round<'py>(
        this: &Bound<'py, Self>,
        decimals: i32,
        out: Argument<'_, 'py>,
    ) -> Result<Bound<'py, PyAny>> {
        elementwise_options::round(this, decimals, out)
    }

    /// The complex conjugate.
    fn conj(&self, py: Python<'_>) -> Result<Self> {
        named("conj", || elementwise::unary(py, MapOp::Conj, &self.0))
    }

    /// The complex conjugate. This is another name for `conj`.
    fn conjugate(&self, py: Python<'_>) -> Result<Self> {
        self.conj(py)
    }

    /// The same as `raddle.dot(self, other)`.
    #[pyo3(signature = (other, /, out=None))]
    fn dot<'py>(
        this: &Bound<'py, Self>,
        other: &Bound<'_, PyAny>,
        out: Argument<'_, 'py>,
    ) -> Result<Bound<'py, PyAny>> {
        products::dot(this, other, out)
    }

    /// Repeats each element along `axis`, or of the flattened array, as often as `repeats` says.
    #[pyo3(signature = (repeats, axis=None))]
    fn repeat(
        this: &Bound<'_, Self>,
        repeats: &Bound<'_, PyAny>,
        axis: Option<isize>,
    ) -> Result<Self> {
        manipulation::repeat(this, repeats, axis)
    }

    /// The index at which each element of `v` would be inserted into this sorted vector.
    #[pyo3(signature = (v, side="left", sorter=None))]
    fn searchsorted(
        this: &Bound<'_, Self>,
        v: &Bound<'_, PyAny>,
        side: &str,
        sorter: Argument<'_, '_>,
    ) -> Result<Self> {
        sorting::searchsorted(this, v, side, sorter)
    }

    /// Sorts the array in place, along `axis`.
    #[pyo3(
        signature = (axis=Some(-1), kind=None, order=None, *, descending=false, stable=true),
        text_signature = "($self, axis=-1, kind=None, order=None, *, descending=False, stable=True)"
    )]
    fn sort(
        this: &Bound<'_, Self>,
        axis: Option<isize>,
        kind: Argument<'_, '_>,
        order: Argument<'_, '_>,
        descending: bool,
        #[pyo3(from_py_with = truthy)] stable: bool,
    ) -> Result<()> {
        let sorted = sorting::sort(this, axis, kind, order, descending, stable)?;
        Ok(this.set_item(PyEllipsis::get(this.py()), sorted)?)
    }

    /// The indices that sort the array along `axis`. Equal elements always keep their order.
    #[pyo3(
        signature = (axis=Some(-1), kind=None, order=None, *, descending=false, stable=true),
        text_signature = "($self, axis=-1, kind=None, order=None, *, descending=False, stable=True)"
    )]
    fn argsort(
        this: &Bound<'_, Self>,
        axis: Option<isize>,
        kind: Argument<'_, '_>,
        order: Argument<'_, '_>,
        descending: bool,
        #[pyo3(from_py_with = truthy)] stable: bool,
    ) -> Result<Self> {
        sorting::argsort(this, axis, kind, order, descending, stable)
    }
}
