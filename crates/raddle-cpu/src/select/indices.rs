//! Selection by integer arrays.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use raddle_core::{DType, Element, Error, IndexMode, IndexPlan, Input, Kind, MapOp, Result, View};
use raddle_core::{error, with_element};
use smallvec::SmallVec;

use super::combine::Combine;
use super::direct::Direct;
use super::partition::Partition;
use super::pass::{Read, RowKernel, Write};
use super::transfer::{FAR_BYTES, Locator, Motion, Picked, Transfer};
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool, stream};
use crate::walk::Walk;
use crate::{Cpu, elementwise::copy};

macro_rules! with_integer {
    ($dtype:expr, $alias:ident => $body:expr) => {
        with_element!($dtype, [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64],
            $alias => $body, else panic!("{} cannot index", $dtype))
    };
}

pub fn check_indices(plan: &IndexPlan<'_>) -> Result<()> {
    for (nth, index) in plan.indices().iter().enumerate() {
        let positions = index.positions;
        let reader = IndexReader::new(positions, positions.shape(), plan.axis_len(nth), 0);
        if let Some(value) = reader.first_outside(plan.mode()) {
            return Err(plan.out_of_bounds(nth, value));
        }
    }
    Ok(())
}

pub fn gather(plan: &IndexPlan<'_>, out: &View) -> Result<()> {
    assert!(out.is_c_contiguous() && out.dtype() == plan.base().dtype() && out.size() > 0);
    let size = out.dtype().size();
    let kernel = Read { size, streams: stream::is_worthwhile(out.size() * size) };
    let found = if let Some(direct) = Direct::new(plan, out, true) {
        let failed = AtomicBool::new(false);
        pool::for_ranges(direct.count, direct.cost(), |range| {
            // SAFETY: the dtypes are equal.
            if !unsafe { kernel.run_direct(&direct.part(range)) } {
                failed.store(true, Relaxed);
            }
        });
        !failed.into_inner()
    } else {
        // SAFETY: the locator and the transfer come from one plan, and the dtypes are equal.
        unsafe {
            Transfer::new(&picked(plan), out).run(&Indices::new(plan), &kernel, Motion::Read)?
        }
    };
    if found { Ok(()) } else { Err(first_bad_index(plan)) }
}

pub fn scatter(plan: &IndexPlan<'_>, values: &View, combine: Option<MapOp>) -> Result<()> {
    let target = plan.base();
    assert!((combine.is_some() || values.dtype() == target.dtype()) && !plan.shape().contains(&0));
    let (kernel, motion): (&dyn RowKernel, _) = match combine {
        Some(op) => {
            (&Combine { op, target: target.dtype(), values: values.dtype() }, Motion::Combine)
        }
        None => (&Write::new(target, plan.shape().iter().product()), Motion::Write),
    };
    // One thread alone keeps the order, and is as fast as several until the target is very large.
    let is_alone = |direct: &Direct| {
        direct.reach() <= FAR_BYTES
            || crate::num_threads() == 1
            || direct.count * direct.cost() < pool::PARALLEL_BYTES
    };
    let direct = Direct::new(plan, values, combine.is_none());
    let found = if let Some(partition) =
        direct.as_ref().and_then(|direct| Partition::new(direct, combine.is_some()))
    {
        // SAFETY: the kernel is for these dtypes.
        unsafe { partition.run(kernel) }
    } else if let Some(direct) = direct.filter(is_alone) {
        // A small target is cheaper to save and restore than its indices are to read twice.
        let is_small = 16 * target.size() * target.dtype().size() <= direct.traffic();
        let saved =
            is_small.then(|| View::allocate(&Cpu, target.shape(), target.dtype())).transpose()?;
        match &saved {
            Some(saved) => copy(Input::View(target), saved),
            None if direct.is_inside() => {}
            None => return Err(first_bad_index(plan)),
        }
        // SAFETY: the kernel is for these dtypes.
        let found = unsafe { kernel.run_direct(&direct) };
        if let Some(saved) = saved.filter(|_| !found) {
            copy(Input::View(&saved), target);
        }
        found
    } else {
        check_indices(plan)?;
        let picked = picked(plan);
        let rearranged = picked.rearrange(values)?;
        let transfer = Transfer::new(&picked, rearranged.as_ref().unwrap_or(values));
        // SAFETY: the locator and the transfer come from one plan, and the kernel is for its dtypes.
        unsafe { transfer.run(&Indices::new(plan), kernel, motion)? }
    };
    if found { Ok(()) } else { Err(first_bad_index(plan)) }
}

#[inline]
fn picked<'a>(plan: &'a IndexPlan<'_>) -> Picked<'a> {
    let axes = plan.outer()..plan.outer() + plan.indices().len();
    Picked { indexed: plan.base(), axes, shape: plan.shape() }
}

/// The fast loops only notice that some index is bad. This finds which.
#[cold]
fn first_bad_index(plan: &IndexPlan<'_>) -> Error {
    check_indices(plan).err().unwrap_or_else(|| {
        error!(Index, "an index was out of bounds, and another thread has changed it since")
    })
}

struct Indices {
    readers: SmallVec<[IndexReader; 2]>,
    mode: IndexMode,
    count: usize,
}

impl Indices {
    #[inline]
    fn new(plan: &IndexPlan<'_>) -> Self {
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

    /// The first position that `mode` cannot bring inside the axis.
    pub fn first_outside(&self, mode: IndexMode) -> Option<i128> {
        if mode != IndexMode::Raise && self.axis_len > 0 {
            return None;
        }
        let first_bad = AtomicUsize::new(usize::MAX);
        pool::for_ranges(self.walk.size(), self.dtype.size(), |rows| {
            if with_integer!(self.dtype, I => self.any_outside::<I>(rows.clone())) {
                first_bad.fetch_min(rows.start, Relaxed);
            }
        });
        let len = self.axis_len as i128;
        (first_bad.into_inner()..self.walk.size()).find_map(|nth| {
            let at = self.start.offset(self.walk.offsets(nth)[0]);
            // SAFETY: an element of the walk.
            let value = with_integer!(self.dtype, I => i128::from(unsafe { at.get::<I>(0) }));
            (!(-len..len).contains(&value)).then_some(value)
        })
    }

    fn any_outside<I: Element>(&self, rows: Range<usize>) -> bool {
        let (step, len) = (self.walk.fastest().strides[0], self.axis_len as i64);
        with_simd!(|_| {
            let mut outside = 0;
            for run in self.walk.runs(rows) {
                let from = self.start.offset(run.offsets[0]);
                for nth in 0..run.len {
                    let at = if step == size_of::<I>() as isize {
                        from.nth::<I>(nth)
                    } else {
                        from.step(nth, step)
                    };
                    // SAFETY: an element of the walk.
                    outside |= outside_bit(from_start(unsafe { at.get::<I>(0) }, len), len);
                }
            }
            outside < 0
        })
    }
}

/// A position counted from the start. An unsigned one past `i64::MAX` comes out negative.
#[inline(always)]
pub fn from_start<I: Element>(position: I, axis_len: i64) -> i64 {
    let position = position.cast::<i64>();
    if I::DTYPE.kind() == Kind::Signed && position < 0 { position + axis_len } else { position }
}

/// Negative if the position is outside the axis.
#[inline(always)]
pub fn outside_bit(position: i64, axis_len: i64) -> i64 {
    position | (axis_len - 1).wrapping_sub(position)
}
