//! The special methods for printing, pickling, `sys.getsizeof`, NumPy's function dispatch and the
//! array API standard. Most call a Python hook.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use raddle::{Device, Order, ensure};

use crate::array::PyArray;
use crate::hooks;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::object_cache::{imported, interned};

#[pymethods]
impl PyArray {
    fn __str__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        hooks::array_str(this.py(), this)
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        hooks::array_repr(this.py(), this)
    }

    #[pyo3(signature = (protocol, /))]
    fn __reduce_ex__<'py>(this: &Bound<'py, Self>, protocol: i32) -> Result<Bound<'py, PyAny>> {
        let py = this.py();
        if this.get().is_scalar() {
            // A scalar is restored as `array[()]`, so that it is a scalar again and can be hashed.
            let arguments = (Self(this.get().0.copy(Order::C)?), PyTuple::empty(py));
            return Ok((imported!(py, "operator", "getitem")?, arguments).into_bound_py_any(py)?);
        }
        Ok(hooks::pickle_array(py, this, protocol)?)
    }

    /// The size of the object plus that of its elements in host memory, even if they are shared.
    /// Schedulers such as Dask use it to track memory.
    fn __sizeof__(this: &Bound<'_, Self>) -> PyResult<usize> {
        let object_size = this.get_type().getattr(interned!(this.py(), "__basicsize__"))?;
        let array = &this.get().0;
        let host_bytes = if array.device() == Device::Cpu { array.nbytes() } else { 0 };
        Ok(object_size.extract::<usize>()? + host_bytes)
    }

    /// The same priority as NumPy's arrays have. Dask compares priorities to choose a library.
    #[classattr]
    fn __array_priority__() -> f64 {
        0.0
    }

    #[pyo3(signature = (ufunc, method, /, *inputs, **options))]
    fn __array_ufunc__<'py>(
        &self,
        ufunc: &Bound<'py, PyAny>,
        method: &str,
        inputs: &Bound<'py, PyTuple>,
        options: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = ufunc.py();
        hooks::array_ufunc(py, ufunc, method, inputs, &options.unwrap_or_else(|| PyDict::new(py)))
    }

    #[pyo3(signature = (function, types, args, options, /))]
    fn __array_function__<'py>(
        this: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
        types: &Bound<'py, PyAny>,
        args: &Bound<'py, PyAny>,
        options: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        hooks::array_function(this.py(), this, function, types, args, options)
    }

    /// The module `raddle`, which follows the array API standard.
    #[pyo3(signature = (*, api_version=None))]
    fn __array_namespace__<'py>(
        &self,
        py: Python<'py>,
        api_version: Option<&str>,
    ) -> Result<Bound<'py, PyAny>> {
        const VERSIONS: [&str; 5] = ["2021.12", "2022.12", "2023.12", "2024.12", "2025.12"];
        let version = api_version.unwrap_or(VERSIONS[0]);
        named("__array_namespace__", || {
            let is_known = VERSIONS.contains(&version);
            ensure!(is_known, Value, "{version:?} is not one of {}", VERSIONS.join(", "));
            Ok(hooks::namespace(py)?.clone())
        })
    }
}
