//! Imports other libraries' arrays from DLPack capsules.

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use raddle::{Array, DType, Device, MAX_AXES, Tuple, ensure, error};

use super::{CPU, CUDA, CUDA_HOST, CUDA_MANAGED, IS_COPIED, READ_ONLY, VERSION};
use super::{DlTensor, Legacy, ManagedTensor, Versioned, buffer_error, capsule, type_code};
use crate::interchange::streams::{library_of, may_use_side_stream, our_stream};
use crate::interchange::strides::c_order_strides;
use crate::interpreter::exceptions::Result;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::keep_alive::KeepAlive;
use crate::interpreter::object_cache::interned;

/// The object that produced a capsule.
#[derive(Clone, Copy)]
struct Producer<'a, 'py> {
    object: &'a Bound<'py, PyAny>,
    /// Whether `object` is a copy of what the user passed.
    is_copy: bool,
    /// Whether the user named a device, and the tensor can only get there as a copy.
    wants_copy: bool,
}

/// Returns whether `object` is a PyTorch tensor without memory, such as a lazy zero or a
/// `torch.func` wrapper. PyTorch exports such a tensor with its storage offset as the address `first`.
fn has_null_storage(object: &Bound<'_, PyAny>, first: usize, dtype: DType) -> PyResult<bool> {
    // Most real addresses are larger than any storage offset, so they skip the Python call below.
    const LARGEST_OFFSET: usize = 1 << 44;
    if first > LARGEST_OFFSET {
        return Ok(false);
    }
    let Some(offset) = object.getattr_opt(interned!(object.py(), "storage_offset"))? else {
        return Ok(false);
    };
    offset.invoke(())?.eq(first / dtype.size())
}

/// Takes ownership of the tensor in a capsule, and returns it as an array. Returns `None` if the
/// capsule does not hold an `M`.
fn consume<M: ManagedTensor>(
    offered: &Bound<'_, PyAny>,
    producer: Producer<'_, '_>,
) -> Result<Option<Array>> {
    // SAFETY: the capsule's name is checked first, and guarantees that it holds an `M`. Renaming
    // the capsule ends its ownership, so the new capsule is the tensor's only owner.
    let (managed, owner) = unsafe {
        if ffi::PyCapsule_IsValid(offered.as_ptr(), M::NAMES[0].as_ptr()) == 0 {
            return Ok(None);
        }
        let managed = ffi::PyCapsule_GetPointer(offered.as_ptr(), M::NAMES[0].as_ptr()).cast::<M>();
        ffi::PyCapsule_SetName(offered.as_ptr(), M::NAMES[1].as_ptr());
        // Owning the tensor through a capsule makes the producer's deleter run with the GIL,
        // whichever thread drops the array.
        (&*managed, capsule(offered.py(), managed, M::OWNER)?)
    };
    let (tensor, flags) = managed
        .contents()
        .ok_or_else(|| buffer_error("the tensor has a DLPack version after 1.x".into()))?;
    let &DlTensor { code, bits, lanes, ndim, .. } = tensor;
    let dtype = DType::ALL
        .into_iter()
        .find(|&dtype| (type_code(dtype), 8 * dtype.size(), 1) == (code, bits.into(), lanes));
    let dtype = dtype.ok_or_else(|| {
        buffer_error(format!("DLPack type {code} of {lanes} x {bits} bits is not supported"))
    })?;
    let device = match tensor.device {
        [CPU | CUDA_HOST, _] => Device::Cpu,
        [CUDA | CUDA_MANAGED, number] => Device::Cuda(number as u32),
        other => {
            return Err(buffer_error(format!(
                "memory of DLPack device {other:?} cannot be shared"
            )));
        }
    };
    ensure!(
        (0..=MAX_AXES as i32).contains(&ndim),
        Value,
        "the tensor has {ndim} axes; the limit is {MAX_AXES}"
    );
    if tensor.shape.is_null() && ndim > 0 {
        return Err(buffer_error(format!("the tensor has {ndim} axes, but no shape")));
    }
    // SAFETY: DLPack requires `shape`, and `strides` unless null, to have `ndim` entries.
    let numbers =
        |list: *const i64| (0..ndim as usize).map(move |axis| unsafe { list.add(axis).read() });
    let shape: Vec<usize> = numbers(tensor.shape).map(|len| len as usize).collect();
    let in_bytes = |step: i64| (step as isize).saturating_mul(dtype.size() as isize);
    let strides = match tensor.strides.is_null() {
        true => c_order_strides(&shape, dtype),
        false => numbers(tensor.strides).map(in_bytes).collect(),
    };
    let first = tensor.data.expose_provenance().wrapping_add(tensor.byte_offset as usize);
    if !shape.contains(&0)
        && (tensor.data.is_null() || has_null_storage(producer.object, first, dtype)?)
    {
        let shape = Tuple(&shape);
        return Err(buffer_error(format!("the tensor of shape {shape} has no memory of its own")));
    }
    if !first.is_multiple_of(dtype.alignment()) && !shape.contains(&0) {
        return Err(buffer_error(format!("the tensor at {first:#x} is misaligned for {dtype}")));
    }
    let owner = Box::new(KeepAlive::new(&owner));
    // SAFETY: DLPack guarantees the memory until the deleter runs, which `owner` delays.
    let array = unsafe {
        Array::from_device_memory(
            device,
            first,
            dtype,
            (&shape, &strides),
            flags & READ_ONLY == 0,
            owner,
        )?
    };
    let is_copy = producer.is_copy || flags & IS_COPIED != 0;
    Ok(Some(if is_copy && !producer.wants_copy { array.into_implicit_copy() } else { array }))
}

