//! The gradient of a reduction for each of its rows, and for their weights. Each function takes `dy`
//! as a real matrix, which for a mean is already divided by the total weights.

use raddle_core::{DType, Fold, Index, Kind, MapOp, PIECE_ROWS, Repeats, Result, Slice, Term};

use super::Segments;
use super::backward::Backward;
use super::destination::Destination;
use super::operands::{BoundTerm, real_matrix};
use super::reduction::{Reduction, accumulator};
use super::statistics::Saved;
use crate::array::{Array, Blank, Order, promote_types};
use crate::elementwise::{add, bitwise_or, divide, equal, greater, if_else, map_into, negative};
use crate::key;

/// A bound on the relative error of a mean, in units of the dtype's epsilon. The order of additions
/// keeps the error under 128 for each level of pieces.
const MEAN_ERROR: f64 = 2048.0;

impl Backward {
    /// Returns the gradient for every grouped row, as a real matrix of `dtype`.
    pub(super) fn row_gradients(
        &self,
        dy: &Array,
        dtype: DType,
        out: Destination<'_>,
    ) -> Result<Array> {
        use Reduction::*;
        let (operands, work_dtype) = (&self.operands, accumulator(self.dtype));
        let (backend, shape) = (dy.backend(), operands.matrix_shape(operands.segments.rows()));
        let map_rows = |term, per_segment: &[&Array]| {
            operands.map_rows(BoundTerm(term, work_dtype, per_segment), dtype, out)
        };
        let fused = backend.fused_segments().filter(|_| !shape.contains(&0));
        let fused_in_order = fused.filter(|_| operands.segments.is_consecutive());
        if let Some(positions) = self.selected_positions()? {
            let Some(fused) = fused_in_order else {
                let (exact_dtype, positions) = (
                    promote_types(work_dtype, operands.position_dtype()),
                    positions.broadcast_to(dy.shape())?,
                );
                return operands.map_rows(
                    BoundTerm(Term::AtPosition, exact_dtype, &[&positions, dy]),
                    dtype,
                    out,
                );
            };
            let rows = out.memory(backend, &shape, dtype)?;
            fused.place(
                &operands.segments.plan,
                &positions.view,
                &dy.contiguous_as(dtype)?.view,
                &rows.view,
            )?;
            return Ok(rows);
        }
        match self.op {
            Sum | Mean if operands.weights.is_some() => map_rows(Term::WeightedRepeat, &[dy]),
            Sum | Mean => {
                let Some(fused) = fused_in_order else { return map_rows(Term::Repeat, &[dy]) };
                let (rows, repeats) =
                    (out.memory(backend, &shape, dtype)?, Repeats::ToFill(&operands.segments.plan));
                fused.repeat(&dy.contiguous_as(dtype)?.view, 0, repeats, &rows.view).map(|()| rows)
            }
            LogSumExp => {
                let (shift, sum) = match &self.saved {
                    Saved::ShiftedSum(shift, sum) => (shift.clone(), sum.clone()),
                    _ => operands.shifted_exp_sum(work_dtype)?,
                };
                map_rows(Term::ScaledExp, &[&shift, &divide(dy, &sum)?])
            }
            Var | Std => {
                let (mean, variance) = match &self.saved {
                    Saved::Moments(mean, variance) => (mean.clone(), variance.clone()),
                    _ => (operands.mean(work_dtype)?, None),
                };
                let mut scale = divide(dy, &operands.degrees_of_freedom(self.ddof, work_dtype)?)?;
                if self.op == Var {
                    map_into(MapOp::Add, &[(&scale).into(), (&scale).into()], &scale)?;
                } else {
                    let std = variance
                        .map_or_else(|| operands.variance(&mean, self.ddof), Ok)?
                        .apply(MapOp::Sqrt)?;
                    map_into(MapOp::Divide, &[(&scale).into(), (&std).into()], &scale)?;
                    // The square root has no derivative at zero. A gradient of zero there keeps NaN
                    // out of training.
                    scale = if_else(&self.is_constant(&mean, &std)?, 0, &scale)?;
                }
                map_rows(Term::ScaledDeviation, &[&mean, &scale])
            }
            Prod => match fused.filter(|_| self.dtype.kind() != Kind::Complex) {
                Some(fused) => {
                    let output_rows = operands.segments.order.as_ref().map(|order| &order.view);
                    operands.run(
                        BoundTerm(Term::Scaled, work_dtype, &[dy]),
                        &shape,
                        dtype,
                        out,
                        &|rows, out| fused.products_of_others(rows, output_rows, out),
                    )
                }
                None => real_matrix(&self.product_gradients(&operands.to_rows(dy, self.dtype)?)?),
            },
            Max | Min | First | Last | ArgMax | ArgMin | Any | All | Median | NUnique | Count => {
                unreachable!("handled above, or refused a backward pass")
            }
        }
    }

