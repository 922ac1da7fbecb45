//! The class of elementwise functions, such as `raddle.add`. Each instance wraps one entry of the
//! table of operations. `Array`'s operators call the same code.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use raddle::{Array, Device, MapOp, Operand, Scalar, ensure};

use super::options::with_options;
use crate::array::PyArray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::gil::compute;
use crate::operands::array_like::{ArrayLike, ArrayOrNumber, device_of};
use crate::operands::destination::{Coverage, write_to};
use crate::operands::key::{self, Indices};
use crate::operands::ragged::{any_ragged, map_ragged};

// The class has no doc comment, because a class docstring would hide each instance's `__doc__`.
#[pyclass(module = "raddle", frozen)]
pub struct Function(pub MapOp);

#[pymethods]
impl Function {
    #[pyo3(signature = (*operands, out=None, **options))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        operands: &Bound<'py, PyTuple>,
        out: Option<Bound<'py, PyAny>>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let (op, py) = (this.get().0, operands.py());
        let mut operands: smallvec::SmallVec<[_; 4]> = operands.iter().collect();
        let mut out = out;
        named(op.name(), || {
            if out.is_none() && operands.len() == op.arity() + 1 {
                out = operands.pop().filter(|out| !out.is_none());
            }
            let (wanted, given) = (op.arity(), operands.len());
            ensure!(given == wanted, Type, "it takes {wanted} operands, not {given}");
            if let Some(tuple) = out.take_if(|out| out.is_instance_of::<PyTuple>()) {
                let entries = tuple.len()?;
                ensure!(entries == 1, Value, "out has {entries} entries, not 1");
                out = Some(tuple.get_item(0)?).filter(|out| !out.is_none());
            }
            Ok(())
        })?;
        if let Some(options) = options {
            return with_options(py, "call", (this, PyTuple::new(py, &operands)?, out, options));
        }
        named(op.name(), || {
            let objects: smallvec::SmallVec<[_; 3]> = operands.iter().collect();
            if any_ragged(&objects)? {
                return map_ragged(this, PyTuple::new(py, &objects)?, out.as_ref());
            }
            let Some(out) = out else {
                let values = values(&objects, device_of(&objects))?;
                return Ok(apply(py, op, &values[..objects.len()])?.into_bound_py_any(py)?);
            };
            write_to(&out, device_of(&objects), Coverage::Whole, &|out| {
                apply_into(op, &objects, out)
            })?;
            Ok(out)
        })
    }

    /// Applies the function in place to `target[key]` and `value`. An element that the key selects
    /// several times is updated each time, in index order.
    ///
    /// `ordered=False` allows any order, which is often faster. Float sums and products may then
    /// round differently from one call to the next.
    #[pyo3(signature = (target, key, value, /, *, ordered=true))]
    fn at(
        &self,
        target: &Bound<'_, PyAny>,
        key: &Bound<'_, PyAny>,
        value: &Bound<'_, PyAny>,
        ordered: bool,
    ) -> Result<()> {
        let update = |target: &Array| {
            let (mut converted, mut indices) = (None, Indices::new());
            key::parse(key, &mut converted, &mut indices)?;
            let selection = target.select(&indices)?;
            let updated = ArrayOrNumber::new(value, Some(target.device())).and_then(|value| {
                Ok(compute(key.py(), selection.cost(), || match ordered {
                    true => selection.update(self.0, value.get()),
                    false => selection.update_unordered(self.0, value.get()),
                })?)
            });
            updated.map_err(|failure| key::first_write_error(target, key, failure))
        };
        let device = device_of(&[value, key]);
        named(self.0.at_name(), || write_to(target, device, Coverage::Partial, &update))
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        self.0.name()
    }

    #[getter]
    fn __doc__(&self) -> String {
        let operands = ["a", "b", "c"][..self.0.arity()].join(", ");
        let options = "where=True, casting='same_kind', order='K', dtype=None";
        format!(
            "{}({operands}, /, out=None, *, {options})\n\n{}",
            self.0.name(),
            self.0.entry().summary
        )
    }

    /// The number of operands.
    #[getter]
    fn nin(&self) -> usize {
        self.0.arity()
    }

    /// The number of results.
    #[getter]
    fn nout(&self) -> usize {
        1
    }

    fn __repr__(&self) -> String {
        format!("<raddle.{}>", self.0.name())
    }

    fn __reduce__(&self) -> &'static str {
        self.0.name()
    }
}

/// Returns every elementwise function.
#[pyfunction]
pub fn _functions() -> Vec<Function> {
    MapOp::ALL.iter().copied().map(Function).collect()
}

/// Converts up to three operands. Unused slots hold a placeholder, which avoids an allocation.
#[inline(always)]
fn values<'a>(
    objects: &[&'a Bound<'_, PyAny>],
    device: Option<Device>,
) -> Result<[ArrayOrNumber<'a>; 3]> {
    let mut values = [const { ArrayOrNumber::Number(Scalar::Bool(false)) }; 3];
    for (value, object) in values.iter_mut().zip(objects) {
        *value = ArrayOrNumber::new(object, device)?;
    }
    Ok(values)
}

/// Borrows the values as operands. Unused slots repeat the last operand.
#[inline(always)]
fn operands<'a>(values: &'a [ArrayOrNumber<'_>]) -> [Operand<'a>; 3] {
    std::array::from_fn(|nth| values[nth.min(values.len() - 1)].get())
}

/// Applies `op` to the values, and returns a new array.
#[inline(always)]
pub fn apply(py: Python<'_>, op: MapOp, values: &[ArrayOrNumber<'_>]) -> Result<PyArray> {
    let operands = &operands(values)[..values.len()];
    // Estimate the result's size. Operands of different shapes may broadcast to the product of
    // their sizes, but an operand with the same shape as the previous one adds nothing.
    let (mut cost, mut shape) = (1_usize, &[][..]);
    for operand in operands {
        if let Operand::Array(array) = operand
            && !array.shape().iter().eq(std::mem::replace(&mut shape, array.shape()))
        {
            cost = cost.saturating_mul(array.size());
        }
    }
    let result = compute(py, cost, || raddle::map(op, operands))?;
    // NumPy's `where` is not a ufunc, so its 0-d result is an array rather than a scalar.
    Ok(if op == MapOp::Where { PyArray(result) } else { PyArray::result(result) })
}

/// Applies `op` to the objects, and stores the result in `out`.
pub fn apply_into(op: MapOp, objects: &[&Bound<'_, PyAny>], out: &Array) -> Result<()> {
    let values = values(objects, Some(out.device()))?;
    let operands = &operands(&values)[..objects.len()];
    Ok(compute(objects[0].py(), out.size(), || raddle::map_into(op, operands, out))?)
}

pub fn unary(py: Python<'_>, op: MapOp, array: &Array) -> Result<PyArray> {
    apply(py, op, &[ArrayOrNumber::Array(ArrayLike::Native(array))])
}
