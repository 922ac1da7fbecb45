//! Shares a reduction among the threads by rows, so that no mix of lengths unbalances them.

use std::ops::Range;
use std::sync::OnceLock;

use raddle_core::{AxisIndex, DType, Element, Error, IndexMode, IndexPlan, Item, PIECE_ROWS};
use raddle_core::{Result, SegmentPlan, SegmentReduce, View, error, with_element};

use super::fold::{self, Batch, FoldKernel, OVERSHOOT};
use super::plan::{long_ids, offsets};
use super::rows::{Loader, Rows};
use crate::Cpu;
use crate::elementwise::kernels::Cast;
use crate::elementwise::moves::with_word;
use crate::elementwise::{Grid, copy_grid};
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, Scratch, pool};
use crate::select::check_indices;

/// Room for a batch's results.
const RESULT_BYTES: usize = 16 << 10;
/// What a segment costs beside its rows, as bytes of traffic.
const SEGMENT_COST: usize = 32;

pub fn reduce(job: &SegmentReduce<'_>, out: &View) -> Result<()> {
    let rows = Rows::new(job.values, job.indices, job.accumulator);
    assert!(out.is_c_contiguous() && out.size() == job.segments.count() * rows.width);
    assert!(out.size() > 0 && job.empty.dtype() == out.dtype());
    let reduction =
        Reduction { kernel: fold::kernel(job.fold, job.accumulator), accumulator: job.accumulator };
    let sink = Sink {
        average: job.average,
        empty: job.segments.has_empty().then_some(job.empty),
        ..Sink::plain(out, rows.width, job.accumulator)
    };
    reduction.run(&rows, job.segments, &sink).map_err(|failure| {
        let Some(positions) = job.indices else { return failure };
        let indices = [AxisIndex { positions, source_axis: 0 }];
        let checked = IndexPlan::new(job.values, 0, &indices, IndexMode::Raise);
        checked.and_then(|plan| check_indices(&plan)).err().unwrap_or(failure)
    })
}

struct Reduction {
    kernel: FoldKernel,
    accumulator: DType,
}

impl Reduction {
    fn run(&self, rows: &Rows, segments: &SegmentPlan, sink: &Sink) -> Result<()> {
        assert_eq!(rows.count(), segments.rows());
        let Some(long) = segments.long() else {
            return self.run_pieces(rows, segments, sink, None);
        };
        let matrix =
            |rows_of: usize| View::allocate(&Cpu, &[rows_of, rows.width], self.accumulator);
        let plain = |view: &View| Sink::plain(view, rows.width, self.accumulator);
        let (partials, totals) = (matrix(long.pieces.rows())?, matrix(long.pieces.count())?);
        self.run_pieces(rows, segments, sink, Some(&plain(&partials)))?;
        self.run(&Rows::new(&partials, None, self.accumulator), &long.pieces, &plain(&totals))?;

        let bounds = offsets(segments);
        for (nth, &id) in long_ids(segments).iter().enumerate() {
            let total = Ptr::first(&totals).step(nth, totals.strides()[0]);
            for columns in rows.panels() {
                let results = total.add(columns.start * self.accumulator.size());
                // SAFETY: one panel of this segment's total, which is not used again.
                unsafe { sink.put(id as usize, &bounds[id as usize..][..2], columns, results) };
            }
        }
        Ok(())
    }

