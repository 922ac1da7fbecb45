//! The inner loops of axis reductions. The number of accumulators depends only on the element size,
//! not on the machine's vector width, so every SIMD level adds in the same order.

use std::hint::select_unpredictable;

use raddle_core::{DType, Fold, with_element};

use crate::copy::Grid;
use crate::element::arithmetic::Number;
use crate::element::dispatch::without_sign;
use crate::element::fold_op::{FoldOp, Max, Min, Product, Sum};
use crate::runtime::simd::{SimdToken, with_simd};
use crate::runtime::{LINE, Ptr};
use crate::tuning::folds::PREFETCH_BYTES;

/// The number of lines that the `across` loops combine in one pass. It is also their prefetch
/// distance, in lines.
#[inline(always)]
fn few_lines(stride: isize) -> usize {
    if stride.unsigned_abs() <= 512 { 16 } else { 8 }
}

/// The input and output of one loop call. The input is `lines` lines of `len` contiguous elements,
/// and the lines start `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct Lines {
    pub start: Ptr,
    pub stride: isize,
    pub lines: usize,
    pub len: usize,
    pub results: Ptr,
    /// The output for the positions of extremes, as `int64`.
    pub positions: Ptr,
    /// The position, along the reduced axis, of the tile's first element or line.
    pub first: usize,
    /// Points to the fold's identity, in the loop's dtype.
    pub identity: Ptr,
}

impl Lines {
    /// Splits the lines into small groups. The `across` loops read one block of columns at a time,
    /// and small groups keep those reads close to memory order.
    #[inline(always)]
    fn few_at_a_time(self) -> impl Iterator<Item = Self> {
        let few = few_lines(self.stride);
        (0..self.lines).step_by(few).map(move |first| Self {
            start: self.start.step(first, self.stride),
            lines: few.min(self.lines - first),
            first: self.first + first,
            ..self
        })
    }
}

/// Folds one tile.
///
/// # Safety
/// Every line must have `len` elements of the loop's dtype, and `identity` must have one. `results`
/// must have one for each line (`along`, `find`) or for each column (`across`). If the loop finds
/// positions, `positions` must have as many `int64`.
pub type AxisLoop = unsafe fn(&Lines);

/// The loops of one fold in one dtype.
#[derive(Clone, Copy)]
pub struct AxisLoops {
    /// Folds each line to one result. The extremes of real numbers have their own loop for that, in
    /// [`extremes`](super::extremes).
    pub along: Option<AxisLoop>,
    /// Combines every line, elementwise, into the `len` existing results.
    pub across: AxisLoop,
    /// Runs after `along`, and stores the position where each line's result first occurs.
    pub find: Option<AxisLoop>,
}

impl AxisLoops {
    pub fn new(fold: Fold, dtype: DType, finds_position: bool) -> Self {
        macro_rules! totals {
            ($op:ty) => {
                with_element!(without_sign(dtype), [UInt64, Float32, Float64, Complex64, Complex128],
                    T => Self { along: Some(along::<T, $op>), across: across::<T, $op>, find: None },
                    else panic!("totals are not planned in {dtype}"))
            };
        }
        macro_rules! extremes {
            ($op:ty, $greatest:literal) => {
                with_element!(dtype,
                    [Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64, Complex64, Complex128],
                    T => Self {
                        along: with_element!(dtype, [Bool, Complex64, Complex128], U => Some(along::<U, $op> as AxisLoop), else None),
                        across: if finds_position { across_with_positions::<T, $greatest> } else { across::<T, $op> },
                        find: find_loop(dtype).filter(|_| finds_position),
                    },
                    else panic!("extremes are not planned in {dtype}"))
            };
        }
        match fold {
            Fold::Sum => totals!(Sum),
            Fold::Product => totals!(Product),
            Fold::Min => extremes!(Min, false),
            Fold::Max => extremes!(Max, true),
        }
    }
}

fn find_loop(dtype: DType) -> Option<AxisLoop> {
    with_element!(dtype, [Bool, Complex64, Complex128], T => Some(find::<T> as AxisLoop), else None)
}

