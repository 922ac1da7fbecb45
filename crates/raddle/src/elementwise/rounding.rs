//! Rounding, limiting, and comparing within a tolerance.

use raddle_core::{DType, During, Kind, MapOp, Result, Scalar};

use super::expression::Sheet;
use crate::{Array, Operand, Order, divide, map, multiply, result_type};

impl Array {
    /// The nearest multiples of `10^-decimals`, or of two the even one.
    pub fn round(&self, decimals: i32) -> Result<Self> {
        let (dtype, scale) = (self.dtype(), 10_f64.powi(decimals.saturating_abs().min(308)));
        let whole = |array: &Self| array.apply(MapOp::Rint);
        let run = || match decimals {
            0.. if dtype.is_integer() => self.copy(Order::Keep),
            0 => whole(self),
            _ if dtype.kind() == Kind::Complex => {
                let rounded = self.copy(Order::Keep)?;
                [rounded.real()?, rounded.imag()?]
                    .iter()
                    .try_for_each(|part| part.fill(&part.round(decimals)?))?;
                Ok(rounded)
            }
            1.. => divide(&whole(&multiply(self, scale)?)?, scale),
            _ => Ok(multiply(&whole(&divide(self, scale)?)?, scale)?.as_dtype(dtype)?.into_owned()),
        };
        run().during("round")
    }

    /// Each element, but at least `least` and at most `most`. If those two cross, `most` wins.
    pub fn clip(&self, least: Option<Operand<'_>>, most: Option<Operand<'_>>) -> Result<Self> {
        // An integer that every element already satisfies need not fit the dtype.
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

/// Whether `|a - b| <= absolute + relative * |b|`, or the two are equal.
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
        let sheet = Sheet::default();
        let (a, b) = (
            sheet.put(a.as_dtype(dtype)?.into_owned()),
            sheet.put(b.as_dtype(dtype)?.into_owned()),
        );
        let is_near =
            (a - b).of(MapOp::Abs).with(MapOp::LessEqual, absolute + relative * b.of(MapOp::Abs));
        let is_close = is_near & b.of(MapOp::IsFinite) | a.is(b);
        if nans_are_equal { is_close | a.of(MapOp::IsNan) & b.of(MapOp::IsNan) } else { is_close }
            .value()
    };
    run().during("isclose")
}
