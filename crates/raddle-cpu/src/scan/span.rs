//! The steps of a scan on one part of an array.
//!
//! The array has the shape `[outer, len, width]`, and the scan runs along `len`, which is split
//! into blocks. Each block is scanned on its own, and then combined with its *carry*: the final row
//! of the previous block. The *ends* of a span are the last rows of its whole blocks.

use std::ops::Range;

use raddle_core::{Input, Layout, View};

use super::loops::{ScanLoops, ScanRuns};
use crate::copy::Grid;
use crate::map::copy;
use crate::runtime::Ptr;
use crate::tuning::scan::{INTERLEAVED_RUNS, span_bytes};

/// The operands of a scan. The rows of `out` are contiguous.
pub struct Scanner<'a> {
    pub values: &'a View,
    pub out: &'a View,
    pub loops: ScanLoops,
}

/// A part of the array that is not empty, as a range along each of its three axes. A span of several
/// blocks has only one outer index.
#[derive(Clone)]
pub struct Span {
    pub outer: Range<usize>,
    /// The first row starts a block.
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// The number of rows in a block.
    pub block: usize,
    /// Whether the first block has a carry, because the scan starts before this span.
    pub continues: bool,
}

impl Span {
    pub fn size(&self) -> usize {
        self.outer.len() * self.rows.len() * self.columns.len()
    }

    pub fn whole_blocks(&self) -> usize {
        self.rows.len() / self.block
    }

    /// Splits the span into spans of whole blocks that fit in the cache, for elements of `size`
    /// bytes.
    pub fn split(&self, size: usize) -> impl Iterator<Item = Self> {
        let fitting = span_bytes() / (self.block * self.columns.len() * size);
        let unit = if self.columns.len() == 1 { INTERLEAVED_RUNS } else { 1 };
        let rows = (fitting / unit).max(1) * unit * self.block;
        self.rows.clone().step_by(rows).map(move |first| Self {
            rows: first..self.rows.end.min(first + rows),
            continues: self.continues || first > self.rows.start,
            ..self.clone()
        })
    }

    fn layout_in(&self, view: &View) -> Layout {
        let axes = [&self.outer, &self.rows, &self.columns].into_iter().zip(view.strides());
        let offset: isize = axes.clone().map(|(own, stride)| own.start as isize * stride).sum();
        let axes = axes.map(|(own, &stride)| (own.len(), stride));
        Layout::from_axes(axes, view.layout().offset() + offset)
    }

    /// Returns the span's part of `view` from row `first` on, with one run for each outer index.
    fn grid_in(&self, view: &View, first: usize) -> Grid {
        let strides = view.strides();
        let start = Ptr::first(view).step(self.columns.start, strides[2]);
        let whole = Grid { start, row: strides[0], column: strides[1] };
        Grid { start: whole.at(self.outer.start, first), ..whole }
    }
}

impl Scanner<'_> {
    /// Returns the span's ends in the output.
    pub fn ends(&self, span: &Span) -> Grid {
        let grid = span.grid_in(self.out, span.rows.start + span.block - 1);
        let column = self.out.dtype().size() as isize;
        Grid { start: grid.start, row: grid.column * span.block as isize, column }
    }

    /// Computes the span's final values.
    ///
    /// # Safety
    /// The requirements of all three steps apply, with the ends in the output.
    pub unsafe fn complete(&self, span: &Span) {
        let ends = self.ends(span);
        // SAFETY: the requirements are the same.
        unsafe {
            self.scan_blocks(span);
            self.link_blocks(span, ends);
            self.add_carries(span, ends);
        }
    }

    /// The first step: scans each block of the span on its own.
    ///
    /// # Safety
    /// The span must lie inside the output, and no other thread may be writing it.
    pub unsafe fn scan_blocks(&self, span: &Span) {
        let Span { outer, rows, columns, block, .. } = span;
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
        let (blocks, rest) = (rows.len() / block, rows.len() % block);
        // SAFETY: the two calls cover the span's whole blocks and its final partial block, which
        // the caller guarantees.
        unsafe {
            (self.loops.scan_blocks)(&runs(rows.start, blocks * outer.len(), *block));
            if rest > 0 {
                (self.loops.scan_blocks)(&runs(rows.end - rest, outer.len(), rest));
            }
        }
    }

    /// The second step: makes the ends final, by scanning just those rows.
    ///
    /// # Safety
    /// `ends` must have the span's ends, after the previous span's last end if the span `continues`.
    /// No other thread may be using those rows.
    pub unsafe fn link_blocks(&self, span: &Span, ends: Grid) {
        let rows = span.whole_blocks() + usize::from(span.continues);
        if rows > 1 {
            let start = ends.start.offset(if span.continues { -ends.row } else { 0 });
            let ends = Grid { start, row: 0, column: ends.row };
            let runs = ScanRuns { to: ends, from: ends, count: 1, rows, width: span.columns.len() };
            // SAFETY: the caller guarantees these rows.
            unsafe { (self.loops.scan_blocks)(&runs) };
        }
    }

    /// The third step: combines the other rows of each block with the block's carry.
    ///
    /// # Safety
    /// The requirements of [`scan_blocks`](Self::scan_blocks) apply. `ends` must have the rows that
    /// [`link_blocks`](Self::link_blocks) needs, and no other thread may be writing them.
    pub unsafe fn add_carries(&self, span: &Span, ends: Grid) {
        for block in usize::from(!span.continues)..span.rows.len().div_ceil(span.block) {
            let start = span.rows.start + block * span.block;
            let (to, rows) =
                (span.grid_in(self.out, start), (span.block - 1).min(span.rows.end - start));
            let from = Grid { start: ends.at(block, 0).offset(-ends.row), ..to };
            let runs = ScanRuns { to, from, count: 1, rows, width: span.columns.len() };
            // SAFETY: the rows lie inside the span, and the caller guarantees the previous end.
            unsafe { (self.loops.carry)(&runs) };
        }
    }
}
