//! `sort`, `argsort` and `top_k` of each group.

use std::collections::BTreeMap;

use raddle_core::{DType, During, Result, SegmentSort, Sort, View};

use super::Columns;
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, minimum, multiply};
use crate::key;
use crate::segments::Segments;

/// The greatest values of each group, from [`Segments::top_k`].
#[derive(Clone, Debug)]
pub struct TopK {
    /// Consecutive groups of the rows of `values` and `positions`.
    pub segments: Segments,
    /// The values, greatest first.
    pub values: Array,
    /// The position of each value within its group, as `int64`.
    pub positions: Array,
}

impl Segments {
    /// Sorts each group, column by column. The result has the groups one after another.
    pub fn sort(&self, values: &Array, descending: bool) -> Result<Array> {
        let run = || {
            let columns = Columns::new(self, values)?;
            let sorted = columns.sorted(descending, false)?.view_as(columns.dtype)?;
            columns.to_rows(&sorted, self.rows())
        };
        run().during("sort")
    }

    /// Like [`sort`](Self::sort), but returns positions within each group. The sort is stable.
    pub fn argsort(&self, values: &Array, descending: bool) -> Result<Array> {
        Columns::new(self, values)
            .and_then(|columns| columns.to_rows(&columns.sorted(descending, true)?, self.rows()))
            .during("argsort")
    }

    /// Returns the first `k` rows of each group's stable descending sort, or all of a shorter group.
    pub fn top_k(&self, values: &Array, k: usize) -> Result<TopK> {
        let run = || {
            let columns = Columns::new(self, values)?;
            let counts = minimum(&columns.groups.lengths()?, k.min(self.rows()) as i64)?;
            let segments = Self::from_lengths(&counts)?;
            let [values, positions] = columns.greatest(&columns.lists_of(&segments)?)?;
            Ok(TopK {
                values: columns.to_rows(&values.view_as(columns.dtype)?, segments.rows())?,
                positions: columns.to_rows(&positions, segments.rows())?,
                segments,
            })
        };
        run().during("top_k")
    }
}

impl Columns {
    /// Returns the sorted lists, or the positions that sort them.
    pub fn sorted(&self, descending: bool, gives_positions: bool) -> Result<Array> {
        let (values, backend) = (&self.values.view, self.values.backend());
        let plan = SegmentSort { values, segments: &self.lists.plan, descending, gives_positions };
        if values.size() == 0 {
            return View::allocate(backend, &[0], plan.result_dtype()).map(Array::owning);
        }
        let sorted = Array::owning(backend.segment_sort(&plan)?);
        if let Some(limit) = backend.longest_sorted_segment()
            && let Some(pieces) = self.lists.pieces(limit, limit)?
        {
            self.sort_as_rows(&pieces.long_groups, &plan, &sorted)?;
        }
        Ok(sorted)
    }

    /// Sorts the `numbered` lists into `out`. Those whose lengths are within a factor of two form
    /// the rows of one matrix.
    fn sort_as_rows(&self, numbered: &Array, plan: &SegmentSort<'_>, out: &Array) -> Result<()> {
        let SegmentSort { descending, gives_positions, .. } = *plan;
        let backend = out.backend();
        let sort = |rows: &Array| {
            backend
                .sort(&Sort { values: &rows.view, descending, gives_positions })
                .map(Array::owning)
        };
        let upload = |numbers: Vec<i64>| Array::from_vec(numbers).to_device(out.device());
        let ends_too = add(&numbered.expand_dims(&[1])?, &Array::arange_on(backend, 2)?)?;
        let bounds = self.lists.plan_offsets().get_in_bounds(&ends_too)?.to_vec::<i64>()?;
        let mut classes = BTreeMap::<u32, (Vec<i64>, Vec<i64>)>::new();
        for &[start, end] in bounds.as_chunks().0 {
            let (starts, lengths) = classes.entry((end - start).ilog2()).or_default();
            starts.push(start);
            lengths.push(end - start);
        }
        classes.into_values().try_for_each(|(starts, lengths)| {
            let (count, longest) = (starts.len(), lengths.iter().copied().fold(0, i64::max));
            if let [start] = starts[..] {
                let own = key![start as isize..(start + longest) as isize];
                return out.set(own, &sort(&self.values.get(own)?)?);
            }
            let class = Segments::from_lengths(&upload(lengths)?)?;
            let rows = class.rows_from(&upload(starts)?)?;
            let cells = class.rows_from(&multiply(&Array::arange_on(backend, count)?, longest)?)?;
            let values = self.values.get_in_bounds(&rows)?;
            // The padding is the value that sorts last, so a stable sort leaves it at the end.
            let padding = if descending { values.whole().min() } else { values.whole().max() }?;
            let matrix =
                Blank::like(&values, Order::C).shape(&[count, longest as usize]).full(&padding)?;
            matrix.ravel(Order::C)?.set_in_bounds(&cells, &values)?;
            out.set_in_bounds(&rows, &sort(&matrix)?.ravel(Order::C)?.get_in_bounds(&cells)?)
        })
    }

    /// Returns as many of each list's greatest values as `kept` says, and their positions.
    fn greatest(&self, kept: &Segments) -> Result<[Array; 2]> {
        let Self { values, lists, .. } = self;
        if kept.rows() == 0 {
            let none = Blank::like(values, Order::C).shape(&[0]);
            return Ok([none.empty()?, none.dtype(DType::Int64).empty()?]);
        }
        if let Some(statistics) = values.backend().order_statistics() {
            return Ok(statistics
                .greatest(&values.view, &lists.plan, &kept.plan)?
                .map(Array::owning));
        }
        let starts = lists.end_row_numbers(false)?;
        let positions = self.sorted(true, true)?.get_in_bounds(&kept.rows_from(&starts)?)?;
        Ok([values.get_in_bounds(&add(&positions, &kept.broadcast(&starts)?)?)?, positions])
    }
}
