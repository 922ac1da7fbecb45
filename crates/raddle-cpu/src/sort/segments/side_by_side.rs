//! Sorts several short lists at once, each in a SIMD lane of its own.
//!
//! The lists become the columns of a matrix, and a sorting network compares whole rows. That needs no
//! shuffles, and no padding to a power of two.

use crate::runtime::simd::with_simd;
use crate::sort::vector::Key;

/// The number of lists that are sorted at once.
pub const LANES: usize = 16;

/// Sorts the `lens[lane]` keys from `starts[lane]` on, for each lane. A list may be in several lanes.
///
/// `matrix` has a row for each key of the longest list. No list is empty, and at least as many keys
/// as there are rows follow the start of each.
pub fn sort_side_by_side<K: Key>(
    keys: &mut [K],
    starts: &[usize; LANES],
    lens: &[usize; LANES],
    matrix: &mut [[K; LANES]],
) {
    let rows = matrix.len();
    for lane in 0..LANES {
        for (row, &key) in matrix.iter_mut().zip(&keys[starts[lane]..][..rows]) {
            row[lane] = key;
        }
    }
    let lasts = lens.map(|len| K::truncate(len as i64 - 1));
    let shortest = lens.iter().copied().fold(rows, usize::min);
    let whole = &mut *matrix;
    with_simd!(|_| {
        for (nth, row) in whole.iter_mut().enumerate().skip(shortest) {
            for lane in 0..LANES {
                row[lane] = if K::truncate(nth as i64) > lasts[lane] { K::MAX } else { row[lane] };
            }
        }
        sort_columns(whole);
    });
    for lane in 0..LANES {
        for (key, row) in keys[starts[lane]..][..lens[lane]].iter_mut().zip(&*matrix) {
            *key = row[lane];
        }
    }
}

/// Batcher's merge exchange, as in Knuth's Algorithm 5.2.2M, which takes any number of rows.
#[inline(always)]
fn sort_columns<K: Key>(matrix: &mut [[K; LANES]]) {
    let top = matrix.len().next_power_of_two() / 2;
    let mut bit = top;
    while bit > 0 {
        compare_rows(matrix, bit, 0, bit);
        let mut reach = top;
        while reach > bit {
            compare_rows(matrix, bit, bit, reach - bit);
            reach /= 2;
        }
        bit /= 2;
    }
}

/// Orders each row whose number has the same `bit` as `first` with the row `distance` later.
#[inline(always)]
fn compare_rows<K: Key>(matrix: &mut [[K; LANES]], bit: usize, first: usize, distance: usize) {
    let mut row = first;
    while row + distance < matrix.len() {
        let (earlier, later) = matrix.split_at_mut(row + distance);
        order_rows(&mut earlier[row], &mut later[0]);
        // Setting the bit makes a carry skip it.
        row = ((row | bit) + 1) & !bit | first;
    }
}

#[inline(always)]
fn order_rows<K: Key>(low: &mut [K; LANES], high: &mut [K; LANES]) {
    for lane in 0..LANES {
        let (a, b) = (low[lane], high[lane]);
        // The compiler does not vectorize `min` and `max` of 64 bits for AVX2, which lacks them.
        let swapped_bits = (a ^ b) & K::truncate(-i64::from(a > b));
        (low[lane], high[lane]) = match size_of::<K>() {
            8 => (a ^ swapped_bits, b ^ swapped_bits),
            _ => (a.min(b), a.max(b)),
        };
    }
}
