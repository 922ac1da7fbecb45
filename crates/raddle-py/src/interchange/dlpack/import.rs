//! Borrows other libraries' arrays.

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use raddle::{Array, DType, Device, MAX_AXES, Tuple, ensure, error};

use super::{CPU, CUDA, CUDA_HOST, CUDA_MANAGED, IS_COPIED, OUR_STREAM, READ_ONLY, VERSION};
use super::{Legacy, Managed, Tensor, Versioned, capsule, refusal, type_code};
use crate::arguments::{Argument, packed_strides};
use crate::array::PyArray;
use crate::device;
use crate::functions::creation;
use crate::interchange::numpy::is_ndarray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::invoke::Invoke;
use crate::interpreter::keep_alive::KeepAlive;
use crate::interpreter::object_cache::{imported, interned};

/// Where a capsule came from.
#[derive(Clone, Copy)]
struct Source<'a, 'py> {
    object: &'a Bound<'py, PyAny>,
    /// Whether `object` is a copy of what the user passed.
    is_copy: bool,
    /// Whether the user asked for a device that takes a copy.
    wants_copy: bool,
}

/// PyTorch exports a tensor that has no memory, such as a lazy zero or a `torch.func` wrapper, at
/// its offset from address 0.
fn has_null_storage(object: &Bound<'_, PyAny>, first: usize, dtype: DType) -> PyResult<bool> {
    // No offset is as large as most addresses, which spares those the call.
    const LARGEST_OFFSET: usize = 1 << 44;
    if first > LARGEST_OFFSET {
        return Ok(false);
    }
    let Some(offset) = object.getattr_opt(interned!(object.py(), "storage_offset"))? else {
        return Ok(false);
    };
    offset.invoke(())?.eq(first / dtype.size())
}

/// The array in a capsule of this form, which it takes over.
fn consume<M: Managed>(
    offered: &Bound<'_, PyAny>,
    source: Source<'_, '_>,
) -> Result<Option<Array>> {
    // SAFETY: only a capsule of this name is read; renaming it passes its tensor to our own.
    let (managed, owner) = unsafe {
        if ffi::PyCapsule_IsValid(offered.as_ptr(), M::NAMES[0].as_ptr()) == 0 {
            return Ok(None);
        }
        let managed = ffi::PyCapsule_GetPointer(offered.as_ptr(), M::NAMES[0].as_ptr()).cast::<M>();
        ffi::PyCapsule_SetName(offered.as_ptr(), M::NAMES[1].as_ptr());
        // A capsule runs the producer's deleter with the GIL, whichever thread drops the array.
        (&*managed, capsule(offered.py(), managed, M::OWNER)?)
    };
    let (tensor, flags) = managed
        .contents()
        .ok_or_else(|| refusal("the tensor has a DLPack version after 1.x".into()))?;
    let &Tensor { code, bits, lanes, ndim, .. } = tensor;
    let dtype = DType::ALL
        .into_iter()
        .find(|&dtype| (type_code(dtype), 8 * dtype.size(), 1) == (code, bits.into(), lanes));
    let dtype = dtype.ok_or_else(|| {
        refusal(format!("DLPack type {code} of {lanes} x {bits} bits is not supported"))
    })?;
    let device = match tensor.device {
        [CPU | CUDA_HOST, _] => Device::Cpu,
        [CUDA | CUDA_MANAGED, number] => Device::Cuda(number as u32),
        other => {
            return Err(refusal(format!("memory of DLPack device {other:?} cannot be shared")));
        }
    };
    ensure!(
        (0..=MAX_AXES as i32).contains(&ndim),
        Value,
        "the tensor has {ndim} axes; the limit is {MAX_AXES}"
    );
    if tensor.shape.is_null() && ndim > 0 {
        return Err(refusal(format!("the tensor has {ndim} axes, but no shape")));
    }
    // SAFETY: the producer gives a number for each axis.
    let numbers =
        |list: *const i64| (0..ndim as usize).map(move |axis| unsafe { list.add(axis).read() });
    let shape: Vec<usize> = numbers(tensor.shape).map(|len| len as usize).collect();
    let in_bytes = |step: i64| (step as isize).saturating_mul(dtype.size() as isize);
    let strides = match tensor.strides.is_null() {
        true => packed_strides(&shape, dtype),
        false => numbers(tensor.strides).map(in_bytes).collect(),
    };
    let first = tensor.data.expose_provenance().wrapping_add(tensor.byte_offset as usize);
    if !shape.contains(&0)
        && (tensor.data.is_null() || has_null_storage(source.object, first, dtype)?)
    {
        let shape = Tuple(&shape);
        return Err(refusal(format!("the tensor of shape {shape} has no memory of its own")));
    }
    if !first.is_multiple_of(dtype.alignment()) && !shape.contains(&0) {
        return Err(refusal(format!("the tensor at {first:#x} is misaligned for {dtype}")));
    }
    let owner = Box::new(KeepAlive::new(&owner));
    // SAFETY: the producer vouches for its memory until the deleter is called.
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
    let is_copy = source.is_copy || flags & IS_COPIED != 0;
    Ok(Some(if is_copy && !source.wants_copy { array.into_implicit_copy() } else { array }))
}

