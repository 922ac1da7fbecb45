//! Loads and launches one CUDA kernel.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use raddle_core::Result;
use smallvec::SmallVec;

use super::api::{self, Address, Context, Handle, USUAL_SHARED_BYTES, address};
use super::queue::Queue;
use crate::drivers::binary::KernelBinary;
use crate::drivers::{Argument, Grid, LoadedKernel, Parameter, Streams, c_string};

pub struct CudaKernel {
    context: Context,
    queue: &'static Queue,
    module: Handle,
    function: Handle,
    parameters: Vec<Parameter>,
    static_shared_bytes: usize,
    /// The device's limit on static and dynamic shared memory together.
    most_shared_bytes: usize,
    /// Whether a graph has captured a launch, and so may run the kernel at any later time.
    is_in_graph: AtomicBool,
}

impl CudaKernel {
    /// Loads a binary as a module of its own.
    ///
    /// # Safety
    /// The binary must be undamaged, and built by NVRTC for the context's GPU.
    pub unsafe fn load(
        queue: &'static Queue,
        binary: &[u8],
        most_shared_bytes: usize,
    ) -> Result<Self> {
        let context = queue.context;
        let KernelBinary { symbol, parameters, code } = KernelBinary::parse(binary)?;
        // The code follows a line of text, so it is copied to get an aligned address.
        let (symbol, cubin) = (c_string(symbol)?, code.to_vec());
        let module = context.query(|api, module| {
            // SAFETY: the caller guarantees that the cubin is undamaged.
            api.beside_captures(|| unsafe { (api.load_module)(module, cubin.as_ptr()) })
        })?;
        let mut kernel = Self {
            context,
            queue,
            module,
            function: 0,
            parameters,
            static_shared_bytes: 0,
            most_shared_bytes,
            is_in_graph: AtomicBool::new(false),
        };
        kernel.function = context.query(|api, function| {
            // SAFETY: the module has just been loaded.
            api.beside_captures(|| unsafe {
                (api.find_function)(function, module, symbol.as_ptr())
            })
        })?;
        kernel.static_shared_bytes = kernel.attribute(api::FUNCTION_STATIC_SHARED_BYTES)?;
        Ok(kernel)
    }

    fn attribute(&self, which: c_int) -> Result<usize> {
        // SAFETY: the function is loaded, and the call writes only the value.
        let value = (self.context)
            .query(|api, value| unsafe { (api.function_attribute)(value, which, self.function) })?;
        Ok(value as usize)
    }

    /// Raises the kernel's limit on dynamic shared memory. The request is always for the device's
    /// maximum, so that one thread cannot lower the limit that another thread's launch needs.
    fn opt_in_to_more_shared_memory(&self) -> Result<()> {
        let bytes = self.most_shared_bytes.saturating_sub(self.static_shared_bytes) as c_int;
        let which = api::FUNCTION_MAX_DYNAMIC_SHARED_BYTES;
        // SAFETY: the function is loaded.
        self.context.run(|api| unsafe { (api.set_function_attribute)(self.function, which, bytes) })
    }
}

impl LoadedKernel for CudaKernel {
    fn parameters(&self) -> Vec<Parameter> {
        self.parameters.clone()
    }

    fn largest_group(&self) -> Result<usize> {
        self.attribute(api::FUNCTION_LARGEST_GROUP)
    }

    fn static_shared_bytes(&self) -> Result<usize> {
        Ok(self.static_shared_bytes)
    }

    unsafe fn launch(&self, grid: Grid, arguments: &[Argument<'_>]) -> Result<()> {
        let addresses: SmallVec<[Address; 16]> = (arguments.iter())
            .map(|argument| match argument {
                Argument::Pointer(pointer) => address(*pointer),
                _ => 0,
            })
            .collect();
        let (mut values, mut shared_bytes) = (SmallVec::<[*mut c_void; 16]>::new(), 0);
        for (argument, address) in arguments.iter().zip(&addresses) {
            match *argument {
                Argument::Pointer(_) => values.push(std::ptr::from_ref(address).cast_mut().cast()),
                Argument::Value(bytes) => values.push(bytes.as_ptr().cast_mut().cast()),
                Argument::Shared(bytes) => shared_bytes = bytes,
            }
        }
        if self.static_shared_bytes + shared_bytes > USUAL_SHARED_BYTES {
            self.opt_in_to_more_shared_memory()?;
        }
        let [[x, y, z], [width, height, depth]] = [grid.groups, grid.group_size]
            .map(|lens| lens.map(|len| u32::try_from(len).unwrap_or(u32::MAX)));
        if self.queue.is_capturing() {
            self.is_in_graph.store(true, Relaxed);
        }
        // SAFETY: the caller guarantees that the arguments match the parameters. The driver copies
        // the arguments before it returns.
        self.queue.submit(|api, stream| unsafe {
            (api.launch)(
                self.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes as u32,
                stream,
                values.as_mut_ptr(),
                null_mut(),
            )
        })
    }
}

impl Drop for CudaKernel {
    fn drop(&mut self) {
        // The wait fails during a capture, or if the context is lost. That only leaks the module.
        if !*self.is_in_graph.get_mut() && self.queue.wait().is_ok() {
            self.context.status(|api| {
                // SAFETY: `self` owns the module, and its launches have finished.
                api.beside_captures(|| unsafe { (api.unload_module)(self.module) })
            });
        }
    }
}
