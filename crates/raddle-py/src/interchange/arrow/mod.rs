//! Arrow's C data and stream interfaces. This moves the buffers, and `raddle._interchange.arrow` gives them
//! meaning.

mod export;
mod import;

use std::ffi::{c_char, c_int, c_void};

pub use export::_export_arrow;
pub use import::{_import_arrow, _read_arrow_schema};
use raddle::DType;

const NULLABLE: i64 = 2;

const FORMATS: [(&str, DType); 11] = [
    ("c", DType::Int8),
    ("C", DType::UInt8),
    ("s", DType::Int16),
    ("S", DType::UInt16),
    ("i", DType::Int32),
    ("I", DType::UInt32),
    ("l", DType::Int64),
    ("L", DType::UInt64),
    ("e", DType::Float16),
    ("f", DType::Float32),
    ("g", DType::Float64),
];

#[repr(C)]
struct Schema {
    format: *const c_char,
    name: *const c_char,
    metadata: *const c_char,
    flags: i64,
    child_count: i64,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private: *mut c_void,
}

#[repr(C)]
struct Data {
    len: i64,
    null_count: i64,
    offset: i64,
    buffer_count: i64,
    child_count: i64,
    buffers: *mut *const u8,
    children: *mut *mut Self,
    dictionary: *mut Self,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private: *mut c_void,
}

#[repr(C)]
struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut Schema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Self, *mut Data) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private: *mut c_void,
}

/// Arrow lets each of these be moved, and released on any thread.
macro_rules! released_on_drop {
    ($($kind:ident)*) => {$(
        impl Default for $kind {
            fn default() -> Self {
                // SAFETY: it holds only integers and nullable pointers. With no `release` it is empty.
                unsafe { std::mem::zeroed() }
            }
        }

        impl Drop for $kind {
            fn drop(&mut self) {
                // SAFETY: while it has the callback, it owns its contents.
                self.release.inspect(|release| unsafe { release(self) });
            }
        }

        // SAFETY: as above.
        unsafe impl Send for $kind {}
        // SAFETY: a shared one is never changed.
        unsafe impl Sync for $kind {}
    )*};
}

released_on_drop!(Schema Data Stream);
