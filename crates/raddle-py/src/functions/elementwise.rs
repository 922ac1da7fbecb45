//! Elementwise functions, as objects and behind operators.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use raddle::{Array, Device, MapOp, Operand, Scalar, ensure};

use crate::array::PyArray;
use crate::interchange::numpy::is_ndarray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::interpreter::invoke::Invoke;
use crate::interpreter::object_cache::{imported, interned};
use crate::operands::array_like::{ArrayLike, Value, device_of, is_untyped};
use crate::operands::destination::{write_to, write_to_part};
use crate::operands::key::{self, Style};
use crate::segments::ragged;

// It has no doc comment, which would hide each function's own `__doc__`.
#[pyclass(module = "raddle", frozen)]
pub struct Function(pub MapOp);

#[pymethods]
impl Function {
    #[pyo3(signature = (*operands, out=None))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        operands: &Bound<'py, PyTuple>,
        out: Option<Bound<'py, PyAny>>,
    ) -> Result<Bound<'py, PyAny>> {
        let (op, py) = (this.get().0, operands.py());
        named(op.name(), || {
            let mut operands: smallvec::SmallVec<[_; 4]> = operands.iter().collect();
            let mut out = out;
            if out.is_none() && operands.len() == op.arity() + 1 {
                out = operands.pop().filter(|out| !out.is_none());
            }
            let (wanted, given) = (op.arity(), operands.len());
            ensure!(given == wanted, Type, "it takes {wanted} operands, not {given}");
            let objects: smallvec::SmallVec<[_; 3]> = operands.iter().collect();
            if ragged::is_among(&objects)? {
                return ragged::map_rows(this, PyTuple::new(py, &objects)?, out.as_ref());
            }
            let Some(mut out) = out else {
                let values = values(&objects, device_of(&objects))?;
                return Ok(apply(py, op, &values[..given])?.into_bound_py_any(py)?);
            };
            if out.is_instance_of::<PyTuple>() && out.len()? == 1 {
                out = out.get_item(0)?;
            }
            write_to(&out, device_of(&objects), |out| apply_into(op, &objects, out))?;
            Ok(out)
        })
    }

    /// Joins `value` into `target[key]` in place, once for each time an element is selected.
    #[pyo3(signature = (target, key, value, /))]
    fn at(
        &self,
        target: &Bound<'_, PyAny>,
        key: &Bound<'_, PyAny>,
        value: &Bound<'_, PyAny>,
    ) -> Result<()> {
        let update = |target: &Array| {
            key::select_for_writing(target, key, Style::NumPy, |selection| {
                let value = Value::new(value, Some(target.device()))?;
                Ok(compute(key.py(), selection.cost(), || selection.update(self.0, value.get()))?)
            })
        };
        named(self.0.at_name(), || write_to_part(target, device_of(&[value, key]), update))
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        self.0.name()
    }

    #[getter]
    fn __doc__(&self) -> String {
        let operands = ["a", "b", "c"][..self.0.arity()].join(", ");
        format!("{}({operands}, /, out=None)\n\n{}", self.0.name(), self.0.entry().summary)
    }

    /// The number of operands.
    #[getter]
    fn nin(&self) -> usize {
        self.0.arity()
    }

    fn __repr__(&self) -> String {
        format!("<raddle.{}>", self.0.name())
    }

    fn __reduce__(&self) -> &'static str {
        self.0.name()
    }
}

/// Every elementwise function.
#[pyfunction]
pub fn _functions() -> Vec<Function> {
    MapOp::ALL.iter().copied().map(Function).collect()
}

#[inline(always)]
fn values<'a>(objects: &[&'a Bound<'_, PyAny>], device: Option<Device>) -> Result<[Value<'a>; 3]> {
    let mut values = [const { Value::Scalar(Scalar::Bool(false)) }; 3];
    for (value, object) in values.iter_mut().zip(objects) {
        *value = Value::new(object, device)?;
    }
    Ok(values)
}

#[inline(always)]
fn operands<'a>(values: &'a [Value<'_>]) -> [Operand<'a>; 3] {
    std::array::from_fn(|nth| values[nth.min(values.len() - 1)].get())
}

