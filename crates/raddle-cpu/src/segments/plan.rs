//! Turns lengths or offsets into a checked, private [`SegmentPlan`].

use std::ops::Range;
use std::sync::Mutex;

use raddle_core::{Backend, Boundaries, DType, Input, LongSegments, PIECE_ROWS, Result};
use raddle_core::{SegmentPlan, View};

use crate::Cpu;
use crate::map::copy;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};

/// Segments handled at a time: few enough to stay cached between summing and checking them.
const CHUNK: usize = 8 << 10;

/// The offsets of a plan.
pub fn offsets(plan: &SegmentPlan) -> &[i64] {
    let len = plan.count() + 1;
    // SAFETY: a plan's offsets are contiguous `int64` that nothing writes.
    unsafe { std::slice::from_raw_parts(Ptr::first(plan.offsets()).span(len), len) }
}

/// The numbers of the segments that have several pieces.
pub fn long_ids(plan: &SegmentPlan) -> &[i64] {
    plan.long().map_or(&[], |long| {
        // SAFETY: as for the offsets.
        unsafe { std::slice::from_raw_parts(Ptr::first(&long.ids).raw(), long.ids.size()) }
    })
}

pub fn plan(boundaries: Boundaries<'_>) -> Result<Result<SegmentPlan, usize>> {
    let (Boundaries::Lengths(given) | Boundaries::Offsets(given)) = boundaries;
    assert!(given.ndim() == 1 && given.dtype().is_integer());
    // Whatever went wrong, be it a negative length or an overflow, shows as a falling offset.
    let (offsets, survey, shift) = match boundaries {
        Boundaries::Lengths(lengths) => {
            let offsets = View::allocate(&Cpu, &[lengths.size() + 1], DType::Int64)?;
            let survey = sum_lengths(lengths, &offsets)?;
            (offsets, survey, 0)
        }
        Boundaries::Offsets(given) => {
            let offsets = View::allocate(&Cpu, given.shape(), DType::Int64)?;
            copy(Input::View(given), &offsets);
            // SAFETY: the copy is ours, and the array is not empty.
            if offsets.size() == 0 || unsafe { Ptr::first(&offsets).get::<i64>(0) } != 0 {
                return Ok(Err(0));
            }
            let copied = Ptr::first(&offsets);
            // SAFETY: each chunk starts at one of the offsets.
            let survey =
                survey_chunks(&offsets, |chunk| Some(unsafe { copied.get(chunk * CHUNK) }));
            (offsets, survey, 1)
        }
    };
    if let Some(segment) = survey.first_fall {
        return Ok(Err(segment + shift));
    }

    // SAFETY: the offsets are ours and fully written.
    let offset = |nth: usize| unsafe { Ptr::first(&offsets).get::<i64>(nth) } as usize;
    let rows = offset(offsets.size() - 1);
    let mut long = None;
    if !survey.long.is_empty() {
        let mut ids = survey.long;
        ids.sort_unstable();
        let pieces = ids.iter().map(|&id| (offset(id + 1) - offset(id)).div_ceil(PIECE_ROWS));
        let pieces = to_view(&pieces.collect::<Vec<_>>())?;
        let pieces = plan(Boundaries::Lengths(&pieces))?.expect("there are fewer pieces than rows");
        long = Some(LongSegments { ids: to_view(&ids)?, pieces });
    }
    // SAFETY: the survey found that these private offsets rise from 0, and listed the long ones.
    Ok(Ok(unsafe { SegmentPlan::new(offsets, rows, survey.has_empty, long) }))
}

fn to_view(numbers: &[usize]) -> Result<View> {
    let view = View::allocate(&Cpu, &[numbers.len()], DType::Int64)?;
    let bytes: Vec<u8> = numbers.iter().flat_map(|&number| (number as i64).to_ne_bytes()).collect();
    Cpu.upload(bytes[..].into(), &view)?;
    Ok(view)
}

#[derive(Default)]
struct Survey {
    first_fall: Option<usize>,
    has_empty: bool,
    long: Vec<usize>,
}

