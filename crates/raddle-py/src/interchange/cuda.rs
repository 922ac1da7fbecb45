//! Exports and imports GPU memory through `__cuda_array_interface__`, version 3.

use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use raddle::{Array, Blank, DType, Device, ensure};

use super::streams::{PER_THREAD_STREAM, our_stream};
use super::strides::c_order_strides;
use crate::arguments::{self, dtype_object, parse_dtype};
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::keep_alive::KeepAlive;
use crate::interpreter::object_cache::interned;

/// Returns the interface's dict for an array. Raises AttributeError if the array has none.
pub fn export<'py>(py: Python<'py>, owner: &PyArray) -> Result<Bound<'py, PyDict>> {
    let (array, interface) = (&owner.0, PyDict::new(py));
    if !matches!(array.device(), Device::Cuda(_)) || array.dtype() == DType::BFloat16 {
        let message = format!(
            "an array of {} on {} has no __cuda_array_interface__",
            array.dtype(),
            array.device()
        );
        return Err(PyAttributeError::new_err(message).into());
    }
    // The interface never signals that the consumer is done, so the export's guard is not kept.
    // The consumer keeps the array itself alive instead.
    array.lend(false)?;
    let address = if array.size() == 0 { 0 } else { array.device_address()?.0 };
    let strides =
        (!array.is_c_contiguous()).then(|| PyTuple::new(py, array.strides())).transpose()?;
    interface.set_item("version", 3)?;
    interface.set_item("shape", PyTuple::new(py, array.shape())?)?;
    interface.set_item("strides", strides)?;
    interface.set_item("typestr", dtype_object(py, array.dtype())?.getattr("str")?)?;
    // A scalar is reported as writeable, because PyTorch refuses read-only memory.
    interface.set_item("data", (address, !array.is_writeable() && !owner.is_scalar()))?;
    interface.set_item("stream", our_stream(array.device()))?;
    Ok(interface)
}

/// Returns an array that shares the object's memory, or `None` if the object lacks the interface.
pub fn import(object: &Bound<'_, PyAny>) -> Result<Option<Array>> {
    let Some(interface) = object.getattr_opt(interned!(object.py(), "__cuda_array_interface__"))?
    else {
        return Ok(None);
    };
    let optional = |key: &str| {
        interface.invoke_method("get", (key,)).map(|value| (!value.is_none()).then_some(value))
    };
    let (shape, (dtype, is_swapped)) = (
        arguments::shape(&interface.get_item("shape")?)?,
        parse_dtype(&interface.get_item("typestr")?)?,
    );
    ensure!(
        !is_swapped && optional("mask")?.is_none(),
        Type,
        "a CUDA array that is big-endian or has a mask cannot be shared"
    );
    let (address, is_read_only): (usize, bool) = interface.get_item("data")?.extract()?;
    let stream: Option<usize> = optional("stream")?.map(|stream| stream.extract()).transpose()?;
    ensure!(
        stream != Some(0),
        Value,
        "__cuda_array_interface__ has the ambiguous stream 0; it must be 1, 2 or a handle"
    );
    if shape.contains(&0) {
        return Ok(Some(
            Blank::new(&shape, dtype).device(device_of_empty(object, address)?).empty()?,
        ));
    }
    let strides = match optional("strides")? {
        Some(strides) => arguments::integers(&strides)?,
        None => c_order_strides(&shape, dtype),
    };
    let device = raddle::cuda::device_of_address(address)?;
    let other_stream = stream.filter(|&stream| stream != our_stream(device));
    if let Some(stream) = other_stream {
        // SAFETY: the protocol requires the producer to name a valid stream.
        unsafe { raddle::cuda::wait_for_stream(device, stream)? };
    }
    // SAFETY: the protocol guarantees the memory while `object` lives, and the array keeps it alive.
    let array = unsafe {
        Array::from_device_memory(
            device,
            address,
            dtype,
            (&shape, &strides),
            !is_read_only,
            Box::new(KeepAlive::new(object)),
        )?
    };
    if other_stream.is_some_and(|stream| stream > PER_THREAD_STREAM) {
        array.wait_when_dropped()?;
    }
    Ok(Some(array))
}

/// Chooses the GPU for an empty array. The interface names no device, and an empty array's address
/// is usually 0. So this tries, in order: the address, the object's `device` attribute, the thread's
/// current CUDA context, raddle's default device, and `cuda:0`.
fn device_of_empty(object: &Bound<'_, PyAny>, address: usize) -> Result<Device> {
    let is_cuda = |device: &Device| matches!(device, Device::Cuda(_));
    let located = (address != 0).then(|| raddle::cuda::device_of_address(address).ok()).flatten();
    let attribute = object.getattr_opt(interned!(object.py(), "device"))?;
    let named = attribute.and_then(|device| device.to_string().parse().ok()).filter(is_cuda);
    Ok(match located.or(named) {
        Some(device) => device,
        None => (raddle::cuda::current_device()?)
            .or(raddle::default_device().ok().filter(is_cuda))
            .unwrap_or(Device::Cuda(0)),
    })
}
