//! Caches for Python objects that are created on first use.
//!
//! PyO3's own cells release the GIL while they are marked as being initialized. A child process
//! that is forked at that moment would wait on the cell forever.

use std::sync::OnceLock;

use pyo3::prelude::*;

/// A cell for one Python object. Several threads may create the object, and the first to finish
/// stores its result.
pub struct CachedObject(OnceLock<Py<PyAny>>);

impl CachedObject {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub fn get_or_make<'py>(
        &self,
        py: Python<'py>,
        make: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
    ) -> PyResult<&Bound<'py, PyAny>> {
        if let Some(object) = self.0.get() {
            return Ok(object.bind(py));
        }
        let made = make()?.unbind();
        Ok(self.0.get_or_init(|| made).bind(py))
    }
}

/// Imports an attribute of another library's module, once. For raddle's own, see `crate::hooks`.
macro_rules! imported {
    ($py:expr, $module:literal, $name:literal) => {{
        static OBJECT: $crate::interpreter::object_cache::CachedObject =
            $crate::interpreter::object_cache::CachedObject::new();
        OBJECT.get_or_make($py, || $py.import($module)?.getattr($name))
    }};
}

/// An interned Python string, which makes attribute look-ups fast.
macro_rules! interned {
    ($py:expr, $text:literal) => {{
        static TEXT: std::sync::OnceLock<Py<pyo3::types::PyString>> = std::sync::OnceLock::new();
        // Creating a string never releases the GIL, so no fork can find this cell half initialized.
        TEXT.get_or_init(|| pyo3::types::PyString::intern($py, $text).unbind()).bind($py)
    }};
}

pub(crate) use {imported, interned};
