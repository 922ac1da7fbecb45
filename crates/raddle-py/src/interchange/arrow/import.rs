//! Imports Arrow arrays and streams, sharing their buffers.

use std::ffi::CStr;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::Buffer;
use arrow_data::ffi::FFI_ArrowArray;
use arrow_data::{ArrayData, BufferSpec, layout};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{DataType, Field};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use raddle::{ensure, error};

use super::buffers::{empty_buffer, to_bytes};
use super::schema::RawType;
use super::stream::Stream;
use super::{guarded, invalid};
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::release;
use crate::interpreter::invoke::Invoke;

/// An Arrow array or stream whose type is known, and whose data has not been read yet.
#[pyclass(module = "raddle._raddle")]
pub struct ArrowSource {
    /// The type of the data, as nested tuples.
    #[pyo3(get)]
    raw_type: RawType,
    array: Option<FFI_ArrowArray>,
    stream: Option<Stream>,
}

#[pymethods]
impl ArrowSource {
    #[new]
    fn new(object: &Bound<'_, PyAny>) -> Result<Self> {
        if let Some(export) = object.getattr_opt("__arrow_c_array__")? {
            let (schema, array) = export.invoke(())?.extract()?;
            // SAFETY: Arrow's capsule protocol fixes which struct a capsule of each name holds.
            let (schema, array) = unsafe {
                (
                    take(&schema, c"arrow_schema", FFI_ArrowSchema::empty())?,
                    take(&array, c"arrow_array", FFI_ArrowArray::empty())?,
                )
            };
            ensure!(!array.is_released(), Value, "the Arrow array has been used already");
            return Ok(Self {
                raw_type: RawType::read(&schema)?,
                array: Some(array),
                stream: None,
            });
        }
        let capsule = object.invoke_method("__arrow_c_stream__", ())?;
        // SAFETY: Arrow's capsule protocol says that a capsule of this name holds a stream.
        let mut stream = unsafe { take(&capsule, c"arrow_array_stream", Stream::empty())? };
        let schema = release(object.py(), || stream.schema())?;
        Ok(Self { raw_type: RawType::read(&schema)?, array: None, stream: Some(stream) })
    }

    /// Reads every chunk as the `LogicalType` `logical`, which must have the layout of the source's
    /// own type. A field that it gives the null type is not touched.
    fn read(&mut self, logical: &Bound<'_, PyAny>) -> Result<Vec<Chunk>> {
        let py = logical.py();
        let data_type = DataType::try_from(&RawType::extract(logical)?.to_schema()?);
        let data_type = data_type.map_err(invalid)?;
        let mut chunks = Vec::new();
        loop {
            let array = match &mut self.stream {
                Some(stream) => release(py, || stream.next_array())?,
                None => self.array.take(),
            };
            let Some(root) = array.map(Arc::new) else { return Ok(chunks) };
            chunks.push(Chunk::new(&guarded(|| borrow(&root, &data_type, "", &root))?)?);
            py.check_signals()?;
        }
    }
}

/// Moves the struct out of a capsule, and leaves the released struct `empty` in its place.
///
/// # Safety
/// A capsule of this name must hold a `T`.
unsafe fn take<T>(capsule: &Bound<'_, PyAny>, name: &CStr, empty: T) -> Result<T> {
    let pointer = capsule.cast::<PyCapsule>().map_err(PyErr::from)?.pointer_checked(Some(name))?;
    // SAFETY: the capsule has this name, so the caller guarantees that it holds a `T`.
    Ok(unsafe { pointer.cast::<T>().replace(empty) })
}

/// One Arrow array: its length, offset, validity bitmap, other buffers as bytes, and children or
/// dictionary. Python receives it as a tuple, and makes a `Chunk` of it.
#[derive(IntoPyObject)]
pub struct Chunk(usize, usize, Option<PyArray>, Vec<PyArray>, Vec<Chunk>);

impl Chunk {
    fn new(data: &ArrayData) -> raddle::Result<Self> {
        let bytes = |buffer| to_bytes(buffer).map(PyArray);
        Ok(Self(
            data.len(),
            data.offset(),
            data.nulls().map(|nulls| bytes(nulls.buffer())).transpose()?,
            data.buffers().iter().map(bytes).collect::<raddle::Result<_>>()?,
            data.child_data().iter().map(Self::new).collect::<raddle::Result<_>>()?,
        ))
    }
}

