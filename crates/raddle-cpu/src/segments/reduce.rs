//! Reduces each segment to one row.

use raddle_core::{PIECE_ROWS, Result, SegmentReduce, SegmentRows, View};

use super::finish::{RESULT_BYTES, Sink};
use super::load::Rows;
use super::plan::{long_ids, offsets};
use super::schedule::for_shares;
use super::terms::Terms;
use crate::Cpu;
use crate::fold::segment_loops::{self as fold, Batch, FoldKernel, NARROW, OVERSHOOT};
use crate::runtime::{Ptr, memory};

pub fn reduce(job: &SegmentReduce<'_>, out: &View) -> Result<()> {
    let SegmentRows { segments, accumulator, width, .. } = job.rows;
    assert!(out.is_c_contiguous() && Some(out.size()) == segments.count().checked_mul(width));
    assert!(out.size() > 0 && job.empty.dtype() == out.dtype());
    assert!(out.dtype().size() <= 8, "a batch of results must fit the sink's scratch");
    let mut sink = Sink::new(out, width, accumulator);
    (sink.average, sink.empty) = (job.average, segments.has_empty().then_some(job.empty));
    reduce_to(&job.rows, fold::kernel(job.fold, accumulator), &sink, Which::All)
}

/// The segments to reduce.
#[derive(Clone, Copy, PartialEq)]
pub enum Which {
    All,
    Long,
}

pub fn reduce_to(
    source: &SegmentRows<'_>,
    kernel: FoldKernel,
    sink: &Sink,
    which: Which,
) -> Result<()> {
    let short = (which == Which::All).then_some(sink);
    let Some(long) = source.segments.long() else {
        return fold_pieces(source, kernel, short, None);
    };
    let (width, accumulator) = (source.width, source.accumulator);
    let matrix = |rows: usize| View::allocate(&Cpu, &[rows, width], accumulator);
    let (partials, totals) = (matrix(long.pieces.rows())?, matrix(long.pieces.count())?);
    fold_pieces(source, kernel, short, Some(&Sink::new(&partials, width, accumulator)))?;
    let partials = SegmentRows::of_values(&partials, &long.pieces, accumulator);
    reduce_to(&partials, kernel, &Sink::new(&totals, width, accumulator), Which::All)?;

    let (bounds, panels) = (offsets(source.segments), Rows::new(&partials).panels());
    for (nth, &id) in long_ids(source.segments).iter().enumerate() {
        let total = Ptr::first(&totals).step(nth, totals.strides()[0]);
        for columns in panels.clone() {
            let results = total.add(columns.start * accumulator.size());
            // SAFETY: one panel of this segment's total, which is not used again.
            unsafe { sink.put(id as usize, &bounds[id as usize..][..2], columns, results) };
        }
    }
    Ok(())
}

/// Sends short segments to `sink`, and each piece of a long one to `partials`, if those are given.
fn fold_pieces(
    source: &SegmentRows<'_>,
    kernel: FoldKernel,
    sink: Option<&Sink>,
    partials: Option<&Sink>,
) -> Result<()> {
    let rows = Rows::new(source);
    for_shares(&rows, source.segments, &|share| {
        let mut terms = Terms::new(source, &rows, share.columns.clone())?;
        let width = share.columns.len();
        let all_runs = source.segments.count() + source.segments.rows() / PIECE_ROWS;
        let most_runs = (RESULT_BYTES / (8 * width)).min(all_runs);
        let scratch = memory::allocate(8 * (most_runs * width + OVERSHOOT), false)?;
        let results = Ptr::start(&scratch);
        share.for_batches(terms.batch_rows(), most_runs, &mut |runs| {
            let (sink, first) =
                runs.pieces.map_or((sink, runs.segment), |pieces| (partials, pieces.slot));
            let Some(sink) = sink else { return Ok(()) };
            let (values, offsets) = terms.evaluate(&runs)?;
            // Only the wide loop writes nothing past its results.
            let results = sink.in_place(first, width).filter(|_| width > NARROW).unwrap_or(results);
            // SAFETY: the rows are laid out for the kernel, and the results fit and have a place.
            unsafe {
                kernel(&Batch { bounds: runs.bounds, width, values, offsets, results });
                sink.put(first, runs.bounds, share.columns.clone(), results);
            }
            Ok(())
        })
    })
}
