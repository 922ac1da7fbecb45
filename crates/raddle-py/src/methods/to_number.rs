//! Single elements as Python's numbers.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyTuple};
use raddle::{Array, Scalar, ensure};

use crate::arguments::{self, Argument};
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;

/// The number in a 0-d array.
pub fn only_element(array: &Array) -> Result<Scalar> {
    ensure!(
        array.ndim() == 0,
        Type,
        "only a 0-d array is a number, but this has {} axes",
        array.ndim()
    );
    Ok(array.item()?.to_scalar())
}

pub fn to_python(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
    match scalar {
        Scalar::Bool(value) => value.into_bound_py_any(py),
        Scalar::Int(value) => match i64::try_from(value) {
            Ok(value) => value.into_bound_py_any(py),
            Err(_) => value.into_bound_py_any(py),
        },
        Scalar::Float(value) | Scalar::HugeInt(value) => value.into_bound_py_any(py),
        Scalar::Complex(value) => Ok(PyComplex::from_doubles(py, value.re, value.im).into_any()),
    }
}

impl PyArray {
    /// Calls a Python type or function on the number in a 0-d array.
    fn convert_number<'py>(
        &self,
        name: &'static str,
        to: &Bound<'py, PyAny>,
    ) -> Result<Bound<'py, PyAny>> {
        named(name, || Ok(to.invoke((to_python(to.py(), only_element(&self.0)?)?,))?))
    }
}

#[pymethods]
impl PyArray {
    /// The only element as a Python number, or the one at a flat position or at coordinates.
    #[pyo3(signature = (*position))]
    fn item<'py>(&self, position: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
        named("item", || {
            let item = match &arguments::spread_integers(position)?[..] {
                [] => self.0.item()?,
                coordinates => self.0.item_at(coordinates)?,
            };
            Ok(to_python(position.py(), item.to_scalar())?)
        })
    }

    fn __bool__(&self) -> Result<bool> {
        let size = self.0.size();
        ensure!(
            size == 1,
            Value,
            "bool: the truth of {size} elements is ambiguous; it needs exactly 1"
        );
        Ok(self.0.item()?.get())
    }

    fn __int__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.convert_number("int", &py.get_type::<PyInt>())
    }

    fn __float__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.convert_number("float", &py.get_type::<PyFloat>())
    }

    fn __complex__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.convert_number("complex", &py.get_type::<PyComplex>())
    }

    fn __index__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        ensure!(
            self.0.dtype().is_integer(),
            Type,
            "index: it needs an integer, not {}",
            self.0.dtype()
        );
        self.convert_number("index", &py.get_type::<PyInt>())
    }

    #[pyo3(signature = (ndigits=None))]
    fn __round__<'py>(
        &self,
        py: Python<'py>,
        ndigits: Argument<'_, 'py>,
    ) -> Result<Bound<'py, PyAny>> {
        named("round", || {
            let number = to_python(py, only_element(&self.0)?)?;
            Ok(imported!(py, "builtins", "round")?.invoke((number, ndigits))?)
        })
    }

    fn __format__<'py>(this: &Bound<'py, Self>, spec: &str) -> Result<Bound<'py, PyAny>> {
        if spec.is_empty() && this.get().0.ndim() > 0 {
            return Ok(this.str()?.into_any());
        }
        named("format", || {
            Ok(to_python(this.py(), only_element(&this.get().0)?)?
                .invoke_method("__format__", (spec,))?)
        })
    }

    fn __trunc__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.__int__(py)
    }
}
