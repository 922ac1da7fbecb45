//! Operations that give a row for each row: softmax, running sums and broadcasting.

use raddle_core::{DType, During, Fold, Index, Kind, MapOp, Result, Term, Tuple, View, ensure};

use super::Segments;
use super::backward::checked_gradient;
use super::pool::{Formula, Pool};
use super::reduction::{Reduction, accumulator, inexact};
use crate::{Array, Order, key, map_into, multiply, promote_types};

impl Segments {
    /// `exp(x)` over its sum within each group, column by column.
    pub fn softmax(&self, values: &Array) -> Result<Array> {
        let run = || {
            let dtype = inexact(values.dtype());
            ensure!(dtype.kind() != Kind::Complex, Type, "it needs real values, not {dtype}");
            let pool = Pool::new(self, values, None, None)?;
            pool.to_rows(&pool.softmax(accumulator(dtype), dtype)?, dtype)
        };
        run().during("segment_softmax")
    }

    /// The gradient for the input of [`softmax`](Self::softmax), given its result `y`.
    pub fn softmax_backward(&self, y: &Array, dy: &Array) -> Result<Array> {
        let run = || {
            let work = promote_types(inexact(y.dtype()), DType::Float32);
            let dy = checked_gradient(dy, y, y.shape(), work)?;
            let totals = self.group(&multiply(y, &dy)?).reduce(Reduction::Sum)?;
            let gradient = self.broadcast(&totals)?;
            map_into(MapOp::Subtract, &[(&dy).into(), (&gradient).into()], &gradient)?;
            map_into(MapOp::Multiply, &[y.into(), (&gradient).into()], &gradient)?;
            Ok(gradient.as_dtype(y.dtype())?.into_owned())
        };
        run().during("backward")
    }

    /// Running sums within each group, from its end if `reverse`. Each is the other's gradient.
    pub fn cumsum(&self, values: &Array, reverse: bool) -> Result<Array> {
        let run = || {
            let dtype = Reduction::Sum.result_dtype(values.dtype());
            let pool = Pool::new(self, values, None, None)?;
            let sorted = super::pool::real_matrix(&self.sort_rows(values)?)?;
            let sorted = sorted.packed_as(accumulator(dtype))?;
            let sums =
                Array::owning(View::allocate(values.backend(), sorted.shape(), sorted.dtype())?);
            if sums.size() > 0 {
                values.backend().segment_scan(
                    Fold::Sum,
                    &sorted.view,
                    &self.plan,
                    reverse,
                    &sums.view,
                )?;
            }
            let Some(order) = &self.order else { return pool.to_rows(&sums, dtype) };
            // `sorted` is a copy in this case, so its memory can take the result.
            sorted.set(key![order], &sums)?;
            pool.to_rows(&sorted, dtype)
        };
        run().during("segment_cumsum")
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
            let word = if row_bytes.is_multiple_of(8) { DType::Float64 } else { DType::Float32 };
            if !row_bytes.is_multiple_of(4) || per_segment.size() == 0 {
                return per_segment.get(key![&self.ids()?]);
            }
            let mut packed = per_segment.packed_as(dtype)?.reshape(&[self.len() as isize, -1])?;
            if !packed.view.address().is_multiple_of(word.size()) {
                packed = packed.copy(Order::C)?;
            }
            let words = packed.view_as(word)?;
            let like_rows = words
                .get(key![0, Index::NewAxis])?
                .broadcast_to(&[self.rows(), words.shape()[1]])?;
            let repeated = Pool::new(self, &like_rows, None, None)?
                .spread(Formula(Term::Repeat, word, &[&words]), word)?;
            let shape = [&[self.rows()], &shape[1..]].concat();
            Ok(Array::owning(repeated.view_as(dtype)?.reshape_to(&shape, Order::C, None)?.view))
        };
        run().during("segment_broadcast")
    }
}
