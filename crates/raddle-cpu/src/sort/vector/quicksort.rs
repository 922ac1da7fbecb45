//! A vectorised quicksort on one thread, in place. Networks sort the shortest parts.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::network::{sort_short, sort_vectors};
use super::simd::{Key, KeySimd};
use super::split::{split_in_place, split_into};
use super::{Codec, pivots};
use crate::runtime::Ptr;
use crate::runtime::interrupt::checkpoint;
use crate::tuning::sort::MIN_SCATTERED_SAMPLE;

/// The keys in a scattered sample. Every instruction set has a network for this many.
const SAMPLE: usize = 64;
/// The sort checks for an interruption before it splits a part of at least this many keys.
const MIN_CHECKED_KEYS: usize = 1 << 18;

/// Writes the elements of `from` to `to`, in order. The first split also encodes them.
///
/// # Safety
/// `from` and `to` must be disjoint and have `len` elements, and `to` must be private.
#[inline(always)]
pub unsafe fn sort_elements<S: KeySimd>(
    simd: S,
    codec: &Codec<S::Key>,
    from: Ptr,
    to: Ptr,
    len: usize,
) {
    // SAFETY: the caller guarantees both lists, and one that no network takes fills many vectors.
    unsafe {
        if len <= S::NETWORK_KEYS {
            let codec = codec.unless_identity();
            return sort_short(simd, (from, codec), (to, codec), len);
        }
        let [least, median, greatest] = simd.vectorize(
            #[inline(always)]
            move || sample(simd, from, *codec, len),
        );
        let bound = pivots::bound_from_sample(least, median, greatest)
            .unwrap_or_else(|| pivots::bound_in_range(S::Key::MIN, S::Key::MAX, Some(median)));
        let less = split_into(simd, codec, from, to, len, bound);
        let sort = Quicksort::whole(simd, codec, to, len);
        sort.sort(0..less);
        sort.sort(less..len);
    }
}

/// What stays the same during one sort.
pub struct Quicksort<'a, S: KeySimd> {
    pub simd: S,
    /// Decodes the sorted keys.
    pub codec: Option<&'a Codec<S::Key>>,
    pub keys: Ptr,
    /// A part that lies outside this range is neither sorted nor decoded.
    pub wanted: Range<usize>,
    pub is_interruptible: bool,
}

impl<'a, S: KeySimd> Quicksort<'a, S> {
    pub fn whole(simd: S, codec: &'a Codec<S::Key>, keys: Ptr, len: usize) -> Self {
        Self { simd, codec: codec.unless_identity(), keys, wanted: 0..len, is_interruptible: true }
    }

    /// # Safety
    /// The keys must be private and have this part.
    #[inline(always)]
    pub unsafe fn sort(&self, part: Range<usize>) {
        // SAFETY: the requirements are the same.
        unsafe { self.sort_within(pivots::budget(part.len()), part.start, part.len()) }
    }

    /// # Safety
    /// The keys must be private and have the `len` keys from `start`.
    #[inline(always)]
    unsafe fn sort_within(&self, budget: u32, start: usize, len: usize) {
        if start < self.wanted.end && self.wanted.start < start + len {
            let keys = self.keys.nth::<S::Key>(start);
            // SAFETY: the caller guarantees the keys, and each call gets a length that it accepts.
            unsafe {
                match len <= S::NETWORK_KEYS {
                    true => sort_short(self.simd, (keys, None), (keys, self.codec), len),
                    false => self.sort_long(budget, start, len),
                }
            }
        }
    }

    /// # Safety
    /// As for [`sort_within`](Self::sort_within).
    unsafe fn sort_long(&self, mut budget: u32, mut start: usize, mut len: usize) {
        // SAFETY: each split divides the part in two. A part that is too long for a network has
        // enough vectors for a sample and for a split, and a bound is greater than some key.
        self.simd.vectorize(
            #[inline(always)]
            move || unsafe {
                while len > S::NETWORK_KEYS
                    && start < self.wanted.end
                    && self.wanted.start < start + len
                {
                    let keys = self.keys.nth::<S::Key>(start);
                    if len >= MIN_CHECKED_KEYS && self.is_interruptible {
                        checkpoint();
                    }
                    let Some(bound) = choose_bound(self.simd, keys, len, budget > 0) else {
                        if let Some(element) = self.codec.map(|codec| codec.decode(keys.read(0))) {
                            (0..len).for_each(|nth| keys.set(nth, element));
                        }
                        return;
                    };
                    let less = split_in_place(self.simd, keys, len, bound);
                    let more = len - less;
                    // Recursing only into the shorter side limits the depth of the stack.
                    let shorter = select_unpredictable(less < more, start, start + less);
                    start = select_unpredictable(less < more, start + less, start);
                    (budget, len) = (budget.saturating_sub(1), less.max(more));
                    self.sort_within(budget, shorter, less.min(more));
                }
                self.sort_within(budget, start, len);
            },
        );
    }
}

