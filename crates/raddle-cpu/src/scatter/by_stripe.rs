//! A parallel scatter of any rows. The target is cut into stripes, which are dealt in turn to one
//! bucket per thread. Each block of rows is partitioned by bucket, and one thread then writes all
//! of a bucket's rows in index order.

use std::ops::Range;

use raddle_core::{Buffer, Result};

use crate::num_threads;
use crate::partition::{partition_block, partition_block_by_filtering};
use crate::runtime::{HeapScratch, LINE, Ptr, memory, pool, processor};
use crate::selection::{BlockedLoop, RowLocator, UNCACHED_BYTES};

const MAX_BUCKETS: usize = 64;
/// With at most this many buckets, one filtering pass per bucket is faster than counting.
const FEW_BUCKETS: usize = 4;
/// The number of rows that are partitioned together.
const BLOCK: usize = 4096;
/// Filtering may write one slot past a block's last row.
const SLOTS: usize = BLOCK + 1;
/// This many blocks are partitioned before their rows are written, which bounds the scratch memory.
const BLOCKS_PER_ROUND: usize = 64;

/// Returns whether writing a row costs so much more than partitioning it that threads should divide
/// the target.
#[inline]
pub fn is_worthwhile(blocked: &BlockedLoop<'_>) -> bool {
    let strides = blocked.strides();
    let row_bytes = strides.row_bytes() * strides.outer.size();
    // Two threads gain nothing on short rows that are already cached. They also gain nothing on
    // AMD's cores, where the hardware prefetcher of each core would load most of the other core's
    // rows.
    let gains_little = num_threads() == 2 && (strides.is_cached() || processor::is_amd());
    let least_bytes = if gains_little { 16 * LINE } else { LINE };
    // The rows of a small transposed array share all their cache lines.
    let is_wide = row_bytes >= least_bytes && !(strides.is_transposed() && strides.is_cached());
    num_threads() > 1
        && (is_wide || strides.offset_range.len() > UNCACHED_BYTES)
        && blocked.locator().count().saturating_mul(blocked.row_cost()) >= pool::PARALLEL_BYTES
}

/// Runs the scatter on all threads. Returns false if an index is out of bounds.
///
/// # Safety
/// The loop's kernel must write to the indexed array.
pub unsafe fn run(blocked: &BlockedLoop<'_>) -> Result<bool> {
    let (strides, locator) = (blocked.strides(), blocked.locator());
    let count = locator.count();
    let buckets = StripeBuckets::new(count, strides.offset_range.len(), strides.least_stride)?;
    for first in (0..count).step_by(BLOCK * BLOCKS_PER_ROUND) {
        let blocks = (count - first).div_ceil(BLOCK).min(BLOCKS_PER_ROUND);
        let partition = |nth: usize| {
            let start = first + nth * BLOCK;
            // SAFETY: the rows end by the locator's count, and only one task gets each block.
            unsafe { buckets.partition(nth, locator, start..count.min(start + BLOCK)) }
        };
        if !pool::all_ranges(blocks, LINE * BLOCK, |mut range| range.all(partition)) {
            return Ok(false);
        }
        pool::run(buckets.count, &|bucket| {
            for nth in 0..blocks {
                // SAFETY: every block of this round has been partitioned, with its indices in
                // bounds.
                unsafe {
                    let (offsets, row_numbers, rows) = buckets.rows(nth, bucket);
                    blocked.run_reordered(offsets, row_numbers, rows);
                }
            }
        });
    }
    Ok(true)
}

/// The partitioned blocks of one round.
struct StripeBuckets {
    /// A stripe has `1 << shift` bytes. Each bucket gets many stripes from all over the target, so
    /// that clustered indices are divided evenly too.
    shift: u32,
    /// There is about one bucket per thread. More buckets would make each thread's reads of the
    /// values sparser, and so touch more pages.
    count: usize,
    storage: Buffer,
}

