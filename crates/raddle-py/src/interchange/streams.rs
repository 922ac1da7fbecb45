//! Other libraries' CUDA streams: running a call on one, and finding the one that an array's owner
//! is using.

use std::cell::Cell;
use std::rc::Rc;

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::cuda::{Allocator, on_stream, scope_stream};
use raddle::{Device, ensure, error};

use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::reacquire;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::keep_alive::KeepAlive;
use crate::interpreter::object_cache::{imported, interned};

/// The number that DLPack and `__cuda_array_interface__` give CUDA's legacy default stream.
pub const LEGACY_STREAM: usize = 1;
/// Their number for a thread's default stream, which is in order with the legacy one.
pub const PER_THREAD_STREAM: usize = 2;

/// The number that those protocols give the stream of this thread's work on a GPU.
pub fn our_stream(device: Device) -> usize {
    scope_stream(device).unwrap_or(0).max(LEGACY_STREAM)
}

/// Returns the module `name` if it has been imported and `object` is an instance of its `class`.
pub fn library_of<'py>(
    object: &Bound<'py, PyAny>,
    name: &str,
    class: &str,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = object.py();
    let module = imported!(py, "sys", "modules")?.invoke_method(interned!(py, "get"), (name,))?;
    Ok((!module.is_none() && object.is_instance(&module.getattr(class)?)?).then_some(module))
}

/// Whether the library of `object` may be using neither raddle's stream nor a default one. DLPack
/// does not tell a consumer the producer's stream, so only PyTorch and CuPy can be asked.
pub fn may_use_side_stream(object: &Bound<'_, PyAny>, number: u32) -> PyResult<bool> {
    let stream: usize = if let Some(torch) = library_of(object, "torch", "Tensor")? {
        let current = torch.getattr("cuda")?.invoke_method("current_stream", (number,))?;
        current.getattr("cuda_stream")?.extract()?
    } else if let Some(cupy) = library_of(object, "cupy", "ndarray")? {
        cupy.getattr("cuda")?.invoke_method("get_current_stream", ())?.getattr("ptr")?.extract()?
    } else {
        // A caller that chose the stream keeps its operands in order with that stream.
        return Ok(scope_stream(Device::Cuda(number)).is_none());
    };
    Ok(stream > PER_THREAD_STREAM && stream != our_stream(Device::Cuda(number)))
}

/// Adapts a Python function to an [`Allocator`]. An exception from it is stored in `raised`, and
/// travels through raddle as a `Memory` error.
fn python_allocator(allocate: Py<PyAny>, raised: Rc<Cell<Option<PyErr>>>) -> Allocator {
    Rc::new(move |bytes| {
        let call = |py: Python<'_>| {
            let (address, owner): (usize, Bound<'_, PyAny>) =
                allocate.bind(py).invoke((bytes,))?.extract()?;
            PyResult::Ok((address, KeepAlive::new(&owner)))
        };
        let outcome = reacquire(|py| call(py).map_err(|exception| raised.set(Some(exception))));
        let Some(Ok((address, owner))) = outcome else {
            return Err(error!(Memory, "the stream's allocator refused {bytes} bytes"));
        };
        ensure!(
            address != 0 && address.is_multiple_of(256),
            Value,
            "the stream's allocator gave the address {address:#x}, not a positive multiple of 256"
        );
        Ok((address, Box::new(owner)))
    })
}

/// Returns `function(*arguments)`. During that call, this thread's work on the GPU `cuda:number` goes
/// to `stream`, and its memory comes from `allocate(bytes)`, which returns an address and its owner.
///
/// The stream and the addresses are raw pointers, for which `raddle::cuda::on_stream` has the rules.
#[pyfunction]
#[pyo3(signature = (number, stream, allocate, function, *arguments))]
pub fn _on_stream<'py>(
    number: u32,
    stream: usize,
    allocate: Py<PyAny>,
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
) -> Result<Bound<'py, PyAny>> {
    let raised = Rc::default();
    let allocator = python_allocator(allocate, Rc::clone(&raised));
    // SAFETY: the caller vouches for the raw pointers.
    let outcome = unsafe {
        on_stream(Device::Cuda(number), stream, allocator, || function.invoke(arguments))?
    };
    // A program may catch the allocator's own exception, such as PyTorch's `OutOfMemoryError`.
    Ok(outcome.map_err(|failure| match raised.take() {
        Some(original) if failure.is_instance_of::<PyMemoryError>(function.py()) => original,
        _ => failure,
    })?)
}

/// Whether this thread is inside `_on_stream` for the GPU `cuda:number`.
#[pyfunction]
pub fn _is_on_stream(number: u32) -> bool {
    scope_stream(Device::Cuda(number)).is_some()
}
