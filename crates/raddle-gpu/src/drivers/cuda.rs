//! NVIDIA's driver API. It uses the primary context and its default stream, as PyTorch and CuPy
//! do, so that their work and ours stay in order.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};
use raddle_core::{Result, ensure, error};
use smallvec::SmallVec;

use super::nvrtc::{Nvrtc, split_binary};
use super::{Argument, Driver, Function, Grid, Parameter, Pointer, Profile, c_string};

/// An NVIDIA GPU, and the compiler for it.
pub struct Cuda {
    context: Context,
    card: Card,
}

/// A GPU that has no context yet.
pub struct Card {
    handle: sys::CUdevice,
    nvrtc: &'static Nvrtc,
    architecture: i32,
    pub profile: Profile,
}

#[derive(Clone, Copy)]
struct Context(usize);

struct Kernel {
    context: Context,
    module: usize,
    function: usize,
    parameter_bytes: Vec<usize>,
}

fn check(status: CUresult) -> Result<()> {
    use CUresult::*;
    match status {
        CUDA_SUCCESS => Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => Err(error!(Memory, "the GPU is out of memory")),
        CUDA_ERROR_ILLEGAL_ADDRESS | CUDA_ERROR_MISALIGNED_ADDRESS | CUDA_ERROR_LAUNCH_FAILED => {
            Err(error!(
                Device,
                "a kernel failed with {status:?}; CUDA needs a new process after that"
            ))
        }
        // A newer driver may give a status that has no name here.
        _ => Err(error!(Device, "CUDA failed with error {}: {}", status as u32, describe(status))),
    }
}

fn describe(status: CUresult) -> String {
    let mut text = std::ptr::null();
    // SAFETY: the driver is loaded, and gives either a static string or null.
    unsafe {
        sys::cuGetErrorString(status, &mut text);
        if text.is_null() {
            "unknown".into()
        } else {
            CStr::from_ptr(text).to_string_lossy().into()
        }
    }
}

/// Calls a function of the driver that gives its result through a pointer.
fn query<T>(mut value: T, call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    check(call(&mut value)).map(|()| value)
}

/// The number of GPUs.
pub fn count() -> Result<usize> {
    ensure!(
        // SAFETY: NVIDIA's library is safe to load. Every other call would panic without it.
        unsafe { sys::is_culib_present() },
        Device,
        "libcuda.so.1 was not found; install NVIDIA's driver, for CUDA 12 or later"
    );
    // SAFETY: the library is there.
    match unsafe { sys::cuInit(0) } {
        CUresult::CUDA_ERROR_NO_DEVICE => return Ok(0),
        CUresult::CUDA_ERROR_NOT_INITIALIZED => return Err(crate::registry::forked()),
        status => check(status)?,
    }
    // SAFETY: the driver is initialised.
    query(0, |count| unsafe { sys::cuDeviceGetCount(count) }).map(|count| count as usize)
}

/// The number of the GPU that another library's memory is on, once that library's `stream` is done
/// with it. The driver must have been started.
///
/// # Safety
/// `stream` must be a live CUDA stream.
pub unsafe fn locate(address: usize, stream: Option<usize>) -> Result<u32> {
    let which = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
    // SAFETY: the driver checks the address, and writes one integer.
    let number = query(0_i32, |number| unsafe {
        sys::cuPointerGetAttribute(number.cast(), which, address as _)
    })?;
    if let Some(stream) = stream {
        let context = Card::new(number as usize)?.open()?.context;
        // SAFETY: the caller's promise.
        context.run(|| unsafe { sys::cuStreamSynchronize(stream as _) })?;
    }
    Ok(number as u32)
}

impl Card {
    /// `number` must be less than [`count`].
    pub fn new(number: usize) -> Result<Self> {
        let mut name = [0_u8; 256];
        // SAFETY: the driver is initialised, and each call writes only what it is pointed to.
        let (handle, version, memory) = unsafe {
            let handle = query(0, |handle| sys::cuDeviceGet(handle, number as i32))?;
            check(sys::cuDeviceGetName(name.as_mut_ptr().cast(), 255, handle))?;
            let version = query(0, |version| sys::cuDriverGetVersion(version))?;
            (handle, version, query(0, |bytes| sys::cuDeviceTotalMem_v2(bytes, handle))?)
        };
        // SAFETY: as above.
        let attribute =
            |which| query(0, |value| unsafe { sys::cuDeviceGetAttribute(value, which, handle) });
        let capability = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let (nvrtc, architecture) = Nvrtc::find(version / 1000, capability)?;
        let processors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize;
        let profile = Profile {
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            toolchain: format!("NVRTC {:?} sm_{architecture}", nvrtc.version),
            prelude: super::nvrtc::PRELUDE,
            largest_group: 1024,
            platform: 0,
            processors,
            shared_memory: 48 << 10,
            busy_groups: 8 * processors,
            memory,
            largest_block: memory,
            shares_host_memory: attribute(Attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
            has_float64: true,
            has_atomics_64: true,
            has_inner_pointers: true,
        };
        Ok(Self { handle, nvrtc, architecture, profile })
    }

    pub fn open(self) -> Result<Cuda> {
        // SAFETY: the handle is a device's. The context is never released.
        let context = query(null_mut(), |context| unsafe {
            sys::cuDevicePrimaryCtxRetain(context, self.handle)
        })?;
        Ok(Cuda { context: Context(context as usize), card: self })
    }
}

impl Context {
    /// Runs a call in this context, and leaves the thread's own choice of GPU as it was.
    fn run(self, call: impl FnOnce() -> CUresult) -> Result<()> {
        // SAFETY: the context lives as long as the process.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.0 as _) })?;
        let status = call();
        // SAFETY: this undoes the push.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        check(status)
    }
}

fn address(pointer: Pointer) -> sys::CUdeviceptr {
    (pointer.block + pointer.offset) as _
}

impl Driver for Cuda {
    fn profile(&self) -> Profile {
        self.card.profile.clone()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        let mut block = 0;
        // SAFETY: it writes only the address.
        self.context.run(|| unsafe { sys::cuMemAlloc_v2(&mut block, bytes) })?;
        Ok(block as usize)
    }