fn sum_lengths(lengths: &View, offsets: &View) -> Result<Survey> {
    let (count, to) = (lengths.size(), Ptr::first(offsets));
    let mut from = Ptr::first(lengths);
    if lengths.dtype().size() != 8 || !lengths.is_c_contiguous() {
        // Summing in place is sound, as length `n` is read before offset `n + 1` replaces it.
        let mut layout = raddle_core::Layout::c_order(&[count], 8);
        layout.advance(1, 8);
        copy(Input::View(lengths), &offsets.with_layout(layout)?);
        from = to.nth::<i64>(1);
    }
    let mut starts = vec![0_i64; count.div_ceil(CHUNK) + 1];
    let totals = Ptr::to_mut(&mut starts[1..]);
    pool::for_ranges(starts.len() - 1, 8 * CHUNK, |chunks| {
        with_simd!(|_| for chunk in chunks {
            let mut total = 0_i64;
            for nth in segments_of(chunk, count) {
                // SAFETY: one of the lengths.
                total = total.wrapping_add(unsafe { from.get(nth) });
            }
            // SAFETY: there is a total for each chunk.
            unsafe { totals.set(chunk, total) };
        })
    });
    for chunk in 1..starts.len() {
        starts[chunk] = starts[chunk].wrapping_add(starts[chunk - 1]);
    }
    // SAFETY: there is always a first offset.
    unsafe { to.set(0, 0_i64) };
    Ok(survey_chunks(offsets, |chunk| {
        let mut end = starts[chunk];
        for nth in segments_of(chunk, count) {
            // SAFETY: one of the lengths, and the offset after it.
            unsafe {
                end = end.wrapping_add(from.get(nth));
                to.set(nth + 1, end);
            }
        }
        // SAFETY: the last offset of this chunk, which has just been written.
        let end: i64 = unsafe { to.read_once(segments_of(chunk, count).end) };
        // They differ only if another thread changed the lengths between our two readings.
        (end == starts[chunk + 1]).then_some(starts[chunk])
    }))
}

fn segments_of(chunk: usize, count: usize) -> Range<usize> {
    chunk * CHUNK..count.min((chunk + 1) * CHUNK)
}

/// Inspects each chunk right after `prepare`, which may write the ends of its segments and returns
/// where the first one starts, or `None` to reject the chunk.
fn survey_chunks(offsets: &View, prepare: impl Fn(usize) -> Option<i64> + Sync) -> Survey {
    let (count, offsets) = (offsets.size() - 1, Ptr::first(offsets));
    let survey = Mutex::new(Survey::default());
    pool::for_ranges(count.div_ceil(CHUNK), 16 * CHUNK, |chunks| {
        for chunk in chunks {
            let segments = segments_of(chunk, count);
            let start = prepare(chunk);
            // SAFETY: the ends of this chunk's segments are written, and only by this thread.
            let ends = unsafe {
                std::slice::from_raw_parts(
                    offsets.nth::<i64>(segments.start + 1).span(segments.len()),
                    segments.len(),
                )
            };
            let found = match start {
                Some(start) => inspect(segments.start, start, ends),
                None => Survey { first_fall: Some(segments.start), ..Survey::default() },
            };
            let mut survey = survey.lock().expect("no holder panics");
            survey.first_fall = survey.first_fall.into_iter().chain(found.first_fall).min();
            survey.has_empty |= found.has_empty;
            survey.long.extend(found.long);
        }
    });
    survey.into_inner().expect("no holder panics")
}

/// Surveys the segments from `first` on, which run from `start` to each of `ends` in turn.
fn inspect(first: usize, start: i64, ends: &[i64]) -> Survey {
    // Sign bits, which vectorise where 64-bit minima and maxima do not.
    let signs = |start: i64, end: i64| {
        let len = end.wrapping_sub(start);
        [end | len, len.wrapping_sub(1), (PIECE_ROWS as i64).wrapping_sub(len)]
    };
    let [fall, empty, long] = with_simd!(|_| {
        let mut all = signs(start, ends[0]);
        for (&start, &end) in ends.iter().zip(&ends[1..]) {
            let one = signs(start, end);
            all = [all[0] | one[0], all[1] | one[1], all[2] | one[2]];
        }
        all.map(|signs| signs < 0)
    });
    let flagged = |which: usize| {
        let starts = std::iter::once(&start).chain(ends);
        (first..).zip(starts.zip(ends)).filter_map(move |(segment, (&start, &end))| {
            (signs(start, end)[which] < 0).then_some(segment)
        })
    };
    Survey {
        first_fall: if fall { flagged(0).next() } else { None },
        has_empty: empty,
        long: if long && !fall { flagged(2).collect() } else { Vec::new() },
    }
}