    /// If each result is a copy of one value, returns that value's position within its group. The
    /// matrix has one column if whole rows are copied.
    pub(super) fn selected_positions(&self) -> Result<Option<Array>> {
        let segments = &self.operands.segments;
        let column = match (&self.saved, self.op) {
            (Saved::Positions(positions), _) => return Ok(Some(positions.clone())),
            (_, Reduction::First) => {
                Blank::new(&[segments.len()], DType::Int32).device(segments.device()).full(0)?
            }
            (_, Reduction::Last) => add(&segments.lengths()?, -1)?,
            _ => return Ok(None),
        };
        column.get(key![.., Index::NewAxis]).map(Some)
    }

    /// Returns where a group's standard deviation is zero, or would be if its mean were exact.
    fn is_constant(&self, mean: &Array, std: &Array) -> Result<Array> {
        let (dtype, is_constant) = (mean.dtype(), equal(std, 0)?);
        let epsilon = if dtype == DType::Float32 { f32::EPSILON.into() } else { f64::EPSILON };
        // Only the groups whose deviation is as small as the mean's rounding error are read again.
        let bound = mean.apply(MapOp::Abs)?;
        map_into(MapOp::Multiply, &[(&bound).into(), (MEAN_ERROR * epsilon).into()], &bound)?;
        let is_doubtful = equal(&greater(std, &bound)?, &is_constant)?;
        let groups = is_doubtful.along(&[1]).any()?.flatnonzero()?;
        if groups.size() > 0 {
            let doubtful = self.operands.of_groups(&groups)?;
            let extreme = |fold| doubtful.fold(fold, BoundTerm(Term::Value, dtype, &[]));
            let are_equal = equal(&extreme(Fold::Min)?, &extreme(Fold::Max)?)?;
            is_constant.set_in_bounds(
                &groups,
                &bitwise_or(&is_constant.get_in_bounds(&groups)?, &are_equal)?,
            )?;
        }
        Ok(is_constant)
    }

    /// Returns, for each row, `dy` times the product of the other rows in its group. That is the
    /// product of the earlier rows times the product of the later ones. Dividing the whole product
    /// by the row instead would fail on zeros, infinities and overflow.
    fn product_gradients(&self, dy: &Array) -> Result<Array> {
        let segments = &self.operands.segments;
        let x = segments.sort_rows(&self.operands.gathered()?)?.astype(self.dtype, Order::C)?;
        if self.dtype.kind() == Kind::Complex {
            // A complex gradient uses the conjugate, so negate the imaginary columns.
            let imaginary = real_matrix(&x)?.get(key![.., Slice::stepped(1.., 2)])?;
            imaginary.fill(&negative(&imaginary)?)?;
        }
        let has_rows = greater(&segments.lengths()?, 0)?;
        let exclusive_product = |after: bool| {
            let shifted = Blank::like(&x, Order::C).uninitialized()?;
            let (earlier, later) = (key![..-1], key![1..]);
            let (to, from) = if after { (earlier, later) } else { (later, earlier) };
            shifted.set(to, &x.get(from)?)?;
            let ends = segments.end_row_numbers(after)?.get(key![&has_rows])?;
            shifted.select_in_bounds(key![&ends])?.write(1)?;
            segments.scan(Fold::Product, &shifted, after)
        };
        let others = exclusive_product(false)?;
        let scale_by = |factor: Array| {
            map_into(MapOp::Multiply, &[(&others).into(), (&factor).into()], &others)
        };
        scale_by(exclusive_product(true)?)?;
        scale_by(segments.consecutive().broadcast(dy)?)?;
        segments.unsort_rows(others)
    }

    /// Returns the gradient for each weight: the dot product of its row with the group's `dy`. For
    /// a mean, the group's mean is first subtracted from the row.
    pub(super) fn weight_gradients(&self, dy: &Array, dtype: DType) -> Result<Array> {
        let (operands, work_dtype) = (&self.operands, accumulator(self.dtype));
        let mean = (self.op == Reduction::Mean).then(|| operands.mean(work_dtype)).transpose()?;
        let term = match &mean {
            Some(mean) => BoundTerm(Term::ScaledDeviation, work_dtype, &[mean, dy]),
            None => BoundTerm(Term::Scaled, work_dtype, &[dy]),
        };
        let [rows, width] = operands.matrix_shape(operands.segments.rows());
        let terms = match dy.backend().fused_segments().filter(|_| width > 1) {
            Some(fused) => {
                let shape = [rows, width.div_ceil(PIECE_ROWS)];
                let dots =
                    operands.run(term, &shape, work_dtype, Destination::NONE, &|rows, out| {
                        fused.row_dots(rows, out)
                    })?;
                operands.segments.unsort_rows(dots)?
            }
            None => operands.map_rows(term, work_dtype, Destination::NONE)?,
        };
        let (per_row, mut totals) = (terms.shape()[1], terms.ravel(Order::C)?);
        if per_row != 1 {
            let lengths =
                Blank::new(&[rows], DType::Int64).device(dy.device()).full(per_row as u64)?;
            totals = Segments::from_lengths(&lengths)?.group(&totals).reduce(Reduction::Sum)?;
        }
        Array::owning(totals.view).into_dtype(dtype)
    }
}
