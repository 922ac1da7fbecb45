//! The inner loops of reductions. Their lanes are counted in bytes, not by the machine's vectors,
//! so every SIMD level adds in the same order.

use std::hint::select_unpredictable;

use raddle_core::{DType, Fold, Item, with_element};

use crate::copy::Grid;
use crate::element::arithmetic::Number;
use crate::element::dispatch::without_sign;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr};

/// How far ahead of a line's own reading memory is asked for, in bytes.
const AHEAD: usize = 2048;

/// The lines that are joined across at a time, and as far ahead as memory is asked for.
#[inline(always)]
fn few_lines(stride: isize) -> usize {
    if stride.unsigned_abs() <= 512 { 16 } else { 8 }
}

/// `lines` of `len` contiguous elements, `stride` bytes apart, and what has been made of them.
#[derive(Clone, Copy)]
pub struct Lines {
    pub start: Ptr,
    pub stride: isize,
    pub lines: usize,
    pub len: usize,
    pub results: Ptr,
    /// Where positions go, as `int64`, and the position of the first element or line.
    pub positions: Ptr,
    pub first: usize,
    pub identity: Item,
}

impl Lines {
    /// So that memory is still read nearly in order, though a block of columns at a time.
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

/// # Safety
/// Every line must have `len` elements of the loop's dtype. `results` must have one such element for
/// each line (`along`, `find`) or for each column (`across`). If the loop finds positions,
/// `positions` must have as many `int64`.
pub type Loop = unsafe fn(&Lines);

/// The loops of one fold in one dtype.
#[derive(Clone, Copy)]
pub struct Loops {
    /// Sets a result for each line.
    pub along: Loop,
    /// Joins each line into `len` results.
    pub across: Loop,
    /// After `along`, sets the position of each result.
    pub find: Option<Loop>,
}

pub trait Join {
    /// Whether it is a single instruction.
    const IS_LIGHT: bool;
    fn join<T: Number>(a: T, b: T) -> T;
}

macro_rules! joins {
    ($($name:ident $method:ident $is_light:literal)*) => {$(
        pub struct $name;

        impl Join for $name {
            const IS_LIGHT: bool = $is_light;

            #[inline(always)]
            fn join<T: Number>(a: T, b: T) -> T {
                a.$method(b)
            }
        }
    )*};
}

joins!(Sum add true Product multiply false Least minimum false Greatest maximum false);

impl Loops {
    pub fn new(fold: Fold, dtype: DType, finds_position: bool) -> Self {
        macro_rules! totals {
            ($join:ty) => {
                with_element!(without_sign(dtype), [UInt64, Float32, Float64, Complex64, Complex128],
                    T => Self { along: along::<T, $join>, across: across::<T, $join>, find: None },
                    else panic!("totals are not planned in {dtype}"))
            };
        }
        macro_rules! extremes {
            ($join:ty, $greatest:literal) => {
                with_element!(dtype,
                    [Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64, Complex64, Complex128],
                    T => Self {
                        along: along::<T, $join>,
                        across: if finds_position { track::<T, $greatest> } else { across::<T, $join> },
                        find: finds_position.then_some(find::<T>),
                    },
                    else panic!("extremes are not planned in {dtype}"))
            };
        }
        match fold {
            Fold::Sum => totals!(Sum),
            Fold::Product => totals!(Product),
            Fold::Min => extremes!(Least, false),
            Fold::Max => extremes!(Greatest, true),
        }
    }
}

/// Calls a function with the lanes of 128 and of 32 bytes as its const arguments.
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

/// Folds `get(0..len)`: in `WIDE` lanes, then in `NARROW` ones, then one by one. Meanwhile it asks
/// for as much memory from `ahead` on.
#[inline(always)]
fn fold_run<T: Number, J: Join, G: Fn(usize) -> T, const WIDE: usize, const NARROW: usize>(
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
                *total = J::join(*total, get(done + lane));
            }
            done += WIDE;
        }
        for (lane, total) in narrow.iter_mut().enumerate() {
            *total = J::join(
                J::join(wide[lane], wide[lane + 2 * NARROW]),
                J::join(wide[lane + NARROW], wide[lane + 3 * NARROW]),
            );
        }
    }
    while done + NARROW <= len {
        if let Some(ahead) = ahead {
            ahead.nth::<T>(done).prefetch();
        }
        for (lane, total) in narrow.iter_mut().enumerate() {
            *total = J::join(*total, get(done + lane));
        }
        done += NARROW;
    }
    // Left to itself, the compiler shapes the loops above after these few steps, and unpacks them.
    let mut narrow = std::hint::black_box(narrow);
    let mut half = NARROW / 2;
    while half > 0 {
        for lane in 0..half {
            narrow[lane] = J::join(narrow[lane], narrow[lane + half]);
        }
        half /= 2;
    }
    (done..len).fold(
        narrow[0],
        #[inline(always)]
        |total, nth| J::join(total, get(nth)),
    )
}

#[cfg(target_arch = "x86_64")]
const fn gains_from_avx512<T: Number, J: Join>() -> bool {
    match T::DTYPE.kind() {
        raddle_core::Kind::Complex => false,
        raddle_core::Kind::Float => true,
        _ => !J::IS_LIGHT,
    }
}

