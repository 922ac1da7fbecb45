//! `searchsorted`. A batch of queries descends in lockstep, so that their cache misses overlap.
//!
//! Few queries use binary search. Many queries repay a static B-tree, whose lowest level is the
//! sorted array itself, and whose higher levels hold the last key of each node below.

use std::hint::select_unpredictable;

use raddle_core::{Buffer, DType, Result, View};

use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, memory, pool};
use crate::sort::counting::bins;
use crate::sort::keys::KeyMap;
use crate::sort::vector::{Codec, Key, Level, NODE_BYTES, Sortable};
use crate::sort::with_key;
use crate::tuning::caches;
use crate::tuning::sort::{QUERIES_PER_TABULATED_ANSWER, SEARCH_BATCH, repays_search_tree};

/// This many binary searches run in lockstep, in registers. It divides [`SEARCH_BATCH`].
const BISECTED: usize = 8;

/// Writes to `out` the index at which each query would be inserted into `sorted`. A query goes
/// after equal elements if `after_equal`, and otherwise before them.
pub fn search_sorted(sorted: &View, queries: &View, after_equal: bool, out: &View) -> Result<()> {
    assert!(queries.is_c_contiguous() && out.is_c_contiguous() && sorted.size() > 0);
    assert!(sorted.dtype() == queries.dtype() && sorted.shape().len() == 1);
    assert!(out.dtype() == DType::Int64 && out.size() == queries.size());
    // SAFETY: the layouts and sizes have been asserted, and `K` has the size of an element.
    with_key!(sorted.dtype().size(), K => unsafe { search::<K>(sorted, queries, after_equal, out) })
}

/// # Safety
/// The views must satisfy the assertions of [`search_sorted`], and `K` must have the size of an
/// element.
unsafe fn search<K: Sortable>(
    sorted: &View,
    queries: &View,
    after_equal: bool,
    out: &View,
) -> Result<()> {
    let map = KeyMap::new(sorted.dtype(), false);
    let (codec, len, stride) = (map.codec::<K>(), sorted.size(), sorted.layout().strides()[0]);
    let [table, from, to] = [sorted, queries, out].map(Ptr::first);
    let bounds_of = Bounds::new(map, after_equal);
    let tree = match K::sorter() {
        Some(sorter) if sorted.is_c_contiguous() && repays_search_tree(out.size(), len) => {
            // SAFETY: the table is contiguous and has `len` elements.
            Some((sorter, unsafe { Tree::build(codec, table, len) }?))
        }
        _ => None,
    };
    let answer = |from: Ptr, to: Ptr, queries: usize| {
        pool::for_ranges(queries, 32 + 8 * len.ilog2() as usize, |range| {
            let (mut bounds, mut is_last) = ([K::ZERO; SEARCH_BATCH], [false; SEARCH_BATCH]);
            for first in range.clone().step_by(SEARCH_BATCH) {
                let count = SEARCH_BATCH.min(range.end - first);
                let mut found = [0; SEARCH_BATCH];
                // SAFETY: the batch is within the queries and `out`, and the tree's levels are alive.
                unsafe {
                    bounds_of.fill(
                        from.nth::<K>(first),
                        &mut bounds[..count],
                        &mut is_last[..count],
                    );
                    match &tree {
                        Some((sorter, tree)) => tree.levels.iter().rev().for_each(|level| {
                            if level.len * size_of::<K>() > caches().l2 {
                                let node =
                                    |&node: &usize| level.keys.nth::<K>(level.start_of(node));
                                found[..count]
                                    .iter()
                                    .map(node)
                                    .for_each(|node| node.prefetch_range(NODE_BYTES));
                            }
                            sorter.search_level(level, &bounds[..count], &mut found[..count]);
                        }),
                        None => {
                            let padded = count.next_multiple_of(BISECTED);
                            bisect(
                                codec,
                                table,
                                stride,
                                len,
                                &bounds[..padded],
                                &mut found[..padded],
                            );
                        }
                    }
                    for nth in 0..count {
                        to.set(first + nth, select_unpredictable(is_last[nth], len, found[nth]));
                    }
                }
            }
        })
    };
    let bins = bins::<K>();
    if size_of::<K>() > 2 || out.size() < QUERIES_PER_TABULATED_ANSWER * bins {
        answer(from, to, out.size());
        return Ok(());
    }
    let scratch = ThreadScratch::new(bins * (size_of::<usize>() + size_of::<K>()))?;
    let (answers, elements) = (scratch.ptr(), scratch.ptr().nth::<usize>(bins));
    // SAFETY: the scratch has an element and an answer for each pattern of bits. Each range is within
    // the queries and `out`.
    unsafe {
        (0..bins).for_each(|bits| elements.set(bits, K::truncate(bits as i64)));
        answer(elements, answers, bins);
        pool::for_ranges(out.size(), 16, |range| look_up::<K>(answers, from, to, range));
    }
    Ok(())
}

/// Copies to `to` the answer for the bits of each query in the range.
///
/// # Safety
/// `answers` must have [`bins`] answers, and the other arrays must have the range.
unsafe fn look_up<K: Key>(answers: Ptr, from: Ptr, to: Ptr, range: std::ops::Range<usize>) {
    for nth in range {
        // SAFETY: the caller guarantees all three.
        unsafe {
            to.set::<usize>(nth, answers.read(from.read::<K>(nth).into() as usize % bins::<K>()))
        };
    }
}

