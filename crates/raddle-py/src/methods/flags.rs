//! The object that `Array.flags` returns.

use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use raddle::Array;

use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};

/// How an array's memory is laid out and may be used. NumPy's keys work too: `flags["WRITEABLE"]`.
#[pyclass(module = "raddle", frozen, mapping)]
pub struct Flags(pub Py<PyArray>);

/// NumPy's long and short key for each flag, in the order of [`Flags::values`].
const KEYS: [(&str, &str); 5] = [
    ("C_CONTIGUOUS", "C"),
    ("F_CONTIGUOUS", "F"),
    ("OWNDATA", "O"),
    ("WRITEABLE", "W"),
    ("ALIGNED", "A"),
];

impl Flags {
    fn array(&self) -> &Array {
        &self.0.get().0
    }

    fn values(&self) -> [bool; 5] {
        [self.c_contiguous(), self.f_contiguous(), self.owndata(), self.writeable(), self.aligned()]
    }
}

#[pymethods]
impl Flags {
    /// Whether the elements are contiguous, with the last axis varying fastest.
    #[getter]
    fn c_contiguous(&self) -> bool {
        self.array().is_c_contiguous()
    }

    /// Another name for `c_contiguous`.
    #[getter]
    fn contiguous(&self) -> bool {
        self.c_contiguous()
    }

    /// Whether the elements are contiguous, with the first axis varying fastest.
    #[getter]
    fn f_contiguous(&self) -> bool {
        self.array().is_f_contiguous()
    }

    /// Whether the memory was allocated for this array.
    #[getter]
    fn owndata(&self) -> bool {
        self.array().owns_data()
    }

    /// Always true: misaligned input is copied, and a misaligned view is refused.
    #[getter]
    fn aligned(&self) -> bool {
        true
    }

    /// Whether the array may be written. This flag can be set, unless the memory itself is read-only.
    #[getter]
    fn writeable(&self) -> bool {
        self.array().is_writeable()
    }

    #[setter]
    fn set_writeable(&self, value: &Bound<'_, PyAny>) -> Result<()> {
        named("flags.writeable", || Ok(self.array().set_writeable(value.is_truthy()?)?))
    }

    fn __getitem__(&self, key: &str) -> PyResult<bool> {
        let found = KEYS.iter().position(|&(long, short)| key == long || key == short);
        found.map(|nth| self.values()[nth]).ok_or_else(|| {
            let known = KEYS.map(|(long, _)| long).join(", ");
            PyKeyError::new_err(format!("flags: {key} is not one of {known}"))
        })
    }

    fn __repr__(&self) -> String {
        let line =
            |((key, _), value)| format!("  {key} : {}\n", if value { "True" } else { "False" });
        KEYS.into_iter().zip(self.values()).map(line).collect()
    }
}
