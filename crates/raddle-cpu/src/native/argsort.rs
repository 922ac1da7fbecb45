//! The stable argsort that compiled code calls for one group, on one thread.
//!
//! Each key's leading bits are packed with its position into one word, so that all words differ and
//! any method of sorting them is stable. Keys whose leading bits tie are put in order afterwards.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{u32x16, u64x8};

use crate::runtime::simd::with_simd;

/// Up to this many keys are packed into 32 bits, and sorted by SIMD comparisons with no branch.
const SHORT: usize = 256;
/// The keys are read in blocks of this many.
pub const LANES: usize = 16;

/// Writes to `order[wanted]` the positions that a stable sort of the keys would put there. The rest
/// of `order` gets arbitrary values. `keys` is as long as `order`, rounded up to whole blocks.
pub fn argsort(keys: &[u64], order: &mut [u64], wanted: Range<usize>) {
    if order.len() <= 2 * LANES {
        with_simd!(avx512: extended, |simd| argsort_short::<_, { 2 * LANES }>(simd, keys, order, wanted));
    } else if order.len() <= SHORT {
        with_simd!(avx512: extended, |simd| argsort_short::<_, SHORT>(simd, keys, order, wanted));
    } else {
        argsort_long(&keys[..order.len()], order, wanted);
    }
}

/// Returns the least key, and the left shift that moves the keys' differences to the top bits.
#[inline(always)]
fn normalization<S: Simd>(simd: S, keys: &[u64], len: usize) -> (u64, u32) {
    let first = u64x8::splat(simd, keys[0]);
    let (mut least, mut greatest) = (first, first);
    let mut positions = u64x8::from_fn(simd, |lane| lane as u64);
    for block in keys.as_chunks::<8>().0 {
        let is_key = positions.simd_lt(u64x8::splat(simd, len as u64));
        let block = is_key.select(u64x8::from_slice(simd, block), first);
        (least, greatest, positions) = (least.min(block), greatest.max(block), positions + 8);
    }
    let least = least.reduce_min();
    (least, (greatest.reduce_max() - least).leading_zeros().min(63))
}

/// `N` is a multiple of `LANES` that is at least the number of keys, and at most `SHORT`.
#[inline(always)]
fn argsort_short<S: Simd, const N: usize>(
    simd: S,
    keys: &[u64],
    order: &mut [u64],
    wanted: Range<usize>,
) {
    let len = order.len();
    let (least, shift) = normalization(simd, keys, len);
    let from_end = len - wanted.start < wanted.end;
    let needed = if from_end { len - wanted.start } else { wanted.end };
    let selects = 4 * needed <= len;
    // Inverting the words turns a selection of the greatest into a selection of the least.
    let flip = if selects && from_end { u32::MAX } else { 0 };
    let mut words = [0; N];
    let mut positions = u32x16::from_fn(simd, |lane| lane as u32);
    for (words, keys) in
        words.as_chunks_mut::<LANES>().0.iter_mut().zip(keys.as_chunks::<LANES>().0)
    {
        let halves = [
            (u64x8::from_slice(simd, &keys[..8]) - least) << shift >> 32,
            (u64x8::from_slice(simd, &keys[8..]) - least) << shift >> 32,
        ];
        let leading = u32x16::from_fn(simd, |lane| halves[lane / 8][lane % 8] as u32);
        let is_key = positions.simd_lt(u32x16::splat(simd, len as u32));
        is_key
            .select((leading & !0xFF | positions) ^ flip, u32x16::splat(simd, u32::MAX))
            .store_slice(words);
        positions += LANES as u32;
    }
    let words = &words[..keys.len()];
    let mut sorted = [0; N];
    let count = match selects {
        true => select_least(simd, words, len, needed, &mut sorted),
        false => rank_all(simd, words, len, &mut sorted),
    };
    let first = if flip == 0 { 0 } else { len - count };
    let sorted = &mut sorted[..count];
    if flip != 0 {
        sorted.reverse();
    }
    // Only the wanted words and their two neighbours can show a tie that matters.
    let near = wanted.start.saturating_sub(1).max(first)..(wanted.end + 1).min(first + count);
    let (mut has_ties, mut previous) = (false, !sorted[near.start - first]);
    for (position, &word) in order[near.clone()].iter_mut().zip(&sorted[near.start - first..]) {
        *position = u64::from((word ^ flip) & 0xFF);
        (has_ties, previous) = (has_ties | (word ^ previous <= 0xFF), word);
    }
    // With this shift, the packed bits are the whole key, so ties are already in order.
    if has_ties && shift < 40 {
        let order = &mut order[first..first + count];
        order.iter_mut().zip(sorted).for_each(|(at, word)| *at = u64::from((*word ^ flip) & 0xFF));
        insertion_sort(keys, order);
    }
}

