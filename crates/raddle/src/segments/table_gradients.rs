//! The gradient for a table whose rows a reduction read through indices. A table row gets the sum of
//! the gradients of its uses.

use std::borrow::Cow;

use raddle_core::{DType, Fold, Index, IndexMode, Item, MapOp, Result, Term};

use super::Segments;
use super::backward::Backward;
use super::destination::Destination;
use super::operands::{BoundTerm, SegmentOperands};
use super::reduction::{Reduction, accumulator};
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, greater, if_else, less, map_into};
use crate::key;

/// Indices are sorted, instead of counted for each table row, if the table has this many times more
/// rows than there are indices.
const SORTED_RATIO: usize = 4;
/// The gradients of selected values are added in blocks of this many, to bound their indices' memory.
const BLOCK_VALUES: usize = 1 << 20;

impl Backward {
    /// Returns the table's gradient as a real matrix in the accumulator's dtype. If `sparse`, it has
    /// only the rows that were used, whose numbers are returned too.
    pub(super) fn table_gradients(
        &self,
        indices: &Array,
        table_len: usize,
        dy: &Array,
        sparse: bool,
        out: Destination<'_>,
    ) -> Result<(Option<Array>, Array)> {
        let table_rows = without_negatives(indices, table_len)?;
        let is_large = table_len / SORTED_RATIO > table_rows.size();
        // New zeroed pages cost nothing until they are written, but reused memory is faster to write.
        let zeros = |len: usize, out: Destination<'_>| {
            let shape = [len, dy.shape()[1]];
            if is_large && !sparse && out.0.is_none() {
                return Blank::new(&shape, dy.dtype()).device(dy.device()).zeros();
            }
            let all = out.memory(dy.backend(), &shape, dy.dtype())?;
            all.fill(0).map(|()| all)
        };
        let positions = self.selected_positions()?;
        if let (Some(positions), false) = (&positions, sparse) {
            let sums = zeros(table_len, out)?;
            return self.add_selected(dy, positions, &table_rows, &sums).map(|()| (None, sums));
        }
        if !sparse && !is_large {
            return Ok((
                None,
                self.sum_uses(&Segments::from_ids(&table_rows, Some(table_len))?, dy, out)?,
            ));
        }
        let (used, uses) = if is_large {
            group_by_sorting(&table_rows)?
        } else {
            group_by_counting(&table_rows, table_len)?
        };
        let sums = match &positions {
            Some(positions) => {
                let sums = zeros(used.size(), Destination::NONE)?;
                self.add_selected(dy, positions, &uses.ids()?, &sums).map(|()| sums)?
            }
            None => self.sum_uses(&uses, dy, Destination::NONE)?,
        };
        if sparse {
            return Ok((Some(used), sums));
        }
        let all = zeros(table_len, out)?;
        all.set(key![&used], &sums).map(|()| (None, all))
    }

    /// Sums the rows' gradients within each group of `uses`.
    fn sum_uses(&self, uses: &Segments, dy: &Array, out: Destination<'_>) -> Result<Array> {
        let (operands, work_dtype) = (&self.operands, accumulator(self.dtype));
        let source = if matches!(self.op, Reduction::Sum | Reduction::Mean) {
            // A row's gradient is its group's `dy`, so it need not be stored.
            let dtype =
                if i32::try_from(dy.shape()[0]).is_ok() { DType::Int32 } else { DType::Int64 };
            let groups = Array::arange_on(dy.backend(), dy.shape()[0])?.into_dtype(dtype)?;
            SegmentOperands::new(
                uses,
                dy,
                Some(&operands.segments.broadcast(&groups)?),
                operands.weights.as_ref(),
            )?
            .known_in_bounds()
        } else {
            SegmentOperands::new(
                uses,
                &self.row_gradients(dy, work_dtype, Destination::NONE)?,
                None,
                None,
            )?
        };
        let term = BoundTerm(
            if source.weights.is_some() { Term::Weighted } else { Term::Value },
            work_dtype,
            &[],
        );
        source.fold_to_rows(Fold::Sum, term, false, Item::zero(work_dtype), work_dtype, out)
    }

    /// Adds each element of `dy` to `sums`, in the order of the groups. `positions` says which row of
    /// its group gave the result, and `targets` has the row of `sums` for each such row.
    fn add_selected(
        &self,
        dy: &Array,
        positions: &Array,
        targets: &Array,
        sums: &Array,
    ) -> Result<()> {
        let (segments, width) = (&self.operands.segments, dy.shape()[1]);
        if targets.size() == 0 || width == 0 {
            return Ok(());
        }
        let (targets, columns) =
            (segments.sort_rows(targets)?, Array::arange_on(dy.backend(), width)?);
        let offsets = segments.plan_offsets().get(key![.., Index::NewAxis])?;
        let (starts, ends) = (offsets.get(key![..-1])?, offsets.get(key![1..])?);
        let block = BLOCK_VALUES.div_ceil(width);
        for first in (0..segments.len()).step_by(block) {
            let part = |all: &Array| all.get(key![first as isize..(first + block) as isize]);
            let (starts, mut dy) = (part(&starts)?, part(dy)?);
            if segments.plan.has_empty() {
                // An empty group adds zeros to an arbitrary row.
                dy = if_else(&less(&starts, &part(&ends)?)?, &dy, 0)?;
            }
            let mut rows = part(positions)?.astype(DType::Int64, Order::C)?;
            map_into(MapOp::Add, &[(&rows).into(), (&starts).into()], &rows)?;
            rows = targets.take(&rows, None, IndexMode::Clip)?;
            if positions.shape()[1] == 1 {
                sums.select(key![&rows.flat()?.into_owned()])?.update(MapOp::Add, &dy)?;
            } else {
                map_into(MapOp::Multiply, &[(&rows).into(), (width as u64).into()], &rows)?;
                map_into(MapOp::Add, &[(&rows).into(), (&columns).into()], &rows)?;
                sums.flat()?.select(key![&rows])?.update(MapOp::Add, &dy)?;
            }
        }
        Ok(())
    }
}

