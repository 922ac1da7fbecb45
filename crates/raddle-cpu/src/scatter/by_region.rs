//! Many random writes into a large array. They are first sorted, stably, by the region that they
//! fall in. A region then stays in one core's cache while it takes its writes, in index order.
//!
//! Reads gain nothing from this, as they must also be put back in order.

use std::ops::Range;

use raddle_core::{Buffer, IndexPlan, View};

use crate::element::dispatch::with_word;
use crate::runtime::{HeapScratch, LINE, Ptr, memory, pool};
use crate::selection::fused::{Direct, Pick, ShortRows};
use crate::selection::indices::Indices;
use crate::selection::row_block::WriteKernel;
use crate::selection::strides::{CACHED_BYTES, Locator, Motion};

/// Rows sorted together.
const CHUNK: usize = 16 << 10;
const REGIONS: usize = 256;
const REGION_BYTES: usize = 256 << 10;
/// A smaller array stays in the shared cache by itself.
const LEAST_REACH: usize = 12 << 20;
/// A lone thread overlaps its misses well enough, unless it must read what it replaces.
const LEAST_REACH_ALONE: usize = 64 << 20;
const MOST_SCRATCH: usize = 1 << 30;
const STARTS_BYTES: usize = (4 * (REGIONS + 1)).next_multiple_of(LINE);

/// For each chunk: where each region's writes start, their places in their regions, and their values.
pub struct Partition {
    indices: Indices,
    rows: ShortRows,

    /// The lowest byte of the array, the distance to its first element, and the bytes that it spans.
    start: Ptr,
    origin: usize,
    reach: usize,
    /// A region has `1 << shift` bytes.
    shift: u32,
    chunk_bytes: usize,
    storage: Buffer,
}

impl Partition {
    /// `None` if sorting would not repay itself, or there is no room for it.
    #[inline(always)]
    pub fn new(plan: &IndexPlan<'_>, plain: &View, motion: Motion) -> Option<Self> {
        (plan.base().buffer().byte_len() >= LEAST_REACH)
            .then(|| Self::weigh(plan, plain, motion))?
    }

    fn weigh(plan: &IndexPlan<'_>, plain: &View, motion: Motion) -> Option<Self> {
        let (rows, base) = (ShortRows::new(plan, plain, motion)?, plan.base());
        let is_alone = motion == Motion::Write && crate::num_threads() == 1;
        let least = if is_alone { LEAST_REACH_ALONE } else { LEAST_REACH };
        let (addresses, chunk_bytes) = (base.addresses(), STARTS_BYTES + CHUNK * (4 + rows.step));
        let reach = addresses.len();
        let bytes = rows.count.div_ceil(CHUNK).saturating_mul(chunk_bytes);
        let suits = reach >= least
            && rows.count >= reach / LINE / 2
            && matches!(rows.step, 0 | 1 | 2 | 4 | 8 | 16)
            && bytes <= MOST_SCRATCH;
        let indices = suits.then(|| Indices::new(plan)).filter(is_scattered)?;
        let origin = base.address() - addresses.start;
        Some(Self {
            indices,
            rows,
            start: Ptr::first(base).offset(-(origin as isize)),
            origin,
            reach,
            shift: REGION_BYTES.max(reach.div_ceil(REGIONS)).next_power_of_two().ilog2(),
            chunk_bytes,
            storage: memory::allocate(bytes, false).ok()?,
        })
    }

    fn chunk(&self, nth: usize) -> [Ptr; 3] {
        let starts = Ptr::start(&self.storage).add(nth * self.chunk_bytes);
        [starts, starts.add(STARTS_BYTES), starts.add(STARTS_BYTES + 4 * CHUNK)]
    }

    fn rows_of(&self, chunk: usize) -> Range<usize> {
        chunk * CHUNK..self.rows.count.min((chunk + 1) * CHUNK)
    }

    /// False means an index was out of bounds, and nothing has been written.
    ///
    /// # Safety
    /// The kernel must write, and be for the dtypes of the two arrays.
    pub unsafe fn run(&self, kernel: &dyn WriteKernel) -> bool {
        let chunks = self.rows.count.div_ceil(CHUNK);
        if !pool::all_ranges(chunks, 32 * CHUNK, |some| self.sort_chunks(some)) {
            return false;
        }
        pool::run(self.reach.div_ceil(1 << self.shift), &|region| {
            let part = |nth| self.part(nth, region);
            let Direct { indexed, picks: [Pick { len, .. }], .. } = part(0);
            if len <= CACHED_BYTES {
                indexed.prefetch_range(len);
            }
            for nth in 0..chunks {
                part((nth + 2).min(chunks - 1)).prefetch_streams();
                // SAFETY: the caller's kernel. Only this task has the rows of this region.
                unsafe { kernel.run_direct(&part(nth)) };
            }
        });
        true
    }

