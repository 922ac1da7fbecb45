//! Validates segment lengths or offsets, and copies them into a private [`SegmentPlan`].

use std::ops::Range;
use std::sync::Mutex;

use raddle_core::{Boundaries, DType, Input, LongSegments, PIECE_ROWS, Result};
use raddle_core::{SegmentPlan, View};
use smallvec::{SmallVec, smallvec};

use crate::Cpu;
use crate::map::copy;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::tuning::segments::{PLAN_CHUNK as CHUNK, SEGMENT_COST};

/// Returns a plan's offsets as a slice.
pub fn offsets(plan: &SegmentPlan) -> &[i64] {
    let len = plan.count() + 1;
    // SAFETY: a plan's offsets are contiguous `int64` that nothing writes.
    unsafe { std::slice::from_raw_parts(Ptr::first(plan.offsets()).span(len), len) }
}

/// Returns the indices of the segments that have more than one piece.
pub fn long_ids(plan: &SegmentPlan) -> &[i64] {
    plan.long().map_or(&[], |long| {
        // SAFETY: a plan's `ids` are contiguous `int64` that nothing writes.
        unsafe { std::slice::from_raw_parts(Ptr::first(&long.ids).raw(), long.ids.size()) }
    })
}

/// Builds a plan. The inner `Err` holds the index of the first invalid length or offset.
pub fn plan(boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
    let (Boundaries::Lengths(given) | Boundaries::Offsets(given)) = boundaries;
    assert!(given.ndim() == 1 && given.dtype().is_integer());
    // Every kind of invalid input, such as a negative length or an overflow, shows up as a
    // decreasing offset.
    let (offsets, summary, shift) = match boundaries {
        Boundaries::Lengths(lengths) => {
            let offsets = View::allocate(&Cpu, &[lengths.size() + 1], DType::Int64)?;
            let summary = sum_lengths(lengths, &offsets)?;
            (offsets, summary, 0)
        }
        Boundaries::Offsets(given) => {
            let offsets = View::allocate(&Cpu, given.shape(), DType::Int64)?;
            copy(Input::View(given), &offsets);
            // SAFETY: the copy is private, and is read only if it is not empty.
            if offsets.size() == 0 || unsafe { Ptr::first(&offsets).get::<i64>(0) } != 0 {
                return Ok(Err(0));
            }
            let copied = Ptr::first(&offsets);
            // SAFETY: a chunk's first segment exists, so `chunk * CHUNK` is the index of an offset.
            let summary =
                summarize_chunks(&offsets, |chunk| Some(unsafe { copied.get(chunk * CHUNK) }));
            (offsets, summary, 1)
        }
    };
    Ok(checked(offsets, summary)?.map_err(|segment| segment + shift))
}

/// Like [`plan`], for lengths that are stored in `offsets` after its first element.
///
/// # Safety
/// `offsets` must be contiguous `int64` that no other view will write.
pub unsafe fn plan_in_place(offsets: View) -> Result<Result<SegmentPlan, usize>> {
    // SAFETY: the caller guarantees that the lengths are there.
    let summary = unsafe { sum_contiguous(Ptr::first(&offsets).nth::<i64>(1), &offsets) };
    checked(offsets, summary)
}

/// Makes the plan for private offsets that start at zero, unless `summary` found a decrease.
fn checked(offsets: View, mut summary: OffsetSummary) -> Result<Result<SegmentPlan, usize>> {
    if let Some(segment) = summary.first_decrease {
        return Ok(Err(segment));
    }
    // SAFETY: the offsets are private and fully written.
    let bounds = unsafe {
        std::slice::from_raw_parts(Ptr::first(&offsets).span::<i64>(offsets.size()), offsets.size())
    };
    let long =
        (!summary.long.is_empty()).then(|| long_segments(bounds, &mut summary.long)).transpose()?;
    let rows = bounds[bounds.len() - 1] as usize;
    // SAFETY: the summary shows that the private offsets start at 0 and never decrease, and `long`
    // lists every long segment.
    Ok(Ok(unsafe { SegmentPlan::new(offsets, rows, summary.has_empty, long) }))
}

