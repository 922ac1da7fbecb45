//! The SIMD loops that compute each [`Term`] for a batch of rows.

use std::ops::Range;

use fearless_simd::{Select, Simd, SimdBase};
use raddle_core::{DType, Term, TermInput};

use super::schedule::SegmentBatch;
use crate::element::accumulator::{Accumulator, Vector};
use crate::fold::segment_loops::{NARROW, OVERSHOOT};
use crate::runtime::Ptr;
use crate::runtime::simd::{SimdToken, with_simd};

/// The operands and scratch memory of a term, for one panel of columns. The per-segment matrices
/// start at the panel's first column.
#[derive(Clone, Copy)]
pub struct TermLoops {
    pub term: Term,
    pub accumulator: DType,
    pub width: usize,
    pub per_segment: [Ptr; 2],
    pub segment_stride: isize,
    /// For segments below this index, a whole vector can be loaded from the segment's row of a
    /// per-segment matrix without passing the matrix's end.
    pub vector_safe_segments: usize,
    pub weights: Ptr,
    pub result: Ptr,
    pub result_offsets: Ptr,
    /// Buffers for narrow rows, which hold `a`, `b` and the weight or position, broadcast to one
    /// per value.
    pub broadcast: [Ptr; 3],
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
    (@apply Exp $a:expr) => { exp($a) };
    (@apply Equal $a:expr, $b:expr) => { $a.simd_eq($b) };
    (@apply NotEqual $a:expr, $b:expr) => { $a.simd_ne($b) };
    (@apply LogicalOr $a:expr, $b:expr) => { $a | $b };
    (@apply Where $a:expr, $b:expr, $c:expr) => { $a.select($b, $c) };
}

#[inline(always)]
fn exp<S: SimdToken, V: Vector<S>>(x: V) -> V {
    /// The scalar level emulates fused multiply-adds, which makes an exponential too large to inline.
    #[inline(never)]
    fn exp_out_of_line<S: Simd, V: Vector<S>>(x: V) -> V {
        x.exp()
    }
    if const { S::IS_SCALAR } { exp_out_of_line(x) } else { x.exp() }
}

