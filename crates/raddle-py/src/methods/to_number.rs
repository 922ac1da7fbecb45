//! The methods that treat a single element as a Python number: `item`, `int(x)`, `hash(x)` and so on.

use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyFloat, PyInt, PyTuple};
use raddle::{During, ensure, error};

use crate::arguments::{self, Argument, only_element, to_python_number};
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::imported;

impl PyArray {
    /// Calls the Python type `to` on the number in a 0-d array. `name` is the operation, for errors.
    fn convert_number<'py>(
        &self,
        name: &'static str,
        to: &Bound<'py, PyAny>,
    ) -> Result<Bound<'py, PyAny>> {
        named(name, || Ok(to.invoke((to_python_number(to.py(), only_element(&self.0)?)?,))?))
    }
}

#[pymethods]
impl PyArray {
    /// An element as a Python number: the only element, or the one at a flat index or at coordinates.
    #[pyo3(signature = (*position))]
    fn item<'py>(&self, position: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
        named("item", || {
            let item = match &arguments::variadic_integers(position)?[..] {
                [] => self.0.item()?,
                coordinates => self.0.item_at(coordinates)?,
            };
            Ok(to_python_number(position.py(), item.to_scalar())?)
        })
    }

    fn __bool__(&self) -> Result<bool> {
        let size = self.0.size();
        named("bool", || {
            ensure!(
                size == 1,
                Value,
                "the truth of {size} elements is ambiguous; it needs exactly 1"
            );
            Ok(self.0.item()?.get())
        })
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
        let dtype = self.0.dtype();
        if !dtype.is_integer() {
            return Err(error!(Type, "it needs an integer, not {dtype}").during("index").into());
        }
        self.convert_number("index", &py.get_type::<PyInt>())
    }

    #[pyo3(signature = (ndigits=None))]
    fn __round__<'py>(
        &self,
        py: Python<'py>,
        ndigits: Argument<'_, 'py>,
    ) -> Result<Bound<'py, PyAny>> {
        named("round", || {
            let number = to_python_number(py, only_element(&self.0)?)?;
            Ok(imported!(py, "builtins", "round")?.invoke((number, ndigits))?)
        })
    }

    fn __format__<'py>(this: &Bound<'py, Self>, spec: &str) -> Result<Bound<'py, PyAny>> {
        if spec.is_empty() && this.get().0.ndim() > 0 {
            return Ok(this.str()?.into_any());
        }
        named("format", || {
            Ok(to_python_number(this.py(), only_element(&this.get().0)?)?
                .invoke_method("__format__", (spec,))?)
        })
    }

    fn __trunc__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        self.__int__(py)
    }

    fn __hash__(this: &Bound<'_, Self>) -> Result<isize> {
        ensure!(
            this.get().is_scalar(),
            Type,
            "unhashable type: 'raddle.Array'; only a scalar result, such as x[0], has a hash"
        );
        this.get().0.mark_hashed();
        let number = only_element(&this.get().0)?;
        if number.to_complex().is_nan() {
            // As with Python's floats, the hash of a NaN comes from the object's address.
            return Ok((this.as_ptr().addr() >> 4) as isize);
        }
        Ok(to_python_number(this.py(), number)?.hash()?)
    }
}
