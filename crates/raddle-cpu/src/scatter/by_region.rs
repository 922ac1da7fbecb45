//! A scatter of many short rows to random positions in a large target. The writes are first
//! partitioned by the region of the target that they fall in. Each region then stays in one core's
//! cache while that core applies the region's writes in index order.
//!
//! Gathers gain nothing from this method, because their results would have to be put back in order.

use std::ops::Range;

use raddle_core::{Buffer, IndexPlan, MapOp, View};

use super::kernel::ScatterKernel;
use crate::element::dispatch::with_word;
use crate::num_threads;
use crate::partition::{PREFETCH_INTERVAL, partition_block};
use crate::runtime::{HeapScratch, LINE, Ptr, memory, pool};
use crate::selection::{CACHED_BYTES, FusedLoop, IndexLocator, IndexedAxis, RowLocator, ShortRows};

/// The number of rows that are partitioned together.
const BLOCK: usize = 16 << 10;
const MAX_REGIONS: usize = 256;
const MIN_REGION_BYTES: usize = 256 << 10;
/// A smaller target stays in the shared cache without partitioning.
const MIN_TARGET_BYTES: usize = 12 << 20;
/// The same limit for a copy on one thread. Such a copy never reads the target, so its cache misses
/// overlap well.
const MIN_TARGET_BYTES_FOR_SERIAL_COPY: usize = 64 << 20;
const MAX_SCRATCH_BYTES: usize = 1 << 30;
/// The size of a block's table of region starts.
const STARTS_BYTES: usize = (4 * (MAX_REGIONS + 1)).next_multiple_of(LINE);

/// A scatter that partitions its writes by region.
pub struct RegionScatter {
    locator: IndexLocator,
    rows: ShortRows,
    /// The lowest address in the target.
    start: Ptr,
    /// The offset from `start` of the target's first element. Negative strides make it positive.
    origin: usize,
    /// The number of bytes that the target spans.
    span: usize,
    /// A region has `1 << shift` bytes.
    shift: u32,
    /// The size of one [`RegionWrites`] in `storage`.
    block_bytes: usize,
    storage: Buffer,
}

/// The writes of one block, ordered by region.
struct RegionWrites {
    /// The `u32` slot at which each region's writes start, followed by the number of writes.
    starts: Ptr,
    /// The `u32` byte offset of each write from the start of its region.
    offsets: Ptr,
    values: Ptr,
}

impl RegionScatter {
    /// Returns `None` if partitioning would not pay off, or if there is no memory for it.
    #[inline(always)]
    pub fn new(plan: &IndexPlan<'_>, values: &View, combine: Option<MapOp>) -> Option<Self> {
        // Only this test is inlined, so that small scatters pay almost nothing.
        (plan.base().buffer().byte_len() >= MIN_TARGET_BYTES)
            .then(|| Self::for_large_target(plan, values, combine))?
    }

    fn for_large_target(
        plan: &IndexPlan<'_>,
        values: &View,
        combine: Option<MapOp>,
    ) -> Option<Self> {
        let (rows, target) = (ShortRows::new(plan, values, combine)?, plan.base());
        let is_serial_copy = combine.is_none() && num_threads() == 1;
        let least =
            if is_serial_copy { MIN_TARGET_BYTES_FOR_SERIAL_COPY } else { MIN_TARGET_BYTES };
        let addresses = target.addresses();
        let (span, block_bytes) = (addresses.len(), STARTS_BYTES + BLOCK * (4 + rows.row_stride));
        let scratch_bytes = rows.count.div_ceil(BLOCK).saturating_mul(block_bytes);
        let is_eligible = span >= least
            && rows.count >= span / LINE / 2
            && matches!(rows.row_stride, 0 | 1 | 2 | 4 | 8 | 16)
            && scratch_bytes <= MAX_SCRATCH_BYTES;
        let locator = is_eligible.then(|| IndexLocator::new(plan)).filter(looks_random)?;
        let origin = target.address() - addresses.start;
        Some(Self {
            locator,
            rows,
            start: Ptr::first(target).offset(-(origin as isize)),
            origin,
            span,
            shift: MIN_REGION_BYTES.max(span.div_ceil(MAX_REGIONS)).next_power_of_two().ilog2(),
            block_bytes,
            storage: memory::allocate(scratch_bytes, false).ok()?,
        })
    }

    /// Runs the scatter on all threads. Returns false, having written nothing, if an index is out
    /// of bounds.
    ///
    /// # Safety
    /// `kernel` must be for the dtypes of the target and the values.
    pub unsafe fn run(&self, kernel: &dyn ScatterKernel) -> bool {
        let blocks = self.rows.count.div_ceil(BLOCK);
        if !pool::all_ranges(blocks, 32 * BLOCK, |range| self.partition_blocks(range)) {
            return false;
        }
        pool::run(self.span.div_ceil(1 << self.shift), &|region| {
            let loop_of = |block| self.fused_loop(block, region);
            let FusedLoop { indexed, axes: [IndexedAxis { len, .. }], .. } = loop_of(0);
            if len <= CACHED_BYTES {
                indexed.prefetch_range(len);
            }
            for block in 0..blocks {
                loop_of((block + 2).min(blocks - 1)).prefetch_start();
                // SAFETY: the caller guarantees the dtypes, and each offset is that of a checked
                // row.
                unsafe { kernel.run_fused(&loop_of(block)) };
            }
        });
        true
    }

