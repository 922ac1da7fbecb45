//! The inner loops: each reduces a batch of runs, of at most a piece each, to one row a run.

use fearless_simd::{Select, Simd, SimdBase};
use raddle_core::{DType, Fold, interleaved_rows, with_element};

use crate::element::accumulator::{Lane, Vector};
use crate::element::dispatch::without_sign;
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;

/// Rows of at most this many values go through the narrow loop.
pub const NARROW: usize = 8;
/// The most vectors that the narrow loop reads for a run, however short it is.
const EAGER_STEPS: usize = 6;
/// Values that the narrow loop may read past its last row, or write past its last result.
pub const OVERSHOOT: usize = (EAGER_STEPS + 1) * NARROW;
/// Offsets that the wide loop may read past its last row.
pub const AHEAD_ROWS: usize = 32;
const AHEAD_BYTES: usize = 4 << 10;

/// Consecutive runs of rows, whose values are contiguous and of the accumulator's dtype.
pub struct Batch<'a> {
    /// Where each run starts, then where the last ends. The first row is `bounds[0]`.
    pub bounds: &'a [i64],
    pub width: usize,
    /// Narrow rows follow one another from here.
    pub values: Ptr,
    /// Wide rows lie at these `isize` offsets from `values`.
    pub offsets: Ptr,
    /// Room for a row per run, and the overshoot.
    pub results: Ptr,
}

