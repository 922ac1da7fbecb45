//! A mask packed to one bit per element. Running counts of the set bits let a task start anywhere.
//!
//! A set bit's *position* is its flat index in the mask. Its *rank* is the number of set bits
//! before it.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdMask, u8x64, u16x8};
use raddle_core::{DType, Input, MaskPlan, Result, View};

use crate::Cpu;
use crate::map::copy;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr, Scratch, memory, pool};
use crate::tuning::masks::PREFETCH_BYTES;

/// The number of mask elements in a `u64` word.
pub const WORD: usize = 64;
/// A running count is stored once for each group of this many words.
const GROUP: usize = 64;

/// For each value of a byte, the positions of the set bits, padded with zeros.
pub static SET_BITS: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut byte = 0;
    while byte < 256 {
        let (mut rest, mut nth) = (byte as u8, 0);
        while rest != 0 {
            table[byte][nth] = rest.trailing_zeros() as u16;
            (rest, nth) = (rest & (rest - 1), nth + 1);
        }
        byte += 1;
    }
    table
};

/// Packs a boolean array. The plan's buffer holds the words, followed by the number of set bits
/// before each group of words.
pub fn plan_mask(mask: &View) -> Result<MaskPlan> {
    assert_eq!(mask.dtype(), DType::Bool);
    if !mask.is_c_contiguous() {
        let packed = View::allocate(&Cpu, mask.shape(), DType::Bool)?;
        copy(Input::View(mask), &packed);
        return plan_mask(&packed);
    }
    let (size, bytes) = (mask.size(), Ptr::first(mask));
    let (words, groups) = (size.div_ceil(WORD), size.div_ceil(WORD * GROUP));
    let data = memory::allocate(8 * (words + groups), false)?;
    let (packed, counts) = (Ptr::start(&data), Ptr::start(&data).nth::<u64>(words));
    pool::for_ranges(groups, WORD * GROUP, |groups| {
        with_simd!(avx512: extended, |simd| for group in groups {
            let first = group * GROUP;
            let len = (size - first * WORD).min(WORD * GROUP);
            // SAFETY: the mask has `len` bytes for this group, and the buffer has its words and
            // count.
            unsafe {
                counts
                    .set(group, pack(simd, bytes.add(first * WORD), len, packed.nth::<u64>(first)))
            };
        })
    });
    let mut total = 0;
    for group in 0..groups {
        // SAFETY: every group's count has just been written.
        unsafe {
            let count: usize = counts.read(group);
            counts.set(group, total);
            total += count;
        }
    }
    // SAFETY: the buffer is laid out as `PackedMask` expects.
    Ok(unsafe { MaskPlan::new(size, total, data) })
}

/// Packs `len` bytes into words, and returns the number of nonzero bytes.
///
/// # Safety
/// `bytes` must have `len` bytes, and `words` must be aligned and have room for `len` bits,
/// rounded up to whole words.
#[inline(always)]
unsafe fn pack<S: Simd>(simd: S, bytes: Ptr, len: usize, words: Ptr) -> usize {
    let mut count = 0;

    for nth in 0..len.div_ceil(WORD) {
        bytes.add(nth * WORD + PREFETCH_BYTES).prefetch();
        // SAFETY: the word starts within the `len` bytes, and `words` has room for it.
        unsafe {
            words.set(nth, pack_word(simd, bytes.add(nth * WORD), len - nth * WORD));
            // Counting the stored word keeps the count right even if another thread changes the
            // mask.
            count += words.read_once::<u64>(nth).count_ones() as usize;
        }
    }
    count
}

/// Packs the first [`WORD`] of `len` bytes into a word, in which each nonzero byte sets a bit.
///
/// # Safety
/// `bytes` must have at least `len.min(WORD)` bytes.
#[inline(always)]
pub unsafe fn pack_word<S: Simd>(simd: S, bytes: Ptr, len: usize) -> u64 {
    let vector: u8x64<S> = if len >= WORD {
        // SAFETY: the caller guarantees `WORD` bytes.
        unsafe { bytes.load(simd) }
    } else {
        let mut padded = [0_u8; WORD];
        // SAFETY: the caller guarantees `len` bytes, and `padded` is longer than that.
        unsafe { Ptr::to_mut(&mut padded).copy_from(bytes, len) };
        u8x64::load_array(simd, padded)
    };
    !vector.simd_eq(0).to_bitmask()
}

/// Iterates over the positions of a word's set bits.
#[inline(always)]
pub fn set_bits(word: u64) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

/// Returns the bits of a word that cover the lanes of the word's `nth` vector.
#[inline(always)]
pub fn lane_bits<S: Simd, V: SimdBase<S>>(word: u64, nth: usize) -> u64 {
    word >> (nth * V::LEN) & u64::MAX >> (WORD - V::LEN)
}

/// Prefetches as many bytes as one word's rows take, some way past the word that starts at `rows`.
#[inline(always)]
pub fn prefetch_ahead_of_word<T>(rows: Ptr) {
    for line in 0..size_of::<T>() {
        rows.add(PREFETCH_BYTES + line * LINE).prefetch();
    }
}

