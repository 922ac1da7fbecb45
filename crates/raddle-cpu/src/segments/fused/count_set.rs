//! Counts the set bits of a packed mask in each segment, with no loop over a segment.

use raddle_core::{DType, MaskPlan, Result, SegmentPlan, View};

use crate::Cpu;
use crate::mask::{PackedMask, WORD};
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::segments::plan::{offsets, plan_in_place};
use crate::tuning::segments::SEGMENT_COST;

pub fn count_set(segments: &SegmentPlan, mask: &MaskPlan) -> Result<SegmentPlan> {
    let (mask, bounds) = (PackedMask::of(mask), offsets(segments));
    assert!(mask.size == segments.rows() && mask.size > 0);
    let before_words = View::allocate(&Cpu, &[mask.words.len()], DType::Int64)?;
    let before_word = Ptr::first(&before_words);
    pool::for_ranges(mask.words.len(), 16, |words| {
        with_simd!(|_| {
            let mut count = mask.count_before(words.start);
            for word in words {
                // SAFETY: the view has an element for each word.
                unsafe { before_word.set(word, count) };
                count += mask.words[word].count_ones() as usize;
            }
        })
    });
    let new_offsets = View::allocate(&Cpu, &[bounds.len()], DType::Int64)?;
    let lengths = Ptr::first(&new_offsets).nth::<i64>(1);
    // SAFETY: each word's count was stored above.
    let before_words: &[usize] =
        unsafe { std::slice::from_raw_parts(before_word.span(mask.words.len()), mask.words.len()) };
    pool::for_ranges(segments.count(), SEGMENT_COST, |range| {
        with_simd!(avx512: false, |_| {
            let mut before = count_before(&mask, before_words, bounds[range.start] as usize);
            for (nth, &end) in (range.start..).zip(&bounds[range.start + 1..=range.end]) {
                let through = count_before(&mask, before_words, end as usize);
                // SAFETY: the new offsets have an element for each segment after the first.
                unsafe { lengths.set(nth, through - before) };
                before = through;
            }
        })
    });
    // SAFETY: the view is new, and every length has been stored.
    Ok(unsafe { plan_in_place(new_offsets)? }.expect("the counts add up to the mask's"))
}

/// The number of set bits before `position`, which may be the mask's end.
#[inline(always)]
fn count_before(mask: &PackedMask<'_>, before_words: &[usize], position: usize) -> usize {
    let Some(word) = mask.words.get(position / WORD) else { return mask.count };
    before_words[position / WORD] + (word & !(u64::MAX << (position % WORD))).count_ones() as usize
}
