//! Bindings for the functions of NVIDIA's `cuda.h` that raddle calls.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use libloading::Library;
use raddle_core::{Result, error};

use crate::drivers::Pointer;

/// The driver's versioned file name. A bare `libcuda.so` may be the toolkit's stub, which is only
/// for linking.
const LIBRARY: &str = "libcuda.so.1";

/// A `CUresult`. It is an integer and not an enum, because each CUDA release adds codes.
pub type Status = c_int;
/// A context, module, function, stream or event. Any thread may use a handle, so it is held as an
/// integer, which is `Send`, and not as a pointer.
pub type Handle = usize;
pub type Address = u64;

pub const SUCCESS: Status = 0;
pub const INVALID_VALUE: Status = 1;
const OUT_OF_MEMORY: Status = 2;
pub const NOT_INITIALIZED: Status = 3;
pub const NO_DEVICE: Status = 100;
pub const INVALID_CONTEXT: Status = 201;
/// The "sticky" errors: `cuda.h` says that after one of them every later call fails.
const FATAL: [Status; 13] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];

pub const DEVICE_PROCESSORS: c_int = 16;
pub const DEVICE_IS_INTEGRATED: c_int = 18;
pub const DEVICE_CAPABILITY_MAJOR: c_int = 75;
pub const DEVICE_CAPABILITY_MINOR: c_int = 76;
pub const DEVICE_OPT_IN_SHARED_BYTES: c_int = 97;
pub const FUNCTION_LARGEST_GROUP: c_int = 0;
pub const FUNCTION_STATIC_SHARED_BYTES: c_int = 1;
pub const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: c_int = 8;
pub const POINTER_DEVICE_NUMBER: c_int = 9;
pub const EVENT_WITHOUT_TIMING: c_uint = 2;
pub const DEFAULT_STREAM: Handle = 0;
const CAPTURE_MODE_RELAXED: c_int = 2;
/// The bytes of shared memory that a group may use without opting in to more.
pub const USUAL_SHARED_BYTES: usize = 48 << 10;

pub fn address(pointer: Pointer) -> Address {
    (pointer.block + pointer.offset) as Address
}

macro_rules! functions {
    ($($field:ident = $symbol:literal($($parameter:ty),*);)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> Status,)*
            /// `cuCtxRecordEvent`, which drivers have from CUDA 12.5 on.
            pub record_context: Option<unsafe extern "C" fn(Handle, Handle) -> Status>,
        }

        impl Api {
            fn bind(library: Library) -> Result<Self> {
                let missing = |symbol| {
                    error!(Device, "{LIBRARY} lacks {symbol}; install NVIDIA's driver, for CUDA 12 or later")
                };
                // SAFETY: the types are those of `cuda.h`, and the library is never unloaded.
                let mut api = unsafe {
                    Self {
                        $($field: *library.get($symbol).map_err(|_| missing($symbol))?,)*
                        record_context: library.get("cuCtxRecordEvent").ok().map(|function| *function),
                    }
                };
                std::mem::forget(library);
                // SAFETY: the call writes only the version.
                if api.query(|version| unsafe { (api.version)(version) })? < 12050 {
                    api.record_context = None;
                }
                Ok(api)
            }
        }
    };
}

