//! Cumulative sums and products along an axis, in one pass over memory.
//!
//! The array has the shape `[outer, len, width]`, and the scan runs along `len`, which is split
//! into blocks. Each block is scanned on its own, and then combined with its *carry*: the final row
//! of the previous block. A *span* of a few blocks is cast, scanned and given its carries while it
//! stays in the cache.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use raddle_core::{Input, Layout, Scan, View};

use super::loops::{ScanLoops, ScanRuns};
use crate::copy::Grid;
use crate::map::copy;
use crate::num_threads;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::{Ptr, pool};

const SPAN_BYTES: usize = 128 << 10;
/// The minimum and maximum bytes of a wide row that one task handles.
const PANEL_BYTES: Range<usize> = 512..4 << 10;

struct AxisScan<'a> {
    values: &'a View,
    out: &'a View,
    loops: ScanLoops,
    block: usize,
}

/// A part of the array, as a range along each of its three axes. The range of rows starts at a
/// block boundary.
#[derive(Clone)]
struct Span([Range<usize>; 3]);

/// Writes the cumulative sum or product of `job.values` to `out`.
pub fn scan(job: &Scan<'_>, out: &View) {
    let (&[outer, len, width], size) = (out.shape(), out.dtype().size()) else {
        panic!("a scan is planned on three axes")
    };
    assert!(out.is_c_contiguous() && out.size() > 0 && job.values.shape() == out.shape());
    let mut plan = AxisScan {
        values: job.values,
        out,
        loops: ScanLoops::new(job.fold, out.dtype()),
        block: job.block,
    };
    let panel_bytes =
        (outer * width * size / num_threads()).clamp(PANEL_BYTES.start, PANEL_BYTES.end);
    let panels = (width * size / panel_bytes).max(1);
    let row_bytes = width.div_ceil(panels) * size;
    if !out.dtype().is_inexact() {
        // Integer results do not depend on the block size, so use the largest block that fits in a
        // span.
        plan.block = len.min(SPAN_BYTES / row_bytes);
    }
    let columns = |panel: usize| panel * width / panels..(panel + 1) * width / panels;

    if len <= plan.block {
        let per_task = (SPAN_BYTES / (len * row_bytes)).max(4).min(outer);
        let cost = 4 * per_task * len * row_bytes;
        return pool::for_ranges(outer.div_ceil(per_task) * panels, cost, |tasks| {
            for (group, panel) in tasks.map(|task| (task / panels, task % panels)) {
                let some = group * per_task..outer.min((group + 1) * per_task);
                // SAFETY: the span lies inside the output, and no other task writes it.
                unsafe { plan.scan_blocks(&Span([some, 0..len, columns(panel)])) };
            }
        });
    }

    let rows = (SPAN_BYTES / (plan.block * row_bytes)).max(1) * plan.block;
    let spans = len.div_ceil(rows);
    let span = |nth: usize| {
        let (chain, first) = (nth / spans, nth % spans * rows);
        let outer_index = chain / panels;
        Span([outer_index..outer_index + 1, first..len.min(first + rows), columns(chain % panels)])
    };
    // Each span needs the last row of the previous span. Threads claim spans in order, so the
    // previous span is already being computed and the wait cannot deadlock.
    let (taken, ended) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let threads = if 4 * out.size() * size < pool::PARALLEL_BYTES { 1 } else { num_threads() };
    pool::run(threads, &|_| {
        while let nth = taken.fetch_add(1, Relaxed)
            && nth < outer * panels * spans
        {
            if nth > 0 {
                checkpoint();
            }
            let span = span(nth);
            // SAFETY: only this thread claimed the span, and the row before the span is final once
            // `ended` equals `nth`.
            unsafe {
                plan.scan_blocks(&span);
                pool::wait_for_task(|| ended.load(Acquire) == nth);
                plan.carry(&span, |block| block.end - 1..block.end);
                ended.store(nth + 1, Release);
                plan.carry(&span, |block| block.start..block.end - 1);
            }
        }
    });
}

impl Span {
    fn layout_in(&self, view: &View) -> Layout {
        let axes = self.0.iter().zip(view.strides());
        let offset: isize = axes.clone().map(|(own, stride)| own.start as isize * stride).sum();
        let axes = axes.map(|(own, &stride)| (own.len(), stride));
        Layout::from_axes(axes, view.layout().offset() + offset)
    }

    /// Returns the span's part of `view` from row `first` on, with one run for each outer index.
    fn grid_in(&self, view: &View, first: usize) -> Grid {
        let ([outer, _, columns], strides) = (&self.0, view.strides());
        let start = Ptr::first(view).step(columns.start, strides[2]);
        let whole = Grid { start, row: strides[0], column: strides[1] };
        Grid { start: whole.at(outer.start, first), ..whole }
    }
}

impl AxisScan<'_> {
    /// Scans each block of the span on its own, without carries. A span of several blocks must have
    /// only one outer index.
    ///
    /// # Safety
    /// The span must lie inside the output, and no other thread may be writing it.
    unsafe fn scan_blocks(&self, span: &Span) {
        let Span([outer, rows, columns]) = span;
        let has_contiguous_rows =
            columns.len() == 1 || self.values.strides()[2] == self.out.dtype().size() as isize;
        let mut source = self.values;
        if source.dtype() != self.out.dtype() || !has_contiguous_rows {
            let part = |view: &View| view.with_layout(span.layout_in(view)).expect("it is a part");
            copy(Input::View(&part(source)), &part(self.out));
            source = self.out;
        }
        let runs = |first: usize, count: usize, rows: usize| {
            let [to, from] = [self.out, source].map(|view| {
                let grid = span.grid_in(view, first);
                if outer.len() > 1 {
                    grid
                } else {
                    Grid { row: grid.column * rows as isize, ..grid }
                }
            });
            ScanRuns { to, from, count, rows, width: columns.len() }
        };
        let (blocks, rest) = (rows.len() / self.block, rows.len() % self.block);
        // SAFETY: the two calls cover the span's whole blocks and its final partial block, which
        // the caller guarantees.
        unsafe {
            (self.loops.scan_blocks)(&runs(rows.start, blocks * outer.len(), self.block));
            if rest > 0 {
                (self.loops.scan_blocks)(&runs(rows.end - rest, outer.len(), rest));
            }
        }
    }

    /// For each block in order, combines the rows that `select` returns with the row just before
    /// the block.
    ///
    /// # Safety
    /// The requirements of [`scan_blocks`](Self::scan_blocks) apply. `select` must return a
    /// subrange of its argument.
    unsafe fn carry(&self, span: &Span, some: impl Fn(Range<usize>) -> Range<usize>) {
        let Span([_, rows, columns]) = span;
        for start in rows.clone().step_by(self.block).filter(|&start| start > 0) {
            let some = some(start..rows.end.min(start + self.block));
            let [to, from] = [some.start, start - 1].map(|row| span.grid_in(self.out, row));
            let runs = ScanRuns { to, from, count: 1, rows: some.len(), width: columns.len() };
            // SAFETY: the rows lie inside the span, and `start > 0`, so the row before the block
            // exists.
            unsafe { (self.loops.carry)(&runs) };
        }
    }
}
