//! The general selection loop: locate a block of rows, then move the block. This file chooses the
//! loop order, and divides the work among threads.

use std::ops::Range;

use raddle_core::Result;

use super::Route;
use super::row_block::{RowBlock, RowKernel, RowLocator};
use super::strides::SelectionStrides;
use crate::copy::copy_walk;
use crate::runtime::{HeapScratch, LINE, Ptr, memory, pool};
use crate::tuning::selection::{LOCATED_ROWS, LONG_AXIS, REUSED_ROWS};
use crate::walk::{Axis, Walk};

/// Runs a kernel on the rows of any selection. A method that moves rows returns false if an index
/// is out of bounds.
pub struct BlockedLoop<'a> {
    strides: &'a SelectionStrides,
    locator: &'a dyn RowLocator,
    kernel: &'a dyn RowKernel,
}

impl<'a> BlockedLoop<'a> {
    /// Makes the loop. If both arrays are transposed, this function turns the columns into an outer
    /// axis of `strides`, so that the loop finishes one column before starting the next.
    ///
    /// # Safety
    /// `locator` must be for the selected axes of `strides`, and `kernel` for the two arrays'
    /// dtypes. The safe methods rely on these conditions.
    #[inline]
    pub unsafe fn new(
        strides: &'a mut SelectionStrides,
        locator: &'a dyn RowLocator,
        kernel: &'a dyn RowKernel,
    ) -> Self {
        if strides.is_transposed()
            && strides.runs.strides[1].unsigned_abs() > strides.row_stride.unsigned_abs()
            && strides.runs.len >= LONG_AXIS
            && locator.count() >= LONG_AXIS
        {
            let columns = std::mem::replace(&mut strides.runs, Axis::UNIT);
            strides.outer.push(columns.len, columns.strides);
        }
        Self { strides, locator, kernel }
    }

    /// Copies the rows of a selection in which no two rows have the same destination, so that
    /// threads may copy them in any order. Every gather and every mask is such a selection.
    ///
    /// # Safety
    /// As for [`new`](Self::new). `kernel` must be a copy: into the indexed array if `WRITES`, and
    /// otherwise out of it.
    #[inline]
    pub unsafe fn copy_in_any_order<const WRITES: bool>(
        mut strides: SelectionStrides,
        locator: &dyn RowLocator,
        kernel: &dyn RowKernel,
    ) -> Result<bool> {
        if Route::HugeRows.is_chosen(strides.has_huge_rows()) {
            // SAFETY: the caller guarantees the locator, and the arrays of a copy have one dtype.
            return Ok(unsafe { Self::copy_huge_rows(&strides, locator, WRITES) });
        }
        // SAFETY: the caller guarantees the locator and the kernel.
        let blocked = unsafe { BlockedLoop::new(&mut strides, locator, kernel) };
        if blocked.strides.outer.size() > 1
            && Route::ByOuterPosition.is_chosen(blocked.has_many_outer_positions())
        {
            blocked.split_by_outer_position()
        } else {
            Route::Blocked.is_chosen(true);
            Ok(pool::all_ranges(locator.count(), blocked.row_cost(), |rows| blocked.run_rows(rows)))
        }
    }

