//! Plans each reduction as folds over the rows, and says what an empty group gives.

use raddle_core::{DType, During, Fold, Index, Item, Kind, MapOp, Result, Term, ensure, error};

use super::Segments;
use super::backward::{Backward, checked_gradient};
use super::destination::{Destination, store};
use super::mask::KeptRows;
use super::operands::{Formula, Pool, checked_operands, fewest_rows, real_matrix};
use super::reduction::{Reduction, accumulator};
use crate::{
    Array, Blank, Operand, Order, add, divide, equal, if_else, key, promote_types, subtract,
};

/// The rows of an array, in groups. Made by [`Segments::group`].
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
    /// Groups `values[indices]` instead, without building it: an embedding bag.
    pub fn indices(self, indices: &'a Array) -> Self {
        Self { indices: Some(indices), ..self }
    }

    /// One weight for each row, for a sum or a mean. It takes part in the result's dtype.
    pub fn weights(self, weights: &'a Array) -> Self {
        Self { weights: Some(weights), ..self }
    }

    /// One `bool` for each row. A row where it is false is left out and never read, nor is its
    /// index or weight. `argmax` and `argmin` still count such rows in a position.
    pub fn mask(self, mask: &'a Array) -> Self {
        Self { mask: Some(mask), ..self }
    }

    /// The result for a group without rows: a number, or an array that broadcasts to a row. It
    /// must fit the result's dtype.
    pub fn empty(self, value: impl Into<Operand<'a>>) -> Self {
        Self { empty: Some(value.into()), ..self }
    }

    /// One row for each group.
    pub fn reduce(&self, op: Reduction) -> Result<Array> {
        self.reduce_to(op, Destination::NONE).during("segment_reduce")
    }

    /// As [`reduce`](Self::reduce), into `out`, which must have the result's shape and dtype. The
    /// values are unspecified if `out` overlaps an operand, or if the call fails.
    pub fn reduce_into(&self, op: Reduction, out: &Array) -> Result<()> {
        self.reduce_to(op, Destination(Some(out)))
            .and_then(|result| store(&result, out))
            .during("segment_reduce")
    }

    fn reduce_to(&self, op: Reduction, out: Destination<'_>) -> Result<Array> {
        let (pool, kept) = self.pool()?;
        Forward { out, ..self.check(&pool, kept.as_ref(), op)? }.run()
    }

    /// The result of [`reduce`](Self::reduce), and its backward pass. That keeps its own copy of
    /// whatever it reads, so the operands and the result may change meanwhile.
    pub fn reduce_vjp(&self, op: Reduction) -> Result<(Array, Backward)> {
        let run = || {
            op.check_has_gradient()?;
            let indices = self.indices.map(|indices| indices.copy(Order::C)).transpose()?;
            let (pool, kept) = Grouped { indices: indices.as_ref(), ..*self }.pool()?;
            let y = self.check(&pool, kept.as_ref(), op)?.run()?;
            let backward = Backward::new(pool, kept, indices.is_some(), op, y.dtype(), Some(&y))?;
            Ok((y, backward.with_own_operands()?))
        };
        run().during("segment_reduce_vjp")
    }

    /// The backward pass alone. It refers to the operands, which must not change before it runs.
    /// For a maximum or minimum, an earlier `result` saves working it out.
    pub fn backward(&self, op: Reduction, result: Option<&Array>) -> Result<Backward> {
        let run = || {
            op.check_has_gradient()?;
            let (pool, kept) = self.pool()?;
            let forward = self.empty(0).check(&pool, kept.as_ref(), op)?;
            let dtype = forward.dtype;
            let extremes = match result {
                _ if !op.is_extreme() => None,
                Some(result) => Some(checked_gradient(
                    result,
                    self.values,
                    &pool.shape_of(self.segments.len()),
                    dtype,
                )?),
                None => Some(forward.run()?),
            };
            Backward::new(pool, kept, self.indices.is_some(), op, dtype, extremes.as_ref())
        };
        run().during("backward")
    }

    /// The checked operands. With a mask they cover only the kept rows, which come second.
    #[inline]
    fn pool(&self) -> Result<(Pool, Option<KeptRows>)> {
        let Self { segments, values, indices, weights, .. } = *self;
        let Some(mask) = self.mask else {
            return Ok((Pool::new(segments, values, indices, weights)?, None));
        };
        let indices = checked_operands(segments, values, indices, weights)?;
        let kept = KeptRows::new(segments, mask, values)?;
        let indices = indices.map_or_else(|| Ok(kept.rows.clone()), |all| kept.select(&all))?;
        let weights = weights.map(|all| kept.select(all)).transpose()?;
        Ok((Pool::new(&kept.segments, values, Some(&indices), weights.as_ref())?, Some(kept)))
    }

    fn check(
        &self,
        pool: &'a Pool,
        kept: Option<&'a KeptRows>,
        op: Reduction,
    ) -> Result<Forward<'a>> {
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
        if pool.segments.plan.has_empty()
            && self.empty.is_none()
            && !op.has_identity()
            && let Some(first) = equal(&pool.segments.lengths()?, 0)?.first_nonzero()?
        {
            let error = error!(Value, "segment {first} is empty and has no {name}; pass empty=");
            let segment = Some(first);
            return Err(
                error.with_fields(raddle_core::ErrorFields { segment, ..Default::default() })
            );
        }
        let dtype = op.result_dtype(dtype);
        if let Some(empty @ Operand::Array(_)) = self.empty {
            empty.check_fits(dtype)?;
        }
        Ok(Forward { pool, kept, op, dtype, empty: self.empty, out: Destination::NONE })
    }
}

