//! Turns raddle's errors into the exceptions that NumPy would raise.
//!
//! Each exception has the attributes `operation` (a name or `None`) and `detail` (the message without
//! that name), and `index`, `axis`, `size` and `segment` where they apply, so that Python code never
//! has to parse a message.

#![allow(clippy::disallowed_types, reason = "the exceptions' cells are filled at import")]

use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOverflowError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use pyo3::types::PyType;
use raddle::{During, Error, ErrorFields, ErrorKind};

use super::gil::take_interruption;
use super::invoke::Invoke;
use super::object_cache::{imported, interned};

pyo3::import_exception!(numpy.exceptions, AxisError);

pyo3::create_exception!(
    raddle,
    KernelError,
    pyo3::exceptions::PyException,
    "A kernel cannot be compiled."
);

pub type Result<T> = std::result::Result<T, Failure>;

/// An error from the `raddle` crate, or an exception that Python raised during the call.
pub enum Failure {
    Raddle(Error),
    Python(Box<PyErr>),
}

impl Failure {
    pub fn is_type_error(&self, py: Python<'_>) -> bool {
        match self {
            Self::Raddle(error) => error.kind() == ErrorKind::Type,
            Self::Python(error) => error.is_instance_of::<PyTypeError>(py),
        }
    }
}

/// Runs `body`, and prefixes any error from it with the name of the operation.
#[inline(always)]
pub fn named<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|failure| name_failure(failure, operation))
}

#[cold]
fn name_failure(failure: Failure, operation: &'static str) -> Failure {
    match failure {
        Failure::Raddle(error) => Failure::Raddle(error.during(operation)),
        Failure::Python(error) => Python::attach(|py| {
            // Only these built-in classes are known to be constructible from a message alone.
            let class = error.get_type(py);
            let can_rebuild = class.is(py.get_type::<PyTypeError>())
                || class.is(py.get_type::<PyValueError>())
                || class.is(py.get_type::<PyOverflowError>());
            if !can_rebuild {
                return Failure::Python(error);
            }
            // An exception from a Python hook may have started as one of raddle's, with fields.
            let original = error.value(py);
            let fields = ErrorFields {
                index: attribute(original, "index"),
                axis: attribute(original, "axis"),
                size: attribute(original, "size"),
                segment: attribute(original, "segment"),
            };
            let message = original.to_string();
            let detail = message.strip_prefix(&format!("{operation}: ")).unwrap_or(&message);
            exception(&class, Some(operation), detail, fields).into()
        }),
    }
}

fn attribute<'py, T: FromPyObjectOwned<'py>>(object: &Bound<'py, PyAny>, name: &str) -> Option<T> {
    object.getattr_opt(name).ok()??.extract().ok()
}

/// Creates an exception of `class`, with the attributes that this module's documentation lists.
fn exception(
    class: &Bound<'_, PyType>,
    operation: Option<&str>,
    detail: &str,
    ErrorFields { index, axis, size, segment }: ErrorFields,
) -> PyErr {
    let py = class.py();
    let create = || {
        let message = operation.map_or_else(|| detail.into(), |name| format!("{name}: {detail}"));
        let instance = class.as_any().invoke((message,))?;
        // The instance's dict is what pickling saves. Writing to it also bypasses the `axis` slot of
        // NumPy's AxisError, which would replace the message with NumPy's own if it were set.
        let attributes = instance.getattr(interned!(py, "__dict__"))?;
        attributes.set_item(interned!(py, "operation"), operation)?;
        attributes.set_item(interned!(py, "detail"), detail)?;
        let [axis, size, segment] = [axis, size, segment].map(|field| field.map(|n| n as i128));
        for (name, field) in
            [("index", index), ("axis", axis), ("size", size), ("segment", segment)]
        {
            if let Some(value) = field {
                attributes.set_item(name, value)?;
            }
        }
        // Unlike `from_value`, this lets Python chain the exception to the one being handled.
        Ok(PyErr::from_type(class.clone(), instance.unbind()))
    };
    create().unwrap_or_else(|error: PyErr| error)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Raddle(error)
    }
}

impl From<PyErr> for Failure {
    #[cold]
    fn from(error: PyErr) -> Self {
        Self::Python(Box::new(error))
    }
}

impl From<Failure> for PyErr {
    #[cold]
    fn from(failure: Failure) -> Self {
        let error = match failure {
            Failure::Raddle(error) => error,
            Failure::Python(error) => return *error,
        };
        Python::attach(|py| {
            let class = match error.kind() {
                ErrorKind::Index => py.get_type::<PyIndexError>(),
                ErrorKind::Axis => py.get_type::<AxisError>(),
                ErrorKind::Value => py.get_type::<PyValueError>(),
                ErrorKind::Type => py.get_type::<PyTypeError>(),
                ErrorKind::Overflow => py.get_type::<PyOverflowError>(),
                ErrorKind::Memory => py.get_type::<PyMemoryError>(),
                ErrorKind::Kernel => py.get_type::<KernelError>(),
                ErrorKind::Interrupted => return take_interruption(),
                _ => py.get_type::<PyRuntimeError>(),
            };
            exception(&class, error.operation(), error.detail(), error.fields())
        })
    }
}

/// Returns a `repr` of `object` that is short enough for an error message.
pub fn abbreviated(object: &Bound<'_, PyAny>) -> String {
    let text = imported!(object.py(), "reprlib", "repr").and_then(|repr| repr.invoke((object,)));
    text.map_or_else(|_| object.get_type().to_string(), |text| text.to_string())
}