/// Returns `indices` as `int64` that count from the start of the table.
fn without_negatives(indices: &Array, table_len: usize) -> Result<Cow<'_, Array>> {
    let indices = indices.as_dtype(DType::Int64)?;
    if indices.size() == 0 || indices.whole().min()?.item()?.get::<i64>() >= 0 {
        return Ok(indices);
    }
    if_else(&less(&*indices, 0)?, &add(&*indices, table_len as u64)?, &*indices).map(Cow::Owned)
}

/// Returns the distinct `rows` in ascending order, and a group of the uses of each.
fn group_by_counting(rows: &Array, table_len: usize) -> Result<(Array, Segments)> {
    let all = Segments::from_ids(rows, Some(table_len))?;
    let lengths = all.lengths()?;
    let used = greater(&lengths, 0)?.flatnonzero()?;
    let plan = Segments::from_lengths(&lengths.get_in_bounds(&used)?)?.plan;
    Ok((used, Segments::new(plan, all.order)))
}

/// Like [`group_by_counting`], but its cost does not depend on the table's length.
fn group_by_sorting(rows: &Array) -> Result<(Array, Segments)> {
    let order = rows.argsort(0, false)?;
    let sorted = rows.get_in_bounds(&order)?;
    let is_boundary =
        Blank::new(&[rows.size() + 1], DType::Bool).device(rows.device()).full(true)?;
    let (earlier, later) = (sorted.get(key![..-1])?, sorted.get(key![1..])?);
    map_into(
        MapOp::NotEqual,
        &[(&earlier).into(), (&later).into()],
        &is_boundary.get(key![1..rows.size().max(1) as isize])?,
    )?;
    let offsets = is_boundary.flatnonzero()?;
    let used = sorted.get_in_bounds(&offsets.get(key![..-1])?)?;
    Ok((used, Segments::new(Segments::from_offsets(&offsets)?.plan, Some(order))))
}
