//! Quantiles of each group, which a device either selects or reads off the sorted groups.

use raddle_core::{DType, IndexMode, Interpolation, MapOp, Result};

use super::Columns;
use crate::array::{Array, Blank, Order, inexact_dtype, promote_types};
use crate::elementwise::{add, greater, if_else, less, map, map_into, multiply, subtract};

impl Columns {
    /// Returns a matrix with a row for each list and a column for each of the `fractions`, in a float
    /// dtype of at least 32 bits. An empty list gets arbitrary values.
    pub fn quantiles(&self, fractions: &[f64], method: Interpolation) -> Result<Array> {
        let dtype = self.float_dtype();
        if self.values.size() == 0 {
            let blank = Blank::like(&self.values, Order::C).dtype(dtype);
            return blank.shape(&[self.lists.len(), fractions.len()]).zeros();
        }
        if let (&[fraction], Some(statistics)) =
            (fractions, self.values.backend().order_statistics())
        {
            let found =
                statistics.quantile(&self.values.view, &self.lists.plan, fraction, method, dtype);
            return Array::owning(found?).expand_dims(&[1]);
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
        let last = self.last_places()?;
        match *fractions {
            // A single number needs no upload.
            [fraction] => multiply(&last, fraction),
            _ => multiply(&last, &Array::from_vec(fractions.to_vec()).to_device(last.device())?),
        }
    }

    /// Returns the values just below and just above each quantile, or NaNs for a list with a NaN.
    fn values_around(&self, fractions: &[f64]) -> Result<[Array; 2]> {
        let Self { values, lists, .. } = self;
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
