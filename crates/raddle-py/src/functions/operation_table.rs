//! Shows the Rust table of operations to the Python code that generates kernels.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use raddle::compiled::{c_functions, has_float_loop};
use raddle::{DType, Kind, MapOp};

const KINDS: [(Kind, char); 5] = [
    (Kind::Bool, 'b'),
    (Kind::Unsigned, 'u'),
    (Kind::Signed, 'i'),
    (Kind::Float, 'f'),
    (Kind::Complex, 'c'),
];

/// Each entry's fields, by the names that `raddle._api.operation_table.Operation` gives them.
#[pyfunction]
pub fn _operation_table(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyDict>>> {
    let fields_of = |&op: &MapOp| {
        let (entry, fields) = (op.entry(), PyDict::new(py));
        let kinds = KINDS.iter().filter(|(kind, _)| op.has_kernel(*kind));
        fields.set_item("name", entry.name)?;
        fields.set_item("aliases", PyTuple::new(py, entry.aliases)?)?;
        fields.set_item("arity", entry.arity)?;
        fields.set_item("promotion", format!("{:?}", entry.promotion))?;
        fields.set_item("returns_bool", entry.returns_bool)?;
        fields.set_item("kinds", kinds.map(|&(_, letter)| letter).collect::<String>())?;
        fields.set_item("operator", entry.operator)?;
        fields.set_item("loop_index", has_float_loop(op).then_some(op as usize))?;
        fields.set_item("derivatives", PyTuple::new(py, entry.derivatives)?)?;
        Ok(fields)
    };
    MapOp::ALL.iter().map(fields_of).collect()
}

/// C that defines `apply_NAME_f32`, or `apply_NAME_f64`, for each of the named operations.
#[pyfunction]
pub fn _c_functions(names: Vec<String>, is_float64: bool) -> String {
    let is_named = |op: &MapOp| names.iter().any(|name| name == op.name());
    let ops: Vec<MapOp> = MapOp::ALL.iter().copied().filter(is_named).collect();
    c_functions(&ops, if is_float64 { DType::Float64 } else { DType::Float32 })
}
