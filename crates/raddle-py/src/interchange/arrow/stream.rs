//! Arrow's C stream interface. arrow-rs has it only in `arrow-array`, which is slow to build and
//! takes only streams of tables.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use arrow_data::ffi::FFI_ArrowArray;
use arrow_schema::ffi::FFI_ArrowSchema;
use raddle::{Result, error};

use super::schema::RawType;

type Getter<T> = Option<unsafe extern "C" fn(*mut Stream, *mut T) -> c_int>;

/// The C struct `ArrowArrayStream`.
#[repr(C)]
pub struct Stream {
    get_schema: Getter<FFI_ArrowSchema>,
    get_next: Getter<FFI_ArrowArray>,
    get_last_error: Option<unsafe extern "C" fn(*mut Self) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Self)>,
    private: *mut c_void,
}

// SAFETY: Arrow lets any thread use a stream, one at a time, and every use needs `&mut`.
unsafe impl Send for Stream {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for Stream {}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: a stream whose `release` is set still owns its contents.
        self.release.inspect(|release| unsafe { release(self) });
    }
}

impl Stream {
    /// A stream that has been released.
    pub fn empty() -> Self {
        Self {
            get_schema: None,
            get_next: None,
            get_last_error: None,
            release: None,
            private: null_mut(),
        }
    }

    pub fn schema(&mut self) -> Result<FFI_ArrowSchema> {
        // SAFETY: `get_schema` is a callback of this stream.
        unsafe { self.get(self.get_schema, FFI_ArrowSchema::empty()) }
    }

    /// Returns the next array, or `None` at the end.
    pub fn next_array(&mut self) -> Result<Option<FFI_ArrowArray>> {
        // SAFETY: `get_next` is a callback of this stream.
        let array = unsafe { self.get(self.get_next, FFI_ArrowArray::empty()) }?;
        Ok((!array.is_released()).then_some(array))
    }

    /// Has `getter` fill in `result`, and turns a failure into an error.
    ///
    /// # Safety
    /// `getter` must be a callback of this stream.
    unsafe fn get<T>(&mut self, getter: Getter<T>, mut result: T) -> Result<T> {
        let getter = getter.filter(|_| self.release.is_some());
        let getter =
            getter.ok_or_else(|| error!(Value, "the Arrow stream has been used already"))?;
        // SAFETY: the stream has not been released.
        let status = unsafe { getter(self, &mut result) };
        if status == 0 {
            return Ok(result);
        }
        // SAFETY: the last call failed, so the message is null or a C string.
        let message = unsafe {
            let text = self.get_last_error.map_or(null(), |get| get(self));
            if text.is_null() { c"" } else { CStr::from_ptr(text) }.to_string_lossy()
        };
        Err(error!(Value, "the Arrow stream failed with error {status}: {message}"))
    }

    /// A stream that yields one array.
    pub fn once(raw_type: RawType, array: FFI_ArrowArray) -> Self {
        Self {
            get_schema: Some(Once::get_schema),
            get_next: Some(Once::get_next),
            get_last_error: Some(Once::get_last_error),
            release: Some(Once::release),
            private: Box::into_raw(Box::new(Once { raw_type, array })).cast(),
        }
    }
}

/// The private data of [`Stream::once`], with its callbacks.
struct Once {
    raw_type: RawType,
    array: FFI_ArrowArray,
}

impl Once {
    /// # Safety
    /// `stream` must be a live stream from [`Stream::once`], and `out` must be writeable.
    unsafe extern "C" fn get_schema(stream: *mut Stream, out: *mut FFI_ArrowSchema) -> c_int {
        // SAFETY: such a stream's private data is a `Once`.
        let once = unsafe { &*(*stream).private.cast::<Self>() };
        let Ok(schema) = once.raw_type.to_schema() else { return libc::EINVAL };
        // SAFETY: the caller guarantees that `out` is writeable.
        unsafe { out.write(schema) };
        0
    }

    /// # Safety
    /// `stream` must be a live stream from [`Stream::once`], and `out` must be writeable.
    unsafe extern "C" fn get_next(stream: *mut Stream, out: *mut FFI_ArrowArray) -> c_int {
        // SAFETY: such a stream's private data is a `Once`. The released array that this leaves in
        // it marks the end of the stream on the next call.
        unsafe {
            out.write(FFI_ArrowArray::from_raw(&mut (*(*stream).private.cast::<Self>()).array))
        };
        0
    }

    extern "C" fn get_last_error(_: *mut Stream) -> *const c_char {
        null()
    }

    /// # Safety
    /// `stream` must be a live stream from [`Stream::once`].
    unsafe extern "C" fn release(stream: *mut Stream) {
        // SAFETY: `Stream::once` leaked this box, and a stream is released once.
        unsafe {
            drop(Box::from_raw((*stream).private.cast::<Self>()));
            (*stream).release = None;
        }
    }
}
