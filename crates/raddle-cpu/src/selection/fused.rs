//! The commonest selection of all: very short rows, by plain index arrays. Here finding a row
//! costs as much as moving it, so one loop does both, and a small call needs no planning.

use std::ops::Range;

use raddle_core::{DType, Element, IndexMode, IndexPlan, View};

use super::row_block::Traversal;
use super::strides::{CACHED_BYTES, FAR_BYTES, Motion};
use crate::copy::fixed_length::{Move, with_move};
use crate::runtime::{LINE, Ptr, pool};

/// The longest row that is moved as one element.
const SHORT_ROW: usize = 16;

/// Selected rows that are each moved as one element, and the plain array's side of them.
#[derive(Clone, Copy)]
pub struct ShortRows {
    pub count: usize,
    /// The size of one in the indexed array.
    pub bytes: usize,
    pub plain: Ptr,
    /// The size of one in the plain array, or zero if that has one for all.
    pub step: usize,
}

impl ShortRows {
    /// `None` unless the rows are of this kind, and `plain` is contiguous or one element.
    #[inline(always)]
    pub fn new(plan: &IndexPlan<'_>, plain: &View, motion: Motion) -> Option<Self> {
        let (base, picked) = (plan.base(), plan.indices().len());
        let (size, count) = (base.dtype().size(), plan.index_shape().iter().product());
        let width = match (&base.shape()[picked..], &base.strides()[picked..]) {
            _ if plan.outer() > 0 => return None,
            ([], _) => 1,
            (&[width], &[column]) if motion != Motion::Combine && column == size as isize => width,
            _ => return None,
        };
        let suits = width * size <= SHORT_ROW
            && plain.is_c_contiguous()
            && (plain.size() == count * width || plain.size() == 1 && width == 1);
        suits.then(|| Self {
            count,
            bytes: width * size,
            plain: Ptr::first(plain),
            step: if plain.size() == 1 { 0 } else { width * plain.dtype().size() },
        })
    }
}

/// One axis of the indexed array, and the positions along it.
#[derive(Clone, Copy)]
pub struct Pick {
    pub len: usize,
    pub stride: isize,
    pub positions: Ptr,
}

/// Short rows picked along `N` axes, by contiguous positions that are all `int32` or all `int64`.
#[derive(Clone, Copy)]
pub struct Direct<const N: usize = 1> {
    pub indexed: Ptr,
    pub picks: [Pick; N],
    pub position_size: usize,
    pub rows: ShortRows,
}

impl<const N: usize> Direct<N> {
    /// `None` unless the plan is of this kind.
    #[inline]
    pub fn new(plan: &IndexPlan<'_>, plain: &View, motion: Motion) -> Option<Self> {
        let (indices, base): (&[_; N], _) = (plan.indices().try_into().ok()?, plan.base());
        let (rows, dtype) = (ShortRows::new(plan, plain, motion)?, indices[0].positions.dtype());
        let is_plain = |positions: &View| {
            positions.dtype() == dtype
                && positions.is_c_contiguous()
                && (N == 1 || positions.size() == rows.count)
        };
        let suits = matches!(dtype, DType::Int64 | DType::Int32)
            && plan.mode() == IndexMode::Raise
            && indices.iter().all(|index| is_plain(index.positions));
        suits.then(|| Self {
            indexed: Ptr::first(base),
            picks: std::array::from_fn(|axis| Pick {
                len: base.shape()[axis],
                stride: base.strides()[axis],
                positions: Ptr::first(indices[axis].positions),
            }),
            position_size: dtype.size(),
            rows,
        })
    }

    /// The bytes that the rows span.
    #[inline]
    pub fn reach(&self) -> usize {
        let span = |pick: &Pick| pick.len.saturating_mul(pick.stride.unsigned_abs());
        self.picks.iter().map(span).fold(0, usize::max)
    }

    /// The bytes of the positions and of the plain array.
    pub fn traffic(&self) -> usize {
        self.rows.count * (N * self.position_size + self.rows.step)
    }

    /// The cost of one element, as bytes of traffic.
    #[inline]
    pub fn cost(&self) -> usize {
        if self.reach() > CACHED_BYTES { LINE } else { 16 }
    }

