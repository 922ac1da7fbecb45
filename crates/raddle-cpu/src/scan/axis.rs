//! Cumulative sums and products along the middle axis of an array of shape `[outer, len, width]`.

use raddle_core::{Result, Scan, View};

use super::loops::ScanLoops;
use super::parallel::Panels;
use super::span::{Scanner, Span};
use crate::runtime::pool;
use crate::tuning::scan::{INTERLEAVED_RUNS, span_bytes};

/// Writes the cumulative sum or product of `job.values` to `out`.
pub fn scan(job: &Scan<'_>, out: &View) -> Result<()> {
    let (&[outer, len, width], size) = (out.shape(), out.dtype().size()) else {
        panic!("a scan is planned on three axes")
    };
    assert!(out.is_c_contiguous() && out.size() > 0 && job.values.shape() == out.shape());
    let scanner = Scanner { values: job.values, out, loops: ScanLoops::new(job.fold, out.dtype()) };
    let panels = Panels::new(outer, width, size);
    let block =
        if out.dtype().is_inexact() { job.block } else { len.min(panels.integer_block(size)) };
    let per_span = if len > block {
        1
    } else {
        let fitting = span_bytes() / (len * panels.widest() * size);
        fitting.max(if width == 1 { INTERLEAVED_RUNS } else { 1 }).min(outer)
    };
    let span = |nth: usize| {
        let first = nth / panels.count * per_span;
        let columns = panels.columns(nth % panels.count);
        let outer = first..outer.min(first + per_span);
        Span { outer, rows: 0..len, columns, block, continues: false }
    };
    let spans = outer.div_ceil(per_span) * panels.count;

    if len > block {
        // SAFETY: the scans tile the output.
        unsafe { scanner.run((0..spans).map(span).collect()) }
    } else {
        pool::for_ranges(spans, 4 * per_span * len * panels.widest() * size, |spans| {
            // SAFETY: the span lies inside the output, and no other task writes it.
            spans.for_each(|nth| unsafe { scanner.scan_blocks(&span(nth)) });
        });
        Ok(())
    }
}
