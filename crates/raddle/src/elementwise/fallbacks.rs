//! Elementwise functions for the dtypes that have no backend kernel, built from other functions.

use raddle_core::{DType, Device, Index, Input, Item, Kind, MapOp, Result, View, error};

use super::complex::{Outcome, Thresholds};
use super::expression::Workspace;
use super::{add, divide, if_else, maximum, minimum, multiply};
use crate::array::{Array, Blank, Operand, Order};

/// Computes `op` in `dtype` and writes it to `out`. Each operand is either the same view as `out`
/// or disjoint from it.
pub fn run(op: MapOp, dtype: DType, operands: &[Operand<'_>], out: &View) -> Result<()> {
    use MapOp::*;
    let (backend, out) = (out.backend(), Array::borrowing(out.clone(), true));
    let operand = |nth: usize| match operands[nth.min(operands.len() - 1)] {
        Operand::Array(array) => Ok(array.as_dtype(dtype)?.into_owned()),
        Operand::Scalar(scalar) => Array::from_item(backend, scalar.to_item(dtype)?),
    };
    match (op, dtype.kind()) {
        (Positive, Kind::Complex) | (Abs, Kind::Bool) => out.fill(&operand(0)?),
        (Reciprocal, Kind::Complex) => out.fill(&divide(1, &operand(0)?)?),
        (Clip, Kind::Complex) => {
            out.fill(&minimum(&maximum(&operand(0)?, &operand(1)?)?, &operand(2)?)?)
        }
        (Power, Kind::Complex) => match small_integer(operands[1]) {
            Some(times) => out.fill(&integer_power(&operand(0)?, times)?),
            None => apply_complex_formula(op, [operand(0)?, operand(1)?], &out),
        },
        (_, Kind::Complex) => {
            operand(0).and_then(|z| apply_complex_formula(op, [z.clone(), z], &out))
        }
        (Positive | Conj | Floor | Ceil | Trunc, _) => out.fill(&operand(0)?),
        (IsNan | IsInf | IsFinite, _) => {
            backend.copy(Input::Item(Item::new(op == IsFinite)), &out.view)
        }
        (NextAfter, _) => out.fill(&next_after(operand(0)?, operand(1)?)?),
        (BitwiseAnd | BitwiseOr | BitwiseXor | Invert | LeftShift | RightShift, _) => {
            Err(error!(Type, "the function needs integers or booleans, not {dtype}"))
        }
        _ => Err(error!(Type, "the function is not defined for {dtype}")),
    }
}

/// Returns the operand if it is a nonzero whole number with a magnitude below 100.
fn small_integer(operand: Operand<'_>) -> Option<i32> {
    let Operand::Scalar(scalar) = operand else { return None };
    let value = scalar.to_complex();
    (value.im == 0.0 && value.re.fract() == 0.0 && value.re != 0.0 && value.re.abs() < 100.0)
        .then_some(value.re as i32)
}

/// Raises `base` to a nonzero power by repeated squaring, which keeps results such as `1j ** 3`
/// exact.
fn integer_power(base: &Array, times: i32) -> Result<Array> {
    match times {
        ..=-1 => divide(1, &integer_power(base, -times)?),
        1 => Ok(base.clone()),
        _ if times % 2 == 0 => integer_power(&multiply(base, base)?, times / 2),
        _ => multiply(&integer_power(base, times - 1)?, base),
    }
}

/// Computes `nextafter` by adding ±1 to the bits. Read as integers, the floats of one sign are
/// ordered by magnitude.
fn next_after(from: Array, towards: Array) -> Result<Array> {
    let (dtype, workspace) = (from.dtype(), Workspace::default());
    let bits =
        DType::of(Kind::Signed, dtype.size()).expect("each float has an integer of its size");
    let (a, b) = (workspace.input(from), workspace.input(towards));
    let start = a.equals(0.0).select(b.copy_sign_to(0.0), a);
    let grows = a.equals(0.0) | a.less_than(b).equals(a.greater_than(0.0));
    let step = if_else(&grows.value()?, 1, -1)?.astype(bits, Order::Keep)?;
    let moved = workspace.input(add(&start.value()?.view_as(bits)?, &step)?.view_as(dtype)?);
    (a.unary(MapOp::IsNan) | b.unary(MapOp::IsNan))
        .select(a + b, a.equals(b).select(b, moved))
        .value()
}

/// Evaluates a formula from `complex.rs` into `out`. A formula keeps dozens of temporary arrays
/// alive, so it runs on one block of elements at a time.
fn apply_complex_formula(op: MapOp, operands: [Array; 2], out: &Array) -> Result<()> {
    let dtype = operands[0].dtype();
    let block = if out.device() == Device::Cpu { 1 << 14 } else { 1 << 21 };
    let flat = |nth: usize| operands[nth].broadcast_to(out.shape())?.reshape(&[-1]);
    let inputs = [Some(flat(0)?), (op.arity() > 1).then(|| flat(1)).transpose()?];
    let is_direct =
        out.is_c_contiguous() && (out.dtype() == dtype || out.dtype().kind() != Kind::Complex);
    let target =
        if is_direct { out.clone() } else { Blank::like(out, Order::C).uninitialized()? };
    let results = target.reshape_to(&[out.size()], Order::C, None)?;
    for first in (0..out.size().max(1) as isize).step_by(block) {
        let (workspace, block_key) =
            (Workspace::default(), [Index::from(first..first.saturating_add(block as isize))]);
        let parts = |array: &Array| {
            let block = array.get(&block_key)?;
            Ok::<_, raddle_core::Error>((
                workspace.input(block.real()?.copy(Order::C)?),
                workspace.input(block.imag()?.copy(Order::C)?),
            ))
        };
        let [z, w] = inputs.each_ref().map(|input| input.as_ref().map(parts).transpose());
        let z = z?.expect("there is a first operand");
        let results = results.get(&block_key)?;
        match Thresholds::of(dtype.real_part()).apply(op, z, w?.unwrap_or(z)) {
            None => return Err(error!(Type, "the function is not defined for {dtype}")),
            Some(Outcome::Real(result)) => results.fill(&result.value()?)?,
            Some(Outcome::Complex((re, im))) => {
                results.real()?.fill(&re.value()?)?;
                results.imag()?.fill(&im.value()?)?;
            }
        }
    }
    if is_direct { Ok(()) } else { out.fill(&target) }
}
