//! `partition` and `argpartition`. Chunks have a fixed length, so that the order within the parts
//! does not depend on the thread count.

use std::hint::select_unpredictable;
use std::ops::Range;

use raddle_core::{Result, Sort, View};

use super::exchange::Exchange;
use super::keys::KeyMap;
use super::parallel::split_at_bounds;
use super::segments::LongList;
use super::vector::{Codec, Key, Sorter, pivots, sorter32, sorter64};
use super::{for_each_row, map_tasks, share, sort};
use crate::Cpu;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::tuning::sort::{
    MAX_SELECTED_PLACES, MIN_SELECTED_BYTES, MIN_SELECTED_POSITIONS, SELECTED_CHUNK_KEYS,
};

/// Returns the partitioned rows or their positions. It sorts the rows where that is as fast.
pub fn partition(job: &Sort<'_>, places: &[usize]) -> Result<View> {
    let ((rows, len), dtype) = (job.matrix_shape(), job.values.dtype());
    assert!(job.values.is_c_contiguous() && places.is_sorted_by(|a, b| a < b));
    assert!(places.last().is_none_or(|&last| last < len));
    let selects = match job.gives_positions {
        true => places.len() == 1 && len >= MIN_SELECTED_POSITIONS,
        false => {
            (1..=MAX_SELECTED_PLACES).contains(&places.len())
                && dtype.size() >= 4
                && len * dtype.size() >= MIN_SELECTED_BYTES
        }
    };
    if !selects {
        return sort(job);
    }
    let out = View::allocate(&Cpu, job.values.shape(), job.result_dtype())?;
    let (map, narrow, wide) = (KeyMap::new(dtype, job.descending), sorter32(), sorter64());
    let (source, target) = (Ptr::first(job.values), Ptr::first(&out));
    let (size, result_size) = (dtype.size(), job.result_dtype().size());
    // SAFETY: both arrays have these rows, and only one call can reach each row of `out`.
    for_each_row(rows, len, |nth, threads| unsafe {
        let (from, to) = (source.add(nth * len * size), target.add(nth * len * result_size));
        let row = Row { from, to, len };
        match (job.gives_positions, size) {
            (true, 1) => row.write_positions::<i8, _>(map.codec(), narrow, places[0], threads)?,
            (true, 2) => row.write_positions::<i16, _>(map.codec(), narrow, places[0], threads)?,
            (true, 4) => row.write_positions::<i32, _>(map.codec(), narrow, places[0], threads)?,
            (true, _) => row.write_positions::<i64, _>(map.codec(), wide, places[0], threads)?,
            (false, 4) => row.write_elements(map.codec(), narrow, places),
            (false, _) => row.write_elements(map.codec(), wide, places),
        }
        Ok(())
    })?;
    Ok(out)
}

/// A row and its result. The methods require that `from` has `len` elements of the size of `K`, and
/// that `to` is private and aligned, with room for `len` results.
#[derive(Clone, Copy)]
struct Row {
    from: Ptr,
    to: Ptr,
    len: usize,
}

impl Row {
    fn chunks(self) -> usize {
        (self.len / SELECTED_CHUNK_KEYS).max(1)
    }

    fn chunk(self, nth: usize) -> Range<usize> {
        share(nth, self.chunks(), self.len)
    }

    /// Splits a long row at bounds that probably enclose each place, which leaves little to select
    /// from. If the bounds miss a place, its bucket is merely longer.
    ///
    /// # Safety
    /// See [`Row`].
    unsafe fn write_elements<K: Key>(
        self,
        codec: Codec<K>,
        sorter: &dyn Sorter<K>,
        places: &[usize],
    ) {
        let Self { from, to, len } = self;
        let (encode, decode) = (move |bits| codec.encode(bits), move |key| codec.decode(key));
        // SAFETY: the caller guarantees the row. The chunks are disjoint and long enough to split,
        // each batch runs once, and each slice is of a chunk or bucket that only its task uses.
        unsafe {
            let bounds = match self.chunks() {
                1 => Vec::new(),
                _ => self.bounds_around(codec, sorter, places),
            };
            let slice = |part: Range<usize>| {
                std::slice::from_raw_parts_mut(to.nth::<K>(part.start).span(part.len()), part.len())
            };
            if bounds.is_empty() {
                with_simd!(|_| for nth in 0..len {
                    to.set(nth, encode(from.read(nth)));
                });
                select(sorter, slice(0..len), 0, places);
                return recode(codec, slice(0..len), decode);
            }
            let cuts = map_tasks(self.chunks(), |nth| {
                let chunk = self.chunk(nth);
                let mut cuts = vec![chunk.start];
                split_at_bounds(sorter, &codec, Some(from), to, chunk.clone(), &bounds, &mut cuts);
                recode(codec, slice(chunk), decode);
                cuts
            });
            let exchange = Exchange::plan(&cuts, SELECTED_CHUNK_KEYS);
            let batches = &exchange.batches;
            pool::run(batches.len(), &|nth| exchange.run::<K>(batches[nth].clone(), to));
            pool::run(bounds.len() + 1, &|nth| {
                let bucket = exchange.regions[nth]..exchange.regions[nth + 1];
                let [first, end] =
                    [bucket.start, bucket.end].map(|at| places.partition_point(|&own| own < at));
                if first < end {
                    let keys = slice(bucket.clone());
                    recode(codec, keys, encode);
                    select(sorter, keys, bucket.start, &places[first..end]);
                    recode(codec, keys, decode);
                }
            });
        }
    }

