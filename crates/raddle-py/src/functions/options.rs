//! The way to Python for the options that it implements, such as `where=`. A call without such an
//! option never leaves the extension.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{BoundObject, IntoPyObject};

use crate::hooks;
use crate::interpreter::exceptions::Result;

/// Passes the arguments of the function `name` to its Python version.
#[cold]
pub fn with_options<'py>(
    py: Python<'py>,
    name: &str,
    arguments: impl IntoPyObject<'py, Target = PyTuple>,
) -> Result<Bound<'py, PyAny>> {
    let arguments = arguments.into_pyobject(py).map_err(Into::<PyErr>::into)?.into_bound();
    Ok(hooks::with_options(py, name, arguments)?)
}