    /// Asks for the start of the positions and of the plain array.
    #[inline]
    pub fn prefetch_streams(&self) {
        let ShortRows { count, plain, step, .. } = self.rows;
        for pick in self.picks {
            pick.positions.prefetch_range((count * self.position_size).min(1024));
        }
        plain.prefetch_range((count * step).min(1024));
    }

    /// The same for only some of the positions.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Self {
        assert!(range.end <= self.rows.count);
        let plain = self.rows.plain.add(range.start * self.rows.step);
        let skipped = range.start * self.position_size;
        Self {
            picks: self.picks.map(|pick| Pick { positions: pick.positions.add(skipped), ..pick }),
            rows: ShortRows { count: range.len(), plain, ..self.rows },
            ..*self
        }
    }

    /// Copies the rows out, on all threads. False means an index was out of bounds.
    ///
    /// # Safety
    /// The plain array must have the indexed one's dtype, and may be written.
    #[inline]
    pub unsafe fn gather(&self) -> bool {
        pool::all_ranges(self.rows.count, self.cost(), |some| {
            // SAFETY: some of the caller's rows.
            with_move!(self.rows.bytes, |mover| unsafe { self.part(some).apply::<_, false>(mover) })
        })
    }

    /// # Safety
    /// As for [`Traversal::apply`], and the positions must be aligned integers of type `I`.
    #[inline(always)]
    unsafe fn walk<I: Element, M: Move, const WRITES: bool>(self, mover: M) -> bool {
        let Self { indexed, picks, rows, .. } = self;
        let (count, plain, step) = (rows.count, rows.plain, rows.step as isize);
        let positions = |nth: usize| {
            // SAFETY: it is called with numbers below `count` only, and positions are aligned.
            picks.map(|pick| unsafe { pick.positions.read_once::<I>(nth) }.cast::<i64>() as usize)
        };
        let row = |at: [usize; N]| {
            (0..N).fold(indexed, |row, axis| row.step(at[axis], picks[axis].stride))
        };
        macro_rules! apply {
            ($nth:expr, $given:expr) => {{
                let mut given = $given;
                for (at, pick) in given.iter_mut().zip(&picks) {
                    if *at >= pick.len {
                        *at = at.wrapping_add(pick.len);
                        if *at >= pick.len {
                            return false;
                        }
                    }
                }
                let (element, plain) = (row(given), plain.step($nth, step));
                let (to, from) = if WRITES { (element, plain) } else { (plain, element) };
                // SAFETY: the positions were checked just now, and the caller vouches for the rest.
                unsafe { mover.apply(to, from) };
            }};
        }
        // In many virtual machines a load may not pass a store whose address is unknown, so several
        // positions are read ahead of their stores.
        macro_rules! visit_four {
            ($first:expr) => {{
                let given = [0, 1, 2, 3].map(|nth| positions($first + nth));
                for (nth, given) in given.into_iter().enumerate() {
                    apply!($first + nth, given);
                }
            }};
        }
        let ahead = match self.reach() {
            ..=CACHED_BYTES => count,
            FAR_BYTES.. => 64,
            _ => 24,
        };
        let (prefetched, whole) = (count.saturating_sub(ahead) & !7, count & !3);
        for first in (0..prefetched).step_by(8) {
            // Among so many random accesses the hardware loses track of the plain streams.
            picks.iter().for_each(|pick| pick.positions.nth::<I>(first + 256).prefetch());
            plain.step(first + 256, step).prefetch();
            for first in [first, first + 4] {
                (first..first + 4).for_each(|nth| row(positions(nth + ahead)).prefetch());
                visit_four!(first);
            }
        }
        for first in (prefetched..whole).step_by(4) {
            visit_four!(first);
        }
        for nth in whole..count {
            apply!(nth, positions(nth));
        }
        true
    }
}

impl<const N: usize> Traversal for Direct<N> {
    const SINGLE: bool = true;

    fn run_len(&self) -> usize {
        1
    }

    #[inline(always)]
    unsafe fn apply<M: Move, const WRITES: bool>(&self, mover: M) -> bool {
        // SAFETY: the caller's promise, with the positions read as what they are.
        unsafe {
            match self.position_size {
                8 => self.walk::<i64, M, WRITES>(mover),
                _ => self.walk::<i32, M, WRITES>(mover),
            }
        }
    }
}