/// Lists the long segments, given each chunk that has some, and how many it has.
fn long_segments(bounds: &[i64], chunks: &mut [(usize, usize)]) -> Result<LongSegments> {
    chunks.sort_unstable();
    let mut total = 0;
    for (_, count) in chunks.iter_mut() {
        total += std::mem::replace(count, total);
    }
    let [ids, piece_offsets] =
        [total, total + 1].map(|len| View::allocate(&Cpu, &[len], DType::Int64));
    let (ids, piece_offsets) = (ids?, piece_offsets?);
    let (to_ids, to_lengths) = (Ptr::first(&ids), Ptr::first(&piece_offsets).nth::<i64>(1));
    pool::for_ranges(chunks.len(), SEGMENT_COST * CHUNK.min(bounds.len()), |range| {
        for &(chunk, mut nth) in &chunks[range] {
            for segment in segments_of(chunk, bounds.len() - 1) {
                let len = (bounds[segment + 1] - bounds[segment]) as usize;
                if len > PIECE_ROWS {
                    // SAFETY: `summarize` counted this segment, in offsets that have not changed.
                    unsafe {
                        to_ids.set(nth, segment as i64);
                        to_lengths.set(nth, len.div_ceil(PIECE_ROWS) as i64);
                    }
                    nth += 1;
                }
            }
        }
    });
    // SAFETY: the view is new, and every length has been stored.
    let pieces = unsafe { plan_in_place(piece_offsets)? };
    Ok(LongSegments { ids, pieces: pieces.expect("there are fewer pieces than rows") })
}

/// What a pass over the offsets found.
#[derive(Default)]
struct OffsetSummary {
    /// The first segment whose end is before its start.
    first_decrease: Option<usize>,
    has_empty: bool,
    /// Each chunk that has long segments, with their number.
    long: Vec<(usize, usize)>,
}

/// Writes the prefix sums of `lengths` to `offsets`, and validates them.
fn sum_lengths(lengths: &View, offsets: &View) -> Result<OffsetSummary> {
    let (count, to) = (lengths.size(), Ptr::first(offsets));
    let mut from = Ptr::first(lengths);
    if lengths.dtype().size() != 8 || !lengths.is_c_contiguous() {
        // Cast the lengths into the offsets array and sum in place. Length `n` is read before
        // offset `n + 1` overwrites it.
        let mut layout = raddle_core::Layout::c_order(&[count], 8);
        layout.advance(1, 8);
        copy(Input::View(lengths), &offsets.with_layout(layout)?);
        from = to.nth::<i64>(1);
    }
    // SAFETY: `from` has `count` contiguous 64-bit lengths.
    Ok(unsafe { sum_contiguous(from, offsets) })
}

/// The part of [`sum_lengths`] that follows the cast.
///
/// # Safety
/// `from` must have a 64-bit length for each offset after the first. It may be those offsets.
unsafe fn sum_contiguous(from: Ptr, offsets: &View) -> OffsetSummary {
    let (count, to) = (offsets.size() - 1, Ptr::first(offsets));
    let mut starts: SmallVec<[i64; 4]> = smallvec![0; count.div_ceil(CHUNK) + 1];
    let totals = Ptr::to_mut(&mut starts[1..]);
    pool::for_ranges(starts.len() - 1, 8 * CHUNK, |chunks| {
        with_simd!(|_| for chunk in chunks {
            let mut total = 0_i64;
            for nth in segments_of(chunk, count) {
                // SAFETY: `nth < count`, and `from` has `count` contiguous 64-bit lengths.
                total = total.wrapping_add(unsafe { from.get(nth) });
            }
            // SAFETY: `totals` has one element for each chunk.
            unsafe { totals.set(chunk, total) };
        })
    });
    for chunk in 1..starts.len() {
        starts[chunk] = starts[chunk].wrapping_add(starts[chunk - 1]);
    }
    // SAFETY: `offsets` has `count + 1` elements, so it is not empty.
    unsafe { to.set(0, 0_i64) };
    summarize_chunks(offsets, |chunk| {
        let mut end = starts[chunk];
        for nth in segments_of(chunk, count) {
            // SAFETY: `nth < count`, and there are `count` lengths and `count + 1` offsets.
            unsafe {
                end = end.wrapping_add(from.get(nth));
                to.set(nth + 1, end);
            }
        }
        // SAFETY: this is the chunk's last offset, which the loop has just written.
        let end: i64 = unsafe { to.read_once(segments_of(chunk, count).end) };
        // The two sums differ only if another thread changed the lengths between the two passes.
        (end == starts[chunk + 1]).then_some(starts[chunk])
    })
}

