//! Many random writes into a large vector. They are first sorted, stably, by the region that they
//! fall in. A region then stays in one core's cache while it takes its writes, in index order.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{Buffer, Element};

use super::direct::Direct;
use super::indices::{from_start, outside_bit};
use super::pass::RowKernel;
use super::transfer::CACHED_BYTES;
use crate::elementwise::moves::with_word;
use crate::runtime::simd::with_simd;
use crate::runtime::{HeapScratch, LINE, Ptr, memory, pool};

/// Writes sorted together.
const CHUNK: usize = 16 << 10;
const REGIONS: usize = 256;
const REGION_BYTES: usize = 256 << 10;
/// A smaller vector stays in the shared cache by itself.
const LEAST_REACH: usize = 12 << 20;
/// A lone thread overlaps its misses well enough, unless it must read what it replaces.
const LEAST_REACH_ALONE: usize = 64 << 20;
const MOST_SCRATCH: usize = 1 << 30;

/// For each chunk: where each region's writes start, their places in their regions, and their values.
pub struct Partition {
    direct: Direct,
    /// A region has `1 << shift` elements.
    shift: u32,
    storage: Buffer,
}

const STARTS_BYTES: usize = (4 * (REGIONS + 1)).next_multiple_of(LINE);

fn chunk_bytes(direct: &Direct) -> usize {
    STARTS_BYTES + CHUNK * (4 + direct.step as usize)
}

impl Partition {
    /// `None` if sorting would not repay itself, or there is no room for it.
    #[inline]
    pub fn new(direct: &Direct, combines: bool) -> Option<Self> {
        let bytes = direct.count.div_ceil(CHUNK).saturating_mul(chunk_bytes(direct));
        let least =
            if combines || crate::num_threads() > 1 { LEAST_REACH } else { LEAST_REACH_ALONE };
        let repays = direct.reach() >= least
            && direct.count >= direct.reach() / (LINE / 2)
            && matches!(direct.step, 0 | 1 | 2 | 4 | 8 | 16)
            && i32::try_from(direct.len).is_ok()
            && bytes <= MOST_SCRATCH
            && direct.is_scattered();
        let storage = repays.then(|| memory::allocate(bytes, false).ok())??;
        let region =
            (REGION_BYTES / direct.stride.unsigned_abs()).max(direct.len.div_ceil(REGIONS));
        Some(Self { direct: *direct, shift: region.next_power_of_two().ilog2(), storage })
    }

    fn chunk(&self, nth: usize) -> [Ptr; 3] {
        let starts = Ptr::start(&self.storage).add(nth * chunk_bytes(&self.direct));
        [starts, starts.add(STARTS_BYTES), starts.add(STARTS_BYTES + 4 * CHUNK)]
    }

    /// False means an index was out of bounds, and nothing has been written.
    ///
    /// # Safety
    /// The elements must have the kernel's dtypes.
    pub unsafe fn run(&self, kernel: &dyn RowKernel) -> bool {
        let (direct, failed) = (&self.direct, AtomicBool::new(false));
        let chunks = direct.count.div_ceil(CHUNK);
        pool::for_ranges(chunks, 32 * CHUNK, |numbers| {
            let mut resolved = HeapScratch::<{ 6 * CHUNK }>::new();
            for nth in numbers {
                let part = direct.part(nth * CHUNK..direct.count.min((nth + 1) * CHUNK));
                // SAFETY: the scratch has room for a chunk, and only this task has this one.
                unsafe {
                    let resolve =
                        if part.position_size == 8 { resolve::<i64> } else { resolve::<i32> };
                    if !resolve(&part, resolved.ptr()) {
                        return failed.store(true, Relaxed);
                    }
                    match part.step {
                        0 => self.sort::<()>(nth, &part, resolved.ptr()),
                        size => with_word!(size, T => self.sort::<T>(nth, &part, resolved.ptr())),
                    }
                }
            }
        });
        if failed.into_inner() {
            return false;
        }
        pool::run(direct.len.div_ceil(1 << self.shift), &|region| {
            let writes = |nth| self.writes(nth, region);
            let own = writes(0);
            if own.reach() <= CACHED_BYTES {
                own.indexed.step(own.len - 1, own.stride.min(0)).prefetch_range(own.reach());
            }
            for nth in 0..chunks {
                writes((nth + 2).min(chunks - 1)).prefetch_streams();
                // SAFETY: the caller's dtypes. Only this task writes this region.
                unsafe { kernel.run_direct(&writes(nth)) };
            }
        });
        true
    }

