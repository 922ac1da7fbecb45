//! Shares segments among the threads by rows, so that no mix of lengths unbalances them.

use std::ops::Range;

use raddle_core::{PIECE_ROWS, Result, SegmentPlan};

use super::load::Rows;
use super::plan::{long_ids, offsets};
use crate::runtime::pool;

/// What a segment costs beside its rows, as bytes of traffic.
const SEGMENT_COST: usize = 32;
const BATCH_RUNS: usize = 512;

/// Consecutive runs of at most a piece each: whole segments, or the pieces of one long segment.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    /// The row where each run starts, then where the last ends.
    pub bounds: &'a [i64],
    /// The segment of the first run.
    pub segment: usize,
    pub pieces: Option<Pieces>,
}

#[derive(Clone, Copy)]
pub struct Pieces {
    /// The number of the first among the pieces of all long segments.
    pub slot: usize,
    /// The row where their segment starts.
    pub segment_start: i64,
}

impl Runs<'_> {
    pub fn rows(&self) -> Range<usize> {
        self.bounds[0] as usize..self.bounds[self.bounds.len() - 1] as usize
    }

    /// For each run: its segment, its rows counted from the first run's, and the position of its
    /// first row within the segment.
    #[inline(always)]
    pub fn each(&self) -> impl Iterator<Item = (usize, Range<usize>, usize)> {
        let first = self.bounds[0];
        self.bounds.iter().zip(&self.bounds[1..]).enumerate().map(move |(nth, (&start, &end))| {
            let rows = (start - first) as usize..(end - first) as usize;
            match self.pieces {
                Some(pieces) => (self.segment, rows, (start - pieces.segment_start) as usize),
                None => (self.segment + nth, rows, 0),
            }
        })
    }
}

/// One thread's part of the work. A piece belongs to the share that holds the unit where it starts;
/// a unit is a row, and a segment itself counts for `weight` of them.
pub struct Share<'a> {
    segments: &'a SegmentPlan,
    units: Range<usize>,
    weight: usize,
    pub columns: Range<usize>,
}

/// Calls `work` for shares that together cover every column of every segment.
pub fn for_shares(
    rows: &Rows,
    segments: &SegmentPlan,
    work: &(dyn Fn(Share<'_>) -> Result<()> + Sync),
) -> Result<()> {
    assert_eq!(rows.count(), segments.rows());
    let panels = rows.panels();
    let row_cost = (rows.row_cost() / panels.len()).max(1);
    let weight = 1 + SEGMENT_COST / row_cost;
    let all = segments.rows() + weight * segments.count();
    pool::try_ranges(all * panels.len(), row_cost, |range| {
        let ours = panels.clone().enumerate().skip(range.start / all);
        for (nth, columns) in ours.take_while(|(nth, _)| nth * all < range.end) {
            let units = range.start.saturating_sub(nth * all)..all.min(range.end - nth * all);
            work(Share { segments, units, weight, columns })?;
        }
        Ok(())
    })
}

impl Share<'_> {
    /// Visits the share in batches of at most `most_runs`, and of `most_rows` unless one run has more.
    pub fn for_batches(
        &self,
        most_rows: usize,
        most_runs: usize,
        visit: &mut dyn FnMut(Runs<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut in_batches = |mut runs: Runs<'_>| {
            while runs.bounds.len() > 1 {
                let ends = &runs.bounds[1..runs.bounds.len().min(most_runs.min(BATCH_RUNS) + 1)];
                let count =
                    ends.partition_point(|&end| end <= runs.bounds[0] + most_rows as i64).max(1);
                visit(Runs { bounds: &runs.bounds[..=count], ..runs })?;
                runs.bounds = &runs.bounds[count..];
                match &mut runs.pieces {
                    Some(pieces) => pieces.slot += count,
                    None => runs.segment += count,
                }
            }
            Ok(())
        };
        let bounds = offsets(self.segments);
        let whole = |first: usize, end: usize| Runs {
            bounds: &bounds[first..=end],
            segment: first,
            pieces: None,
        };
        let unit_of = |segment: usize| bounds[segment] as usize + self.weight * segment;
        let first_from = |unit| partition_point(0..self.segments.count(), |at| unit_of(at) < unit);
        let (mut next, end) = (first_from(self.units.start), first_from(self.units.end));

        // The segment before `next` starts earlier, but its later pieces may be ours.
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
            let ours = piece_from(self.units.start)..piece_from(self.units.end);
            let mut cuts = [0; 65];
            for first in ours.clone().step_by(cuts.len() - 1) {
                let count = (ours.end - first).min(cuts.len() - 1);
                for (piece, cut) in (first..).zip(&mut cuts[..=count]) {
                    *cut = segment_start + len.min(piece * PIECE_ROWS) as i64;
                }
                let pieces = Some(Pieces { slot: slot as usize + first, segment_start });
                in_batches(Runs { bounds: &cuts[..=count], segment, pieces })?;
            }
        }
        in_batches(whole(next, end))
    }
}

/// The first number in `range` for which `is_before` is false.
pub fn partition_point(mut range: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start + range.len() / 2;
        range = if is_before(middle) { middle + 1..range.end } else { range.start..middle };
    }
    range.start
}
