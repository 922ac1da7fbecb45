//! The stable argsort that compiled code calls for one group, on one thread.
//!
//! Each key's leading bits are packed with its position into one word, so that all words differ and
//! any method of sorting them is stable. Keys whose leading bits tie are put in order afterwards.

use std::ops::Range;

use crate::runtime::simd::with_simd;

/// Up to this many keys are ranked whole, which needs no preparation.
const TINY: usize = 8;
/// Up to this many keys are packed into 32 bits, and sorted by SIMD comparisons with no branch.
const SHORT: usize = 256;
const LANES: usize = 16;

/// Writes to `order[wanted]` the positions that a stable sort of `keys` would put there. The rest of
/// `order` gets arbitrary values.
pub fn argsort(keys: &[u64], order: &mut [u64], wanted: Range<usize>) {
    if keys.len() <= TINY {
        with_simd!(|_| argsort_tiny(keys, order));
    } else if keys.len() <= 2 * LANES {
        with_simd!(|_| argsort_short::<{ 2 * LANES }>(keys, order, wanted));
    } else if keys.len() <= SHORT {
        with_simd!(|_| argsort_short::<SHORT>(keys, order, wanted));
    } else {
        argsort_long(keys, order, wanted);
    }
}

#[inline(always)]
fn argsort_tiny(keys: &[u64], order: &mut [u64]) {
    let own: [u64; TINY] = std::array::from_fn(|lane| keys.get(lane).copied().unwrap_or(0));
    let mut ranks = [0; TINY];
    for (position, &other) in keys.iter().enumerate() {
        for lane in 0..TINY {
            ranks[lane] +=
                usize::from((other < own[lane]) | (other == own[lane]) & (position < lane));
        }
    }
    for (position, &rank) in ranks[..keys.len()].iter().enumerate() {
        order[rank] = position as u64;
    }
}

/// Returns the least key, and the left shift that moves the keys' differences to the top bits.
#[inline(always)]
fn normalization(keys: &[u64]) -> (u64, u32) {
    let (mut least, mut greatest) = (u64::MAX, 0);
    for &key in keys {
        (least, greatest) = (least.min(key), greatest.max(key));
    }
    (least, (greatest - least).leading_zeros().min(63))
}

/// `N` is a multiple of `LANES` that is at least the number of keys, and at most `SHORT`.
#[inline(always)]
fn argsort_short<const N: usize>(keys: &[u64], order: &mut [u64], wanted: Range<usize>) {
    let len = keys.len();
    let (least, shift) = normalization(keys);
    let from_end = len - wanted.start < wanted.end;
    let needed = if from_end { len - wanted.start } else { wanted.end };
    let selects = 4 * needed <= len;
    // Inverting the words turns a selection of the greatest into a selection of the least.
    let flip = if selects && from_end { u32::MAX } else { 0 };
    let mut words = [u32::MAX; N];
    for (position, (word, &key)) in words.iter_mut().zip(keys).enumerate() {
        *word = (((key - least) << shift >> 32) as u32 & !0xFF | position as u32) ^ flip;
    }
    let blocks = &words.as_chunks::<LANES>().0[..len.div_ceil(LANES)];
    let mut sorted = [0; N];
    let count = match selects {
        true => select_least(blocks, len, needed, &mut sorted),
        false => rank_all(blocks, len, &mut sorted),
    };
    let first = if flip == 0 { 0 } else { len - count };
    let (sorted, order) = (&mut sorted[..count], &mut order[first..first + count]);
    if flip != 0 {
        sorted.reverse();
    }
    for (position, &word) in order.iter_mut().zip(&*sorted) {
        *position = u64::from((word ^ flip) & 0xFF);
    }
    let mut has_ties = false;
    for (a, b) in sorted.iter().zip(&sorted[1..]) {
        has_ties |= a ^ b <= 0xFF;
    }
    // With this shift, the packed bits are the whole key, so ties are already in order.
    if has_ties && shift < 40 {
        insertion_sort(keys, order);
    }
}

/// Sorts by counting the lesser words of each word. Returns `len`.
#[inline(always)]
fn rank_all<const N: usize>(blocks: &[[u32; LANES]], len: usize, sorted: &mut [u32; N]) -> usize {
    for block in blocks {
        let mut ranks = [0_u32; LANES];
        for &other in &blocks.as_flattened()[..len] {
            for lane in 0..LANES {
                ranks[lane] += u32::from(other < block[lane]);
            }
        }
        // The padding's rank is `len`, or that of a real word equal to it, so it does no harm.
        for lane in 0..LANES {
            sorted[ranks[lane] as usize % N] = block[lane];
        }
    }
    len
}

/// Finds the `needed` least words in order, and any more whose leading bits tie with the last of
/// them. Returns how many it found.
#[inline(always)]
fn select_least<const N: usize>(
    blocks: &[[u32; LANES]],
    len: usize,
    needed: usize,
    sorted: &mut [u32; N],
) -> usize {
    let mut floor = 0_u32;
    for count in 0..len {
        // The subtraction wraps the words already taken around to the top.
        let mut distances = [u32::MAX; LANES];
        for block in blocks {
            for lane in 0..LANES {
                distances[lane] = distances[lane].min(block[lane].wrapping_sub(floor));
            }
        }
        let word = floor.wrapping_add(distances.into_iter().fold(u32::MAX, u32::min));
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
    let (least, shift) = normalization(keys);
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
