//! Shares memory between raddle's arrays and Arrow's buffers.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::{Buffer, MutableBuffer};
use raddle::{Array, DType, Result, error};

/// An empty buffer that is aligned for every type.
pub fn empty_buffer() -> Buffer {
    MutableBuffer::new(0).into()
}

/// Returns the memory of a contiguous CPU array, which the buffer keeps alive.
pub fn to_buffer(array: &Array) -> Result<Buffer> {
    if array.size() == 0 {
        return Ok(empty_buffer());
    }
    let start = array.host_address().filter(|_| array.is_c_contiguous()).and_then(NonNull::new);
    let start = start.ok_or_else(|| error!(Value, "Arrow needs contiguous memory on the CPU"))?;
    let (len, owner) = (array.size() * array.dtype().size(), AssertUnwindSafe(array.clone()));
    // SAFETY: a contiguous array has `len` initialised bytes from `start`, for as long as it lives.
    Ok(unsafe { Buffer::from_custom_allocation(start, len, Arc::new(owner)) })
}

/// Returns a read-only array of the buffer's bytes.
pub fn to_bytes(buffer: &Buffer) -> Result<Array> {
    let (start, owner) = (buffer.as_ptr().cast_mut(), Box::new(buffer.clone()));
    // SAFETY: `owner` keeps the buffer's bytes alive, and the array never writes them.
    unsafe { Array::from_raw_parts(start, DType::UInt8, &[buffer.len()], &[1], false, owner) }
}