    /// Copies the rows one after another, using all threads for each row. Data goes into the
    /// indexed array if `writes`, and otherwise out of it.
    ///
    /// # Safety
    /// `locator` must be for the selected axes of `strides`, and both arrays must have one dtype.
    pub unsafe fn copy_huge_rows(
        strides: &SelectionStrides,
        locator: &dyn RowLocator,
        writes: bool,
    ) -> bool {
        fn destination_first<T>([indexed, sequential]: [T; 2], writes: bool) -> [T; 2] {
            if writes { [indexed, sequential] } else { [sequential, indexed] }
        }
        let mut walk = Walk::default();
        for axis in strides.outer.axes().iter().chain(strides.slabs.axes()).chain([&strides.runs]) {
            walk.push(axis.len, destination_first(axis.strides, writes));
        }
        walk.push(strides.run_len, [strides.element_size as isize; 2]);
        (0..locator.count()).all(|row| {
            let mut offset = [0_isize];
            // SAFETY: `row` is less than the locator's count, and `offset` has room for one row.
            let in_bounds = unsafe { locator.locate(row..row + 1, Ptr::to_mut(&mut offset)) };
            if in_bounds {
                let indexed = strides.indexed.offset(offset[0]);
                let sequential = strides.sequential.step(row, strides.row_stride);
                let [to, from] = destination_first([indexed, sequential], writes);
                // SAFETY: the row is in bounds, and the walk covers that row at every outer
                // position.
                unsafe { copy_walk(strides.element_size, walk.clone(), to, from) };
            }
            in_bounds
        })
    }

    #[inline]
    pub fn strides(&self) -> &SelectionStrides {
        self.strides
    }

    #[inline]
    pub fn locator(&self) -> &dyn RowLocator {
        self.locator
    }

    /// Estimates the cost of one row over all outer positions, in bytes of memory traffic.
    #[inline]
    pub fn row_cost(&self) -> usize {
        self.strides.row_cost().saturating_mul(self.strides.outer.size())
    }

    /// Returns whether [`split_by_outer_position`](Self::split_by_outer_position) is worthwhile.
    #[inline]
    pub fn has_many_outer_positions(&self) -> bool {
        self.strides.outer.size() >= LONG_AXIS
    }

    /// Moves `rows` at every outer position, in order, on this thread.
    pub fn run_rows(&self, rows: Range<usize>) -> bool {
        assert!(rows.end <= self.locator.count());
        let mut offsets = HeapScratch::<{ 8 * LOCATED_ROWS }>::new();
        let mut first = rows.start;
        while first < rows.end {
            let range = first..rows.end.min(first + LOCATED_ROWS);
            first = range.end;
            let block = self.block(offsets.ptr(), &range);
            // SAFETY: the range ends by the locator's count, and the scratch has room for a block.
            if !unsafe { self.locator.locate(range, block.offsets) } {
                return false;
            }
            self.run_at_every_outer_position(&block);
        }
        true
    }

    /// Moves `count` rows that the caller has already located and reordered, on this thread. Only
    /// the elements `columns` of each run are moved.
    ///
    /// # Safety
    /// The kernel must write. `row_numbers` must hold `count` of the locator's row numbers, as
    /// `usize`, and `offsets` must hold the checked offsets of those rows.
    pub unsafe fn run_reordered(
        &self,
        offsets: Ptr,
        row_numbers: Ptr,
        count: usize,
        columns: Range<usize>,
    ) {
        let SelectionStrides { element_size, sequential_element_size, run_len, .. } = *self.strides;
        assert!(!columns.is_empty() && columns.end <= run_len);
        let skipped =
            [element_size, sequential_element_size].map(|size| (size * columns.start) as isize);
        self.run_at_every_outer_position(&RowBlock {
            row_numbers: Some(row_numbers),
            run_len: columns.len(),
            prefetches: true,
            ..self.block(offsets, &(0..count)).shifted(skipped)
        });
    }

    /// Locates the rows once, and then divides the outer positions among the threads. At each outer
    /// position, the rows are moved in order.
    pub fn split_by_outer_position(&self) -> Result<bool> {
        let (strides, count) = (self.strides, self.locator.count());
        let offsets = memory::allocate(8 * count.min(REUSED_ROWS), false)?;
        for first in (0..count).step_by(REUSED_ROWS) {
            let range = first..count.min(first + REUSED_ROWS);
            let block = self.block(Ptr::start(&offsets), &range);
            // SAFETY: the range ends by the locator's count, and the buffer has room for a block.
            if !unsafe { self.locator.locate(range, block.offsets) } {
                return Ok(false);
            }
            pool::for_ranges(strides.outer.size(), block.rows * strides.row_cost(), |positions| {
                for run in strides.outer.runs(positions) {
                    let axis = Axis { len: run.len, ..strides.outer.fastest() };
                    self.run_along_outer_axis(&block.shifted(run.offsets), axis);
                }
            });
        }
        Ok(true)
    }

