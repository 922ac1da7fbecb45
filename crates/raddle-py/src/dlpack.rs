//! DLPack 1.x, and the unversioned form before it, in both directions.

use std::ffi::{CStr, c_void};

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pyo3::{ffi, intern};
use raddle::{Array, DType, Device, Kind, MAX_AXES, Order, ensure, error};

use crate::arguments::Argument;
use crate::array::PyArray;
use crate::errors::{Failure, Result, named};
use crate::gil::compute;
use crate::keep_alive::KeepAlive;
use crate::{create, device};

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

/// An exported array.
struct Loan {
    array: Array,
    is_on_another_stream: bool,
}

impl Drop for Loan {
    /// The consumer's work may still be queued, and our next array could get the same memory.
    fn drop(&mut self) {
        if self.is_on_another_stream {
            let _ = raddle_gpu::open(self.array.device()).and_then(|gpu| gpu.wait_for_all_queues());
        }
    }
}

fn export<'py, M: Managed>(py: Python<'py>, loan: Loan, flags: u64) -> Result<Bound<'py, PyAny>> {
    #[repr(C)]
    struct Export<M> {
        managed: M,
        axes: Vec<i64>,
        loan: Loan,
    }

    unsafe extern "C" fn delete<M>(managed: *mut M) {
        // SAFETY: it is the first field of a boxed export, and a deleter is called once. An array
        // may be dropped on any thread, with or without the GIL.
        drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
    }

    let (array, dtype) = (&loan.array, loan.array.dtype());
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
        if !matches!((device, stream), (Device::Cuda(_), None | Some(-1 | OUR_STREAM))) {
            array.synchronize()?;
        }
        let flags = if array.is_writeable() { 0 } else { READ_ONLY }
            | if is_copied { IS_COPIED } else { 0 };
        let is_on_another_stream =
            matches!(device, Device::Cuda(_)) && stream.is_some_and(|stream| stream != OUR_STREAM);
        let loan = Loan { array, is_on_another_stream };
        if is_versioned {
            export::<Versioned>(py, loan, flags)
        } else {
            export::<Legacy>(py, loan, flags)
        }
    }
}

/// The array in a capsule of this form, which it takes over.
fn consume<M: Managed>(offered: &Bound<'_, PyAny>) -> Result<Option<Array>> {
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
    // SAFETY: the producer gives a number for each axis.
    let numbers =
        |list: *const i64| (0..ndim as usize).map(move |axis| unsafe { list.add(axis).read() });
    let shape: Vec<usize> = numbers(tensor.shape).map(|len| len as usize).collect();
    let packed = |axis: usize| {
        shape[axis + 1..].iter().fold(1, |step: i64, &len| step.saturating_mul(len as i64))
    };
    let steps: Vec<i64> = if tensor.strides.is_null() {
        (0..shape.len()).map(packed).collect()
    } else {
        numbers(tensor.strides).collect()
    };
    let strides: Vec<isize> =
        steps.iter().map(|&step| (step as isize).saturating_mul(dtype.size() as isize)).collect();
    let first = tensor.data.expose_provenance().wrapping_add(tensor.byte_offset as usize);
    if !first.is_multiple_of(dtype.alignment()) && !shape.contains(&0) {
        return Err(refusal(format!("the tensor at {first:#x} is misaligned for {dtype}")));
    }
    let owner = Box::new(KeepAlive::new(&owner));
    // SAFETY: the producer vouches for its memory until the deleter is called.
    Ok(Some(unsafe {
        Array::from_device_memory(
            device,
            first,
            dtype,
            (&shape, &strides),
            flags & READ_ONLY == 0,
            owner,
        )?
    }))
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
    let method = intern!(py, "__dlpack__");
    // PyTorch can hold a negation back, and DLPack has no word for that.
    let (given, resolve) = (object, object.getattr_opt(intern!(py, "resolve_neg"))?);
    let object = resolve.map_or_else(|| Ok(given.clone()), |resolve| resolve.call0())?;
    if copying == Copying::Never && !object.is(given) {
        return Err(refusal("copy=False, but a lazily negated tensor needs a copy".into()));
    }
    let (kind, _): (i32, i32) = object.call_method0(intern!(py, "__dlpack_device__"))?.extract()?;
    match kind {
        CUDA | CUDA_MANAGED => options.set_item("stream", OUR_STREAM)?,
        CPU | CUDA_HOST => {}
        _ if copying == Copying::AcrossDevices => options.set_item("dl_device", (CPU, 0))?,
        _ => {}
    }
    let newer = options.copy()?;
    newer.set_item("max_version", <(u32, u32)>::from(VERSION))?;
    if copying == Copying::Never {
        newer.set_item("copy", false)?;
    }
    let offered = match object.call_method(method, (), Some(&newer)) {
        Err(failure) if failure.is_instance_of::<PyTypeError>(py) => {
            object.call_method(method, (), Some(&options))?
        }
        other => other?,
    };
    let array = consume::<Versioned>(&offered)?
        .map_or_else(|| consume::<Legacy>(&offered), |array| Ok(Some(array)))?;
    Ok(array
        .ok_or_else(|| error!(Type, "__dlpack__ gave {offered}, not an unused DLPack capsule"))?)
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
        let shared = match x.cast_exact::<PyArray>() {
            Ok(own) => own.get().0.clone(),
            Err(_) if copy == Some(false) => import(x, Copying::Never)?,
            Err(_) if device::parse_optional(device)?.is_some() => {
                import(x, Copying::AcrossDevices)?
            }
            Err(_) => import(x, Copying::IfItMust)?,
        };
        create::convert(Bound::new(x.py(), PyArray(shared))?.as_any(), None, device, copy, None)
    })
}
