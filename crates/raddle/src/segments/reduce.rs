//! Segment reductions: checks a call, builds the reduction from folds, and fills in empty groups.

use raddle_core::{
    DType, During, ErrorFields, Fold, Interpolation, Item, Kind, MapOp, Result, Term, ensure, error,
};

use super::Segments;
use super::backward::{Backward, checked_gradient};
use super::destination::{Destination, store};
use super::operands::{BoundTerm, real_matrix};
use super::order::Columns;
use super::prepared::Prepared;
use super::reduction::{Reduction, accumulator};
use super::split::{RowArrays, Split};
use super::statistics::Saved;
use crate::array::{Array, Operand, Order, key_for_axis, promote_types};
use crate::elementwise::{add, equal};

/// A builder for a segment reduction: an array whose rows are grouped. [`Segments::group`] makes
/// one.
#[derive(Clone, Copy, Debug)]
pub struct Grouped<'a> {
    segments: &'a Segments,
    arrays: RowArrays<'a>,
    empty: Option<Operand<'a>>,
    ddof: f64,
    skips_nan: bool,
}

impl Segments {
    /// Groups the rows of `values`, which run along its first axis.
    pub fn group<'a>(&'a self, values: &'a Array) -> Grouped<'a> {
        let arrays = RowArrays { values, indices: None, weights: None, mask: None };
        Grouped { segments: self, arrays, empty: None, ddof: 0.0, skips_nan: false }
    }
}

impl<'a> Grouped<'a> {
    /// Groups the rows of `values[indices]` instead, without materializing them. This is an
    /// embedding bag.
    pub fn indices(self, indices: &'a Array) -> Self {
        Self { arrays: RowArrays { indices: Some(indices), ..self.arrays }, ..self }
    }

    /// Sets one weight per row, for a sum or a mean. The weights may also have further leading axes
    /// of the values, such as one for attention heads. They take part in dtype promotion.
    pub fn weights(self, weights: &'a Array) -> Self {
        Self { arrays: RowArrays { weights: Some(weights), ..self.arrays }, ..self }
    }

    /// Sets one `bool` per row. A row where it is false is left out: its value, index and weight
    /// are never used. The positions from `argmax` and `argmin` still count such rows.
    pub fn mask(self, mask: &'a Array) -> Self {
        Self { arrays: RowArrays { mask: Some(mask), ..self.arrays }, ..self }
    }

    /// Sets the result for an empty group: a number, or an array that broadcasts to a row. The
    /// value must fit the result's dtype.
    pub fn empty(self, value: impl Into<Operand<'a>>) -> Self {
        Self { empty: Some(value.into()), ..self }
    }

    /// Makes a variance or standard deviation divide by the length minus `ddof`, or by zero if that
    /// is negative.
    pub fn ddof(self, ddof: f64) -> Self {
        Self { ddof, ..self }
    }

    /// Sets whether NaNs are left out, each from its own column, as a [`mask`](Self::mask) leaves out
    /// rows.
    pub fn skip_nan(self, skips_nan: bool) -> Self {
        Self { skips_nan, ..self }
    }

    /// Returns the quantiles of each group at `fractions` from 0 to 1, along a new last axis.
    pub fn quantiles(&self, fractions: &[f64], method: Interpolation) -> Result<Array> {
        let run = || {
            if let Some(bad) = fractions.iter().find(|fraction| !(0.0..=1.0).contains(*fraction)) {
                return Err(error!(Value, "q is {bad}, but must be from 0 to 1"));
            }
            let prepared = self.prepare()?;
            let pass = self.check_as("quantile", &prepared, Reduction::Median)?;
            let quantiles = pass.joined(pass.quantiles(fractions, method)?)?;
            // `empty` is a row, so it lines up with the axes before the new one.
            pass.fill_empty(&quantiles.move_axes(&[-1], &[0])?, 1).map(|()| quantiles)
        };
        run().during("quantile")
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
        let prepared = self.prepare()?;
        let out = if prepared.split.is_some() { Destination::NONE } else { out };
        ForwardPass { out, ..self.check(&prepared, op)? }.run(None)
    }

    /// Returns the result of [`reduce`](Self::reduce) and its backward pass. The backward pass
    /// keeps its own copy of what it reads, so the operands and the result may change before it
    /// runs.
    pub fn reduce_vjp(&self, op: Reduction) -> Result<(Array, Backward)> {
        let run = || {
            op.check_has_gradient()?;
            let indices = self.arrays.indices.map(|indices| indices.copy(Order::C)).transpose()?;
            let arrays = RowArrays { indices: indices.as_ref(), ..self.arrays };
            let prepared = Prepared::new(self.segments, arrays, self.skips_nan)?;
            let mut saved = Saved::Nothing;
            let y = self.check(&prepared, op)?.run(Some(&mut saved))?;
            let backward =
                Backward::new(prepared, indices.is_some(), op, self.ddof, y.dtype(), saved);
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
            let prepared = self.prepare()?;
            let (operands, dtype) = (&prepared.operands, self.empty(0).check(&prepared, op)?.dtype);
            let mut saved = Saved::Nothing;
            if op.is_extreme() {
                let shape = operands.shape_of(self.segments.len());
                let known = result
                    .filter(|_| prepared.split.is_none())
                    .map(|rows| {
                        real_matrix(&checked_gradient(rows, &operands.values, &shape, dtype)?)
                    })
                    .transpose()?;
                saved = Saved::Positions(operands.extreme_positions(
                    op.extreme_fold(),
                    known.as_ref(),
                    false,
                )?);
            }
            Ok(Backward::new(prepared, self.arrays.indices.is_some(), op, self.ddof, dtype, saved))
        };
        run().during("backward")
    }

