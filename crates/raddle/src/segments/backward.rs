//! The gradients of the segment reductions. Throughout, `dy` is the gradient for the result.

use raddle_core::{
    DType, During, Fold, Index, Item, Kind, MapOp, Result, Slice, Term, Tuple, ensure,
};

use super::Segments;
use super::destination::{Destination, store};
use super::mask::KeptRows;
use super::operands::{BoundTerm, SegmentOperands, real_matrix};
use super::reduction::{Reduction, accumulator};
use crate::array::{Array, Blank, Order, inexact_dtype, promote_types};
use crate::elementwise::{add, divide, equal, greater, if_else, less, multiply, negative};
use crate::key;

/// The backward pass of a reduction.
#[derive(Clone, Debug)]
pub struct Backward {
    operands: SegmentOperands,
    /// The rows that a mask kept, if there was a mask. `operands` then covers only those rows.
    kept: Option<KeptRows>,
    /// The indices and the number of rows in the table that they index, if the caller gave indices.
    table: Option<(Array, usize)>,
    op: Reduction,
    /// The dtype that `dy` is cast to. It is complex if the result is, and never a 16-bit float.
    dtype: DType,
    /// For a maximum or minimum, the position of each group's first extreme.
    positions: Option<Array>,
}

/// The result of a backward pass. Each gradient has its operand's dtype, or `float64` for integers.
#[derive(Clone, Debug)]
pub struct Gradients {
    /// For sparse gradients, the numbers of the table rows that were used, in ascending order.
    pub rows: Option<Array>,
    /// The gradient for the values. For sparse gradients, it has one row for each entry of `rows`.
    pub values: Array,
    /// The gradient for the weights, if there were any.
    pub weights: Option<Array>,
}

impl Backward {
    /// `result` is the forward result, which is required for a maximum or minimum and otherwise
    /// ignored.
    pub(super) fn new(
        operands: SegmentOperands,
        kept: Option<KeptRows>,
        has_indices: bool,
        op: Reduction,
        result_dtype: DType,
        result: Option<&Array>,
    ) -> Result<Self> {
        let extremes = result.filter(|_| op.is_extreme());
        let positions =
            extremes.map(|rows| operands.first_position_of(&real_matrix(rows)?)).transpose()?;
        let indices = operands.indices.clone().filter(|_| has_indices);
        let table = indices.map(|indices| (indices, operands.values.shape()[0]));
        let dtype = promote_types(inexact_dtype(result_dtype), DType::Float32);
        Ok(Self { operands, kept, table, op, dtype, positions })
    }

    /// Copies the values and weights if the pass reads them, so that the caller may change the
    /// originals.
    pub(super) fn with_own_operands(self) -> Result<Self> {
        use Reduction::*;
        let reads_values =
            self.operands.weights.is_some() || matches!(self.op, Prod | LogSumExp | Var | Std);
        Ok(if reads_values { Self { operands: self.operands.snapshot()?, ..self } } else { self })
    }

    /// Returns the gradients for the operands, given `dy`. If a maximum or minimum is tied, the
    /// first tied row gets the gradient.
    pub fn gradients(&self, dy: &Array) -> Result<Gradients> {
        self.run(dy, false, Destination::NONE).during("backward")
    }

    /// Like [`gradients`](Self::gradients), but writes the values' gradient into `out`, with the
    /// same requirements as [`reduce_into`](super::Grouped::reduce_into). Returns the weights'
    /// gradient.
    pub fn gradients_into(&self, dy: &Array, out: &Array) -> Result<Option<Array>> {
        self.run(dy, false, Destination(Some(out)))
            .and_then(|found| store(&found.values, out).map(|()| found.weights))
            .during("backward")
    }

    /// Like [`gradients`](Self::gradients), for only the table rows that the indices use.
    pub fn sparse_gradients(&self, dy: &Array) -> Result<Gradients> {
        self.run(dy, true, Destination::NONE).during("backward")
    }

