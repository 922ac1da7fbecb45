//! Finds extremes where each column is contiguous, so that a vector holds several rows.

use std::hint::select_unpredictable;

use fearless_simd::{Select, Simd, SimdBase, SimdMask};

use super::keys::{FLOAT, Key, rank, with_keys};
use super::{Chunk, Keys, VECTOR_BYTES};
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr};
use crate::tuning::folds::{EXTREME_BLOCK_BYTES, PREFETCH_BYTES};

impl Keys {
    /// Updates the results of a chunk whose columns are contiguous, and `column_stride` bytes apart.
    ///
    /// # Safety
    /// Each column must have the chunk's rows, and all bytes from there to the address
    /// `readable_end` must be readable. There must be a result for each segment and column.
    pub unsafe fn along(&self, chunk: &Chunk<'_>, column_stride: isize, readable_end: usize) {
        let keys = *self;
        // SAFETY: `update` has the same requirements, and `T` and `KIND` are those of the keys.
        with_keys!(self, T, KIND => with_simd!(avx512: extended, |simd| unsafe {
            update::<_, T, KIND>(simd, keys, chunk, column_stride, readable_end)
        }))
    }
}

/// # Safety
/// The requirements of [`Keys::along`] apply.
#[inline(always)]
unsafe fn update<S: Simd, T: Key, const KIND: u8>(
    simd: S,
    keys: Keys,
    chunk: &Chunk<'_>,
    column_stride: isize,
    readable_end: usize,
) {
    let Chunk { values, keys: results, positions, stride, .. } = *chunk;
    let window = short_vectors::<T>() * T::Native::<S>::LEN;
    let mut padded = [0_u8; 2 * VECTOR_BYTES];
    for column in 0..chunk.columns {
        let column_start = values.step(column, column_stride);
        for (result, (rows, origin)) in (column * stride..).zip(chunk.parts()) {
            let (mut run, len) = (column_start.nth::<T>(rows.start), rows.len());
            // SAFETY: the caller guarantees the run and its result. A short run is copied unless
            // its whole window is readable.
            unsafe {
                let (key, position) = if len <= window {
                    run.add(PREFETCH_BYTES).prefetch();
                    if run.nth::<T>(window).address() > readable_end {
                        let copy = Ptr::to_mut(&mut padded);
                        copy.copy_from(run, len * size_of::<T>());
                        run = copy;
                    }
                    scan_short::<S, T, KIND>(simd, keys, run, len, positions.is_some())
                } else {
                    scan_long::<S, T, KIND>(simd, keys, run, len, positions.is_some())
                };
                let known: T = results.get(result);
                results.set(result, Ord::max(known, key));
                if let Some(positions) = positions {
                    let is_better = rank::<T, KIND>(key) > rank::<T, KIND>(known);
                    let new = origin + (rows.start + position) as i64;
                    positions
                        .set(result, select_unpredictable(is_better, new, positions.get(result)));
                }
            }
        }
    }
}

/// The number of vectors that are read for a short run whatever its length, so that typical lengths
/// cause no branch mispredictions.
#[inline(always)]
const fn short_vectors<T>() -> usize {
    if size_of::<T>() >= 4 { 2 } else { 1 }
}

/// Returns the greatest key of a short run, and its first position if `finds_position`.
///
/// # Safety
/// `run` must have [`short_vectors`] readable vectors, and they must hold at least `len` values.
#[inline(always)]
unsafe fn scan_short<S: Simd, T: Key, const KIND: u8>(
    simd: S,
    keys: Keys,
    run: Ptr,
    len: usize,
    finds_position: bool,
) -> (T, usize) {
    let (lanes, lowest) = (T::Native::<S>::LEN, T::Native::<S>::splat(simd, T::LOWEST));
    let mut vectors = [lowest; 2];
    for (nth, vector) in vectors[..short_vectors::<T>()].iter_mut().enumerate() {
        let numbers = T::Native::<S>::from_fn(
            simd,
            #[inline(always)]
            |lane| T::from_u64((nth * lanes + lane) as u64),
        );
        // SAFETY: the caller guarantees this vector.
        let all = keys.encode::<S, T, KIND>(unsafe { run.nth::<T>(nth * lanes).load(simd) });
        *vector = numbers.simd_lt(T::from_u64(len as u64)).select(all, lowest);
    }
    let best = vectors[0].max(vectors[1]).reduce_max();
    let mut matches = 0;
    if finds_position {
        for (nth, vector) in vectors[..short_vectors::<T>()].iter().enumerate() {
            matches |= vector.simd_ge(rank::<T, KIND>(best)).to_bitmask() << (nth * lanes);
        }
    }
    (best, matches.trailing_zeros() as usize)
}

