//! Quantiles of each group. A device finds the two values around a quantile, and they are combined
//! here, so that every device gives the same bits.

use std::str::FromStr;

use raddle_core::{DType, Error, IndexMode, MapOp, Result, error};

use super::Columns;
use crate::array::{Array, Blank, Order, inexact_dtype, promote_types};
use crate::elementwise::{add, greater, if_else, less, map, map_into, multiply, subtract};

/// How a quantile that lies between two values is computed from them, as in NumPy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The point on the line between them.
    Linear,
    /// The lesser.
    Lower,
    /// The greater.
    Higher,
    /// The nearer, or the one at an even place if both are as near.
    Nearest,
    /// Their mean.
    Midpoint,
}

impl FromStr for Interpolation {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "linear" => Ok(Self::Linear),
            "lower" => Ok(Self::Lower),
            "higher" => Ok(Self::Higher),
            "nearest" => Ok(Self::Nearest),
            "midpoint" => Ok(Self::Midpoint),
            _ => Err(error!(
                Value,
                "{name:?} is not a method; choose from linear, lower, higher, nearest, midpoint"
            )),
        }
    }
}

impl Columns {
    /// Returns a matrix with a row for each list and a column for each of the `fractions`, in a float
    /// dtype of at least 32 bits. An empty list gets arbitrary values.
    pub fn quantiles(&self, fractions: &[f64], method: Interpolation) -> Result<Array> {
        let dtype = self.float_dtype();
        if self.values.size() == 0 {
            let blank = Blank::like(&self.values, Order::C).dtype(dtype);
            return blank.shape(&[self.lists.len(), fractions.len()]).zeros();
        }
        let [low, high] = self.values_around(fractions)?.map(|values| values.into_dtype(dtype));
        let (low, high) = (low?, high?);
        match method {
            Interpolation::Lower => Ok(low),
            Interpolation::Higher => Ok(high),
            Interpolation::Midpoint => midpoint(&low, &high),
            Interpolation::Nearest => {
                let places = self.places(fractions)?;
                if_else(&greater(&places.apply(MapOp::Rint)?, &places)?, &high, &low)
            }
            Interpolation::Linear => {
                let places = self.places(fractions)?;
                let weights = subtract(&places, &places.apply(MapOp::Floor)?)?;
                interpolate(&low, &high, &weights.into_dtype(dtype)?)
            }
        }
    }

    /// The dtype in which quantiles are computed.
    pub fn float_dtype(&self) -> DType {
        promote_types(inexact_dtype(self.dtype), DType::Float32)
    }

    fn last_places(&self) -> Result<Array> {
        subtract(&self.lists.lengths()?, 1)?.expand_dims(&[1])
    }

    /// Returns where each quantile lies in each sorted list.
    fn places(&self, fractions: &[f64]) -> Result<Array> {
        match *fractions {
            [fraction] => multiply(&self.last_places()?, fraction),
            _ => {
                let row = Array::from_vec(fractions.to_vec()).to_device(self.values.device())?;
                multiply(&self.last_places()?, &row)
            }
        }
    }

    /// Returns the values just below and just above each quantile, or NaNs for a list with a NaN.
    fn values_around(&self, fractions: &[f64]) -> Result<[Array; 2]> {
        let Self { values, lists, .. } = self;
        if let (&[fraction], Some(statistics)) = (fractions, values.backend().order_statistics()) {
            let around = statistics.around_quantile(&values.view, &lists.plan, fraction)?;
            let [low, high] = around.map(|view| Array::owning(view).expand_dims(&[1]));
            return Ok([low?, high?]);
        }
        let (sorted, last) = (self.sorted(false, false)?, self.last_places()?);
        let starts = lists.end_row_numbers(false)?.expand_dims(&[1])?;
        let at = |places: &Array| sorted.take(&add(&starts, places)?, None, IndexMode::Clip);
        // A median needs no `float64`, which some devices lack.
        let [below, above] = if fractions == [0.5] {
            let below = map(MapOp::RightShift, &[(&last).into(), 1.into()])?;
            let above = subtract(&last, &below)?;
            [below, above]
        } else {
            let places = self.places(fractions)?;
            let round = |op| places.apply(op)?.into_dtype(DType::Int64);
            [round(MapOp::Floor)?, round(MapOp::Ceil)?]
        };
        if !values.dtype().is_inexact() {
            return Ok([at(&below)?, at(&above)?]);
        }
        let has_nan = at(&last)?.apply(MapOp::IsNan)?;
        Ok([at(&if_else(&has_nan, &last, &below)?)?, at(&if_else(&has_nan, &last, &above)?)?])
    }
}

/// Returns the mean of two arrays of floats, without overflow.
pub fn midpoint(low: &Array, high: &Array) -> Result<Array> {
    let (mean, halves) = (add(low, high)?, multiply(low, 0.5)?);
    map_into(MapOp::Multiply, &[(&mean).into(), 0.5.into()], &mean)?;
    // Halving first cannot overflow, but rounds the smallest numbers.
    map_into(MapOp::Add, &[(&halves).into(), (&multiply(high, 0.5)?).into()], &halves)?;
    if_else(&mean.apply(MapOp::IsInf)?, &halves, &mean)
}

/// Steps from the nearer value, as NumPy does, so that the result rises with the weight. Where the
/// distance is not finite, a weighted sum keeps an infinity from becoming NaN.
fn interpolate(low: &Array, high: &Array, weights: &Array) -> Result<Array> {
    let (distance, rest) = (subtract(high, low)?, subtract(1, weights)?);
    let from_low = add(low, &multiply(&distance, weights)?)?;
    let from_high = subtract(high, &multiply(&distance, &rest)?)?;
    let stepped = if_else(&less(weights, 0.5)?, &from_low, &from_high)?;
    let weighted = add(&multiply(low, &rest)?, &multiply(high, weights)?)?;
    let weighted = if_else(&less(low, high)?, &weighted, low)?;
    if_else(&distance.apply(MapOp::IsFinite)?, &stepped, &weighted)
}