struct Forward<'a> {
    pool: &'a Pool,
    kept: Option<&'a KeptRows>,
    op: Reduction,
    dtype: DType,
    empty: Option<Operand<'a>>,
    out: Destination<'a>,
}

impl Forward<'_> {
    fn run(&self) -> Result<Array> {
        use Reduction::*;
        let Self { pool, op, dtype, .. } = self;
        let work = accumulator(*dtype);
        let weighted = if pool.weights.is_some() { Term::Weighted } else { Term::Value };
        let matrix = match op {
            Sum => return self.single_fold(pool, Fold::Sum, weighted, 0),
            Mean if pool.weights.is_none() => {
                return self.single_fold(pool, Fold::Sum, Term::Value, 0);
            }
            Prod if dtype.kind() != Kind::Complex => {
                return self.single_fold(pool, Fold::Product, Term::Value, 1);
            }
            Max => return self.single_fold(pool, Fold::Max, Term::Value, 0),
            Min => return self.single_fold(pool, Fold::Min, Term::Value, 0),
            Any | All => {
                let (fold, identity) = if *op == Any { (Fold::Max, 0) } else { (Fold::Min, 1) };
                return self.single_fold(&pool.truths()?, fold, Term::Value, identity);
            }
            First | Last => return self.fill_empty(pool.end_rows(*op == Last)?),
            Prod => real_matrix(&pool.complex_product()?)?,
            Mean => pool.mean(work)?,
            ArgMax | ArgMin => {
                let fold = if *op == ArgMax { Fold::Max } else { Fold::Min };
                let extremes = pool.fold(fold, Formula(Term::Value, pool.position_dtype(), &[]))?;
                let positions = pool.position_of(&extremes)?;
                match self.kept {
                    Some(kept) => kept.positions_among_all(&positions)?,
                    None => positions,
                }
            }
            LogSumExp => {
                let (shift, sum) = pool.shifted_exp_sum(work)?;
                add(&sum.apply(MapOp::Log)?, &shift)?
            }
            Var => pool.variance(&pool.mean(work)?)?,
            Std => pool.variance(&pool.mean(work)?)?.apply(MapOp::Sqrt)?,
        };
        self.fill_empty(pool.to_rows(&matrix, *dtype)?)
    }

    /// A reduction that the device finishes in one pass, empty groups and all.
    fn single_fold(&self, pool: &Pool, fold: Fold, term: Term, identity: u8) -> Result<Array> {
        let real = self.dtype.real_part();
        let given = match self.empty {
            Some(Operand::Scalar(scalar)) if real == self.dtype => Some(scalar.to_item(real)?),
            _ => None,
        };
        let empty = given.unwrap_or(Item::new(identity).cast(real));
        let formula = Formula(term, accumulator(real), &[]);
        let average = self.op == Reduction::Mean;
        let rows = pool.fold_to_rows(fold, formula, average, empty, self.dtype, self.out)?;
        if given.is_some() { Ok(rows) } else { self.fill_empty(rows) }
    }

    fn fill_empty(&self, rows: Array) -> Result<Array> {
        let segments = &self.pool.segments;
        match self.empty {
            Some(value) if segments.plan.has_empty() => {
                rows.set(key![&equal(&segments.lengths()?, 0)?, Index::Ellipsis], value)?;
            }
            // A value that cannot be stored is an error whether or not this batch needs it.
            Some(value) => rows.set(key![0..0], value)?,
            None => {}
        }
        Ok(rows)
    }
}