/// Calls a function with two lane counts as const arguments: the elements in 128 bytes and in 32
/// bytes, but at least 16 and 4.
macro_rules! with_lanes {
    ($type:ty, $function:ident[$($generic:ty),*]($($argument:expr),*)) => {
        if const { size_of::<$type>() == 1 } {
            $function::<$($generic,)* 128, 32>($($argument),*)
        } else if const { size_of::<$type>() == 2 } {
            $function::<$($generic,)* 64, 16>($($argument),*)
        } else if const { size_of::<$type>() == 4 } {
            $function::<$($generic,)* 32, 8>($($argument),*)
        } else {
            $function::<$($generic,)* 16, 4>($($argument),*)
        }
    };
}

/// Folds `get(0)` to `get(len - 1)`: first with `WIDE` accumulators, then with `NARROW`
/// accumulators, and the remainder one at a time. If `ahead` is given, the loop prefetches from
/// there at the rate that it reads.
#[inline(always)]
fn fold_run<T: Number, F: FoldOp, G: Fn(usize) -> T, const WIDE: usize, const NARROW: usize>(
    len: usize,
    identity: T,
    ahead: Option<Ptr>,
    get: G,
) -> T {
    let (mut narrow, mut done) = ([identity; NARROW], 0);
    if len >= 4 * WIDE {
        let mut wide = [identity; WIDE];
        while done + WIDE <= len {
            if let Some(ahead) = ahead {
                ahead.nth::<T>(done).prefetch();
                ahead.nth::<T>(done).add(LINE).prefetch();
            }
            for (lane, total) in wide.iter_mut().enumerate() {
                *total = F::combine(*total, get(done + lane));
            }
            done += WIDE;
        }
        for (lane, total) in narrow.iter_mut().enumerate() {
            *total = F::combine(
                F::combine(wide[lane], wide[lane + 2 * NARROW]),
                F::combine(wide[lane + NARROW], wide[lane + 3 * NARROW]),
            );
        }
    }
    while done + NARROW <= len {
        if let Some(ahead) = ahead {
            ahead.nth::<T>(done).prefetch();
        }
        for (lane, total) in narrow.iter_mut().enumerate() {
            *total = F::combine(*total, get(done + lane));
        }
        done += NARROW;
    }
    // Without this barrier, the compiler fits the loops above to the short horizontal reduction
    // below, and no longer uses full vectors for them.
    let mut narrow = std::hint::black_box(narrow);
    let mut half = NARROW / 2;
    while half > 0 {
        for lane in 0..half {
            narrow[lane] = F::combine(narrow[lane], narrow[lane + half]);
        }
        half /= 2;
    }
    (done..len).fold(
        narrow[0],
        #[inline(always)]
        |total, nth| F::combine(total, get(nth)),
    )
}

#[cfg(target_arch = "x86_64")]
const fn gains_from_avx512<T: Number, F: FoldOp>() -> bool {
    match T::DTYPE.kind() {
        raddle_core::Kind::Complex => false,
        raddle_core::Kind::Float => true,
        _ => !F::IS_CHEAP,
    }
}

/// # Safety
/// The requirements of [`AxisLoop`] apply, with elements of `T`.
unsafe fn along<T: Number, F: FoldOp>(lines: &Lines) {
    let Lines { start, stride, lines, len, results, identity, .. } = *lines;
    // SAFETY: the caller guarantees that `identity` points to a `T`.
    let identity = unsafe { identity.get::<T>(0) };
    // For a sum of a long line, the hardware prefetcher runs further ahead without software
    // prefetches.
    let prefetches = !F::IS_CHEAP || len * size_of::<T>() < PREFETCH_BYTES;
    with_simd!(avx512: gains_from_avx512::<T, F>(), |simd| for line in 0..lines {
        let line_start = start.step(line, stride);
        let ahead = prefetches.then_some(line_start.add(PREFETCH_BYTES));
        // SAFETY: the caller guarantees `len` elements in each line, and one result per line.
        unsafe { results.set(line, fold_line::<_, T, F>(simd, line_start, len, identity, ahead)) };
    })
}

