//! Packs a short list's keys with their positions into words of 32 bits.

use super::simd::{KeySimd, ListSimd, with_list_simd};
use super::spread::{Packing, Spread};
use crate::runtime::Ptr;

/// Writes a word for each of the first `len` keys, and returns the words' layout. `len` is at least
/// 8, and both slices are at least that long when it is rounded up to 16.
#[inline]
pub fn pack_words(keys: &[u64], len: usize, words: &mut [i32]) -> Packing {
    with_list_simd!(|narrow, wide| with_vectors(narrow, wide, keys, len, words), scalar: {
        let packing = Packing::new::<i32>(Spread::of(&keys[..len]), len - 1);
        for position in 0..len {
            words[position] = packing.word(keys[position], position as u64);
        }
        packing
    })
}

#[inline(always)]
fn with_vectors<N, W>(narrow: N, wide: W, keys: &[u64], len: usize, words: &mut [i32]) -> Packing
where
    N: ListSimd<Key = i32>,
    W: ListSimd<Key = i64, Vector = N::Vector>,
{
    const POSITIONS: [i32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    wide.vectorize(
        #[inline(always)]
        move || {
            let (spread, padded) = (spread_of(wide, &keys[..len]), len.next_multiple_of(N::LANES));
            let packing = Packing::new::<i32>(spread, len - 1);
            let (from, to) = (Ptr::to(&keys[..padded]), Ptr::to_mut(&mut words[..padded]));
            // Shifting the differences to the top of 64 bits leaves their leading bits in the high half.
            let to_zero = wide.splat(spread.least.wrapping_neg() as i64);
            let shift = (spread.greatest - spread.least).leading_zeros() % 64;
            let leading_bits = narrow.splat(!packing.position_mask() as i32);
            // SAFETY: the table fills a vector.
            let mut positions =
                narrow.xor(unsafe { Ptr::to(&POSITIONS).read(0) }, narrow.splat(i32::MIN));
            for nth in 0..padded / N::LANES {
                // SAFETY: the keys fill two vectors for each vector of words.
                let [a, b] = unsafe { from.read(nth) };
                let a = wide.shift_left(wide.add(a, to_zero), shift);
                let b = wide.shift_left(wide.add(b, to_zero), shift);
                let leading = narrow.and(narrow.halves(a, b).1, leading_bits);
                // SAFETY: the words have this vector.
                unsafe { to.set(nth, narrow.xor(leading, positions)) };
                positions = narrow.add(positions, narrow.splat(N::LANES as i32));
            }
            packing
        },
    )
}

/// Like [`Spread::of`], for keys that fill at least one vector. It has no loop for the remainder.
#[inline(always)]
fn spread_of<W: KeySimd<Key = i64>>(simd: W, keys: &[u64]) -> Spread {
    let (from, last) =
        (Ptr::to(keys), keys.len().checked_sub(W::LANES).expect("the keys fill a vector"));
    let (ones, inverted_first) = (simd.splat(-1), simd.splat(!keys[0] as i64));
    let (mut least, mut greatest, mut constant) =
        (simd.splat(i64::MAX), simd.splat(i64::MIN), ones);
    for nth in 0..keys.len().div_ceil(W::LANES) {
        // SAFETY: the vector starts at or before `last`.
        let own = unsafe { from.nth::<u64>(last.min(nth * W::LANES)).read(0) };
        let signed = simd.xor(own, simd.splat(i64::MIN));
        (least, greatest) = (simd.min_max(least, signed).0, simd.min_max(signed, greatest).1);
        constant = simd.and(constant, simd.xor(own, inverted_first));
    }
    for bit in [1, 2, 4] {
        if bit < W::LANES {
            least = simd.min_max(least, simd.swap_lanes(least, bit)).0;
            greatest = simd.min_max(greatest, simd.swap_lanes(greatest, bit)).1;
            constant = simd.and(constant, simd.swap_lanes(constant, bit));
        }
    }
    let (least, greatest) = (simd.lane(least, 0) ^ i64::MIN, simd.lane(greatest, 0) ^ i64::MIN);
    let constant = simd.lane(constant, 0) as u64;
    Spread {
        least: least as u64,
        greatest: greatest as u64,
        set_in_all: keys[0] & constant,
        set_in_any: keys[0] | !constant,
    }
}
