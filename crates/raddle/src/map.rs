//! Plans an elementwise function: its dtype, shape, order, and what to do about overlap.

use std::borrow::Cow;
use std::cmp::Ordering;

use raddle_core::{Backend, DType, During, Input, Item, Kind, MapOp, Result, Scalar, Shape};
use raddle_core::{Tuple, View, broadcast_shapes, ensure};
use smallvec::SmallVec;

use crate::convert::common_axis_order;
use crate::devices::backend_or_default;
use crate::{Array, Blank, Operand, less, result_type};

/// Applies `op` to each element of the operands, broadcast together.
#[inline]
pub fn map(op: MapOp, operands: &[Operand<'_>]) -> Result<Array> {
    let run = || {
        let call = Call::new(op, operands)?;
        let out = call.allocate()?;
        call.run(&out.view)?;
        Ok(out)
    };
    run().during(op.name())
}

/// As [`map`], into `out`. An operand that overlaps `out` is read as it was before the call.
pub fn map_into(op: MapOp, operands: &[Operand<'_>], out: &Array) -> Result<()> {
    let run = || {
        out.check_writeable()?;
        let call = Call::new(op, operands)?;
        let result = op.output_dtype(call.dtype);
        ensure!(
            result.kind() <= out.dtype().kind(),
            Type,
            "a {result} result cannot be stored as {} without an explicit cast",
            out.dtype()
        );
        let mut apart = SmallVec::<[Cow<'_, Array>; 3]>::new();
        for array in &call.arrays {
            out.check_same_device(array)?;
            ensure!(
                array.layout().broadcasts_to(out.shape()),
                Value,
                "an operand of shape {} cannot be broadcast to the output's shape {}",
                Tuple(array.shape()),
                Tuple(out.shape())
            );
            let is_in_place = array.coincides_with(&out.view);
            apart.push(if is_in_place {
                Cow::Borrowed(array)
            } else {
                array.apart_from(&out.view)?
            });
        }
        Call { arrays: apart.iter().map(AsRef::as_ref).collect(), ..call }.run(&out.view)
    };
    run().during(op.name())
}

/// The dtype that `op` computes in, when its operands are promoted to `common`.
#[inline]
pub(crate) fn computing_dtype(op: MapOp, common: DType) -> Result<DType> {
    use MapOp::*;
    match op {
        Divide if !common.is_inexact() => return Ok(DType::Float64),
        Subtract | Negative => {
            ensure!(common != DType::Bool, Type, "bool has no minus; use ^ or ~, or cast first");
        }
        Sqrt | Exp | Log => {
            ensure!(
                matches!(common, DType::Float32 | DType::Float64),
                Type,
                "it needs float32 or float64, not {common}"
            );
        }
        BitwiseAnd | BitwiseOr | BitwiseXor | Invert => {
            ensure!(!common.is_inexact(), Type, "it needs integers or booleans, not {common}");
        }
        _ => {}
    }
    Ok(common)
}

struct Call<'a> {
    op: MapOp,
    dtype: DType,
    operands: &'a [Operand<'a>],
    /// What to read for each of the operands that are arrays.
    arrays: SmallVec<[&'a Array; 3]>,
}

impl<'a> Call<'a> {
    #[inline]
    fn new(op: MapOp, operands: &'a [Operand<'a>]) -> Result<Self> {
        let (wanted, given) = (op.arity(), operands.len());
        ensure!(given == wanted, Type, "it takes {wanted} operands, not {given}");
        let mut arrays = SmallVec::<[&Array; 3]>::new();
        for array in operands.iter().filter_map(Operand::array) {
            arrays.push(array);
            arrays[0].check_same_device(array)?;
        }
        let values = if op == MapOp::Where { &operands[1..] } else { operands };
        Ok(Self { op, dtype: computing_dtype(op, result_type(values))?, operands, arrays })
    }

    #[inline]
    fn backend(&self) -> Result<&'static dyn Backend> {
        self.arrays.first().map_or_else(|| backend_or_default(None), |array| Ok(array.backend()))
    }

    #[inline]
    fn allocate(&self) -> Result<Array> {
        let (backend, dtype) = (self.backend()?, self.op.output_dtype(self.dtype));
        let shape: Shape = broadcast_shapes(self.arrays.iter().map(|array| array.shape()))?;
        if self.arrays.iter().all(|array| array.is_c_contiguous()) {
            return View::allocate(backend, &shape, dtype).map(Array::owning);
        }
        let axes = common_axis_order(&self.arrays, shape.len());
        Blank::new(&shape, dtype).axis_order(axes).device(backend.device()).empty()
    }

    #[inline]
    fn run(&self, out: &View) -> Result<()> {
        if self.op.is_comparison() && self.compare_beyond_promotion(out)? {
            return Ok(());
        }
        let mut inputs = [Input::View(out); 3];
        let mut arrays = self.arrays.iter();
        for (nth, operand) in self.operands.iter().enumerate() {
            if let Operand::Scalar(scalar) = operand {
                inputs[nth] = Input::Item(scalar.to_item(self.op.input_dtype(nth, self.dtype))?);
            } else if let Some(array) = arrays.next() {
                inputs[nth] = Input::View(&array.view);
            }
        }
        out.backend().map(self.op, self.dtype, &inputs[..self.operands.len()], out)
    }

    /// NumPy compares integers exactly even when no dtype holds both. Returns whether this is such
    /// a comparison, and has been done.
    fn compare_beyond_promotion(&self, out: &View) -> Result<bool> {
        let backend = out.backend();
        // What the comparison says if operand `nth` is on this side of the other.
        let verdict = |nth: usize, side: Ordering| {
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
                return backend.copy(verdict(nth, value.cmp(&0)), out).map(|()| true);
            }
        }
        let [a, b] = self.arrays[..] else { return Ok(false) };
        if self.dtype != DType::Float64 || !a.dtype().is_integer() || !b.dtype().is_integer() {
            return Ok(false);
        }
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
            verdict(signed, Ordering::Less),
            Input::View(&unsigned),
        ];
        backend.map(MapOp::Where, DType::Bool, &choice, out).map(|()| true)
    }
}

/// What a comparison says of two values that are not equal.
fn holds(comparison: MapOp, order: Ordering) -> bool {
    match comparison {
        MapOp::Less | MapOp::LessEqual => order.is_lt(),
        MapOp::Greater | MapOp::GreaterEqual => order.is_gt(),
        other => other == MapOp::NotEqual,
    }
}