macro_rules! define_term_code {
    ($($term:ident $doc:literal [$takes_integers:literal] ($($formula:tt)+))*) => {
        /// Evaluates term number `TERM` on one vector. `scalar` is the row's weight or its position,
        /// as no term reads both.
        #[inline(always)]
        fn formula<S: SimdToken, T: Accumulator, V: Vector<S, Element = T>, const TERM: usize>(
            x: V,
            [a, b]: [V; 2],
            scalar: V,
        ) -> V {
            let (highest, zero) = (V::splat(x.token(), T::HIGHEST), V::splat(x.token(), T::default()));
            // These are in the order of `TermInput`'s variants.
            let inputs = [x, a, b, scalar, scalar, highest, zero];
            $(if const { TERM == Term::$term as usize } {
                return in_registers!(inputs, $($formula)+);
            })*
            unreachable!("`TERM` is the number of a term")
        }

        /// Runs the loops that were compiled for `loops.term`. A constant term lets each copy of the
        /// loops drop the operands that it does not read.
        ///
        /// # Safety
        /// The requirements of [`TermLoops::run`] apply.
        unsafe fn run_term<T: Accumulator>(loops: &TermLoops, batch: &SegmentBatch<'_>, loaded: (Ptr, Ptr)) {
            match loops.term {
                $(Term::$term if const { has_loops(Term::$term, T::DTYPE) } => {
                    // SAFETY: the caller guarantees the batch, and this arm passes `loops.term`.
                    with_simd!(avx512: extended, |simd| unsafe { loops.run_at::<_, T, { Term::$term as usize }>(simd, batch, loaded) })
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

/// Whether a term's loops use 512-bit vectors. An exponential uses them even where they take several
/// registers, which hides the latency of its long dependency chain.
const fn uses_512_bits<S: SimdToken>(term: Term) -> bool {
    S::u8s::LEN == 64 || !S::IS_SCALAR && matches!(term, Term::Exp | Term::ScaledExp)
}

impl TermLoops {
    /// Computes the term for a batch, into `self.result`.
    ///
    /// # Safety
    /// `T` must be the accumulator type. `loaded` must be the batch's `values` and `offsets`, in
    /// the layout of a `FoldBatch`. The batch must fit the scratch that `TermEvaluator::new`
    /// allocated.
    pub unsafe fn run<T: Accumulator>(&self, batch: &SegmentBatch<'_>, loaded: (Ptr, Ptr)) {
        // SAFETY: `run_term` has the same requirements as this function.
        unsafe { run_term::<T>(self, batch, loaded) }
    }

    /// # Safety
    /// The requirements of [`run`](Self::run) apply, and `TERM` must be the number of `self.term`.
    #[inline(always)]
    unsafe fn run_at<S: SimdToken, T: Accumulator, const TERM: usize>(
        &self,
        simd: S,
        batch: &SegmentBatch<'_>,
        loaded: (Ptr, Ptr),
    ) {
        // SAFETY: the caller guarantees the batch. Each arm matches the rows' layout, and a wide
        // row is at least as wide as the chosen vector.
        unsafe {
            if const { uses_512_bits::<S>(Term::ALL[TERM]) } {
                match self.width {
                    ..=NARROW => self.narrow::<S, T, T::Bits512<S>, TERM>(simd, batch, loaded.0),
                    16.. => self.wide::<S, T, T::Bits512<S>, TERM>(simd, batch, loaded),
                    _ => self.wide::<S, T, T::Bits256<S>, TERM>(simd, batch, loaded),
                }
            } else if self.width <= NARROW {
                self.narrow::<S, T, T::Bits256<S>, TERM>(simd, batch, loaded.0)
            } else {
                self.wide::<S, T, T::Bits256<S>, TERM>(simd, batch, loaded)
            }
        }
    }

    /// # Safety
    /// The requirements of [`run_at`](Self::run_at) apply. The rows must be wide, and at least as
    /// wide as `V`.
    #[inline(always)]
    unsafe fn wide<S: SimdToken, T: Accumulator, V: Vector<S, Element = T>, const TERM: usize>(
        &self,
        simd: S,
        batch: &SegmentBatch<'_>,
        (values, offsets): (Ptr, Ptr),
    ) {
        let (Self { width, result, .. }, uses) = (*self, const { Uses::of(Term::ALL[TERM]) });
        let weights = self.weights.nth::<T>(batch.rows().start);
        for (segment, rows, position) in batch.pieces() {
            let [a, b] = self.per_segment.map(|matrix| matrix.step(segment, self.segment_stride));
            for (row, position) in rows.zip(position..) {
                // SAFETY: the row is in the batch, and there are `AHEAD_ROWS` offsets past the last
                // row. Every vector lies inside the panel, because the last one is shifted back to
                // overlap the previous one.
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
                        result.nth::<T>(row * width + column).store(formula::<S, T, V, TERM>(
                            x,
                            [a, b],
                            scalar,
                        ));
                    }
                }
            }
        }
    }

    /// Broadcasts each operand to one element per value, so that the term is then one flat loop.
    ///
    /// # Safety
    /// The requirements of [`run_at`](Self::run_at) apply, and the rows must be narrow.
    #[inline(always)]
    unsafe fn narrow<S: SimdToken, T: Accumulator, V: Vector<S, Element = T>, const TERM: usize>(
        &self,
        simd: S,
        batch: &SegmentBatch<'_>,
        values: Ptr,
    ) {
        let (Self { width, result, broadcast: [a, b, scalars], .. }, uses) =
            (*self, const { Uses::of(Term::ALL[TERM]) });
        let (first, len) = (batch.rows().start, batch.rows().len() * width);
        // SAFETY: the values and every buffer have room for the batch plus `OVERSHOOT` values. The
        // surplus lanes of each store are overwritten by the next store, or by the final padding.
        unsafe {
            for nth in 0..uses.per_segment {
                self.broadcast_segments::<S, T>(
                    simd,
                    batch,
                    self.per_segment[nth],
                    self.broadcast[nth],
                );
            }
            let mut scalars = scalars;
            if uses.weight && width == 1 {
                scalars.copy_from(self.weights.nth::<T>(first), len * size_of::<T>());
            } else if uses.weight {
                for row in 0..batch.rows().len() {
                    scalars
                        .nth::<T>(row * width)
                        .store(T::Eight::<S>::splat(simd, self.weights.get(first + row)));
                }
            } else if uses.position {
                write_positions::<S, T>(simd, batch, width, scalars);
            } else {
                scalars = a;
            }
            for block in self.broadcast {
                block.nth::<T>(len).store(V::splat(simd, T::default()));
            }
            for nth in 0..len.div_ceil(V::LEN) {
                let at = nth * V::LEN;
                values.nth::<T>(at).add(2048).prefetch();
                let [x, a, b] = operands::<S, V>(simd, uses, [values, a, b], at);
                result.nth::<T>(at).store(formula::<S, T, V, TERM>(
                    x,
                    [a, b],
                    scalars.nth::<T>(at).load(simd),
                ));
            }
            result.nth::<T>(len).set(0, [T::default(); OVERSHOOT]);
        }
    }

    /// Writes each segment's row of `matrix` to `out`, once for every row of the segment.
    ///
    /// # Safety
    /// `matrix` must be an element of `self.per_segment` that the term uses. `out` must have room
    /// for the batch's narrow rows, plus [`OVERSHOOT`] values.
    #[inline(always)]
    unsafe fn broadcast_segments<S: Simd, T: Accumulator>(
        &self,
        simd: S,
        batch: &SegmentBatch<'_>,
        matrix: Ptr,
        out: Ptr,
    ) {
        let Self { width, segment_stride, vector_safe_segments, .. } = *self;
        for (segment, rows, _) in batch.pieces() {
            let mut from = matrix.step(segment, segment_stride);
            let mut padded = [T::default(); NARROW];
            // SAFETY: the matrix has a row for this segment, and a whole vector is loaded from it
            // only if the matrix extends that far. The caller guarantees the room in `out`.
            unsafe {
                if width == 1 {
                    let vector = T::Eight::<S>::splat(simd, from.get(0));
                    for_steps(rows, NARROW, |row| out.nth::<T>(row).store(vector));
                    continue;
                }
                if segment >= vector_safe_segments {
                    Ptr::to_mut(&mut padded).copy_from(from, width * size_of::<T>());
                    from = Ptr::to(&padded);
                }
                let vector: T::Eight<S> = from.load(simd);
                for_steps(rows, 1, |row| out.nth::<T>(row * width).store(vector));
            }
        }
    }
}

/// Visits every `step`th row in groups of four, even past the end of `rows`, so that the loop's
/// exit is rarely mispredicted.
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
/// `out` must have room for the batch's narrow rows, plus [`OVERSHOOT`] values.
#[inline(always)]
unsafe fn write_positions<S: Simd, T: Accumulator>(
    simd: S,
    batch: &SegmentBatch<'_>,
    width: usize,
    out: Ptr,
) {
    let step = if width == 1 { NARROW } else { 1 };
    let lanes = T::Eight::<S>::from_fn(simd, |lane| T::from_i64((lane % step) as i64));
    let stride = T::Eight::<S>::splat(simd, T::from_i64(step as i64));
    for (_, rows, position) in batch.pieces() {
        let mut numbers = lanes + T::Eight::<S>::splat(simd, T::from_i64(position as i64));
        for_steps(
            rows,
            step,
            #[inline(always)]
            |row| {
                // SAFETY: the store lies within the batch's rows or the `OVERSHOOT` values after
                // them.
                unsafe { out.nth::<T>(row * width).store(numbers) };
                numbers += stride;
            },
        );
    }
}

/// Loads the vectors at element `at` of `x`, `a` and `b`. An operand that the term does not use is
/// zero.
///
/// # Safety
/// Each operand that the term uses must have a whole vector at element `at`.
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
            // SAFETY: the caller guarantees a whole vector at `at` in each operand that is used.
            vectors[nth] = unsafe { starts[nth].nth::<V::Element>(at).load(simd) };
        }
    }
    vectors
}
