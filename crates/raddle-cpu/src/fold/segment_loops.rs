//! The inner loops of segment reductions. Each loop reduces a batch of pieces to one row per piece.

use fearless_simd::{Select, Simd, SimdBase};
use raddle_core::{DType, Fold, PIECE_ROWS, interleaved_rows, with_element};

use crate::element::accumulator::{Accumulator, Vector};
use crate::element::dispatch::without_sign;
use crate::element::fold_op::{FoldOp, Max, Min, Product, Sum};
use crate::runtime::Ptr;
use crate::runtime::simd::{SimdToken, with_simd};
use crate::tuning::folds::{
    AHEAD_ROWS, PREFETCH_BYTES, RUNNING_SUM_LENGTH, RUNNING_SUM_ROWS, WIDE_PREFETCH_BYTES,
};

/// Rows of at most this many values are *narrow*, and use the narrow loop. Longer rows are *wide*.
pub const NARROW: usize = 8;
/// The maximum number of vectors that the narrow loop loads for a piece regardless of the piece's
/// length.
const EAGER_STEPS: usize = 6;
/// The number of values that the narrow loop may read past its last row, or write past its last
/// result.
pub const OVERSHOOT: usize = (EAGER_STEPS + 1) * NARROW;

/// The input of a fold loop: consecutive pieces, whose rows are each contiguous and have the
/// accumulator's dtype.
pub struct FoldBatch<'a> {
    /// The row number at which each piece starts, followed by the end of the last piece. `values`
    /// and `offsets` start at row `bounds[0]`.
    pub bounds: &'a [i64],
    pub width: usize,
    /// The address of the first of the contiguous narrow rows, or the base address of wide rows.
    pub values: Ptr,
    /// For wide rows, the byte offset (`isize`) of each row from `values`.
    pub offsets: Ptr,
    /// The output: one row per piece, followed by room for [`OVERSHOOT`] values.
    pub results: Ptr,
}

