//! The commonest selection of all: single elements by one plain index array. Here finding an
//! element costs as much as moving it, so one loop does both, and a small call needs no planning.

use std::ops::Range;

use raddle_core::{DType, Element, IndexMode, IndexPlan, View};

use super::pass::Traversal;
use super::transfer::{CACHED_BYTES, FAR_BYTES};
use crate::elementwise::moves::Move;
use crate::runtime::{LINE, Ptr};

/// Elements of a vector, picked by contiguous `int32` or `int64` positions.
#[derive(Clone, Copy)]
pub struct Direct {
    indexed: Ptr,
    len: usize,
    stride: isize,
    positions: Ptr,
    position_size: usize,
    pub count: usize,
    plain: Ptr,
    step: isize,
}

impl Direct {
    /// `None` unless the plan is of this kind, and `plain` is contiguous or one element.
    #[inline]
    pub fn new(plan: &IndexPlan<'_>, plain: &View) -> Option<Self> {
        let base = plan.base();
        let ([index], &[len], &[stride]) = (plan.indices(), base.shape(), base.strides()) else {
            return None;
        };
        let (positions, count) = (index.positions, index.positions.size());
        let is_plain = matches!(positions.dtype(), DType::Int64 | DType::Int32)
            && positions.is_c_contiguous()
            && plan.mode() == IndexMode::Raise
            && plain.is_c_contiguous()
            && (plain.size() == count || plain.size() == 1);
        is_plain.then(|| Self {
            indexed: Ptr::first(base),
            len,
            stride,
            positions: Ptr::first(positions),
            position_size: positions.dtype().size(),
            count,
            plain: Ptr::first(plain),
            step: if plain.size() == 1 { 0 } else { plain.dtype().size() as isize },
        })
    }

    /// The bytes that the vector spans.
    #[inline]
    pub fn reach(&self) -> usize {
        self.len.saturating_mul(self.stride.unsigned_abs())
    }

    /// The bytes of the positions and of the plain array.
    pub fn traffic(&self) -> usize {
        self.count * (self.position_size + self.step as usize)
    }

    /// The cost of one element, as bytes of traffic.
    #[inline]
    pub fn cost(&self) -> usize {
        if self.reach() > CACHED_BYTES { LINE } else { 16 }
    }

    /// The same for only some of the positions.
    #[inline]
    pub fn part(&self, range: Range<usize>) -> Self {
        assert!(range.end <= self.count);
        Self {
            positions: self.positions.add(range.start * self.position_size),
            plain: self.plain.step(range.start, self.step),
            count: range.len(),
            ..*self
        }
    }

    #[inline(always)]
    unsafe fn walk<I: Element, M: Move, const WRITES: bool>(self, mover: M) -> bool {
        let Self { indexed, len, stride, positions, count, plain, step, .. } = self;
        // SAFETY: it is called with numbers below `count` only.
        let position = |nth: usize| unsafe { positions.get::<I>(nth) }.cast::<i64>() as usize;
        macro_rules! visit {
            ($nth:expr) => {{
                let mut at = position($nth);
                if at >= len {
                    at = at.wrapping_add(len);
                    if at >= len {
                        return false;
                    }
                }
                let (element, plain) = (indexed.step(at, stride), plain.step($nth, step));
                let (to, from) = if WRITES { (element, plain) } else { (plain, element) };
                // SAFETY: the position was checked just now, and the caller vouches for the rest.
                unsafe { mover.apply(to, from) };
            }};
        }
        let ahead = match self.reach() {
            ..=CACHED_BYTES => count,
            FAR_BYTES.. => 64,
            _ => 16,
        };
        let prefetched = count.saturating_sub(ahead) & !7;
        for first in (0..prefetched).step_by(8) {
            // Among so many random accesses the hardware loses track of the two plain streams.
            positions.nth::<I>(first + 256).prefetch();
            plain.step(first + 256, step).prefetch();
            for nth in first..first + 8 {
                indexed.step(position(nth + ahead), stride).prefetch();
                visit!(nth);
            }
        }
        for nth in prefetched..count {
            visit!(nth);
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
