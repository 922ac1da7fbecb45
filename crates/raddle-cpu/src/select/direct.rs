//! The commonest selection of all: very short rows, by one plain index array. Here finding a row
//! costs as much as moving it, so one loop does both, and a small call needs no planning.

use std::ops::Range;

use raddle_core::{DType, Element, IndexMode, IndexPlan, View};

use super::pass::Traversal;
use super::transfer::{CACHED_BYTES, FAR_BYTES, Motion};
use crate::elementwise::moves::Move;
use crate::runtime::{LINE, Ptr};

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

/// Short rows along one axis, picked by contiguous `int32` or `int64` positions.
#[derive(Clone, Copy)]
pub struct Direct {
    pub indexed: Ptr,
    pub len: usize,
    pub stride: isize,
    pub positions: Ptr,
    pub position_size: usize,
    pub rows: ShortRows,
}

impl Direct {
    /// `None` unless the plan is of this kind.
    #[inline]
    pub fn new(plan: &IndexPlan<'_>, plain: &View, motion: Motion) -> Option<Self> {
        let ([index], base) = (plan.indices(), plan.base()) else { return None };
        let positions = index.positions;
        let is_plain = matches!(positions.dtype(), DType::Int64 | DType::Int32)
            && positions.is_c_contiguous()
            && plan.mode() == IndexMode::Raise;
        Some(Self {
            rows: ShortRows::new(plan, plain, motion).filter(|_| is_plain)?,
            indexed: Ptr::first(base),
            len: base.shape()[0],
            stride: base.strides()[0],
            positions: Ptr::first(positions),
            position_size: positions.dtype().size(),
        })
    }

    /// The bytes that the vector spans.
    #[inline]
    pub fn reach(&self) -> usize {
        self.len.saturating_mul(self.stride.unsigned_abs())
    }

    /// The bytes of the positions and of the plain array.
    pub fn traffic(&self) -> usize {
        self.rows.count * (self.position_size + self.rows.step)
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
        self.positions.prefetch_range((count * self.position_size).min(1024));
        plain.prefetch_range((count * step).min(1024));
    }

    /// The same for only some of the positions.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Self {
        assert!(range.end <= self.rows.count);
        let plain = self.rows.plain.add(range.start * self.rows.step);
        Self {
            positions: self.positions.add(range.start * self.position_size),
            rows: ShortRows { count: range.len(), plain, ..self.rows },
            ..*self
        }
    }

    #[inline(always)]
    unsafe fn walk<I: Element, M: Move, const WRITES: bool>(self, mover: M) -> bool {
        let Self { indexed, len, stride, positions, rows, .. } = self;
        let (count, plain, step) = (rows.count, rows.plain, rows.step as isize);
        // SAFETY: it is called with numbers below `count` only.
        let position = |nth: usize| unsafe { positions.get::<I>(nth) }.cast::<i64>() as usize;
        macro_rules! apply {
            ($nth:expr, $at:expr) => {{
                let (element, plain) = (indexed.step($at, stride), plain.step($nth, step));
                let (to, from) = if WRITES { (element, plain) } else { (plain, element) };
                // SAFETY: the position was checked just now, and the caller vouches for the rest.
                unsafe { mover.apply(to, from) };
            }};
        }
        macro_rules! checked {
            ($given:expr) => {{
                let mut at = $given;
                if at >= len {
                    at = at.wrapping_add(len);
                    if at >= len {
                        return false;
                    }
                }
                at
            }};
        }
        // In many virtual machines a load may not pass a store whose address is unknown, so several
        // positions are read ahead of their stores.
        macro_rules! visit_four {
            ($first:expr) => {{
                let given = [0, 1, 2, 3].map(|nth| position($first + nth));
                for (nth, given) in given.into_iter().enumerate() {
                    apply!($first + nth, checked!(given));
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
            // Among so many random accesses the hardware loses track of the two plain streams.
            positions.nth::<I>(first + 256).prefetch();
            plain.step(first + 256, step).prefetch();
            for first in [first, first + 4] {
                (first..first + 4)
                    .for_each(|nth| indexed.step(position(nth + ahead), stride).prefetch());
                visit_four!(first);
            }
        }
        for first in (prefetched..whole).step_by(4) {
            visit_four!(first);
        }
        for nth in whole..count {
            apply!(nth, checked!(position(nth)));
        }
        true
    }
}

impl Traversal for Direct {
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