/// When a producer may hand over a copy.
#[derive(Clone, Copy, PartialEq)]
pub enum Copying {
    Never,
    IfItMust,
    /// Also to bring to the CPU what cannot be shared.
    AcrossDevices,
}

/// The memory of another library's array.
pub fn import(object: &Bound<'_, PyAny>, copying: Copying) -> Result<Array> {
    let (py, options) = (object.py(), PyDict::new(object.py()));
    let method = interned!(py, "__dlpack__");
    // PyTorch can hold a negation back, and DLPack has no word for that.
    let (given, resolve) = (object, object.getattr_opt(interned!(py, "resolve_neg"))?);
    let object = resolve.map_or_else(|| Ok(given.clone()), |resolve| resolve.invoke(()))?;
    if copying == Copying::Never && !object.is(given) {
        return Err(refusal("copy=False, but a lazily negated tensor needs a copy".into()));
    }
    let (kind, number): (i32, i32) =
        object.invoke_method(interned!(py, "__dlpack_device__"), ())?.extract()?;
    let wants_copy =
        copying == Copying::AcrossDevices && !matches!(kind, CPU | CUDA_HOST | CUDA | CUDA_MANAGED);
    match kind {
        CUDA | CUDA_MANAGED => options.set_item("stream", OUR_STREAM)?,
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
    let source = Source { object: &object, is_copy: !object.is(given), wants_copy };
    let array = match consume::<Versioned>(&offered, source)? {
        None => consume::<Legacy>(&offered, source)?,
        array => array,
    };
    Ok(array
        .ok_or_else(|| error!(Type, "__dlpack__ gave {offered}, not an unused DLPack capsule"))?)
}

/// Runs `export` with a PyTorch tensor's GPU as the current one, as PyTorch refuses it otherwise.
fn on_its_own_gpu<'py>(
    object: &Bound<'py, PyAny>,
    number: i32,
    export: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    let torch = imported!(py, "sys", "modules")?
        .invoke_method(interned!(py, "get"), (interned!(py, "torch"),))?;
    if torch.is_none() || !object.is_instance(&torch.getattr(interned!(py, "Tensor"))?)? {
        return export();
    }
    let guard =
        torch.getattr(interned!(py, "cuda"))?.invoke_method(interned!(py, "device"), (number,))?;
    guard.invoke_method(interned!(py, "__enter__"), ())?;
    let capsule = export();
    guard.invoke_method(interned!(py, "__exit__"), (py.None(), py.None(), py.None()))?;
    capsule
}

/// An array over the memory of any object that has `__dlpack__`, on that object's device.
///
/// `copy=True` always copies, and `copy=False` raises rather than copy to another `device`.
#[pyfunction]
#[pyo3(signature = (x, /, *, device=None, copy=None))]
pub fn from_dlpack<'py>(
    x: &Bound<'py, PyAny>,
    device: Argument<'_, '_>,
    copy: Option<bool>,
) -> Result<Bound<'py, PyArray>> {
    named("from_dlpack", || {
        if is_ndarray(x)? {
            imported!(x.py(), "raddle._foreign", "unmasked")?.invoke((x,))?;
        }
        let shared = match x.cast_exact::<PyArray>() {
            Ok(own) => own.get().0.clone(),
            Err(_) if copy == Some(false) => import(x, Copying::Never)?,
            Err(_) if device::parse_optional(device)?.is_some() => {
                import(x, Copying::AcrossDevices)?
            }
            Err(_) => import(x, Copying::IfItMust)?,
        };
        creation::convert(Bound::new(x.py(), PyArray(shared))?.as_any(), None, device, copy, None)
    })
}
