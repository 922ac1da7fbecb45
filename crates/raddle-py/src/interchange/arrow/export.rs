//! Exports raddle's arrays as Arrow capsules.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use raddle::{Array, DType, Device, ensure, error};

use super::{ArrowArray, ArrowSchema, FORMATS, NULLABLE};
use crate::array::PyArray;
use crate::interpreter::exceptions::Result;

/// One nesting level of a column without nulls: its format, name, nullable flag, length and buffer.
/// `python/raddle/_interchange/arrow` passes these as `Level` tuples.
type Level<'py> = (Option<String>, String, bool, i64, Option<Bound<'py, PyArray>>);

/// The memory that an exported struct's pointers refer to. Arrow lets a consumer move the child out.
struct PrivateData<T, U> {
    child: Option<T>,
    children: [*mut T; 1],
    buffers: [*const u8; 2],
    contents: U,
}

impl<T, U> PrivateData<T, U> {
    fn leak(child: Option<T>, buffer: *const u8, contents: U) -> &'static mut Self {
        let owned = Box::leak(Box::new(Self {
            child,
            children: [null_mut()],
            buffers: [null(), buffer],
            contents,
        }));
        owned.children = [owned.child.as_mut().map_or(null_mut(), std::ptr::from_mut)];
        owned
    }
}

/// # Safety
/// `schema` must come from [`_export_arrow`], and must not have been released yet.
unsafe extern "C" fn release_schema(schema: *mut ArrowSchema) {
    // SAFETY: `_export_arrow` leaked this box, and Arrow releases a struct once.
    unsafe {
        drop(Box::from_raw((*schema).private.cast::<PrivateData<ArrowSchema, [CString; 2]>>()));
        (*schema).release = None;
    }
}

/// # Safety
/// `data` must come from [`_export_arrow`], and must not have been released yet.
unsafe extern "C" fn release_array(data: *mut ArrowArray) {
    // SAFETY: `_export_arrow` leaked this box, and Arrow releases a struct once.
    unsafe {
        drop(Box::from_raw((*data).private.cast::<PrivateData<ArrowArray, Option<Array>>>()));
        (*data).release = None;
    }
}

/// Returns the schema capsule and the array capsule of a column. `levels` starts with the outermost.
#[pyfunction]
pub fn _export_arrow<'py>(
    py: Python<'py>,
    levels: Vec<Level<'py>>,
) -> Result<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
    let (mut schema, mut data) = (None, None);
    for (format, name, nullable, len, buffer) in levels.into_iter().rev() {
        let buffer = buffer.map(|buffer| buffer.get().0.clone());
        let mut address = 0;
        if let Some(buffer) = &buffer {
            ensure!(
                buffer.device() == Device::Cpu && buffer.is_c_contiguous(),
                Value,
                "Arrow needs contiguous memory on the CPU"
            );
            address = buffer.device_address()?.0;
        }
        let dtype = buffer.as_ref().map_or(DType::Bool, Array::dtype);
        let format = format
            .as_deref()
            .or(FORMATS.iter().find(|(_, own)| *own == dtype).map(|(format, _)| *format));
        let format =
            format.ok_or_else(|| error!(Type, "Arrow has no {dtype}; cast the values first"))?;
        let (child_count, buffer_count) =
            (i64::from(schema.is_some()), 1 + i64::from(buffer.is_some()));

        let text = |text: &str| CString::new(text).map_err(PyErr::from);
        let owned = PrivateData::leak(schema.take(), null(), [text(format)?, text(&name)?]);
        schema = Some(ArrowSchema {
            format: owned.contents[0].as_ptr(),
            name: owned.contents[1].as_ptr(),
            metadata: null(),
            flags: if nullable { NULLABLE } else { 0 },
            child_count,
            children: owned.children.as_mut_ptr(),
            dictionary: null_mut(),
            release: Some(release_schema),
            private: std::ptr::from_mut(owned).cast(),
        });
        let owned =
            PrivateData::leak(data.take(), std::ptr::with_exposed_provenance(address), buffer);
        data = Some(ArrowArray {
            len,
            null_count: 0,
            offset: 0,
            buffer_count,
            child_count,
            buffers: owned.buffers.as_mut_ptr(),
            children: owned.children.as_mut_ptr(),
            dictionary: null_mut(),
            release: Some(release_array),
            private: std::ptr::from_mut(owned).cast(),
        });
    }
    Ok((
        PyCapsule::new_with_value(py, schema.unwrap_or_default(), c"arrow_schema")?,
        PyCapsule::new_with_value(py, data.unwrap_or_default(), c"arrow_array")?,
    ))
}
