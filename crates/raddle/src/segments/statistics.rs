//! Per-group quantities that take more than one fold, such as means and variances.
//! Reductions and their gradients share them. Each has one row per group.

use raddle_core::{DType, Fold, Index, Item, MapOp, Result, Term};

use super::operands::{BoundTerm, SegmentOperands};
use super::reduction::Reduction;
use crate::array::{Array, Blank, Order};
use crate::elementwise::{divide, equal, if_else, map_into, maximum, subtract};
use crate::key;

/// What a reduction has found out about each group, which its backward pass would otherwise compute
/// again. Each array is a real matrix that the user cannot reach.
#[derive(Clone, Debug, Default)]
pub(super) enum Saved {
    #[default]
    Nothing,
    /// The positions of the first extremes.
    Positions(Array),
    /// The results of [`shifted_exp_sum`](SegmentOperands::shifted_exp_sum).
    ShiftedSum(Array, Array),
    /// The mean, and for a standard deviation the variance.
    Moments(Array, Option<Array>),
}

impl SegmentOperands {
    pub(super) fn mean(&self, work_dtype: DType) -> Result<Array> {
        match self.total_weights(work_dtype)? {
            Some(totals) => {
                divide(&self.fold(Fold::Sum, BoundTerm(Term::Weighted, work_dtype, &[]))?, &totals)
            }
            None => self.fold_to_matrix(
                Fold::Sum,
                BoundTerm(Term::Value, work_dtype, &[]),
                true,
                Item::zero(work_dtype),
            ),
        }
    }

    /// Returns each group's total weight as a single column, or `None` if there are no weights.
    pub(super) fn total_weights(&self, work_dtype: DType) -> Result<Option<Array>> {
        let total = |weights| {
            Self::new(&self.segments, weights, None, None)?
                .fold(Fold::Sum, BoundTerm(Term::Value, work_dtype, &[]))
        };
        self.weights.as_ref().map(total).transpose()
    }

    pub(super) fn variance(&self, mean: &Array, ddof: f64) -> Result<Array> {
        let work_dtype = mean.dtype();
        let term = BoundTerm(Term::SquaredDeviation, work_dtype, &[mean]);
        let squares = self.fold_to_matrix(Fold::Sum, term, ddof == 0.0, Item::zero(work_dtype))?;
        if ddof == 0.0 {
            return Ok(squares);
        }
        divide(&squares, &self.degrees_of_freedom(ddof, work_dtype)?)
    }

    /// Returns a column of each group's length minus `ddof`, or zero if that is negative.
    pub(super) fn degrees_of_freedom(&self, ddof: f64, dtype: DType) -> Result<Array> {
        let offsets = self.segments.plan_offsets().get(key![.., Index::NewAxis])?;
        let (starts, ends) = (offsets.get(key![..-1])?, offsets.get(key![1..])?);
        let lengths = Blank::like(&starts, Order::C).dtype(dtype).uninitialized()?;
        map_into(MapOp::Subtract, &[(&ends).into(), (&starts).into()], &lengths)?;
        if ddof == 0.0 { Ok(lengths) } else { maximum(&subtract(&lengths, ddof)?, 0) }
    }

    /// Returns `shift` and the sum of `exp(x - shift)`. `shift` is the group's maximum if that is
    /// finite, so that the sum cannot overflow, and otherwise zero.
    pub(super) fn shifted_exp_sum(&self, work_dtype: DType) -> Result<(Array, Array)> {
        let max = self.fold(Fold::Max, BoundTerm(Term::Value, work_dtype, &[]))?;
        // `max - max` is zero exactly when `max` is finite.
        let shift = if_else(&equal(&subtract(&max, &max)?, 0)?, &max, 0)?;
        let sum = self.fold(Fold::Sum, BoundTerm(Term::Exp, work_dtype, &[&shift]))?;
        Ok((shift, sum))
    }

    /// Returns each group's first or last row. An empty group gets an arbitrary row.
    pub(super) fn end_rows(&self, last: bool) -> Result<Array> {
        self.check_indices()?;
        if self.segments.rows() == 0 {
            return Blank::like(&self.values, Order::C)
                .shape(&self.shape_of(self.segments.len()))
                .zeros();
        }
        self.rows_at(&self.segments.end_row_numbers(last)?)
    }

    /// Returns each group's product as the last row of a cumulative product, because the fold
    /// primitive takes only real numbers.
    pub(super) fn complex_product(&self) -> Result<Array> {
        let rows = self
            .segments
            .sort_rows(&self.gathered()?)?
            .contiguous_as(self.values.dtype())?
            .into_owned();
        let running = self.segments.scan(Fold::Product, &rows, false)?;
        self.segments.consecutive().group(&running).empty(1).reduce(Reduction::Last)
    }
}