#[inline(always)]
fn apply(py: Python<'_>, op: MapOp, values: &[Value<'_>]) -> Result<PyArray> {
    let operands = &operands(values)[..values.len()];
    // Operands of one shape are the rule; others may multiply up to any size.
    let (mut cost, mut shape) = (1_usize, &[][..]);
    for operand in operands {
        if let Operand::Array(array) = operand
            && !array.shape().iter().eq(std::mem::replace(&mut shape, array.shape()))
        {
            cost = cost.saturating_mul(array.size());
        }
    }
    let result = compute(py, cost, || raddle::map(op, operands))?;
    // NumPy's `where` is no ufunc, and keeps a 0-d result an array.
    Ok(if op == MapOp::Where { PyArray(result) } else { PyArray::result(result) })
}

fn apply_into(op: MapOp, objects: &[&Bound<'_, PyAny>], out: &Array) -> Result<()> {
    let values = values(objects, Some(out.device()))?;
    let operands = &operands(&values)[..objects.len()];
    Ok(compute(objects[0].py(), out.size(), || raddle::map_into(op, operands, out))?)
}

pub fn unary(py: Python<'_>, op: MapOp, array: &Array) -> Result<PyArray> {
    apply(py, op, &[Value::Array(ArrayLike::Native(array))])
}

/// `own op= other`.
pub fn in_place(op: MapOp, own: &Bound<'_, PyArray>, other: &Bound<'_, PyAny>) -> Result<()> {
    named(op.name(), || apply_into(op, &[own, other], &own.get().0))
}

/// `own op other`, or `other op own` if `reflected`. What is not array-like gets its own turn.
#[inline(always)]
pub fn operator<'py>(
    op: MapOp,
    own: &Array,
    other: &Bound<'py, PyAny>,
    reflected: bool,
) -> Result<Bound<'py, PyAny>> {
    let py = other.py();
    named(op.name(), || {
        if refuses_arrays(other)? {
            return defer(op.name(), own, other, reflected);
        }
        let other = match Value::new(other, Some(own.device())) {
            // Data that we cannot read is an error, which names its type.
            Err(failure) if failure.is_type_error(py) && !looks_like_data(other)? => {
                return defer(op.name(), own, other, reflected);
            }
            other => other?,
        };
        let own = Value::Array(ArrayLike::Native(own));
        let values = if reflected { [other, own] } else { [own, other] };
        Ok(Bound::new(py, apply(py, op, &values)?)?.into_any())
    })
}

/// Leaves an operator, named as its function is, to the type of `other`.
#[cold]
pub fn defer<'py>(
    name: &str,
    own: &Array,
    other: &Bound<'py, PyAny>,
    reflected: bool,
) -> Result<Bound<'py, PyAny>> {
    let defer = imported!(other.py(), "raddle._operators", "defer")?;
    Ok(defer.invoke((name, PyArray(own.clone()), other, reflected))?)
}

fn looks_like_data(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(is_untyped(object)?
        || object.hasattr(interned!(object.py(), "__array__"))?
        || object.hasattr(interned!(object.py(), "__float__"))?)
}

/// NumPy's two conventions for a type that wants to handle operators itself, as masked arrays do.
#[inline(always)]
pub fn refuses_arrays(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    if object.is_exact_instance_of::<PyArray>() || is_untyped(object)? {
        return Ok(false);
    }
    let py = object.py();
    let priority = object.getattr_opt(interned!(py, "__array_priority__"))?;
    // PyTorch and JAX claim a priority too, but have no operators for our arrays.
    if priority.is_some_and(|priority| priority.extract().is_ok_and(|priority: f64| priority > 0.0))
        && (is_ndarray(object)? || !object.hasattr(interned!(py, "__dlpack__"))?)
    {
        return Ok(true);
    }
    let protocol = object.get_type().getattr_opt(interned!(py, "__array_ufunc__"))?;
    Ok(protocol.is_some_and(|protocol| protocol.is_none()))
}
