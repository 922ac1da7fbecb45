//! The backward pass of each reduction.

use raddle_core::{DType, During, Fold, Index, Item, Kind, MapOp, Result, Term, Tuple, ensure};

use super::Segments;
use super::destination::{Destination, store};
use super::mask::KeptRows;
use super::operands::{Formula, Pool, real_matrix};
use super::reduction::{Reduction, accumulator, inexact};
use crate::{
    Array, Blank, Order, Slice, add, divide, equal, greater, if_else, key, less, multiply,
    negative, promote_types,
};

/// The backward pass of a reduction.
#[derive(Clone, Debug)]
pub struct Backward {
    pool: Pool,
    /// The rows that a mask kept, which are then all that `pool` covers.
    kept: Option<KeptRows>,
    /// The indices into the values and the number of rows there, if the caller gave indices.
    table: Option<(Array, usize)>,
    op: Reduction,
    /// The dtype that `dy` is read in: complex if the result is, and never 16 bits.
    dtype: DType,
    /// For a maximum or minimum, the position of each group's first extreme.
    positions: Option<Array>,
}

/// What a backward pass gives. A gradient has its operand's dtype, or `float64` for integers.
#[derive(Clone, Debug)]
pub struct Gradients {
    /// For a sparse pass: the rows of the table that were used, ascending.
    pub rows: Option<Array>,
    /// The gradient for the values, or for only those rows of them.
    pub values: Array,
    /// The gradient for the weights, if there were any.
    pub weights: Option<Array>,
}

impl Backward {
    /// A maximum or minimum needs its `result`.
    pub(super) fn new(
        pool: Pool,
        kept: Option<KeptRows>,
        has_indices: bool,
        op: Reduction,
        result_dtype: DType,
        result: Option<&Array>,
    ) -> Result<Self> {
        let extremes = result.filter(|_| op.is_extreme());
        let positions = extremes.map(|rows| pool.position_of(&real_matrix(rows)?)).transpose()?;
        let indices = pool.indices.clone().filter(|_| has_indices);
        let table = indices.map(|indices| (indices, pool.values.shape()[0]));
        let dtype = promote_types(inexact(result_dtype), DType::Float32);
        Ok(Self { pool, kept, table, op, dtype, positions })
    }

    /// The same pass over copies of the weights and, if it reads them, of the values.
    pub(super) fn with_own_operands(self) -> Result<Self> {
        use Reduction::*;
        let reads_values =
            self.pool.weights.is_some() || matches!(self.op, Prod | LogSumExp | Var | Std);
        Ok(if reads_values { Self { pool: self.pool.snapshot()?, ..self } } else { self })
    }

    /// The gradients, given the one for the result. A tie sends it to the first extreme.
    pub fn gradients(&self, dy: &Array) -> Result<Gradients> {
        self.run(dy, false, Destination::NONE).during("backward")
    }

    /// As [`gradients`](Self::gradients), with the values' gradient in `out`, under the rules of
    /// [`reduce_into`](super::Grouped::reduce_into). It returns the weights' gradient.
    pub fn gradients_into(&self, dy: &Array, out: &Array) -> Result<Option<Array>> {
        self.run(dy, false, Destination(Some(out)))
            .and_then(|found| store(&found.values, out).map(|()| found.weights))
            .during("backward")
    }

    /// As [`gradients`](Self::gradients), for only the rows that the indices use.
    pub fn sparse_gradients(&self, dy: &Array) -> Result<Gradients> {
        self.run(dy, true, Destination::NONE).during("backward")
    }

    fn run(&self, dy: &Array, sparse: bool, out: Destination<'_>) -> Result<Gradients> {
        let (pool, work) = (&self.pool, accumulator(self.dtype));
        let dy =
            checked_gradient(dy, &pool.values, &pool.shape_of(pool.segments.len()), self.dtype)?;
        let mut dy = real_matrix(&dy)?;
        if self.op == Reduction::Mean {
            dy = divide(&dy, &pool.total_weights(work)?.map_or_else(|| self.lengths(), Ok)?)?;
        }
        let for_all_rows = |gradient: Array| match &self.kept {
            Some(kept) => kept.fill_out(&gradient),
            None => Ok(gradient),
        };
        let weights = (pool.weights.as_ref())
            .map(|weights| for_all_rows(self.for_weights(&dy, inexact(weights.dtype()))?))
            .transpose()?;
        let dtype = inexact(pool.values.dtype());
        let Some((ref indices, table_len)) = self.table else {
            ensure!(!sparse, Value, "sparse=True needs a reduction that was given indices");
            let out = if self.kept.is_some() { Destination::NONE } else { out };
            let values = pool.to_rows(&self.for_rows(&dy, dtype.real_part(), out)?, dtype)?;
            return Ok(Gradients { rows: None, values: for_all_rows(values)?, weights });
        };

        // Each row of the table gets the sum over the places that use it.
        let indices = indices.as_dtype(DType::Int64)?;
        let from_start =
            if_else(&less(&*indices, 0)?, &add(&*indices, table_len as u64)?, &*indices)?;
        let (mut uses, mut rows) = (Segments::from_ids(&from_start, Some(table_len))?, None);
        if sparse {
            let lengths = uses.lengths()?;
            let used = greater(&lengths, 0)?.flatnonzero()?;
            uses =
                Segments::new(Segments::from_lengths(&lengths.get(key![&used])?)?.plan, uses.order);
            rows = Some(used);
        }
        let (source, term) = match (self.op, &pool.weights) {
            (Reduction::Sum | Reduction::Mean, weights) => (
                Pool::new(&uses, &dy, Some(&pool.segments.ids()?), weights.as_ref())?,
                if weights.is_some() { Term::Weighted } else { Term::Value },
            ),
            _ => (
                Pool::new(&uses, &self.for_rows(&dy, work, Destination::NONE)?, None, None)?,
                Term::Value,
            ),
        };
        let out = if dtype == work { out } else { Destination::NONE };
        let formula = Formula(term, work, &[]);
        let sums = source.fold_to_rows(Fold::Sum, formula, false, Item::zero(work), work, out)?;
        let values = pool.to_rows(&sums, dtype)?;
        Ok(Gradients { rows, values, weights })
    }

