//! The stable argsort of one list of keys, on one thread. It neither allocates nor unwinds, so
//! compiled code calls it for each group.

use std::ops::Range;

use crate::runtime::simd::with_simd;
use crate::runtime::{Scratch, freeze};
use crate::sort::vector::{
    Key, Packing, Sorter, Spread, argsort_by_ranks, pack_words, sorter32, sorter64,
};
use crate::tuning::sort::MIN_CHECKED_FOR_ORDER;

/// A list's keys must be readable up to the next multiple of this number.
pub const LIST_PADDING: usize = 16;
/// Up to this many keys are packed into words of 32 bits, on the stack.
pub const MAX_SHORT: usize = 1 << 10;

/// Writes to `order[wanted]` the positions that a stable sort of the keys would put there. The rest
/// of `order` gets arbitrary values. `wanted` is not empty, and `keys` is at least as long as
/// `order`, rounded up to [`LIST_PADDING`].
#[inline]
pub fn argsort_list(keys: &[u64], order: &mut [u64], wanted: Range<usize>) {
    if !argsort_by_ranks(keys, order, wanted.clone()) {
        match order.len() <= MAX_SHORT {
            true => argsort_short(keys, order, wanted),
            false => argsort_long(&keys[..order.len()], order, wanted),
        }
    }
}

/// Sorts consecutive lists of `len` keys each. `keys` has [`LIST_PADDING`] more keys than `order`.
pub fn argsort_lists(keys: &[u64], order: &mut [u64], len: usize) {
    match len {
        1 => order.fill(0),
        2 => argsort_tiny::<2>(keys, order),
        3 => argsort_tiny::<3>(keys, order),
        4 => argsort_tiny::<4>(keys, order),
        _ => {
            for (nth, order) in order.chunks_mut(len).enumerate() {
                argsort_list(&keys[nth * len..], order, 0..len);
            }
        }
    }
}

/// Compares each pair of keys once, for lists that would leave most of a vector idle.
fn argsort_tiny<const LEN: usize>(keys: &[u64], order: &mut [u64]) {
    let keys = keys.as_chunks::<LEN>().0;
    for (nth, order) in order.as_chunks_mut::<LEN>().0.iter_mut().enumerate() {
        let (keys, mut ranks) = (keys[nth], [0; LEN]);
        for later in 0..LEN {
            for earlier in 0..later {
                let falls = usize::from(keys[later] < keys[earlier]);
                (ranks[earlier], ranks[later]) = (ranks[earlier] + falls, ranks[later] + 1 - falls);
            }
        }
        (0..LEN).for_each(|position| order[ranks[position]] = position as u64);
    }
}

fn argsort_short(keys: &[u64], order: &mut [u64], wanted: Range<usize>) {
    let (len, padded) = (order.len(), order.len().next_multiple_of(LIST_PADDING));
    let mut scratch = Scratch::<{ 4 * MAX_SHORT }>::new();
    freeze(scratch.ptr().raw());
    // SAFETY: the scratch is aligned and has room for the words, and `freeze` has initialized it.
    let words =
        unsafe { std::slice::from_raw_parts_mut(scratch.ptr().span::<i32>(padded), padded) };
    let packing = pack_words(keys, len, words);
    with_simd!(|_| {
        sort_words(sorter32(), packing, keys, &mut words[..len], wanted.clone());
        let (order, words) = (&mut order[wanted.clone()], &words[wanted]);
        for nth in 0..order.len() {
            order[nth] = packing.position(words[nth]);
        }
    });
}

fn argsort_long(keys: &[u64], order: &mut [u64], wanted: Range<usize>) {
    let words = as_words(order);
    with_simd!(|_| {
        let packing = Packing::new::<i64>(Spread::of(keys), keys.len() - 1);
        for (position, (word, &key)) in words.iter_mut().zip(keys).enumerate() {
            *word = packing.word(key, position as u64);
        }
        sort_words(sorter64(), packing, keys, words, wanted.clone());
        for word in &mut words[wanted] {
            *word = packing.position(*word) as i64;
        }
    });
}

#[inline(always)]
fn as_words(order: &mut [u64]) -> &mut [i64] {
    // SAFETY: the two types have the same layout, and every bit pattern is valid in both.
    unsafe { std::slice::from_raw_parts_mut(order.as_mut_ptr().cast(), order.len()) }
}

/// Moves to `words[wanted]` the words that a stable sort by the whole keys would put there.
#[inline(always)]
fn sort_words<W: Key>(
    sorter: &dyn Sorter<W>,
    packing: Packing,
    keys: &[u64],
    words: &mut [W],
    wanted: Range<usize>,
) {
    // Only the wanted words and their two neighbours can show a tie that matters.
    let near = wanted.start.saturating_sub(1)..words.len().min(wanted.end + 1);
    if words.len() < MIN_CHECKED_FOR_ORDER || !words.is_sorted() {
        sorter.sort_range(words, near.clone());
    }
    if !packing.is_exact && packing.has_ties(&words[near.clone()]) {
        if near.len() < words.len() {
            sorter.sort_range(words, 0..words.len());
        }
        break_ties(packing, keys, words);
    }
}

/// Orders each run of words with equal leading bits by the whole keys.
#[inline(never)]
fn break_ties<W: Key>(packing: Packing, keys: &[u64], words: &mut [W]) {
    let whole = |word: W| (keys[packing.position(word) as usize], word);
    let mut next = 1;
    while next < words.len() {
        let word = words[next];
        if whole(words[next - 1]).0 <= whole(word).0 {
            next += 1;
            continue;
        }
        let tied = |other: &&W| packing.ties(**other, word);
        let start = next - words[..next].iter().rev().take_while(tied).count();
        next += words[next..].iter().take_while(tied).count();
        words[start..next].sort_unstable_by_key(|&word| whole(word));
    }
}
