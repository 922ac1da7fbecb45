//! The product of the other rows of each row's segment, which is the gradient of a product.
//!
//! Within a piece, that is the product of the earlier rows times the product of the later ones. The
//! pieces of a long segment form a segment of their own, whose results scale the pieces' results.

use fearless_simd::{ExtractToken, Select, Simd, SimdBase};
use raddle_core::{
    AxisIndex, Backend, Fold, IndexMode, IndexPlan, LongSegments, PIECE_ROWS, Result, SegmentRows,
    Term, View, interleaved_rows, with_element,
};

use crate::Cpu;
use crate::element::accumulator::{Accumulator, Vector};
use crate::fold::segment_loops::{self as fold, NARROW, OVERSHOOT};
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::simd::with_simd;
use crate::segments::finish::ResultWriter;
use crate::segments::load::{RowLoader, RowSource};
use crate::segments::map::RowOutput;
use crate::segments::reduce::fold_pieces;
use crate::segments::schedule::for_each_task;
use crate::tuning::folds::{AHEAD_ROWS, PREFETCH_BYTES};

/// A narrow piece of up to this many vectors is handled in registers, with no branch on its length.
const EAGER_STEPS: usize = 3;

pub fn products_of_others(
    source: &SegmentRows<'_>,
    out_indices: Option<&View>,
    out: &View,
) -> Result<()> {
    let SegmentRows { segments, width, accumulator, .. } = *source;
    let scales = source.per_segment[0].expect("the products are scaled by `a`");
    assert!(
        source.term == Term::Scaled && scales.is_c_contiguous() && scales.dtype() == accumulator
    );
    assert_eq!(scales.shape(), [segments.count(), width]);
    let (size, rows) = (accumulator.size(), RowSource::new(source));
    let piece_scales =
        segments.long().map(|long| scales_of_pieces(source, long, scales)).transpose()?;
    let output = RowOutput::new(&rows, accumulator, out_indices, out);
    for_each_task(&rows, segments, &|task| {
        let (columns, len) = (task.columns.clone(), task.columns.len());
        let mut loader = RowLoader::new(&rows, columns.clone())?;
        let mut writer = output.writer(columns.clone(), loader.capacity)?;
        let later_bytes = PIECE_ROWS * NARROW * size;
        let scratch = ThreadScratch::new(later_bytes + (loader.capacity * len + OVERSHOOT) * size)?;
        let (later, results) = (scratch.ptr(), scratch.ptr().add(later_bytes));
        task.for_batches(loader.batch_rows, usize::MAX, &mut |batch| {
            let (values, offsets) = loader.load(batch.rows())?;
            let (matrix, first) = match batch.long.zip(piece_scales.as_ref()) {
                Some((part, of_pieces)) => (of_pieces, part.slot),
                None => (scales, batch.segment),
            };
            let (scales, scale_stride) =
                (Ptr::first(matrix).add((first * width + columns.start) * size), width * size);
            let pieces = Pieces {
                bounds: batch.bounds,
                width: len,
                values,
                offsets,
                scales,
                scale_stride,
                later,
                results,
            };
            // SAFETY: the loader has laid out the rows, each piece has a row of scales, and the
            // scratch has room for a batch.
            unsafe {
                with_element!(accumulator, [Float32, Float64], T => with_simd!(avx512: extended, |simd| match len {
                    1 => Pieces { width: 1, ..pieces }.narrow::<_, T>(simd),
                    ..=NARROW => pieces.narrow::<_, T>(simd),
                    16.. => pieces.wide::<_, T, <T as Accumulator>::Bits512<_>>(simd),
                    _ => pieces.wide::<_, T, <T as Accumulator>::Eight<_>>(simd),
                }), else panic!("gradients are planned in floats"));
                writer.write(batch.rows(), results)
            }
        })
    })
}

/// Returns, for each piece of a long segment, the segment's scales times the product of its other
/// pieces.
fn scales_of_pieces(source: &SegmentRows<'_>, long: &LongSegments, scales: &View) -> Result<View> {
    let SegmentRows { width, accumulator, .. } = *source;
    let matrix = |rows| View::allocate(&Cpu, &[rows, width], accumulator);
    let (products, others) = (matrix(long.pieces.rows())?, matrix(long.pieces.rows())?);
    let (values, kernel) =
        (SegmentRows { term: Term::Value, ..*source }, fold::kernel(Fold::Product, accumulator));
    fold_pieces(&values, kernel, None, Some(&ResultWriter::new(&products, width, accumulator)))?;
    let (ids, long_scales) =
        ([AxisIndex { positions: &long.ids, source_axis: 0 }], matrix(long.pieces.count())?);
    Cpu.gather(&IndexPlan::new(scales, 0, &ids, IndexMode::Raise)?, &long_scales)?;
    let pieces = SegmentRows {
        term: Term::Scaled,
        per_segment: [Some(&long_scales), None],
        ..SegmentRows::of_values(&products, &long.pieces, accumulator)
    };
    products_of_others(&pieces, None, &others).map(|()| others)
}

/// A batch of pieces, whose rows are laid out as in a [`FoldBatch`](fold::FoldBatch).
#[derive(Clone, Copy)]
struct Pieces<'a> {
    bounds: &'a [i64],
    width: usize,
    values: Ptr,
    offsets: Ptr,
    /// The scales of the first piece, and the bytes from there to those of the next.
    scales: Ptr,
    scale_stride: usize,
    /// Room for a vector of eight lanes for each row of a piece.
    later: Ptr,
    /// Room for contiguous rows, and [`OVERSHOOT`] more values.
    results: Ptr,
}

