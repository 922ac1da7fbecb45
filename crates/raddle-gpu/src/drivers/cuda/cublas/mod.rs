//! Matrix products through cuBLAS, which is opened at run time if it is installed.

mod api;

use std::ffi::c_int;
use std::sync::Mutex;

use raddle_core::{DType, Item, Result};

use super::api::{self as driver, Context, Handle, address};
use super::device::DeviceInfo;
use super::queue::Queue;
use crate::drivers::{Blas, MatrixProducts, MatrixStack, Pointer};
use crate::lock::lock;
use api::{Api, Status};

/// The alignment that cuBLAS requires of a workspace.
const WORKSPACE_ALIGNMENT: usize = 256;

/// One GPU's handle to cuBLAS. Like the context, it is never destroyed.
pub struct Cublas {
    api: &'static Api,
    queue: &'static Queue,
    /// A handle remembers its stream and workspace, so only one thread may use it at a time.
    handle: Mutex<Handle>,
    /// The size that NVIDIA recommends for the GPU's architecture.
    workspace_bytes: usize,
}

/// `alpha` or `beta`, aligned as cuBLAS's widest scalar.
#[repr(C, align(16))]
struct Factor([u8; 16]);

impl Factor {
    fn new(value: f32, dtype: DType) -> Self {
        let item = Item::new(value).cast(if dtype.is_half() { DType::Float32 } else { dtype });
        let mut bytes = [0; 16];
        bytes[..item.bytes().len()].copy_from_slice(item.bytes());
        Self(bytes)
    }
}

/// Calls cuBLAS with the context current, since cuBLAS works in the current context.
fn status_in(context: Context, call: impl FnOnce() -> Status) -> Result<Status> {
    let mut status = api::SUCCESS;
    context.run(|_| {
        status = call();
        driver::SUCCESS
    })?;
    Ok(status)
}

/// Returns cuBLAS's codes for a dtype and for the arithmetic on it.
fn types_for(dtype: DType) -> Option<(c_int, c_int)> {
    // The pedantic type rules out TF32 and emulation, whatever the environment asks for. It would
    // also rule out tensor cores, which round neither 16-bit nor 64-bit factors.
    Some(match dtype {
        DType::Float16 => (api::R_16F, api::COMPUTE_32F),
        DType::BFloat16 => (api::R_16BF, api::COMPUTE_32F),
        DType::Float32 => (api::R_32F, api::COMPUTE_32F_PEDANTIC),
        DType::Complex64 => (api::C_32F, api::COMPUTE_32F_PEDANTIC),
        DType::Float64 => (api::R_64F, api::COMPUTE_64F),
        DType::Complex128 => (api::C_64F, api::COMPUTE_64F),
        _ => return None,
    })
}

impl Cublas {
    /// Returns `None` if cuBLAS is not installed or cannot run on this GPU. Running out of memory is
    /// an error instead, so that the choice of kernel, and so the bits, never depend on free memory.
    pub fn open(queue: &'static Queue, device: &DeviceInfo) -> Result<Option<Self>> {
        // The driver and the GPU both support the major version of the NVRTC that was chosen.
        let Some(api) = Api::find(device.nvrtc.version[0]) else { return Ok(None) };
        let mut handle = 0;
        // SAFETY: the call writes only the handle.
        match status_in(queue.context, || unsafe { (api.create)(&mut handle) })? {
            status @ (api::SUCCESS | api::ALLOC_FAILED) => api.check(status)?,
            _ => return Ok(None),
        }
        let mode = api::MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
        // SAFETY: the handle is live, and the calls only store a setting in it.
        unsafe {
            api.check((api.set_math_mode)(handle, mode))?;
            api.check((api.set_atomics_mode)(handle, api::ATOMICS_NOT_ALLOWED))?;
        }
        let workspace_bytes = if device.architecture >= 90 { 32 << 20 } else { 4 << 20 };
        Ok(Some(Self { api, queue, handle: Mutex::new(handle), workspace_bytes }))
    }
}

impl Blas for Cublas {
    fn workspace_bytes(&self) -> usize {
        self.workspace_bytes + WORKSPACE_ALIGNMENT
    }

    unsafe fn multiply(&self, products: &MatrixProducts, workspace: Pointer) -> Result<bool> {
        // cuBLAS stores matrices by columns, so it sees each of ours transposed. It therefore
        // multiplies the right factor `a` by the left factor `b`, with `m` columns and `n` rows.
        let MatrixProducts { dtype, count, shape: [n, k, m], factors: [b, a], out } = *products;
        let lengths = [m, n, k, a.line_step, b.line_step, count].map(|len| len.try_into().ok());
        let [Some(m), Some(n), Some(k), Some(a_lead), Some(b_lead), Some(count)] = lengths else {
            return Ok(false);
        };
        let Some((data, compute)) = types_for(dtype) else { return Ok(false) };
        let operation =
            |stack: MatrixStack| if stack.is_transposed { api::OP_T } else { api::OP_N };
        let [a_op, b_op] = [a, b].map(operation);
        let [a_step, b_step] = [a, b].map(|stack| stack.matrix_step as i64);
        let ([a, b, c], c_step) =
            ([a.start, b.start, out].map(address), i64::from(m) * i64::from(n));
        let factors = [1.0, 0.0].map(|value| Factor::new(value, dtype));
        let [alpha, beta] = factors.each_ref().map(|factor| factor.0.as_ptr().cast());

        // cuBLAS repeats its bits across streams only if each call has a workspace of its own.
        // Setting the stream discards the workspace, so that comes first.
        let workspace = address(workspace).next_multiple_of(WORKSPACE_ALIGNMENT as u64);
        let handle = lock(&self.handle);
        let (api, algorithm) = (self.api, api::GEMM_DEFAULT);
        // SAFETY: the handle and the stream are live, and the caller's workspace has this many bytes
        // after the aligned address.
        let prepare = |stream| unsafe {
            api.check((api.set_stream)(*handle, stream))?;
            api.check((api.set_workspace)(*handle, workspace, self.workspace_bytes))
        };
        // SAFETY: the caller guarantees that the stacks lie inside live blocks. cuBLAS reads `alpha`
        // and `beta`, which have the type that it computes in, before it returns.
        let multiply = || unsafe {
            match count {
                1 => (api.multiply)(
                    *handle, a_op, b_op, m, n, k, alpha, a, data, a_lead, b, data, b_lead, beta, c,
                    data, m, compute, algorithm,
                ),
                _ => (api.multiply_stacks)(
                    *handle, a_op, b_op, m, n, k, alpha, a, data, a_lead, a_step, b, data, b_lead,
                    b_step, beta, c, data, m, c_step, count, compute, algorithm,
                ),
            }
        };
        let mut outcome = Ok(api::SUCCESS);
        self.queue.submit(|_, stream| {
            outcome = prepare(stream).map(|()| multiply());
            driver::SUCCESS
        })?;
        let status = outcome?;
        match status {
            api::NOT_SUPPORTED | api::ARCH_MISMATCH => Ok(false),
            _ => self.api.check(status).map(|()| true),
        }
    }
}
