//! A sample sort on all threads, in place.
//!
//! Each round splits all the long parts into buckets. A task splits one chunk of a part, and an
//! [`Exchange`] then joins the chunks' buckets. Once the parts are short enough, each is sorted by
//! one thread. The first round also encodes the elements.

use std::cmp::Reverse;
use std::ops::Range;

use super::exchange::Exchange;
use super::vector::{Codec, Key, MIN_SPLIT_KEYS, Scalar, Sorter, pivots};
use super::{map_tasks, share};
use crate::runtime::{Ptr, pool};
use crate::tuning::sort::{
    MIN_PARALLEL_SAMPLE, MIN_TASK_KEYS, PARTS_PER_THREAD, SAMPLES_PER_BUCKET, chunk_len,
    max_buckets,
};

/// Keys that are still to be sorted, and limits on their values.
struct Part<K> {
    range: Range<usize>,
    least: K,
    greatest: K,
}

struct ParallelSort<'a, K> {
    sorter: &'a dyn Sorter<K>,
    codec: Codec<K>,
    keys: Ptr,
    chunk_len: usize,
    /// The length that the splits aim for.
    part_len: usize,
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
    let part_len = (total / (PARTS_PER_THREAD * threads)).max(MIN_TASK_KEYS);
    let (mut finished, longest) = (Vec::new(), 3 * part_len);
    for round in 0.. {
        let is_final =
            |part: &mut Part<K>| part.range.len() <= longest || part.least == part.greatest;
        if source.is_none() {
            finished.extend(parts.extract_if(.., is_final));
        }
        if parts.is_empty() {
            break;
        }
        let remaining: usize = parts.iter().map(|part| part.range.len()).sum();
        let chunk_len = chunk_len(remaining, parts.len(), threads);
        let sort = ParallelSort { sorter, codec, keys, chunk_len, part_len };
        // SAFETY: the parts are disjoint pieces of the caller's ranges, and each is long enough.
        parts = unsafe { sort.split_all(&parts, source.take(), round < pivots::budget(total)) };
    }
    // Only a part of equal keys can be too long for one task, and it can be cut anywhere.
    let pieces = finished.iter().flat_map(|Part { range, least, greatest }| {
        let starts = range.clone().step_by(longest);
        starts.map(move |start| (start..range.end.min(start + longest), least == greatest))
    });
    let needs_decoding = codec.unless_identity().is_some();
    let mut pieces: Vec<_> =
        pieces.filter(|(_, is_constant)| needs_decoding || !is_constant).collect();
    // Each thread starts with consecutive tasks. Dealing out the longest pieces first leaves the
    // shortest for the end, so that the threads finish together.
    pieces.sort_unstable_by_key(|(range, is_constant)| (*is_constant, Reverse(range.len())));
    let each = pieces.len().div_ceil(threads);
    pool::run(each * threads, &|task| {
        let Some((range, is_constant)) = pieces.get(task % each * threads + task / each) else {
            return;
        };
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
    fn chunks_in(&self, len: usize) -> usize {
        ((len + self.chunk_len / 2) / self.chunk_len).max(1)
    }

    /// Splits each part at sampled bounds, or else in the middle of its values.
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
            true => unsafe { self.sampled_bounds(&parts[nth], source) },
            false => vec![pivots::bound_in_range(parts[nth].least, parts[nth].greatest, None)],
        });
        let (mut chunks, mut chunks_of) = (Vec::new(), Vec::new());
        for (nth, Part { range, .. }) in parts.iter().enumerate() {
            let count = self.chunks_in(range.len());
            let shares = (0..count).map(|chunk| share(chunk, count, range.len()));
            chunks_of.push(chunks.len()..chunks.len() + count);
            chunks.extend(shares.map(|own| (nth, range.start + own.start..range.start + own.end)));
        }
        let cuts = map_tasks(chunks.len(), |nth| {
            let (part, range) = chunks[nth].clone();
            let mut cuts = Vec::with_capacity(bounds[part].len() + 2);
            cuts.push(range.start);
            // SAFETY: only this task uses this chunk, which has thousands of keys. Each bound is
            // greater than the part's least key.
            unsafe {
                let Self { sorter, codec, keys, .. } = self;
                split_at_bounds(*sorter, codec, source, *keys, range, &bounds[part], &mut cuts);
            }
            cuts
        });
        let plan = |nth: usize| Exchange::plan(&cuts[chunks_of[nth].clone()], self.chunk_len / 4);
        let exchanges = map_tasks(parts.len(), plan);
        let batches =
            exchanges.iter().flat_map(|own| own.batches.iter().map(move |batch| (own, batch)));
        let batches: Vec<_> = batches.collect();
        // SAFETY: the keys are private, and each batch runs once.
        pool::run(batches.len(), &|nth| unsafe {
            batches[nth].0.run::<K>(batches[nth].1.clone(), self.keys)
        });

        let mut buckets = Vec::new();
        for ((part, bounds), Exchange { regions, .. }) in parts.iter().zip(&bounds).zip(&exchanges)
        {
            buckets.extend((0..=bounds.len()).map(|nth| Part {
                range: regions[nth]..regions[nth + 1],
                least: if nth == 0 { part.least } else { bounds[nth - 1] },
                greatest:
                    bounds.get(nth).map_or(part.greatest, |&next| K::truncate(next.into() - 1)),
            }));
        }
        buckets
    }

    /// Returns ascending bounds, each of which leaves some of the part's possible values on both sides.
    /// There is at least one. A frequent key gets a bucket of its own, which needs no more sorting.
    ///
    /// # Safety
    /// As for [`split_all`](Self::split_all).
    unsafe fn sampled_bounds(&self, part: &Part<K>, source: Option<Ptr>) -> Vec<K> {
        let (first, len) =
            (source.unwrap_or(self.keys).nth::<K>(part.range.start), part.range.len());
        let codec = if source.is_some() { self.codec } else { Codec::IDENTITY };
        let most = max_buckets(self.chunks_in(len));
        let buckets = ((len + self.part_len / 2) / self.part_len).clamp(2, most);
        let step = SAMPLES_PER_BUCKET.max(MIN_PARALLEL_SAMPLE / buckets);
        let count = step * buckets;
        // SAFETY: a sample's position is within the part.
        let key = |nth| codec.encode(unsafe { first.read(pivots::position(nth, count, len)) });
        let mut sample: Vec<K> = (0..count).map(key).collect();
        self.sorter.sort_range(&mut sample, 0..count);
        let mut bounds: Vec<K> = Vec::with_capacity(2 * buckets);
        for at in (step..count).step_by(step) {
            let key = sample[at];
            if key > *bounds.last().unwrap_or(&part.least) {
                bounds.push(key);
            }
            let is_frequent = sample[at - step / 2] == key || sample[at + step / 2] == key;
            if is_frequent && key < part.greatest && key == *bounds.last().unwrap_or(&part.least) {
                bounds.push(K::truncate(key.into() + 1));
            }
        }
        bounds
    }
}

