//! Quicksort on all threads, in place.
//!
//! Each round splits all the long parts at once. A task splits one chunk of a part, and a second
//! step swaps the keys that are then on the wrong side of the part's own split. Once there are
//! enough parts, each is sorted by one thread. The first round also encodes the elements.

use std::ops::Range;

use super::vector::{Codec, Key, Sorter, pivots};
use super::{map_tasks, share};
use crate::runtime::{Ptr, pool};
use crate::tuning::sort::{CHUNKS_PER_THREAD, MIN_TASK_KEYS, PARALLEL_SAMPLE, PARTS_PER_THREAD};

/// The most keys in a chunk, which bounds the wait for an interrupt.
const MAX_CHUNK_KEYS: usize = 1 << 24;

/// Keys that are still to be sorted, and limits on their values.
#[derive(Clone)]
struct Part<K> {
    range: Range<usize>,
    least: K,
    greatest: K,
}

/// Two ranges of `len` keys that must change places.
struct Swap {
    first: usize,
    second: usize,
    len: usize,
}

struct ParallelSort<'a, K> {
    sorter: &'a dyn Sorter<K>,
    codec: Codec<K>,
    keys: Ptr,
    chunk_len: usize,
}

/// Sorts each of the `ranges` of `keys`, and decodes the keys. With a `source`, the keys are first
/// encoded from the same ranges of its elements.
///
/// # Safety
/// The ranges must be disjoint, and within both arrays. `keys` must be private. With a `source`,
/// each range must have at least [`MIN_TASK_KEYS`].
pub unsafe fn sort_parts<K: Key>(
    sorter: &dyn Sorter<K>,
    codec: Codec<K>,
    mut source: Option<Ptr>,
    keys: Ptr,
    ranges: impl Iterator<Item = Range<usize>>,
    threads: usize,
) {
    let mut parts: Vec<_> =
        ranges.map(|range| Part { range, least: K::MIN, greatest: K::MAX }).collect();
    let total: usize = parts.iter().map(|part| part.range.len()).sum();
    let longest = (total / (PARTS_PER_THREAD * threads)).max(MIN_TASK_KEYS);
    let chunk_len = (total / (CHUNKS_PER_THREAD * threads)).clamp(MIN_TASK_KEYS, MAX_CHUNK_KEYS);
    let sort = ParallelSort { sorter, codec, keys, chunk_len };
    let mut finished = Vec::new();
    for round in 0.. {
        let is_final =
            |part: &mut Part<K>| part.range.len() <= longest || part.least == part.greatest;
        if source.is_none() {
            finished.extend(parts.extract_if(.., is_final));
        }
        if parts.is_empty() {
            break;
        }
        // SAFETY: the parts are disjoint pieces of the caller's ranges, and each is long enough.
        parts = unsafe { sort.split_all(&parts, source.take(), round < pivots::budget(total)) };
    }
    // Only a part of equal keys can be too long for one task, and it can be cut anywhere.
    let pieces = finished.iter().flat_map(|Part { range, least, greatest }| {
        let starts = range.clone().step_by(longest);
        starts.map(move |start| (start..range.end.min(start + longest), least == greatest))
    });
    let pieces: Vec<_> = pieces.collect();
    pool::run(pieces.len(), &|nth| {
        let (range, is_constant) = &pieces[nth];
        let (first, len) = (keys.nth::<K>(range.start), range.len());
        // SAFETY: only this task uses this piece, which is not empty.
        unsafe {
            if *is_constant {
                let element = codec.decode(first.read(0));
                (0..len).for_each(|nth| first.set(nth, element));
            } else {
                sorter.sort_keys(&codec, first, len);
            }
        }
    });
}

