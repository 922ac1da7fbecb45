//! What the runs of equal values in a sorted group give: its distinct values, and its ranks.

use raddle_core::{DType, During, MapOp, Result, Ties, Tuple, ensure};

use super::Columns;
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, equal, map_into, multiply, subtract};
use crate::key;
use crate::segments::{Reduction, Segments};

impl Segments {
    /// Returns the distinct values of each group of a vector, in ascending order, and the
    /// consecutive groups that they form.
    pub fn unique(&self, values: &Array) -> Result<(Array, Self)> {
        let run = || {
            let columns = Columns::new(self, values)?;
            ensure!(
                values.ndim() == 1,
                Value,
                "the rows must be single numbers, not of shape {}",
                Tuple(&values.shape()[1..])
            );
            let sorted = columns.sorted(false, false)?;
            let is_first = columns.run_starts(&sorted)?.get(key![..-1])?;
            let counts = columns.lists.group(&is_first).reduce(Reduction::Sum)?;
            let distinct = sorted.view_as(columns.dtype)?.get(key![&is_first])?;
            Ok((distinct, Self::from_lengths(&counts)?))
        };
        run().during("unique")
    }

    /// Returns each value's place in its sorted group, counted from 1. The result has the groups one
    /// after another. It is `float64` for [`Ties::Average`], and otherwise `int64`.
    pub fn rank(&self, values: &Array, ties: Ties, descending: bool) -> Result<Array> {
        Columns::new(self, values)
            .and_then(|columns| columns.to_rows(&columns.ranks(ties, descending)?, self.rows()))
            .during("rank")
    }
}

impl Columns {
    /// Returns the number of distinct values in each list.
    pub fn count_distinct(&self) -> Result<Array> {
        let Self { values, lists, .. } = self;
        match values.backend().order_statistics().filter(|_| values.size() > 0) {
            Some(statistics) => {
                statistics.count_distinct(&values.view, &lists.plan).map(Array::owning)
            }
            None => {
                let is_first = self.run_starts(&self.sorted(false, false)?)?;
                lists.group(&is_first.get(key![..-1])?).reduce(Reduction::Sum)
            }
        }
    }

    pub fn ranks(&self, ties: Ties, descending: bool) -> Result<Array> {
        let Self { values, lists, .. } = self;
        if let Some(statistics) = values.backend().order_statistics().filter(|_| values.size() > 0)
        {
            return statistics
                .ranks(&values.view, &lists.plan, ties, descending)
                .map(Array::owning);
        }
        let starts = lists.broadcast(&lists.end_row_numbers(false)?)?;
        let rows = self.sorted(descending, true)?;
        map_into(MapOp::Add, &[(&rows).into(), (&starts).into()], &rows)?;
        let run_starts = || self.run_starts(&values.get_in_bounds(&rows)?);
        let in_order = match ties {
            Ties::Ordinal => {
                let ends = Array::arange_on(values.backend(), values.size() + 1)?.get(key![1..])?;
                subtract(&ends, &starts)?
            }
            Ties::Dense => lists.cumsum(&run_starts()?.get(key![..-1])?, false)?,
            Ties::Average | Ties::Min | Ties::Max => {
                let runs = Segments::from_offsets(&run_starts()?.flatnonzero()?)?;
                let (first, last) =
                    (add(&runs.end_row_numbers(false)?, 1)?, runs.plan_offsets().get(key![1..])?);
                let places = runs.broadcast(&match ties {
                    Ties::Min => first,
                    Ties::Max => last,
                    _ => multiply(&add(&first, &last)?, 0.5)?,
                })?;
                map_into(MapOp::Subtract, &[(&places).into(), (&starts).into()], &places)?;
                places
            }
        };
        let ranks = Blank::like(&in_order, Order::C).uninitialized()?;
        ranks.set_in_bounds(&rows, &in_order).map(|()| ranks)
    }

    /// Returns whether each of the sorted values starts a run, followed by one more `true`.
    fn run_starts(&self, sorted: &Array) -> Result<Array> {
        let blank = Blank::like(sorted, Order::C).dtype(DType::Bool).shape(&[sorted.size() + 1]);
        let is_first = blank.uninitialized()?;
        let (earlier, later) = (sorted.get(key![..-1])?, sorted.get(key![1..])?);
        let differs = is_first.get(key![1..])?.get(key![..-1])?;
        map_into(MapOp::NotEqual, &[(&earlier).into(), (&later).into()], &differs)?;
        if sorted.dtype().is_inexact() {
            // Within a list, only NaNs follow a NaN.
            let is_number = equal(&earlier, &earlier)?;
            map_into(MapOp::BitwiseAnd, &[(&differs).into(), (&is_number).into()], &differs)?;
        }
        is_first.select_in_bounds(key![&self.lists.plan_offsets()])?.write(true)?;
        Ok(is_first)
    }
}