#[inline(always)]
fn segments_of(chunk: usize, count: usize) -> Range<usize> {
    chunk * CHUNK..count.min((chunk + 1) * CHUNK)
}

/// Summarizes the offsets chunk by chunk, in parallel. `prepare` runs first on each chunk and may
/// write the end offsets of its segments. It returns the chunk's start offset, or `None` if the
/// chunk is invalid.
fn summarize_chunks(
    offsets: &View,
    prepare: impl Fn(usize) -> Option<i64> + Sync,
) -> OffsetSummary {
    let (count, offsets) = (offsets.size() - 1, Ptr::first(offsets));
    let summary = Mutex::new(OffsetSummary::default());
    pool::for_ranges(count.div_ceil(CHUNK), 16 * CHUNK, |chunks| {
        for chunk in chunks {
            let segments = segments_of(chunk, count);
            let start = prepare(chunk);
            // SAFETY: the chunk's end offsets have been written, and no other thread writes them.
            let ends = unsafe {
                std::slice::from_raw_parts(
                    offsets.nth::<i64>(segments.start + 1).span(segments.len()),
                    segments.len(),
                )
            };
            let found = match start {
                Some(start) => summarize(segments.start, start, ends),
                None => OffsetSummary {
                    first_decrease: Some(segments.start),
                    ..OffsetSummary::default()
                },
            };
            let mut summary = summary.lock().expect("no holder panics");
            summary.first_decrease =
                summary.first_decrease.into_iter().chain(found.first_decrease).min();
            summary.has_empty |= found.has_empty;
            summary.long.extend(found.long);
        }
    });
    summary.into_inner().expect("no holder panics")
}

/// Summarizes consecutive segments, of which the first has index `first` and begins at `start`.
/// `ends` holds their end offsets.
fn summarize(first: usize, start: i64, ends: &[i64]) -> OffsetSummary {
    // The sign bits of these three values say whether a segment is invalid, empty or long. ORing
    // sign bits vectorizes, whereas 64-bit minima and maxima do not.
    #[inline(always)]
    fn signs(start: i64, end: i64) -> [i64; 3] {
        let len = end.wrapping_sub(start);
        [end | len, len.wrapping_sub(1), (PIECE_ROWS as i64).wrapping_sub(len)]
    }
    let [decreases, empty, long] = with_simd!(|_| {
        let mut all = signs(start, ends[0]);
        for (&start, &end) in ends.iter().zip(&ends[1..]) {
            let one = signs(start, end);
            all = [all[0] | one[0], all[1] | one[1], all[2] | one[2]];
        }
        all.map(|signs| signs < 0)
    });
    let segments = || std::iter::once((&start, &ends[0])).chain(ends.iter().zip(&ends[1..]));
    let count_long = || segments().filter(|&(start, end)| end - start > PIECE_ROWS as i64).count();
    let find_decrease = || segments().position(|(&start, &end)| signs(start, end)[0] < 0);
    OffsetSummary {
        first_decrease: if decreases { find_decrease().map(|nth| first + nth) } else { None },
        has_empty: empty,
        long: if long && !decreases { vec![(first / CHUNK, count_long())] } else { Vec::new() },
    }
}