/// Returns a bound that leaves keys on both sides, or `None` if the keys are all equal.
///
/// # Safety
/// `keys` must have `len` keys, which are too many for a network.
#[inline(always)]
unsafe fn choose_bound<S: KeySimd>(
    simd: S,
    keys: Ptr,
    len: usize,
    has_budget: bool,
) -> Option<S::Key> {
    // SAFETY: the caller guarantees the keys.
    let [least, median, greatest] = unsafe { sample(simd, keys, Codec::IDENTITY, len) };
    if has_budget && let Some(bound) = pivots::bound_from_sample(least, median, greatest) {
        return Some(bound);
    }
    // SAFETY: the caller guarantees the keys.
    let (least, greatest) = unsafe { extremes(simd, keys, len) };
    (least < greatest)
        .then(|| pivots::bound_in_range(least, greatest, has_budget.then_some(median)))
}

/// Returns the least and the greatest of `len` keys.
///
/// # Safety
/// `keys` must have `len` keys, which fill at least one vector.
#[inline(always)]
unsafe fn extremes<S: KeySimd>(simd: S, keys: Ptr, len: usize) -> (S::Key, S::Key) {
    // SAFETY: each vector is within the caller's keys.
    let last: S::Vector = unsafe { keys.nth::<S::Key>(len - S::LANES).read(0) };
    let (mut least, mut greatest) = (last, last);
    for nth in 0..len / S::LANES {
        // SAFETY: as above.
        let vector = unsafe { keys.read(nth) };
        (least, greatest) = (simd.min_max(least, vector).0, simd.min_max(greatest, vector).1);
    }
    (0..S::LANES).fold((S::Key::MAX, S::Key::MIN), |(a, b), lane| {
        (a.min(simd.lane(least, lane)), b.max(simd.lane(greatest, lane)))
    })
}

/// Returns the least, the median and the greatest key of a sample.
///
/// # Safety
/// `from` must have `len` elements, which fill at least four vectors.
#[inline(always)]
unsafe fn sample<S: KeySimd>(simd: S, from: Ptr, reader: Codec<S::Key>, len: usize) -> [S::Key; 3] {
    if len >= MIN_SCATTERED_SAMPLE {
        let mut keys = [S::Key::ZERO; SAMPLE];
        for (nth, key) in keys.iter_mut().enumerate() {
            // SAFETY: a sample's position is less than `len`.
            *key = unsafe { from.read(pivots::position(nth, SAMPLE, len)) };
        }
        let at = Ptr::to_mut(&mut keys);
        // SAFETY: the array has `SAMPLE` keys.
        unsafe { sort_short(simd, (at, reader.unless_identity()), (at, None), SAMPLE) };
        return [keys[0], keys[SAMPLE / 2], keys[SAMPLE - 1]];
    }
    let mut vectors = [simd.splat(S::Key::ZERO); 3];
    for (nth, vector) in vectors.iter_mut().enumerate() {
        // SAFETY: the last vector starts three quarters of the way along.
        let bits = unsafe { from.nth::<S::Key>((nth + 1) * (len / 4)).read(0) };
        *vector = reader.encode_vector(simd, bits);
    }
    let (low, high) = simd.min_max(vectors[0], vectors[1]);
    let mut medians = [simd.min_max(low, simd.min_max(high, vectors[2]).0).1];
    sort_vectors(simd, &mut medians);
    let [medians] = medians;
    [simd.lane(medians, 0), simd.lane(medians, S::LANES / 2), simd.lane(medians, S::LANES - 1)]
}
