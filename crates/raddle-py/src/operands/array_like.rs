//! Python objects where an array or a number is wanted.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt, PyList, PyRange, PyTuple};
use raddle::{Array, Complex64, DType, Device, Kind, Operand, Scalar};

use crate::array::PyArray;
use crate::interchange::numpy::{import, is_numpy_scalar};
use crate::interpreter::exceptions::Result;

/// Python's own numbers. Their subclasses, NumPy's `float64` among them, have a dtype instead.
#[inline]
pub fn plain_number(object: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    Ok(Some(if object.is_exact_instance_of::<PyFloat>() {
        Scalar::Float(object.extract()?)
    } else if object.is_exact_instance_of::<PyInt>() {
        match object.extract::<i64>().map(i128::from).or_else(|_| object.extract()) {
            Ok(value) => Scalar::Int(value),
            Err(_) => Scalar::HugeInt(object.extract()?),
        }
    } else if object.is_exact_instance_of::<PyBool>() {
        Scalar::Bool(object.extract()?)
    } else if object.is_exact_instance_of::<PyComplex>() {
        let complex = object.cast::<PyComplex>()?;
        Scalar::Complex(Complex64::new(complex.real(), complex.imag()))
    } else {
        return Ok(None);
    }))
}

/// A plain number, or the one in a NumPy scalar or a 0-d array.
pub fn number(object: &Bound<'_, PyAny>) -> Result<Scalar> {
    match plain_number(object)? {
        Some(scalar) => Ok(scalar),
        None => crate::methods::to_number::only_element(
            ArrayLike::new(object, Some(Device::Cpu))?.get(),
        ),
    }
}

/// Whether the object's numbers have no dtype yet, so that they can be read straight into one.
pub fn is_untyped(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PyRange>()
        || plain_number(object)?.is_some())
}

/// The device of the first of raddle's arrays among `objects`.
#[inline]
pub fn device_of(objects: &[&Bound<'_, PyAny>]) -> Option<Device> {
    objects.iter().find_map(|object| Some(object.cast_exact::<PyArray>().ok()?.get().0.device()))
}

/// One of raddle's arrays, or anything else made into one.
pub enum ArrayLike<'a> {
    Native(&'a Array),
    Converted(Box<Array>),
}

impl<'a> ArrayLike<'a> {
    /// What is converted goes to `device`, or else to the default one.
    #[inline]
    pub fn new(object: &'a Bound<'_, PyAny>, device: Option<Device>) -> Result<Self> {
        Self::with_dtype_hint(object, device, None)
    }

    /// As [`new`](Self::new), reading lists as `dtype`.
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
    let device = device.map_or_else(|| home_of(&array), Ok)?;
    Ok(Box::new(if device == array.device() { array } else { array.to_device(device)? }))
}

/// Where another library's array goes if nothing says otherwise: one on a GPU stays there.
pub fn home_of(imported: &Array) -> raddle::Result<Device> {
    Some(imported.device())
        .filter(|&own| own != Device::Cpu)
        .map_or_else(raddle::default_device, Ok)
}

/// An array or a plain number.
pub enum Value<'a> {
    Array(ArrayLike<'a>),
    Scalar(Scalar),
}

impl<'a> Value<'a> {
    #[inline]
    pub fn new(object: &'a Bound<'_, PyAny>, device: Option<Device>) -> Result<Self> {
        Self::with_dtype_hint(object, device, None)
    }

    /// As [`for_storing_in`](Self::for_storing_in), for a view. There NumPy also checks that a
    /// scalar fits a signed integer.
    #[inline]
    pub fn for_filling(object: &'a Bound<'_, PyAny>, target: &Array) -> Result<Self> {
        let may_not_fit = || match object.cast_exact::<PyArray>().map(Bound::get) {
            Ok(own) => Ok(own.is_scalar()
                && own.0.dtype() != target.dtype()
                && own.0.device() == target.device()),
            Err(_) => Ok::<_, PyErr>(plain_number(object)?.is_none() && is_numpy_scalar(object)?),
        };
        if target.dtype().kind() == Kind::Signed && may_not_fit()? {
            return match number(object)? {
                Scalar::Complex(_) => Self::for_storing_in(object, target),
                real => Ok(Self::Scalar(real)),
            };
        }
        Self::for_storing_in(object, target)
    }

    /// A value to be stored in `target`. As in NumPy, a list is read straight into its dtype.
    #[inline]
    pub fn for_storing_in(object: &'a Bound<'_, PyAny>, target: &Array) -> Result<Self> {
        if target.dtype() == DType::Bool && object.is_exact_instance_of::<PyInt>() {
            // Even one too large for any float.
            return Ok(Self::Scalar(Scalar::Bool(object.is_truthy()?)));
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
            && let Some(scalar) = plain_number(object)?
        {
            return Ok(Self::Scalar(scalar));
        }
        ArrayLike::with_dtype_hint(object, device, dtype).map(Self::Array)
    }

    #[inline]
    pub fn get(&self) -> Operand<'_> {
        match self {
            Self::Array(array) => Operand::Array(array.get()),
            Self::Scalar(scalar) => Operand::Scalar(*scalar),
        }
    }
}
