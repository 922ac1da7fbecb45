//! The `Device` class, and the functions that query devices and set the CPU's threads and SIMD
//! level.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};
use raddle::{Device, MAX_THREADS, SimdLevel, error};

use crate::arguments::integer;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::release;
use crate::interpreter::invoke::Invoke;

/// The device that holds an array. It compares equal to its name: `"cpu"`, `"cuda:N"` or
/// `"opencl:N"`.
#[pyclass(name = "Device", module = "raddle", frozen)]
pub struct PyDevice(pub Device);

pub fn parse(object: &Bound<'_, PyAny>) -> Result<Device> {
    match object.cast::<PyDevice>() {
        Ok(device) => Ok(device.get().0),
        Err(_) => Ok(object.extract::<&str>()?.parse()?),
    }
}

pub fn parse_optional(object: Option<&Bound<'_, PyAny>>) -> Result<Option<Device>> {
    object.map(parse).transpose()
}

#[pymethods]
impl PyDevice {
    #[new]
    fn new(name: &Bound<'_, PyAny>) -> Result<Self> {
        named("Device", || parse(name).map(Self))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("Device('{}')", self.0)
    }

    fn __eq__(&self, other: &Bound<'_, PyAny>) -> bool {
        parse(other).is_ok_and(|other| other == self.0)
    }

    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        PyString::new(py, &self.__str__()).hash()
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.__str__(),)
    }
}

/// Lists the usable devices. This starts the GPU drivers, so a child that is forked later cannot
/// use a GPU.
#[pyfunction]
pub fn devices() -> Vec<PyDevice> {
    raddle::devices().into_iter().map(PyDevice).collect()
}

/// The device for new arrays when no `device` is given.
#[pyfunction]
pub fn _default_device() -> Result<PyDevice> {
    Ok(PyDevice(raddle::default_device()?))
}

#[pyfunction]
pub fn _has_float64(device: &Bound<'_, PyAny>) -> Result<bool> {
    Ok(raddle::has_float64(parse(device)?)?)
}

/// A GPU's name and limits, as a dict.
#[pyfunction]
pub fn _profile<'py>(device: &Bound<'py, PyAny>) -> Result<Bound<'py, PyDict>> {
    let gpu = raddle::gpu::properties(parse(device)?)?;
    let numbers = [
        ("platform", gpu.platform),
        ("processors", gpu.processors),
        ("shared_memory", gpu.shared_memory),
        ("most_shared_memory", gpu.most_shared_memory),
        ("memory", gpu.memory),
        ("free_memory", gpu.free_memory),
        ("largest_block", gpu.largest_block),
        ("largest_group", gpu.largest_group),
    ];
    let properties = numbers.into_py_dict(device.py())?;
    properties.set_item("name", gpu.name)?;
    properties.set_item("toolchain", gpu.toolchain)?;
    Ok(properties)
}

/// A line of text for each usable GPU, and one with the reason for each unusable GPU or driver.
#[pyfunction]
pub fn _search_gpus() -> Vec<String> {
    let line = |found: raddle::Result<(Device, String)>| {
        found.map_or_else(
            |why| format!("not usable: {why}"),
            |(device, name)| format!("{device} is {name}"),
        )
    };
    raddle::search_gpus().into_iter().map(line).collect()
}

/// The definitions, source and name of each built-in kernel that has run on a GPU.
#[pyfunction]
pub fn _built_kernels() -> Vec<(String, String, &'static str)> {
    raddle::gpu::loaded_kernels()
}

/// Compiles a kernel from `_built_kernels` for an NVIDIA compute capability. Returns the machine
/// code and the compiler's log.
#[pyfunction]
pub fn _compile_for_cuda(
    py: Python<'_>,
    definitions: &str,
    source: &str,
    name: &str,
    capability: i32,
) -> Result<(Vec<u8>, String)> {
    let build = release(py, || raddle::cuda::compile(definitions, source, name, capability))?;
    Ok((build.cubin, build.log))
}

/// Waits until every device has finished its queued work.
#[pyfunction]
pub fn synchronize(py: Python<'_>) -> Result<()> {
    named("synchronize", || Ok(release(py, raddle::synchronize)?))
}

/// Releases the freed memory that raddle's allocators keep for reuse, and the plans of gradients.
#[pyfunction]
pub fn empty_cache(py: Python<'_>) -> PyResult<()> {
    crate::hooks::drop_gradient_plans(py)?;
    release(py, raddle::empty_cache);
    Ok(())
}

/// The most threads that one call uses, including the calling thread.
#[pyfunction]
pub fn get_num_threads() -> usize {
    raddle::num_threads()
}

/// Sets the most threads that one call uses. Results do not depend on it, except under
/// ``ordered=False`` and for the sign and payload of a NaN.
#[pyfunction]
pub fn set_num_threads(n: &Bound<'_, PyAny>) -> Result<()> {
    named("set_num_threads", || {
        let threads = usize::try_from(integer(n)?)
            .map_err(|_| error!(Value, "{n} is not a thread count from 1 to {MAX_THREADS}"))?;
        Ok(raddle::set_num_threads(threads)?)
    })
}

/// The SIMD levels that this machine supports, from the narrowest to the widest.
#[pyfunction]
pub fn simd_levels() -> Vec<&'static str> {
    SimdLevel::available().map(SimdLevel::name).collect()
}

/// The SIMD level in use.
#[pyfunction]
pub fn get_simd_level() -> &'static str {
    raddle::simd_level().name()
}

/// Uses the widest SIMD level up to `cap` that this machine has. Results do not depend on it.
#[pyfunction]
pub fn set_simd_level(cap: &str) -> Result<()> {
    named("set_simd_level", || {
        raddle::set_simd_level(cap.parse()?);
        Ok(())
    })
}

/// Whether the `avx512` level also uses the extensions of Ice Lake.
#[pyfunction]
pub fn _has_avx512_extensions() -> bool {
    raddle::has_avx512_extensions()
}

/// Lets tests run the `avx512` level as Skylake would.
#[pyfunction]
pub fn _allow_avx512_extensions(allowed: bool) {
    raddle::allow_avx512_extensions(allowed);
}

/// Calls `function` on one thread. Returns, for each parallel region, `time.thread_time()` at its
/// start and after each task.
#[pyfunction]
pub fn _record_tasks(function: &Bound<'_, PyAny>) -> Result<Vec<Vec<f64>>> {
    let (result, regions) = raddle::record_tasks(|| function.invoke(()));
    result?;
    Ok(regions)
}

/// For tests: forces the CPU's gathers and scatters down a route, or with None stops doing so.
/// Returns how many calls have taken the route that was forced until now.
#[pyfunction]
pub fn _force_route(name: Option<&str>) -> Result<usize> {
    named("_force_route", || Ok(raddle::force_route(name)?))
}
