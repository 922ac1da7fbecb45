//! Divides segments into tasks and batches. Tasks get equal numbers of rows, not of segments, so
//! uneven lengths do not unbalance the threads.

use std::ops::Range;

use raddle_core::{PIECE_ROWS, Result, SegmentPlan};

use super::load::RowSource;
use super::plan::{long_ids, offsets};
use crate::runtime::pool;
use crate::tuning::segments::{BATCH_PIECES, SEGMENT_COST};

/// A batch of consecutive pieces: either whole short segments, or pieces of one long segment.
#[derive(Clone, Copy)]
pub struct SegmentBatch<'a> {
    /// The first row of each piece, followed by the end of the last piece.
    pub bounds: &'a [i64],
    /// The index of the segment that the first piece belongs to.
    pub segment: usize,
    /// `Some` if the batch is part of a long segment.
    pub long: Option<LongSegmentPart>,
}

/// The position of a batch within a long segment.
#[derive(Clone, Copy)]
pub struct LongSegmentPart {
    /// The index of the batch's first piece, counted over the pieces of all long segments.
    pub slot: usize,
    /// The first row of the long segment.
    pub segment_start: i64,
}

impl SegmentBatch<'_> {
    pub fn rows(&self) -> Range<usize> {
        self.bounds[0] as usize..self.bounds[self.bounds.len() - 1] as usize
    }

    /// Yields, for each piece: its segment's index, its rows relative to the start of the batch,
    /// and the position of its first row within the segment.
    #[inline(always)]
    pub fn pieces(&self) -> impl Iterator<Item = (usize, Range<usize>, usize)> {
        let first = self.bounds[0];
        self.bounds.iter().zip(&self.bounds[1..]).enumerate().map(
            #[inline(always)]
            move |(nth, (&start, &end))| {
                let rows = (start - first) as usize..(end - first) as usize;
                match self.long {
                    Some(part) => (self.segment, rows, (start - part.segment_start) as usize),
                    None => (self.segment + nth, rows, 0),
                }
            },
        )
    }
}

/// One task: a range of the work, for one panel of columns.
///
/// Work is counted in units: one for each row, plus `weight` for each segment. A task handles the
/// pieces that start within its range of `units`.
pub struct SegmentTask<'a> {
    segments: &'a SegmentPlan,
    units: Range<usize>,
    weight: usize,
    pub columns: Range<usize>,
}