/// Wraps `array`, a part of `root`, and validates its sizes. `column` names it in errors.
///
/// The reader checks offsets and indices as it uses them. A full validation here would cover the
/// whole of a child again for each slice of its parent.
fn borrow(
    array: &FFI_ArrowArray,
    data_type: &DataType,
    column: &str,
    root: &Arc<FFI_ArrowArray>,
) -> raddle::Result<ArrayData> {
    let fail = |cause: String| match column {
        "" => invalid(cause),
        _ => error!(Value, "the Arrow data of column '{column}' is invalid: {cause}"),
    };
    let (len, offset) = (array.len() as i64, array.offset() as i64);
    if len < 0 || offset < 0 || len.checked_add(offset).is_none() {
        return Err(fail(format!("an array has length {len} and offset {offset}")));
    }
    if array.is_empty() {
        // Producers differ in which buffers they give an empty array.
        return Ok(ArrayData::new_empty(data_type));
    }
    if data_type.is_null() {
        return Ok(ArrayData::new_null(data_type, array.len()));
    }

    let fields = child_fields(data_type);
    if array.num_children() != fields.len() {
        let (found, needed) = (array.num_children() as i64, fields.len());
        return Err(fail(format!("an array has {found} children, not {needed}")));
    }
    let mut children = Vec::new();
    for (nth, field) in fields.into_iter().enumerate() {
        let column = match data_type {
            DataType::Struct(_) if column.is_empty() => field.name(),
            DataType::Struct(_) => &format!("{column}.{}", field.name()),
            _ => column,
        };
        children.push(borrow(array.child(nth), field.data_type(), column, root)?);
    }
    if let DataType::Dictionary(_, values) = data_type {
        let dictionary = array.dictionary().ok_or_else(|| fail("it has no dictionary".into()))?;
        children.push(borrow(dictionary, values, column, root)?);
    }

    let (validity, buffers) = borrow_buffers(array, data_type, root).map_err(fail)?;
    let builder = ArrayData::builder(data_type.clone())
        .len(array.len())
        .offset(array.offset())
        .null_bit_buffer(validity)
        .buffers(buffers)
        .child_data(children)
        // Arrow recommends alignment but does not require it, so a misaligned buffer is copied.
        .align_buffers(true);
    // SAFETY: the data is validated next, and later only its buffers are used, as plain bytes.
    let data = unsafe { builder.build_unchecked() };
    data.validate().map_err(|cause| fail(cause.to_string()))?;
    Ok(data)
}

pub(super) fn child_fields(data_type: &DataType) -> Vec<&Field> {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
        FixedSizeList(item, _) | Map(item, _) => vec![item],
        Struct(fields) => fields.iter().map(|field| &**field).collect(),
        RunEndEncoded(ends, values) => vec![ends, values],
        _ => Vec::new(),
    }
}

/// Returns the validity bitmap and the other buffers. The C interface passes no sizes, so these
/// follow from the type, the length and the last offset.
fn borrow_buffers(
    array: &FFI_ArrowArray,
    data_type: &DataType,
    root: &Arc<FFI_ArrowArray>,
) -> std::result::Result<(Option<Buffer>, Vec<Buffer>), String> {
    use DataType::*;
    let (layout, end) = (layout(data_type), array.offset() + array.len());
    let first = usize::from(layout.can_contain_null_mask);
    let needed = first + layout.buffers.len() + usize::from(layout.variadic);
    let count = array.num_buffers();
    if count < needed || i32::try_from(count).is_err() {
        return Err(format!("an array has {} buffers, not {needed}", count as i64));
    }
    let buffer = |nth: usize, size: usize| match NonNull::new(array.buffer(nth).cast_mut()) {
        _ if size == 0 => Ok(empty_buffer()),
        _ if size > isize::MAX as usize => Err(format!("buffer {nth} has an impossible size")),
        // SAFETY: Arrow's format guarantees the buffer's size, and `root` keeps it alive.
        Some(start) => Ok(unsafe { Buffer::from_custom_allocation(start, size, root.clone()) }),
        None => Err(format!("an array of length {} lacks buffer {nth}", array.len())),
    };

    let has_nulls = first == 1 && array.null_count_opt() != Some(0);
    // A count of -1 means that it is unknown, and then there need not be a bitmap.
    let has_bitmap = has_nulls && (array.null_count_opt().is_some() || !array.buffer(0).is_null());
    let validity = has_bitmap.then(|| buffer(0, end.div_ceil(8))).transpose()?;
    let has_end_offset = matches!(
        data_type,
        List(_) | LargeList(_) | Map(..) | Utf8 | LargeUtf8 | Binary | LargeBinary
    );
    let mut buffers: Vec<Buffer> = Vec::new();
    for (nth, spec) in layout.buffers.iter().enumerate() {
        let size = match spec {
            BufferSpec::FixedWidth { byte_width, .. } => {
                (end + usize::from(has_end_offset)).saturating_mul(*byte_width)
            }
            BufferSpec::VariableWidth => {
                let width = buffers[0].len() / (end + 1);
                size_from(&buffers[0][end * width..])
            }
            BufferSpec::BitMap => end.div_ceil(8),
            BufferSpec::AlwaysNull => 0,
        };
        buffers.push(buffer(first + nth, size)?);
    }
    if layout.variadic {
        // The last buffer holds the sizes of those between it and the views.
        let sizes = buffer(count - 1, (count - needed) * 8)?;
        for (nth, size) in sizes.chunks(8).enumerate() {
            buffers.push(buffer(needed - 1 + nth, size_from(size))?);
        }
    }
    Ok((validity, buffers))
}

/// Reads a signed integer of 4 or 8 bytes. A negative one becomes a size that no buffer has.
fn size_from(bytes: &[u8]) -> usize {
    match *bytes {
        [a, b, c, d] => i32::from_ne_bytes([a, b, c, d]) as usize,
        _ => bytes.try_into().map_or(usize::MAX, |bytes| i64::from_ne_bytes(bytes) as usize),
    }
}