/// When the producer may export a copy instead of its own memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Copying {
    Never,
    IfNeeded,
    /// If needed, and also to bring a tensor to the CPU from a device that raddle cannot share.
    AcrossDevices,
}

/// Imports an object that has `__dlpack__`.
pub fn import(object: &Bound<'_, PyAny>, copying: Copying) -> Result<Array> {
    let (py, options) = (object.py(), PyDict::new(object.py()));
    let method = interned!(py, "__dlpack__");
    // PyTorch can negate a tensor lazily, which DLPack cannot express, so apply the negation first.
    let (given, resolve) = (object, object.getattr_opt(interned!(py, "resolve_neg"))?);
    let object = resolve.map_or_else(|| Ok(given.clone()), |resolve| resolve.invoke(()))?;
    if copying == Copying::Never && !object.is(given) {
        return Err(buffer_error("copy=False, but a lazily negated tensor needs a copy".into()));
    }
    let (kind, number): (i32, i32) =
        object.invoke_method(interned!(py, "__dlpack_device__"), ())?.extract()?;
    let wants_copy =
        copying == Copying::AcrossDevices && !matches!(kind, CPU | CUDA_HOST | CUDA | CUDA_MANAGED);
    match kind {
        CUDA | CUDA_MANAGED => {
            options.set_item("stream", our_stream(Device::Cuda(number as u32)))?
        }
        _ if wants_copy => options.set_item("dl_device", (CPU, 0))?,
        _ => {}
    }
    let newer = options.copy()?;
    newer.set_item("max_version", <(u32, u32)>::from(VERSION))?;
    if copying == Copying::Never {
        newer.set_item("copy", false)?;
    }
    let offer = || match object.getattr(method)?.invoke_with((), Some(&newer)) {
        Err(failure) if failure.is_instance_of::<PyTypeError>(py) => {
            object.getattr(method)?.invoke_with((), Some(&options))
        }
        other => other,
    };
    let offered = if kind == CUDA { on_its_own_gpu(&object, number, offer)? } else { offer()? };
    let producer = Producer { object: &object, is_copy: !object.is(given), wants_copy };
    let array = match consume::<Versioned>(&offered, producer)? {
        None => consume::<Legacy>(&offered, producer)?,
        array => array,
    };
    let array = array
        .ok_or_else(|| error!(Type, "__dlpack__ gave {offered}, not an unused DLPack capsule"))?;
    if let Device::Cuda(number) = array.device()
        && may_use_side_stream(&object, number)?
    {
        array.wait_when_dropped()?;
    }
    Ok(array)
}

/// Runs `export`. If `object` is a PyTorch tensor, its GPU is made the current device meanwhile,
/// because PyTorch refuses to export from any other device.
fn on_its_own_gpu<'py>(
    object: &Bound<'py, PyAny>,
    number: i32,
    export: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    let Some(torch) = library_of(object, "torch", "Tensor")? else { return export() };
    let guard =
        torch.getattr(interned!(py, "cuda"))?.invoke_method(interned!(py, "device"), (number,))?;
    guard.invoke_method(interned!(py, "__enter__"), ())?;
    let capsule = export();
    guard.invoke_method(interned!(py, "__exit__"), (py.None(), py.None(), py.None()))?;
    capsule
}