    /// The lengths, as a column of accumulators.
    fn lengths(&self) -> Result<Array> {
        self.pool
            .segments
            .lengths()?
            .astype(accumulator(self.dtype), Order::C)?
            .get(key![.., Index::NewAxis])
    }

    /// The gradient for each row of each group, as a real matrix of `dtype`.
    fn for_rows(&self, dy: &Array, dtype: DType, out: Destination<'_>) -> Result<Array> {
        use Reduction::*;
        let (pool, work) = (&self.pool, accumulator(self.dtype));
        let spread =
            |term, operands: &[&Array]| pool.spread(Formula(term, work, operands), dtype, out);
        let send_to = |positions: &Array| {
            pool.spread(
                Formula(
                    Term::AtPosition,
                    promote_types(work, pool.position_dtype()),
                    &[positions, dy],
                ),
                dtype,
                out,
            )
        };
        if let Some(positions) = &self.positions {
            return send_to(positions);
        }
        match self.op {
            Sum | Mean if pool.weights.is_some() => spread(Term::WeightedRepeat, &[dy]),
            Sum | Mean => spread(Term::Repeat, &[dy]),
            First => send_to(&Blank::like(dy, Order::C).full(0)?),
            Last => send_to(
                &add(&pool.segments.lengths()?, -1)?
                    .get(key![.., Index::NewAxis])?
                    .broadcast_to(dy.shape())?,
            ),
            LogSumExp => {
                let (shift, sum) = pool.shifted_exp_sum(work)?;
                spread(Term::ScaledExp, &[&shift, &divide(dy, &sum)?])
            }
            Var | Std => {
                let (mean, scale) = (pool.mean(work)?, divide(dy, &self.lengths()?)?);
                if self.op == Var {
                    return spread(Term::ScaledDeviation, &[&mean, &multiply(&scale, 2)?]);
                }
                // At zero the root has no slope; zero is the choice that leaves training unharmed.
                let std = pool.variance(&mean)?.apply(MapOp::Sqrt)?;
                // The mean of equal values may be rounded, which leaves `std` just above zero.
                let extreme = |fold| pool.fold(fold, Formula(Term::Value, work, &[]));
                let std = if_else(&equal(&extreme(Fold::Min)?, &extreme(Fold::Max)?)?, 0, &std)?;
                spread(
                    Term::ScaledDeviation,
                    &[&mean, &if_else(&equal(&std, 0)?, 0, &divide(&scale, &std)?)?],
                )
            }
            Prod => real_matrix(&self.for_product(&pool.to_rows(dy, self.dtype)?)?),
            Max | Min | ArgMax | ArgMin | Any | All => {
                unreachable!("handled above, or refused a backward pass")
            }
        }
    }

    /// `dy` times the product of the rows before each row and of those after it. Dividing the whole
    /// product by the row instead would fail on zeros, infinities and overflow.
    fn for_product(&self, dy: &Array) -> Result<Array> {
        let segments = &self.pool.segments;
        let x = segments.sort_rows(&self.pool.gathered()?)?.astype(self.dtype, Order::C)?;
        if self.dtype.kind() == Kind::Complex {
            let imaginary = real_matrix(&x)?.get(key![.., Slice::stepped(1.., 2)])?;
            imaginary.fill(&negative(&imaginary)?)?;
        }
        let has_rows = greater(&segments.lengths()?, 0)?;
        let product_beside = |after: bool| {
            let shifted = Blank::like(&x, Order::C).uncleared()?;
            let (earlier, later) = (key![..-1], key![1..]);
            let (to, from) = if after { (earlier, later) } else { (later, earlier) };
            shifted.set(to, &x.get(from)?)?;
            shifted.set(key![&segments.end_places(after)?.get(key![&has_rows])?], 1)?;
            segments.scan(Fold::Product, &shifted, after)
        };
        let others =
            segments.unsort_rows(multiply(&product_beside(false)?, &product_beside(true)?)?)?;
        multiply(&others, &segments.broadcast(dy)?)
    }

    /// Each row's dot product with its group's gradient; for a mean, measured from that mean.
    fn for_weights(&self, dy: &Array, dtype: DType) -> Result<Array> {
        let (pool, work) = (&self.pool, accumulator(self.dtype));
        let centre = if self.op == Reduction::Mean {
            pool.mean(work)?
        } else {
            Blank::like(dy, Order::C).full(0)?
        };
        let products = pool.spread(
            Formula(Term::ScaledDeviation, work, &[&centre, dy]),
            work,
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

/// `dy` as contiguous `dtype`, if it is a gradient for a result of `shape` on the values' device.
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
    Ok(dy.packed_as(dtype)?.into_owned())
}
