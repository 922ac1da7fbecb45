//! Shares a transfer among the threads, and chooses its loop order.

use std::ops::Range;

use raddle_core::Result;

use super::row_block::{Pass, RowKernel};
use super::strides::{FAR_BYTES, Locator, Motion, Transfer};
use crate::num_threads;
use crate::runtime::{HeapScratch, LINE, Ptr, memory, pool, processor};
use crate::scatter::by_stripe::{self as buckets, Buckets};
use crate::walk::Axis;

/// Rows located at a time.
const BLOCK: usize = 1024;
/// Rows located at a time when many outer positions reuse their offsets.
const SHARED_BLOCK: usize = 128 << 10;
/// Outer positions from which that reuse pays, and rows below which they make the longer loop.
pub const MANY: usize = 16;

/// A transfer under way. Where a method gives false, an index was out of bounds.
pub struct Job<'a> {
    transfer: &'a Transfer,
    locator: &'a dyn Locator,
    kernel: &'a dyn RowKernel,
}

impl<'a> Job<'a> {
    /// # Safety
    /// As for [`Transfer::run`]. The other methods rely on it.
    #[inline]
    pub unsafe fn run(
        transfer: &'a Transfer,
        locator: &'a dyn Locator,
        kernel: &'a dyn RowKernel,
        motion: Motion,
    ) -> Result<bool> {
        let (job, count) = (Self { transfer, locator, kernel }, locator.count());
        let cost = transfer.row_cost().saturating_mul(transfer.outer.size());
        if transfer.outer.size() >= MANY {
            job.share_outer_positions()
        } else if matches!(motion, Motion::Read | Motion::WriteDistinct) {
            Ok(pool::all_ranges(count, cost, |rows| job.run_rows(rows)))
        } else if job.repays_sorting() && count.saturating_mul(cost) >= pool::PARALLEL_BYTES {
            job.share_target()
        } else {
            Ok(job.run_rows(0..count))
        }
    }

    /// Whether moving a row costs so much more than sorting it that threads should split the target.
    fn repays_sorting(&self) -> bool {
        let transfer = self.transfer;
        let row_bytes = transfer.row_bytes() * transfer.outer.size();
        // Two threads gain nothing on short rows that are cached already, or on AMD's cores, each of
        // which would prefetch most of the other's rows too.
        let gains_little = num_threads() == 2 && (transfer.is_cached() || processor::is_amd());
        let wide = if gains_little { 16 * LINE } else { LINE };
        // Crosswise rows that are close together share all their cache lines.
        let is_wide = row_bytes >= wide && !(transfer.is_crosswise() && transfer.is_cached());
        num_threads() > 1 && (is_wide || transfer.reach.len() > FAR_BYTES)
    }

    fn pass(&self, offsets: Ptr, rows: &Range<usize>) -> Pass {
        let transfer = self.transfer;
        Pass {
            indexed: transfer.indexed,
            offsets,
            rows: rows.len(),
            plain: transfer.plain.step(rows.start, transfer.step),
            step: transfer.step,
            places: None,
            runs: transfer.runs,
            run_len: transfer.run_len,
            prefetches: !transfer.is_cached(),
        }
    }

    /// Moves `rows` at every outer position.
    fn run_rows(&self, rows: Range<usize>) -> bool {
        let mut offsets = HeapScratch::<{ 8 * BLOCK }>::new();
        let mut first = rows.start;
        while first < rows.end {
            let block = first..rows.end.min(first + BLOCK);
            first = block.end;
            let pass = self.pass(offsets.ptr(), &block);
            // SAFETY: rows in range, and room for their offsets.
            if !unsafe { self.locator.locate(block, pass.offsets) } {
                return false;
            }
            self.run_everywhere(&pass);
        }
        true
    }

    fn run_everywhere(&self, pass: &Pass) {
        for position in 0..self.transfer.outer.size() {
            self.run_slabs(&shifted(pass, self.transfer.outer.offsets(position)));
        }
    }