    fn sort_chunks(&self, mut chunks: Range<usize>) -> bool {
        let mut scratch = HeapScratch::<{ 10 * CHUNK }>::new();
        chunks.all(|nth| {
            let offsets = scratch.ptr();
            // SAFETY: the scratch has room for a chunk, and only this task has this one.
            unsafe {
                let is_inside = self.indices.locate(self.rows_of(nth), offsets);
                match self.rows.step {
                    _ if !is_inside => {}
                    0 => self.sort::<()>(nth, offsets),
                    size => with_word!(size, T => self.sort::<T>(nth, offsets)),
                }
                is_inside
            }
        })
    }

    /// # Safety
    /// `offsets` must hold the chunk's, then room for a `u16` each. The values must be `T`s.
    unsafe fn sort<T: Copy>(&self, nth: usize, offsets: Ptr) {
        let ([starts, places, values], rows) = (self.chunk(nth), self.rows_of(nth));
        let (from, count) = (self.rows.plain.nth::<T>(rows.start), rows.len());
        let (origin, shift, slots) = (self.origin, self.shift, offsets.nth::<isize>(CHUNK));
        // SAFETY: it is called with the chunk's rows only.
        let byte_of = |row: usize| origin.wrapping_add(unsafe { offsets.read(row) });
        let region_of = |row: usize| (byte_of(row) >> shift) % REGIONS;

        let mut counts = [0_u32; REGIONS + 1];
        for first in (0..count).step_by(16) {
            // The hardware cannot foresee stores that go to so many places at once.
            places.nth::<u32>(first).prefetch();
            for side in [values, from] {
                (0..size_of::<T>().div_ceil(4))
                    .for_each(|line| side.nth::<T>(first).add(line * LINE).prefetch());
            }
            for row in first..count.min(first + 16) {
                let count = &mut counts[region_of(row) + 1];
                // SAFETY: the caller's room.
                unsafe { slots.set(row, *count as u16) };
                *count += 1;
            }
        }
        (1..=REGIONS).for_each(|region| counts[region] += counts[region - 1]);

        // SAFETY: the counts keep each slot below the number of rows, which fit the chunk.
        unsafe {
            starts.set(0, counts);
            let slot_of =
                |row| counts[region_of(row)] as usize + usize::from(slots.read::<u16>(row));
            let store = |slot: usize, row: usize| {
                places.set(slot, (byte_of(row) & ((1 << shift) - 1)) as u32);
                values.set::<T>(slot, from.read(row));
            };
            let whole = count & !3;
            for first in (0..whole).step_by(4) {
                let four = [0, 1, 2, 3].map(|nth| slot_of(first + nth));
                (first..).zip(four).for_each(|(row, slot)| store(slot, row));
            }
            (whole..count).for_each(|row| store(slot_of(row), row));
        }
    }

    /// The writes of one sorted chunk to one region.
    #[inline]
    fn part(&self, nth: usize, region: usize) -> Direct {
        let ([starts, places, values], rows) = (self.chunk(nth), self.rows);
        // SAFETY: a sorted chunk lists where each region starts and ends.
        let [start, end] =
            unsafe { starts.nth::<u32>(region).read::<[u32; 2]>(0) }.map(|at| at as usize);
        let plain = if rows.step == 0 { rows.plain } else { values.add(start * rows.step) };
        let len = (self.reach - (region << self.shift)).min(1 << self.shift);
        Direct {
            indexed: self.start.add(region << self.shift),
            picks: [Pick { len, stride: 1, positions: places.nth::<u32>(start) }],
            position_size: 4,
            rows: ShortRows { count: end - start, plain, ..rows },
        }
    }
}

/// Whether a sample of the rows mostly jumps far, and never to the same place twice.
fn is_scattered(indices: &Indices) -> bool {
    const SAMPLES: usize = 32;
    let mut pairs = [[0_isize; 2]; SAMPLES];
    let are_inside = pairs.iter_mut().enumerate().all(|(nth, pair)| {
        let first = (indices.count() - 2) / SAMPLES * nth;
        // SAFETY: two of the many rows, and room for their offsets.
        unsafe { indices.locate(first..first + 2, Ptr::to_mut(pair)) }
    });
    let far = pairs.iter().filter(|[a, b]| a.abs_diff(*b) > CACHED_BYTES).count();
    pairs.as_flattened_mut().sort_unstable();
    are_inside && far > SAMPLES / 2 && pairs.as_flattened().is_sorted_by(|a, b| a < b)
}
