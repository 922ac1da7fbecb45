//! Segment reductions: checks a call, builds the reduction from folds, and fills in empty groups.

use raddle_core::{
    DType, During, ErrorFields, Fold, Index, Item, Kind, MapOp, Result, Term, ensure, error,
};

use super::Segments;
use super::backward::{Backward, checked_gradient};
use super::destination::{Destination, store};
use super::mask::KeptRows;
use super::operands::{BoundTerm, SegmentOperands, checked_operands, real_matrix};
use super::reduction::{Reduction, accumulator};
use super::statistics::Saved;
use crate::array::{Array, Operand, Order, promote_types};
use crate::elementwise::{add, equal};
use crate::key;

/// A builder for a segment reduction: an array whose rows are grouped. [`Segments::group`] makes
/// one.
#[derive(Clone, Copy, Debug)]
pub struct Grouped<'a> {
    segments: &'a Segments,
    values: &'a Array,
    indices: Option<&'a Array>,
    weights: Option<&'a Array>,
    mask: Option<&'a Array>,
    empty: Option<Operand<'a>>,
}

impl Segments {
    /// Groups the rows of `values`, which run along its first axis.
    pub fn group<'a>(&'a self, values: &'a Array) -> Grouped<'a> {
        Grouped { segments: self, values, indices: None, weights: None, mask: None, empty: None }
    }
}

impl<'a> Grouped<'a> {
    /// Groups the rows of `values[indices]` instead, without materializing them. This is an
    /// embedding bag.
    pub fn indices(self, indices: &'a Array) -> Self {
        Self { indices: Some(indices), ..self }
    }

    /// Sets one weight per row, for a sum or a mean. The weights take part in dtype promotion.
    pub fn weights(self, weights: &'a Array) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// Sets one `bool` per row. A row where it is false is left out: its value, index and weight
    /// are never used. The positions from `argmax` and `argmin` still count such rows.
    pub fn mask(self, mask: &'a Array) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// Sets the result for an empty group: a number, or an array that broadcasts to a row. The
    /// value must fit the result's dtype.
    pub fn empty(self, value: impl Into<Operand<'a>>) -> Self {
        Self { empty: Some(value.into()), ..self }
    }

    /// Reduces each group to one row.
    pub fn reduce(&self, op: Reduction) -> Result<Array> {
        self.reduce_to(op, Destination::NONE).during("segment_reduce")
    }

    /// Like [`reduce`](Self::reduce), but writes into `out`, which must have the result's shape and
    /// dtype. The contents of `out` are unspecified if it overlaps an operand, or if the call
    /// fails.
    pub fn reduce_into(&self, op: Reduction, out: &Array) -> Result<()> {
        self.reduce_to(op, Destination(Some(out)))
            .and_then(|result| store(&result, out))
            .during("segment_reduce")
    }

    fn reduce_to(&self, op: Reduction, out: Destination<'_>) -> Result<Array> {
        let (operands, kept) = self.operands()?;
        ForwardPass { out, ..self.check(&operands, kept.as_ref(), op)? }.run(None)
    }

    /// Returns the result of [`reduce`](Self::reduce) and its backward pass. The backward pass
    /// keeps its own copy of what it reads, so the operands and the result may change before it
    /// runs.
    pub fn reduce_vjp(&self, op: Reduction) -> Result<(Array, Backward)> {
        let run = || {
            op.check_has_gradient()?;
            let indices = self.indices.map(|indices| indices.copy(Order::C)).transpose()?;
            let (operands, kept) = Grouped { indices: indices.as_ref(), ..*self }.operands()?;
            let mut saved = Saved::Nothing;
            let y = self.check(&operands, kept.as_ref(), op)?.run(Some(&mut saved))?;
            let backward = Backward::new(operands, kept, indices.is_some(), op, y.dtype(), saved);
            Ok((y, backward.with_own_operands()?))
        };
        run().during("segment_reduce_vjp")
    }

    /// Returns only the backward pass, which shares the operands' memory, so they must not change
    /// before it runs. For a maximum or minimum, passing the forward `result` avoids recomputing
    /// it.
    pub fn backward(&self, op: Reduction, result: Option<&Array>) -> Result<Backward> {
        let run = || {
            op.check_has_gradient()?;
            let (operands, kept) = self.operands()?;
            let dtype = self.empty(0).check(&operands, kept.as_ref(), op)?.dtype;
            let mut saved = Saved::Nothing;
            if op.is_extreme() {
                let shape = operands.shape_of(self.segments.len());
                let known = result
                    .map(|rows| real_matrix(&checked_gradient(rows, self.values, &shape, dtype)?))
                    .transpose()?;
                saved = Saved::Positions(operands.extreme_positions(
                    op.extreme_fold(),
                    known.as_ref(),
                    false,
                )?);
            }
            Ok(Backward::new(operands, kept, self.indices.is_some(), op, dtype, saved))
        };
        run().during("backward")
    }

    /// Checks the operands. With a mask, the returned operands cover only the kept rows, and the
    /// second result lists those rows.
    #[inline]
    fn operands(&self) -> Result<(SegmentOperands, Option<KeptRows>)> {
        let Self { segments, values, indices, weights, .. } = *self;
        let Some(mask) = self.mask else {
            return Ok((SegmentOperands::new(segments, values, indices, weights)?, None));
        };
        let indices = checked_operands(segments, values, indices, weights)?;
        let kept = KeptRows::new(segments, mask, values)?;
        let indices = indices.map_or_else(|| Ok(kept.rows.clone()), |all| kept.select(&all))?;
        let weights = weights.map(|all| kept.select(all)).transpose()?;
        Ok((
            SegmentOperands::new(&kept.segments, values, Some(&indices), weights.as_ref())?,
            Some(kept),
        ))
    }

    fn check(
        &self,
        operands: &'a SegmentOperands,
        kept: Option<&'a KeptRows>,
        op: Reduction,
    ) -> Result<ForwardPass<'a>> {
        let (name, mut dtype) = (op.name(), self.values.dtype());
        ensure!(
            dtype.kind() != Kind::Complex || op.takes_complex(),
            Type,
            "{name} needs real values, not {dtype}"
        );
        if let Some(weights) = self.weights {
            ensure!(
                matches!(op, Reduction::Sum | Reduction::Mean),
                Value,
                "{name} takes no weights; sum and mean do"
            );
            dtype = promote_types(dtype, weights.dtype());
        }
        if operands.segments.plan.has_empty()
            && self.empty.is_none()
            && !op.has_identity()
            && let Some(first) = equal(&operands.segments.lengths()?, 0)?.first_nonzero()?
        {
            let fields = ErrorFields { segment: Some(first), ..ErrorFields::default() };
            return Err(error!(Value, "segment {first} is empty and has no {name}; pass empty=")
                .with_fields(fields));
        }
        let dtype = op.result_dtype(dtype);
        if let Some(empty @ Operand::Array(_)) = self.empty {
            empty.check_fits(dtype)?;
        }
        Ok(ForwardPass { operands, kept, op, dtype, empty: self.empty, out: Destination::NONE })
    }
}

/// A reduction whose arguments have been checked.
struct ForwardPass<'a> {
    operands: &'a SegmentOperands,
    kept: Option<&'a KeptRows>,
    op: Reduction,
    dtype: DType,
    empty: Option<Operand<'a>>,
    out: Destination<'a>,
}

