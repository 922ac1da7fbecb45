//! Converts between Arrow's C schema and Python's `LogicalType`.

use std::ffi::{CStr, c_char};

use arrow_schema::ffi::{FFI_ArrowSchema, Flags};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use raddle::{ensure, error};

use super::{guarded, invalid};
use crate::interpreter::exceptions::Result;

/// This leaves room for a struct at each of a `Ragged`'s 32 levels, and bounds the recursion.
const MAX_DEPTH: usize = 100;

/// The fields of a `LogicalType`, which Python receives as a tuple: the format, name, flags,
/// metadata, children, and dictionary (none or one).
///
/// The format is not parsed, so a type that arrow-rs lacks can still be named or left out.
#[derive(Clone, IntoPyObject)]
pub struct RawType(String, String, i64, Vec<(String, String)>, Vec<RawType>, Vec<RawType>);

impl RawType {
    pub fn read(schema: &FFI_ArrowSchema) -> raddle::Result<Self> {
        guarded(|| Self::read_level(schema, 0))
    }

    fn read_level(schema: &FFI_ArrowSchema, depth: usize) -> raddle::Result<Self> {
        ensure!(depth <= MAX_DEPTH, Value, "the Arrow type is nested more than {MAX_DEPTH} deep");
        ensure!(schema.release().is_some(), Value, "the Arrow schema has been used already");
        // A negative count arrives as a huge one.
        if i32::try_from(schema.children().size_hint().0).is_err() {
            return Err(invalid("a type has an impossible number of children"));
        }
        // The accessors for the format and name would panic on text that is not UTF-8.
        // SAFETY: the C interface starts a schema with these two pointers.
        let texts = unsafe { std::ptr::from_ref(schema).cast::<[*const c_char; 2]>().read() };
        let [format, name] = texts.map(|text| {
            // SAFETY: a live schema's format and name are C strings or null.
            let text = if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } };
            text.to_str().map(str::to_owned).map_err(|_| invalid(format!("{text:?} is not UTF-8")))
        });
        // arrow-rs refuses metadata that is not text. Without it, an extension type is its storage.
        let mut metadata = Vec::from_iter(schema.metadata().unwrap_or_default());
        metadata.sort();
        let read = |inner| Self::read_level(inner, depth + 1);
        Ok(Self(
            format?,
            name?,
            schema.flags().map_or(Flags::NULLABLE.bits(), |flags| flags.bits()),
            metadata,
            schema.children().map(read).collect::<raddle::Result<_>>()?,
            schema.dictionary().into_iter().map(read).collect::<raddle::Result<_>>()?,
        ))
    }

    /// Reads the attributes of a `LogicalType`.
    pub fn extract(logical: &Bound<'_, PyAny>) -> PyResult<Self> {
        let children: Vec<Bound<'_, PyAny>> = logical.getattr("children")?.extract()?;
        let dictionary = Some(logical.getattr("dictionary")?).filter(|inner| !inner.is_none());
        Ok(Self(
            logical.getattr("format")?.extract()?,
            logical.getattr("name")?.extract()?,
            logical.getattr("flags")?.extract()?,
            logical.getattr("metadata")?.extract()?,
            children.iter().map(Self::extract).collect::<PyResult<_>>()?,
            dictionary.iter().map(Self::extract).collect::<PyResult<_>>()?,
        ))
    }

    /// Builds a C schema that arrow-rs can parse, and find the layout of, without panicking.
    pub fn to_schema(&self) -> raddle::Result<FFI_ArrowSchema> {
        let Self(format, name, flags, metadata, children, dictionary) = self;
        let needed = match format.split(':').next() {
            Some("+l" | "+L" | "+vl" | "+vL" | "+m" | "+w") => 1,
            Some("+r") => 2,
            Some("+s" | "+ud" | "+us") => children.len(),
            _ => 0,
        };
        if children.len() != needed {
            let found = children.len();
            return Err(invalid(format!("the type {format:?} has {found} children, not {needed}")));
        }
        if format.starts_with("w:-") {
            return Err(invalid(format!("the type {format:?} has a negative size")));
        }
        let children = children.iter().map(Self::to_schema).collect::<raddle::Result<_>>()?;
        let dictionary = dictionary.first().map(Self::to_schema).transpose()?;
        let schema = FFI_ArrowSchema::try_new(format, children, dictionary)
            .and_then(|schema| schema.with_flags(Flags::from_bits_truncate(*flags)))
            .map_err(invalid)?
            .with_name(name)
            .map_err(|_| error!(Value, "Arrow cannot hold the null character in {name:?}"))?;
        // SAFETY: `try_new` made this schema.
        unsafe { schema.with_metadata(metadata.iter().map(|(key, value)| (key, value))) }
            .map_err(invalid)
    }
}

/// Reads the type in a schema capsule, without taking the schema out of the capsule.
#[pyfunction]
pub fn _read_arrow_schema(capsule: &Bound<'_, PyCapsule>) -> Result<RawType> {
    let schema = capsule.pointer_checked(Some(c"arrow_schema"))?;
    // SAFETY: a capsule of this name holds a schema, and keeps it alive.
    Ok(RawType::read(unsafe { schema.cast().as_ref() })?)
}
