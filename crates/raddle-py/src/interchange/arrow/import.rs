//! Imports Arrow arrays and streams, sharing their buffers.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use raddle::{Array, DType, MAX_AXES, ensure, error};

use super::{ArrowArray, ArrowArrayStream, ArrowSchema, FORMATS, NULLABLE};
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::release;
use crate::interpreter::invoke::Invoke;

/// Moves the struct out of a capsule, and leaves an empty struct in its place.
///
/// # Safety
/// A capsule of this name must hold a `T`.
unsafe fn take<T: Default>(capsule: &Bound<'_, PyAny>, name: &CStr) -> Result<T> {
    let pointer = capsule.cast::<PyCapsule>().map_err(PyErr::from)?.pointer_checked(Some(name))?;
    // SAFETY: the capsule has this name, so the caller guarantees that it holds a `T`.
    Ok(unsafe { pointer.cast::<T>().replace(T::default()) })
}

/// An Arrow type: its format, name, nullable flag, children, and dictionary type (none or one).
/// Python receives it as a tuple, and makes a `Field` of it.
#[derive(IntoPyObject)]
pub struct Field(String, String, bool, Vec<Field>, Vec<Field>);

/// One Arrow array: its length, offset, validity bitmap, offsets or values, children, and dictionary
/// (none or one). Python receives it as a tuple, and makes a `Chunk` of it.
#[derive(IntoPyObject)]
pub struct Chunk(usize, usize, Option<PyArray>, Option<PyArray>, Vec<Chunk>, Vec<Chunk>);

/// Iterates over the structs that a C array of `count` pointers points to.
///
/// # Safety
/// `list` must hold `count` pointers to structs that live for `'a`.
unsafe fn children<'a, T: 'a>(list: *mut *mut T, count: i64) -> impl Iterator<Item = &'a T> {
    // SAFETY: the caller guarantees `count` valid pointers.
    (0..count.max(0) as usize).map(move |nth| unsafe { &**list.add(nth) })
}

fn read_schema(schema: &ArrowSchema, depth: usize) -> Result<Field> {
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

/// Wraps the buffers of `data` and its descendants as arrays: every validity bitmap, the offsets of
/// lists, and the values of numbers and bools. Each array keeps `root`, the buffers' owner, alive.
fn read_chunk(field: &Field, data: &ArrowArray, root: &Arc<ArrowArray>) -> Result<Chunk> {
    let Field(format, _, _, inner_fields, dictionary_field) = field;
    let (Ok(len), Ok(offset)) = (usize::try_from(data.len), usize::try_from(data.offset)) else {
        let (len, offset) = (data.len, data.offset);
        return Err(error!(Value, "an Arrow array has length {len} and offset {offset}").into());
    };
    let end = offset + len;
    let buffer = |nth: usize, dtype: DType, count: usize| -> Result<Option<PyArray>> {
        let start = match (nth as i64) < data.buffer_count {
            // SAFETY: `buffers` has `buffer_count` entries, and `nth` is below that count.
            true => unsafe { *data.buffers.add(nth) },
            false => null(),
        };
        if start.is_null() || len == 0 {
            return Ok(None);
        }
        let (bytes, owner) = ([count.saturating_mul(dtype.size())], Box::new(root.clone()));
        // SAFETY: Arrow's format guarantees the buffer's length, and `owner` keeps it alive.
        let bytes = unsafe {
            Array::from_raw_parts(start.cast_mut(), DType::UInt8, &bytes, &[1], false, owner)?
        };
        // Arrow recommends alignment but does not require it, so a misaligned buffer is copied.
        let bytes = if start.addr().is_multiple_of(dtype.alignment()) {
            bytes
        } else {
            bytes.copy(raddle::Order::C)?.into_implicit_copy()
        };
        Ok(Some(PyArray(bytes.view_as(dtype)?)))
    };
    // A union has no validity bitmap: its first buffer holds type ids.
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
    let read_all = |fields: &[Field], parts: Vec<&ArrowArray>| {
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

fn read_root(field: &Field, root: ArrowArray) -> Result<Chunk> {
    ensure!(root.release.is_some(), Value, "the Arrow array has been used already");
    let root = Arc::new(root);
    read_chunk(field, &root, &root)
}

impl ArrowArrayStream {
    /// Calls `get_schema` or `get_next`, and turns a failure into an error.
    ///
    /// # Safety
    /// `getter` must be a callback of this stream.
    unsafe fn get<T: Default>(
        &mut self,
        getter: Option<unsafe extern "C" fn(*mut Self, *mut T) -> c_int>,
    ) -> raddle::Result<T> {
        let getter = getter.filter(|_| self.release.is_some());
        let (getter, mut result) = (
            getter.ok_or_else(|| error!(Value, "the Arrow stream has been used already"))?,
            T::default(),
        );
        // SAFETY: the stream has not been released, and its error message is null or a C string.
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

/// Returns the type and the chunks of an Arrow array or stream.
#[pyfunction]
pub fn _import_arrow(object: &Bound<'_, PyAny>) -> Result<(Field, Vec<Chunk>)> {
    let py = object.py();
    if let Some(export) = object.getattr_opt("__arrow_c_array__")? {
        let (schema, data): (Bound<'_, PyAny>, Bound<'_, PyAny>) = export.invoke(())?.extract()?;
        // SAFETY: Arrow's capsule protocol fixes which struct a capsule of each name holds.
        let (schema, data) =
            unsafe { (take(&schema, c"arrow_schema")?, take(&data, c"arrow_array")?) };
        let field = read_schema(&schema, 0)?;
        let chunk = read_root(&field, data)?;
        return Ok((field, vec![chunk]));
    }
    // SAFETY: Arrow's capsule protocol says that a capsule of this name holds a stream.
    let mut stream: ArrowArrayStream =
        unsafe { take(&object.invoke_method("__arrow_c_stream__", ())?, c"arrow_array_stream")? };
    // SAFETY: `get_schema` is a callback of this stream.
    let field = read_schema(&release(py, || unsafe { stream.get(stream.get_schema) })?, 0)?;
    let mut chunks = Vec::new();
    loop {
        // SAFETY: `get_next` is a callback of this stream.
        let data = release(py, || unsafe { stream.get(stream.get_next) })?;
        if data.release.is_none() {
            return Ok((field, chunks));
        }
        chunks.push(read_root(&field, data)?);
    }
}

/// Reads the type in a schema capsule, without taking the schema out of the capsule.
#[pyfunction]
pub fn _read_arrow_schema(capsule: &Bound<'_, PyCapsule>) -> Result<Field> {
    let schema = capsule.pointer_checked(Some(c"arrow_schema"))?;
    // SAFETY: a capsule of this name holds an `ArrowSchema`, and keeps it alive.
    read_schema(unsafe { schema.cast::<ArrowSchema>().as_ref() }, 0)
}