impl ForwardPass<'_> {
    /// Runs the reduction. With `saved`, it also keeps there what the backward pass can reuse.
    fn run(&self, saved: Option<&mut Saved>) -> Result<Array> {
        use Reduction::*;
        let Self { operands, op, dtype, .. } = self;
        let work_dtype = accumulator(*dtype);
        let weighted = if operands.weights.is_some() { Term::Weighted } else { Term::Value };
        let matrix = match op {
            Sum => return self.single_fold(Fold::Sum, weighted, 0),
            Mean if operands.weights.is_none() => {
                return self.single_fold(Fold::Sum, Term::Value, 0);
            }
            Prod if dtype.kind() != Kind::Complex => {
                return self.single_fold(Fold::Product, Term::Value, 1);
            }
            Max | Min | Any | All => {
                return self.with_empty((*op == All).into(), |empty| {
                    let Some(saved) = saved else {
                        return operands.extremes(op.extreme_fold(), empty, self.out);
                    };
                    let (extremes, positions) =
                        operands.extremes_and_positions(op.extreme_fold(), empty)?;
                    *saved = Saved::Positions(positions);
                    Ok(extremes)
                });
            }
            First | Last => return self.fill_empty(operands.end_rows(*op == Last)?),
            Prod => real_matrix(&operands.complex_product()?)?,
            Mean => operands.mean(work_dtype)?,
            ArgMax | ArgMin => {
                let positions = operands.extreme_positions(op.extreme_fold(), None, true)?;
                match self.kept {
                    Some(kept) => kept.positions_among_all(&positions)?,
                    None => positions,
                }
            }
            LogSumExp => {
                let (shift, sum) = operands.shifted_exp_sum(work_dtype)?;
                let result = add(&sum.apply(MapOp::Log)?, &shift)?;
                if let Some(saved) = saved {
                    *saved = Saved::ShiftedSum(shift, sum);
                }
                result
            }
            Var | Std => {
                let mean = operands.mean(work_dtype)?;
                let variance = operands.variance(&mean)?;
                if let Some(saved) = saved {
                    *saved = Saved::Moments(mean, (*op == Std).then(|| variance.clone()));
                }
                if *op == Std { variance.apply(MapOp::Sqrt)? } else { variance }
            }
        };
        self.fill_empty(operands.to_rows(&matrix, *dtype)?)
    }

    /// Runs a sum, mean or product that takes one backend call.
    fn single_fold(&self, fold: Fold, term: Term, identity: u8) -> Result<Array> {
        let (term, average) =
            (BoundTerm(term, accumulator(self.dtype), &[]), self.op == Reduction::Mean);
        self.with_empty(identity, |empty| {
            self.operands.fold_to_rows(fold, term, average, empty, self.dtype, self.out)
        })
    }

    /// Calls `reduce` with the value to store for empty groups. That is the user's if it is a real
    /// number. Otherwise it is `identity`, and the user's value is stored afterwards.
    fn with_empty(
        &self,
        identity: u8,
        reduce: impl FnOnce(Item) -> Result<Array>,
    ) -> Result<Array> {
        let real = self.dtype.real_part();
        let given = match self.empty {
            Some(Operand::Scalar(scalar)) if real == self.dtype => Some(scalar.to_item(real)?),
            _ => None,
        };
        let rows = reduce(given.unwrap_or_else(|| Item::new(identity).cast(real)))?;
        if given.is_some() { Ok(rows) } else { self.fill_empty(rows) }
    }

    /// Stores the user's `empty` value in the rows of the empty groups.
    fn fill_empty(&self, rows: Array) -> Result<Array> {
        let segments = &self.operands.segments;
        match self.empty {
            Some(value) if segments.plan.has_empty() => {
                rows.set(key![&equal(&segments.lengths()?, 0)?, Index::Ellipsis], value)?;
            }
            // Assign to zero rows, so that an invalid value is an error even if no group is empty.
            Some(value) => rows.set(key![0..0], value)?,
            None => {}
        }
        Ok(rows)
    }
}
