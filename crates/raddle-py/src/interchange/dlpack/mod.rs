//! The structs of DLPack 1.x, and of the unversioned form before it.

mod export;
mod import;

use std::ffi::{CStr, c_void};

pub use import::{Copying, from_dlpack, import};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use raddle::{DType, Device, Kind};

use crate::interpreter::exceptions::Failure;

const VERSION: [u32; 2] = [1, 1];
const READ_ONLY: u64 = 1;
const IS_COPIED: u64 = 2;

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_HOST: i32 = 3;
const OPENCL: i32 = 4;
const CUDA_MANAGED: i32 = 13;
/// CUDA's default stream, which all our work is on.
const OUR_STREAM: isize = 1;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In elements; null for C order.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

#[repr(C)]
struct Legacy {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// What the two forms have in common.
trait Managed: Sized + 'static {
    /// A capsule's name before and after it is consumed.
    const NAMES: [&CStr; 2];
    /// The name of our own capsule, which owns a consumed tensor.
    const OWNER: &CStr;

    fn new(tensor: Tensor, flags: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
    /// The tensor and its flags, if its version can be read.
    fn contents(&self) -> Option<(&Tensor, u64)>;
}

impl Managed for Versioned {
    const NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];
    const OWNER: &CStr = c"raddle_dltensor_versioned";

    fn new(tensor: Tensor, flags: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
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

    fn contents(&self) -> Option<(&Tensor, u64)> {
        (self.version[0] == VERSION[0]).then_some((&self.tensor, self.flags))
    }
}

impl Managed for Legacy {
    const NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];
    const OWNER: &CStr = c"raddle_dltensor";

    fn new(tensor: Tensor, _: u64, deleter: unsafe extern "C" fn(*mut Self)) -> Self {
        Self { tensor, context: std::ptr::null_mut(), deleter: Some(deleter) }
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    /// It cannot say whether writing is allowed, so as in NumPy it is not.
    fn contents(&self) -> Option<(&Tensor, u64)> {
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

fn device_code(device: Device) -> [i32; 2] {
    match device {
        Device::Cuda(number) => [CUDA, number as i32],
        Device::OpenCl(number) => [OPENCL, number as i32],
        _ => [CPU, 0],
    }
}

fn refusal(message: String) -> Failure {
    PyBufferError::new_err(message).into()
}

/// A capsule that calls the tensor's deleter when it is dropped, unless it was renamed first.
///
/// # Safety
/// The tensor must be live, and nothing else may own it.
unsafe fn capsule<'py, M: Managed>(
    py: Python<'py>,
    managed: *mut M,
    name: &'static CStr,
) -> PyResult<Bound<'py, PyAny>> {
    /// # Safety
    /// `capsule` must be one that was made below, and Python must be destroying it.
    unsafe extern "C" fn release<M: Managed>(capsule: *mut ffi::PyObject) {
        for name in [M::NAMES[0], M::OWNER] {
            // SAFETY: under either name, the capsule still owns its tensor.
            unsafe {
                if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0 {
                    let managed = ffi::PyCapsule_GetPointer(capsule, name.as_ptr()).cast::<M>();
                    (*managed).deleter().inspect(|deleter| deleter(managed));
                }
            }
        }
    }
    // SAFETY: the name is static, and the call returns a new reference or null.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(managed.cast(), name.as_ptr(), Some(release::<M>)),
        )
    }
}
