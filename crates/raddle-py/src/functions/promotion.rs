//! `result_type`, which exposes the rules of type promotion.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Blank, Device, Operand, ensure};

use crate::arguments::{dtype_object, parse_dtype, python_number};
use crate::interpreter::exceptions::{Result, named};

/// The dtype that arrays, dtypes and Python numbers are promoted to.
///
/// Only the kind of a Python number counts, not its value.
#[pyfunction]
#[pyo3(signature = (*arrays_and_dtypes))]
pub fn result_type<'py>(arrays_and_dtypes: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyAny>> {
    named("result_type", || {
        ensure!(!arrays_and_dtypes.is_empty(), Value, "at least one array or dtype is needed");
        // Promotion takes operands, so each dtype is represented by an empty array.
        let (mut models, mut numbers) = (Vec::new(), Vec::new());
        for item in arrays_and_dtypes {
            if let Some(number) = python_number(&item)? {
                numbers.push(Operand::Scalar(number));
                continue;
            }
            let own = item
                .getattr_opt("dtype")?
                .filter(|_| !item.is_instance_of::<pyo3::types::PyType>());
            models.push(
                Blank::new(&[0], parse_dtype(own.as_ref().unwrap_or(&item))?.0)
                    .device(Device::Cpu)
                    .empty()?,
            );
        }
        let operands: Vec<_> = models.iter().map(Operand::Array).chain(numbers).collect();
        Ok(dtype_object(arrays_and_dtypes.py(), raddle::result_type(&operands))?.clone())
    })
}
