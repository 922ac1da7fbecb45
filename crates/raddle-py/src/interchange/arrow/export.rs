//! Exports arrays of buffers as Arrow capsules.

use arrow_data::ArrayData;
use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::DataType;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::buffers::to_buffer;
use super::import::child_fields;
use super::invalid;
use super::schema::RawType;
use super::stream::Stream;
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;
use crate::interpreter::gil::compute;

/// Shares the buffers of a Python `Chunk` without nulls. Consumers trust what they are given, so
/// this validates everything, down to the UTF-8 of strings.
fn share(chunk: &Bound<'_, PyAny>, data_type: &DataType) -> Result<ArrayData> {
    let len: usize = chunk.getattr("length")?.extract()?;
    let buffers: Vec<Bound<'_, PyArray>> = chunk.getattr("buffers")?.extract()?;
    let children: Vec<Bound<'_, PyAny>> = chunk.getattr("children")?.extract()?;
    let child_types = match data_type {
        DataType::Dictionary(_, values) => vec![&**values],
        _ => child_fields(data_type).iter().map(|field| field.data_type()).collect(),
    };
    let buffers = buffers.iter().map(|buffer| to_buffer(&buffer.get().0));
    let children = children.iter().zip(child_types).map(|(child, own)| share(child, own));
    let builder = ArrayData::builder(data_type.clone())
        .len(len)
        .buffers(buffers.collect::<raddle::Result<_>>()?)
        .child_data(children.collect::<Result<_>>()?)
        .align_buffers(true);
    Ok(compute(chunk.py(), len, || builder.build().map_err(invalid))?)
}

fn export(raw_type: &RawType, chunk: &Bound<'_, PyAny>) -> Result<FFI_ArrowArray> {
    let data_type = DataType::try_from(&raw_type.to_schema()?).map_err(invalid)?;
    Ok(FFI_ArrowArray::new(&share(chunk, &data_type)?))
}

/// Returns the schema capsule and the array capsule of a `Chunk` whose `LogicalType` is `logical`.
#[pyfunction]
pub fn _export_arrow<'py>(
    logical: &Bound<'py, PyAny>,
    chunk: &Bound<'py, PyAny>,
) -> Result<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
    let (py, raw_type) = (chunk.py(), RawType::extract(logical)?);
    Ok((
        PyCapsule::new_with_value(py, raw_type.to_schema()?, c"arrow_schema")?,
        PyCapsule::new_with_value(py, export(&raw_type, chunk)?, c"arrow_array")?,
    ))
}

/// Like `_export_arrow`, but returns the capsule of a stream that yields the one chunk.
#[pyfunction]
pub fn _export_arrow_stream<'py>(
    logical: &Bound<'py, PyAny>,
    chunk: &Bound<'py, PyAny>,
) -> Result<Bound<'py, PyCapsule>> {
    let raw_type = RawType::extract(logical)?;
    let array = export(&raw_type, chunk)?;
    let stream = Stream::once(raw_type, array);
    Ok(PyCapsule::new_with_value(chunk.py(), stream, c"arrow_array_stream")?)
}
