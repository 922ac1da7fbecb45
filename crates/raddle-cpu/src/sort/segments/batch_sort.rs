//! Sorts the elements of a batch of short segments, each by the method for its length.

use std::ops::Range;

use raddle_core::Result;

use super::schedule::{Batch, Limits, with_integers};
use super::side_by_side::{LANES, sort_side_by_side};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;
use crate::sort::vector::{Codec, Key, Sorter, sorter32, sorter64};
use crate::tuning::sort::{
    CELLS_PER_KEY, MAX_SIDE_BY_SIDE, MAX_SORTED_IN_BATCH, SORTED_BATCH_KEYS,
};

pub const SORTED_LIMITS: Limits = Limits { segment: MAX_SORTED_IN_BATCH, batch: SORTED_BATCH_KEYS };

/// The places that must be right in a sorted segment of some length.
type Wanted<'a> = &'a dyn Fn(usize) -> Range<usize>;

/// Writes each segment to `to`, sorted at least at the `wanted` places, and with any NaNs last.
///
/// Elements are sorted as keys of 32 bits wherever those can tell them apart.
///
/// # Safety
/// `from` and `to` must have the batch's elements, and `to` must be private.
pub unsafe fn sort_batch<K: Key>(
    codec: Codec<K>,
    from: Ptr,
    to: Ptr,
    batch: Batch<'_>,
    wanted: Wanted<'_>,
) -> Result<()> {
    // SAFETY: the requirements are the same.
    unsafe {
        match batch.rows().len() {
            0 => Ok(()),
            _ if const { size_of::<K>() < 8 } => {
                sort_as(sorter32(), codec, 0, [from, to], batch, wanted)
            }
            len => match narrow_middle(codec, from, len) {
                Some(middle) => sort_as(sorter32(), codec, middle, [from, to], batch, wanted),
                None => sort_as(sorter64(), codec, 0, [from, to], batch, wanted),
            },
        }
    }
}

/// Returns a number from which every key differs by an `i32`, if there is one.
///
/// # Safety
/// `from` must have `len` elements, and at least one.
unsafe fn narrow_middle<K: Key>(codec: Codec<K>, from: Ptr, len: usize) -> Option<i64> {
    // SAFETY: every call below passes an index less than `len`.
    let key = move |nth: usize| codec.encode(unsafe { from.read(nth) }).into();
    let middle = key(0);
    let high_bits = move |nth: usize| key(nth).wrapping_sub(middle).wrapping_add(1 << 31) >> 32;
    // The differences wrap, so a key at one end of the range must not pass for one near the other.
    let is_narrow = middle.checked_abs()?.checked_add(1 << 31).is_some()
        && high_bits(len - 1) == 0
        && with_simd!(|_| {
            let mut all = 0;
            for nth in 0..len {
                all |= high_bits(nth);
            }
            all == 0
        });
    is_narrow.then_some(middle)
}

/// Sorts the differences of the keys from `middle`, which fit in `W`.
///
/// # Safety
/// As for [`sort_batch`].
unsafe fn sort_as<K: Key, W: Key>(
    sorter: &dyn Sorter<W>,
    codec: Codec<K>,
    middle: i64,
    [from, to]: [Ptr; 2],
    batch: Batch<'_>,
    wanted: Wanted<'_>,
) -> Result<()> {
    let len = batch.rows().len();
    let whole_key = move |key: W| K::truncate(key.into().wrapping_add(middle));
    with_integers(len + MAX_SIDE_BY_SIDE, |padded: &mut [W]| {
        let keys = &mut padded[..len];
        let greatest = with_simd!(|_| {
            let mut greatest = W::MIN;
            for (nth, key) in keys.iter_mut().enumerate() {
                // SAFETY: the caller guarantees the element.
                let whole = codec.encode(unsafe { from.read(nth) });
                *key = W::truncate(whole.into().wrapping_sub(middle));
                greatest = greatest.max(*key);
            }
            greatest
        });
        let wanted = if codec.is_nan(whole_key(greatest)) { &|len| 0..len } else { wanted };
        sort_keys(sorter, padded, batch, wanted)?;
        let keys = &padded[..len];
        with_simd!(|_| for (nth, &key) in keys.iter().enumerate() {
            // SAFETY: the caller guarantees the element.
            unsafe { to.set(nth, codec.decode(whole_key(key))) };
        });
        Ok(())
    })
}

/// `keys` has [`MAX_SIDE_BY_SIDE`] more keys than the batch.
fn sort_keys<W: Key>(
    sorter: &dyn Sorter<W>,
    keys: &mut [W],
    batch: Batch<'_>,
    wanted: Wanted<'_>,
) -> Result<()> {
    let sort_alone = |keys: &mut [W]| sorter.sort_range(keys, wanted(keys.len()));
    with_integers(MAX_SIDE_BY_SIDE, |matrix| {
        // Sorts the first `count` segments, whose lengths ascend.
        let mut sort_together =
            |keys: &mut [W], mut starts: [usize; LANES], mut lens: [usize; LANES], count: usize| {
                let (last_start, longest) = (starts[count - 1], lens[count - 1]);
                if CELLS_PER_KEY * lens[..count].iter().sum::<usize>() < LANES * longest {
                    return (0..count)
                        .for_each(|nth| sort_alone(&mut keys[starts[nth]..][..lens[nth]]));
                }
                starts[count..].fill(last_start);
                lens[count..].fill(longest);
                sort_side_by_side(keys, &starts, &lens, &mut matrix[..longest]);
            };
        let (mut starts, mut lens, mut count) = ([0; LANES], [0; LANES], 0);
        batch.for_each_by_length(|_, rows| match rows.len() {
            1 => {}
            len @ ..=MAX_SIDE_BY_SIDE => {
                (starts[count], lens[count]) = (rows.start, len);
                count = (count + 1) % LANES;
                if count == 0 {
                    sort_together(keys, starts, lens, LANES);
                }
            }
            _ => sort_alone(&mut keys[rows]),
        });
        if count > 0 {
            sort_together(keys, starts, lens, count);
        }
        Ok(())
    })
}