/// The offsets and row numbers of one block, ordered by bucket, and the slot where each bucket
/// starts.
#[repr(C)]
struct PartitionedBlock {
    offsets: [isize; SLOTS],
    row_numbers: [usize; SLOTS],
    starts: [usize; MAX_BUCKETS + 1],
}

impl StripeBuckets {
    /// Allocates buckets for `rows` rows. The rows' offsets in the target cover a range of `span`
    /// bytes, and distinct offsets are at least `stride` bytes apart.
    fn new(rows: usize, span: usize, stride: usize) -> Result<Self> {
        let count = num_threads().next_power_of_two().min(MAX_BUCKETS);
        // A stripe of 64 KiB covers all sets of an L2 cache.
        let stripe = (span / count / 8).clamp(256, 64 << 10).max(stride.min(span));
        let blocks = rows.div_ceil(BLOCK).min(BLOCKS_PER_ROUND);
        let storage = memory::allocate(blocks * size_of::<PartitionedBlock>(), false)?;
        Ok(Self { shift: stripe.ilog2(), count, storage })
    }

    fn block(&self, nth: usize) -> Ptr {
        assert!((nth + 1) * size_of::<PartitionedBlock>() <= self.storage.byte_len());
        Ptr::start(&self.storage).nth::<PartitionedBlock>(nth)
    }

    /// Locates `rows`, and partitions them into the `nth` block. Returns false if an index is out
    /// of bounds.
    ///
    /// # Safety
    /// `rows` must end by the locator's count, and no other thread may be using the `nth` block.
    unsafe fn partition(&self, nth: usize, locator: &dyn RowLocator, rows: Range<usize>) -> bool {
        let (first, len) = (rows.start, rows.len());
        assert!(len <= BLOCK);
        let mut scratch = HeapScratch::<{ (8 + 2) * BLOCK }>::new();
        let (offsets, ranks) = (scratch.ptr(), scratch.ptr().nth::<isize>(BLOCK));
        // SAFETY: the caller guarantees the rows, and the scratch has room for a block's offsets.
        if !unsafe { locator.locate(rows, offsets) } {
            return false;
        }
        // SAFETY: `locate` has written `len` offsets. The caller guarantees that only this thread
        // uses the block, and memory from `allocate` counts as initialized.
        let (offsets, block) = unsafe {
            let offsets = std::slice::from_raw_parts(offsets.span::<isize>(len), len);
            (offsets, &mut *self.block(nth).span::<PartitionedBlock>(1))
        };
        // The remainder changes nothing, but lets the compiler drop the histogram's bounds checks.
        let (shift, mask) = (self.shift, (self.count - 1) % MAX_BUCKETS);
        let bucket_of = |row: usize| (offsets[row] >> shift) as usize & mask;
        let place = |slot: usize, row: usize| {
            (block.offsets[slot], block.row_numbers[slot]) = (offsets[row], first + row);
        };
        if self.count <= FEW_BUCKETS {
            partition_block_by_filtering(len, &mut block.starts[..=self.count], bucket_of, place);
        } else {
            // SAFETY: after the offsets, the scratch has room for a `u16` per row.
            block.starts = unsafe { partition_block(len, ranks, bucket_of, |_| {}, place) };
        }
        true
    }

    /// Returns the offsets, the row numbers and the number of the rows in one bucket of a block.
    ///
    /// # Safety
    /// The `nth` block must have been partitioned, and no thread may be writing it.
    unsafe fn rows(&self, nth: usize, bucket: usize) -> (Ptr, Ptr, usize) {
        let block = self.block(nth);
        // SAFETY: the caller guarantees that the block is complete and is not changing.
        let starts = unsafe { &(*block.span::<PartitionedBlock>(1)).starts };
        let first = starts[bucket];
        (block.nth::<isize>(first), block.nth::<usize>(SLOTS + first), starts[bucket + 1] - first)
    }
}
