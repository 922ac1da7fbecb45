//! The dot product of each row with its segment's row of a matrix, which is a weight's gradient.

use fearless_simd::{Select, Simd, SimdBase};
use raddle_core::{PIECE_ROWS, Result, SegmentRows, Term, View, with_element};

use crate::element::accumulator::Accumulator;
use crate::fold::segment_loops::NARROW;
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;
use crate::segments::load::{RowLoader, RowSource};
use crate::segments::schedule::for_each_task_in;
use crate::tuning::folds::AHEAD_ROWS;
use crate::tuning::segments::DOT_AHEAD_ROWS;

pub fn row_dots(source: &SegmentRows<'_>, out: &View) -> Result<()> {
    let SegmentRows { segments, width, accumulator, .. } = *source;
    let pieces = width.div_ceil(PIECE_ROWS);
    assert!(
        matches!(source.term, Term::Scaled | Term::ScaledDeviation) && out.dtype() == accumulator
    );
    assert!(out.is_c_contiguous() && out.shape() == [segments.rows(), pieces] && out.size() > 0);
    let start_of = |nth: usize| {
        let matrix = source.per_segment[nth].expect("the term reads this matrix");
        assert!(matrix.is_c_contiguous() && matrix.dtype() == accumulator);
        assert_eq!(matrix.shape(), [segments.count(), width]);
        Ptr::first(matrix)
    };
    let is_centered = source.term == Term::ScaledDeviation;
    let (centers, factors) = (start_of(0), start_of(usize::from(is_centered)));
    let (rows, out) = (RowSource::new(source), Ptr::first(out));
    let panels = (0..pieces).map(|piece| piece * PIECE_ROWS..width.min((piece + 1) * PIECE_ROWS));
    for_each_task_in(&rows, segments, panels, &|task| {
        let mut loader = RowLoader::new(&rows, task.columns.clone())?;
        let (first_column, len) = (task.columns.start, task.columns.len());
        task.for_batches(loader.batch_rows, usize::MAX, &mut |batch| {
            let (values, offsets) = loader.load(batch.rows())?;
            let first_result = batch.rows().start * pieces + first_column / PIECE_ROWS;
            with_element!(accumulator, [Float32, Float64], T => with_simd!(|simd| {
                for (segment, rows, _) in batch.pieces() {
                    let first = segment * width + first_column;
                    let center = if is_centered { centers.nth::<T>(first) } else { Ptr::to(&ZEROS) };
                    // SAFETY: the loader has laid out the rows as in a `FoldBatch`, with more
                    // offsets than are prefetched. The assertions cover the other operands.
                    unsafe {
                        let dot = Dot::<_, T>::new(simd, center, factors.nth::<T>(first), len);
                        for row in rows {
                            let mut x = values.nth::<T>(row * len);
                            if len > NARROW {
                                x = values.offset(offsets.read(row));
                                values.offset(offsets.read(row + DOT_AHEAD_ROWS)).prefetch_range(len * size_of::<T>());
                            }
                            out.set(first_result + row * pieces, dot.with(x));
                        }
                    }
                }
            }), else panic!("gradients are planned in floats"));
            Ok(())
        })
    })
}

/// The center for a term that has none.
static ZEROS: [u64; PIECE_ROWS] = [0; PIECE_ROWS];
const _: () = assert!(DOT_AHEAD_ROWS <= AHEAD_ROWS);

/// One segment's operands of the sum of `(x - center) * factor`.
struct Dot<S: Simd, T: Accumulator> {
    simd: S,
    center: Ptr,
    factor: Ptr,
    len: usize,
    /// The last elements of `center` and `factor` that do not fill a vector, padded with zeros.
    tails: [T::Eight<S>; 2],
}

impl<S: Simd, T: Accumulator> Dot<S, T> {
    /// # Safety
    /// `center` and `factor` must have `len` elements of `T`.
    #[inline(always)]
    unsafe fn new(simd: S, center: Ptr, factor: Ptr, len: usize) -> Self {
        // SAFETY: the caller guarantees the elements.
        let tails = unsafe { [tail::<S, T>(simd, center, len), tail::<S, T>(simd, factor, len)] };
        Self { simd, center, factor, len, tails }
    }

    /// Sums with eight interleaved accumulators, as a segment of scalars is summed.
    ///
    /// # Safety
    /// `x` must have `len` elements of `T`, and at least a vector's worth must be readable.
    #[inline(always)]
    unsafe fn with(&self, x: Ptr) -> T {
        let Self { simd, center, factor, len, tails } = *self;
        let zeros = T::Eight::<S>::splat(simd, T::default());
        let mut total = zeros;
        // SAFETY: every vector ends within `len` elements, or is the first.
        unsafe {
            for nth in 0..len / NARROW {
                let at = nth * NARROW;
                let deviation = x.nth::<T>(at).load::<S, T::Eight<S>>(simd)
                    - center.nth::<T>(at).load::<S, T::Eight<S>>(simd);
                total += deviation * factor.nth::<T>(at).load::<S, T::Eight<S>>(simd);
            }
            if len < NARROW {
                let lanes = T::Eight::<S>::from_fn(
                    simd,
                    #[inline(always)]
                    |lane| T::from_u64(lane as u64),
                );
                let is_inside = lanes.simd_lt(T::Eight::<S>::splat(simd, T::from_i64(len as i64)));
                total +=
                    (is_inside.select(x.load::<S, T::Eight<S>>(simd), zeros) - tails[0]) * tails[1];
            } else if !len.is_multiple_of(NARROW) {
                total += (tail::<S, T>(simd, x, len) - tails[0]) * tails[1];
            }
        }
        total += total.rotate_elements_left::<4>();
        total += total.rotate_elements_left::<2>();
        (total + total.rotate_elements_left::<1>())[0]
    }
}

/// Loads the elements after the last whole vector, padded with zeros.
///
/// # Safety
/// `start` must have `len` elements of `T`.
#[inline(always)]
unsafe fn tail<S: Simd, T: Accumulator>(simd: S, start: Ptr, len: usize) -> T::Eight<S> {
    T::Eight::<S>::from_fn(
        simd,
        #[inline(always)]
        |lane| match len - len % NARROW + lane {
            // SAFETY: the element lies below `len`.
            at if at < len => unsafe { start.get(at) },
            _ => T::default(),
        },
    )
}