/// Splits a range of `keys` at ascending bounds, and appends the end of each bucket to `cuts`. With
/// a `source`, the keys are first encoded from the same range of its elements.
///
/// # Safety
/// Both arrays must have the range, and no other thread may use it in `keys`. No bound may be
/// `K::MIN`. With a `source`, there must be a bound, and at least [`MIN_SPLIT_KEYS`] in the range.
pub unsafe fn split_at_bounds<K: Key>(
    sorter: &dyn Sorter<K>,
    codec: &Codec<K>,
    source: Option<Ptr>,
    keys: Ptr,
    range: Range<usize>,
    bounds: &[K],
    cuts: &mut Vec<usize>,
) {
    let (lesser, others) = bounds.split_at(bounds.len() / 2);
    let Some((&bound, greater)) = others.split_first() else { return cuts.push(range.end) };
    let (first, len) = (keys.nth::<K>(range.start), range.len());
    // SAFETY: the caller guarantees the range, and each loop gets a length that it accepts.
    unsafe {
        let less = match source.map(|from| from.nth::<K>(range.start)) {
            Some(from) => sorter.split_into(codec, from, first, len, bound),
            None if len < MIN_SPLIT_KEYS => Scalar.split_in_place(first, len, bound),
            None => sorter.split_in_place(first, len, bound),
        };
        split_at_bounds(sorter, codec, None, keys, range.start..range.start + less, lesser, cuts);
        split_at_bounds(sorter, codec, None, keys, range.start + less..range.end, greater, cuts);
    }
}