impl Pieces<'_> {
    /// Each lane keeps the running products of every `n`th row, as in the product itself. The lanes
    /// of one column are then combined.
    ///
    /// # Safety
    /// The fields must be as they are described, with narrow rows of `T`.
    #[inline(always)]
    unsafe fn narrow<S: Simd, T: Accumulator>(self, simd: S) {
        let Self { bounds, width, later, mut scales, .. } = self;
        let step = interleaved_rows(width) * width;
        let ones = T::Eight::<S>::splat(simd, T::from_u64(1));
        let lanes = T::Eight::<S>::from_fn(
            simd,
            #[inline(always)]
            |lane| T::from_u64(lane as u64),
        );
        let columns: [usize; NARROW] = std::array::from_fn(|lane| lane % width);
        for (&start, &end) in bounds.iter().zip(&bounds[1..]) {
            let (first, len) =
                ((start - bounds[0]) as usize * width, (end - start) as usize * width);
            let (x, out) = (self.values.nth::<T>(first), self.results.nth::<T>(first));
            x.add(PREFETCH_BYTES).prefetch();
            // SAFETY: every vector starts within the piece or `EAGER_STEPS` steps of its start. The
            // surplus lanes of a store fall on later results, or on the padding.
            unsafe {
                macro_rules! load {
                    ($nth:expr) => {{
                        let left = T::from_i64(len as i64 - ($nth * step) as i64);
                        let vector: T::Eight<S> = x.nth::<T>($nth * step).load(simd);
                        lanes.simd_lt(T::Eight::<S>::splat(simd, left)).select(vector, ones)
                    }};
                }
                let scale = match width {
                    1 => T::Eight::<S>::splat(simd, scales.get(0)),
                    _ => T::Eight::<S>::from_fn(
                        simd,
                        #[inline(always)]
                        |lane| scales.get(columns[lane]),
                    ),
                };
                scales = scales.add(self.scale_stride);
                if len <= EAGER_STEPS * step {
                    let [a, b, c] = [load!(0), load!(1), load!(2)];
                    let before = other_lanes::<S, T>(c * b * a, width, lanes, ones);
                    out.store(before * (c * b) * scale);
                    out.nth::<T>(step).store(before * a * c * scale);
                    out.nth::<T>(2 * step).store(before * a * b * scale);
                    continue;
                }
                let (steps, mut after) = (len.div_ceil(step), ones);
                for nth in (0..steps).rev() {
                    later.nth::<T>(nth * NARROW).store(after);
                    after *= load!(nth);
                }
                let mut before = other_lanes::<S, T>(after, width, lanes, ones);
                for nth in 0..steps {
                    let after: T::Eight<S> = later.nth::<T>(nth * NARROW).load(simd);
                    x.nth::<T>(nth * step).add(PREFETCH_BYTES).prefetch();
                    out.nth::<T>(nth * step).store(before * after * scale);
                    before *= load!(nth);
                }
            }
        }
    }

    /// # Safety
    /// The fields must be as they are described, with wide rows of `T` that fill a `V`.
    #[inline(always)]
    unsafe fn wide<S: Simd, T: Accumulator, V: Vector<S, Element = T>>(self, simd: S) {
        let Self { bounds, width, offsets, mut scales, .. } = self;
        let ones = V::splat(simd, T::from_u64(1));
        for (&start, &end) in bounds.iter().zip(&bounds[1..]) {
            let rows = (start - bounds[0]) as usize..(end - bounds[0]) as usize;
            for nth in 0..width.div_ceil(V::LEN) {
                // The last vector may overlap the previous one, whose results it computes again.
                let column = (nth * V::LEN).min(width - V::LEN);
                let (x, out) = (self.values.nth::<T>(column), self.results.nth::<T>(column));
                // SAFETY: each vector lies in a row of the batch, and `AHEAD_ROWS` offsets follow
                // the last row's.
                unsafe {
                    let (mut after, mut before, scale): (V, V, V) =
                        (ones, ones, scales.nth::<T>(column).load(simd));
                    for row in rows.clone().rev() {
                        out.nth::<T>(row * width).store(after);
                        after *= x.offset(offsets.read(row)).load::<S, V>(simd);
                    }
                    for row in rows.clone() {
                        x.offset(offsets.read(row + AHEAD_ROWS)).prefetch();
                        let result = out.nth::<T>(row * width);
                        result.store(before * result.load::<S, V>(simd) * scale);
                        before *= x.offset(offsets.read(row)).load::<S, V>(simd);
                    }
                }
            }
            scales = scales.add(self.scale_stride);
        }
    }
}

/// Returns, for each lane, the product of the other lanes that hold the same column.
#[inline(always)]
fn other_lanes<S: Simd, T: Accumulator>(
    totals: T::Eight<S>,
    width: usize,
    lanes: T::Eight<S>,
    ones: T::Eight<S>,
) -> T::Eight<S> {
    match width {
        1 => {
            let next = totals.rotate_elements_left::<1>();
            let pairs = totals * next;
            let next_pairs = pairs.rotate_elements_left::<2>();
            next * next_pairs * (pairs * next_pairs).rotate_elements_left::<4>()
        }
        2 => {
            let next = totals.rotate_elements_left::<2>();
            next * (totals * next).rotate_elements_left::<4>()
        }
        3 => lanes
            .simd_lt(T::Eight::<S>::splat(lanes.token(), T::from_u64(3)))
            .select(totals.rotate_elements_left::<3>(), totals.rotate_elements_left::<5>()),
        4 => totals.rotate_elements_left::<4>(),
        _ => ones,
    }
}