/// Calls `work` in parallel, on tasks that together cover every column of every segment.
pub fn for_each_task(
    rows: &RowSource,
    segments: &SegmentPlan,
    work: &(dyn Fn(SegmentTask<'_>) -> Result<()> + Sync),
) -> Result<()> {
    for_each_task_in(rows, segments, rows.panels(), work)
}

/// Like [`for_each_task`], for the given panels of columns.
pub fn for_each_task_in(
    rows: &RowSource,
    segments: &SegmentPlan,
    panels: impl ExactSizeIterator<Item = Range<usize>> + Clone + Sync,
    work: &(dyn Fn(SegmentTask<'_>) -> Result<()> + Sync),
) -> Result<()> {
    assert_eq!(rows.count(), segments.rows());
    let row_cost = (rows.row_cost() / panels.len()).max(1);
    let weight = 1 + SEGMENT_COST / row_cost;
    let all = segments.rows() + weight * segments.count();
    for_each_range(all, panels, row_cost, &|units, columns| {
        work(SegmentTask { segments, units, weight, columns })
    })
}

/// Calls `work` in parallel, on ranges of units that together cover `0..all` for every panel.
pub fn for_each_range(
    all: usize,
    panels: impl ExactSizeIterator<Item = Range<usize>> + Clone + Sync,
    unit_cost: usize,
    work: &(dyn Fn(Range<usize>, Range<usize>) -> Result<()> + Sync),
) -> Result<()> {
    pool::try_ranges(all * panels.len(), unit_cost, |range| {
        let in_task = panels.clone().enumerate().skip(range.start / all);
        for (nth, columns) in in_task.take_while(|(nth, _)| nth * all < range.end) {
            work(range.start.saturating_sub(nth * all)..all.min(range.end - nth * all), columns)?;
        }
        Ok(())
    })
}

/// Splits `width` columns into panels of nearly equal width, so that no panel of a wide row is much
/// narrower than `most_columns`.
pub fn panels(
    width: usize,
    most_columns: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let count = width.div_ceil(most_columns);
    (0..count).map(move |nth| nth * width / count..(nth + 1) * width / count)
}

impl SegmentTask<'_> {
    /// Calls `visit` on the task's batches. A batch has at most `most_pieces` pieces, and at most
    /// `most_rows` rows unless it is a single longer piece.
    pub fn for_batches(
        &self,
        most_rows: usize,
        most_pieces: usize,
        visit: &mut dyn FnMut(SegmentBatch<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut in_batches = |mut batch: SegmentBatch<'_>| {
            while batch.bounds.len() > 1 {
                let ends =
                    &batch.bounds[1..batch.bounds.len().min(most_pieces.min(BATCH_PIECES) + 1)];
                let count =
                    ends.partition_point(|&end| end <= batch.bounds[0] + most_rows as i64).max(1);
                visit(SegmentBatch { bounds: &batch.bounds[..=count], ..batch })?;
                batch.bounds = &batch.bounds[count..];
                match &mut batch.long {
                    Some(part) => part.slot += count,
                    None => batch.segment += count,
                }
            }
            Ok(())
        };
        let bounds = offsets(self.segments);
        let whole = |first: usize, end: usize| SegmentBatch {
            bounds: &bounds[first..=end],
            segment: first,
            long: None,
        };
        let unit_of = |segment: usize| bounds[segment] as usize + self.weight * segment;
        let first_from = |unit| partition_point(0..self.segments.count(), |at| unit_of(at) < unit);
        let (mut next, end) = (first_from(self.units.start), first_from(self.units.end));

        // Segment `next - 1` starts in an earlier task, but if it is long, its later pieces may
        // belong to this task.
        let (ids, slots) = (
            long_ids(self.segments),
            self.segments.long().map_or(&[][..], |long| offsets(&long.pieces)),
        );
        let first_long = ids.partition_point(|&id| (id as usize) + 1 < next);
        let long = ids[first_long..].iter().map(|&id| id as usize).zip(&slots[first_long..]);
        for (segment, &slot) in long.take_while(|&(segment, _)| segment < end) {
            if segment >= next {
                in_batches(whole(next, segment))?;
                next = segment + 1;
            }
            let (segment_start, len) =
                (bounds[segment], (bounds[segment + 1] - bounds[segment]) as usize);
            let piece_from =
                |unit: usize| unit.saturating_sub(unit_of(segment)).min(len).div_ceil(PIECE_ROWS);
            let in_task = piece_from(self.units.start)..piece_from(self.units.end);
            let mut piece_bounds = [0; 65];
            for first in in_task.clone().step_by(piece_bounds.len() - 1) {
                let count = (in_task.end - first).min(piece_bounds.len() - 1);
                for (piece, bound) in (first..).zip(&mut piece_bounds[..=count]) {
                    *bound = segment_start + len.min(piece * PIECE_ROWS) as i64;
                }
                let long = Some(LongSegmentPart { slot: slot as usize + first, segment_start });
                in_batches(SegmentBatch { bounds: &piece_bounds[..=count], segment, long })?;
            }
        }
        in_batches(whole(next, end))
    }
}

/// Binary search: returns the first number in `range` for which `is_before` is false.
pub fn partition_point(mut range: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start + range.len() / 2;
        range = if is_before(middle) { middle + 1..range.end } else { range.start..middle };
    }
    range.start
}
