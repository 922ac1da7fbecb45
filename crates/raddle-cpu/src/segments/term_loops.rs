//! The loops that work out each [`Term`] over a batch of rows.

use std::ops::Range;

use fearless_simd::{Select, Simd, SimdBase};
use raddle_core::{DType, Term, TermInput};

use super::schedule::Runs;
use crate::element::accumulator::{Lane, Vector};
use crate::fold::segment_loops::{NARROW, OVERSHOOT};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// What the loops need. The per-segment matrices start at the panel's first column.
#[derive(Clone, Copy)]
pub struct Work {
    pub term: Term,
    pub accumulator: DType,
    pub width: usize,
    pub per_segment: [Ptr; 2],
    pub segment_stride: isize,
    /// The segments whose row of those matrices can be read as a whole vector.
    pub roomy_segments: usize,
    pub weights: Ptr,
    pub result: Ptr,
    pub result_offsets: Ptr,
    /// For narrow rows: `a`, `b` and the weight or position, repeated for each value.
    pub repeated: [Ptr; 3],
}

/// The operands that a term reads.
#[derive(Clone, Copy)]
pub struct Uses {
    pub values: bool,
    pub per_segment: usize,
    pub weight: bool,
    pub position: bool,
}

impl Uses {
    #[inline(always)]
    pub const fn of(term: Term) -> Self {
        Self {
            values: term.reads(TermInput::X),
            per_segment: term.reads(TermInput::A) as usize + term.reads(TermInput::B) as usize,
            weight: term.reads(TermInput::Weight),
            position: term.reads(TermInput::Position),
        }
    }
}

/// Expands a formula from the table of terms into code on SIMD registers, so that a whole term is
/// one loop. A term that uses another operation needs a rule for it here.
macro_rules! in_registers {
    ($inputs:ident, $input:ident) => { $inputs[TermInput::$input as usize] };
    ($inputs:ident, $op:ident($($operand:ident $(($($inner:tt)+))?),+)) => {
        in_registers!(@apply $op $(in_registers!($inputs, $operand $(($($inner)+))?)),+)
    };
    (@apply Subtract $a:expr, $b:expr) => { $a - $b };
    (@apply Multiply $a:expr, $b:expr) => { $a * $b };
    (@apply Square $a:expr) => {{ let a = $a; a * a }};
    (@apply Exp $a:expr) => { $a.exp() };
    (@apply Equal $a:expr, $b:expr) => { $a.simd_eq($b) };
    (@apply NotEqual $a:expr, $b:expr) => { $a.simd_ne($b) };
    (@apply LogicalOr $a:expr, $b:expr) => { $a | $b };
    (@apply Where $a:expr, $b:expr, $c:expr) => { $a.select($b, $c) };
}

macro_rules! define_term_code {
    ($($term:ident $doc:literal [$takes_integers:literal] ($($formula:tt)+))*) => {
        /// Evaluates `term` on one vector. `scalar` is the row's weight or its position, as no term
        /// reads both.
        #[inline(always)]
        fn formula<S: Simd, T: Lane, V: Vector<S, Element = T>>(
            term: Term,
            x: V,
            [a, b]: [V; 2],
            scalar: V,
        ) -> V {
            let (highest, zero) = (V::splat(x.token(), T::HIGHEST), V::splat(x.token(), T::default()));
            // These are in the order of `TermInput`'s variants.
            let inputs = [x, a, b, scalar, scalar, highest, zero];
            match term { $(Term::$term => in_registers!(inputs, $($formula)+),)* }
        }

        /// Runs the loops that were compiled for `work.term`. A constant term lets each copy of the
        /// loops drop the operands that it does not read.
        ///
        /// # Safety
        /// As for [`Work::run`].
        unsafe fn run_term<T: Lane>(work: &Work, runs: &Runs<'_>, loaded: (Ptr, Ptr)) {
            match work.term {
                $(Term::$term if const { has_loops(Term::$term, T::DTYPE) } => {
                    // SAFETY: the caller's guarantees are those that `run_at` needs.
                    with_simd!(|simd| unsafe { work.run_at::<_, T>(simd, Term::$term, runs, loaded) })
                })*
                term => panic!("{term:?} is not planned in {}", T::DTYPE),
            }
        }
    };
}

raddle_core::term_table!(define_term_code);

/// `Term::Value` needs no loop, because the loaded values are already the result.
const fn has_loops(term: Term, accumulator: DType) -> bool {
    !matches!(term, Term::Value) && (term.takes_integers() || accumulator.is_inexact())
}

impl Work {
    /// # Safety
    /// `T` must be the accumulator. `loaded` must be the `values` and `offsets` of these runs, laid
    /// out as for a [`FoldKernel`](crate::fold::segment_loops::FoldKernel). The runs must fit the scratch that
    /// `Terms::new` made.
    pub unsafe fn run<T: Lane>(&self, runs: &Runs<'_>, loaded: (Ptr, Ptr)) {
        // SAFETY: the caller's guarantees are the same.
        unsafe { run_term::<T>(self, runs, loaded) }
    }

    /// # Safety
    /// As for [`run`](Self::run), and `term` must be `self.term`.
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

    /// # Safety
    /// As for [`run_at`](Self::run_at). The rows must be wide, and at least as wide as `V`.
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
    ///
    /// # Safety
    /// As for [`run_at`](Self::run_at). The rows must be narrow.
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

    /// # Safety
    /// `matrix` must be one of `self.per_segment` that the term uses. `out` must have room for the
    /// narrow rows of these runs, and [`OVERSHOOT`] more values.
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
///
/// # Safety
/// `out` must have room for the narrow rows of these runs, and [`OVERSHOOT`] more values.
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
///
/// # Safety
/// Each operand in use must have a whole vector at element `at`.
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
