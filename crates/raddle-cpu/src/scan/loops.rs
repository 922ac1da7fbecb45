//! The inner loops of cumulative folds, which combine the rows strictly in order.

use raddle_core::{DType, Element, Fold, with_element};

use crate::copy::Grid;
use crate::element::arithmetic::Number;
use crate::element::combine_rows::combine_rows;
use crate::element::dispatch::without_sign;
use crate::element::fold_op::{FoldOp, Max, Min, Product, Sum};
use crate::runtime::Ptr;
use crate::runtime::simd::with_simd;
use crate::tuning::scan::INTERLEAVED_RUNS;

/// `count` independent sequences ("runs") to scan, each of `rows` rows of `width` contiguous
/// elements.
#[derive(Clone, Copy)]
pub struct ScanRuns {
    /// In both grids, the row stride steps to the next run, and the column stride steps to the next
    /// row within a run.
    pub to: Grid,
    pub from: Grid,
    pub count: usize,
    pub rows: usize,
    pub width: usize,
}

/// The loops of a cumulative fold in one dtype.
#[derive(Clone, Copy)]
pub struct ScanLoops {
    /// Writes the cumulative result of each run of `from` to `to`. The two grids may be the same.
    pub scan_blocks: unsafe fn(&ScanRuns),
    /// Combines every row of each run in `to` with that run's carry, which is the first row of the
    /// run in `from`.
    pub carry: unsafe fn(&ScanRuns),
}

impl ScanLoops {
    pub fn new(fold: Fold, dtype: DType) -> Self {
        if matches!(fold, Fold::Min | Fold::Max) {
            return with_element!(dtype, [Int64, UInt64, Float32, Float64],
                T => if fold == Fold::Min { Self::of::<T, Min>() } else { Self::of::<T, Max>() },
                else panic!("running extremes are not planned in {dtype}"));
        }
        with_element!(without_sign(dtype), [UInt8, UInt16, UInt32, UInt64, Float32, Float64, Complex64, Complex128],
            T => if fold == Fold::Sum { Self::of::<T, Sum>() } else { Self::of::<T, Product>() },
            else panic!("scans are not planned in {dtype}"))
    }

    fn of<T: Number, F: FoldOp>() -> Self {
        Self { scan_blocks: scan_blocks::<T, F>, carry: carry::<T, F> }
    }
}

/// # Safety
/// Both grids must have `count` runs of `rows` rows of `width` contiguous elements of `T`. `rows`
/// must be at least one.
unsafe fn scan_blocks<T: Number, F: FoldOp>(runs: &ScanRuns) {
    let ScanRuns { to, from, count, rows, width } = *runs;
    let interleaved = if width == 1 { count - count % INTERLEAVED_RUNS } else { 0 };
    let size = size_of::<T>() as isize;
    // SAFETY: the caller guarantees the runs, and each call covers only whole runs or the columns
    // of one run.
    unsafe {
        for run in (0..interleaved).step_by(INTERLEAVED_RUNS) {
            let [to, from] = [to, from].map(|grid| Grid { start: grid.at(run, 0), ..grid });
            in_registers::<T, F, INTERLEAVED_RUNS>(to, from, rows);
        }
        for run in interleaved..count {
            let to = Grid { start: to.at(run, 0), row: size, ..to };
            let from = Grid { start: from.at(run, 0), row: size, ..from };
            match width {
                1 => in_registers::<T, F, 1>(to, from, rows),
                2 => in_registers::<T, F, 2>(to, from, rows),
                3 => in_registers::<T, F, 3>(to, from, rows),
                4 => in_registers::<T, F, 4>(to, from, rows),
                _ => {
                    if to.start != from.start {
                        to.start.copy_from(from.start, width * size_of::<T>());
                    }
                    with_simd!(|_| for row in 1..rows {
                        let before = to.at(0, row - 1);
                        combine_rows::<T, T>(
                            to.at(0, row),
                            [before, from.at(0, row)],
                            width,
                            F::combine,
                        );
                    })
                }
            }
        }
    }
}

/// Scans each of the first `N` rows of a grid, keeping the `N` running values in registers.
///
/// # Safety
/// Both grids must have `N` rows of `len` elements of `T`. `len` must be at least one.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "an iterator can force `totals` into memory")]
unsafe fn in_registers<T: Number, F: FoldOp, const N: usize>(to: Grid, from: Grid, len: usize) {
    // SAFETY: every access has `line < N` and `nth < len`, which the caller guarantees to be valid.
    unsafe {
        let mut totals = [from.start.get::<T>(0); N];
        for line in 0..N {
            totals[line] = from.at(line, 0).get(0);
            to.at(line, 0).set(0, totals[line]);
        }
        for nth in 1..len {
            // All the loads come first, because a store could delay a later load with a similar
            // address.
            for line in 0..N {
                totals[line] = F::combine(totals[line], from.at(line, nth).get(0));
            }
            for line in 0..N {
                to.at(line, nth).set(0, totals[line]);
            }
        }
    }
}

/// # Safety
/// `to` must have `count` runs of `rows` rows of `width` contiguous elements of `T`, and `from` one
/// such row for each run.
unsafe fn carry<T: Number, F: FoldOp>(runs: &ScanRuns) {
    /// Narrow contiguous rows are combined several at a time, with a buffer of this many elements
    /// that repeats the carry.
    const FLAT: usize = 96;
    let ScanRuns { to, from, count, rows, width } = *runs;
    // The order of the rows does not matter, so reversed rows are visited by rising address.
    let to = match to.column {
        ..0 => Grid { start: to.at(0, rows.saturating_sub(1)), column: -to.column, ..to },
        _ => to,
    };
    let is_flat = width <= FLAT / 2 && to.column == (width * size_of::<T>()) as isize;
    let copies = if is_flat { FLAT / width } else { 1 };
    let mut repeated = [false.cast::<T>(); FLAT];
    with_simd!(|_| for run in 0..count {
        let mut carry = from.at(run, 0);
        // SAFETY: the caller guarantees the rows, and `repeated` holds `copies` copies of the
        // carry.
        unsafe {
            if is_flat {
                for copy in repeated.chunks_exact_mut(width) {
                    copy.iter_mut().enumerate().for_each(|(nth, item)| *item = carry.get(nth));
                }
                carry = Ptr::to(&repeated);
            }
            for row in (0..rows).step_by(copies) {
                let (at, len) = (to.at(run, row), copies.min(rows - row) * width);
                combine_rows::<T, T>(at, [at, carry], len, F::combine);
            }
        }
    })
}