    fn writes_of(&self, block: usize) -> RegionWrites {
        let starts = Ptr::start(&self.storage).add(block * self.block_bytes);
        let offsets = starts.add(STARTS_BYTES);
        RegionWrites { starts, offsets, values: offsets.nth::<u32>(BLOCK) }
    }

    fn rows_of(&self, block: usize) -> Range<usize> {
        block * BLOCK..self.rows.count.min((block + 1) * BLOCK)
    }

    /// Locates and partitions the rows of `blocks`. Returns false if an index is out of bounds.
    fn partition_blocks(&self, mut blocks: Range<usize>) -> bool {
        let mut scratch = HeapScratch::<{ (8 + 2) * BLOCK }>::new();
        blocks.all(|block| {
            let located = scratch.ptr();
            // SAFETY: the scratch has room for an `isize` and a `u16` per row, and `T` has the size
            // of a row of the values.
            unsafe {
                let in_bounds = self.locator.locate(self.rows_of(block), located);
                match self.rows.row_stride {
                    _ if !in_bounds => {}
                    // A broadcast value needs no copying.
                    0 => self.partition::<()>(block, located),
                    size => with_word!(size, T => self.partition::<T>(block, located)),
                }
                in_bounds
            }
        })
    }

    /// Fills in the [`RegionWrites`] of one block.
    ///
    /// # Safety
    /// `located` must hold the offsets of the block's rows. After [`BLOCK`] offsets it must have
    /// room for a `u16` per row. Each row of the values must have the size of `T`.
    unsafe fn partition<T: Copy>(&self, block: usize, located: Ptr) {
        let RegionWrites { starts, offsets, values } = self.writes_of(block);
        let (rows, origin, shift) = (self.rows_of(block), self.origin, self.shift);
        let (source, ranks) =
            (self.rows.sequential.nth::<T>(rows.start), located.nth::<isize>(BLOCK));
        // SAFETY: `partition_block` passes only row numbers within the block.
        let byte_of = |row: usize| origin.wrapping_add(unsafe { located.read(row) });
        // The remainder changes nothing, but lets the compiler drop the histogram's bounds checks.
        let region_of = |row: usize| (byte_of(row) >> shift) % MAX_REGIONS;
        // The hardware prefetcher cannot follow stores to so many regions at once, so the counting
        // pass prefetches everything that the placing pass will touch.
        let prefetch = |first: usize| {
            offsets.nth::<u32>(first).prefetch();
            for array in [values, source] {
                array.nth::<T>(first).prefetch_lines(PREFETCH_INTERVAL * size_of::<T>());
            }
        };
        // SAFETY: both `slot` and `row` are less than the block's number of rows.
        let place = |slot: usize, row: usize| unsafe {
            offsets.set(slot, (byte_of(row) & ((1 << shift) - 1)) as u32);
            values.set::<T>(slot, source.read(row));
        };
        // SAFETY: the caller guarantees the room for ranks, and `starts` has `STARTS_BYTES` bytes.
        unsafe {
            let slots: [usize; MAX_REGIONS + 1] =
                partition_block(rows.len(), ranks, region_of, prefetch, place);
            starts.set(0, slots.map(|slot| slot as u32));
        }
    }

    /// Returns the loop that applies a partitioned block's writes to one region. The loop treats
    /// the region as an array of bytes, and the offsets as `int32` indices into that array.
    #[inline]
    fn fused_loop(&self, block: usize, region: usize) -> FusedLoop {
        let (RegionWrites { starts, offsets, values }, rows) = (self.writes_of(block), self.rows);
        // SAFETY: the table has an entry for each region, and one more after the last region.
        let [start, end] =
            unsafe { starts.nth::<u32>(region).read::<[u32; 2]>(0) }.map(|slot| slot as usize);
        let sequential = match rows.row_stride {
            0 => rows.sequential,
            size => values.add(start * size),
        };
        let len = (self.span - (region << self.shift)).min(1 << self.shift);
        FusedLoop {
            indexed: self.start.add(region << self.shift),
            axes: [IndexedAxis { len, stride: 1, indices: offsets.nth::<u32>(start) }],
            index_size: 4,
            rows: ShortRows { count: end - start, sequential, ..rows },
        }
    }
}

/// Samples pairs of consecutive indices. Returns whether most pairs address rows that are far
/// apart, and no row occurs twice in the sample.
fn looks_random(locator: &IndexLocator) -> bool {
    const SAMPLES: usize = 32;
    let mut pairs = [[0_isize; 2]; SAMPLES];
    let in_bounds = pairs.iter_mut().enumerate().all(|(nth, pair)| {
        let first = (locator.count() - 2) / SAMPLES * nth;
        // SAFETY: `first + 2` is at most the locator's count, and `pair` has room for two offsets.
        unsafe { locator.locate(first..first + 2, Ptr::to_mut(pair)) }
    });
    let far_apart = pairs.iter().filter(|[a, b]| a.abs_diff(*b) > CACHED_BYTES).count();
    pairs.as_flattened_mut().sort_unstable();
    in_bounds && far_apart > SAMPLES / 2 && pairs.as_flattened().is_sorted_by(|a, b| a < b)
}
