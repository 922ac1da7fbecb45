//! Reads index arrays: checks their positions, and turns them into byte offsets.

use std::ops::Range;

use raddle_core::{DType, Element, IndexMode, IndexPlan, Kind, View, with_element};
use smallvec::SmallVec;

use super::transfer::Locator;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};
use crate::walk::Walk;

macro_rules! with_integer {
    ($dtype:expr, $alias:ident => $body:expr) => {
        with_element!($dtype, [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64],
            $alias => $body, else panic!("{} cannot index", $dtype))
    };
}

/// Locates the rows that a plan selects.
pub struct Indices {
    readers: SmallVec<[IndexReader; 2]>,
    mode: IndexMode,
    count: usize,
}

impl Indices {
    #[inline]
    pub fn new(plan: &IndexPlan<'_>) -> Self {
        let shape = plan.index_shape();
        let mut readers = SmallVec::new();
        for (nth, index) in plan.indices().iter().enumerate() {
            let stride = plan.base().strides()[plan.outer() + nth];
            readers.push(IndexReader::new(index.positions, shape, plan.axis_len(nth), stride));
        }
        Self { readers, mode: plan.mode(), count: shape.iter().product() }
    }
}

impl Locator for Indices {
    fn count(&self) -> usize {
        self.count
    }

    unsafe fn locate(&self, rows: Range<usize>, out: Ptr) -> bool {
        let mut readers = self.readers.iter().enumerate();
        // SAFETY: the caller's rows and room; the first reader sets what the others add to.
        unsafe {
            self.mode != IndexMode::Clip
                && readers.clone().all(|(nth, reader)| reader.offsets(rows.clone(), out, nth > 0))
                || self.mode != IndexMode::Raise
                    && readers.all(|(nth, reader)| {
                        reader.adjusted_offsets(self.mode, rows.clone(), out, nth > 0)
                    })
        }
    }
}

/// Reads an array of positions along an axis, in C order.
pub struct IndexReader {
    start: Ptr,
    dtype: DType,
    walk: Walk<1>,
    axis_len: usize,
    axis_stride: isize,
}

impl IndexReader {
    /// Reads `positions` broadcast to `shape`, for an axis of this length and stride.
    #[inline]
    pub fn new(positions: &View, shape: &[usize], axis_len: usize, axis_stride: isize) -> Self {
        let walk = Walk::over(shape, 0..shape.len(), [positions.layout()]);
        Self { start: Ptr::first(positions), dtype: positions.dtype(), walk, axis_len, axis_stride }
    }

    /// Writes the `isize` offsets of `rows` to `out`, or adds them to what is there. Returns
    /// whether every position was inside the axis.
    ///
    /// # Safety
    /// `rows` must lie in the reader's shape, and `out` must have room for them.
    pub unsafe fn offsets(&self, rows: Range<usize>, out: Ptr, adds: bool) -> bool {
        with_integer!(self.dtype, I => with_simd!(|_| {
            let (first, step) = (rows.start, self.walk.fastest().strides[0]);
            let mut outside = 0;
            for run in self.walk.runs(rows) {
                let (from, out) = (self.start.offset(run.offsets[0]), out.nth::<isize>(run.first - first));
                let item = size_of::<I>() as isize;
                // SAFETY: a run of the caller's rows. Constant arguments let each case vectorise.
                outside |= unsafe {
                    match (step == item, adds) {
                        (true, false) => self.convert::<I>(from, item, run.len, out, false),
                        (true, true) => self.convert::<I>(from, item, run.len, out, true),
                        _ => self.convert::<I>(from, step, run.len, out, adds),
                    }
                };
            }
            outside >= 0
        }))
    }

    /// Returns a negative number if any position was outside the axis.
    #[inline(always)]
    unsafe fn convert<I: Element>(
        &self,
        from: Ptr,
        step: isize,
        len: usize,
        out: Ptr,
        adds: bool,
    ) -> i64 {
        let (axis_len, stride) = (self.axis_len as i64, self.axis_stride as i64);
        let mut outside = 0;
        for nth in 0..len {
            // SAFETY: one of the caller's positions.
            let position = from_start(unsafe { from.step(nth, step).get::<I>(0) }, axis_len);
            outside |= outside_bit(position, axis_len);
            // SAFETY: the caller's room, which is initialised if `adds`.
            unsafe {
                let before = if adds { out.read::<i64>(nth) } else { 0 };
                out.set(nth, before.wrapping_add(position.wrapping_mul(stride)));
            }
        }
        outside
    }

