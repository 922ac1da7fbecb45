//! Borrows the buffers of other libraries' arrays and streams.

use std::ffi::{CStr, c_int};
use std::ptr::null;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use raddle::{Array, DType, MAX_AXES, ensure, error};

use super::{Data, FORMATS, Schema, Stream};
use crate::array::PyArray;
use crate::callback::Invoke;
use crate::errors::Result;
use crate::gil::release;

/// Moves the struct out of a capsule, and leaves an empty one.
///
/// # Safety
/// A capsule of this name must hold a `T`.
unsafe fn take<T: Default>(capsule: &Bound<'_, PyAny>, name: &CStr) -> Result<T> {
    let pointer = capsule.cast::<PyCapsule>().map_err(PyErr::from)?.pointer_checked(Some(name))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { pointer.cast::<T>().replace(T::default()) })
}

/// The format, length and offset of a level, its validity bits if some may be unset, and its buffer.
type Level = (String, usize, usize, Option<PyArray>, Option<PyArray>);

/// The formats of the levels, from the outside.
fn formats(mut schema: &Schema) -> Result<Vec<String>> {
    ensure!(schema.release.is_some(), Value, "the Arrow schema has been used already");
    let mut formats = Vec::new();
    loop {
        // SAFETY: a live schema has a format.
        let format = unsafe { CStr::from_ptr(schema.format) }.to_string_lossy().into_owned();
        let is_list = matches!(&*format, "+l" | "+L") || format.starts_with("+w:");
        let is_number =
            matches!(&*format, "b" | "n") || FORMATS.iter().any(|(own, _)| *own == format);
        ensure!(
            schema.dictionary.is_null(),
            Type,
            "the Arrow array is dictionary-encoded; decode it first"
        );
        ensure!(
            is_number || is_list && schema.child_count == 1,
            Type,
            "Arrow format {format:?} is not a list, a number or bool"
        );
        ensure!(formats.len() <= MAX_AXES, Value, "the lists are nested more than {MAX_AXES} deep");
        formats.push(format);
        if is_number {
            return Ok(formats);
        }
        // SAFETY: it has that one child.
        schema = unsafe { &**schema.children };
    }
}

fn levels(formats: &[String], root: Data) -> Result<Vec<Level>> {
    ensure!(root.release.is_some(), Value, "the Arrow array has been used already");
    let (root, mut levels) = (Arc::new(root), Vec::new());
    let mut data = &*root;
    for format in formats {
        let (Ok(len), Ok(offset)) = (usize::try_from(data.len), usize::try_from(data.offset))
        else {
            return Err(error!(
                Value,
                "an Arrow array has length {} and offset {}", data.len, data.offset
            )
            .into());
        };
        let end = offset + len;
        let buffer = |nth: usize, dtype: DType, count: usize| -> Result<Option<PyArray>> {
            let start = match (nth as i64) < data.buffer_count {
                // SAFETY: the producer lists that many buffers.
                true => unsafe { *data.buffers.add(nth) },
                false => null(),
            };
            if start.is_null() || len == 0 {
                return Ok(None);
            }
            let bytes = [count.saturating_mul(dtype.size())];
            // SAFETY: the format says how long the buffer is, and the root keeps it alive.
            let bytes = unsafe {
                Array::from_raw_parts(
                    start.cast_mut(),
                    DType::UInt8,
                    &bytes,
                    &[1],
                    false,
                    Box::new(root.clone()),
                )?
            };
            // Arrow only recommends alignment.
            let bytes = if start.addr().is_multiple_of(dtype.alignment()) {
                bytes
            } else {
                bytes.copy(raddle::Order::C)?
            };
            Ok(Some(PyArray(bytes.view_as(dtype)?)))
        };
        let validity =
            if data.null_count == 0 { None } else { buffer(0, DType::UInt8, end.div_ceil(8))? };
        let contents = match (&**format, FORMATS.iter().find(|(own, _)| own == format)) {
            ("+l", _) => buffer(1, DType::Int32, end.saturating_add(1))?,
            ("+L", _) => buffer(1, DType::Int64, end.saturating_add(1))?,
            ("b", _) => buffer(1, DType::UInt8, end.div_ceil(8))?,
            (_, Some(&(_, dtype))) => buffer(1, dtype, end)?,
            _ => None,
        };
        levels.push((format.clone(), len, offset, validity, contents));
        if levels.len() < formats.len() {
            ensure!(
                data.child_count == 1,
                Value,
                "an Arrow list has {} children, not 1",
                data.child_count
            );
            // SAFETY: it has that one child.
            data = unsafe { &**data.children };
        }
    }
    Ok(levels)
}

impl Stream {
    /// # Safety
    /// `getter` must be one of its own.
    unsafe fn get<T: Default>(
        &mut self,
        getter: Option<unsafe extern "C" fn(*mut Self, *mut T) -> c_int>,
    ) -> raddle::Result<T> {
        let getter = getter.filter(|_| self.release.is_some());
        let (getter, mut result) = (
            getter.ok_or_else(|| error!(Value, "the Arrow stream has been used already"))?,
            T::default(),
        );
        // SAFETY: the stream is live, and its message is null or a string.
        unsafe {
            let status = getter(self, &mut result);
            if status == 0 {
                return Ok(result);
            }
            let message = self.get_last_error.map(|get| get(self)).filter(|text| !text.is_null());
            Err(error!(
                Value,
                "the Arrow stream failed with error {status}: {}",
                message.map_or(c"", |text| CStr::from_ptr(text)).to_string_lossy()
            ))
        }
    }
}

/// The formats of an Arrow array or stream, and the levels of each of its chunks.
#[pyfunction]
pub fn _import_arrow(object: &Bound<'_, PyAny>) -> Result<(Vec<String>, Vec<Vec<Level>>)> {
    let (py, mut chunks) = (object.py(), Vec::new());
    if let Some(export) = object.getattr_opt("__arrow_c_array__")? {
        let (schema, data): (Bound<'_, PyAny>, Bound<'_, PyAny>) = export.invoke(())?.extract()?;
        // SAFETY: the protocol gives these names their types.
        let (schema, data) =
            unsafe { (take(&schema, c"arrow_schema")?, take(&data, c"arrow_array")?) };
        let formats = formats(&schema)?;
        chunks.push(levels(&formats, data)?);
        return Ok((formats, chunks));
    }
    // SAFETY: as above.
    let mut stream: Stream =
        unsafe { take(&object.invoke_method("__arrow_c_stream__", ())?, c"arrow_array_stream")? };
    // SAFETY: the getter is the stream's own.
    let formats = formats(&release(py, || unsafe { stream.get(stream.get_schema) })?)?;
    loop {
        // SAFETY: as above.
        let data = release(py, || unsafe { stream.get(stream.get_next) })?;
        if data.release.is_none() {
            return Ok((formats, chunks));
        }
        chunks.push(levels(&formats, data)?);
    }
}