/// Sorts by counting the lesser words of each word. Returns `len`.
#[inline(always)]
fn rank_all<S: Simd, const N: usize>(
    simd: S,
    words: &[u32],
    len: usize,
    sorted: &mut [u32; N],
) -> usize {
    for block in words.as_chunks::<LANES>().0 {
        let (own, mut ranks) = (u32x16::from_slice(simd, block), u32x16::splat(simd, 0));
        // Whole blocks keep the branches predictable. The padding is less than no word.
        for others in words.as_chunks::<LANES>().0 {
            for &other in others {
                ranks = u32x16::splat(simd, other).simd_lt(own).select(ranks + 1, ranks);
            }
        }
        // The padding's rank is `len`, so it does no harm.
        for (&rank, &word) in ranks.as_slice().iter().zip(block) {
            sorted[rank as usize % N] = word;
        }
    }
    len
}

/// Finds the `needed` least words in order, and any more whose leading bits tie with the last of
/// them. Returns how many it found.
#[inline(always)]
fn select_least<S: Simd>(
    simd: S,
    words: &[u32],
    len: usize,
    needed: usize,
    sorted: &mut [u32],
) -> usize {
    let mut floor = 0_u32;
    for count in 0..len {
        // The subtraction wraps the words already taken around to the top.
        let mut distances = u32x16::splat(simd, u32::MAX);
        for block in words.as_chunks::<LANES>().0 {
            distances = distances.min(u32x16::from_slice(simd, block) - floor);
        }
        let word = floor.wrapping_add(distances.reduce_min());
        if count >= needed && word ^ sorted[count - 1] > 0xFF {
            return count;
        }
        (sorted[count], floor) = (word, word.wrapping_add(1));
    }
    len
}

/// Sorts positions that are almost in order by their keys. It is stable.
fn insertion_sort(keys: &[u64], order: &mut [u64]) {
    for next in 1..order.len() {
        let (position, mut at) = (order[next], next);
        while at > 0 && keys[order[at - 1] as usize] > keys[position as usize] {
            order[at] = order[at - 1];
            at -= 1;
        }
        order[at] = position;
    }
}

fn argsort_long(keys: &[u64], order: &mut [u64], wanted: Range<usize>) {
    let (least, greatest) =
        keys.iter().fold((u64::MAX, 0), |(a, b), &key| (key.min(a), key.max(b)));
    let shift = (greatest - least).leading_zeros().min(63);
    let position_bits = keys.len().next_power_of_two() as u64 - 1;
    for (position, (word, &key)) in order.iter_mut().zip(keys).enumerate() {
        *word = (key - least) << shift & !position_bits | position as u64;
    }
    let whole_key = |word: &u64| (keys[(word & position_bits) as usize], *word);
    let ties = |a: &u64, b: &u64| a ^ b <= position_bits;
    let compare = |a: &u64, b: &u64| match ties(a, b) {
        true => whole_key(a).cmp(&whole_key(b)),
        false => a.cmp(b),
    };
    if wanted.end < order.len() {
        order.select_nth_unstable_by(wanted.end, compare);
    }
    if wanted.start > 0 {
        order[..wanted.end].select_nth_unstable_by(wanted.start, compare);
    }
    let part = &mut order[wanted];
    part.sort_unstable();
    if shift < position_bits.count_ones() {
        part.chunk_by_mut(ties).for_each(|run| run.sort_unstable_by_key(whole_key));
    }
    part.iter_mut().for_each(|word| *word &= position_bits);
}