    /// Returns ascending bounds from a sample, about three standard deviations to either side of
    /// each place, as Floyd and Rivest do. None of them is `K::MIN`.
    ///
    /// # Safety
    /// See [`Row`].
    unsafe fn bounds_around<K: Key>(
        self,
        codec: Codec<K>,
        sorter: &dyn Sorter<K>,
        places: &[usize],
    ) -> Vec<K> {
        let root = (self.len as f64).cbrt() as usize / 2;
        let (count, margin) = (root * root, 3 * root / 2);
        // SAFETY: a sample's position is within the row.
        let element = |nth| unsafe { self.from.read(pivots::position(nth, count, self.len)) };
        let mut sample: Vec<K> = (0..count).map(|nth| codec.encode(element(nth))).collect();
        sorter.sort_range(&mut sample, 0..count);
        let mut bounds = Vec::with_capacity(2 * places.len());
        for &place in places {
            let middle = (place as f64 / self.len as f64 * count as f64) as usize;
            bounds.extend(middle.checked_sub(margin).map(|low| sample[low]));
            let high = sample.get(middle + margin);
            bounds.extend(high.map(|&high| K::truncate(high.into().wrapping_add(1))));
        }
        bounds.retain(|&bound| bound != K::MIN);
        bounds.sort_unstable();
        bounds.dedup();
        bounds
    }

    /// Writes the positions of the elements that are less than the one at `place`, then of those
    /// that equal it, then of the rest. Each part ascends, so ties fall as in a stable sort.
    ///
    /// # Safety
    /// See [`Row`].
    unsafe fn write_positions<K: Key, W: Key>(
        self,
        codec: Codec<K>,
        sorter: &dyn Sorter<W>,
        place: usize,
        threads: usize,
    ) -> Result<()> {
        let Self { from, to, len } = self;
        // SAFETY: the caller guarantees the row.
        let pivot = unsafe { LongList::new(codec, sorter, from, len) }.key_at(place, threads)?;
        let [low, high] = codec.keys_equal_to(pivot);
        // The parts are stored, because a second read could differ and overrun the counts.
        let scratch = ThreadScratch::new(len)?;
        let parts = scratch.ptr();
        let mut cursors = map_tasks(self.chunks(), |nth| {
            let chunk = self.chunk(nth);
            let (from, parts) = (from.nth::<K>(chunk.start), parts.add(chunk.start));
            let count = chunk.len();
            let [later, greater] = with_simd!(|_| {
                let mut counts = [0_u32; 2];
                for nth in 0..count {
                    // SAFETY: the row and the scratch have this chunk, which is this task's own.
                    let key = codec.encode(unsafe { from.read(nth) });
                    // SAFETY: as above.
                    unsafe { parts.set(nth, u8::from(key >= low) + u8::from(key > high)) };
                    counts[0] += u32::from(key >= low);
                    counts[1] += u32::from(key > high);
                }
                counts
            });
            [count - later as usize, (later - greater) as usize, greater as usize]
        });
        let mut start = 0;
        for part in 0..3 {
            for own in &mut cursors {
                start += std::mem::replace(&mut own[part], start);
            }
        }
        pool::run(cursors.len(), &|nth| {
            let ([mut less, mut equal, mut greater], parts, to) = (cursors[nth], parts, to);
            for position in self.chunk(nth) {
                // SAFETY: the scratch has a part for each position.
                let part: u8 = unsafe { parts.read(position) };
                let later = select_unpredictable(part == 1, equal, greater);
                // SAFETY: the cursors leave room for exactly the counted positions of each chunk.
                unsafe { to.set(select_unpredictable(part == 0, less, later), position as i64) };
                less += usize::from(part == 0);
                equal += usize::from(part & 1);
                greater += usize::from(part >> 1);
            }
        });
        Ok(())
    }
}

/// Encodes or decodes keys in place, unless they are their own elements.
#[inline(always)]
fn recode<K: Key>(codec: Codec<K>, keys: &mut [K], change: impl Fn(K) -> K) {
    if codec.unless_identity().is_some() {
        with_simd!(|_| for key in keys {
            *key = change(*key);
        });
    }
}

/// Partitions keys, of which the first has the place `start`, at ascending `places`.
fn select<K: Key>(sorter: &dyn Sorter<K>, keys: &mut [K], start: usize, places: &[usize]) {
    let Some(&middle) = places.get(places.len() / 2) else { return };
    // Places next to the middle one, such as a median's two, cost nothing more.
    let first = places.partition_point(|&place| place + 1 < middle);
    let end = places.partition_point(|&place| place <= middle + 1);
    let wanted = places[first] - start..places[end - 1] + 1 - start;
    sorter.sort_range(keys, wanted.clone());
    select(sorter, &mut keys[..wanted.start], start, &places[..first]);
    select(sorter, &mut keys[wanted.end..], start + wanted.end, &places[end..]);
}
