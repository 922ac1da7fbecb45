//! Turns OpenCL's status codes into errors.

use cl3::error_codes::*;
use cl3::types::cl_event;
use raddle_core::{Error, Result, error};

pub fn failure(code: i32) -> Error {
    match code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => {
            error!(Memory, "the device is out of memory ({})", error_text(code))
        }
        _ => error!(Device, "OpenCL failed with {} ({code})", error_text(code)),
    }
}

/// Checks that a command was queued, and releases its event, which raddle does not use.
pub fn queued(event: Result<cl_event, i32>) -> Result<()> {
    // SAFETY: the event is new, so this is its only reference.
    event.and_then(|event| unsafe { cl3::event::release_event(event) }).map_err(failure)
}