/// Turns a query into a bound, such that the query belongs after the keys that are less.
#[derive(Clone, Copy)]
struct Bounds<K> {
    codec: Codec<K>,
    after_equal: bool,
    /// The keys of -0 and +0, which are equal, and the least key of a NaN. Floats have these.
    float_keys: Option<[K; 3]>,
}

impl<K: Key> Bounds<K> {
    fn new(map: KeyMap, after_equal: bool) -> Self {
        let codec = map.codec::<K>();
        let key = |bits: u64| codec.encode(K::truncate(bits as i64));
        Self {
            codec,
            after_equal,
            float_keys: map.infinity.map(|infinity| [map.sign, 0, infinity + 1].map(key)),
        }
    }

    /// Also sets `is_last` for a query that belongs after every key, which no bound can express.
    ///
    /// # Safety
    /// `queries` must have as many elements as `bounds`.
    unsafe fn fill(self, queries: Ptr, bounds: &mut [K], is_last: &mut [bool]) {
        let [negative_zero, zero, nan] = self.float_keys.unwrap_or([K::ZERO, K::ZERO, K::MAX]);
        let (from, to) =
            if self.after_equal { (negative_zero, zero) } else { (zero, negative_zero) };
        let (nan_bound, step) = if self.after_equal { (K::MAX, 1) } else { (nan, 0) };
        with_simd!(|_| for nth in 0..bounds.len().min(is_last.len()) {
            // SAFETY: the caller guarantees the query.
            let key = self.codec.encode(unsafe { queries.read(nth) });
            let key = if key == from { to } else { key };
            let key = if key >= nan { nan_bound } else { key };
            is_last[nth] = self.after_equal & (key == K::MAX);
            bounds[nth] = K::truncate(key.into().wrapping_add(step));
        });
    }
}

/// Counts the elements that are less than each bound, in groups of [`BISECTED`] bounds.
///
/// # Safety
/// `table` must have `len` elements, `stride` bytes apart, and `len` must not be zero.
unsafe fn bisect<K: Key>(
    codec: Codec<K>,
    table: Ptr,
    stride: isize,
    len: usize,
    bounds: &[K],
    found: &mut [usize],
) {
    let (integers, size) = (Codec { flip: codec.flip, ..Codec::IDENTITY }, size_of::<K>() as isize);
    let bounds = bounds.as_chunks::<BISECTED>().0;
    for (nth, found) in found.as_chunks_mut().0.iter_mut().enumerate() {
        // SAFETY: the requirements are the same. Constant arguments shorten each inlined loop.
        *found = unsafe {
            match (codec.magnitude == K::ZERO, stride == size) {
                (true, true) => bisect_group(integers, table, size, len, &bounds[nth]),
                (true, false) => bisect_group(integers, table, stride, len, &bounds[nth]),
                _ => bisect_group(
                    Codec { magnitude: K::MAX, flip: K::ZERO, ..codec },
                    table,
                    stride,
                    len,
                    &bounds[nth],
                ),
            }
        };
    }
}

/// # Safety
/// As for [`bisect`].
#[inline(always)]
unsafe fn bisect_group<K: Key>(
    codec: Codec<K>,
    table: Ptr,
    stride: isize,
    len: usize,
    bounds: &[K; BISECTED],
) -> [usize; BISECTED] {
    // SAFETY: `low + remaining` never exceeds `len`, so every call below passes a lesser index.
    let key = move |nth: usize| codec.encode(unsafe { table.step(nth, stride).read(0) });
    let (mut lows, mut remaining) = ([0; BISECTED], len);
    while remaining > 1 {
        for lane in 0..BISECTED {
            let middle = lows[lane] + remaining / 2;
            lows[lane] = select_unpredictable(key(middle) < bounds[lane], middle, lows[lane]);
        }
        remaining -= remaining / 2;
    }
    for lane in 0..BISECTED {
        lows[lane] += usize::from(key(lows[lane]) < bounds[lane]);
    }
    lows
}

struct Tree<K> {
    /// From the lowest level up. Each is at least one node long, and the last is exactly one.
    levels: Vec<Level<K>>,
    _memory: Vec<Buffer>,
}

impl<K: Key> Tree<K> {
    /// # Safety
    /// `table` must have `len` contiguous elements.
    unsafe fn build(codec: Codec<K>, table: Ptr, len: usize) -> Result<Self> {
        let width = NODE_BYTES / size_of::<K>();
        let mut levels = vec![Level { keys: table, len, codec: codec.unless_identity().copied() }];
        let (mut buffers, mut below_len) = (Vec::new(), len);
        while let Some(below @ &Level { keys, codec, .. }) = levels.last()
            && below.len != width
        {
            // A table that is shorter than a node is replaced by a padded copy.
            let step = if below.len < width { 1 } else { width };
            let (count, codec) = (below_len / step, codec.unwrap_or(Codec::IDENTITY));
            let padded = count.next_multiple_of(width);
            let buffer = memory::allocate((padded + width) * size_of::<K>(), false)?;
            let level = Ptr::start(&buffer).add(buffer.address().wrapping_neg() % NODE_BYTES);
            // SAFETY: the level below has `count * step` keys, and this level has room for `padded`.
            unsafe {
                pool::for_ranges(count, 2 * NODE_BYTES, |range| {
                    range.for_each(|nth| {
                        level.set(nth, codec.encode(keys.read((nth + 1) * step - 1)))
                    });
                });
                (count..padded).for_each(|nth| level.set(nth, K::MAX));
            }
            if step == 1 {
                levels.clear();
            }
            levels.push(Level { keys: level, len: padded, codec: None });
            buffers.push(buffer);
            below_len = count;
        }
        Ok(Self { levels, _memory: buffers })
    }
}