/// The steps that reductions and their gradients share. Each gives a row per group.
impl Pool {
    pub(super) fn mean(&self, work: DType) -> Result<Array> {
        match self.total_weights(work)? {
            Some(totals) => {
                divide(&self.fold(Fold::Sum, Formula(Term::Weighted, work, &[]))?, &totals)
            }
            None => {
                self.fold_to(Fold::Sum, Formula(Term::Value, work, &[]), true, Item::zero(work))
            }
        }
    }

    /// A single column, if there are weights.
    pub(super) fn total_weights(&self, work: DType) -> Result<Option<Array>> {
        let total = |weights| {
            Self::new(&self.segments, weights, None, None)?
                .fold(Fold::Sum, Formula(Term::Value, work, &[]))
        };
        self.weights.as_ref().map(total).transpose()
    }

    pub(super) fn variance(&self, mean: &Array) -> Result<Array> {
        let work = mean.dtype();
        self.fold_to(
            Fold::Sum,
            Formula(Term::SquaredDeviation, work, &[mean]),
            true,
            Item::zero(work),
        )
    }

    /// `shift`, and the sum of `exp(x - shift)`, which cannot overflow.
    pub(super) fn shifted_exp_sum(&self, work: DType) -> Result<(Array, Array)> {
        let max = self.fold(Fold::Max, Formula(Term::Value, work, &[]))?;
        let shift = if_else(&equal(&subtract(&max, &max)?, 0)?, &max, 0)?;
        let sum = self.fold(Fold::Sum, Formula(Term::Exp, work, &[&shift]))?;
        Ok((shift, sum))
    }

    /// The dtype that holds both the values and their positions exactly.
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
            work => work,
        }
    }

    /// Where each group's first extreme is, given those extremes.
    pub(super) fn position_of(&self, extremes: &Array) -> Result<Array> {
        self.fold(Fold::Min, Formula(Term::PositionOfMatch, self.position_dtype(), &[extremes]))
    }

    /// The same rows as booleans. Those that already are need no copy.
    fn truths(&self) -> Result<Self> {
        if self.values.dtype() == DType::Bool {
            return Ok(self.clone());
        }
        let (values, indices) = fewest_rows(&self.values, self.indices.as_ref())?;
        Self::new(&self.segments, &*values.as_dtype(DType::Bool)?, indices, None)
    }

    /// Each group's first or last row. An empty group gets an arbitrary one.
    fn end_rows(&self, last: bool) -> Result<Array> {
        self.check_indices()?;
        if self.segments.rows() == 0 {
            return Blank::like(&self.values, Order::C)
                .shape(&self.shape_of(self.segments.len()))
                .zeros();
        }
        self.rows_at(&self.segments.end_places(last)?)
    }

    fn complex_product(&self) -> Result<Array> {
        let rows = self
            .segments
            .sort_rows(&self.gathered()?)?
            .packed_as(self.values.dtype())?
            .into_owned();
        let running = self.segments.scan(Fold::Product, &rows, false)?;
        self.segments.consecutive().group(&running).empty(1).reduce(Reduction::Last)
    }
}
