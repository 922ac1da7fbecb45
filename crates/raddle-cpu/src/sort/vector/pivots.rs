//! The choice of quicksort's pivots. A *bound* is the least key that goes to the greater side.

use super::Key;

/// Returns a bound that splits keys near the median of a sorted sample, and leaves some of the
/// sample on each side. Returns `None` if the sample's keys are all equal.
#[inline(always)]
pub fn bound_from_sample<K: Key>(least: K, median: K, greatest: K) -> Option<K> {
    let next = K::truncate(median.into().wrapping_add(1));
    (least < greatest).then_some(if median == least { next } else { median })
}

/// Returns where to take the `nth` of `count` samples among `len` keys. The positions are
/// irregular, so that periodic keys do not bias the sample.
#[inline(always)]
pub fn position(nth: usize, count: usize, len: usize) -> usize {
    let (stride, fraction) = (len / count, (nth as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    nth * stride + ((u128::from(fraction) * stride as u128) >> 64) as usize
}

/// The number of splits at sampled pivots that a part may take. After those, each split halves the
/// range of the keys' values instead, so no input takes quadratic time.
#[inline(always)]
pub fn budget(len: usize) -> u32 {
    2 * (len | 1).ilog2()
}

/// Returns a bound that is greater than `least` and at most `greatest`, which must differ. If
/// `common` is given, the bound separates that key from some others. Otherwise it halves the range.
#[inline(always)]
pub fn bound_in_range<K: Key>(least: K, greatest: K, common: Option<K>) -> K {
    let next = |key: i64| K::truncate(key + 1);
    match common {
        Some(key) if key == least => next(key.into()),
        Some(key) => key,
        None => next(((i128::from(least.into()) + i128::from(greatest.into())) >> 1) as i64),
    }
}
