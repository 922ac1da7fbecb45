//! Evaluates a [`Term`] for a batch of rows. The results stay in the cache until a fold or the
//! output consumes them.

use std::ops::Range;

use raddle_core::{Result, SegmentRows, Term, View, with_element};

use super::load::{RowLoader, RowSource};
use super::schedule::SegmentBatch;
use super::term_loops::{TermLoops, Uses};
use crate::fold::segment_loops::{NARROW, OVERSHOOT};
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::tuning::folds::AHEAD_ROWS;

/// One task's term evaluator for a panel of columns.
pub struct TermEvaluator<'a> {
    loader: RowLoader<'a>,
    /// The term's loops and their scratch memory, or `None` if the term is the value itself.
    loops: Option<(TermLoops, ThreadScratch)>,
}

impl<'a> TermEvaluator<'a> {
    pub fn new(
        source: &SegmentRows<'_>,
        rows: &'a RowSource,
        columns: Range<usize>,
    ) -> Result<Self> {
        let loader = RowLoader::new(rows, columns.clone())?;
        let SegmentRows { term, accumulator, segments, .. } = *source;
        if term == Term::Value {
            return Ok(Self { loader, loops: None });
        }
        let start_of = |operand: Option<&View>, is_used: bool, shape: &[usize]| {
            let Some(view) = operand.filter(|_| is_used) else {
                assert!(!is_used, "{term:?} lacks an operand");
                return Ptr::NULL;
            };
            assert!(view.is_c_contiguous() && view.dtype() == accumulator && view.shape() == shape);
            Ptr::first(view)
        };
        let (width, size, uses) = (columns.len(), accumulator.size(), Uses::of(term));
        assert_eq!(uses.values, source.values.is_some());
        let matrix = |nth: usize| {
            start_of(
                source.per_segment[nth],
                uses.per_segment > nth,
                &[segments.count(), rows.width],
            )
            .add(columns.start * size)
        };
        let block = ((loader.capacity * width + OVERSHOOT) * size).next_multiple_of(64);
        let extra = if width <= NARROW { 3 * block } else { 8 * (loader.capacity + AHEAD_ROWS) };
        let scratch = ThreadScratch::new(block + extra)?;
        let result = scratch.ptr();
        if width > NARROW {
            for row in 0..loader.capacity + AHEAD_ROWS {
                // SAFETY: for wide rows, `extra` reserves `capacity + AHEAD_ROWS` offsets after the
                // first block.
                unsafe { result.add(block).set(row, row * width * size) };
            }
        }
        let loops = TermLoops {
            term,
            accumulator,
            width,
            per_segment: [matrix(0), matrix(1)],
            segment_stride: (rows.width * size) as isize,
            vector_safe_segments: segments.count().saturating_sub(NARROW),
            weights: start_of(source.weights, uses.weight, &[segments.rows()]),
            result,
            result_offsets: result.add(block),
            broadcast: [1, 2, 3].map(|nth| result.add(nth * block)),
        };
        Ok(Self { loader, loops: Some((loops, scratch)) })
    }

    /// The preferred number of rows in a batch.
    pub fn batch_rows(&self) -> usize {
        self.loader.batch_rows
    }

    /// The maximum number of rows in a batch.
    pub fn capacity(&self) -> usize {
        self.loader.capacity
    }

    /// Loads a batch and evaluates its terms. Returns the `values` and `offsets` of a `FoldBatch`.
    /// Unless the term is the value itself, the returned rows are also contiguous.
    pub fn evaluate(&mut self, batch: &SegmentBatch<'_>) -> Result<(Ptr, Ptr)> {
        let loaded = self.load(batch)?;
        // SAFETY: the loader has just laid out this batch's rows.
        Ok(unsafe { self.apply(batch, loaded) })
    }

    /// The first step of [`evaluate`](Self::evaluate): loads the input rows.
    pub fn load(&mut self, batch: &SegmentBatch<'_>) -> Result<(Ptr, Ptr)> {
        self.loader.load(batch.rows())
    }

    /// The second step of [`evaluate`](Self::evaluate): computes the terms.
    ///
    /// # Safety
    /// `loaded` must be this batch's rows of the panel, in the layout of a `FoldBatch`.
    pub unsafe fn apply(&mut self, batch: &SegmentBatch<'_>, loaded: (Ptr, Ptr)) -> (Ptr, Ptr) {
        let Some((loops, _)) = &self.loops else { return loaded };
        // SAFETY: the caller guarantees the rows, and `new` checked the other operands.
        unsafe {
            with_element!(loops.accumulator, [Float32, Float64, Int64, UInt64], T => loops.run::<T>(batch, loaded),
                else panic!("{} is not an accumulator", loops.accumulator));
        }
        (loops.result, loops.result_offsets)
    }
}