functions! {
    init = "cuInit"(c_uint);
    error_text = "cuGetErrorString"(Status, *mut *const c_char);
    version = "cuDriverGetVersion"(*mut c_int);
    device_count = "cuDeviceGetCount"(*mut c_int);
    device = "cuDeviceGet"(*mut c_int, c_int);
    device_name = "cuDeviceGetName"(*mut c_char, c_int, c_int);
    device_memory = "cuDeviceTotalMem_v2"(*mut usize, c_int);
    device_attribute = "cuDeviceGetAttribute"(*mut c_int, c_int, c_int);
    retain_context = "cuDevicePrimaryCtxRetain"(*mut Handle, c_int);
    push_context = "cuCtxPushCurrent_v2"(Handle);
    pop_context = "cuCtxPopCurrent_v2"(*mut Handle);
    current_device = "cuCtxGetDevice"(*mut c_int);
    wait_for_context = "cuCtxSynchronize"();
    wait_for_stream = "cuStreamSynchronize"(Handle);
    create_event = "cuEventCreate"(*mut Handle, c_uint);
    record_event = "cuEventRecord"(Handle, Handle);
    wait_for_event = "cuEventSynchronize"(Handle);
    query_event = "cuEventQuery"(Handle);
    destroy_event = "cuEventDestroy_v2"(Handle);
    delay_stream = "cuStreamWaitEvent"(Handle, Handle, c_uint);
    capture_status = "cuStreamIsCapturing"(Handle, *mut c_int);
    swap_capture_mode = "cuThreadExchangeStreamCaptureMode"(*mut c_int);
    pointer_attribute = "cuPointerGetAttribute"(*mut c_void, c_int, Address);
    allocate = "cuMemAlloc_v2"(*mut Address, usize);
    free = "cuMemFree_v2"(Address);
    memory_info = "cuMemGetInfo_v2"(*mut usize, *mut usize);
    fill = "cuMemsetD8Async"(Address, u8, usize, Handle);
    upload = "cuMemcpyHtoD_v2"(Address, *const u8, usize);
    download = "cuMemcpyDtoH_v2"(*mut u8, Address, usize);
    queue_upload = "cuMemcpyHtoDAsync_v2"(Address, *const u8, usize, Handle);
    queue_download = "cuMemcpyDtoHAsync_v2"(*mut u8, Address, usize, Handle);
    load_module = "cuModuleLoadData"(*mut Handle, *const u8);
    unload_module = "cuModuleUnload"(Handle);
    find_function = "cuModuleGetFunction"(*mut Handle, Handle, *const c_char);
    function_attribute = "cuFuncGetAttribute"(*mut c_int, c_int, Handle);
    set_function_attribute = "cuFuncSetAttribute"(Handle, c_int, c_int);
    launch = "cuLaunchKernel"(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
}

impl Api {
    /// Opens the driver on first use.
    pub fn get() -> Result<&'static Self> {
        static API: OnceLock<Result<Api>> = OnceLock::new();
        let open = || {
            // SAFETY: the initializers of NVIDIA's library have no preconditions.
            let library = unsafe { Library::new(LIBRARY) }.map_err(|_| {
                error!(
                    Device,
                    "{LIBRARY} was not found; install NVIDIA's driver, for CUDA 12 or later"
                )
            });
            Self::bind(library?)
        };
        API.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    pub fn check(&self, status: Status) -> Result<()> {
        let advice = match status {
            SUCCESS => return Ok(()),
            OUT_OF_MEMORY => return Err(error!(Memory, "the GPU is out of memory")),
            _ if FATAL.contains(&status) => "; CUDA needs a new process after that",
            _ => "",
        };
        Err(error!(Device, "CUDA failed with error {status}: {}{advice}", self.describe(status)))
    }

    /// Calls a driver function that returns its result through an output pointer.
    pub fn query<T: Default>(&self, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
        let mut value = T::default();
        self.check(call(&mut value)).map(|()| value)
    }

    /// Makes a call that has no effect on captured work. While any thread captures a graph, CUDA
    /// refuses many such calls and ends the capture, unless the caller's mode is "relaxed".
    pub fn beside_captures(&self, call: impl FnOnce() -> Status) -> Status {
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the call reads and writes only the mode.
        let swapped = unsafe { (self.swap_capture_mode)(&mut mode) };
        if swapped != SUCCESS {
            return swapped;
        }
        let status = call();
        // SAFETY: as above.
        unsafe { (self.swap_capture_mode)(&mut mode) };
        status
    }

    fn describe(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the call writes only the pointer.
        unsafe { (self.error_text)(status, &mut text) };
        if text.is_null() {
            return "unknown".into();
        }
        // SAFETY: the driver returned a static, NUL-terminated string.
        unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
    }
}

/// A GPU's primary context, which all libraries in the process share. raddle never releases it.
#[derive(Clone, Copy)]
pub struct Context {
    pub api: &'static Api,
    pub handle: Handle,
}

impl Context {
    pub fn primary(api: &'static Api, number: u32) -> Result<Self> {
        // SAFETY: the driver checks the number, and writes only the handle.
        let device = api.query(|device| unsafe { (api.device)(device, number as c_int) })?;
        // SAFETY: `device` came from the driver, and the call writes only the handle.
        let handle = api.query(|handle| unsafe { (api.retain_context)(handle, device) })?;
        Ok(Self { api, handle })
    }

    /// Makes this context current for one call and returns the call's status. The thread's previous
    /// context is then restored.
    pub fn status(self, call: impl FnOnce(&Api) -> Status) -> Status {
        // SAFETY: the context lives as long as the process.
        let pushed = unsafe { (self.api.push_context)(self.handle) };
        if pushed != SUCCESS {
            return pushed;
        }
        let status = call(self.api);
        // SAFETY: the context was pushed above, and the call writes only the popped handle.
        unsafe { (self.api.pop_context)(&mut 0) };
        status
    }

    /// Like [`status`](Self::status), but turns a failure into an error.
    pub fn run(self, call: impl FnOnce(&Api) -> Status) -> Result<()> {
        self.api.check(self.status(call))
    }

    /// Like [`run`](Self::run), for a function that returns its result through an output pointer.
    pub fn query<T: Default>(self, call: impl FnOnce(&Api, *mut T) -> Status) -> Result<T> {
        self.api.query(|value| self.status(|api| call(api, value)))
    }
}