    unsafe fn free(&self, block: usize) {
        // These can only fail once the context is lost, and the block with it.
        let _ = self.wait();
        // SAFETY: the caller's promise, and the queued work is done.
        let _ = self.context.run(|| unsafe { sys::cuMemFree_v2(block as _) });
    }

    fn free_memory(&self) -> Result<Option<usize>> {
        let mut free = 0;
        // SAFETY: it writes only the two sizes.
        self.context.run(|| unsafe { sys::cuMemGetInfo_v2(&mut free, &mut 0) })?;
        Ok(Some(free))
    }

    unsafe fn zero(&self, at: Pointer, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.context.run(|| unsafe { sys::cuMemsetD8_v2(address(at), 0, bytes) })
    }

    unsafe fn upload(&self, bytes: &[u8], to: Pointer) -> Result<()> {
        // SAFETY: the caller's promise; the call has read the bytes when it returns.
        self.context.run(|| unsafe {
            sys::cuMemcpyHtoD_v2(address(to), bytes.as_ptr().cast(), bytes.len())
        })
    }

    unsafe fn download(&self, from: Pointer, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise; the call has written the bytes when it returns.
        self.context.run(|| unsafe {
            sys::cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), address(from), bytes.len())
        })
    }

    fn compile(&self, source: &str, name: &str) -> Result<Vec<u8>> {
        self.card
            .nvrtc
            .compile(source, name, self.card.architecture, false)
            .map(|build| build.binary())
    }

    unsafe fn load(&self, binary: &[u8], _: &str) -> Result<Box<dyn Function>> {
        let (symbol, parameter_bytes, cubin) = split_binary(binary)?;
        // The copy aligns the image.
        let (symbol, cubin) = (c_string(symbol)?, cubin.to_vec());
        let (mut module, mut function) = (null_mut(), null_mut());
        // SAFETY: the caller vouches for the image.
        let load = || unsafe { sys::cuModuleLoadData(&mut module, cubin.as_ptr().cast()) };
        self.context.run(load)?;
        let mut kernel =
            Kernel { context: self.context, module: module as usize, function: 0, parameter_bytes };
        // SAFETY: the module has just been loaded.
        let find = || unsafe { sys::cuModuleGetFunction(&mut function, module, symbol.as_ptr()) };
        self.context.run(find)?;
        kernel.function = function as usize;
        Ok(Box::new(kernel))
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: null is the default stream.
        self.context.run(|| unsafe { sys::cuStreamSynchronize(null_mut()) })
    }

    fn wait_for_all_queues(&self) -> Result<()> {
        // SAFETY: it takes no arguments.
        self.context.run(|| unsafe { sys::cuCtxSynchronize() })
    }
}

impl Function for Kernel {
    fn parameters(&self) -> Vec<Parameter> {
        let parameter = |&bytes| Parameter { bytes: Some(bytes), ..Parameter::default() };
        self.parameter_bytes.iter().map(parameter).collect()
    }

    fn largest_group(&self) -> Result<usize> {
        let (mut size, which) =
            (0, sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        // SAFETY: the function is loaded, and the call writes only the size.
        let ask = || unsafe { sys::cuFuncGetAttribute(&mut size, which, self.function as _) };
        self.context.run(ask)?;
        Ok(size as usize)
    }

    unsafe fn launch(&self, grid: Grid, arguments: &[Argument<'_>]) -> Result<()> {
        let addresses: SmallVec<[u64; 16]> = (arguments.iter())
            .map(
                |argument| {
                    if let Argument::Pointer(pointer) = argument { address(*pointer) } else { 0 }
                },
            )
            .collect();
        let (mut values, mut shared) = (SmallVec::<[*mut c_void; 16]>::new(), 0);
        for (argument, address) in arguments.iter().zip(&addresses) {
            match *argument {
                Argument::Pointer(_) => values.push(std::ptr::from_ref(address).cast_mut().cast()),
                Argument::Value(bytes) => values.push(bytes.as_ptr().cast_mut().cast()),
                Argument::Shared(bytes) => shared = bytes as u32,
            }
        }
        let [[x, y, z], [width, height, depth]] = [grid.groups, grid.group_size]
            .map(|lens| lens.map(|len| u32::try_from(len).unwrap_or(u32::MAX)));
        // SAFETY: the caller's promise. The driver copies the values before it returns.
        self.context.run(|| unsafe {
            sys::cuLaunchKernel(
                self.function as _,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared,
                null_mut(),
                values.as_mut_ptr(),
                null_mut(),
            )
        })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the module is ours, and its launches have finished. A failure only leaks it.
        let _ = self.context.run(|| unsafe {
            sys::cuStreamSynchronize(null_mut());
            sys::cuModuleUnload(self.module as _)
        });
    }
}