    fn run(&self, dy: &Array, sparse: bool, out: Destination<'_>) -> Result<Gradients> {
        let (operands, work_dtype) = (&self.operands, accumulator(self.dtype));
        let dy = checked_gradient(
            dy,
            &operands.values,
            &operands.shape_of(operands.segments.len()),
            self.dtype,
        )?;
        let mut dy = real_matrix(&dy)?;
        if self.op == Reduction::Mean {
            dy = divide(
                &dy,
                &operands.total_weights(work_dtype)?.map_or_else(|| self.lengths(), Ok)?,
            )?;
        }
        let for_all_rows = |gradient: Array| match &self.kept {
            Some(kept) => kept.scatter_to_all_rows(&gradient),
            None => Ok(gradient),
        };
        let weights = (operands.weights.as_ref())
            .map(|weights| {
                for_all_rows(self.weight_gradients(&dy, inexact_dtype(weights.dtype()))?)
            })
            .transpose()?;
        let dtype = inexact_dtype(operands.values.dtype());
        let Some((ref indices, table_len)) = self.table else {
            ensure!(!sparse, Value, "sparse=True needs a reduction that was given indices");
            let out = if self.kept.is_some() { Destination::NONE } else { out };
            let values =
                operands.to_rows(&self.row_gradients(&dy, dtype.real_part(), out)?, dtype)?;
            return Ok(Gradients { rows: None, values: for_all_rows(values)?, weights });
        };

        // The gradient of a table row is the sum over the rows that index it, which is a segment
        // sum with the indices as group ids.
        let indices = indices.as_dtype(DType::Int64)?;
        let table_rows =
            if_else(&less(&*indices, 0)?, &add(&*indices, table_len as u64)?, &*indices)?;
        let (mut by_table_row, mut rows) =
            (Segments::from_ids(&table_rows, Some(table_len))?, None);
        if sparse {
            let lengths = by_table_row.lengths()?;
            let used = greater(&lengths, 0)?.flatnonzero()?;
            by_table_row = Segments::new(
                Segments::from_lengths(&lengths.get(key![&used])?)?.plan,
                by_table_row.order,
            );
            rows = Some(used);
        }
        let (source, term) = match (self.op, &operands.weights) {
            (Reduction::Sum | Reduction::Mean, weights) => (
                SegmentOperands::new(
                    &by_table_row,
                    &dy,
                    Some(&operands.segments.ids()?),
                    weights.as_ref(),
                )?,
                if weights.is_some() { Term::Weighted } else { Term::Value },
            ),
            _ => (
                SegmentOperands::new(
                    &by_table_row,
                    &self.row_gradients(&dy, work_dtype, Destination::NONE)?,
                    None,
                    None,
                )?,
                Term::Value,
            ),
        };
        let out = if dtype == work_dtype { out } else { Destination::NONE };
        let term = BoundTerm(term, work_dtype, &[]);
        let sums =
            source.fold_to_rows(Fold::Sum, term, false, Item::zero(work_dtype), work_dtype, out)?;
        let values = operands.to_rows(&sums, dtype)?;
        Ok(Gradients { rows, values, weights })
    }

    /// Returns the groups' lengths as a column, in the accumulator's dtype.
    fn lengths(&self) -> Result<Array> {
        self.operands
            .segments
            .lengths()?
            .astype(accumulator(self.dtype), Order::C)?
            .get(key![.., Index::NewAxis])
    }