    /// # Safety
    /// `resolved` must hold the part's positions, then room for a `u16` each, and its values must be `T`s.
    unsafe fn sort<T: Copy>(&self, nth: usize, part: &Direct, resolved: Ptr) {
        let ([starts, places, values], shift) = (self.chunk(nth), self.shift);
        // SAFETY: the caller's private positions.
        let positions = unsafe { std::slice::from_raw_parts(resolved.raw::<u32>(), part.count) };
        let region_of = |position: u32| (position >> shift) as usize % REGIONS;
        let (ranks, mut counts) = (resolved.nth::<u32>(CHUNK), [0_u32; REGIONS + 1]);
        for (line, block) in positions.chunks(16).enumerate() {
            // The hardware cannot foresee stores that go to so many places at once.
            places.add(line * LINE).prefetch();
            for side in [values, part.plain] {
                (0..size_of::<T>().div_ceil(4))
                    .for_each(|nth| side.nth::<T>(16 * line).add(nth * LINE).prefetch());
            }
            for (row, &position) in (16 * line..).zip(block) {
                let count = &mut counts[region_of(position) + 1];
                // SAFETY: the caller's room.
                unsafe { ranks.set(row, *count as u16) };
                *count += 1;
            }
        }
        (1..=REGIONS).for_each(|region| counts[region] += counts[region - 1]);
        let (from, mask) = (part.plain, (1 << shift) - 1);
        // SAFETY: the counts keep each slot below the size of the part, which fits the chunk.
        unsafe {
            starts.set(0, counts);
            let load = |row: usize| {
                let position: u32 = resolved.read(row);
                (
                    counts[region_of(position)] as usize + usize::from(ranks.read::<u16>(row)),
                    position & mask,
                    from.read::<T>(row),
                )
            };
            let store = |(slot, place, value)| {
                places.set::<u32>(slot, place);
                values.set::<T>(slot, value);
            };
            let whole = part.count & !3;
            for first in (0..whole).step_by(4) {
                [load(first), load(first + 1), load(first + 2), load(first + 3)]
                    .into_iter()
                    .for_each(store);
            }
            (whole..part.count).map(load).for_each(store);
        }
    }

    /// The writes of one sorted chunk to one region.
    fn writes(&self, nth: usize, region: usize) -> Direct {
        let ([starts, places, values], whole) = (self.chunk(nth), self.direct);
        // SAFETY: a sorted chunk lists where each region starts and ends.
        let [start, end] =
            unsafe { starts.nth::<u32>(region).read::<[u32; 2]>(0) }.map(|at| at as usize);
        let first = region << self.shift;
        Direct {
            indexed: whole.indexed.step(first, whole.stride),
            len: (whole.len - first).min(1 << self.shift),
            positions: places.nth::<u32>(start),
            position_size: 4,
            count: end - start,
            plain: if whole.step == 0 { whole.plain } else { values.step(start, whole.step) },
            ..whole
        }
    }
}

/// Copies the positions to `out` as `u32`, counted from the start, and says whether all are inside.
unsafe fn resolve<I: Element>(part: &Direct, out: Ptr) -> bool {
    let (Direct { positions, count, .. }, len) = (*part, part.len as i64);
    with_simd!(|_| {
        let mut outside = 0;
        for nth in 0..count {
            // SAFETY: one of the part's positions, and the caller's room for it.
            unsafe {
                let position = from_start(positions.get::<I>(nth), len);
                outside |= outside_bit(position, len);
                out.set(nth, position as u32);
            }
        }
        outside >= 0
    })
}
