//! Each group's minimum or maximum, and its position. A device with fused primitives finds both in
//! one pass over the values as they are. Any other device folds twice, in the accumulator's dtype.

use raddle_core::{DType, Fold, Item, Result, SegmentReduce, Term, View};

use super::destination::Destination;
use super::operands::{BoundTerm, SegmentOperands, real_matrix, smaller_of_table_and_rows};
use super::reduction::accumulator;
use crate::array::Array;

impl SegmentOperands {
    /// Returns the extremes in the dtype of `empty`, which is that of the values, or `bool` to test
    /// each value for being nonzero.
    pub(super) fn extremes(&self, fold: Fold, empty: Item, out: Destination<'_>) -> Result<Array> {
        let (dtype, shape) = (empty.dtype(), self.shape_of(self.segments.len()));
        let term = BoundTerm(Term::Value, accumulator(dtype), &[]);
        if let Some(fused) = self.values.backend().fused_segments() {
            return self.run(term, &shape, dtype, out, &|&rows, out| {
                fused.extremes(
                    &SegmentReduce { rows, fold, average: false, empty },
                    Some(out),
                    None,
                )
            });
        }
        if self.values.dtype() == dtype {
            return self.fold_to_rows(fold, term, false, empty, dtype, out);
        }
        let (values, indices) = smaller_of_table_and_rows(&self.values, self.indices.as_ref())?;
        Self::new(&self.segments, &*values.as_dtype(dtype)?, indices, None)?
            .extremes(fold, empty, out)
    }

    /// Returns a matrix of the positions of the first extremes within their groups. They are `int64`
    /// if `is_result`, and otherwise have the dtype that suits the backward pass. The extremes may be
    /// `known`, as a matrix.
    pub(super) fn extreme_positions(
        &self,
        fold: Fold,
        known: Option<&Array>,
        is_result: bool,
    ) -> Result<Array> {
        let Some(fused) = self.values.backend().fused_segments() else {
            let find = || self.fold(fold, BoundTerm(Term::Value, self.position_dtype(), &[]));
            let extremes = known.cloned().map_or_else(find, Ok)?;
            let term = BoundTerm(Term::PositionOfMatch, self.position_dtype(), &[&extremes]);
            let positions = self.fold(Fold::Min, term)?;
            return if is_result { positions.into_dtype(DType::Int64) } else { Ok(positions) };
        };
        let dtype = if is_result { DType::Int64 } else { self.narrow_position_dtype() };
        let (empty, shape) = (Item::zero(dtype), self.matrix_shape(self.segments.len()));
        let term = BoundTerm(Term::Value, accumulator(self.values.dtype()), &[]);
        self.run(term, &shape, dtype, Destination::NONE, &|&rows, out| {
            fused.extremes(&SegmentReduce { rows, fold, average: false, empty }, None, Some(out))
        })
    }

    /// Returns the [`extremes`](Self::extremes), and their positions for the backward pass.
    pub(super) fn extremes_and_positions(&self, fold: Fold, empty: Item) -> Result<(Array, Array)> {
        let (backend, groups) = (self.values.backend(), self.segments.len());
        let Some(fused) = backend.fused_segments() else {
            let extremes = self.extremes(fold, empty, Destination::NONE)?;
            let positions = self.extreme_positions(fold, Some(&real_matrix(&extremes)?), false)?;
            return Ok((extremes, positions));
        };
        let positions =
            View::allocate(backend, &self.matrix_shape(groups), self.narrow_position_dtype())?;
        let term = BoundTerm(Term::Value, accumulator(empty.dtype()), &[]);
        let extremes = self.run(
            term,
            &self.shape_of(groups),
            empty.dtype(),
            Destination::NONE,
            &|&rows, out| {
                fused.extremes(
                    &SegmentReduce { rows, fold, average: false, empty },
                    Some(out),
                    Some(&positions),
                )
            },
        )?;
        Ok((extremes, Array::owning(positions)))
    }

    fn narrow_position_dtype(&self) -> DType {
        let fits = i32::try_from(self.segments.plan.longest_bound()).is_ok();
        if fits { DType::Int32 } else { DType::Int64 }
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
}
