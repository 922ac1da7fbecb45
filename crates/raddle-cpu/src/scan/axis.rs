//! Running totals along an axis, in one pass over memory. A *span* of a few blocks is cast, totalled
//! and given its carries while it stays in the cache.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use raddle_core::{Input, Layout, Scan, View};

use super::loops::{Running, Runs};
use crate::copy::Grid;
use crate::map::copy;
use crate::num_threads;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::{Ptr, pool};

const SPAN_BYTES: usize = 128 << 10;
/// Bounds on the part of a wide row that one thread takes.
const PANEL_BYTES: Range<usize> = 512..4 << 10;

struct Plan<'a> {
    values: &'a View,
    out: &'a View,
    loops: Running,
    block: usize,
}

/// Some lanes, rows that start with a block, and columns.
#[derive(Clone)]
struct Span([Range<usize>; 3]);

pub fn scan(job: &Scan<'_>, out: &View) {
    let (&[lanes, len, width], size) = (out.shape(), out.dtype().size()) else {
        panic!("a scan is planned on three axes")
    };
    assert!(out.is_c_contiguous() && out.size() > 0 && job.values.shape() == out.shape());
    let mut plan = Plan {
        values: job.values,
        out,
        loops: Running::new(job.fold, out.dtype()),
        block: job.block,
    };
    let share = (lanes * width * size / num_threads()).clamp(PANEL_BYTES.start, PANEL_BYTES.end);
    let panels = (width * size / share).max(1);
    let row_bytes = width.div_ceil(panels) * size;
    if !out.dtype().is_inexact() {
        // Integers come out the same however they are cut.
        plan.block = len.min(SPAN_BYTES / row_bytes);
    }
    let columns = |panel: usize| panel * width / panels..(panel + 1) * width / panels;

    if len <= plan.block {
        let together = (SPAN_BYTES / (len * row_bytes)).max(4).min(lanes);
        let cost = 4 * together * len * row_bytes;
        return pool::for_ranges(lanes.div_ceil(together) * panels, cost, |tasks| {
            for (group, panel) in tasks.map(|task| (task / panels, task % panels)) {
                let some = group * together..lanes.min((group + 1) * together);
                // SAFETY: only this task has this span.
                unsafe { plan.total(&Span([some, 0..len, columns(panel)])) };
            }
        });
    }

    let rows = (SPAN_BYTES / (plan.block * row_bytes)).max(1) * plan.block;
    let spans = len.div_ceil(rows);
    let span = |nth: usize| {
        let (chain, first) = (nth / spans, nth % spans * rows);
        let lane = chain / panels;
        Span([lane..lane + 1, first..len.min(first + rows), columns(chain % panels)])
    };
    // Each span needs the last row of the one before. They are taken in order, so the thread that
    // has that one is already at work.
    let (taken, ended) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let threads = if 4 * out.size() * size < pool::PARALLEL_BYTES { 1 } else { num_threads() };
    pool::run(threads, &|_| {
        while let nth = taken.fetch_add(1, Relaxed)
            && nth < lanes * panels * spans
        {
            if nth > 0 {
                checkpoint();
            }
            let span = span(nth);
            // SAFETY: only this thread has this span, and the row before it is final once `ended`
            // has come this far.
            unsafe {
                plan.total(&span);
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

    /// From the row `first` of its first lane on, with each lane as a run.
    fn grid_in(&self, view: &View, first: usize) -> Grid {
        let ([lanes, _, columns], strides) = (&self.0, view.strides());
        let start = Ptr::first(view).step(columns.start, strides[2]);
        let whole = Grid { start, row: strides[0], column: strides[1] };
        Grid { start: whole.at(lanes.start, first), ..whole }
    }
}

impl Plan<'_> {
    /// Totals that start afresh in each block. A span of several blocks has one lane.
    ///
    /// # Safety
    /// The span must lie inside the output, and no other thread may be writing it.
    unsafe fn total(&self, span: &Span) {
        let Span([lanes, rows, columns]) = span;
        let has_plain_rows =
            columns.len() == 1 || self.values.strides()[2] == self.out.dtype().size() as isize;
        let mut source = self.values;
        if source.dtype() != self.out.dtype() || !has_plain_rows {
            let part = |view: &View| view.with_layout(span.layout_in(view)).expect("it is a part");
            copy(Input::View(&part(source)), &part(self.out));
            source = self.out;
        }
        let runs = |first: usize, count: usize, rows: usize| {
            let [to, from] = [self.out, source].map(|view| {
                let grid = span.grid_in(view, first);
                if lanes.len() > 1 {
                    grid
                } else {
                    Grid { row: grid.column * rows as isize, ..grid }
                }
            });
            Runs { to, from, count, rows, width: columns.len() }
        };
        let (blocks, rest) = (rows.len() / self.block, rows.len() % self.block);
        // SAFETY: the whole blocks of the caller's span, and then the rest.
        unsafe {
            (self.loops.total)(&runs(rows.start, blocks * lanes.len(), self.block));
            if rest > 0 {
                (self.loops.total)(&runs(rows.end - rest, lanes.len(), rest));
            }
        }
    }

    /// Joins some rows of each block in turn with the row before that block.
    ///
    /// # Safety
    /// As for [`total`](Self::total). `some` must return part of the range that it is given.
    unsafe fn carry(&self, span: &Span, some: impl Fn(Range<usize>) -> Range<usize>) {
        let Span([_, rows, columns]) = span;
        for start in rows.clone().step_by(self.block).filter(|&start| start > 0) {
            let some = some(start..rows.end.min(start + self.block));
            let [to, from] = [some.start, start - 1].map(|row| span.grid_in(self.out, row));
            let runs = Runs { to, from, count: 1, rows: some.len(), width: columns.len() };
            // SAFETY: rows of the caller's span, and the one before their block.
            unsafe { (self.loops.carry)(&runs) };
        }
    }
}