/// # Safety
/// `start` must have `len` contiguous elements of `T`.
#[inline(always)]
unsafe fn fold_line<S: SimdToken, T: Number, F: FoldOp>(
    _: S,
    start: Ptr,
    len: usize,
    identity: T,
    ahead: Option<Ptr>,
) -> T {
    // SAFETY: both branches read only elements below `len`.
    unsafe {
        if const { S::IS_SCALAR && !T::DTYPE.is_inexact() } {
            // Integer results do not depend on the order, so the simplest loop gives the same bits.
            (0..len).fold(identity, |total, nth| F::combine(total, start.get(nth)))
        } else {
            with_lanes!(T, fold_run[T, F, _](len, identity, ahead, #[inline(always)] |nth| start.get::<T>(nth)))
        }
    }
}

/// Computes the dot product of each line with the corresponding line of `other`, adding in the same
/// order as [`along`].
///
/// # Safety
/// The requirements of [`along`] apply, and `other` must have as many lines of `len` contiguous
/// elements of `T`.
pub unsafe fn dot<T: Number>(lines: &Lines, other: Grid) {
    let Lines { start, stride, lines, len, results, identity, .. } = *lines;
    // SAFETY: the caller guarantees that `identity` points to a `T`.
    let identity = unsafe { identity.get::<T>(0) };
    with_simd!(|_| for line in 0..lines {
        let (left, right) = (start.step(line, stride), other.at(line, 0));
        let ahead = if stride == 0 { right } else { left }.add(PREFETCH_BYTES);
        // SAFETY: the caller guarantees `len` elements in each line, and one result per line.
        unsafe {
            let total = with_lanes!(T, fold_run[T, Sum, _](len, identity, Some(ahead), #[inline(always)] |nth| left.get::<T>(nth).multiply(right.get(nth))));
            results.set(line, total);
        }
    })
}

/// Like [`dot`], for lines of `other` that are strided.
///
/// # Safety
/// The requirements of [`along`] apply, and `other` must have as many lines of `len` elements.
pub unsafe fn strided_dot<T: Number>(lines: &Lines, other: Grid) {
    let Lines { start, stride, lines, len, results, identity, .. } = *lines;
    // SAFETY: the caller guarantees that `identity` points to a `T`.
    let identity = unsafe { identity.get::<T>(0) };
    with_simd!(avx512: false, |_| for line in 0..lines {
        let left = start.step(line, stride);
        // SAFETY: the caller guarantees `len` elements in each line, and one result per line.
        unsafe {
            let total = with_lanes!(T, fold_run[T, Sum, _](len, identity, None, #[inline(always)] |nth| left.get::<T>(nth).multiply(other.at(line, nth).get(0))));
            results.set(line, total);
        }
    })
}

/// # Safety
/// The requirements of [`AxisLoop`] apply, with elements of `T`.
unsafe fn find<T: Number>(lines: &Lines) {
    let Lines { start, stride, lines, len, results, positions, first, .. } = *lines;
    with_simd!(|_| for line in 0..lines {
        // SAFETY: the caller guarantees `len` elements in each line, and one result and one
        // position per line.
        unsafe {
            let (line_start, wanted) = (start.step(line, stride), results.get::<T>(line));
            let position = fold_run::<u32, Min, _, 32, 8>(
                len,
                len as u32 - 1,
                Some(line_start.step(lines, stride)),
                #[inline(always)]
                |nth| {
                    let x = line_start.get::<T>(nth);
                    if x.equal(wanted) | !x.equal(x) { nth as u32 } else { u32::MAX }
                },
            );
            positions.set(line, first + position as usize);
        }
    })
}

/// # Safety
/// The requirements of [`AxisLoop`] apply, with elements of `T`.
unsafe fn across<T: Number, F: FoldOp>(lines: &Lines) {
    /// Combines `N` columns of every line into their results, which stay in registers.
    ///
    /// # Safety
    /// The requirements of [`across`] apply, and `column + N` must be at most `lines.len`.
    #[inline(always)]
    unsafe fn block<T: Number, F: FoldOp, const N: usize>(lines: &Lines, column: usize) {
        // SAFETY: `column + N <= lines.len`, so the block lies inside every line and inside the
        // outputs.
        unsafe {
            let ahead = lines.stride.wrapping_mul(few_lines(lines.stride) as isize);

            let mut totals: [T; N] = lines.results.nth::<T>(column).read(0);
            for line in 0..lines.lines {
                let from = lines.start.step(line, lines.stride).nth::<T>(column);
                from.offset(ahead).prefetch();
                if N * size_of::<T>() > LINE {
                    from.offset(ahead).add(LINE).prefetch();
                }
                for (lane, total) in totals.iter_mut().enumerate() {
                    *total = F::combine(*total, from.get(lane));
                }
            }
            lines.results.nth::<T>(column).set(0, totals);
        }
    }

    /// # Safety
    /// The requirements of [`across`] apply.
    #[inline(always)]
    unsafe fn blocks<S: SimdToken, T: Number, F: FoldOp, const WIDE: usize, const NARROW: usize>(
        _: S,
        lines: &Lines,
    ) {
        let wide = if S::IS_SCALAR { 0 } else { lines.len / WIDE * WIDE };
        let narrow = lines.len / NARROW * NARROW;
        // SAFETY: every block ends at or before `lines.len`.
        unsafe {
            if const { !S::IS_SCALAR } {
                for column in (0..wide).step_by(WIDE) {
                    block::<T, F, WIDE>(lines, column);
                }
            }
            for column in (wide..narrow).step_by(NARROW) {
                block::<T, F, NARROW>(lines, column);
            }
            for column in narrow..lines.len {
                block::<T, F, 1>(lines, column);
            }
        }
    }

    let lines = *lines;
    with_simd!(|simd| for few in lines.few_at_a_time() {
        // SAFETY: `few` is a subset of the lines that the caller guarantees.
        unsafe { with_lanes!(T, blocks[_, T, F](simd, &few)) }
    })
}

/// Like [`across`] for a minimum or maximum, but also records the line that each result came from.
///
/// # Safety
/// The requirements of [`AxisLoop`] apply, with elements of `T`.
unsafe fn across_with_positions<T: Number, const GREATEST: bool>(lines: &Lines) {
    /// Updates the extremes and positions of `N` columns. The extremes stay in registers.
    ///
    /// # Safety
    /// The requirements of [`across_with_positions`] apply, and `column + N` must be at most
    /// `lines.len`.
    #[inline(always)]
    unsafe fn block<T: Number, const GREATEST: bool, const N: usize>(lines: &Lines, column: usize) {
        let ahead = lines.stride.wrapping_mul(few_lines(lines.stride) as isize);
        let (results, positions) =
            (lines.results.nth::<T>(column), lines.positions.nth::<i64>(column));
        // SAFETY: `column + N <= lines.len`, so the block lies inside every line and inside the
        // outputs.
        unsafe {
            let (mut bests, mut found): ([T; N], _) = (results.read(0), [u32::MAX; N]);
            for line in 0..lines.lines {
                let from = lines.start.step(line, lines.stride).nth::<T>(column);
                from.offset(ahead).prefetch();
                for (lane, (best, found)) in bests.iter_mut().zip(&mut found).enumerate() {
                    let x = from.get::<T>(lane);
                    let stays = !best.equal(*best)
                        | if GREATEST { x.less_equal(*best) } else { best.less_equal(x) };
                    *best = select_unpredictable(stays, *best, x);
                    *found = select_unpredictable(stays, *found, line as u32);
                }
            }
            results.set(0, bests);
            for (lane, found) in std::hint::black_box(found).into_iter().enumerate() {
                let (old, new) = (positions.read(lane), lines.first + found as usize);
                positions.set(lane, select_unpredictable(found == u32::MAX, old, new));
            }
        }
    }

    /// # Safety
    /// The requirements of [`across_with_positions`] apply.
    #[inline(always)]
    unsafe fn blocks<S: SimdToken, T: Number, const GREATEST: bool>(_: S, lines: &Lines) {
        // SAFETY: every block ends at or before `lines.len`.
        unsafe {
            if const { !S::IS_SCALAR } && lines.len >= 16 {
                // Processing a column twice does not change its result, so the last block may
                // overlap the previous one.
                for column in (0..lines.len).step_by(16) {
                    block::<T, GREATEST, 16>(lines, column.min(lines.len - 16));
                }
            } else {
                for column in 0..lines.len {
                    block::<T, GREATEST, 1>(lines, column);
                }
            }
        }
    }

    let lines = *lines;
    with_simd!(avx512: false, |simd| for few in lines.few_at_a_time() {
        // SAFETY: `few` is a subset of the lines that the caller guarantees.
        unsafe { blocks::<_, T, GREATEST>(simd, &few) }
    })
}