    #[inline]
    fn prepare(&self) -> Result<Prepared> {
        Prepared::new(self.segments, self.arrays, self.skips_nan)
    }

    fn check(&self, prepared: &'a Prepared, op: Reduction) -> Result<ForwardPass<'a>> {
        self.check_as(op.name(), prepared, op)
    }

    /// Checks the options for `op`, which errors call `name`.
    fn check_as(
        &self,
        name: &str,
        prepared: &'a Prepared,
        op: Reduction,
    ) -> Result<ForwardPass<'a>> {
        let (operands, mut dtype) = (&prepared.operands, self.arrays.values.dtype());
        op.check_operands(dtype, self.ddof)?;
        if let Some(weights) = self.arrays.weights {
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
            let first = first / prepared.split.as_ref().map_or(1, Split::parts);
            let fields = ErrorFields { segment: Some(first), ..ErrorFields::default() };
            let cause = if self.skips_nan { " without its NaNs," } else { "" };
            return Err(error!(
                Value,
                "segment {first} is empty{cause} and has no {name}; pass empty="
            )
            .with_fields(fields));
        }
        let dtype = op.result_dtype(dtype);
        if let Some(empty @ Operand::Array(_)) = self.empty {
            empty.check_fits(dtype)?;
        }
        let Self { empty, ddof, .. } = *self;
        Ok(ForwardPass { prepared, op, dtype, empty, ddof, out: Destination::NONE })
    }
}

/// A reduction whose arguments have been checked.
struct ForwardPass<'a> {
    prepared: &'a Prepared,
    op: Reduction,
    dtype: DType,
    empty: Option<Operand<'a>>,
    ddof: f64,
    out: Destination<'a>,
}

impl ForwardPass<'_> {
    /// Runs the reduction. With `saved`, it also keeps there what the backward pass can reuse.
    fn run(&self, saved: Option<&mut Saved>) -> Result<Array> {
        use Reduction::*;
        let Self { prepared: Prepared { operands, kept, .. }, op, dtype, .. } = self;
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
            First | Last => return self.finish(operands.end_rows(*op == Last)?),
            Median => {
                let medians = self.quantiles(&[0.5], Interpolation::Midpoint)?;
                return self.finish(Array::owning(medians.squeeze(Some(&[-1]))?.view));
            }
            NUnique => {
                let columns = Columns::new(&operands.segments, &operands.gathered()?)?;
                return self
                    .finish(columns.to_rows(&columns.count_distinct()?, columns.groups.len())?);
            }
            Count => {
                operands.check_indices()?;
                let shape = operands.shape_of(operands.segments.len());
                let lengths = operands.segments.lengths()?.expand_dims(&[1])?;
                lengths.broadcast_to(&[shape[0], shape[1..].iter().product()])?
            }
            Prod => real_matrix(&operands.complex_product()?)?,
            Mean => operands.mean(work_dtype)?,
            ArgMax | ArgMin => {
                let positions = operands.extreme_positions(op.extreme_fold(), None, true)?;
                match kept {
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
                let variance = operands.variance(&mean, self.ddof)?;
                if let Some(saved) = saved {
                    *saved = Saved::Moments(mean, (*op == Std).then(|| variance.clone()));
                }
                if *op == Std { variance.apply(MapOp::Sqrt)? } else { variance }
            }
        };
        self.finish(operands.to_rows(&matrix, *dtype)?)
    }

    /// Returns a row of quantiles for each group, with the fractions along a new last axis.
    fn quantiles(&self, fractions: &[f64], method: Interpolation) -> Result<Array> {
        let operands = &self.prepared.operands;
        let columns = Columns::new(&operands.segments, &operands.gathered()?)?;
        let quantiles = columns.quantiles(fractions, method)?.into_dtype(self.dtype)?;
        columns.to_rows(&quantiles, columns.groups.len())
    }

    /// Runs a sum, mean or product that takes one backend call.
    fn single_fold(&self, fold: Fold, term: Term, identity: u8) -> Result<Array> {
        let (term, average) =
            (BoundTerm(term, accumulator(self.dtype), &[]), self.op == Reduction::Mean);
        self.with_empty(identity, |empty| {
            self.prepared.operands.fold_to_rows(fold, term, average, empty, self.dtype, self.out)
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
        if given.is_some() { self.joined(rows) } else { self.finish(rows) }
    }

    /// Gives an array with a row for each of the operands' groups the shape of the caller's groups.
    fn joined(&self, rows: Array) -> Result<Array> {
        match &self.prepared.split {
            Some(split) => split.join_groups(&rows),
            None => Ok(rows),
        }
    }

    /// Turns a new array with a row for each of the operands' groups into the result.
    fn finish(&self, rows: Array) -> Result<Array> {
        let rows = self.joined(rows)?;
        self.fill_empty(&rows, 0).map(|()| rows)
    }

    /// Stores the user's `empty` value for the empty groups, which run along `axis` of the results.
    fn fill_empty(&self, results: &Array, axis: usize) -> Result<()> {
        let (Some(value), segments) = (self.empty, &self.prepared.operands.segments) else {
            return Ok(());
        };
        if !segments.plan.has_empty() {
            // Assign to zero rows, so that an invalid value is an error even if no group is empty.
            return results.set(&key_for_axis(axis, 0..0), value);
        }
        let is_empty = self.joined(equal(&segments.lengths()?, 0)?)?;
        let key = key_for_axis(axis, &is_empty);
        match value {
            Operand::Array(row) if is_empty.ndim() > 1 => {
                results.set(&key, &row.broadcast_to(results.shape())?.get(&key)?)
            }
            _ => results.set(&key, value),
        }
    }
}