    /// Gives each thread parts of the target, so that repeated rows keep their order.
    fn share_target(&self) -> Result<bool> {
        let (transfer, count) = (self.transfer, self.locator.count());
        let buckets = Buckets::new(count, transfer.reach.len(), transfer.least_stride)?;
        for first in (0..count).step_by(buckets::BLOCK * buckets::BLOCKS) {
            let blocks = (count - first).div_ceil(buckets::BLOCK).min(buckets::BLOCKS);
            let sort = |nth: usize| {
                let start = first + nth * buckets::BLOCK;
                // SAFETY: rows in range, and each block is sorted once.
                unsafe { buckets.sort(nth, self.locator, start..count.min(start + buckets::BLOCK)) }
            };
            if !pool::all_ranges(blocks, LINE * buckets::BLOCK, |mut some| some.all(sort)) {
                return Ok(false);
            }
            pool::run(buckets.count, &|bucket| {
                for nth in 0..blocks {
                    // SAFETY: all of these blocks are sorted.
                    let (offsets, places, rows) = unsafe { buckets.rows(nth, bucket) };
                    self.run_everywhere(&Pass {
                        places: Some(places),
                        prefetches: true,
                        ..self.pass(offsets, &(0..rows))
                    });
                }
            });
        }
        Ok(true)
    }

    /// Locates the rows once, and gives each thread outer positions of its own.
    fn share_outer_positions(&self) -> Result<bool> {
        let (transfer, count) = (self.transfer, self.locator.count());
        let offsets = memory::allocate(8 * count.min(SHARED_BLOCK), false)?;
        for first in (0..count).step_by(SHARED_BLOCK) {
            let block = first..count.min(first + SHARED_BLOCK);
            let pass = self.pass(Ptr::start(&offsets), &block);
            // SAFETY: rows in range, and room for their offsets.
            if !unsafe { self.locator.locate(block, pass.offsets) } {
                return Ok(false);
            }
            pool::for_ranges(transfer.outer.size(), pass.rows * transfer.row_cost(), |positions| {
                for run in transfer.outer.runs(positions) {
                    let along = Axis { len: run.len, ..transfer.outer.fastest() };
                    self.run_outer(&shifted(&pass, run.offsets), along);
                }
            });
        }
        Ok(true)
    }

    /// Repeats a pass along an outer axis.
    fn run_outer(&self, pass: &Pass, along: Axis<2>) {
        let transfer = self.transfer;
        let at = |position: usize| shifted(pass, along.strides.map(|s| s * position as isize));
        if pass.rows < MANY && transfer.runs.len == 1 && transfer.row_bytes() <= LINE {
            const TILE: usize = 128;
            for first in (0..along.len).step_by(TILE) {
                let runs = Axis { len: TILE.min(along.len - first), ..along };
                // SAFETY: located rows, at outer positions in range.
                unsafe { self.kernel.run(&Pass { runs, ..at(first) }) };
            }
            return;
        }
        // The hardware cannot foresee a line that is read in random order. Fetch the next
        // position's lines in step with this one's rows, if most of them will be wanted.
        const SLICE: usize = 128;
        let span = transfer.reach.len() + transfer.row_bytes();
        let fetches_next = transfer.is_cached() && span > 4 * LINE && pass.rows * LINE >= span;
        let slice = if fetches_next { SLICE } else { pass.rows };
        let share = span.div_ceil(pass.rows.div_ceil(slice));
        for position in 0..along.len {
            let (mut part, mut next) =
                (at(position), at(position + 1).indexed.offset(transfer.reach.start));
            for first in (0..pass.rows).step_by(slice) {
                if fetches_next {
                    next.prefetch_range(share);
                    next = next.add(share);
                }
                part.rows = slice.min(pass.rows - first);
                self.run_slabs(&part);
                part.offsets = part.offsets.nth::<isize>(slice);
                part.plain = part.plain.step(slice, part.step);
            }
        }
    }

    /// Runs a pass of located rows over the whole of each row.
    #[inline]
    fn run_slabs(&self, pass: &Pass) {
        let Transfer { slabs, runs, run_len, size, .. } = self.transfer;
        // A few crosswise runs of every row share more cache lines than all runs of one row.
        let tile =
            if self.transfer.is_crosswise() { (LINE / (run_len * size)).max(4) } else { runs.len };
        for slab in 0..slabs.size() {
            let mut first = 0;
            while first < runs.len {
                let mut offsets = slabs.offsets(slab);
                runs.advance(&mut offsets, first);
                let runs = Axis { len: tile.min(runs.len - first), ..*runs };
                // SAFETY: part of each located row.
                unsafe { self.kernel.run(&Pass { runs, ..shifted(pass, offsets) }) };
                first += tile;
            }
        }
    }
}

#[inline(always)]
fn shifted(pass: &Pass, [indexed, plain]: [isize; 2]) -> Pass {
    Pass { indexed: pass.indexed.offset(indexed), plain: pass.plain.offset(plain), ..*pass }
}
