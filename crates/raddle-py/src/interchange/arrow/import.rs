//! Borrows the buffers of other libraries' arrays and streams.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use raddle::{Array, DType, MAX_AXES, ensure, error};

use super::{Data, FORMATS, NULLABLE, Schema, Stream};
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::release;
use crate::interpreter::invoke::Invoke;

/// Moves the struct out of a capsule, and leaves an empty one.
///
/// # Safety
/// A capsule of this name must hold a `T`.
unsafe fn take<T: Default>(capsule: &Bound<'_, PyAny>, name: &CStr) -> Result<T> {
    let pointer = capsule.cast::<PyCapsule>().map_err(PyErr::from)?.pointer_checked(Some(name))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { pointer.cast::<T>().replace(T::default()) })
}

/// A type, as the fields of `raddle._interchange.arrow.schema.Field`.
#[derive(IntoPyObject)]
pub struct Field(String, String, bool, Vec<Field>, Vec<Field>);

/// An array of that type, as the fields of `raddle._interchange.arrow.schema.Chunk`.
#[derive(IntoPyObject)]
pub struct Chunk(usize, usize, Option<PyArray>, Option<PyArray>, Vec<Chunk>, Vec<Chunk>);

/// The structs that a list of `count` pointers leads to.
///
/// # Safety
/// The pointers must lead to structs that live for `'a`.
unsafe fn children<'a, T: 'a>(list: *mut *mut T, count: i64) -> impl Iterator<Item = &'a T> {
    // SAFETY: the caller's promise.
    (0..count.max(0) as usize).map(move |nth| unsafe { &**list.add(nth) })
}

fn read_schema(schema: &Schema, depth: usize) -> Result<Field> {
    ensure!(depth <= MAX_AXES, Value, "the Arrow type is nested more than {MAX_AXES} deep");
    ensure!(schema.release.is_some(), Value, "the Arrow schema has been used already");
    let text = |text: *const c_char| match text.is_null() {
        true => String::new(),
        // SAFETY: a live schema's format and name are strings or null.
        false => unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned(),
    };
    let read = |inner| read_schema(inner, depth + 1);
    // SAFETY: a live schema owns its children, and its dictionary if that is not null.
    let (children, dictionary) =
        unsafe { (children(schema.children, schema.child_count), schema.dictionary.as_ref()) };
    Ok(Field(
        text(schema.format),
        text(schema.name),
        schema.flags & NULLABLE != 0,
        children.map(read).collect::<Result<_>>()?,
        dictionary.into_iter().map(read).collect::<Result<_>>()?,
    ))
}

/// Borrows the validity bits of every part of `data`, and the offsets or values of those parts that
/// are lists, numbers or bools. `root` keeps it alive.
fn read_chunk(field: &Field, data: &Data, root: &Arc<Data>) -> Result<Chunk> {
    let Field(format, _, _, inner_fields, dictionary_field) = field;
    let (Ok(len), Ok(offset)) = (usize::try_from(data.len), usize::try_from(data.offset)) else {
        let (len, offset) = (data.len, data.offset);
        return Err(error!(Value, "an Arrow array has length {len} and offset {offset}").into());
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
        let (bytes, owner) = ([count.saturating_mul(dtype.size())], Box::new(root.clone()));
        // SAFETY: the format says how long the buffer is, and the root keeps it alive.
        let bytes = unsafe {
            Array::from_raw_parts(start.cast_mut(), DType::UInt8, &bytes, &[1], false, owner)?
        };
        // Arrow only recommends alignment.
        let bytes = if start.addr().is_multiple_of(dtype.alignment()) {
            bytes
        } else {
            bytes.copy(raddle::Order::C)?.into_implicit_copy()
        };
        Ok(Some(PyArray(bytes.view_as(dtype)?)))
    };
    // The first buffer of a union holds its type ids.
    let has_nulls = data.null_count != 0 && !format.starts_with("+u");
    let validity = if has_nulls { buffer(0, DType::UInt8, end.div_ceil(8))? } else { None };
    let contents = match (&**format, FORMATS.iter().find(|(own, _)| own == format)) {
        ("+l", _) => buffer(1, DType::Int32, end.saturating_add(1))?,
        ("+L", _) => buffer(1, DType::Int64, end.saturating_add(1))?,
        ("b", _) => buffer(1, DType::UInt8, end.div_ceil(8))?,
        (_, Some(&(_, dtype))) => buffer(1, dtype, end)?,
        _ => None,
    };
    // SAFETY: a live array owns its children, and its dictionary if that is not null.
    let (children, dictionary) =
        unsafe { (children(data.children, data.child_count), data.dictionary.as_ref()) };
    let read_all = |fields: &[Field], parts: Vec<&Data>| {
        let (found, wanted) = (parts.len(), fields.len());
        ensure!(found == wanted, Value, "an Arrow array has {found} children, not {wanted}");
        fields
            .iter()
            .zip(parts)
            .map(|(field, part)| read_chunk(field, part, root))
            .collect::<Result<_>>()
    };
    let children = read_all(inner_fields, children.collect())?;
    let dictionary = read_all(dictionary_field, dictionary.into_iter().collect())?;
    Ok(Chunk(len, offset, validity, contents, children, dictionary))
}

fn read_root(field: &Field, root: Data) -> Result<Chunk> {
    ensure!(root.release.is_some(), Value, "the Arrow array has been used already");
    let root = Arc::new(root);
    read_chunk(field, &root, &root)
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

/// The type of an Arrow array or stream, and its chunks.
#[pyfunction]
pub fn _import_arrow(object: &Bound<'_, PyAny>) -> Result<(Field, Vec<Chunk>)> {
    let py = object.py();
    if let Some(export) = object.getattr_opt("__arrow_c_array__")? {
        let (schema, data): (Bound<'_, PyAny>, Bound<'_, PyAny>) = export.invoke(())?.extract()?;
        // SAFETY: the protocol gives these names their types.
        let (schema, data) =
            unsafe { (take(&schema, c"arrow_schema")?, take(&data, c"arrow_array")?) };
        let field = read_schema(&schema, 0)?;
        let chunk = read_root(&field, data)?;
        return Ok((field, vec![chunk]));
    }
    // SAFETY: as above.
    let mut stream: Stream =
        unsafe { take(&object.invoke_method("__arrow_c_stream__", ())?, c"arrow_array_stream")? };
    // SAFETY: the getter is the stream's own.
    let field = read_schema(&release(py, || unsafe { stream.get(stream.get_schema) })?, 0)?;
    let mut chunks = Vec::new();
    loop {
        // SAFETY: as above.
        let data = release(py, || unsafe { stream.get(stream.get_next) })?;
        if data.release.is_none() {
            return Ok((field, chunks));
        }
        chunks.push(read_root(&field, data)?);
    }
}

/// The type in a schema's capsule, which stays the caller's.
#[pyfunction]
pub fn _read_arrow_schema(capsule: &Bound<'_, PyCapsule>) -> Result<Field> {
    let schema = capsule.pointer_checked(Some(c"arrow_schema"))?;
    // SAFETY: the protocol gives this name its type, and the capsule keeps the schema alive.
    read_schema(unsafe { schema.cast::<Schema>().as_ref() }, 0)
}
