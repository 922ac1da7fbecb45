//! Python objects that are made on first use. PyO3's own cells let go of the GIL while they are
//! marked as being filled, so a child that is forked just then waits on them for ever.

use std::sync::OnceLock;

use pyo3::prelude::*;

/// Threads may each make the object, and the first to finish wins.
pub struct Lazy(OnceLock<Py<PyAny>>);

impl Lazy {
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

/// An attribute of a module.
macro_rules! imported {
    ($py:expr, $module:literal, $name:literal) => {{
        static OBJECT: $crate::interpreter::object_cache::Lazy =
            $crate::interpreter::object_cache::Lazy::new();
        OBJECT.get_or_make($py, || $py.import($module)?.getattr($name))
    }};
}

/// A string that Python looks up quickly.
macro_rules! interned {
    ($py:expr, $text:literal) => {{
        static TEXT: std::sync::OnceLock<Py<pyo3::types::PyString>> = std::sync::OnceLock::new();
        // Making a string never lets go of the GIL.
        TEXT.get_or_init(|| pyo3::types::PyString::intern($py, $text).unbind()).bind($py)
    }};
}

pub(crate) use {imported, interned};
