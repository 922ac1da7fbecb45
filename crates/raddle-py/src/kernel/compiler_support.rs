//! The services that `raddle._compiler` needs from Rust.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBytes, PyDict};
use raddle::compiled::Program;

use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;

/// Generated C that a GPU's driver has compiled.
#[pyclass(module = "raddle._raddle", frozen)]
pub struct GpuProgram(pub Arc<Program>);

#[pymethods]
impl GpuProgram {
    #[new]
    fn new(
        device: &str,
        source: &str,
        specialized: Option<(String, usize)>,
        uses_groups: bool,
        is_checked: bool,
        dynamic_shared_bytes: usize,
    ) -> Result<Self> {
        Ok(Self(Arc::new(Program::for_gpu(
            device.parse()?,
            source,
            specialized,
            uses_groups,
            is_checked,
            dynamic_shared_bytes,
        )?)))
    }
}

/// The byte offset of each field in the struct that a CPU kernel is called with.
#[pyfunction]
pub fn launch_layout(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    raddle::compiled::launch_layout().into_py_dict(py)
}

/// Returns the machine code that the disk cache holds for `key`. On a miss, calls `build` and stores
/// its result.
#[pyfunction]
pub fn _cached<'py>(key: &str, build: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
    let compile = || PyResult::Ok(build.invoke(())?.cast_into::<PyBytes>()?.as_bytes().to_vec());
    Ok(PyBytes::new(build.py(), &raddle::compiled::cached_cpu_code(key, compile)?))
}
