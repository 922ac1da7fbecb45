//! The signature of a launch: the properties of its arguments that select a compiled variant.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{DType, Device, SimdLevel};
use smallvec::SmallVec;

/// What the compiled code depends on for one argument, besides the dtype.
#[derive(Clone, Copy, PartialEq)]
pub enum ArgumentKind {
    /// A Python `bool`, `int`, `float` or `complex`.
    Number,
    /// A NumPy scalar.
    Scalar,
    Array {
        ndim: usize,
        has_contiguous_rows: bool,
    },
}

#[derive(Clone, PartialEq)]
pub struct Signature {
    pub device: Device,
    pub level: SimdLevel,
    /// The number of launch dimensions.
    pub ndim: usize,
    pub arguments: SmallVec<[(DType, ArgumentKind); 8]>,
}

impl Signature {
    /// Returns the fields in the form that the compiler takes.
    pub fn to_python<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(String, &'static str, usize, Bound<'py, PyTuple>)> {
        let describe = |&(dtype, kind): &(DType, ArgumentKind)| match kind {
            ArgumentKind::Number => ("number", dtype.name(), 0, false),
            ArgumentKind::Scalar => ("scalar", dtype.name(), 0, false),
            ArgumentKind::Array { ndim, has_contiguous_rows } => {
                ("array", dtype.name(), ndim, has_contiguous_rows)
            }
        };
        let arguments = PyTuple::new(py, self.arguments.iter().map(describe))?;
        Ok((self.device.to_string(), self.level.name(), self.ndim, arguments))
    }
}
