//! Works out a [`Term`] for a batch of rows, in the cache, on its way to a fold or to the output.

use std::ops::Range;

use raddle_core::{Buffer, Result, SegmentRows, Term, View, with_element};

use super::load::{Loader, Rows};
use super::schedule::Runs;
use super::term_loops::{Uses, Work};
use crate::fold::segment_loops::{AHEAD_ROWS, NARROW, OVERSHOOT};

use crate::runtime::{Ptr, memory};

/// One thread's evaluator for a panel of columns.
pub struct Terms<'a> {
    loader: Loader<'a>,
    /// `None` if the term is the value itself.
    work: Option<(Work, Buffer)>,
}

impl<'a> Terms<'a> {
    pub fn new(source: &SegmentRows<'_>, rows: &'a Rows, columns: Range<usize>) -> Result<Self> {
        let loader = Loader::new(rows, columns.clone())?;
        let SegmentRows { term, accumulator, segments, .. } = *source;
        if term == Term::Value {
            return Ok(Self { loader, work: None });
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
        let scratch = memory::allocate(block + extra, false)?;
        let result = Ptr::start(&scratch);
        if width > NARROW {
            for row in 0..loader.capacity + AHEAD_ROWS {
                // SAFETY: this is what the extra room is for.
                unsafe { result.add(block).set(row, row * width * size) };
            }
        }
        let work = Work {
            term,
            accumulator,
            width,
            per_segment: [matrix(0), matrix(1)],
            segment_stride: (rows.width * size) as isize,
            roomy_segments: segments.count().saturating_sub(NARROW),
            weights: start_of(source.weights, uses.weight, &[segments.rows()]),
            result,
            result_offsets: result.add(block),
            repeated: [1, 2, 3].map(|nth| result.add(nth * block)),
        };
        Ok(Self { loader, work: Some((work, scratch)) })
    }

    /// The rows that a batch should have.
    pub fn batch_rows(&self) -> usize {
        self.loader.batch_rows
    }

    /// The rows that a batch may have.
    pub fn capacity(&self) -> usize {
        self.loader.capacity
    }

    /// The `values` and `offsets` of a fold's batch. A term's own results are also packed.
    pub fn evaluate(&mut self, runs: &Runs<'_>) -> Result<(Ptr, Ptr)> {
        let loaded = self.load(runs)?;
        // SAFETY: the loader has laid out these rows.
        Ok(unsafe { self.apply(runs, loaded) })
    }

    /// The first half of [`evaluate`](Self::evaluate): the values themselves.
    pub fn load(&mut self, runs: &Runs<'_>) -> Result<(Ptr, Ptr)> {
        self.loader.load(runs.rows())
    }

    /// The second half.
    ///
    /// # Safety
    /// `loaded` must be these runs' rows of the panel, laid out as for a fold.
    pub unsafe fn apply(&mut self, runs: &Runs<'_>, loaded: (Ptr, Ptr)) -> (Ptr, Ptr) {
        let Some((work, _)) = &self.work else { return loaded };
        // SAFETY: the caller's rows, and `new` checked the other operands.
        unsafe {
            with_element!(work.accumulator, [Float32, Float64, Int64, UInt64], T => work.run::<T>(runs, loaded),
                else panic!("{} is not an accumulator", work.accumulator));
        }
        (work.result, work.result_offsets)
    }
}
