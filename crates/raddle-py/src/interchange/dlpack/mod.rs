//! DLPack, the protocol by which array libraries share memory. This file has the C structs and
//! codes of DLPack 1.x, and of the unversioned form that came before it.

mod export;
mod import;

use std::ffi::{CStr, c_void};

pub use export::export;
pub use import::{Copying, import};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use raddle::{DType, Device, Kind};

use crate::interpreter::exceptions::Failure;

const VERSION: [u32; 2] = [1, 1];
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

// DLPack's device types.
const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const OPENCL: i32 = 4;
const CUDA_MANAGED: i32 = 13;

#[repr(C)]
struct DlTensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// The strides in elements, or null for C order.
    strides: *const i64,
    byte_offset: u64,
}

/// DLPack's `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: DlTensor,
}

/// DLPack's `DLManagedTensor`, from before version 1.0.
#[repr(C)]
struct Legacy {
    tensor: DlTensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// A tensor with a deleter, in either of the two forms: [`Versioned`] or [`Legacy`].
trait ManagedTensor: Sized + 'static {
    /// The capsule's name before and after a consumer takes the tensor.
    const NAMES: [&CStr; 2];
    /// The name of the capsule in which raddle keeps a tensor that it has imported.
    const OWNER: &CStr;

    fn new(tensor: DlTensor, flags: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
    /// Returns the tensor and its flags, or `None` for an unknown major version of DLPack.
    fn contents(&self) -> Option<(&DlTensor, u64)>;
}

impl ManagedTensor for Versioned {
    const NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];
    const OWNER: &CStr = c"raddle_dltensor_versioned";

    fn new(tensor: DlTensor, flags: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self {
            version: VERSION,
            context: std::ptr::null_mut(),
            deleter: Some(deleter),
            flags,
            tensor,
        }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn contents(&self) -> Option<(&DlTensor, u64)> {
        (self.version[0] == VERSION[0]).then_some((&self.tensor, self.flags))
    }
}

impl ManagedTensor for Legacy {
    const NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];
    const OWNER: &CStr = c"raddle_dltensor";

    fn new(tensor: DlTensor, _: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self { tensor, context: std::ptr::null_mut(), deleter: Some(deleter) }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    /// The legacy form has no flags. Like NumPy, raddle treats such a tensor as read-only.
    fn contents(&self) -> Option<(&DlTensor, u64)> {
        Some((&self.tensor, READ_ONLY))
    }
}

fn type_code(dtype: DType) -> u8 {
    match dtype.kind() {
        Kind::Signed => 0,
        Kind::Unsigned => 1,
        Kind::Float if dtype == DType::BFloat16 => 4,
        Kind::Float => 2,
        Kind::Complex => 5,
        Kind::Bool => 6,
    }
}

/// Returns DLPack's device type and device number.
pub fn device_code(device: Device) -> [i32; 2] {
    match device {
        Device::Cuda(number) => [CUDA, number as i32],
        Device::OpenCl(number) => [OPENCL, number as i32],
        _ => [CPU, 0],
    }
}

fn buffer_error(message: String) -> Failure {
    PyBufferError::new_err(message).into()
}

/// Wraps a tensor in a capsule. Destroying the capsule calls the tensor's deleter, unless a consumer
/// has taken the tensor by renaming the capsule.
///
/// # Safety
/// The tensor must be live, and nothing else may own it.
unsafe fn capsule<'py, M: ManagedTensor>(
    py: Python<'py>,
    managed: *mut M,
    name: &'static CStr,
) -> PyResult<Bound<'py, PyAny>> {
    /// # Safety
    /// `capsule` must have been made by the enclosing function, and Python must be destroying it.
    unsafe extern "C" fn release<M: ManagedTensor>(capsule: *mut ffi::PyObject) {
        for name in [M::NAMES[0], M::OWNER] {
            // SAFETY: a capsule that has either of these names still owns a live `M`.
            unsafe {
                if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0 {
                    let managed = ffi::PyCapsule_GetPointer(capsule, name.as_ptr()).cast::<M>();
                    (*managed).deleter().inspect(|deleter| deleter(managed));
                }
            }
        }
    }
    // SAFETY: the name is static, and `PyCapsule_New` returns a new reference or null.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(managed.cast(), name.as_ptr(), Some(release::<M>)),
        )
    }
}
