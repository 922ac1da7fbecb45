//! Launches one OpenCL kernel.

use std::ptr::null;
use std::sync::{Arc, Mutex};

use cl3::command_queue as queue;
use cl3::error_codes::{CL_INVALID_KERNEL_NAME, error_text};
use cl3::kernel::*;
use cl3::types::cl_mem;
use raddle_core::{Result, error};

use super::context::OpenClContext;
use super::error::{failure, queued};
use super::program::BuiltProgram;
use super::thread_exit::finish_with_this_thread;
use crate::drivers::{Argument, Grid, LoadedKernel, Parameter, c_string};
use crate::lock::lock;

pub struct OpenClKernel {
    context: Arc<OpenClContext>,
    /// OpenCL stores the arguments in the kernel object, so a thread holds this lock from setting
    /// the first argument until the launch is queued.
    pub handle: Mutex<usize>,
    parameters: Vec<Parameter>,
}

impl OpenClKernel {
    /// Finds a kernel in a program. OpenCL keeps the program alive as long as the kernel.
    pub fn new(
        context: &Arc<OpenClContext>,
        program: &BuiltProgram,
        name: &str,
        parameters: Vec<Parameter>,
    ) -> Result<Self> {
        let handle = create_kernel(program.0, &c_string(name)?).map_err(|code| match code {
            CL_INVALID_KERNEL_NAME => error!(Kernel, "the source has no kernel named {name:?}"),
            _ => failure(code),
        })?;
        Ok(Self { context: context.clone(), handle: Mutex::new(handle as usize), parameters })
    }

    pub fn group_info(&self, which: u32) -> Result<cl3::info_type::InfoType> {
        let (handle, device) = (*lock(&self.handle) as _, self.context.device.handle as _);
        get_kernel_work_group_info(handle, device, which).map_err(failure)
    }
}

impl LoadedKernel for OpenClKernel {
    fn parameters(&self) -> Vec<Parameter> {
        self.parameters.clone()
    }

    fn largest_group(&self) -> Result<usize> {
        Ok(self.group_info(CL_KERNEL_WORK_GROUP_SIZE)?.to_size())
    }

    fn static_shared_bytes(&self) -> Result<usize> {
        Ok(self.group_info(CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong() as usize)
    }

    unsafe fn launch(&self, grid: Grid, arguments: &[Argument<'_>]) -> Result<()> {
        let (handle, queue) = (lock(&self.handle), self.context.queue as _);
        for (nth, argument) in (0..).zip(arguments) {
            // SAFETY: the caller guarantees that the argument matches its parameter. OpenCL copies
            // the value before it returns.
            let outcome = unsafe {
                match *argument {
                    Argument::Value(bytes) => {
                        set_kernel_arg(*handle as _, nth, bytes.len(), bytes.as_ptr().cast())
                    }
                    Argument::Shared(bytes) => set_kernel_arg(*handle as _, nth, bytes, null()),
                    Argument::Pointer(pointer) => {
                        let buffer = self.context.buffer(pointer.block);
                        set_kernel_arg(
                            *handle as _,
                            nth,
                            size_of::<cl_mem>(),
                            (&raw const buffer).cast(),
                        )
                    }
                }
            };
            outcome.map_err(|code| {
                error!(
                    Type,
                    "argument {nth} does not suit the kernel's parameter ({})",
                    error_text(code)
                )
            })?;
        }
        let global_size: [usize; 3] = std::array::from_fn(|d| grid.groups[d] * grid.group_size[d]);
        // SAFETY: the caller guarantees that with these arguments the kernel stays inside live
        // blocks.
        queued(unsafe {
            queue::enqueue_nd_range_kernel(
                queue,
                *handle as _,
                3,
                null(),
                global_size.as_ptr(),
                grid.group_size.as_ptr(),
                0,
                null(),
            )
        })?;
        finish_with_this_thread(self.context.queue);
        queue::flush(queue).map_err(failure)
    }
}

impl Drop for OpenClKernel {
    fn drop(&mut self) {
        // SAFETY: this releases the reference that the kernel was created with. Queued launches
        // hold references of their own.
        let _ = unsafe { release_kernel(*lock(&self.handle) as _) };
    }
}
