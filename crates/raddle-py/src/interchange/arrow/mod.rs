//! Arrow's C data and stream interfaces, through arrow-rs. This module only passes types and
//! validated buffers. `python/raddle/_interchange/arrow` interprets them.

mod buffers;
mod export;
mod import;
mod schema;
mod stream;
mod string_views;

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use export::{_export_arrow, _export_arrow_stream};
pub use import::ArrowSource;
use raddle::{Error, error};
pub use schema::_read_arrow_schema;
pub use string_views::{_pack_string_views, _unpack_string_views};

fn invalid(cause: impl Display) -> Error {
    error!(Value, "the Arrow data is invalid: {cause}")
}

/// Runs `read` on another library's structs. The accessors of arrow-rs report a missing pointer by
/// panicking, which this turns into an error.
fn guarded<T>(read: impl FnOnce() -> raddle::Result<T>) -> raddle::Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(invalid("a struct is incomplete")))
}
