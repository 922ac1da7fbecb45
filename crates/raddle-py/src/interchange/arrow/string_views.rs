//! Converts between Arrow's string views, which Polars uses, and offsets into consecutive bytes.
//!
//! A view has 16 bytes. It starts with the string's length, which is followed either by a short
//! string itself, or by a prefix, the number of a buffer, and an offset into that buffer.

use arrow_buffer::Buffer;
use arrow_data::{ByteView, MAX_INLINE_VIEW_LEN};
use pyo3::prelude::*;
use raddle::{Array, DType, ensure, error};

use super::buffers::{to_buffer, to_bytes};
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

const VIEW_SIZE: usize = 16;
const INLINE: usize = MAX_INLINE_VIEW_LEN as usize;
/// A view's length and offset are signed 32-bit integers.
const LIMIT: usize = i32::MAX as usize;

fn with_capacity<T>(len: usize) -> raddle::Result<Vec<T>> {
    let mut vector = Vec::new();
    let bytes = len.saturating_mul(size_of::<T>());
    vector.try_reserve_exact(len).map_err(|_| error!(Memory, "cannot allocate {bytes} bytes"))?;
    Ok(vector)
}

/// Returns the offsets and bytes of the strings that `views` describes, whose bytes are in `buffers`.
#[pyfunction]
pub fn _unpack_string_views(
    views: &Bound<'_, PyArray>,
    buffers: Vec<Bound<'_, PyArray>>,
) -> Result<(PyArray, PyArray)> {
    let buffers = buffers.iter().map(|buffer| to_buffer(&buffer.get().0));
    let buffers: Vec<Buffer> = buffers.collect::<raddle::Result<_>>()?;
    let (py, views) = (views.py(), to_buffer(&views.get().0)?);
    let (offsets, bytes) = compute(py, views.len(), || unpack(views.as_chunks().0, &buffers))?;
    Ok((PyArray(Array::from_vec(offsets)), PyArray(Array::from_vec(bytes))))
}

fn unpack(views: &[[u8; VIEW_SIZE]], buffers: &[Buffer]) -> raddle::Result<(Vec<i64>, Vec<u8>)> {
    let parse = |view: &[u8; VIEW_SIZE]| ByteView::from(u128::from_le_bytes(*view));
    let long_string = |view: ByteView| {
        let buffer = buffers.get(view.buffer_index as usize);
        let rest = buffer.and_then(|buffer| buffer.get(view.offset as usize..));
        let string = rest.and_then(|rest| rest.get(..view.length as usize));
        string.ok_or_else(|| error!(Value, "a string view reaches outside its buffer"))
    };
    let mut total = 0;
    for view in views.iter().map(parse) {
        let len = view.length as usize;
        total += if len <= INLINE { len } else { long_string(view)?.len() };
    }
    let mut offsets = with_capacity(views.len() + 1)?;
    let mut bytes: Vec<u8> = with_capacity(total + INLINE)?;
    offsets.push(0);
    for raw in views {
        let view = parse(raw);
        let end = bytes.len() + view.length as usize;
        if view.length as usize <= INLINE {
            // A copy of a fixed size is two instructions, whereas any other is a call.
            bytes.extend_from_slice(&raw[VIEW_SIZE - INLINE..]);
            bytes.truncate(end);
        } else {
            bytes.extend_from_slice(long_string(view)?);
        }
        offsets.push(end as i64);
    }
    Ok((offsets, bytes))
}

/// Returns the buffers of an array of string views: the views, and then the parts of `bytes` that
/// they refer to.
#[pyfunction]
pub fn _pack_string_views(
    offsets: &Bound<'_, PyArray>,
    bytes: &Bound<'_, PyArray>,
) -> Result<Vec<PyArray>> {
    let (py, offsets) = (offsets.py(), &offsets.get().0);
    ensure!(offsets.dtype() == DType::Int64, Type, "offsets must be int64");
    let (offsets, bytes) = (to_buffer(offsets)?, to_buffer(&bytes.get().0)?);
    let buffers = compute(py, offsets.len(), || pack(offsets.typed_data(), &bytes))?;
    Ok(buffers.iter().map(|buffer| to_bytes(buffer).map(PyArray)).collect::<raddle::Result<_>>()?)
}

fn pack(offsets: &[u64], bytes: &Buffer) -> raddle::Result<Vec<Buffer>> {
    let mut views: Vec<u128> = with_capacity(offsets.len())?;
    let (mut parts, mut part_start) = (Vec::new(), 0);
    for bounds in offsets.windows(2) {
        let (start, end) = (bounds[0] as usize, bounds[1] as usize);
        let string = bytes.get(start..end).ok_or_else(|| error!(Value, "an offset is invalid"))?;
        let len = string.len();
        ensure!(len <= LIMIT, Value, "a string has {len} bytes, but a view holds at most {LIMIT}");
        if end - part_start > LIMIT {
            parts.push(bytes.slice_with_length(part_start, start - part_start));
            part_start = start;
        }
        views.push(if len <= INLINE {
            let mut view = [0; VIEW_SIZE];
            view[0] = len as u8;
            view[VIEW_SIZE - INLINE..][..len].copy_from_slice(string);
            u128::from_le_bytes(view)
        } else {
            ByteView::new(len as u32, &string[..4])
                .with_buffer_index(parts.len() as u32)
                .with_offset((start - part_start) as u32)
                .as_u128()
        });
    }
    Ok([vec![Buffer::from_vec(views)], parts, vec![bytes.slice(part_start)]].concat())
}
