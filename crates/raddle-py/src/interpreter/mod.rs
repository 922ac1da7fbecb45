//! The crate's dealings with CPython itself: exceptions, the GIL, calls into Python, and the
//! lifetime of Python objects. Nothing here knows the `Array` class.

pub mod exceptions;
pub mod gil;
pub mod invoke;
pub mod keep_alive;
pub mod object_cache;
