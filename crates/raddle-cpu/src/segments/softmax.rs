//! Softmax. A short segment is finished while it is in the cache, with one exponential a value.
//! A long one is read three times. Both give `exp(x - max) * (1 / sum)`, bit for bit.

use raddle_core::{DType, Fold, Result, SegmentRows, Term, View, with_element};

use super::finish::{RESULT_BYTES, Sink};
use super::load::Rows;
use super::map::Output;
use super::plan::long_ids;
use super::reduce::{Which, reduce_to};
use super::schedule::{Runs, for_shares};
use super::terms::Terms;
use crate::Cpu;
use crate::fold::segment_loops::{self as fold, Batch, OVERSHOOT};
use crate::runtime::simd::with_simd;
use crate::runtime::{HeapScratch, Ptr};

pub fn softmax(source: &SegmentRows<'_>, places: Option<&View>, out: &View) -> Result<()> {
    let SegmentRows { segments, width, accumulator, .. } = *source;
    let matrix = || View::allocate(&Cpu, &[segments.count(), width], accumulator);
    let (maxima, scales) = (matrix()?, matrix()?);
    let (to_maxima, to_scales) =
        (Sink::new(&maxima, width, accumulator), Sink::new(&scales, width, accumulator));
    let (max, sum) = (fold::kernel(Fold::Max, accumulator), fold::kernel(Fold::Sum, accumulator));
    let exp = SegmentRows { term: Term::Exp, per_segment: [Some(&maxima), None], ..*source };
    let scaled = SegmentRows { term: Term::Scaled, per_segment: [Some(&scales), None], ..*source };
    if segments.long().is_some() {
        reduce_to(source, max, &to_maxima, Which::Long)?;
        reduce_to(&exp, sum, &to_scales, Which::Long)?;
        for &id in long_ids(segments) {
            // SAFETY: this segment's row, which has just been written.
            unsafe {
                invert(
                    accumulator,
                    Ptr::first(&scales).step(id as usize, scales.strides()[0]),
                    width,
                )
            };
        }
    }

    let rows = Rows::new(&exp);
    let output = Output::new(&rows, accumulator, places, out);
    for_shares(&rows, segments, &|share| {
        let columns = || share.columns.clone();
        let (mut exp, mut scaled) =
            (Terms::new(&exp, &rows, columns())?, Terms::new(&scaled, &rows, columns())?);
        let mut writer = output.writer(columns(), exp.capacity())?;
        let mut results = HeapScratch::<{ RESULT_BYTES + 8 * OVERSHOOT }>::new();
        let (width, results) = (columns().len(), results.ptr());
        share.for_batches(exp.batch_rows(), RESULT_BYTES / (8 * width), &mut |runs: Runs<'_>| {
            let Runs { bounds, segment, pieces } = runs;
            let batch = |(values, offsets)| Batch { bounds, width, values, offsets, results };
            let loaded = exp.load(&runs)?;
            // SAFETY: each step takes rows laid out by the one before, and the results fit and
            // belong to this batch's own segments.
            unsafe {
                if pieces.is_none() {
                    max(&batch(loaded));
                    to_maxima.put(segment, bounds, columns(), results);
                }
                let exponentials = exp.apply(&runs, loaded);
                if pieces.is_none() {
                    sum(&batch(exponentials));
                    invert(accumulator, results, (bounds.len() - 1) * width);
                    to_scales.put(segment, bounds, columns(), results);
                }
                writer.write(runs.rows(), scaled.apply(&runs, exponentials).0)
            }
        })
    })
}

/// # Safety
/// `numbers` must have `len` contiguous elements of `dtype`.
unsafe fn invert(dtype: DType, numbers: Ptr, len: usize) {
    with_element!(dtype, [Float32, Float64], T => with_simd!(|_| for nth in 0..len {
        // SAFETY: one of the caller's numbers.
        unsafe { numbers.set(nth, 1.0 / numbers.get::<T>(nth)) };
    }), else panic!("softmax is planned in floats"))
}
