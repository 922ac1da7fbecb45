//! Cumulative folds within each segment, in the order of [`SCAN_BLOCK_ROWS`].

use raddle_core::{Fold, Layout, PIECE_ROWS, Result, SCAN_BLOCK_ROWS, SegmentPlan, View};

use super::plan::{long_ids, offsets};
use super::schedule::partition_point;
use crate::copy::Grid;
use crate::runtime::{Ptr, pool};
use crate::scan::loops::{ScanLoops, ScanRuns};
use crate::scan::{Panels, Scanner, Span};
use crate::tuning::scan::round_bytes;

pub fn scan(
    fold: Fold,
    values: &View,
    segments: &SegmentPlan,
    reverse: bool,
    out: &View,
) -> Result<()> {
    assert!(values.is_c_contiguous() && out.is_c_contiguous() && values.dtype() == out.dtype());
    assert!(
        values.shape() == out.shape() && values.shape()[0] == segments.rows() && out.size() > 0
    );
    let (bounds, width) = (offsets(segments), values.size() / segments.rows());
    let (loops, size) = (ScanLoops::new(fold, out.dtype()), out.dtype().size());
    let step = if reverse { -1 } else { 1 } * (width * size) as isize;

    // A segment is split if it has several blocks, or if its rows are wide enough to make it large.
    let most_rows = (round_bytes() / (width * size)).clamp(PIECE_ROWS, SCAN_BLOCK_ROWS);
    let matrices = [out, values].map(Ptr::first);
    pool::for_ranges(segments.rows(), 2 * width * size, |rows| {
        let first_from =
            |row| partition_point(0..segments.count(), |at| (bounds[at] as usize) < row);
        let bounds = &bounds[first_from(rows.start)..=first_from(rows.end)];
        for (&start, &end) in bounds.iter().zip(&bounds[1..]) {
            let rows = (end - start) as usize;
            if (1..=most_rows).contains(&rows) {
                let first = (if reverse { end - 1 } else { start }) as usize * width * size;
                let to = Grid { start: matrices[0].add(first), row: 0, column: step };
                let from = Grid { start: matrices[1].add(first), ..to };
                // SAFETY: the assertions show that both matrices have this segment's rows, in the
                // dtype of the loops.
                unsafe { (loops.scan_blocks)(&ScanRuns { to, from, count: 1, rows, width }) };
            }
        }
    });

    let rows_of = |&id: &i64| bounds[id as usize] as usize..bounds[id as usize + 1] as usize;
    let long = long_ids(segments).iter().map(rows_of).filter(|rows| rows.len() > most_rows);
    let long: Vec<_> = long.collect();
    if long.is_empty() {
        return Ok(());
    }
    // A reverse scan is a forward scan of views whose rows are reversed.
    let all = segments.rows();
    let [out, values] = [out, values].map(|view| {
        let first = view.layout().offset() + (all - 1) as isize * (-step).max(0);
        let axes = [(1, 0), (all, step), (width, size as isize)];
        view.with_layout(Layout::from_axes(axes, first)).expect("it has the same rows")
    });
    let panels = Panels::new(long.len(), width, size);
    let block = match fold {
        _ if !out.dtype().is_inexact() => panels.integer_block(size),
        Fold::Product => all,
        _ => SCAN_BLOCK_ROWS,
    };
    let scans = long.into_iter().flat_map(|rows| {
        let rows = if reverse { all - rows.end..all - rows.start } else { rows };
        (0..panels.count).map(move |panel| Span {
            outer: 0..1,
            rows: rows.clone(),
            columns: panels.columns(panel),
            block: block.min(rows.len()),
            continues: false,
        })
    });
    // SAFETY: the segments lie inside the output, and neither they nor the panels overlap.
    unsafe { Scanner { values: &values, out: &out, loops }.run(scans.collect()) }
}