/// Reads a plan made by [`plan_mask`].
#[derive(Clone, Copy)]
pub struct PackedMask<'a> {
    pub words: &'a [u64],
    /// The number of set bits before each group of words.
    counts: &'a [usize],
    /// The number of bits.
    pub size: usize,
    /// The number of set bits.
    pub count: usize,
}

impl<'a> PackedMask<'a> {
    #[inline]
    pub fn of(plan: &'a MaskPlan) -> Self {
        let (size, start) = (plan.size(), Ptr::start(plan.data()));
        let (words, groups) = (size.div_ceil(WORD), size.div_ceil(WORD * GROUP));
        // SAFETY: `plan_mask` filled this private buffer in this form, and nothing writes it again.
        let (words, counts) = unsafe {
            (
                std::slice::from_raw_parts(start.span(words), words),
                std::slice::from_raw_parts(start.nth::<u64>(words).span(groups), groups),
            )
        };
        Self { words, counts, size, count: plan.count() }
    }

    /// Returns whether so few bits are set that visiting each bit is faster than a table lookup.
    #[inline(always)]
    fn is_sparse(&self) -> bool {
        self.count < self.size / 10
    }

    /// Returns the number of set bits before a word.
    #[inline(always)]
    pub fn count_before(&self, word: usize) -> usize {
        if word == self.words.len() {
            return self.count;
        }
        let before = self.words[word - word % GROUP..word].iter();
        self.counts[word / GROUP] + before.map(|word| word.count_ones() as usize).sum::<usize>()
    }

    /// Writes the positions of the set bits with these ranks, times `stride`, to `out` as `i64`.
    ///
    /// # Safety
    /// `out` must have room for an `i64` for each rank.
    pub unsafe fn write_positions(&self, ranks: Range<usize>, stride: isize, out: Ptr) {
        assert!(ranks.start < ranks.end && ranks.end <= self.count);
        with_simd!(avx512: extended, |simd| {
            // A batch of positions is first listed as 16-bit distances from the batch's first word,
            // which can be stored eight at a time. The distances are then widened to 64 bits.
            const BATCH: usize = 128;
            let mut scratch = Scratch::<{ 2 * (BATCH + WORD + 8) }>::new();
            let (distances, min_bits_for_table) =
                (scratch.ptr(), if self.is_sparse() { 16 } else { 1 });
            let (mut word, mut bits) = self.find(ranks.start);
            let (mut out, mut wanted) = (out, ranks.len());
            while wanted > 0 {
                if bits == u64::MAX && wanted >= WORD {
                    let mut offset = ((word * WORD) as isize).wrapping_mul(stride);
                    for nth in 0..WORD {
                        // SAFETY: `out` has room for `wanted` more positions, which is at least
                        // `WORD`.
                        unsafe { out.set(nth, offset) };
                        offset = offset.wrapping_add(stride);
                    }
                    (out, wanted, word) = (out.nth::<isize>(WORD), wanted - WORD, word + 1);
                    bits = self.words.get(word).copied().unwrap_or(0);
                    continue;
                }
                let (first, mut found) = (word, 0);
                while found < wanted.min(BATCH) && word - first < (1 << 16) / WORD {
                    let start = ((word - first) * WORD) as u16;
                    if bits == u64::MAX && word > first {
                        break;
                    } else if bits.count_ones() >= min_bits_for_table {
                        let mut starts = u16x8::splat(simd, start);
                        for byte in bits.to_le_bytes() {
                            let set = u16x8::load_array(simd, SET_BITS[usize::from(byte)]);
                            // SAFETY: the scratch has room for a batch, a word and eight more
                            // entries.
                            unsafe { distances.nth::<u16>(found).store(set + starts) };
                            (starts, found) = (starts + 8, found + byte.count_ones() as usize);
                        }
                    } else {
                        while bits != 0 {
                            // SAFETY: the scratch has room for a batch and a word.
                            unsafe { distances.set(found, start + bits.trailing_zeros() as u16) };
                            (bits, found) = (bits & (bits - 1), found + 1);
                        }
                    }
                    word += 1;
                    bits = self.words.get(word).copied().unwrap_or(0);
                }
                let (found, first) = (found.min(wanted), (first * WORD) as isize);
                out.add(PREFETCH_BYTES).prefetch_range(8 * found);
                for nth in 0..found {
                    // SAFETY: the scratch holds `found` distances, and `out` has room for as many.
                    unsafe {
                        let position = first + distances.read::<u16>(nth) as isize;
                        out.set(
                            nth,
                            if stride == 1 { position } else { position.wrapping_mul(stride) },
                        );
                    }
                }
                (out, wanted) = (out.nth::<isize>(found), wanted - found);
            }
        })
    }

    /// Returns the number of the word that holds the set bit of this rank, and that word with all
    /// earlier bits cleared.
    #[inline(always)]
    fn find(&self, rank: usize) -> (usize, u64) {
        let group = self.counts.partition_point(|&before| before <= rank) - 1;
        let (mut word, mut skip) = (group * GROUP, rank - self.counts[group]);
        while self.words[word].count_ones() as usize <= skip {
            skip -= self.words[word].count_ones() as usize;
            word += 1;
        }
        (word, (0..skip).fold(self.words[word], |bits, _| bits & (bits - 1)))
    }
}
