//! The methods of `Array` that copy, cast, move or fill the elements.

use pyo3::prelude::*;
use raddle::{Array, Order, ensure};

use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::device;
use crate::functions::conversion::convert;
use crate::functions::creation::_fill;
use crate::functions::options::with_options;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;

impl PyArray {
    /// Runs `work`, which may copy the whole array, and wraps its result.
    fn copying(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Array) -> raddle::Result<Array> + Send,
    ) -> Result<Self> {
        Ok(self.wrap_copy(compute(py, self.0.size(), || work(&self.0))?))
    }
}

/// Returns the array in `order` with at least one axis, and copies it only if necessary.
fn contiguous<'py>(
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

#[pymethods]
impl PyArray {
    /// The elements as a 1-d array: a view if they are already contiguous in `order`.
    #[pyo3(signature = (order="C"))]
    fn ravel(&self, py: Python<'_>, order: Option<&str>) -> Result<Self> {
        named("ravel", || {
            let order = arguments::order(order, Order::C)?;
            Self::view_result(self.copying(py, |array| array.ravel(order))?.0)
        })
    }

    /// A copy of the elements as a 1-d array.
    #[pyo3(signature = (order="C"))]
    fn flatten(&self, py: Python<'_>, order: Option<&str>) -> Result<Self> {
        named("flatten", || {
            let order = arguments::order(order, Order::C)?;
            self.copying(py, |array| array.flatten(order))
        })
    }

    /// A copy in new memory.
    #[pyo3(signature = (order="C"))]
    fn copy(&self, py: Python<'_>, order: Option<&str>) -> Result<Self> {
        named("copy", || {
            let order = arguments::order(order, Order::C)?;
            self.copying(py, |array| array.copy(order))
        })
    }

    /// The elements cast to `dtype`. A float cast to an integer saturates, and NaN gives 0.
    ///
    /// With `copy=False`, an array that already has this dtype and order is returned as it is.
    #[pyo3(signature = (dtype, order="K", casting=None, *, copy=true, device=None))]
    fn astype<'py>(
        this: &Bound<'py, Self>,
        dtype: &Bound<'py, PyAny>,
        order: Option<&str>,
        casting: Option<&str>,
        copy: bool,
        device: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("astype", || {
            if casting.is_some() {
                with_options(this.py(), "check_cast", (this, dtype, casting))?;
            }
            let cast = convert(this, Some(dtype), device, copy.then_some(true), order)?;
            if !this.get().is_scalar() {
                return Ok(cast);
            }
            Ok(Bound::new(this.py(), Self::result(cast.get().0.clone()))?)
        })
    }

    /// The array in C order with at least one axis, copied only if necessary.
    #[pyo3(signature = (dtype=None))]
    fn ascontiguousarray<'py>(
        this: &Bound<'py, Self>,
        dtype: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("ascontiguousarray", || contiguous(this, dtype, "C"))
    }

    /// The array in Fortran order with at least one axis, copied only if necessary.
    #[pyo3(signature = (dtype=None))]
    fn asfortranarray<'py>(
        this: &Bound<'py, Self>,
        dtype: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("asfortranarray", || contiguous(this, dtype, "F"))
    }

    /// Sets every element to `value`.
    fn fill(this: &Bound<'_, Self>, value: &Bound<'_, PyAny>) -> Result<()> {
        _fill(this, value)
    }

    /// The array on `device`: the same array if it is already there, otherwise a copy.
    #[pyo3(signature = (device, *, stream=None))]
    fn to_device<'py>(
        this: &Bound<'py, Self>,
        device: &Bound<'_, PyAny>,
        stream: Argument<'_, '_>,
    ) -> Result<Bound<'py, Self>> {
        named("to_device", || {
            ensure!(stream.is_none(), Value, "each device has one stream, so none can be chosen");
            let device = device::parse(device)?;
            if device == this.get().0.device() {
                return Ok(this.clone());
            }
            Ok(Bound::new(
                this.py(),
                this.get().copying(this.py(), |array| array.to_device(device))?,
            )?)
        })
    }

    fn __copy__(&self, py: Python<'_>) -> Result<Self> {
        self.copying(py, |array| array.copy(Order::Keep))
    }

    #[pyo3(signature = (memo, /))]
    fn __deepcopy__(&self, memo: &Bound<'_, PyAny>) -> Result<Self> {
        self.__copy__(memo.py())
    }
}
