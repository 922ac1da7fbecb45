//! Living with CPython: exceptions, the GIL, calls into Python, and the lifetime of Python objects.

pub mod exceptions;
pub mod gil;
pub mod invoke;
pub mod keep_alive;
pub mod object_cache;