    /// As [`offsets`](Self::offsets), for a mode that moves positions into the axis.
    unsafe fn adjusted_offsets(
        &self,
        mode: IndexMode,
        rows: Range<usize>,
        out: Ptr,
        adds: bool,
    ) -> bool {
        let (first, step, len) = (rows.start, self.walk.fastest().strides[0], self.axis_len as i64);
        if len == 0 {
            return false;
        }
        with_integer!(self.dtype, I => for run in self.walk.runs(rows) {
            for nth in 0..run.len {
                // SAFETY: one of the caller's positions.
                let value = unsafe { self.start.offset(run.offsets[0]).step(nth, step).get::<I>(0) };
                let position = match (mode, I::DTYPE.kind()) {
                    (IndexMode::Wrap, Kind::Signed) => value.cast::<i64>().rem_euclid(len),
                    (IndexMode::Wrap, _) => (value.cast::<u64>() % len as u64) as i64,
                    (_, Kind::Signed) => value.cast::<i64>().clamp(0, len - 1),
                    _ => value.cast::<u64>().min(len as u64 - 1) as i64,
                };
                let out = out.nth::<i64>(run.first - first + nth);
                // SAFETY: the caller's room, which is initialised if `adds`.
                unsafe {
                    let before = if adds { out.read::<i64>(0) } else { 0 };
                    out.set(0, before + position * self.axis_stride as i64);
                }
            }
        });
        true
    }
}

/// Whether every position is inside an axis of `len`.
#[inline]
pub fn are_inside(positions: &View, len: usize) -> bool {
    let (start, dtype) = (Ptr::first(positions), positions.dtype());
    let check = with_integer!(dtype, I => is_run_inside::<I>);
    // SAFETY: in either case, runs of the view's own elements.
    unsafe {
        if positions.is_c_contiguous() {
            let step = dtype.size() as isize;
            return pool::all_ranges(positions.size(), dtype.size(), |some| {
                check(start.step(some.start, step), step, some.len(), len as i64)
            });
        }
        let walk = Walk::over(positions.shape(), 0..positions.ndim(), [positions.layout()]);
        let step = walk.fastest().strides[0];
        pool::all_ranges(walk.size(), dtype.size(), |some| {
            walk.runs(some)
                .all(|run| check(start.offset(run.offsets[0]), step, run.len, len as i64))
        })
    }
}

unsafe fn is_run_inside<I: Element>(from: Ptr, step: isize, count: usize, len: i64) -> bool {
    with_simd!(|_| {
        let mut outside = 0;
        for nth in 0..count {
            let at = if step == size_of::<I>() as isize {
                from.nth::<I>(nth)
            } else {
                from.step(nth, step)
            };
            // SAFETY: one of the caller's positions.
            outside |= outside_bit(from_start(unsafe { at.get::<I>(0) }, len), len);
        }
        outside >= 0
    })
}

/// The first position that is outside an axis of `len`.
#[cold]
pub fn first_outside(positions: &View, len: usize) -> Option<i128> {
    let walk = Walk::over(positions.shape(), 0..positions.ndim(), [positions.layout()]);
    let (start, step, len) = (Ptr::first(positions), walk.fastest().strides[0], len as i128);
    with_integer!(positions.dtype(), I => walk.runs(0..walk.size()).find_map(|run| {
        let from = start.offset(run.offsets[0]);
        // SAFETY: an element of the walk.
        let value = |nth| i128::from(unsafe { from.step(nth, step).get::<I>(0) });
        (0..run.len).map(value).find(|value| !(-len..len).contains(value))
    }))
}

/// A position counted from the start. An unsigned one past `i64::MAX` comes out negative.
#[inline(always)]
fn from_start<I: Element>(position: I, axis_len: i64) -> i64 {
    let position = position.cast::<i64>();
    if I::DTYPE.kind() == Kind::Signed && position < 0 { position + axis_len } else { position }
}

/// Negative if the position is outside the axis.
#[inline(always)]
fn outside_bit(position: i64, axis_len: i64) -> i64 {
    position | (axis_len - 1).wrapping_sub(position)
}
