//! Reduces each segment to one row.

use raddle_core::{PIECE_ROWS, Result, SegmentReduce, SegmentRows, View};

use super::finish::ResultWriter;
use super::load::RowSource;
use super::plan::{long_ids, offsets};
use super::schedule::for_each_task;
use super::terms::TermEvaluator;
use crate::Cpu;
use crate::fold::segment_loops::{self as fold, FoldBatch, FoldKernel, NARROW, OVERSHOOT};
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{Ptr, pool};
use crate::tuning::segments::{RESULT_BYTES, SEGMENT_COST};

/// Writes one row of `out` for each segment.
pub fn reduce(job: &SegmentReduce<'_>, out: &View) -> Result<()> {
    let SegmentRows { segments, accumulator, width, .. } = job.rows;
    assert!(out.is_c_contiguous() && Some(out.size()) == segments.count().checked_mul(width));
    assert!(out.size() > 0 && job.empty.dtype() == out.dtype());
    assert!(out.dtype().size() <= 8, "a batch of results must fit in RESULT_BYTES");
    let mut writer = ResultWriter::new(out, width, accumulator);
    (writer.average, writer.empty) = (job.average, segments.has_empty().then_some(job.empty));
    reduce_to(&job.rows, fold::kernel(job.fold, accumulator), &writer, SegmentFilter::All)
}

/// The segments to reduce.
#[derive(Clone, Copy, PartialEq)]
pub enum SegmentFilter {
    All,
    Long,
}

/// Reduces the segments that `which` selects. The pieces of long segments are folded to partial
/// results first, and those are then reduced as segments of their own.
pub fn reduce_to(
    source: &SegmentRows<'_>,
    kernel: FoldKernel,
    writer: &ResultWriter,
    which: SegmentFilter,
) -> Result<()> {
    let short = (which == SegmentFilter::All).then_some(writer);
    let Some(long) = source.segments.long() else {
        return fold_pieces(source, kernel, short, None);
    };
    let (width, accumulator) = (source.width, source.accumulator);
    let matrix = |rows: usize| View::allocate(&Cpu, &[rows, width], accumulator);
    let (partials, totals) = (matrix(long.pieces.rows())?, matrix(long.pieces.count())?);
    fold_pieces(source, kernel, short, Some(&ResultWriter::new(&partials, width, accumulator)))?;
    let partials = SegmentRows::of_values(&partials, &long.pieces, accumulator);
    let to_totals = ResultWriter::new(&totals, width, accumulator);
    reduce_to(&partials, kernel, &to_totals, SegmentFilter::All)?;

    let (bounds, panels) = (offsets(source.segments), RowSource::new(&partials).panels());
    let ids = long_ids(source.segments);
    pool::for_ranges(ids.len(), 16 * (SEGMENT_COST + width), |range| {
        for nth in range {
            let id = ids[nth];
            let total = Ptr::first(&totals).step(nth, totals.strides()[0]);
            for columns in panels.clone() {
                let results = total.add(columns.start * accumulator.size());
                // SAFETY: `results` is one panel of this segment's row of `totals`, which is not read
                // again, and the output has a row for every segment.
                unsafe { writer.put(id as usize, &bounds[id as usize..][..2], columns, results) };
            }
        }
    });
    Ok(())
}

/// Folds every piece. The results of short segments go to `writer`, and those of long segments'
/// pieces go to `partials`. If either is `None`, its pieces are skipped.
pub fn fold_pieces(
    source: &SegmentRows<'_>,
    kernel: FoldKernel,
    writer: Option<&ResultWriter>,
    partials: Option<&ResultWriter>,
) -> Result<()> {
    let rows = RowSource::new(source);
    for_each_task(&rows, source.segments, &|task| {
        let mut terms = TermEvaluator::new(source, &rows, task.columns.clone())?;
        let width = task.columns.len();
        let all_pieces = source.segments.count() + source.segments.rows() / PIECE_ROWS;
        let most_pieces = (RESULT_BYTES / (8 * width)).min(all_pieces);
        let scratch = ThreadScratch::new(8 * (most_pieces * width + OVERSHOOT))?;
        let results = scratch.ptr();
        task.for_batches(terms.batch_rows(), most_pieces, &mut |batch| {
            let (writer, first) =
                batch.long.map_or((writer, batch.segment), |part| (partials, part.slot));
            let Some(writer) = writer else { return Ok(()) };
            let (values, offsets) = terms.evaluate(&batch)?;
            // The narrow loop writes past the end of its results, so only the wide loop may write
            // directly to the output.
            let results =
                writer.in_place(first, width).filter(|_| width > NARROW).unwrap_or(results);
            // SAFETY: `evaluate` lays out the rows as the kernel requires, `results` has room for
            // the batch, and the writer has a row for each piece.
            unsafe {
                kernel(&FoldBatch { bounds: batch.bounds, width, values, offsets, results });
                writer.put(first, batch.bounds, task.columns.clone(), results);
            }
            Ok(())
        })
    })
}
