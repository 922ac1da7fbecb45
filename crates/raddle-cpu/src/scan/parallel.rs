//! Divides long scans among threads, in one pass over memory.
//!
//! A scan that is too long for one task advances in *rounds*. In a round, each task adds the carries
//! to its span of the previous round, which is still in its core's cache, and scans the blocks of a
//! new span. Between rounds, the caller finds the new carries, which takes one addition for each
//! block. It works on a contiguous copy of the spans' ends, so that it has few cache misses.

use std::ops::Range;

use raddle_core::Result;

use super::span::{Scanner, Span};
use crate::copy::{Grid, copy_grid};
use crate::num_threads;
use crate::runtime::interrupt::checkpoint;
use crate::runtime::pool;
use crate::runtime::scratch::ThreadScratch;
use crate::tuning::scan::{
    MIN_INTEGER_BLOCK, PANEL_BYTES, SCANS_PER_THREAD, round_bytes, span_bytes,
};

/// The division of a row into ranges of columns, which are scanned independently.
#[derive(Clone, Copy)]
pub struct Panels {
    pub count: usize,
    width: usize,
}

impl Panels {
    /// Divides the rows of `scans` scans, which have `width` elements of `size` bytes.
    pub fn new(scans: usize, width: usize, size: usize) -> Self {
        let bytes =
            (scans * width * size / num_threads()).clamp(PANEL_BYTES.start, PANEL_BYTES.end);
        Self { count: (width * size / bytes).max(1), width }
    }

    pub fn columns(self, panel: usize) -> Range<usize> {
        panel * self.width / self.count..(panel + 1) * self.width / self.count
    }

    pub fn widest(self) -> usize {
        self.width.div_ceil(self.count)
    }

    /// The number of rows in a block of integers, whose results do not depend on the block.
    pub fn integer_block(self, size: usize) -> usize {
        (span_bytes() / (self.widest() * size)).max(MIN_INTEGER_BLOCK)
    }
}

impl Scanner<'_> {
    /// Computes whole scans, each of one outer index, on all threads.
    ///
    /// # Safety
    /// The scans must lie inside the output and not overlap, and none may continue another.
    pub unsafe fn run(&self, scans: Vec<Span>) -> Result<()> {
        let (size, total) = (self.out.dtype().size(), scans.iter().map(Span::size).sum::<usize>());
        let threads = if 4 * total * size < pool::PARALLEL_BYTES { 1 } else { num_threads() };
        let (short, long): (Vec<_>, Vec<_>) = scans
            .into_iter()
            .partition(|scan| threads == 1 || scan.size() * SCANS_PER_THREAD * threads <= total);

        let complete = |nth: usize| {
            for span in short[nth].split(size) {
                if span.continues {
                    checkpoint();
                }
                // SAFETY: only this task has the scan, and it completes the spans in order.
                unsafe { self.complete(&span) };
            }
        };
        if threads == 1 && total * size < pool::PARALLEL_BYTES {
            (0..short.len()).for_each(complete);
        } else {
            pool::run(short.len(), &complete);
        }

        if long.is_empty() {
            return Ok(());
        }
        let spans: Vec<_> = long.iter().flat_map(|scan| scan.split(size)).collect();
        let bytes = long.iter().map(Span::size).sum::<usize>() * size;
        let rounds = bytes.div_ceil(threads * round_bytes());
        // SAFETY: the spans of each scan are in order, and do not overlap.
        unsafe { self.in_rounds(&spans, spans.len().div_ceil(rounds).next_multiple_of(threads)) }
    }

    /// # Safety
    /// The spans must lie inside the output and not overlap. A span that continues a scan must
    /// follow the span before it in that scan.
    unsafe fn in_rounds(&self, spans: &[Span], per_round: usize) -> Result<()> {
        let (size, mut bytes) = (self.out.dtype().size(), 0);
        let offset_of = |span: &Span| {
            let offset = bytes;
            bytes += span.whole_blocks() * span.columns.len() * size;
            offset
        };
        let offsets: Vec<_> = spans.iter().map(offset_of).collect();
        let scratch = ThreadScratch::new(bytes)?;
        let start = scratch.ptr();
        let copied_ends =
            |nth: usize| Grid::packed(start.add(offsets[nth]), spans[nth].columns.len(), size);
        let copy_ends = |span: &Span, to: Grid, from: Grid| {
            if span.whole_blocks() > 0 {
                // SAFETY: both grids have the span's ends, which only one task writes.
                unsafe { copy_grid(size, to, from, span.whole_blocks(), span.columns.len()) };
            }
        };

        let mut previous = 0..0;
        while previous.start < spans.len() {
            let current = previous.end..spans.len().min(previous.end + per_round);
            // SAFETY: each span belongs to one task. A task also reads the copy of the end before
            // its previous span, which no task of this round writes.
            pool::run(previous.len().max(current.len()), &|task| unsafe {
                if let Some(nth) = previous.clone().nth(task) {
                    self.add_carries(&spans[nth], copied_ends(nth));
                    copy_ends(&spans[nth], self.ends(&spans[nth]), copied_ends(nth));
                }
                if let Some(nth) = current.clone().nth(task) {
                    self.scan_blocks(&spans[nth]);
                    copy_ends(&spans[nth], copied_ends(nth), self.ends(&spans[nth]));
                }
            });
            checkpoint();
            for nth in current.clone() {
                // SAFETY: no task is running, and the copies are in the order of the spans.
                unsafe { self.link_blocks(&spans[nth], copied_ends(nth)) };
            }
            previous = current;
        }
        Ok(())
    }
}
