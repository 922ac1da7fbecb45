//! Works out a [`Term`] for a batch of rows, in the cache, on its way to a fold or to the output.

use std::ops::Range;

use fearless_simd::{Select, Simd, SimdBase};
use raddle_core::{Buffer, DType, Result, SegmentRows, Term, View, with_element};

use super::fold::{AHEAD_ROWS, NARROW, OVERSHOOT};
use super::lanes::{Lane, Vector};
use super::rows::{Loader, Rows};
use super::schedule::Runs;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, memory};

/// One thread's evaluator for a panel of columns.
pub struct Terms<'a> {
    loader: Loader<'a>,
    /// `None` if the term is the value itself.
    work: Option<(Work, Buffer)>,
}

/// What the loops need. The per-segment matrices start at the panel's first column.
#[derive(Clone, Copy)]
struct Work {
    term: Term,
    accumulator: DType,
    width: usize,
    per_segment: [Ptr; 2],
    segment_stride: isize,
    /// The segments whose row of those matrices can be read as a whole vector.
    roomy_segments: usize,
    weights: Ptr,
    result: Ptr,
    result_offsets: Ptr,
    /// For narrow rows: `a`, `b` and the weight or position, repeated for each value.
    repeated: [Ptr; 3],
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

/// The operands that a term reads.
#[derive(Clone, Copy)]
struct Uses {
    values: bool,
    per_segment: usize,
    weight: bool,
    position: bool,
}

impl Uses {
    #[inline(always)]
    const fn of(term: Term) -> Self {
        use Term::*;
        Self {
            values: term.reads_values(),
            per_segment: match term {
                Value | Weighted => 0,
                ScaledDeviation | ScaledExp | AtPosition => 2,
                _ => 1,
            },
            weight: matches!(term, Weighted | WeightedRepeat),
            position: matches!(term, PositionOfMatch | AtPosition),
        }
    }
}

/// `scalar` is the row's weight or its position.
#[inline(always)]
fn formula<S: Simd, T: Lane, V: Vector<S, Element = T>>(
    term: Term,
    x: V,
    [a, b]: [V; 2],
    scalar: V,
) -> V {
    match term {
        Term::Value => x,
        Term::Weighted => x * scalar,
        Term::Scaled => x * a,
        Term::SquaredDeviation => (x - a) * (x - a),
        Term::ScaledDeviation => (x - a) * b,
        Term::Exp => (x - a).exp(),
        Term::ScaledExp => (x - a).exp() * b,
        Term::PositionOfMatch => {
            (x.simd_eq(a) | x.simd_ne(x)).select(scalar, V::splat(x.token(), T::HIGHEST))
        }
        Term::Repeat => a,
        Term::WeightedRepeat => a * scalar,
        Term::AtPosition => scalar.simd_eq(a).select(b, V::splat(x.token(), T::default())),
    }
}

impl Work {
    unsafe fn run<T: Lane>(&self, runs: &Runs<'_>, loaded: (Ptr, Ptr)) {
        // A constant term lets each copy of the loops drop the operands that it does not use.
        macro_rules! specialise {
            ($($term:ident)*; $($float_term:ident)*) => {
                match self.term {
                    $(Term::$term => specialise!(@run $term),)*
                    $(Term::$float_term if const { T::DTYPE.is_inexact() } => specialise!(@run $float_term),)*
                    term => panic!("{term:?} is not planned in {}", T::DTYPE),
                }
            };
            (@run $term:ident) => {
                // SAFETY: the caller's batch.
                with_simd!(|simd| unsafe { self.run_at::<_, T>(simd, Term::$term, runs, loaded) })
            };
        }
        specialise!(Weighted PositionOfMatch Repeat; Scaled SquaredDeviation ScaledDeviation Exp ScaledExp WeightedRepeat AtPosition)
    }

    #[inline(always)]
    unsafe fn run_at<S: Simd, T: Lane>(
        &self,
        simd: S,
        term: Term,
        runs: &Runs<'_>,
        loaded: (Ptr, Ptr),
    ) {
        // SAFETY: the caller's batch; a wide row holds at least one of the vectors chosen.
        unsafe {
            // An exponential is a long chain, so it takes several registers at once to keep busy.
            let is_large =
                const { S::u8s::LEN == 64 } || matches!(term, Term::Exp | Term::ScaledExp);
            match (is_large, self.width) {
                (true, ..=NARROW) => self.narrow::<S, T, T::Bits512<S>>(simd, term, runs, loaded.0),
                (false, ..=NARROW) => {
                    self.narrow::<S, T, T::Bits256<S>>(simd, term, runs, loaded.0)
                }
                (true, 16..) => self.wide::<S, T, T::Bits512<S>>(simd, term, runs, loaded),
                _ => self.wide::<S, T, T::Bits256<S>>(simd, term, runs, loaded),
            }
        }
    }

    #[inline(always)]
    unsafe fn wide<S: Simd, T: Lane, V: Vector<S, Element = T>>(
        &self,
        simd: S,
        term: Term,
        runs: &Runs<'_>,
        (values, offsets): (Ptr, Ptr),
    ) {
        let (Self { width, result, .. }, uses) = (*self, Uses::of(term));
        let weights = self.weights.nth::<T>(runs.rows().start);
        for (segment, rows, position) in runs.each() {
            let [a, b] = self.per_segment.map(|matrix| matrix.step(segment, self.segment_stride));
            for (row, position) in rows.zip(position..) {
                // SAFETY: a row of the batch, whose offsets go on for `AHEAD_ROWS`; every vector
                // lies inside the panel, the last one overlapping its neighbour.
                unsafe {
                    let scalar = V::splat(
                        simd,
                        if uses.weight { weights.get(row) } else { T::from_i64(position as i64) },
                    );
                    let mut x = values;
                    if uses.values {
                        x = values.offset(offsets.read(row));
                        values.offset(offsets.read(row + 8)).prefetch_range(width * size_of::<T>());
                    }
                    for nth in 0..width.div_ceil(V::LEN) {
                        let column = (nth * V::LEN).min(width - V::LEN);
                        let [x, a, b] = operands::<S, V>(simd, uses, [x, a, b], column);
                        result.nth::<T>(row * width + column).store(formula(
                            term,
                            x,
                            [a, b],
                            scalar,
                        ));
                    }
                }
            }
        }
    }

