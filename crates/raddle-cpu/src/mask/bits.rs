//! A mask packed to one bit an element, with running counts to find any set bit quickly.

use std::ops::Range;

use fearless_simd::{Simd, SimdBase, SimdMask, u8x64, u16x8};
use raddle_core::{DType, Input, MaskPlan, Result, View};

use crate::Cpu;
use crate::map::copy;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, Scratch, memory, pool};

/// Elements in a word.
pub const WORD: usize = 64;
/// Words between running counts.
const GROUP: usize = 64;

/// For each byte, the positions of its set bits.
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

/// The plan's buffer holds the words, then the number of set bits before each group of them.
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
        with_simd!(|simd| for group in groups {
            let first = group * GROUP;
            let len = (size - first * WORD).min(WORD * GROUP);
            // SAFETY: this group's bytes, words and count.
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
    // SAFETY: the buffer is laid out as `Bits` reads it.
    Ok(unsafe { MaskPlan::new(size, total, data) })
}

/// Packs `len` bytes into words, and counts those that are not zero.
///
/// # Safety
/// `bytes` must have `len` bytes, and `words` must be aligned room for a bit for each, in whole
/// words.
#[inline(always)]
unsafe fn pack<S: Simd>(simd: S, bytes: Ptr, len: usize, words: Ptr) -> usize {
    let mut count = 0;

    for nth in 0..len.div_ceil(WORD) {
        bytes.add(nth * WORD + 2048).prefetch();
        // SAFETY: some of the caller's bytes, and the word for them.
        unsafe {
            words.set(nth, pack_word(simd, bytes.add(nth * WORD), len - nth * WORD));
            // Counting the stored word keeps the two in agreement even if the mask is changing.
            count += words.read_once::<u64>(nth).count_ones() as usize;
        }
    }
    count
}

/// A bit for each of the first [`WORD`] of `len` bytes, set if it is not zero.
///
/// # Safety
/// `bytes` must have `len` bytes, or a whole word's if that is fewer.
#[inline(always)]
pub unsafe fn pack_word<S: Simd>(simd: S, bytes: Ptr, len: usize) -> u64 {
    let vector: u8x64<S> = if len >= WORD {
        // SAFETY: the caller's bytes.
        unsafe { bytes.load(simd) }
    } else {
        let mut padded = [0_u8; WORD];
        // SAFETY: the caller's bytes, which are fewer than the room for them.
        unsafe { Ptr::to_mut(&mut padded).copy_from(bytes, len) };
        u8x64::load_array(simd, padded)
    };
    !vector.simd_eq(0).to_bitmask()
}

/// The positions of a word's set bits.
#[inline(always)]
pub fn set_bits(word: u64) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(|rest| rest.trailing_zeros() as usize)
}

/// Reads a plan made by [`plan_mask`].
#[derive(Clone, Copy)]
pub struct Bits<'a> {
    pub words: &'a [u64],
    counts: &'a [usize],
    pub size: usize,
    pub count: usize,
}

impl<'a> Bits<'a> {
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

    /// Whether so few bits are set that visiting each beats handling whole vectors.
    #[inline(always)]
    pub fn is_sparse(&self) -> bool {
        self.count < self.size / 10
    }

    /// The number of set bits before a word.
    #[inline(always)]
    pub fn rank(&self, word: usize) -> usize {
        if word == self.words.len() {
            return self.count;
        }
        let before = self.words[word - word % GROUP..word].iter();
        self.counts[word / GROUP] + before.map(|word| word.count_ones() as usize).sum::<usize>()
    }

    /// Writes the positions of the set bits numbered `ranks`, times `stride`, to `out` as `i64`.
    ///
    /// # Safety
    /// `out` must have room for them.
    pub unsafe fn positions(&self, ranks: Range<usize>, stride: isize, out: Ptr) {
        assert!(ranks.start < ranks.end && ranks.end <= self.count);
        with_simd!(|simd| {
            // Positions are first found as 16-bit distances, eight to a small store, then widened.
            const BATCH: usize = 128;
            let mut scratch = Scratch::<{ 2 * (BATCH + WORD + 8) }>::new();
            let (near, busy) = (scratch.ptr(), if self.is_sparse() { 16 } else { 1 });
            let (mut word, mut bits) = self.find(ranks.start);
            let (mut out, mut wanted) = (out, ranks.len());
            while wanted > 0 {
                if bits == u64::MAX && wanted >= WORD {
                    let mut offset = ((word * WORD) as isize).wrapping_mul(stride);
                    for nth in 0..WORD {
                        // SAFETY: the caller's room.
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
                    } else if bits.count_ones() >= busy {
                        let mut starts = u16x8::splat(simd, start);
                        for byte in bits.to_le_bytes() {
                            let set = u16x8::load_array(simd, SET_BITS[usize::from(byte)]);
                            // SAFETY: past a batch there is room for a word and eight more.
                            unsafe { near.nth::<u16>(found).store(set + starts) };
                            (starts, found) = (starts + 8, found + byte.count_ones() as usize);
                        }
                    } else {
                        while bits != 0 {
                            // SAFETY: past a batch there is room for a word.
                            unsafe { near.set(found, start + bits.trailing_zeros() as u16) };
                            (bits, found) = (bits & (bits - 1), found + 1);
                        }
                    }
                    word += 1;
                    bits = self.words.get(word).copied().unwrap_or(0);
                }
                let (found, first) = (found.min(wanted), (first * WORD) as isize);
                out.add(2048).prefetch_range(8 * found);
                for nth in 0..found {
                    // SAFETY: one of the distances just found, and the caller's room for it.
                    unsafe {
                        let position = first + near.read::<u16>(nth) as isize;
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

    /// The word that holds the set bit numbered `rank`, and its bits from that one on.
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
