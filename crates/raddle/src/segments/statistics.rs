//! Per-group quantities that take more than one fold, such as means, variances and the positions of
//! extremes. Reductions and their gradients share them. Each has one row per group.

use raddle_core::{DType, Fold, Item, Result, Term};

use super::operands::{BoundTerm, SegmentOperands, smaller_of_table_and_rows};
use super::reduction::{Reduction, accumulator};
use crate::array::{Array, Blank, Order};
use crate::elementwise::{divide, equal, if_else, subtract};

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

    pub(super) fn variance(&self, mean: &Array) -> Result<Array> {
        let work_dtype = mean.dtype();
        self.fold_to_matrix(
            Fold::Sum,
            BoundTerm(Term::SquaredDeviation, work_dtype, &[mean]),
            true,
            Item::zero(work_dtype),
        )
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

    /// Returns a dtype that represents both the values and their positions within a group exactly.
    pub(super) fn position_dtype(&self) -> DType {
        match accumulator(self.values.dtype()) {
            DType::Float64
                if self.values.dtype().is_integer() && !self.values.backend().has_float64() =>
            {
                DType::Int64
            }
            DType::Float32 if self.segments.plan.longest_bound() > 1 << f32::MANTISSA_DIGITS => {
                DType::Float64
            }
            work_dtype => work_dtype,
        }
    }

    /// Returns the position, within each group, of the first row that equals `extremes`, column by
    /// column.
    pub(super) fn first_position_of(&self, extremes: &Array) -> Result<Array> {
        self.fold(Fold::Min, BoundTerm(Term::PositionOfMatch, self.position_dtype(), &[extremes]))
    }

    /// Returns the same operands with the values cast to `bool`, and without weights if a cast is
    /// needed.
    pub(super) fn as_booleans(&self) -> Result<Self> {
        if self.values.dtype() == DType::Bool {
            return Ok(self.clone());
        }
        let (values, indices) = smaller_of_table_and_rows(&self.values, self.indices.as_ref())?;
        Self::new(&self.segments, &*values.as_dtype(DType::Bool)?, indices, None)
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
