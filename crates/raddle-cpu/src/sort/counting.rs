//! A parallel counting sort, for elements of one or two bytes.

use std::ops::Range;

use raddle_core::Result;

use super::share;
use super::vector::{Codec, Key};
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::tuning::sort::MIN_COUNTING_TASK_KEYS;

/// A run is written in pieces of this many bytes, so that short runs need no branch.
const PIECE_BYTES: usize = 32;

/// Bytes are checked in blocks of this many for whether they take only two values, as bools do.
const BYTE_BLOCK: usize = 4 << 10;

/// The number of different keys.
pub const fn bins<K>() -> usize {
    if size_of::<K>() == 1 { 1 << 8 } else { 1 << 16 }
}

/// Bytes rotate among four histograms, so that increments for a repeated value do not each wait
/// for the previous store.
const fn copies<K>() -> usize {
    if size_of::<K>() == 1 { 4 } else { 1 }
}

/// # Safety
/// `from` and `to` must have `len` elements of one or two bytes, and `to` must be private.
pub unsafe fn counting_sort<K: Key>(
    codec: Codec<K>,
    from: Ptr,
    to: Ptr,
    len: usize,
    threads: usize,
) -> Result<()> {
    let (bins, copies) = (bins::<K>(), copies::<K>());
    let tasks = (len / MIN_COUNTING_TASK_KEYS).clamp(1, threads).max(len >> 26);
    let memory = ThreadScratch::new(4 * bins * copies * tasks + 8 * bins)?;
    let (ends, histograms) = (memory.ptr(), memory.ptr().nth::<usize>(bins));
    let histogram = move |nth: usize| histograms.nth::<u32>(nth * bins);
    pool::run(tasks, &|task| {
        let (range, own) = (share(task, tasks, len), histogram(task * copies));
        // SAFETY: the range is within the elements, and only this task uses these histograms.
        unsafe {
            own.span::<u32>(copies * bins).write_bytes(0, copies * bins);
            count(codec, from, range, own);
        }
    });
    pool::for_ranges(bins, 4 * copies * tasks, |range| {
        // SAFETY: the counting has ended, and only this task writes the totals of these bins.
        unsafe {
            range.clone().for_each(|bin| ends.set(bin, 0_usize));
            for counts in (0..copies * tasks).map(histogram) {
                range.clone().for_each(|bin| {
                    ends.set(bin, ends.read::<usize>(bin) + counts.read::<u32>(bin) as usize)
                });
            }
        }
    });
    // SAFETY: the scratch is private and aligned, and starts with one total for each bin.
    let ends = unsafe { std::slice::from_raw_parts_mut(ends.span::<usize>(bins), bins) };
    ends.iter_mut().fold(0, |sum, end| {
        *end += sum;
        *end
    });
    let ends = &*ends;
    // SAFETY: each range is within the elements, and only its task writes it.
    pool::for_ranges(len, 2 * size_of::<K>(), |range| unsafe {
        write_runs(codec, ends, to, range)
    });
    Ok(())
}

/// Adds a range of elements to the histograms.
///
/// # Safety
/// `from` must have the range. `histograms` must be private, and have [`copies`] of [`bins`] counts.
unsafe fn count<K: Key>(codec: Codec<K>, from: Ptr, range: Range<usize>, histograms: Ptr) {
    // SAFETY: every call below passes an index within the range.
    let key = move |nth: usize| codec.encode(unsafe { from.read(nth) });
    let add = move |key: K, copy: usize, count: u32| {
        let bin =
            key.into().wrapping_sub(K::MIN.into()) as usize + copy % copies::<K>() * bins::<K>();
        // SAFETY: the histograms have a bin for every key.
        unsafe { histograms.set(bin, histograms.read::<u32>(bin) + count) };
    };
    for start in range.clone().step_by(BYTE_BLOCK) {
        let end = range.end.min(start + BYTE_BLOCK);
        if size_of::<K>() == 1 {
            let even = key(start) & !K::truncate(1);
            let (others, odds) = with_simd!(|_| {
                let (mut others, mut odds) = (0_u8, 0_u16);
                for nth in start..end {
                    let difference = (key(nth) ^ even).into() as u8;
                    (others, odds) = (others | difference, odds + u16::from(difference & 1));
                }
                (others >> 1, u32::from(odds))
            });
            if others == 0 {
                add(even, 0, (end - start) as u32 - odds);
                add(even ^ K::truncate(1), 0, odds);
                continue;
            }
        }
        let mut nth = start;
        while nth + 4 <= end {
            let (a, b, c, d) = (key(nth), key(nth + 1), key(nth + 2), key(nth + 3));
            add(a, 0, 1);
            add(b, 1, 1);
            add(c, 2, 1);
            add(d, 3, 1);
            nth += 4;
        }
        (nth..end).for_each(|nth| add(key(nth), 0, 1));
    }
}

/// Writes a range of the result, given where each key's run ends.
///
/// # Safety
/// `to` must have the range, which no other thread may use.
unsafe fn write_runs<K: Key>(codec: Codec<K>, ends: &[usize], to: Ptr, range: Range<usize>) {
    let (mut filled, piece) = (range.start, PIECE_BYTES / size_of::<K>());
    let mut bin = ends.partition_point(|&end| end <= range.start);
    while filled < range.end {
        let (element, end) = (codec.decode(K::truncate(bin as i64) ^ K::MIN), ends[bin]);
        // SAFETY: both loops stop within the range.
        unsafe {
            if end - filled <= piece && filled + piece <= range.end {
                for nth in 0..piece {
                    to.set(filled + nth, element);
                }
            } else {
                for nth in filled..end.min(range.end) {
                    to.set(nth, element);
                }
            }
        }
        (filled, bin) = (end, bin + 1);
    }
}
