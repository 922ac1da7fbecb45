//! Arrow's C data and stream interfaces. This module only passes buffers and type descriptions
//! through the C structs below. `python/raddle/_interchange/arrow` interprets them.

mod export;
mod import;

use std::ffi::{c_char, c_int, c_void};

pub use export::_export_arrow;
pub use import::{_import_arrow, _read_arrow_schema};
use raddle::DType;

const NULLABLE: i64 = 2;

/// Arrow's format string for each dtype that Arrow stores as a plain buffer of numbers.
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
struct ArrowSchema {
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
struct ArrowArray {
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
struct ArrowArrayStream {
    get_schema: Option<unsafe extern "C" fn(*mut Self, *mut ArrowSchema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Self, *mut ArrowArray) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private: *mut c_void,
}

/// Gives Arrow's structs an empty default, and a destructor that calls their `release` callback.
macro_rules! released_on_drop {
    ($($kind:ident)*) => {$(
        impl Default for $kind {
            fn default() -> Self {
                // SAFETY: every field is an integer or a nullable pointer. Arrow treats a struct
                // whose `release` is null as empty.
                unsafe { std::mem::zeroed() }
            }
        }

        impl Drop for $kind {
            fn drop(&mut self) {
                // SAFETY: a struct whose `release` is set still owns its contents.
                self.release.inspect(|release| unsafe { release(self) });
            }
        }

        // SAFETY: Arrow allows these structs to be moved, and to be released on any thread.
        unsafe impl Send for $kind {}
        // SAFETY: no field is ever changed through a shared reference.
        unsafe impl Sync for $kind {}
    )*};
}

released_on_drop!(ArrowSchema ArrowArray ArrowArrayStream);
