//! Plans an elementwise call: the dtype, shape and memory order of the result, and the copies that
//! overlapping operands need.

use std::borrow::Cow;
use std::cmp::Ordering;

use raddle_core::{
    Backend, DType, During, Input, Item, Kind, MapOp, Promotion, Result, Scalar, Shape, Tuple,
    View, broadcast_shapes, ensure,
};
use raddle_cpu::uninterrupted;
use smallvec::SmallVec;

use super::{fallbacks, less};
use crate::array::{
    Array, Blank, Operand, common_axis_order, computing_dtype, promote_types, result_type,
};
use crate::devices::backend_or_default;

/// Applies `op` to each element of the operands, broadcast together.
pub fn map(op: MapOp, operands: &[Operand<'_>]) -> Result<Array> {
    let run = || {
        let call = MapCall::new(op, operands)?;
        let out = call.allocate()?;
        call.run(&out.view)?;
        Ok(out)
    };
    run().during(op.name())
}

/// Like [`map`], but writes into `out`. If an operand overlaps `out`, the result is as if the
/// operand had been copied first. If elements of `out` share memory, the results are stored in C
/// order.
pub fn map_into(op: MapOp, operands: &[Operand<'_>], out: &Array) -> Result<()> {
    let run = || {
        out.check_writeable()?;
        let call = MapCall::new(op, operands)?;
        let result = call.result_dtype();
        ensure!(
            result.kind() <= out.dtype().kind(),
            Type,
            "a {result} result cannot be stored as {} without an explicit cast",
            out.dtype()
        );
        let mut sources = SmallVec::<[Cow<'_, Array>; 3]>::new();
        for array in &call.arrays {
            out.check_same_device(array)?;
            ensure!(
                array.layout().broadcasts_to(out.shape()),
                Value,
                "an operand of shape {} cannot be broadcast to the output's shape {}",
                Tuple(array.shape()),
                Tuple(out.shape())
            );
            let is_in_place = array.is_same_view(&out.view);
            sources.push(if is_in_place {
                Cow::Borrowed(array)
            } else {
                array.copy_if_overlaps(&out.view)?
            });
        }
        let call = MapCall { arrays: sources.iter().map(AsRef::as_ref).collect(), ..call };
        if out.may_overlap_itself() {
            let results = View::allocate(out.backend(), out.shape(), out.dtype())?;
            call.run(&results)?;
            return out.fill(&Array::owning(results));
        }
        uninterrupted(|| call.run(&out.view))
    };
    run().during(op.name())
}

/// An elementwise call whose operands have been checked.
struct MapCall<'a> {
    op: MapOp,
    /// The dtype that `op` computes in.
    dtype: DType,
    operands: &'a [Operand<'a>],
    /// The arrays among `operands`, in order. An array that overlaps the output is replaced by a
    /// copy.
    arrays: SmallVec<[&'a Array; 3]>,
}

impl<'a> MapCall<'a> {
    #[inline]
    fn new(op: MapOp, operands: &'a [Operand<'a>]) -> Result<Self> {
        let (wanted, given) = (op.arity(), operands.len());
        ensure!(given == wanted, Type, "the function takes {wanted} operands, not {given}");
        let mut arrays = SmallVec::<[&Array; 3]>::new();
        for array in operands.iter().filter_map(Operand::array) {
            arrays.push(array);
            arrays[0].check_same_device(array)?;
        }
        let values = if op == MapOp::Where { &operands[1..] } else { operands };
        let mut call =
            Self { op, dtype: computing_dtype(op, result_type(values))?, operands, arrays };
        match (op.entry().promotion, &call.arrays[..]) {
            // An `int8` and a `uint8` each fit a `float16`, though their common dtype does not.
            (Promotion::ToFloat, [a, b]) if a.dtype().is_integer() && b.dtype().is_integer() => {
                let [a, b] = [a, b].map(|array| promote_types(array.dtype(), DType::Float16));
                call.dtype = promote_types(a, b);
            }
            _ if op == MapOp::Power => call.plan_power()?,
            _ => {}
        }
        Ok(call)
    }

    /// Rejects a negative power of an integer, and replaces `x ** 2`, `x ** 0.5` and `x ** -1` with
    /// cheaper functions.
    fn plan_power(&mut self) -> Result<()> {
        let exponent = match self.operands[1] {
            Operand::Scalar(scalar) => scalar.to_complex(),
            Operand::Array(exponents) => {
                if self.dtype.is_inexact()
                    || exponents.dtype().kind() != Kind::Signed
                    || exponents.size() == 0
                {
                    return Ok(());
                }
                let Some(first) = less(exponents, 0)?.first_nonzero()? else { return Ok(()) };
                return check_integer_exponent(exponents.item_at(&[first as isize])?.get());
            }
        };
        let cheaper = match (exponent.re, exponent.im) {
            (2.0, 0.0) => MapOp::Square,
            (real, _) if self.dtype.kind() == Kind::Signed => {
                return check_integer_exponent(real);
            }
            (0.5, 0.0) => MapOp::Sqrt,
            (-1.0, 0.0) if self.dtype.is_inexact() => MapOp::Reciprocal,
            _ => return Ok(()),
        };
        (self.op, self.operands) = (cheaper, &self.operands[..1]);
        Ok(())
    }

    #[inline]
    fn result_dtype(&self) -> DType {
        if self.op == MapOp::Abs {
            self.dtype.real_part()
        } else {
            self.op.output_dtype(self.dtype)
        }
    }

    #[inline]
    fn backend(&self) -> Result<&'static dyn Backend> {
        self.arrays.first().map_or_else(|| backend_or_default(None), |array| Ok(array.backend()))
    }

    #[inline]
    fn allocate(&self) -> Result<Array> {
        let (backend, dtype) = (self.backend()?, self.result_dtype());
        let matches = |a: &Array, b: &Array| b.is_c_contiguous() && a.shape().iter().eq(b.shape());
        if let Some(first) = self.arrays.first()
            && self.arrays.iter().all(|array| matches(first, array))
        {
            return View::allocate(backend, first.shape(), dtype).map(Array::owning);
        }
        let shape: Shape = broadcast_shapes(self.arrays.iter().map(|array| array.shape()))?;
        if self.arrays.iter().all(|array| array.is_c_contiguous()) {
            return View::allocate(backend, &shape, dtype).map(Array::owning);
        }
        let axes = common_axis_order(&self.arrays, shape.len());
        Blank::new(&shape, dtype).axis_order(axes).device(backend.device()).uninitialized()
    }

    #[inline]
    fn run(&self, out: &View) -> Result<()> {
        if self.op.is_comparison() && self.compare_mixed_integers(out)? {
            return Ok(());
        }
        let mut arrays = self.arrays.iter();
        if !self.op.has_kernel(self.dtype.kind()) {
            let current = |operand: &Operand<'a>| {
                operand.array().and_then(|_| arrays.next()).map_or(*operand, |&array| array.into())
            };
            return fallbacks::run(
                self.op,
                self.dtype,
                &self.operands.iter().map(current).collect::<Vec<_>>(),
                out,
            );
        }
        let mut inputs = [Input::View(out); 3];
        for (nth, operand) in self.operands.iter().enumerate() {
            if let Operand::Scalar(scalar) = operand {
                inputs[nth] = Input::Item(scalar.to_item(self.op.input_dtype(nth, self.dtype))?);
            } else if let Some(array) = arrays.next() {
                inputs[nth] = Input::View(&array.view);
            }
        }
        out.backend().map(self.op, self.dtype, &inputs[..self.operands.len()], out)
    }

    /// Compares integers that no integer dtype holds together, exactly, as NumPy does: `uint64`
    /// with a signed array, or an array with a number outside its range. Returns `false`, and
    /// writes nothing, for any other comparison.
    fn compare_mixed_integers(&self, out: &View) -> Result<bool> {
        let backend = out.backend();
        // The result of the comparison when operand `nth` is `side` (less or greater) than the
        // other.
        let outcome = |nth: usize, side: Ordering| {
            let order = if nth == 0 { side } else { side.reverse() };
            Input::Item(Item::new(holds(self.op, order)))
        };
        for (nth, operand) in self.operands.iter().enumerate() {
            let Some(range) = self.dtype.integer_range() else { break };
            let value = match *operand {
                Operand::Scalar(Scalar::Int(value)) => value,
                Operand::Scalar(Scalar::HugeInt(value)) => value as i128,
                _ => continue,
            };
            if !range.contains(&value) && self.arrays.iter().any(|array| array.dtype().is_integer())
            {
                return backend.copy(outcome(nth, value.cmp(&0)), out).map(|()| true);
            }
        }
        let [a, b] = self.arrays[..] else { return Ok(false) };
        if self.dtype != DType::Float64 || !a.dtype().is_integer() || !b.dtype().is_integer() {
            return Ok(false);
        }
        // A negative element is less than any `uint64`. All other pairs compare correctly as
        // `uint64`.
        let signed = usize::from(b.dtype().kind() == Kind::Signed);
        let is_negative = less([a, b][signed], 0)?;
        let unsigned = View::allocate(backend, out.shape(), DType::Bool)?;
        backend.map(
            self.op,
            DType::UInt64,
            &[a, b].map(|array| Input::View(&array.view)),
            &unsigned,
        )?;
        let choice = [
            Input::View(&is_negative.view),
            outcome(signed, Ordering::Less),
            Input::View(&unsigned),
        ];
        backend.map(MapOp::Where, DType::Bool, &choice, out).map(|()| true)
    }
}

fn check_integer_exponent(exponent: f64) -> Result<()> {
    ensure!(
        exponent >= 0.0,
        Value,
        "an integer cannot be raised to the power {exponent}; cast it to a float"
    );
    Ok(())
}

/// Returns the result of `comparison` for two unequal values that are ordered as `order`.
fn holds(comparison: MapOp, order: Ordering) -> bool {
    match comparison {
        MapOp::Less | MapOp::LessEqual => order.is_lt(),
        MapOp::Greater | MapOp::GreaterEqual => order.is_gt(),
        other => other == MapOp::NotEqual,
    }
}