    /// Repeats each operand until it lines up with the values, which makes the rest one flat loop.
    #[inline(always)]
    unsafe fn narrow<S: Simd, T: Lane, V: Vector<S, Element = T>>(
        &self,
        simd: S,
        term: Term,
        runs: &Runs<'_>,
        values: Ptr,
    ) {
        let (Self { width, result, repeated: [a, b, scalars], .. }, uses) = (*self, Uses::of(term));
        let (first, len) = (runs.rows().start, runs.rows().len() * width);
        // SAFETY: every block has room for the batch and the overshoot, as the values do. Each
        // store's surplus lanes are overwritten by the next, and the last by padding.
        unsafe {
            for nth in 0..uses.per_segment {
                self.repeat_segments::<S, T>(simd, runs, self.per_segment[nth], self.repeated[nth]);
            }
            let mut scalars = scalars;
            if uses.weight && width == 1 {
                scalars.copy_from(self.weights.nth::<T>(first), len * size_of::<T>());
            } else if uses.weight {
                for row in 0..runs.rows().len() {
                    scalars
                        .nth::<T>(row * width)
                        .store(T::Eight::<S>::splat(simd, self.weights.get(first + row)));
                }
            } else if uses.position {
                number_rows::<S, T>(simd, runs, width, scalars);
            } else {
                scalars = a;
            }
            for block in self.repeated {
                block.nth::<T>(len).store(V::splat(simd, T::default()));
            }
            for nth in 0..len.div_ceil(V::LEN) {
                let at = nth * V::LEN;
                values.nth::<T>(at).add(2048).prefetch();
                let [x, a, b] = operands::<S, V>(simd, uses, [values, a, b], at);
                result.nth::<T>(at).store(formula(
                    term,
                    x,
                    [a, b],
                    scalars.nth::<T>(at).load(simd),
                ));
            }
            result.nth::<T>(len).set(0, [T::default(); OVERSHOOT]);
        }
    }

    #[inline(always)]
    unsafe fn repeat_segments<S: Simd, T: Lane>(
        &self,
        simd: S,
        runs: &Runs<'_>,
        matrix: Ptr,
        out: Ptr,
    ) {
        let Self { width, segment_stride, roomy_segments, .. } = *self;
        for (segment, rows, _) in runs.each() {
            let mut from = matrix.step(segment, segment_stride);
            let mut padded = [T::default(); NARROW];
            // SAFETY: this segment's row, read as a vector only where the matrix goes on that far.
            unsafe {
                if width == 1 {
                    let vector = T::Eight::<S>::splat(simd, from.get(0));
                    for_steps(rows, NARROW, |row| out.nth::<T>(row).store(vector));
                    continue;
                }
                if segment >= roomy_segments {
                    Ptr::to_mut(&mut padded).copy_from(from, width * size_of::<T>());
                    from = Ptr::to(&padded);
                }
                let vector: T::Eight<S> = from.load(simd);
                for_steps(rows, 1, |row| out.nth::<T>(row * width).store(vector));
            }
        }
    }
}

/// Visits every `step`th row, four at a time even past the end, so that few loop exits mispredict.
#[inline(always)]
fn for_steps(rows: Range<usize>, step: usize, mut visit: impl FnMut(usize)) {
    let mut row = rows.start;
    loop {
        for _ in 0..4 {
            visit(row);
            row += step;
        }
        if row >= rows.end {
            return;
        }
    }
}

/// Writes each row's position within its segment, `width` times.
#[inline(always)]
unsafe fn number_rows<S: Simd, T: Lane>(simd: S, runs: &Runs<'_>, width: usize, out: Ptr) {
    let step = if width == 1 { NARROW } else { 1 };
    let lanes = T::Eight::<S>::from_fn(simd, |lane| T::from_i64((lane % step) as i64));
    let stride = T::Eight::<S>::splat(simd, T::from_i64(step as i64));
    for (_, rows, position) in runs.each() {
        let mut numbers = lanes + T::Eight::<S>::splat(simd, T::from_i64(position as i64));
        for_steps(
            rows,
            step,
            #[inline(always)]
            |row| {
                // SAFETY: within the batch or its overshoot.
                unsafe { out.nth::<T>(row * width).store(numbers) };
                numbers += stride;
            },
        );
    }
}

/// The vectors at element `at` of `x`, `a` and `b`, or zeros for those that are not used.
#[inline(always)]
unsafe fn operands<S: Simd, V: SimdBase<S>>(
    simd: S,
    uses: Uses,
    starts: [Ptr; 3],
    at: usize,
) -> [V; 3] {
    let mut vectors = [V::splat(simd, Default::default()); 3];
    for (nth, is_used) in
        [uses.values, uses.per_segment > 0, uses.per_segment > 1].into_iter().enumerate()
    {
        if is_used {
            // SAFETY: the caller vouches for a vector at each operand in use.
            vectors[nth] = unsafe { starts[nth].nth::<V::Element>(at).load(simd) };
        }
    }
    vectors
}