    /// Sends short segments to `sink`, and each piece of a long one to `partials`.
    fn run_pieces(
        &self,
        rows: &Rows,
        segments: &SegmentPlan,
        sink: &Sink,
        partials: Option<&Sink>,
    ) -> Result<()> {
        // A unit of work is a row, or the share of one that a segment's own cost comes to.
        let panels = rows.panels();
        let row_cost = (rows.row_cost() / panels.len()).max(1);
        let weight = 1 + SEGMENT_COST / row_cost;
        let units = segments.rows() + weight * segments.count();
        let failure = OnceLock::new();
        pool::for_ranges(units * panels.len(), row_cost, |range| {
            for (nth, columns) in panels.clone().enumerate().skip(range.start / units) {
                if nth * units >= range.end {
                    break;
                }
                let share =
                    range.start.saturating_sub(nth * units)..units.min(range.end - nth * units);
                let outcome = Loader::new(rows, columns.clone()).and_then(|loader| {
                    Task { reduction: self, loader, columns, segments, weight }
                        .run(share, sink, partials)
                });
                if let Err(error) = outcome {
                    let _ = failure.set(error);
                }
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}

/// One thread's share. A piece belongs to the share that holds the unit where it starts.
struct Task<'a> {
    reduction: &'a Reduction,
    loader: Loader<'a>,
    columns: Range<usize>,
    segments: &'a SegmentPlan,
    weight: usize,
}

impl Task<'_> {
    fn run(&mut self, share: Range<usize>, sink: &Sink, partials: Option<&Sink>) -> Result<()> {
        let (bounds, long) = (offsets(self.segments), long_ids(self.segments));
        let weight = self.weight;
        let unit_of = |segment: usize| bounds[segment] as usize + weight * segment;
        let first_from = |unit| partition_point(0..self.segments.count(), |at| unit_of(at) < unit);
        let (mut next, end) = (first_from(share.start), first_from(share.end));

        // The segment before `next` starts earlier, but its later pieces may be ours.
        let first_long = long.partition_point(|&id| (id as usize) + 1 < next);
        let ours =
            long.iter().enumerate().skip(first_long).take_while(|(_, id)| (**id as usize) < end);
        for (nth, &id) in ours {
            let id = id as usize;
            if id >= next {
                self.run_batches(next, &bounds[next..=id], sink)?;
                next = id + 1;
            }
            let len = (bounds[id + 1] - bounds[id]) as usize;
            let piece_from =
                |unit: usize| unit.saturating_sub(unit_of(id)).min(len).div_ceil(PIECE_ROWS);
            let pieces = piece_from(share.start)..piece_from(share.end);
            let (Some(plan), Some(partials)) = (self.segments.long(), partials) else { break };
            let slot = offsets(&plan.pieces)[nth] as usize;
            let mut cuts = [0; 65];
            for first in pieces.clone().step_by(cuts.len() - 1) {
                let count = (pieces.end - first).min(cuts.len() - 1);
                for (piece, cut) in (first..).zip(&mut cuts[..=count]) {
                    *cut = bounds[id] + len.min(piece * PIECE_ROWS) as i64;
                }
                self.run_batches(slot + first, &cuts[..=count], partials)?;
            }
        }
        self.run_batches(next, &bounds[next..=end], sink)
    }

    /// Reduces the runs between `bounds` to the sink's rows from `first` on.
    fn run_batches(&mut self, mut first: usize, mut bounds: &[i64], sink: &Sink) -> Result<()> {
        let mut results = Scratch::<{ RESULT_BYTES + 8 * OVERSHOOT }>::new();
        let width = self.columns.len();
        let most_runs = RESULT_BYTES / (8 * width);
        while bounds.len() > 1 {
            let last_row = bounds[0] + self.loader.capacity as i64;
            let runs =
                bounds[1..bounds.len().min(most_runs + 1)].partition_point(|&end| end <= last_row);
            assert!(runs > 0, "a run is longer than a piece");
            let rows = bounds[0] as usize..bounds[runs] as usize;
            let (values, offsets) = self.loader.load(rows).ok_or_else(changed_index)?;
            let batch =
                Batch { bounds: &bounds[..=runs], width, values, offsets, results: results.ptr() };
            // SAFETY: the loader laid these rows out for the kernel, and the results fit.
            unsafe {
                (self.reduction.kernel)(&batch);
                sink.put(first, batch.bounds, self.columns.clone(), batch.results);
            }
            (first, bounds) = (first + runs, &bounds[runs..]);
        }
        Ok(())
    }
}

fn changed_index() -> Error {
    error!(Index, "an index was out of bounds, and another thread has changed it since")
}

/// The first number in `range` for which `is_before` is false.
fn partition_point(mut range: Range<usize>, is_before: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start + range.len() / 2;
        range = if is_before(middle) { middle + 1..range.end } else { range.start..middle };
    }
    range.start
}

/// Finishes accumulated rows and stores them.
struct Sink {
    out: Grid,
    dtype: DType,
    accumulator: DType,
    average: bool,
    empty: Option<Item>,
}

impl Sink {
    fn plain(out: &View, width: usize, accumulator: DType) -> Self {
        let grid = Grid::packed(Ptr::first(out), width, out.dtype().size());
        Self { out: grid, dtype: out.dtype(), accumulator, average: false, empty: None }
    }

