//! Queries about the memory, streams and current device of other CUDA libraries.

use std::ffi::c_int;

use raddle_core::{Result, error};

use super::api::{self, Address, Api, Context, Handle};
use super::device::count;

/// Returns the number of the GPU that holds an address. The driver must have been started. If the
/// query needs a context, it uses the primary context of `fallback_gpu`.
pub fn locate(address: usize, fallback_gpu: u32) -> Result<u32> {
    let (api, mut number) = (Api::get()?, 0_u32);
    // SAFETY: the driver checks the address, and writes one integer.
    let mut ask = |api: &Api| unsafe {
        let number = (&raw mut number).cast();
        (api.pointer_attribute)(number, api::POINTER_DEVICE_NUMBER, address as Address)
    };
    let mut status = ask(api);
    // The driver may require a current context. Any context will do, but creating one takes device
    // memory, so the query is first tried without.
    if status == api::INVALID_CONTEXT {
        status = Context::primary(api, fallback_gpu)?.status(ask);
    }
    match status {
        api::INVALID_VALUE => Err(error!(Value, "the address {address:#x} is not CUDA's memory")),
        _ => api.check(status).map(|()| number),
    }
}

/// Returns the GPU that another library has made current on the calling thread, if any.
pub fn current() -> Option<u32> {
    let api = Api::get().ok()?;
    // SAFETY: the call writes one integer.
    let chosen = api.query(|device| unsafe { (api.current_device)(device) }).ok()?;
    // SAFETY: the driver checks the number, and writes one integer.
    let device = |number| api.query(|device| unsafe { (api.device)(device, number as c_int) });
    (0..count().ok()? as u32).find(|&number| device(number).ok() == Some(chosen))
}

/// Waits for another library's stream.
///
/// # Safety
/// `stream` must be a live stream, or the number of one of CUDA's default streams.
pub unsafe fn wait_for_stream(number: u32, stream: Handle) -> Result<()> {
    // SAFETY: the caller guarantees that the stream is live.
    Context::primary(Api::get()?, number)?.run(|api| unsafe { (api.wait_for_stream)(stream) })
}
