//! Operations that give a row for each row: softmax, running sums and broadcasting.

use raddle_core::{
    DType, During, Fold, Index, Kind, MapOp, Result, Term, Tuple, View, checked_size, ensure,
};

use super::Segments;
use super::backward::checked_gradient;
use super::destination::{Destination, store};
use super::operands::{Formula, Pool, real_matrix};
use super::reduction::{Reduction, accumulator, inexact};
use crate::{Array, Order, key, map_into, multiply, promote_types};

impl Segments {
    /// `exp(x)` over its sum within each group, column by column.
    pub fn softmax(&self, values: &Array) -> Result<Array> {
        self.softmax_to(values, Destination::NONE).during("segment_softmax")
    }

    /// As [`softmax`](Self::softmax), under the rules of
    /// [`reduce_into`](super::Grouped::reduce_into).
    pub fn softmax_into(&self, values: &Array, out: &Array) -> Result<()> {
        self.softmax_to(values, Destination(Some(out)))
            .and_then(|result| store(&result, out))
            .during("segment_softmax")
    }

    fn softmax_to(&self, values: &Array, out: Destination<'_>) -> Result<Array> {
        let dtype = inexact(values.dtype());
        ensure!(dtype.kind() != Kind::Complex, Type, "it needs real values, not {dtype}");
        let pool = Pool::new(self, values, None, None)?;
        pool.to_rows(&pool.softmax(accumulator(dtype), dtype, out)?, dtype)
    }

    /// The gradient for the input of [`softmax`](Self::softmax), given its result `y`.
    pub fn softmax_backward(&self, y: &Array, dy: &Array) -> Result<Array> {
        let run = || {
            let gradient = self.centered_gradient(y, dy)?;
            map_into(MapOp::Multiply, &[y.into(), (&gradient).into()], &gradient)?;
            Ok(gradient.as_dtype(y.dtype())?.into_owned())
        };
        run().during("backward")
    }

    /// As [`softmax_backward`](Self::softmax_backward), into `out`.
    pub fn softmax_backward_into(&self, y: &Array, dy: &Array, out: &Array) -> Result<()> {
        self.centered_gradient(y, dy)
            .and_then(|centered| map_into(MapOp::Multiply, &[y.into(), (&centered).into()], out))
            .during("backward")
    }

    /// `dy`, less its mean over each group with the weights `y`.
    fn centered_gradient(&self, y: &Array, dy: &Array) -> Result<Array> {
        let work = promote_types(inexact(y.dtype()), DType::Float32);
        let dy = checked_gradient(dy, y, y.shape(), work)?;
        let totals = self.group(&multiply(y, &dy)?).reduce(Reduction::Sum)?;
        let centered = self.broadcast(&totals)?;
        map_into(MapOp::Subtract, &[(&dy).into(), (&centered).into()], &centered)?;
        Ok(centered)
    }

    /// Running sums within each group, from its end if `reverse`. Each is the other's gradient.
    pub fn cumsum(&self, values: &Array, reverse: bool) -> Result<Array> {
        let run = || {
            let dtype = Reduction::Sum.result_dtype(values.dtype());
            let pool = Pool::new(self, values, None, None)?;
            let segments = &pool.segments;
            let sums = segments.scan(
                Fold::Sum,
                &*real_matrix(&segments.sort_rows(values)?)?.packed_as(accumulator(dtype))?,
                reverse,
            )?;
            pool.to_rows(&segments.unsort_rows(sums)?, dtype)
        };
        run().during("segment_cumsum")
    }

    /// Running results over rows that are sorted and contiguous.
    pub(super) fn scan(&self, fold: Fold, rows: &Array, reverse: bool) -> Result<Array> {
        let out = View::allocate(rows.backend(), rows.shape(), rows.dtype())?;
        if out.size() > 0 {
            rows.backend().segment_scan(fold, &rows.view, &self.plan, reverse, &out)?;
        }
        Ok(Array::owning(out))
    }

    /// Repeats each group's row over the group's own rows. Its gradient is the sum.
    pub fn broadcast(&self, per_segment: &Array) -> Result<Array> {
        let run = || {
            let (shape, dtype) = (per_segment.shape(), per_segment.dtype());
            ensure!(
                shape.first() == Some(&self.len()),
                Value,
                "there are {} segments, but the array to repeat has shape {}",
                self.len(),
                Tuple(shape)
            );
            // Rows are only moved, so any dtype that they divide into will do.
            let row_bytes = shape[1..].iter().product::<usize>() * dtype.size();
            let is_wide = row_bytes.is_multiple_of(8) && per_segment.backend().has_float64();
            let word = if is_wide { DType::Float64 } else { DType::Float32 };
            let shape = [&[self.rows()], &shape[1..]].concat();
            if checked_size(&shape, dtype)? == 0 {
                return View::allocate(per_segment.backend(), &shape, dtype).map(Array::owning);
            }
            if !row_bytes.is_multiple_of(4) {
                return per_segment.get(key![&self.on(per_segment.backend())?.ids()?]);
            }
            let mut packed = per_segment.packed_as(dtype)?.reshape(&[self.len() as isize, -1])?;
            if !packed.view.address().is_multiple_of(word.size()) {
                packed = packed.copy(Order::C)?;
            }
            let words = packed.view_as(word)?;
            let like_rows = words
                .get(key![0, Index::NewAxis])?
                .broadcast_to(&[self.rows(), words.shape()[1]])?;
            let repeated = Pool::new(self, &like_rows, None, None)?.spread(
                Formula(Term::Repeat, word, &[&words]),
                word,
                Destination::NONE,
            )?;
            Ok(Array::owning(repeated.view_as(dtype)?.reshape_to(&shape, Order::C, None)?.view))
        };
        run().during("segment_broadcast")
    }
}
