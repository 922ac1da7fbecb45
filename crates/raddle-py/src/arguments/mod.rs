//! Parses the arguments that are not arrays: shapes, axes, dtypes, Python numbers and options.

mod dtype;
mod integers;
mod options;
mod python_numbers;

pub use dtype::{dtype, dtype_object, parse_dtype, read_descriptor, requested_dtype};
pub use integers::{
    Integers, integer, integers, optional_integers, saturated, shape, variadic_integers,
};
pub use options::{index_mode, order, truthy};
use pyo3::prelude::*;
pub use python_numbers::{is_untyped, only_element, python_number, to_python_number};

/// An optional argument. It is `None` if the caller left it out or passed `None`.
pub type Argument<'a, 'py> = Option<&'a Bound<'py, PyAny>>;