    fn block(&self, offsets: Ptr, rows: &Range<usize>) -> RowBlock {
        let strides = self.strides;
        RowBlock {
            indexed: strides.indexed,
            offsets,
            rows: rows.len(),
            sequential: strides.sequential.step(rows.start, strides.row_stride),
            row_stride: strides.row_stride,
            row_numbers: None,
            runs: strides.runs,
            run_len: strides.run_len,
            prefetches: !strides.is_cached(),
        }
    }

    fn run_at_every_outer_position(&self, block: &RowBlock) {
        for position in 0..self.strides.outer.size() {
            self.run_slabs(&block.shifted(self.strides.outer.offsets(position)));
        }
    }

    /// Moves a block at each position along one outer axis.
    fn run_along_outer_axis(&self, block: &RowBlock, axis: Axis<2>) {
        let strides = self.strides;
        let at = |position: usize| block.shifted(axis.strides.map(|s| s * position as isize));
        // With only a few short rows, make the outer axis the inner loop.
        if block.rows < LONG_AXIS && strides.runs.len == 1 && strides.row_bytes() <= LINE {
            const TILE: usize = 128;
            for first in (0..axis.len).step_by(TILE) {
                let runs = Axis { len: TILE.min(axis.len - first), ..axis };
                // SAFETY: the rows are located, and the tile ends within the outer axis.
                unsafe { self.kernel.run(&RowBlock { runs, ..at(first) }) };
            }
            return;
        }
        // The hardware cannot prefetch lines that are read in random order. So if the indices touch
        // most lines, prefetch a part of the next outer position with each batch of rows.
        const BATCH: usize = 128;
        let span = strides.offset_range.len() + strides.row_bytes();
        let prefetches = strides.is_cached() && span > 4 * LINE && block.rows * LINE >= span;
        let batch_rows = if prefetches { BATCH } else { block.rows };
        let bytes_per_batch = span.div_ceil(block.rows.div_ceil(batch_rows));
        for position in 0..axis.len {
            let mut batch = at(position);
            let mut next = at(position + 1).indexed.offset(strides.offset_range.start);
            for first in (0..block.rows).step_by(batch_rows) {
                if prefetches {
                    next.prefetch_range(bytes_per_batch);
                    next = next.add(bytes_per_batch);
                }
                batch.rows = batch_rows.min(block.rows - first);
                self.run_slabs(&batch);
                batch.offsets = batch.offsets.nth::<isize>(batch_rows);
                batch.sequential = batch.sequential.step(batch_rows, batch.row_stride);
            }
        }
    }

    /// Moves every slab of a block's rows, at one outer position.
    #[inline]
    fn run_slabs(&self, block: &RowBlock) {
        let SelectionStrides { slabs, runs, run_len, element_size, .. } = self.strides;
        // In a transposed array, different rows share cache lines. Moving a few runs of every row
        // at a time then reuses more lines than finishing each row in turn.
        let tile = match self.strides.is_transposed() {
            true => (LINE / (run_len * element_size)).max(4),
            false => runs.len,
        };
        for slab in 0..slabs.size() {
            let mut first = 0;
            while first < runs.len {
                let mut offsets = slabs.offsets(slab);
                runs.advance(&mut offsets, first);
                let runs = Axis { len: tile.min(runs.len - first), ..*runs };
                // SAFETY: the rows are located, and the tile's runs lie within one slab of each
                // row.
                unsafe { self.kernel.run(&RowBlock { runs, ..block.shifted(offsets) }) };
                first += tile;
            }
        }
    }
}