/// Like [`scan_short`], for a run of any length. It reads blocks until a key cannot be beaten, and
/// then searches only the first block that held the extreme.
///
/// # Safety
/// `run` must have `len` values, which must fill at least one vector.
#[inline(always)]
unsafe fn scan_long<S: Simd, T: Key, const KIND: u8>(
    simd: S,
    keys: Keys,
    run: Ptr,
    len: usize,
    finds_position: bool,
) -> (T, usize) {
    let (lanes, block) = (T::Native::<S>::LEN, EXTREME_BLOCK_BYTES / size_of::<T>());
    // The first block is short, in case it settles the result, and ends on a cache line's boundary,
    // so that later loads are aligned.
    let head = (2 * LINE - run.address() % LINE) / size_of::<T>();
    let (mut start, mut end) = (0, if len > block / 4 { head } else { len });
    let (mut best, mut best_start) = (T::LOWEST, 0);
    loop {
        // A short last block starts early. Seeing a value twice changes nothing.
        start = Ord::min(start, end - lanes);
        // SAFETY: the block lies inside the run, and fills a vector.
        let key = unsafe { greatest::<S, T, KIND>(simd, keys, run.nth::<T>(start), end - start) };
        let is_better = rank::<T, KIND>(key) > rank::<T, KIND>(best);
        (best, best_start) =
            (Ord::max(best, key), select_unpredictable(is_better, start, best_start));
        if end == len || best == T::HIGHEST {
            break;
        }
        (start, end) = (end, len.min(end + block));
    }
    while finds_position && best_start < len {
        let at = Ord::min(best_start, len - lanes);
        // SAFETY: the vector ends within the run.
        let vector = keys.encode::<S, T, KIND>(unsafe { run.nth::<T>(at).load(simd) });
        let matches = vector.simd_ge(rank::<T, KIND>(best)).to_bitmask();
        if matches != 0 {
            return (best, at + matches.trailing_zeros() as usize);
        }
        best_start += lanes;
    }
    // The search fails only if another thread has changed the values.
    (best, 0)
}

/// Returns the greatest key of a block.
///
/// # Safety
/// `block` must have `len` values, which must fill at least one vector.
#[inline(always)]
unsafe fn greatest<S: Simd, T: Key, const KIND: u8>(
    simd: S,
    keys: Keys,
    block: Ptr,
    len: usize,
) -> T {
    let lanes = T::Native::<S>::LEN;
    macro_rules! load {
        ($at:expr) => {{
            // SAFETY: every use below passes at most `len - lanes`.
            let bits: T::Native<S> = unsafe { block.nth::<T>($at).load(simd) };
            if KIND == FLOAT { bits } else { keys.encode::<S, T, KIND>(bits) }
        }};
    }
    // Read as integers, a float extreme or NaN is the signed maximum, the signed minimum or the
    // unsigned maximum. Tracking those three is cheaper than encoding every float.
    let (first, last) = (load!(0), load!(len - lanes));
    let (mut high, mut low) = (first.max(last), first.min(last));
    let mut unsigned = (first ^ T::LOWEST).max(last ^ T::LOWEST);
    let mut done = usize::from(len / lanes % 2 == 1) * lanes;
    while done + 2 * lanes <= len {
        block.nth::<T>(done).add(PREFETCH_BYTES).prefetch_lines(2 * lanes * size_of::<T>());
        let (a, b) = (load!(done), load!(done + lanes));
        (high, low) = (high.max(a.max(b)), low.min(a.min(b)));
        unsigned = unsigned.max((a ^ T::LOWEST).max(b ^ T::LOWEST));
        done += 2 * lanes;
    }
    if KIND == FLOAT {
        high = keys.encode::<S, T, KIND>(high).max(keys.encode::<S, T, KIND>(low));
        high = high.max(keys.encode::<S, T, KIND>(unsigned ^ T::LOWEST));
    }
    high.reduce_max()
}
