//! Softmax within each segment. A short segment is finished while it is in the cache, with one
//! exponential per value. A long segment is read three times. Both paths compute exactly `exp(x -
//! max) * (1 / sum)`.

use raddle_core::{DType, Fold, Result, SegmentRows, Term, View, with_element};

use super::finish::ResultWriter;
use super::load::RowSource;
use super::map::RowOutput;
use super::plan::long_ids;
use super::reduce::{SegmentFilter, reduce_to};
use super::schedule::{SegmentBatch, for_each_task};
use super::terms::TermEvaluator;
use crate::Cpu;
use crate::fold::segment_loops::{self as fold, FoldBatch, OVERSHOOT};
use crate::runtime::simd::with_simd;
use crate::runtime::{HeapScratch, Ptr, pool};
use crate::tuning::segments::{RESULT_BYTES, SEGMENT_COST};

pub fn softmax(source: &SegmentRows<'_>, out_indices: Option<&View>, out: &View) -> Result<()> {
    let SegmentRows { segments, width, accumulator, .. } = *source;
    let matrix = || View::allocate(&Cpu, &[segments.count(), width], accumulator);
    let (maxima, scales) = (matrix()?, matrix()?);
    let (to_maxima, to_scales) = (
        ResultWriter::new(&maxima, width, accumulator),
        ResultWriter::new(&scales, width, accumulator),
    );
    let (max, sum) = (fold::kernel(Fold::Max, accumulator), fold::kernel(Fold::Sum, accumulator));
    let exp = SegmentRows { term: Term::Exp, per_segment: [Some(&maxima), None], ..*source };
    let scaled = SegmentRows { term: Term::Scaled, per_segment: [Some(&scales), None], ..*source };
    if segments.long().is_some() {
        reduce_to(source, max, &to_maxima, SegmentFilter::Long)?;
        reduce_to(&exp, sum, &to_scales, SegmentFilter::Long)?;
        let ids = long_ids(segments);
        pool::for_ranges(ids.len(), 8 * (SEGMENT_COST + width), |range| {
            for &id in &ids[range] {
                // SAFETY: `scales` has `width` accumulators for each segment, and this row has just
                // been written.
                unsafe {
                    invert(
                        accumulator,
                        Ptr::first(&scales).step(id as usize, scales.strides()[0]),
                        width,
                    )
                };
            }
        });
    }

    let rows = RowSource::new(&exp);
    let output = RowOutput::new(&rows, accumulator, out_indices, out);
    for_each_task(&rows, segments, &|task| {
        let columns = || task.columns.clone();
        let (mut exp, mut scaled) = (
            TermEvaluator::new(&exp, &rows, columns())?,
            TermEvaluator::new(&scaled, &rows, columns())?,
        );
        let mut writer = output.writer(columns(), exp.capacity())?;
        let mut results = HeapScratch::<{ RESULT_BYTES + 8 * OVERSHOOT }>::new();
        let (width, results) = (columns().len(), results.ptr());
        let most_pieces = RESULT_BYTES / (8 * width);
        task.for_batches(exp.batch_rows(), most_pieces, &mut |batch: SegmentBatch<'_>| {
            let SegmentBatch { bounds, segment, long } = batch;
            let fold_batch =
                |(values, offsets)| FoldBatch { bounds, width, values, offsets, results };
            let loaded = exp.load(&batch)?;
            // SAFETY: each step reads rows that the previous step laid out, `results` has room for
            // the batch, and only this task writes the rows of these segments.
            unsafe {
                if long.is_none() {
                    max(&fold_batch(loaded));
                    to_maxima.put(segment, bounds, columns(), results);
                }
                let exponentials = exp.apply(&batch, loaded);
                if long.is_none() {
                    sum(&fold_batch(exponentials));
                    invert(accumulator, results, (bounds.len() - 1) * width);
                    to_scales.put(segment, bounds, columns(), results);
                }
                writer.write(batch.rows(), scaled.apply(&batch, exponentials).0)
            }
        })
    })
}

/// Replaces each number with its reciprocal.
///
/// # Safety
/// `numbers` must have `len` contiguous elements of `dtype`.
unsafe fn invert(dtype: DType, numbers: Ptr, len: usize) {
    with_element!(dtype, [Float32, Float64], T => with_simd!(|_| for nth in 0..len {
        // SAFETY: `nth < len`, and the caller guarantees `len` elements.
        unsafe { numbers.set(nth, 1.0 / numbers.get::<T>(nth)) };
    }), else panic!("softmax is planned in floats"))
}
