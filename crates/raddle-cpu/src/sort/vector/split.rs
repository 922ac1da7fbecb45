//! Quicksort's partition step: moves the keys that are less than a bound before the others.
//!
//! Each vector is permuted so that its lesser keys come first, and is then stored whole at both
//! ends of the unfilled gap. Later stores overwrite the keys that landed at the wrong end.

use std::hint::select_unpredictable;

use super::codec::Codec;
use super::simd::{Key, KeySimd};
use crate::runtime::{Ptr, Scratch};
use crate::tuning::sort::SPLIT_PREFETCH_BYTES;

/// The in-place split reads this many vectors each time that it chooses an end.
const BLOCK: usize = 8;

/// The unfilled part of the output.
struct Gap<S: KeySimd> {
    simd: S,
    bound: S::Vector,
    keys: Ptr,
    start: usize,
    /// The length. Keeping this rather than the end saves an addition for each vector.
    len: usize,
}

impl<S: KeySimd> Gap<S> {
    /// # Safety
    /// The gap's first and last vectors must be writeable, and either the same or disjoint.
    #[inline(always)]
    unsafe fn push(&mut self, keys: S::Vector) {
        let (keys, less) = self.simd.split(keys, self.bound);
        self.len -= S::LANES;
        // SAFETY: these are the gap's first and last vectors.
        unsafe {
            self.keys.nth::<S::Key>(self.start).set(0, keys);
            self.keys.nth::<S::Key>(self.start + self.len).set(0, keys);
        }
        self.start += less;
    }

    /// Fills the gap with the keys at `from`, and returns where the lesser keys end.
    ///
    /// # Safety
    /// The gap must be writeable and at least two vectors long. `from` must have as many keys, and
    /// must not overlap it.
    #[inline(always)]
    unsafe fn fill(mut self, from: Ptr, reader: Option<Codec<S::Key>>) -> usize {
        let (simd, odd, vectors) = (self.simd, self.len % S::LANES, self.len / S::LANES);
        // SAFETY: each read is within the caller's keys. The odd keys go first, so the gap is a
        // whole number of vectors for every later push.
        unsafe {
            // The padding counts as less than the bound, and lands after the real lesser keys.
            let first = simd.first_or(load(simd, from, 0, reader), odd, simd.splat(S::Key::MIN));
            self.push(first);
            (self.start, self.len) = (self.start - (S::LANES - odd), vectors * S::LANES);
            let from = from.nth::<S::Key>(odd);
            for nth in 0..vectors {
                self.push(load(simd, from, nth, reader));
            }
        }
        self.start
    }
}

/// # Safety
/// The `nth` vector must be valid for reading.
#[inline(always)]
unsafe fn load<S: KeySimd>(
    simd: S,
    from: Ptr,
    nth: usize,
    reader: Option<Codec<S::Key>>,
) -> S::Vector {
    // SAFETY: the caller guarantees the vector.
    let bits = unsafe { from.read(nth) };
    match reader {
        Some(codec) => codec.encode_vector(simd, bits),
        None => bits,
    }
}

/// Encodes the elements of `from`. Writes the keys that are less than `bound` to the start of `to`,
/// and the others after them. Returns how many are less.
///
/// # Safety
/// `from` and `to` must be disjoint and have `len` keys, which fill at least two vectors. `bound`
/// must not be `Key::MIN`.
pub unsafe fn split_into<S: KeySimd>(
    simd: S,
    codec: &Codec<S::Key>,
    from: Ptr,
    to: Ptr,
    len: usize,
    bound: S::Key,
) -> usize {
    simd.vectorize(
        #[inline(always)]
        move || {
            let gap = Gap { simd, bound: simd.splat(bound), keys: to, start: 0, len };
            // SAFETY: the caller guarantees both ranges.
            unsafe { gap.fill(from, Some(*codec)) }
        },
    )
}

/// Like [`split_into`], but in place, for keys that are encoded already.
///
/// # Safety
/// `keys` must be private and have `len` keys, which fill at least two blocks.
/// `bound` must not be `Key::MIN`.
#[inline(always)]
pub unsafe fn split_in_place<S: KeySimd>(simd: S, keys: Ptr, len: usize, bound: S::Key) -> usize {
    simd.vectorize(
        #[inline(always)]
        move || {
            let (block, key_bytes) = (BLOCK * S::LANES, size_of::<S::Key>());
            let mut gap = Gap { simd, bound: simd.splat(bound), keys, start: 0, len };
            let mut scratch = Scratch::<{ 3 * BLOCK * 64 }>::new();
            let (aside, odd) = (scratch.ptr(), len % block);
            let (mut unread, mut unread_end) = (block + odd, len - block);
            // SAFETY: taking the keys at both ends leaves at least two blocks of room. Each round
            // reads a block at the end with less room, so both ends have a block of room for its
            // pushes. What is left of the gap is as long as the keys that are then set aside.
            unsafe {
                aside.nth::<S::Key>(block).copy_from(keys, 2 * block * key_bytes);
                let mut held: [S::Vector; BLOCK] = keys.nth::<S::Key>(unread_end).read(0);
                while unread < unread_end {
                    let reads_start = unread - gap.start <= block;
                    let first = select_unpredictable(reads_start, unread, unread_end - block);
                    unread += usize::from(reads_start) * block;
                    unread_end -= usize::from(!reads_start) * block;
                    let next = keys.nth::<S::Key>(first);
                    let ahead = select_unpredictable(
                        reads_start,
                        SPLIT_PREFETCH_BYTES,
                        -SPLIT_PREFETCH_BYTES,
                    );
                    next.offset(ahead).prefetch_lines(block * key_bytes);
                    // A block is pushed one round late, so the next choice need not wait for it.
                    for vector in std::mem::replace(&mut held, next.read(0)) {
                        gap.push(vector);
                    }
                }
                aside.set(0, held);
                gap.fill(aside, None)
            }
        },
    )
}
