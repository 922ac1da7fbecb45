//! Converts a Python object to an operand: an array, or a number without a dtype.

use std::borrow::Cow;

use pyo3::prelude::*;
use pyo3::types::PyInt;
use raddle::{Array, DType, Device, Kind, Operand, Scalar};

use crate::arguments::{only_element, python_number};
use crate::array::PyArray;
use crate::interchange::import::import;
use crate::interchange::numpy::is_numpy_scalar;
use crate::interpreter::exceptions::Result;

/// Returns the value of a built-in number, a NumPy scalar or a 0-d array.
pub fn number(object: &Bound<'_, PyAny>) -> Result<Scalar> {
    match python_number(object)? {
        Some(scalar) => Ok(scalar),
        None => only_element(ArrayLike::new(object, Some(Device::Cpu))?.get()),
    }
}

/// Returns the device of the first raddle array among `objects`.
#[inline]
pub fn device_of(objects: &[&Bound<'_, PyAny>]) -> Option<Device> {
    objects.iter().find_map(|object| Some(object.cast_exact::<PyArray>().ok()?.get().0.device()))
}

/// Returns the device for another library's array when the call names none. An array on a GPU stays
/// on that GPU, and an array on the CPU goes to the default device.
pub fn device_for_import(imported: &Array) -> raddle::Result<Device> {
    Some(imported.device())
        .filter(|&own| own != Device::Cpu)
        .map_or_else(raddle::default_device, Ok)
}

/// An array operand: a borrowed raddle array, or an array that was made of another object.
pub enum ArrayLike<'a> {
    Native(&'a Array),
    Converted(Box<Array>),
}

impl<'a> ArrayLike<'a> {
    /// Borrows a raddle array as it is. Any other object is converted and placed on `device`, or on
    /// [`device_for_import`] if that is `None`.
    #[inline]
    pub fn new(object: &'a Bound<'_, PyAny>, device: Option<Device>) -> Result<Self> {
        Self::with_dtype_hint(object, device, None)
    }

    /// Converts an index array or a mask, but leaves it on its own device. Read it with
    /// [`index_for`](Self::index_for).
    #[inline]
    pub fn index(object: &'a Bound<'_, PyAny>) -> Result<Self> {
        match object.cast_exact::<PyArray>() {
            Ok(array) => Ok(Self::Native(&array.get().0)),
            Err(_) => Ok(Self::Converted(Box::new(import(object, None, false)?.into_source()))),
        }
    }

    /// Returns the index for an array on `device`. If it is another library's and on a different
    /// GPU, it is copied to the CPU, from where the `raddle` crate moves it.
    #[inline]
    pub fn index_for(&self, device: Device) -> Result<Cow<'_, Array>> {
        match self {
            Self::Converted(array) if ![device, Device::Cpu].contains(&array.device()) => {
                Ok(Cow::Owned(array.to_device(Device::Cpu)?))
            }
            _ => Ok(Cow::Borrowed(self.get())),
        }
    }

    /// Like [`new`](Self::new), but reads lists directly as `dtype`.
    #[inline]
    fn with_dtype_hint(
        object: &'a Bound<'_, PyAny>,
        device: Option<Device>,
        dtype: Option<DType>,
    ) -> Result<Self> {
        match object.cast_exact::<PyArray>() {
            Ok(array) => Ok(Self::Native(&array.get().0)),
            Err(_) => convert(object, device, dtype).map(Self::Converted),
        }
    }

    #[inline]
    pub fn get(&self) -> &Array {
        match self {
            Self::Native(array) => array,
            Self::Converted(array) => array,
        }
    }
}

fn convert(
    object: &Bound<'_, PyAny>,
    device: Option<Device>,
    dtype: Option<DType>,
) -> Result<Box<Array>> {
    let array = import(object, dtype, false)?.into_source();
    let device = device.map_or_else(|| device_for_import(&array), Ok)?;
    Ok(Box::new(if device == array.device() { array } else { array.to_device(device)? }))
}

/// An operand that is an array or a built-in Python number. A number is not made into an array,
/// because it has no dtype and so is promoted by other rules.
pub enum ArrayOrNumber<'a> {
    Array(ArrayLike<'a>),
    Number(Scalar),
}

impl<'a> ArrayOrNumber<'a> {
    #[inline]
    pub fn new(object: &'a Bound<'_, PyAny>, device: Option<Device>) -> Result<Self> {
        Self::with_dtype_hint(object, device, None)
    }

    /// Like [`for_storing_in`](Self::for_storing_in), for `fill` and for keys without index arrays.
    /// In those writes NumPy also checks that a typed scalar fits a signed integer target, so such
    /// a scalar is passed on as a number, whose range is always checked.
    #[inline]
    pub fn for_filling(object: &'a Bound<'_, PyAny>, target: &Array) -> Result<Self> {
        let may_not_fit = || match object.cast_exact::<PyArray>().map(Bound::get) {
            Ok(own) => Ok(own.is_scalar()
                && own.0.dtype() != target.dtype()
                && own.0.device() == target.device()),
            Err(_) => Ok::<_, PyErr>(python_number(object)?.is_none() && is_numpy_scalar(object)?),
        };
        if target.dtype().kind() == Kind::Signed && may_not_fit()? {
            return match number(object)? {
                Scalar::Complex(_) => Self::for_storing_in(object, target),
                real => Ok(Self::Number(real)),
            };
        }
        Self::for_storing_in(object, target)
    }

    /// Converts a value that will be stored in `target`. As in NumPy, a list is read directly as the
    /// target's dtype.
    #[inline]
    pub fn for_storing_in(object: &'a Bound<'_, PyAny>, target: &Array) -> Result<Self> {
        if target.dtype() == DType::Bool && object.is_exact_instance_of::<PyInt>() {
            // Take the truth value directly, as the int may be too large even for a float.
            return Ok(Self::Number(Scalar::Bool(object.is_truthy()?)));
        }
        Self::with_dtype_hint(object, Some(target.device()), Some(target.dtype()))
    }

    #[inline]
    fn with_dtype_hint(
        object: &'a Bound<'_, PyAny>,
        device: Option<Device>,
        dtype: Option<DType>,
    ) -> Result<Self> {
        if !object.is_exact_instance_of::<PyArray>()
            && let Some(scalar) = python_number(object)?
        {
            return Ok(Self::Number(scalar));
        }
        ArrayLike::with_dtype_hint(object, device, dtype).map(Self::Array)
    }

    #[inline]
    pub fn get(&self) -> Operand<'_> {
        match self {
            Self::Array(array) => Operand::Array(array.get()),
            Self::Number(scalar) => Operand::Scalar(*scalar),
        }
    }
}