/// Folds each piece of a batch to one row.
///
/// # Safety
/// The batch must hold accumulators of the kernel's dtype. Narrow rows must be followed by
/// [`OVERSHOOT`] readable values, and their results by as many writeable values. For wide rows,
/// `offsets` must have an entry for every row, and [`AHEAD_ROWS`] more.
pub type FoldKernel = unsafe fn(&FoldBatch<'_>);

pub fn kernel(fold: Fold, accumulator: DType) -> FoldKernel {
    macro_rules! in_types {
        ($dtype:expr, $types:tt, $op:ty) => {
            with_element!($dtype, $types, T => run::<T, $op>, else panic!("{accumulator} is not an accumulator"))
        };
    }
    match fold {
        Fold::Sum if accumulator.is_integer() => sum_integers,
        Fold::Sum => in_types!(accumulator, [Float32, Float64], Sum),
        Fold::Product => in_types!(without_sign(accumulator), [Float32, Float64, UInt64], Product),
        Fold::Max => in_types!(accumulator, [Float32, Float64, Int64, UInt64], Max),
        Fold::Min => in_types!(accumulator, [Float32, Float64, Int64, UInt64], Min),
    }
}

/// Integer sums are exact in any order, so the sum of a short piece is the difference of two
/// running sums, which takes no loop over the piece.
///
/// # Safety
/// The requirements of [`FoldKernel`] apply, with accumulators of 64-bit integers.
unsafe fn sum_integers(batch: &FoldBatch<'_>) {
    let FoldBatch { mut bounds, width, mut values, mut results, .. } = *batch;
    let pieces = bounds.len() - 1;
    if width > 1 || (bounds[pieces] - bounds[0]) as usize > RUNNING_SUM_LENGTH * pieces {
        // SAFETY: the caller guarantees the batch.
        return unsafe { run::<u64, Sum>(batch) };
    }
    const { assert!(RUNNING_SUM_ROWS >= PIECE_ROWS) };
    let mut running = [0_u64; RUNNING_SUM_ROWS + 1];
    while bounds.len() > 1 {
        let first = bounds[0];
        let count = bounds[1..].partition_point(|&end| (end - first) as usize <= RUNNING_SUM_ROWS);
        let (rows, mut total) = ((bounds[count] - first) as usize, 0_u64);
        for (row, sum) in running[1..=rows].iter_mut().enumerate() {
            // SAFETY: the row belongs to one of the batch's pieces.
            total = total.wrapping_add(unsafe { values.read(row) });
            *sum = total;
        }
        let mut before = 0;
        for (nth, &end) in bounds[1..=count].iter().enumerate() {
            let through = running[(end - first) as usize];
            // SAFETY: the results have a value for each piece.
            unsafe { results.set(nth, through.wrapping_sub(before)) };
            before = through;
        }
        (bounds, values, results) =
            (&bounds[count..], values.nth::<u64>(rows), results.nth::<u64>(count));
    }
}

/// # Safety
/// The requirements of [`FoldKernel`] apply, with accumulators of `T`.
unsafe fn run<T: Accumulator, F: FoldOp>(batch: &FoldBatch<'_>) {
    // SAFETY: `run_at` has the same requirements as this function.
    with_simd!(avx512: extended, |simd| unsafe { run_at::<_, T, F>(simd, batch) })
}

/// # Safety
/// The requirements of [`FoldKernel`] apply, with accumulators of `T`.
#[inline(always)]
unsafe fn run_at<S: SimdToken, T: Accumulator, F: FoldOp>(simd: S, batch: &FoldBatch<'_>) {
    // SAFETY: the caller guarantees the batch. Each branch matches the rows' layout, and a wide row
    // is at least as wide as the chosen vector.
    unsafe {
        if const { !S::IS_SCALAR } && batch.width == 1 {
            // With a constant width and step count, the compiler unrolls the unconditional steps.
            let scalars = FoldBatch { width: 1, ..*batch };
            match eager_steps(batch) {
                1 => narrow::<S, T, F>(simd, &scalars, 1),
                2 | 3 => narrow::<S, T, F>(simd, &scalars, 3),
                _ => narrow::<S, T, F>(simd, &scalars, 5),
            }
        } else if batch.width <= NARROW {
            narrow::<S, T, F>(simd, batch, eager_steps(batch));
        } else if const { S::u8s::LEN < 64 } {
            wide::<S, T, T::Bits256<S>, F>(simd, batch);
        } else if const { T::Bits512::<S>::LEN > NARROW } && batch.width < T::Bits512::<S>::LEN {
            wide_blocks::<S, T, T::Bits256<S>, F, 1>(simd, batch, batch.width);
        } else {
            wide::<S, T, T::Bits512<S>, F>(simd, batch);
        }
    }
}

/// Returns a number of vector loads that covers nearly every piece of a narrow batch.
#[inline(always)]
fn eager_steps(&FoldBatch { bounds, width, .. }: &FoldBatch<'_>) -> usize {
    let (first, pieces) = (bounds[0], bounds.len() - 1);
    let lengths = bounds.iter().zip(&bounds[1..]).map(|(start, end)| end - start);
    // ORing the lengths gives a cheap upper bound on the longest, which is exact if all lengths are
    // equal.
    let longest = lengths.fold(0, |bits, len| bits | len) as usize;
    let likely = (3 * (bounds[pieces] - first) as usize / pieces).min(longest);
    likely.div_ceil(interleaved_rows(width)).clamp(1, EAGER_STEPS)
}

/// Folds narrow rows. One vector holds all the interleaved accumulators of a piece, and lanes past
/// the end of the piece are masked. Every piece takes at least `eager_steps` steps, so short pieces
/// cause no branch mispredictions.
///
/// # Safety
/// The requirements of [`FoldKernel`] apply, with accumulators of `T`. The rows must be narrow, and
/// `eager_steps` must be at most [`EAGER_STEPS`].
#[inline(always)]
unsafe fn narrow<S: Simd, T: Accumulator, F: FoldOp>(
    simd: S,
    batch: &FoldBatch<'_>,
    eager_steps: usize,
) {
    let FoldBatch { bounds, width, values, mut results, .. } = *batch;
    let (step, first) = (interleaved_rows(width) * width, bounds[0]);
    let identity = T::Eight::<S>::splat(simd, F::identity());
    let lane_numbers = T::Eight::<S>::from_fn(
        simd,
        #[inline(always)]
        |lane| T::from_u64(lane as u64),
    );
    let stride = T::Eight::<S>::splat(simd, T::from_u64(step as u64));
    for (start, &end) in bounds.iter().zip(&bounds[1..]) {
        // Prefetch later offsets, because the scheduler binary-searches them to find the next
        // batch.
        Ptr::to(std::slice::from_ref(start)).add(4 * PREFETCH_BYTES).prefetch();
        let start = *start;
        let piece = values.nth::<T>((start - first) as usize * width);

        let len = (end - start) as usize * width;
        let limit = T::Eight::<S>::splat(simd, T::from_i64(len as i64));
        let (mut total, mut numbers, mut done) = (identity, lane_numbers, 0);
        macro_rules! step {
            () => {
                // SAFETY: the vector lies inside the batch, or inside the `OVERSHOOT` readable
                // values after it.
                let vector: T::Eight<S> = unsafe { piece.nth::<T>(done).load(simd) };
                total = F::combine_vectors(total, numbers.simd_lt(limit).select(vector, identity));
                (numbers, done) = (numbers + stride, done + step);
            };
        }
        piece.add(PREFETCH_BYTES).prefetch();
        for _ in 0..eager_steps {
            if width > 1 {
                piece.nth::<T>(done).add(PREFETCH_BYTES).prefetch();
            }
            step!();
        }
        if done + EAGER_STEPS * step < len {
            // Most of a long piece needs no mask. Lanes beyond `step` never reach a result.
            while done + step < len {
                piece.nth::<T>(done).add(PREFETCH_BYTES).prefetch();
                // SAFETY: the vector starts inside the piece, and `OVERSHOOT` values follow the batch.
                total = F::combine_vectors(total, unsafe { piece.nth::<T>(done).load(simd) });
                done += step;
            }
            numbers = lane_numbers + T::Eight::<S>::splat(simd, T::from_i64(done as i64));
        }
        while done < len {
            piece.nth::<T>(done).add(PREFETCH_BYTES).prefetch();
            step!();
        }
        if width == 3 {
            total = F::combine_vectors(total, total.rotate_elements_left::<3>());
        } else if width <= 4 {
            total = F::combine_vectors(total, total.rotate_elements_left::<4>());
            if width <= 2 {
                total = F::combine_vectors(total, total.rotate_elements_left::<2>());
            }
        }
        // SAFETY: `results` points to this piece's row. The surplus lanes fall on later rows, which
        // are written afterwards, or on the `OVERSHOOT` padding.
        unsafe {
            if width == 1 {
                results.set(0, F::combine_vectors(total, total.rotate_elements_left::<1>())[0]);
            } else {
                results.store(total);
            }
        }
        results = results.nth::<T>(width);
    }
}

/// Folds wide rows. The accumulators of a block of columns stay in registers while all rows of a
/// piece are combined into them.
///
/// # Safety
/// The requirements of [`FoldKernel`] apply, with accumulators of `T`. The rows must be wide, and
/// at least as wide as `V`.
#[inline(always)]
unsafe fn wide<S: SimdToken, T: Accumulator, V: Vector<S, Element = T>, F: FoldOp>(
    simd: S,
    batch: &FoldBatch<'_>,
) {
    let most_vectors = if S::IS_SCALAR { 2 } else { 12 };
    let blocks = batch.width.div_ceil(most_vectors * V::LEN);
    let block = batch.width.div_ceil(blocks).next_multiple_of(V::LEN).min(batch.width);
    // SAFETY: the caller guarantees the batch, and in each arm the block is between `HALF` and `2 *
    // HALF` vectors wide.
    unsafe {
        if const { S::IS_SCALAR } {
            return wide_blocks::<S, T, V, F, 1>(simd, batch, block);
        }
        match block.div_ceil(V::LEN) {
            ..=2 => wide_blocks::<S, T, V, F, 1>(simd, batch, block),
            3..=4 => wide_blocks::<S, T, V, F, 2>(simd, batch, block),
            5..=8 => wide_blocks::<S, T, V, F, 4>(simd, batch, block),
            _ => wide_blocks::<S, T, V, F, 6>(simd, batch, block),
        }
    }
}

/// Covers each block with `HALF` vectors from its start and `HALF` vectors from its end. Columns
/// where the halves overlap are computed twice with the same result, so no width needs a masked
/// tail.
///
/// # Safety
/// The requirements of [`wide`] apply. `block` must be between `HALF` and `2 * HALF` vectors wide,
/// and no wider than a row.
#[inline(always)]
unsafe fn wide_blocks<
    S: Simd,
    T: Accumulator,
    V: Vector<S, Element = T>,
    F: FoldOp,
    const HALF: usize,
>(
    simd: S,
    batch: &FoldBatch<'_>,
    block: usize,
) {
    let FoldBatch { width, offsets, .. } = *batch;
    let ahead = (WIDE_PREFETCH_BYTES / (width * size_of::<T>())).clamp(4, AHEAD_ROWS);
    // For a sum of consecutive rows, the hardware prefetcher runs further ahead without software
    // prefetches. A test of that inside the loop would cost a fifth of its time.
    // SAFETY: `ahead <= AHEAD_ROWS`, and even a batch without rows has that many offsets. The
    // caller guarantees the rest.
    unsafe {
        let distance = offsets.read::<isize>(ahead - 1).wrapping_sub(offsets.read(0));
        if F::IS_CHEAP && distance == ((ahead - 1) * block * size_of::<T>()) as isize {
            fold_blocks::<S, T, V, F, HALF>(simd, batch, block, None)
        } else {
            fold_blocks::<S, T, V, F, HALF>(simd, batch, block, Some(ahead))
        }
    }
}

/// The loops of [`wide_blocks`]. If `ahead` is given, they prefetch that many rows ahead.
///
/// # Safety
/// The requirements of [`wide_blocks`] apply, and `ahead` must be at most [`AHEAD_ROWS`].
#[inline(always)]
unsafe fn fold_blocks<
    S: Simd,
    T: Accumulator,
    V: Vector<S, Element = T>,
    F: FoldOp,
    const HALF: usize,
>(
    simd: S,
    batch: &FoldBatch<'_>,
    block: usize,
    ahead: Option<usize>,
) {
    let FoldBatch { bounds, width, values, offsets, mut results } = *batch;
    let column_of = |half: usize, nth: usize| half * (block - HALF * V::LEN) + nth * V::LEN;
    for (&start, &end) in bounds.iter().zip(&bounds[1..]) {
        results.add(2 * width * size_of::<T>()).prefetch_range(width * size_of::<T>());
        let mut covered = 0;
        while covered < width {
            let column = covered.min(width - block);
            covered += block;
            let values = values.nth::<T>(column);
            let mut totals = [[V::splat(simd, F::identity()); HALF]; 2];
            for row in (start - bounds[0]) as usize..(end - bounds[0]) as usize {
                if let Some(ahead) = ahead {
                    // SAFETY: the caller guarantees `AHEAD_ROWS` offsets past the last row.
                    let later = values.offset(unsafe { offsets.read(row + ahead) });
                    for line in 0..(2 * HALF * size_of::<V::Array>()).div_ceil(64) {
                        later.add(64 * line).prefetch();
                    }
                    later.nth::<T>(block - 1).prefetch();
                }
                // SAFETY: the caller guarantees an offset for every row.
                let row = values.offset(unsafe { offsets.read(row) });
                for (half, totals) in totals.iter_mut().enumerate() {
                    for (nth, total) in totals.iter_mut().enumerate() {
                        // SAFETY: the vector lies inside the block, which lies inside this row.
                        let vector = unsafe { row.nth::<T>(column_of(half, nth)).load(simd) };
                        *total = F::combine_vectors(*total, vector);
                    }
                }
            }
            for (half, totals) in totals.into_iter().enumerate() {
                for (nth, total) in totals.into_iter().enumerate() {
                    // SAFETY: the vector lies inside the block, which lies inside this piece's row
                    // of results.
                    unsafe { results.nth::<T>(column + column_of(half, nth)).store(total) };
                }
            }
        }
        results = results.nth::<T>(width);
    }
}