    /// Returns the gradient for every grouped row, as a real matrix of `dtype`.
    fn row_gradients(&self, dy: &Array, dtype: DType, out: Destination<'_>) -> Result<Array> {
        use Reduction::*;
        let (operands, work_dtype) = (&self.operands, accumulator(self.dtype));
        let map_rows = |term, per_segment: &[&Array]| {
            operands.map_rows(BoundTerm(term, work_dtype, per_segment), dtype, out)
        };
        let route_to = |positions: &Array| {
            operands.map_rows(
                BoundTerm(
                    Term::AtPosition,
                    promote_types(work_dtype, operands.position_dtype()),
                    &[positions, dy],
                ),
                dtype,
                out,
            )
        };
        if let Some(positions) = &self.positions {
            return route_to(positions);
        }
        match self.op {
            Sum | Mean if operands.weights.is_some() => map_rows(Term::WeightedRepeat, &[dy]),
            Sum | Mean => map_rows(Term::Repeat, &[dy]),
            First => route_to(&Blank::like(dy, Order::C).full(0)?),
            Last => route_to(
                &add(&operands.segments.lengths()?, -1)?
                    .get(key![.., Index::NewAxis])?
                    .broadcast_to(dy.shape())?,
            ),
            LogSumExp => {
                let (shift, sum) = operands.shifted_exp_sum(work_dtype)?;
                map_rows(Term::ScaledExp, &[&shift, &divide(dy, &sum)?])
            }
            Var | Std => {
                let (mean, scale) = (operands.mean(work_dtype)?, divide(dy, &self.lengths()?)?);
                if self.op == Var {
                    return map_rows(Term::ScaledDeviation, &[&mean, &multiply(&scale, 2)?]);
                }
                // The square root has no derivative at zero. A gradient of zero there keeps NaN out
                // of training.
                let std = operands.variance(&mean)?.apply(MapOp::Sqrt)?;
                // The mean of equal values may be rounded, which leaves `std` just above zero, so
                // test for equal values directly.
                let extreme = |fold| operands.fold(fold, BoundTerm(Term::Value, work_dtype, &[]));
                let std = if_else(&equal(&extreme(Fold::Min)?, &extreme(Fold::Max)?)?, 0, &std)?;
                map_rows(
                    Term::ScaledDeviation,
                    &[&mean, &if_else(&equal(&std, 0)?, 0, &divide(&scale, &std)?)?],
                )
            }
            Prod => real_matrix(&self.product_gradients(&operands.to_rows(dy, self.dtype)?)?),
            Max | Min | ArgMax | ArgMin | Any | All => {
                unreachable!("handled above, or refused a backward pass")
            }
        }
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
            shifted.set(key![&segments.end_row_numbers(after)?.get(key![&has_rows])?], 1)?;
            segments.scan(Fold::Product, &shifted, after)
        };
        let others = segments
            .unsort_rows(multiply(&exclusive_product(false)?, &exclusive_product(true)?)?)?;
        multiply(&others, &segments.broadcast(dy)?)
    }

    /// Returns the gradient for each weight: the dot product of its row with the group's `dy`. For
    /// a mean, the group's mean is first subtracted from the row.
    fn weight_gradients(&self, dy: &Array, dtype: DType) -> Result<Array> {
        let (operands, work_dtype) = (&self.operands, accumulator(self.dtype));
        let center = if self.op == Reduction::Mean {
            operands.mean(work_dtype)?
        } else {
            Blank::like(dy, Order::C).full(0)?
        };
        let products = operands.map_rows(
            BoundTerm(Term::ScaledDeviation, work_dtype, &[&center, dy]),
            work_dtype,
            Destination::NONE,
        )?;
        let per_row =
            Blank::like(&products, Order::C).shape(&products.shape()[..1]).dtype(DType::Int64);
        let rows = Segments::from_lengths(&per_row.full(dy.shape()[1] as u64)?)?;
        Ok(rows
            .group(&products.ravel(Order::C)?)
            .reduce(Reduction::Sum)?
            .as_dtype(dtype)?
            .into_owned())
    }
}

/// Checks that `dy` suits a result of `shape` on the device of `values`, and returns it as
/// C-contiguous `dtype`.
pub(super) fn checked_gradient(
    dy: &Array,
    values: &Array,
    shape: &[usize],
    dtype: DType,
) -> Result<Array> {
    values.check_same_device(dy)?;
    ensure!(
        dy.shape() == shape,
        Value,
        "dy has shape {}, but the result has shape {}",
        Tuple(dy.shape()),
        Tuple(shape)
    );
    ensure!(
        dy.dtype().kind() <= dtype.kind(),
        Type,
        "dy is {}, but the result is real",
        dy.dtype()
    );
    Ok(dy.contiguous_as(dtype)?.into_owned())
}
