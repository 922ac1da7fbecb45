//! Sorts located rows by the part of the target they fall in. Each part can then be written by one
//! thread, in index order.

use std::ops::Range;

use raddle_core::{Buffer, Result};

use crate::runtime::{HeapScratch, Ptr, memory};
use crate::selection::strides::Locator;

const MOST_BUCKETS: usize = 64;
/// Rows sorted together.
pub const BLOCK: usize = 4096;
/// A filter writes one slot past the rows that it keeps.
const SLOTS: usize = BLOCK + 1;
/// Up to this many buckets, filtering for each beats counting, whose updates wait for one another.
const FEW_BUCKETS: usize = 4;
/// Blocks sorted before any is written.
pub const BLOCKS: usize = 64;

/// The sorted rows of up to [`BLOCKS`] blocks.
pub struct Buckets {
    /// Buckets take stripes of `1 << shift` bytes in turn, so that clustered indices are shared too.
    shift: u32,
    /// One for each thread. More would scatter the reads of the values over more pages.
    pub count: usize,
    storage: Buffer,
}

/// One block: offsets and row numbers in bucket order, and where each bucket starts among them.
#[repr(C)]
struct Sorted {
    offsets: [isize; SLOTS],
    places: [usize; SLOTS],
    starts: [usize; MOST_BUCKETS + 1],
}

impl Buckets {
    /// For `rows` rows whose offsets span `reach` bytes and differ by at least `stride`.
    pub fn new(rows: usize, reach: usize, stride: usize) -> Result<Self> {
        // A stripe of 64 KiB spreads over all sets of a second-level cache.
        let count = crate::num_threads().next_power_of_two().min(MOST_BUCKETS);
        let stripe = (reach / count / 8).clamp(256, 64 << 10).max(stride.min(reach));
        let blocks = rows.div_ceil(BLOCK).min(BLOCKS);
        Ok(Self {
            shift: stripe.ilog2(),
            count,
            storage: memory::allocate(blocks * size_of::<Sorted>(), false)?,
        })
    }

    fn block(&self, nth: usize) -> *mut Sorted {
        assert!((nth + 1) * size_of::<Sorted>() <= self.storage.byte_len());
        Ptr::start(&self.storage).nth::<Sorted>(nth).raw()
    }

    /// Locates and sorts `rows` into the `nth` block. False means an index was out of bounds.
    ///
    /// # Safety
    /// The rows must be the locator's, and no other thread may be using this block.
    pub unsafe fn sort(&self, nth: usize, locator: &dyn Locator, rows: Range<usize>) -> bool {
        assert!(rows.len() <= BLOCK);
        let mut located = HeapScratch::<{ 8 * BLOCK }>::new();
        // SAFETY: the caller's rows, which fit the scratch.
        if !unsafe { locator.locate(rows.clone(), located.ptr()) } {
            return false;
        }
        // SAFETY: just written.
        let offsets = unsafe {
            std::slice::from_raw_parts(located.ptr().span::<isize>(rows.len()), rows.len())
        };
        let (shift, mask) = (self.shift, (self.count - 1) % MOST_BUCKETS);
        let bucket_of = move |offset: isize| (offset >> shift) as usize & mask;
        let block = self.block(nth);
        if self.count <= FEW_BUCKETS {
            let mut slot = 0;
            // SAFETY: the block is ours, and each row is kept once, so `slot` is at most `BLOCK`.
            unsafe {
                for bucket in 0..self.count {
                    (*block).starts[bucket] = slot;
                    for (&offset, place) in offsets.iter().zip(rows.clone()) {
                        ((*block).offsets[slot], (*block).places[slot]) = (offset, place);
                        slot += usize::from(bucket_of(offset) == bucket);
                    }
                }
                (*block).starts[self.count] = slot;
            }
            return true;
        }
        let mut next = [0; MOST_BUCKETS + 1];
        offsets.iter().for_each(|&offset| next[bucket_of(offset) + 1] += 1);
        (1..=self.count).for_each(|bucket| next[bucket] += next[bucket - 1]);
        // SAFETY: the block is ours, and the counts make each slot below the number of rows.
        unsafe {
            (*block).starts = next;
            for (&offset, place) in offsets.iter().zip(rows) {
                let slot = &mut next[bucket_of(offset)];
                ((*block).offsets[*slot], (*block).places[*slot]) = (offset, place);
                *slot += 1;
            }
        }
        true
    }

    /// The offsets and row numbers of one bucket of the `nth` block, and how many there are.
    ///
    /// # Safety
    /// The block must have been sorted, and not be written meanwhile.
    pub unsafe fn rows(&self, nth: usize, bucket: usize) -> (Ptr, Ptr, usize) {
        let block = Ptr::start(&self.storage).nth::<Sorted>(nth);
        // SAFETY: the caller vouches for the block.
        let starts = unsafe { &(*self.block(nth)).starts };
        let first = starts[bucket];
        (block.nth::<isize>(first), block.nth::<usize>(SLOTS + first), starts[bucket + 1] - first)
    }
}