/// # Safety
/// As for a [`Loop`], with elements of `T`.
unsafe fn along<T: Number, J: Join>(lines: &Lines) {
    let (Lines { start, stride, lines, len, results, .. }, identity) =
        (*lines, lines.identity.get::<T>());
    // In a long, light loop the hardware fetches further ahead if it is left alone.
    let prefetches = !J::IS_LIGHT || len * size_of::<T>() < AHEAD;
    with_simd!(avx512: gains_from_avx512::<T, J>(), |_| for line in 0..lines {
        let line_start = start.step(line, stride);
        // SAFETY: the caller's elements and results.
        unsafe {
            let total = with_lanes!(T, fold_run[T, J, _](len, identity, prefetches.then_some(line_start.add(AHEAD)), #[inline(always)] |nth| line_start.get::<T>(nth)));
            results.set(line, total);
        }
    })
}

/// As [`along`] for the sum of each line's products with the same line of `other`, in that order.
///
/// # Safety
/// As for [`along`], and `other` must have as many lines of `len` contiguous elements of `T`.
pub unsafe fn dot<T: Number>(lines: &Lines, other: Grid) {
    let (Lines { start, stride, lines, len, results, .. }, identity) =
        (*lines, lines.identity.get::<T>());
    with_simd!(|_| for line in 0..lines {
        let (ours, theirs) = (start.step(line, stride), other.at(line, 0));
        let ahead = if stride == 0 { theirs } else { ours }.add(AHEAD);
        // SAFETY: the caller's elements and results.
        unsafe {
            let total = with_lanes!(T, fold_run[T, Sum, _](len, identity, Some(ahead), #[inline(always)] |nth| ours.get::<T>(nth).multiply(theirs.get(nth))));
            results.set(line, total);
        }
    })
}

/// # Safety
/// As for a [`Loop`], with elements of `T`.
unsafe fn find<T: Number>(lines: &Lines) {
    let Lines { start, stride, lines, len, results, positions, first, .. } = *lines;
    with_simd!(|_| for line in 0..lines {
        // SAFETY: the caller's elements, results and positions.
        unsafe {
            let (line_start, wanted) = (start.step(line, stride), results.get::<T>(line));
            let place = fold_run::<u32, Least, _, 32, 8>(
                len,
                len as u32 - 1,
                Some(line_start.step(lines, stride)),
                #[inline(always)]
                |nth| {
                    let x = line_start.get::<T>(nth);
                    if x.equal(wanted) | !x.equal(x) { nth as u32 } else { u32::MAX }
                },
            );
            positions.set(line, first + place as usize);
        }
    })
}

/// # Safety
/// As for a [`Loop`], with elements of `T`.
unsafe fn across<T: Number, J: Join>(lines: &Lines) {
    /// Joins a block of columns, which stay in registers meanwhile.
    ///
    /// # Safety
    /// As for [`across`], and `column + N` must be at most `lines.len`.
    #[inline(always)]
    unsafe fn block<T: Number, J: Join, const N: usize>(lines: &Lines, column: usize) {
        // SAFETY: the caller's columns.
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
                    *total = J::join(*total, from.get(lane));
                }
            }
            lines.results.nth::<T>(column).set(0, totals);
        }
    }

    /// # Safety
    /// As for [`across`].
    #[inline(always)]
    unsafe fn blocks<T: Number, J: Join, const WIDE: usize, const NARROW: usize>(lines: &Lines) {
        let (wide, narrow) = (lines.len / WIDE * WIDE, lines.len / NARROW * NARROW);
        // SAFETY: the blocks tile the caller's columns.
        unsafe {
            for column in (0..wide).step_by(WIDE) {
                block::<T, J, WIDE>(lines, column);
            }
            for column in (wide..narrow).step_by(NARROW) {
                block::<T, J, NARROW>(lines, column);
            }
            for column in narrow..lines.len {
                block::<T, J, 1>(lines, column);
            }
        }
    }

    let lines = *lines;
    with_simd!(|_| for few in lines.few_at_a_time() {
        // SAFETY: some of the caller's lines.
        unsafe { with_lanes!(T, blocks[T, J](&few)) }
    })
}

/// As [`across`] for an extreme, and notes the line that each came from.
///
/// # Safety
/// As for a [`Loop`], with elements of `T`.
unsafe fn track<T: Number, const GREATEST: bool>(lines: &Lines) {
    /// Follows a block of columns, which stay in registers meanwhile.
    ///
    /// # Safety
    /// As for [`track`], and `column + N` must be at most `lines.len`.
    #[inline(always)]
    unsafe fn block<T: Number, const GREATEST: bool, const N: usize>(lines: &Lines, column: usize) {
        let ahead = lines.stride.wrapping_mul(few_lines(lines.stride) as isize);
        let (results, positions) =
            (lines.results.nth::<T>(column), lines.positions.nth::<i64>(column));
        // SAFETY: the caller's columns.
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

    let lines = *lines;
    with_simd!(avx512: false, |_| for few in lines.few_at_a_time() {
        let whole = few.len / 16 * 16;
        // SAFETY: the blocks tile some of the caller's lines.
        unsafe {
            for column in (0..whole).step_by(16) {
                block::<T, GREATEST, 16>(&few, column);
            }
            // Following a column twice changes nothing, so the last block may overlap.
            if whole > 0 && whole < few.len {
                block::<T, GREATEST, 16>(&few, few.len - 16);
            }
            for column in 0..if whole == 0 { few.len } else { 0 } {
                block::<T, GREATEST, 1>(&few, column);
            }
        }
    })
}
