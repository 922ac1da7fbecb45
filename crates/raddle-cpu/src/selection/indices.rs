//! Reads index arrays: checks their positions, and turns them into byte offsets.

use std::ops::Range;

use raddle_core::{DType, Element, IndexMode, IndexPlan, Kind, View, with_element};
use smallvec::SmallVec;

use super::strides::Locator;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, Scratch, freeze, pool};
use crate::walk::Walk;

/// Positions that are copied to private memory and converted together.
const BLOCK: usize = 128;
/// Fewer positions than this are converted one by one.
const SHORT_RUN: usize = 16;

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
        let (stride, narrow_stride) = (self.axis_stride as i64, self.axis_stride as i32);
        // AVX2 multiplies 32-bit numbers with one instruction, and 64-bit ones with seven.
        let is_narrow = stride == i64::from(narrow_stride) && i32::try_from(self.axis_len).is_ok();
        with_integer!(self.dtype, I => with_simd!(|_| {
            let narrow = |position: i64| i64::from(position as i32) * i64::from(narrow_stride);
            let wide = |position: i64| position.wrapping_mul(stride);
            let (first, step) = (rows.start, self.walk.fastest().strides[0]);
            let mut private = Scratch::<{ 8 * BLOCK }>::new();
            let (copy, mut outside) = (private.ptr(), 0);
            for run in self.walk.runs(rows) {
                let (from, out) = (self.start.offset(run.offsets[0]), out.nth::<isize>(run.first - first));
                let is_vector_work = step == size_of::<I>() as isize && run.len >= SHORT_RUN;
                // SAFETY: a run of the caller's rows, and a block fits the scratch.
                unsafe {
                    if !is_vector_work {
                        let position = |nth| from.step(nth, step).read_once::<I>(0);
                        outside |= self.convert(position, run.len, out, adds, wide);
                        continue;
                    }
                    // Volatile loads do not vectorise, so the positions are copied instead.
                    for start in (0..run.len).step_by(BLOCK) {
                        let (len, out) = (BLOCK.min(run.len - start), out.nth::<isize>(start));
                        copy.copy_from(from.nth::<I>(start), len * size_of::<I>());
                        from.nth::<I>(start + 2 * BLOCK).prefetch_lines(len * size_of::<I>());
                        freeze(copy.raw());
                        let position = |nth| copy.get::<I>(nth);
                        // Constant arguments let each case vectorise.
                        outside |= match (is_narrow, adds) {
                            (true, false) => self.convert(position, len, out, false, narrow),
                            (true, true) => self.convert(position, len, out, true, narrow),
                            _ => self.convert(position, len, out, adds, wide),
                        };
                    }
                }
            }
            outside >= 0
        }))
    }

    /// Writes or adds the offsets of `len` positions. Returns a negative number if any was outside
    /// the axis.
    ///
    /// # Safety
    /// `out` must have `len` of `i64`, which are initialised if `adds`.
    #[inline(always)]
    unsafe fn convert<I: Element>(
        &self,
        position_of: impl Fn(usize) -> I,
        len: usize,
        out: Ptr,
        adds: bool,
        to_offset: impl Fn(i64) -> i64,
    ) -> i64 {
        let (axis_len, mut outside) = (self.axis_len as i64, 0);
        for nth in 0..len {
            let position = from_start(position_of(nth), axis_len);
            outside |= outside_bit(position, axis_len);
            // SAFETY: the offset of one of the rows.
            unsafe {
                let before = if adds { out.read::<i64>(nth) } else { 0 };
                out.set(nth, before.wrapping_add(to_offset(position)));
            }
        }
        outside
    }

    /// As [`offsets`](Self::offsets), for a mode that moves positions into the axis.
    ///
    /// # Safety
    /// As for [`offsets`](Self::offsets).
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
                let value = unsafe { self.start.offset(run.offsets[0]).step(nth, step).read_once::<I>(0) };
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

/// # Safety
/// `from` must have `count` elements of `I`, `step` bytes apart.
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