    /// Stores the packed `results` of the runs between `bounds` in the rows from `first` on.
    ///
    /// # Safety
    /// Those rows and columns must exist, and `results` must hold them and be free to overwrite.
    unsafe fn put(&self, first: usize, bounds: &[i64], columns: Range<usize>, results: Ptr) {
        let (runs, width, size) = (bounds.len() - 1, columns.len(), self.dtype.size());
        let to = Grid { start: self.out.at(first, columns.start), ..self.out };
        let mut narrowed = Scratch::<RESULT_BYTES>::new();
        let mut from = Grid::packed(results, width, size);
        // SAFETY: the caller's rows, which fit the scratch as they fit a batch's.
        unsafe {
            if self.average {
                with_element!(self.accumulator, [Float32, Float64],
                    T => divide_by_lengths::<T>(results, bounds, width),
                    else panic!("means are planned in floats"));
            }
            if let Some(cast) = Cast::if_needed(self.accumulator, self.dtype) {
                from.start = narrowed.ptr();
                cast.run(from.start, results, runs * width);
            }
            if let Some(empty) = &self.empty {
                fill_empty(from, bounds, width, empty);
            }
            if to.row == from.row {
                to.start.copy_from(from.start, runs * width * size);
            } else {
                copy_grid(size, to, from, runs, width);
            }
        }
    }
}

unsafe fn divide_by_lengths<T: Element + std::ops::Div<Output = T>>(
    results: Ptr,
    bounds: &[i64],
    width: usize,
) {
    let runs = bounds.iter().zip(&bounds[1..]).enumerate();
    with_simd!(|_| if width == 1 && bounds.len() > 2 {
        for (run, (start, end)) in runs {
            // Runs that come in a batch are short, and 32-bit integers convert as vectors.
            let len = ((end - start) as i32).cast::<T>();
            // SAFETY: one of the caller's results.
            unsafe { results.set(run, results.get::<T>(run) / len) };
        }
    } else {
        for (run, (start, end)) in runs {
            let (row, len) = (results.nth::<T>(run * width), (end - start).cast::<T>());
            for column in 0..width {
                // SAFETY: one of the caller's results.
                unsafe { row.set(column, row.get::<T>(column) / len) };
            }
        }
    })
}

unsafe fn fill_empty(results: Grid, bounds: &[i64], width: usize, empty: &Item) {
    let runs = bounds.iter().zip(&bounds[1..]).enumerate();
    with_word!(empty.dtype().size(), T => with_simd!(|_| {
        // SAFETY: the item has the bytes of a `T`.
        let value: T = unsafe { Ptr::to(empty.bytes()).read(0) };
        if width == 1 {
            for (run, (start, end)) in runs {
                // SAFETY: one of the caller's results. Storing it either way avoids a branch.
                unsafe { results.start.set(run, if start == end { value } else { results.start.read(run) }) };
            }
        } else {
            for (run, _) in runs.filter(|(_, (start, end))| start == end) {
                // SAFETY: one of the caller's rows.
                (0..width).for_each(|column| unsafe { results.at(run, 0).set(column, value) });
            }
        }
    }))
}
