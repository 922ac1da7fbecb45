//! `round`, `clip` and `isclose`.

use raddle_core::{DType, During, Kind, MapOp, Result, Scalar};

use super::expression::Workspace;
use super::{divide, map, multiply};
use crate::array::{Array, Operand, Order, result_type};

impl Array {
    /// Rounds each element to the nearest multiple of `10^-decimals`. Ties go to the even multiple.
    pub fn round(&self, decimals: i32) -> Result<Self> {
        let (dtype, scale) = (self.dtype(), 10_f64.powi(decimals.saturating_abs().min(308)));
        let rint = |array: &Self| array.apply(MapOp::Rint);
        let run = || match decimals {
            0.. if dtype.is_integer() => self.copy(Order::Keep),
            0 => rint(self),
            _ if dtype.kind() == Kind::Complex => {
                let rounded = self.copy(Order::Keep)?;
                [rounded.real()?, rounded.imag()?]
                    .iter()
                    .try_for_each(|part| part.fill(&part.round(decimals)?))?;
                Ok(rounded)
            }
            1.. => divide(&rint(&multiply(self, scale)?)?, scale),
            _ => Ok(multiply(&rint(&divide(self, scale)?)?, scale)?.as_dtype(dtype)?.into_owned()),
        };
        run().during("round")
    }

    /// Limits each element to at least `least` and at most `most`. If `least > most`, the result is
    /// `most`.
    pub fn clip(&self, least: Option<Operand<'_>>, most: Option<Operand<'_>>) -> Result<Self> {
        // Drop an integer bound that every value of the dtype satisfies, because the bound may not
        // fit the dtype.
        let range = self.dtype().integer_range().unwrap_or(i128::MIN..=i128::MAX);
        let integer = |bound: &Operand<'_>| match *bound {
            Operand::Scalar(Scalar::Int(value)) => Some(value),
            Operand::Scalar(Scalar::HugeInt(value)) => Some(value as i128),
            _ => None,
        };
        let least = least.filter(|bound| integer(bound).is_none_or(|value| value > *range.start()));
        let most = most.filter(|bound| integer(bound).is_none_or(|value| value < *range.end()));
        let clipped = match (least, most) {
            (None, None) => self.copy(Order::Keep),
            (Some(least), None) => map(MapOp::Maximum, &[self.into(), least]),
            (None, Some(most)) => map(MapOp::Minimum, &[self.into(), most]),
            (Some(least), Some(most)) => map(MapOp::Clip, &[self.into(), least, most]),
        };
        clipped.during("clip")
    }
}

/// Returns where `|a - b| <= absolute + relative * |b|` for a finite `b`, or where `a == b`.
pub fn is_close(
    a: &Array,
    b: &Array,
    relative: f64,
    absolute: f64,
    nans_are_equal: bool,
) -> Result<Array> {
    let run = || {
        let dtype = Some(result_type(&[a.into(), b.into()]))
            .filter(|dtype| dtype.is_inexact())
            .unwrap_or(DType::Float64);
        let workspace = Workspace::default();
        let (a, b) = (
            workspace.input(a.as_dtype(dtype)?.into_owned()),
            workspace.input(b.as_dtype(dtype)?.into_owned()),
        );
        let is_near = (a - b)
            .unary(MapOp::Abs)
            .binary(MapOp::LessEqual, absolute + relative * b.unary(MapOp::Abs));
        let is_close = is_near & b.unary(MapOp::IsFinite) | a.equals(b);
        if nans_are_equal {
            is_close | a.unary(MapOp::IsNan) & b.unary(MapOp::IsNan)
        } else {
            is_close
        }
        .value()
    };
    run().during("isclose")
}
