//! Exports raddle's arrays as DLPack capsules.

use pyo3::ffi;
use pyo3::prelude::*;
use raddle::{Array, Device, Loan, Order, ensure};

use super::{CPU, DlTensor, IS_COPIED, Legacy, ManagedTensor, READ_ONLY, Versioned};
use super::{buffer_error, capsule, device_code, type_code};
use crate::array::PyArray;
use crate::interchange::streams::{LEGACY_STREAM, our_stream};
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

fn to_capsule<'py, M: ManagedTensor>(
    py: Python<'py>,
    array: &Array,
    loan: Loan,
    flags: u64,
) -> Result<Bound<'py, PyAny>> {
    #[repr(C)]
    struct Export<M> {
        managed: M,
        axes: Vec<i64>,
        loan: Loan,
    }

    /// # Safety
    /// `managed` must be the first field of a boxed `Export<M>`, which is not used again.
    unsafe extern "C" fn delete<M>(managed: *mut M) {
        // SAFETY: DLPack calls a deleter once, with the pointer that the capsule held.
        let export = unsafe { Box::from_raw(managed.cast::<Export<M>>()) };
        // Freeing GPU memory may block, and the blocking hook takes the GIL in order to release it.
        // On a thread that Python does not know, taking the GIL could deadlock, so skip the hook.
        // SAFETY: any thread may call this function, even after the interpreter has exited.
        if unsafe { ffi::PyGILState_GetThisThreadState() }.is_null() {
            raddle::gpu::without_blocking_hook(|| drop(export));
        }
    }

    let dtype = array.dtype();
    let (address, byte_offset) = if array.size() == 0 { (0, 0) } else { array.device_address()? };
    let strides = array.strides().iter().map(|&stride| (stride / dtype.size() as isize) as i64);
    let axes: Vec<i64> = array.shape().iter().map(|&len| len as i64).chain(strides).collect();
    let tensor = DlTensor {
        data: std::ptr::with_exposed_provenance_mut(address),
        device: device_code(array.device()),
        ndim: array.ndim() as i32,
        code: type_code(dtype),
        bits: 8 * dtype.size() as u8,
        lanes: 1,
        shape: axes.as_ptr(),
        strides: axes[array.ndim()..].as_ptr(),
        byte_offset: byte_offset as u64,
    };
    let export = Box::new(Export { managed: M::new(tensor, flags, delete), axes, loan });
    // SAFETY: the box is new, so the capsule is its only owner.
    Ok(unsafe { capsule(py, Box::into_raw(export).cast::<M>(), M::NAMES[0])? })
}

/// Implements `Array.__dlpack__`: returns a capsule with the array's memory, or with a copy.
pub fn export<'py>(
    py: Python<'py>,
    owner: &PyArray,
    stream: Option<isize>,
    max_version: Option<(u32, u32)>,
    dl_device: Option<(i32, i32)>,
    copy: Option<bool>,
) -> Result<Bound<'py, PyAny>> {
    let (own, size) = (owner.0.device(), owner.0.dtype().size());
    let device = match dl_device {
        Some((CPU, _)) => Device::Cpu,
        Some(other) if other != device_code(own).into() => {
            return Err(buffer_error(format!(
                "__dlpack__: an array on {own} cannot go to DLPack device {other:?}"
            )));
        }
        _ => own,
    };
    ensure!(stream.is_none() || own != Device::Cpu, Value, "__dlpack__: the CPU has no streams");
    let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
    let mut axes = owner.0.shape().iter().zip(owner.0.strides());
    let has_whole_strides =
        axes.all(|(&len, stride)| len <= 1 || stride.unsigned_abs().is_multiple_of(size));
    // A scalar is exported as a copy: it must not change, and consumers may ignore the read-only flag.
    let copy = if owner.is_scalar() { copy.or(Some(true)) } else { copy };
    let is_copied = copy == Some(true) || device != own || !has_whole_strides;
    if is_copied && copy == Some(false) {
        return Err(buffer_error(
            "__dlpack__: copy=False, but that device or these strides need a copy".into(),
        ));
    }
    if !is_copied && !is_versioned && !owner.0.is_writeable() {
        return Err(buffer_error(
            "__dlpack__: a read-only array needs max_version=(1, 0) or later".into(),
        ));
    }
    let array = match is_copied {
        true if device == own => compute(py, owner.0.size(), || owner.0.copy(Order::Keep))?,
        _ => compute(py, owner.0.size(), || owner.0.to_device(device))?,
    };
    let is_cuda = matches!(device, Device::Cuda(_));
    let stream = stream.unwrap_or(LEGACY_STREAM as isize);
    let loan = array.lend(is_cuda && stream != LEGACY_STREAM as isize)?;
    // With -1, the consumer asks for no synchronization.
    if !is_cuda || stream != -1 && stream != our_stream(device) as isize {
        array.synchronize()?;
    }
    let flags =
        if array.is_writeable() { 0 } else { READ_ONLY } | if is_copied { IS_COPIED } else { 0 };
    if is_versioned {
        to_capsule::<Versioned>(py, &array, loan, flags)
    } else {
        to_capsule::<Legacy>(py, &array, loan, flags)
    }
}
