//! A stable argsort of very few keys, which counts the keys that are less than each.
//!
//! That takes more comparisons than a sorting network, but none waits for another, and it needs no
//! room in a key for its position.

use std::ops::Range;

use super::simd::{Key, ListSimd, with_list_simd};
use crate::runtime::{Ptr, freeze};
use crate::tuning::sort::{MAX_RANKED_KEYS, MAX_RANKED_KEYS_WITHOUT_SIMD};

/// Writes to `order[wanted]` the positions that a stable sort would put there. Returns false, and
/// does nothing, if the list is too long. `keys` is as long as `order`, rounded up to 16.
#[inline]
pub fn argsort_by_ranks(keys: &[u64], order: &mut [u64], wanted: Range<usize>) -> bool {
    order.len() <= MAX_RANKED_KEYS
        && with_list_simd!(
            |narrow, wide| by_length(narrow, keys, order, wanted.clone())
                || by_length(wide, keys, order, wanted),
            scalar: without_vectors(keys, order, wanted)
        )
}

fn without_vectors(keys: &[u64], order: &mut [u64], _wanted: Range<usize>) -> bool {
    if order.len() > MAX_RANKED_KEYS_WITHOUT_SIMD {
        return false;
    }
    let keys = &keys[..order.len()];
    for (position, &key) in keys.iter().enumerate() {
        let (earlier, later) = keys.split_at(position);
        let before = earlier.iter().filter(|&&other| other <= key).count();
        order[before + later.iter().filter(|&&other| other < key).count()] = position as u64;
    }
    true
}

/// Returns false if the keys need more than four vectors, or wider lanes.
#[inline(always)]
fn by_length<S: ListSimd>(simd: S, keys: &[u64], order: &mut [u64], wanted: Range<usize>) -> bool {
    if size_of::<S::Key>() < 8 && (keys[0] ^ keys[order.len() - 1]) >> 32 != 0 {
        return false;
    }
    match order.len().div_ceil(S::LANES) {
        ..=1 => argsort::<S, 1>(simd, keys, order, wanted),
        2 => argsort::<S, 2>(simd, keys, order, wanted),
        3 => argsort::<S, 3>(simd, keys, order, wanted),
        4 if const { 3 * S::LANES < MAX_RANKED_KEYS } => argsort::<S, 4>(simd, keys, order, wanted),
        _ => false,
    }
}

#[inline(always)]
fn argsort<S: ListSimd, const ROWS: usize>(
    simd: S,
    keys: &[u64],
    order: &mut [u64],
    wanted: Range<usize>,
) -> bool {
    simd.vectorize(
        #[inline(always)]
        move || {
            let Some(rows) = load::<S, ROWS>(simd, keys, order.len()) else { return false };
            let ranks = count_lesser_keys(simd, rows);
            if wanted.len() <= 2 {
                order[wanted.start] = position_at(simd, &ranks, wanted.start);
                order[wanted.end - 1] = position_at(simd, &ranks, wanted.end - 1);
            } else {
                // SAFETY: the rows have a lane for each position.
                let rank_of =
                    |position| unsafe { Ptr::to(&ranks).read::<S::Key>(position) }.into() as usize;
                place_all(rank_of, order);
            }
            true
        },
    )
}

/// Returns signed keys, padded with the greatest. Lanes of 32 bits get the keys' low halves, or
/// `None` if the high halves differ.
#[inline(always)]
fn load<S: ListSimd, const ROWS: usize>(
    simd: S,
    keys: &[u64],
    len: usize,
) -> Option<[S::Vector; ROWS]> {
    let (from, sign) = (Ptr::to(&keys[..ROWS * S::LANES]), simd.splat(S::Key::MIN));
    let (mut rows, mut differing) = ([sign; ROWS], 0);
    for (nth, row) in rows.iter_mut().enumerate() {
        if size_of::<S::Key>() == 8 {
            // SAFETY: the keys fill `ROWS` vectors.
            *row = simd.xor(unsafe { from.read(nth) }, sign);
        } else {
            // SAFETY: the keys fill twice as many vectors.
            let [a, b] = unsafe { from.read(nth) };
            let (low, high) = simd.halves(a, b);
            let same = simd.equal_lanes(high, simd.splat(S::Key::truncate((keys[0] >> 32) as i64)));
            differing |= (u64::from(same) ^ ((1 << S::LANES) - 1)) << (nth * S::LANES);
            *row = simd.xor(low, sign);
        }
    }
    rows[ROWS - 1] =
        simd.first_or(rows[ROWS - 1], len - (ROWS - 1) * S::LANES, simd.splat(S::Key::MAX));
    (differing.trailing_zeros() as usize >= len).then_some(rows)
}

/// Returns each key's *rank*, which is the number of lesser keys. Equal keys share a rank.
#[inline(always)]
fn count_lesser_keys<S: ListSimd, const ROWS: usize>(
    simd: S,
    rows: [S::Vector; ROWS],
) -> [S::Vector; ROWS] {
    // A broadcast from memory costs less than one from a register.
    let mut stored = rows;
    let stored = Ptr::to_mut(&mut stored);
    freeze(stored.raw());
    // Two sums for each row halve the chains of additions.
    let mut sums = [[simd.splat(S::Key::ZERO); ROWS]; 2];
    for pair in 0..ROWS * S::LANES / 2 {
        for (half, sums) in sums.iter_mut().enumerate() {
            // SAFETY: the copy has this lane.
            let other = simd.splat(unsafe { stored.read(2 * pair + half) });
            for row in 0..ROWS {
                sums[row] = simd.count_less(sums[row], other, rows[row]);
            }
        }
    }
    let mut ranks = rows;
    for row in 0..ROWS {
        ranks[row] = simd.add(sums[0][row], sums[1][row]);
    }
    ranks
}

/// Returns the position of the key that a stable sort puts at `place`.
#[inline(always)]
fn position_at<S: ListSimd, const ROWS: usize>(
    simd: S,
    ranks: &[S::Vector; ROWS],
    place: usize,
) -> u64 {
    let mut rank = place;
    loop {
        let (mut found, wanted) = (0_u64, simd.splat(S::Key::truncate(rank as i64)));
        for (row, &ranks) in ranks.iter().enumerate() {
            found |= u64::from(simd.equal_lanes(ranks, wanted)) << (row * S::LANES);
        }
        if found != 0 {
            // The keys of this rank take the places from `rank` on, in the order of their positions.
            return (rank..place)
                .fold(found, |found, _| found & (found - 1))
                .trailing_zeros()
                .into();
        }
        rank -= 1;
    }
}

#[inline(always)]
fn place_all(rank_of: impl Fn(usize) -> usize, order: &mut [u64]) {
    let mut taken = 0_u64;
    for position in 0..order.len() {
        order[rank_of(position)] = position as u64;
        taken |= 1 << rank_of(position);
    }
    if (taken.count_ones() as usize) < order.len() {
        // Each of several equal keys takes the first free place from their rank on.
        taken = 0;
        for position in 0..order.len() {
            let place = !taken & taken.wrapping_add(1 << rank_of(position));
            order[place.trailing_zeros() as usize] = position as u64;
            taken |= place;
        }
    }
}
