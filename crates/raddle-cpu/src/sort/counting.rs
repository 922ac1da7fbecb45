//! A parallel counting sort, for elements of one or two bytes.

use raddle_core::Result;

use super::share;
use super::vector::{Codec, Key};
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{Ptr, pool};

/// A run is written in pieces of this many bytes, so that short runs need no branch.
const PIECE_BYTES: usize = 32;

/// # Safety
/// `from` and `to` must have `len` elements of one or two bytes, and `to` must be private.
pub unsafe fn counting_sort<K: Key>(
    codec: Codec<K>,
    from: Ptr,
    to: Ptr,
    len: usize,
    threads: usize,
) -> Result<()> {
    let bins = 1 << (8 * size_of::<K>().min(2));
    // Bytes take turns among four histograms, so that a repeated value need not wait for itself.
    let copies = if size_of::<K>() == 1 { 4 } else { 1 };
    let tasks = (len / (128 << 10)).clamp(1, threads).max(len >> 26);
    let memory = ThreadScratch::new(4 * bins * copies * tasks + 8 * bins)?;
    let (ends, histograms) = (memory.ptr(), memory.ptr().nth::<usize>(bins));
    let histogram = move |nth: usize| histograms.nth::<u32>(nth * bins);
    pool::run(tasks, &|task| {
        let (range, own) = (share(task, tasks, len), histogram(task * copies));
        // SAFETY: the range is within the elements, and only this task uses these histograms.
        unsafe {
            own.span::<u32>(copies * bins).write_bytes(0, copies * bins);
            let bin = move |nth: usize| {
                codec.encode(from.read(nth)).into().wrapping_sub(K::MIN.into()) as usize
            };
            let count = move |bin: usize| own.set(bin, own.read::<u32>(bin) + 1);
            let unrolled = range.start + (range.len() & !3);
            for first in (range.start..unrolled).step_by(4) {
                [0, 1, 2, 3]
                    .map(|nth| bin(first + nth) + nth % copies * bins)
                    .into_iter()
                    .for_each(count);
            }
            (unrolled..range.end).map(bin).for_each(count);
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
    pool::for_ranges(len, 2 * size_of::<K>(), |range| {
        let (mut filled, piece) = (range.start, PIECE_BYTES / size_of::<K>());
        let first_bin = ends.partition_point(|&end| end <= range.start);
        for (bin, &end) in ends.iter().enumerate().skip(first_bin) {
            let element = codec.decode(K::truncate(bin as i64) ^ K::MIN);
            let fits_piece = end - filled <= piece && filled + piece <= range.end;
            // SAFETY: both loops stop within this task's range.
            unsafe {
                match fits_piece {
                    true => (0..piece).for_each(|nth| to.set(filled + nth, element)),
                    false => (filled..end.min(range.end)).for_each(|nth| to.set(nth, element)),
                }
            }
            filled = end;
            if filled >= range.end {
                break;
            }
        }
    });
    Ok(())
}
