//! Lends our arrays to other libraries.

use pyo3::ffi;
use pyo3::prelude::*;
use raddle::{Array, Device, Loan, Order, ensure};

use super::{CPU, IS_COPIED, Legacy, Managed, OUR_STREAM, READ_ONLY, Tensor, Versioned};
use super::{capsule, device_code, refusal, type_code};
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

fn export<'py, M: Managed>(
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
        // A thread that Python does not know has no GIL to release, and could deadlock taking it.
        // SAFETY: any thread may ask, even after the interpreter has gone.
        if unsafe { ffi::PyGILState_GetThisThreadState() }.is_null() {
            raddle::gpu::without_blocking_hook(|| drop(export));
        }
    }

    let dtype = array.dtype();
    let (address, byte_offset) = if array.size() == 0 { (0, 0) } else { array.device_address()? };
    let strides = array.strides().iter().map(|&stride| (stride / dtype.size() as isize) as i64);
    let axes: Vec<i64> = array.shape().iter().map(|&len| len as i64).chain(strides).collect();
    let tensor = Tensor {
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
    // SAFETY: the box is new.
    Ok(unsafe { capsule(py, Box::into_raw(export).cast::<M>(), M::NAMES[0])? })
}

#[pymethods]
impl PyArray {
    /// The DLPack type and number of its device.
    fn __dlpack_device__(&self) -> (i32, i32) {
        device_code(self.0.device()).into()
    }

    /// A DLPack capsule of its memory, or of a copy.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        let (own, size) = (self.0.device(), self.0.dtype().size());
        let device = match dl_device {
            Some((CPU, _)) => Device::Cpu,
            Some(other) if other != device_code(own).into() => {
                return Err(refusal(format!(
                    "__dlpack__: an array on {own} cannot go to DLPack device {other:?}"
                )));
            }
            _ => own,
        };
        ensure!(
            stream.is_none() || own != Device::Cpu,
            Value,
            "__dlpack__: the CPU has no streams"
        );
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        let mut axes = self.0.shape().iter().zip(self.0.strides());
        let is_regular =
            axes.all(|(&len, stride)| len <= 1 || stride.unsigned_abs().is_multiple_of(size));
        // A scalar must not change, and consumers may ignore the read-only flag.
        let copy = if self.is_scalar() { copy.or(Some(true)) } else { copy };
        let is_copied = copy == Some(true) || device != own || !is_regular;
        if is_copied && copy == Some(false) {
            return Err(refusal(
                "__dlpack__: copy=False, but that device or these strides need a copy".into(),
            ));
        }
        if !is_copied && !is_versioned && !self.0.is_writeable() {
            return Err(refusal(
                "__dlpack__: a read-only array needs max_version=(1, 0) or later".into(),
            ));
        }
        let array = match is_copied {
            true if device == own => compute(py, self.0.size(), || self.0.copy(Order::Keep))?,
            _ => compute(py, self.0.size(), || self.0.to_device(device))?,
        };
        let is_cuda = matches!(device, Device::Cuda(_));
        let loan = array.lend(is_cuda && stream.is_some_and(|stream| stream != OUR_STREAM))?;
        if !is_cuda || !matches!(stream, None | Some(-1 | OUR_STREAM)) {
            array.synchronize()?;
        }
        let flags = if array.is_writeable() { 0 } else { READ_ONLY }
            | if is_copied { IS_COPIED } else { 0 };
        if is_versioned {
            export::<Versioned>(py, &array, loan, flags)
        } else {
            export::<Legacy>(py, &array, loan, flags)
        }
    }
}