/// # Safety
/// The batch must hold accumulators of the kernel's dtype. Narrow rows must be followed by
/// [`OVERSHOOT`] readable values, and their results by as much room. For wide rows, `offsets` must
/// locate every row, and go on for [`AHEAD_ROWS`] more.
pub type FoldKernel = unsafe fn(&Batch<'_>);

pub fn kernel(fold: Fold, accumulator: DType) -> FoldKernel {
    macro_rules! in_types {
        ($dtype:expr, $types:tt, $join:ty) => {
            with_element!($dtype, $types, T => run::<T, $join>, else panic!("{accumulator} is not an accumulator"))
        };
    }
    match fold {
        Fold::Sum => in_types!(without_sign(accumulator), [Float32, Float64, UInt64], Sum),
        Fold::Product => in_types!(without_sign(accumulator), [Float32, Float64, UInt64], Product),
        Fold::Max => in_types!(accumulator, [Float32, Float64, Int64, UInt64], Max),
        Fold::Min => in_types!(accumulator, [Float32, Float64, Int64, UInt64], Min),
    }
}

trait Join {
    /// Whether it is a single instruction.
    const IS_LIGHT: bool;
    fn identity<T: Lane>() -> T;
    fn join<S: Simd, V: Vector<S>>(a: V, b: V) -> V;
}

macro_rules! joins {
    ($($name:ident: $is_light:literal, $identity:expr, |$a:ident, $b:ident| $join:expr;)*) => {$(
        struct $name;

        impl Join for $name {
            const IS_LIGHT: bool = $is_light;

            #[inline(always)]
            fn identity<T: Lane>() -> T {
                $identity
            }

            #[inline(always)]
            fn join<S: Simd, V: Vector<S>>($a: V, $b: V) -> V {
                $join
            }
        }
    )*};
}

joins! {
    Sum: true, T::default(), |a, b| a + b;
    Product: false, true.into(), |a, b| a * b;
    Max: false, T::LOWEST, |a, b| a.greater(b);
    Min: false, T::HIGHEST, |a, b| a.lesser(b);
}

/// # Safety
/// As for a [`FoldKernel`], with accumulators of `T`.
unsafe fn run<T: Lane, J: Join>(batch: &Batch<'_>) {
    // SAFETY: the caller's batch, in the loop that its width is laid out for.
    with_simd!(|simd| unsafe { run_at::<_, T, J>(simd, batch) })
}

/// # Safety
/// As for a [`FoldKernel`], with accumulators of `T`.
#[inline(always)]
unsafe fn run_at<S: Simd, T: Lane, J: Join>(simd: S, batch: &Batch<'_>) {
    // SAFETY: the caller's batch; a wide row holds at least one of the vectors chosen.
    unsafe {
        if batch.width == 1 {
            // Constant arguments unroll the steps that every run takes.
            let scalars = Batch { width: 1, ..*batch };
            match eager_steps(batch) {
                1 => narrow::<S, T, J>(simd, &scalars, 1),
                2 | 3 => narrow::<S, T, J>(simd, &scalars, 3),
                _ => narrow::<S, T, J>(simd, &scalars, 5),
            }
        } else if batch.width <= NARROW {
            narrow::<S, T, J>(simd, batch, eager_steps(batch));
        } else if const { S::u8s::LEN == 64 } && batch.width >= T::Bits512::<S>::LEN {
            wide::<S, T, T::Bits512<S>, J>(simd, batch);
        } else {
            wide::<S, T, T::Bits256<S>, J>(simd, batch);
        }
    }
}

/// The steps that cover nearly all runs of a narrow batch.
#[inline(always)]
fn eager_steps(&Batch { bounds, width, .. }: &Batch<'_>) -> usize {
    let (first, runs) = (bounds[0], bounds.len() - 1);
    let lengths = bounds.iter().zip(&bounds[1..]).map(|(start, end)| end - start);
    // Joining the lengths' bits gives a cheap bound on the longest, exact if all are equal.
    let longest = lengths.fold(0, |bits, len| bits | len) as usize;
    let likely = (3 * (bounds[runs] - first) as usize / runs).min(longest);
    likely.div_ceil(interleaved_rows(width)).clamp(1, EAGER_STEPS)
}

/// One vector holds all the interleaved accumulators of a run. Lanes past its end are masked, and
/// most runs take the same number of steps, so short runs cost no mispredicted branches.
///
/// # Safety
/// As for a [`FoldKernel`], with accumulators of `T`. The rows must be narrow, and `eager_steps` at
/// most [`EAGER_STEPS`].
#[inline(always)]
unsafe fn narrow<S: Simd, T: Lane, J: Join>(simd: S, batch: &Batch<'_>, eager_steps: usize) {
    let Batch { bounds, width, values, mut results, .. } = *batch;
    let (step, first) = (interleaved_rows(width) * width, bounds[0]);
    let identity = T::Eight::<S>::splat(simd, J::identity());
    let lane_numbers = T::Eight::<S>::from_fn(simd, |lane| T::from_u64(lane as u64));
    let stride = T::Eight::<S>::splat(simd, T::from_u64(step as u64));
    for (start, &end) in bounds.iter().zip(&bounds[1..]) {
        // The next batch is found by a search among the bounds that follow.
        Ptr::to(std::slice::from_ref(start)).add(2 * AHEAD_BYTES).prefetch();
        let start = *start;
        let run = values.nth::<T>((start - first) as usize * width);

        let len = (end - start) as usize * width;
        let limit = T::Eight::<S>::splat(simd, T::from_i64(len as i64));
        let (mut total, mut numbers, mut done) = (identity, lane_numbers, 0);
        macro_rules! step {
            () => {
                // SAFETY: inside the run, or within the overshoot after it.
                let vector: T::Eight<S> = unsafe { run.nth::<T>(done).load(simd) };
                total = J::join(total, numbers.simd_lt(limit).select(vector, identity));
                (numbers, done) = (numbers + stride, done + step);
            };
        }
        run.add(AHEAD_BYTES / 2).prefetch();
        for _ in 0..eager_steps {
            if width > 1 {
                run.nth::<T>(done).add(AHEAD_BYTES / 2).prefetch();
            }
            step!();
        }
        while done < len {
            run.nth::<T>(done).add(AHEAD_BYTES / 2).prefetch();
            step!();
        }
        if width == 3 {
            total = J::join(total, total.rotate_elements_left::<3>());
        } else if width <= 4 {
            total = J::join(total, total.rotate_elements_left::<4>());
            if width <= 2 {
                total = J::join(total, total.rotate_elements_left::<2>());
            }
        }
        // SAFETY: this run's result; the lanes past it are overwritten by the next, or overshoot.
        unsafe {
            if width == 1 {
                results.set(0, J::join(total, total.rotate_elements_left::<1>())[0]);
            } else {
                results.store(total);
            }
        }
        results = results.nth::<T>(width);
    }
}

/// A block of columns stays in registers while a run's rows are added to it.
///
/// # Safety
/// As for a [`FoldKernel`], with accumulators of `T`. The rows must be wide, and at least as wide
/// as `V`.
#[inline(always)]
unsafe fn wide<S: Simd, T: Lane, V: Vector<S, Element = T>, J: Join>(simd: S, batch: &Batch<'_>) {
    let blocks = batch.width.div_ceil(12 * V::LEN);
    let block = batch.width.div_ceil(blocks).next_multiple_of(V::LEN).min(batch.width);
    // SAFETY: the caller's batch; each arm's half is no wider than the block, and covers half.
    unsafe {
        match block.div_ceil(V::LEN) {
            ..=2 => wide_blocks::<S, T, V, J, 1>(simd, batch, block),
            3..=4 => wide_blocks::<S, T, V, J, 2>(simd, batch, block),
            5..=8 => wide_blocks::<S, T, V, J, 4>(simd, batch, block),
            _ => wide_blocks::<S, T, V, J, 6>(simd, batch, block),
        }
    }
}

/// A block is covered by `HALF` vectors from its start and `HALF` from its end. Columns where
/// those overlap are computed twice, alike, which spares any width a masked tail.
///
/// # Safety
/// As for [`wide`]. `block` must be from `HALF` to `2 * HALF` vectors wide, and no wider than a
/// row.
#[inline(always)]
unsafe fn wide_blocks<S: Simd, T: Lane, V: Vector<S, Element = T>, J: Join, const HALF: usize>(
    simd: S,
    batch: &Batch<'_>,
    block: usize,
) {
    let Batch { bounds, width, values, offsets, mut results } = *batch;
    let ahead = (AHEAD_BYTES / (width * size_of::<T>())).clamp(4, AHEAD_ROWS);
    // In a light loop over consecutive rows the hardware fetches further ahead if it is left alone.
    // SAFETY: even a batch without rows has `AHEAD_ROWS` offsets.
    let distance = unsafe { offsets.read::<isize>(ahead - 1).wrapping_sub(offsets.read(0)) };
    let prefetches = !J::IS_LIGHT || distance != ((ahead - 1) * block * size_of::<T>()) as isize;
    let column_of = |half: usize, nth: usize| half * (block - HALF * V::LEN) + nth * V::LEN;
    for (&start, &end) in bounds.iter().zip(&bounds[1..]) {
        results.add(2 * width * size_of::<T>()).prefetch_range(width * size_of::<T>());
        let mut covered = 0;
        while covered < width {
            let column = covered.min(width - block);
            covered += block;
            let values = values.nth::<T>(column);
            let mut totals = [[V::splat(simd, J::identity()); HALF]; 2];
            for row in (start - bounds[0]) as usize..(end - bounds[0]) as usize {
                // SAFETY: the offsets go on for `AHEAD_ROWS` past the last row.
                let (row, later) = unsafe {
                    (values.offset(offsets.read(row)), values.offset(offsets.read(row + ahead)))
                };
                if prefetches {
                    for line in 0..(2 * HALF * size_of::<V::Array>()).div_ceil(64) {
                        later.add(64 * line).prefetch();
                    }
                    later.nth::<T>(block - 1).prefetch();
                }

                for (half, totals) in totals.iter_mut().enumerate() {
                    for (nth, total) in totals.iter_mut().enumerate() {
                        // SAFETY: columns of the block, in one of the rows.
                        let vector = unsafe { row.nth::<T>(column_of(half, nth)).load(simd) };
                        *total = J::join(*total, vector);
                    }
                }
            }
            for (half, totals) in totals.into_iter().enumerate() {
                for (nth, total) in totals.into_iter().enumerate() {
                    // SAFETY: columns of the block, in this run's result.
                    unsafe { results.nth::<T>(column + column_of(half, nth)).store(total) };
                }
            }
        }
        results = results.nth::<T>(width);
    }
}
