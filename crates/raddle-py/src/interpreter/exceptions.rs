//! Turns raddle's errors into the exceptions that NumPy would raise.

#![allow(clippy::disallowed_types, reason = "the exceptions' cells are filled at import")]

use pyo3::exceptions::{
    PyIndexError, PyMemoryError, PyOverflowError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;
use raddle::{During, Error, ErrorKind};

pyo3::import_exception!(numpy.exceptions, AxisError);

pyo3::create_exception!(
    raddle,
    KernelError,
    pyo3::exceptions::PyException,
    "A kernel cannot be compiled."
);

pub type Result<T> = std::result::Result<T, Failure>;

/// An error of raddle's own, or one that Python raised while an argument was being read.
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

/// Runs `body`, and puts the operation's name on any error that comes of it.
#[inline(always)]
pub fn named<T>(operation: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|failure| name_failure(failure, operation))
}

#[cold]
fn name_failure(failure: Failure, operation: &'static str) -> Failure {
    match failure {
        Failure::Raddle(error) => Failure::Raddle(error.during(operation)),
        Failure::Python(error) => Python::attach(|py| {
            // Only the plain built-in errors are sure to be rebuilt from a message alone.
            let class = error.get_type(py);
            let is_plain = class.is(py.get_type::<PyTypeError>())
                || class.is(py.get_type::<PyValueError>())
                || class.is(py.get_type::<PyOverflowError>());
            if is_plain {
                PyErr::from_type(class, format!("{operation}: {}", error.value(py))).into()
            } else {
                Failure::Python(error)
            }
        }),
    }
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
        let message = error.to_string();
        match error.kind() {
            ErrorKind::Index => PyIndexError::new_err(message),
            ErrorKind::Axis => AxisError::new_err(message),
            ErrorKind::Value => PyValueError::new_err(message),
            ErrorKind::Type => PyTypeError::new_err(message),
            ErrorKind::Overflow => PyOverflowError::new_err(message),
            ErrorKind::Memory => PyMemoryError::new_err(message),
            ErrorKind::Kernel => KernelError::new_err(message),
            ErrorKind::Interrupted => crate::interpreter::gil::take_interruption(),
            _ => PyRuntimeError::new_err(message),
        }
    }
}
