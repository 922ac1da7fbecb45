//! The commonest selection of all: single elements, or very short rows, by one plain index array. Here finding an
//! element costs as much as moving it, so one loop does both, and a small call needs no planning.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{DType, Element, IndexMode, IndexPlan, View};

use super::indices::{from_start, outside_bit};
use super::pass::Traversal;
use super::transfer::{CACHED_BYTES, FAR_BYTES};
use crate::elementwise::moves::Move;
use crate::runtime::simd::with_simd;
use crate::runtime::{LINE, Ptr, pool};

/// Elements of a vector, picked by contiguous `int32` or `int64` positions.
#[derive(Clone, Copy)]
pub struct Direct {
    pub indexed: Ptr,
    pub len: usize,
    pub stride: isize,
    /// The size of an element, or of a row that is moved as one.
    pub bytes: usize,
    pub positions: Ptr,
    pub position_size: usize,
    pub count: usize,
    pub plain: Ptr,
    pub step: isize,
}

/// The longest row that is moved as one element.
const SHORT_ROW: usize = 16;

impl Direct {
    /// `None` unless the plan is of this kind, and `plain` is contiguous or one element. Only a
    /// plain copy `takes_rows`.
    #[inline]
    pub fn new(plan: &IndexPlan<'_>, plain: &View, takes_rows: bool) -> Option<Self> {
        let (base, size) = (plan.base(), plan.base().dtype().size());
        let (index, len, stride, width) = match (plan.indices(), base.shape(), base.strides()) {
            ([index], &[len], &[stride]) => (index, len, stride, 1),
            ([index], &[len, width], &[stride, column])
                if takes_rows
                    && plan.outer() == 0
                    && column == size as isize
                    && width * size <= SHORT_ROW =>
            {
                (index, len, stride, width)
            }
            _ => return None,
        };
        let (positions, count) = (index.positions, index.positions.size());
        let is_plain = matches!(positions.dtype(), DType::Int64 | DType::Int32)
            && positions.is_c_contiguous()
            && plan.mode() == IndexMode::Raise
            && plain.is_c_contiguous()
            && (plain.size() == count * width || plain.size() == 1 && width == 1);
        is_plain.then(|| Self {
            indexed: Ptr::first(base),
            len,
            stride,
            bytes: width * size,
            positions: Ptr::first(positions),
            position_size: positions.dtype().size(),
            count,
            plain: Ptr::first(plain),
            step: if plain.size() == 1 { 0 } else { (width * plain.dtype().size()) as isize },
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

    /// Whether every position is inside the vector.
    #[inline]
    pub fn is_inside(&self) -> bool {
        fn check<I: Element>(Direct { positions, count, len, .. }: Direct) -> bool {
            with_simd!(|_| {
                let mut outside = 0;
                for nth in 0..count {
                    // SAFETY: one of the positions.
                    outside |= outside_bit(
                        from_start(unsafe { positions.get::<I>(nth) }, len as i64),
                        len as i64,
                    );
                }
                outside >= 0
            })
        }
        let (check, failed) = (
            if self.position_size == 8 { check::<i64> } else { check::<i32> },
            AtomicBool::new(false),
        );
        pool::for_ranges(self.count, self.position_size, |range| {
            if !check(self.part(range)) {
                failed.store(true, Relaxed);
            }
        });
        !failed.into_inner()
    }

    /// Whether a sample of the positions mostly jumps far, and never to the same place twice.
    pub fn is_scattered(&self) -> bool {
        const SAMPLES: usize = 32;
        let position = |nth: usize| {
            let at = self.positions.add(nth.min(self.count - 1) * self.position_size);
            // SAFETY: one of the positions.
            unsafe {
                if self.position_size == 8 { at.get::<i64>(0) } else { at.get::<i32>(0).into() }
            }
        };
        let mut pairs: [_; SAMPLES] = std::array::from_fn(|nth| {
            [0, 1].map(|next| position(self.count / SAMPLES * nth + next))
        });
        let is_far = |[a, b]: &&[i64; 2]| {
            a.abs_diff(*b) > (CACHED_BYTES / self.stride.unsigned_abs().max(1)) as u64
        };
        let far = pairs.iter().filter(is_far).count();
        pairs.as_flattened_mut().sort_unstable();
        far > SAMPLES / 2 && pairs.as_flattened().is_sorted_by(|a, b| a < b)
    }

    /// Asks for the start of the positions and of the plain array.
    #[inline]
    pub fn prefetch_streams(&self) {
        self.positions.prefetch_range((self.count * self.position_size).min(1024));
        self.plain.prefetch_range((self.count * self.step as usize).min(1024));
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
        // Where a load may not pass a store whose address is unknown, as in many virtual machines,
        // reading several positions ahead of their stores doubles the speed.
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
