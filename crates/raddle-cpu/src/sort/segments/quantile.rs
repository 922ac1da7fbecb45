//! A quantile of each segment. The loops that find the two elements around it know only their size.
//! Those elements are then cast to floats, and combined.

use std::hint::select_unpredictable;

use raddle_core::{DType, Element, Input, Interpolation, Result, SegmentPlan, View, with_element};

use super::batch_sort::{SORTED_LIMITS, sort_batch};
use super::schedule::{first_element, for_segments, with_integers};
use super::select::LongList;
use crate::Cpu;
use crate::element::arithmetic::Inexact;
use crate::map::copy;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::segments::offsets;
use crate::sort::keys::KeyMap;
use crate::sort::vector::{Codec, Key, Sorter, sorter32, sorter64};

pub fn quantile(
    values: &View,
    segments: &SegmentPlan,
    fraction: f64,
    method: Interpolation,
    dtype: DType,
) -> Result<View> {
    assert!((0.0..=1.0).contains(&fraction));
    let [low, high] = elements_around(values, segments, fraction)?.map(|elements| {
        if elements.dtype() == dtype {
            return Ok(elements);
        }
        let cast = View::allocate(&Cpu, elements.shape(), dtype)?;
        copy(Input::View(&elements), &cast);
        Result::Ok(cast)
    });
    let (low, high) = (low?, high?);
    let (bounds, around) = (offsets(segments), [&low, &high].map(Ptr::first));
    // SAFETY: both vectors are private, with a `T` for each segment, and the ranges are disjoint.
    pool::for_ranges(segments.count(), 32, |own| unsafe {
        let (bounds, around) =
            (&bounds[own.start..=own.end], around.map(|all| all.add(own.start * dtype.size())));
        with_element!(dtype, [Float32, Float64], T => combine::<T>(around, bounds, fraction, method),
            else panic!("a quantile is not computed in {dtype}"));
    });
    Ok(low)
}

/// Where the quantile lies in a sorted list of `len` elements.
#[inline(always)]
fn exact_place(fraction: f64, len: i64) -> f64 {
    fraction * (len - 1) as f64
}

/// The places in a sorted list of `len` elements between which the quantile lies.
#[inline(always)]
fn places_around(fraction: f64, len: usize) -> [usize; 2] {
    let exact = exact_place(fraction, len as i64);
    let below = exact as i64;
    [below, below + i64::from(exact > below as f64)].map(|place| (place as usize).min(len - 1))
}

/// Replaces each low element by the quantile, with the formulas that the `raddle` crate composes for
/// other devices.
///
/// # Safety
/// Both vectors must be private, and have a `T` for each segment that `bounds` describes.
unsafe fn combine<T: Inexact>(
    [lows, highs]: [Ptr; 2],
    bounds: &[i64],
    fraction: f64,
    method: Interpolation,
) {
    let (half, one, infinity): (T, T, T) = (0.5_f64.cast(), true.cast(), f64::INFINITY.cast());
    let is_finite = move |x: T| x.less(infinity) & infinity.negative().less(x);
    with_simd!(|_| for (nth, (start, end)) in bounds.iter().zip(&bounds[1..]).enumerate() {
        // SAFETY: the caller guarantees the elements.
        let (low, high): (T, T) = unsafe { (lows.get(nth), highs.get(nth)) };
        let place = exact_place(fraction, end - start);
        let quantile = match method {
            Interpolation::Lower => low,
            Interpolation::Higher => high,
            Interpolation::Nearest => {
                select_unpredictable(place.round_ties_even() > place, high, low)
            }
            Interpolation::Midpoint => {
                let mean = low.add(high).multiply(half);
                if is_finite(mean) { mean } else { low.multiply(half).add(high.multiply(half)) }
            }
            Interpolation::Linear => {
                let (distance, weight) = (high.subtract(low), (place - place.floor()).cast::<T>());
                let rest = one.subtract(weight);
                if is_finite(distance) {
                    let from_low = low.add(distance.multiply(weight));
                    let from_high = high.subtract(distance.multiply(rest));
                    select_unpredictable(weight.less(half), from_low, from_high)
                } else if low.less(high) {
                    low.multiply(rest).add(high.multiply(weight))
                } else {
                    low
                }
            }
        };
        // SAFETY: as above.
        unsafe { lows.set(nth, quantile) };
    });
}

/// Returns the elements just below and just above each quantile. A segment with a NaN gives NaNs, and
/// an empty segment gives zeros.
fn elements_around(values: &View, segments: &SegmentPlan, fraction: f64) -> Result<[View; 2]> {
    let (from, dtype) = (first_element(values, segments), values.dtype());
    let allocate = || View::allocate(&Cpu, &[segments.count()], dtype);
    let out = [allocate()?, allocate()?];
    let (map, to) = (KeyMap::new(dtype, false), out.each_ref().map(Ptr::first));
    // SAFETY: the vectors have these lengths, and no other thread can reach the results.
    unsafe {
        match dtype.size() {
            1 => write_elements::<i8, _>(map.codec(), sorter32(), from, segments, fraction, to),
            2 => write_elements::<i16, _>(map.codec(), sorter32(), from, segments, fraction, to),
            4 => write_elements::<i32, _>(map.codec(), sorter32(), from, segments, fraction, to),
            8 => write_elements::<i64, _>(map.codec(), sorter64(), from, segments, fraction, to),
            _ => panic!("{dtype} has no order"),
        }
    }?;
    Ok(out)
}

/// # Safety
/// `from` must have the segments' rows. Each of `to` must be private, with an element per segment.
unsafe fn write_elements<K: Key, W: Key>(
    codec: Codec<K>,
    sorter: &dyn Sorter<W>,
    from: Ptr,
    segments: &SegmentPlan,
    fraction: f64,
    to: [Ptr; 2],
) -> Result<()> {
    let wanted = |len| {
        let [below, above] = places_around(fraction, len);
        below..above + 1
    };
    // SAFETY: each call gets segments of its own, which the vectors have.
    unsafe {
        let store = |number: usize, [low, high]: [K; 2]| {
            to[0].set(number, low);
            to[1].set(number, high);
        };
        for_segments(
            segments,
            SORTED_LIMITS,
            &|batch| {
                let (from, size) = (from.nth::<K>(batch.rows().start), batch.rows().len());
                with_integers(size + 1, |sorted: &mut [K]| {
                    sort_batch(codec, from, Ptr::to_mut(sorted), batch, &wanted)?;
                    // An empty segment reads this zero, which saves a branch.
                    sorted[size] = K::ZERO;
                    for (number, rows) in batch.segments() {
                        let start = select_unpredictable(rows.is_empty(), size, rows.start);
                        let last = rows.len().max(1) - 1;
                        let places = match codec.is_nan(codec.encode(sorted[start + last])) {
                            true => [last; 2],
                            false => places_around(fraction, last + 1),
                        };
                        store(number, places.map(|place| sorted[start + place]));
                    }
                    Ok(())
                })
            },
            &|long| {
                let len = long.rows.len();
                let list = LongList::new(codec, sorter, from.nth::<K>(long.rows.start), len);
                let around = list.select(places_around(fraction, len), long.threads)?;
                store(long.number, around);
                Ok(())
            },
        )
    }
}