impl<K: Key> ParallelSort<'_, K> {
    /// Splits each part in two, at a sampled pivot or else in the middle of its values.
    ///
    /// # Safety
    /// As for [`sort_parts`]. Each part must have at least [`MIN_TASK_KEYS`], and unequal limits.
    unsafe fn split_all(
        &self,
        parts: &[Part<K>],
        source: Option<Ptr>,
        samples: bool,
    ) -> Vec<Part<K>> {
        let bounds = map_tasks(parts.len(), |nth| match samples {
            // SAFETY: the caller guarantees the part.
            true => unsafe { self.sampled_bound(&parts[nth], source) },
            false => pivots::bound_in_range(parts[nth].least, parts[nth].greatest, None),
        });
        let mut chunks = Vec::new();
        for (nth, Part { range, .. }) in parts.iter().enumerate() {
            let count = ((range.len() + self.chunk_len / 2) / self.chunk_len).max(1);
            let shares = (0..count).map(|chunk| share(chunk, count, range.len()));
            chunks.extend(shares.map(|own| (nth, range.start + own.start..range.start + own.end)));
        }
        let middles = map_tasks(chunks.len(), |nth| {
            let (part, Range { start, end }) = chunks[nth].clone();
            let (keys, len, bound) = (self.keys.nth::<K>(start), end - start, bounds[part]);
            // SAFETY: only this task uses this chunk, which has thousands of keys. A bound is
            // greater than some key, so it is not the least.
            start
                + unsafe {
                    match source {
                        Some(from) => self.sorter.split_into(
                            &self.codec,
                            from.nth::<K>(start),
                            keys,
                            len,
                            bound,
                        ),
                        None => self.sorter.split_in_place(keys, len, bound),
                    }
                }
        });

        let (mut sides, mut swaps, mut done) = (Vec::new(), Vec::new(), 0);
        for own in chunks.chunk_by(|a, b| a.0 == b.0) {
            let (Part { range, least, greatest }, bound) =
                (parts[own[0].0].clone(), bounds[own[0].0]);
            let splits = own
                .iter()
                .zip(&middles[done..])
                .map(|((_, chunk), &at)| (chunk.start..at, at..chunk.end));
            let middle = range.start + splits.clone().map(|(less, _)| less.len()).sum::<usize>();
            let too_early = splits.clone().map(|(_, more)| more.start..more.end.min(middle));
            let too_late = splits.map(|(less, _)| less.start.max(middle)..less.end);
            pair_up(too_early, too_late, self.chunk_len / 8, &mut swaps);
            sides.push(Part {
                range: range.start..middle,
                least,
                greatest: K::truncate(bound.into() - 1),
            });
            sides.push(Part { range: middle..range.end, least: bound, greatest });
            done += own.len();
        }
        pool::run(swaps.len(), &|nth| {
            let Swap { first, second, len } = swaps[nth];
            let [first, second] =
                [first, second].map(|start| self.keys.nth::<K>(start).span::<K>(len));
            // SAFETY: the ranges of all swaps are disjoint, and within the parts.
            unsafe { std::ptr::swap_nonoverlapping(first, second, len) };
        });
        sides
    }

    /// # Safety
    /// As for [`split_all`](Self::split_all).
    unsafe fn sampled_bound(&self, part: &Part<K>, source: Option<Ptr>) -> K {
        let first = source.unwrap_or(self.keys).nth::<K>(part.range.start);
        let codec = if source.is_some() { self.codec } else { Codec::IDENTITY };
        let mut sample: [K; PARALLEL_SAMPLE] = std::array::from_fn(|nth| {
            // SAFETY: a sample's position is within the part.
            codec.encode(unsafe {
                first.read(pivots::position(nth, PARALLEL_SAMPLE, part.range.len()))
            })
        });
        // SAFETY: the array is private and has this many keys.
        unsafe {
            self.sorter.sort_keys(&Codec::IDENTITY, Ptr::to_mut(&mut sample), PARALLEL_SAMPLE)
        };
        let median = sample[PARALLEL_SAMPLE / 2];
        pivots::bound_from_sample(sample[0], median, sample[PARALLEL_SAMPLE - 1])
            .unwrap_or_else(|| pivots::bound_in_range(part.least, part.greatest, Some(median)))
    }
}

/// Matches two lists of ranges with the same total length, in swaps of at most `longest` keys.
fn pair_up(
    firsts: impl Iterator<Item = Range<usize>>,
    seconds: impl Iterator<Item = Range<usize>>,
    longest: usize,
    swaps: &mut Vec<Swap>,
) {
    let mut firsts = firsts.filter(|range| !range.is_empty());
    let mut first = 0..0;
    for mut second in seconds {
        while !second.is_empty() {
            if first.is_empty() {
                first = firsts.next().expect("both sides have as many misplaced keys");
            }
            let len = first.len().min(second.len()).min(longest);
            swaps.push(Swap { first: first.start, second: second.start, len });
            (first.start, second.start) = (first.start + len, second.start + len);
        }
    }
}
