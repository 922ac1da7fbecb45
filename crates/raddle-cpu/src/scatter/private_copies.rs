//! A combining scatter in which order does not matter. Each task combines a range of the rows into
//! a private copy of the target that starts at the identity, and the copies are then merged.
//!
//! The target is untouched until every index has been used, so the indices need no separate check.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use raddle_core::{Combine, DType, IndexPlan, Item, Kind, Layout, MapOp, Result, Scalar, View};

use super::combine::CombineKernel;
use super::kernel::ScatterKernel;
use crate::Cpu;
use crate::element::dispatch::with_word;
use crate::runtime::{HeapScratch, LINE, Ptr, pool};
use crate::selection::{BlockedLoop, FusedLoop, IndexLocator, RowBlock, RowKernel};
use crate::selection::{SelectedAxes, SelectionStrides};
use crate::tuning::pool::TASK_BYTES;
use crate::walk::{Axis, Walk};

/// The number of elements that are merged at a time.
const CHUNK: usize = 1024;

/// Returns whether private copies may run a scatter: its caller allows any order, or its result
/// cannot depend on how the values are grouped.
pub fn are_allowed(Combine { op, is_ordered }: Combine, target: DType, values: DType) -> bool {
    let is_extreme = matches!(op, MapOp::Maximum | MapOp::Minimum);
    match (target.kind(), values.kind()) {
        // A private product can overflow, and would then turn a zero in the target into a NaN.
        (Kind::Float, Kind::Float) => is_extreme || !is_ordered && op != MapOp::Multiply,
        // Complex numbers have no identity that leaves an infinity or a NaN unchanged, except for
        // sums.
        (Kind::Complex, Kind::Complex) => !is_ordered && matches!(op, MapOp::Add | MapOp::Subtract),
        _ => target == values,
    }
}

/// Returns the identity of `op`.
fn identity(op: MapOp, dtype: DType) -> Result<Item> {
    let range = dtype.integer_range().or((dtype == DType::Bool).then_some(0..=1));
    let value = match (op, range) {
        (MapOp::Multiply, _) => Scalar::Int(1),
        (MapOp::Maximum, Some(range)) => Scalar::Int(*range.start()),
        (MapOp::Minimum, Some(range)) => Scalar::Int(*range.end()),
        (_, Some(_)) => Scalar::Int(0),
        (MapOp::Maximum, None) => Scalar::Float(f64::NEG_INFINITY),
        (MapOp::Minimum, None) => Scalar::Float(f64::INFINITY),
        _ if dtype.kind() == Kind::Complex => {
            Scalar::Complex(raddle_core::Complex::new(-0.0, -0.0))
        }
        _ => Scalar::Float(-0.0),
    };
    value.to_item(dtype)
}

/// Copies of a target, each contiguous in the target's memory order and of the values' dtype.
struct PrivateCopies {
    /// One row for each copy. The padding at a row's end keeps tasks out of each other's lines.
    storage: View,
    layout: Layout,
    identity: Item,
}

/// Runs the scatter on `count` copies. Returns false, having written nothing, if an index is out
/// of bounds.
///
/// # Safety
/// The plan's array must be writeable, and the rows of `values` evenly spaced.
pub unsafe fn run(plan: &IndexPlan<'_>, values: &View, op: MapOp, count: usize) -> Result<bool> {
    let (target, dtype) = (plan.base(), values.dtype());
    let mut axes: Vec<_> = (0..target.ndim()).rev().collect();
    axes.sort_by_key(|&axis| target.strides()[axis].unsigned_abs());
    let padded = ((target.size() * dtype.size()).next_multiple_of(LINE) + 3 * LINE) / dtype.size();
    let copies = PrivateCopies {
        storage: View::allocate(&Cpu, &[count, padded], dtype)?,
        layout: Layout::packed(target.shape(), dtype.size(), axes.into_iter()),
        identity: identity(op, dtype)?,
    };
    let (rows, in_bounds) = (plan.index_shape().iter().product::<usize>(), AtomicBool::new(true));
    let kernel = CombineKernel { op, target: dtype, values: dtype };
    let run_on_copy = |nth: usize| {
        let (copy, each) = (copies.view(nth)?, rows.div_ceil(count));
        let plan = &IndexPlan::new(&copy, plan.outer(), plan.indices(), plan.mode())?;
        let rows = rows.min(nth * each)..rows.min((nth + 1) * each);
        // SAFETY: only this task uses this copy, and the kernel is for the dtype of both arrays.
        let succeeded = unsafe {
            with_word!(dtype.size(), T => copies.fill::<T>(nth, target.size()));
            if let Some(fused) = FusedLoop::new(plan, values, Some(op)) {
                kernel.run_fused(&fused.slice(rows))
            } else {
                let mut strides = SelectionStrides::new(&SelectedAxes::of(plan), values);
                BlockedLoop::new(&mut strides, &IndexLocator::new(plan), &kernel).run_rows(rows)
            }
        };
        in_bounds.fetch_and(succeeded, Relaxed);
        Result::<()>::Ok(())
    };
    pool::try_ranges(count, TASK_BYTES.end, |mut range| range.try_for_each(run_on_copy))?;
    if !in_bounds.into_inner() {
        return Ok(false);
    }
    // Each copy of a subtraction holds a negated sum.
    let op = if op == MapOp::Subtract { MapOp::Add } else { op };
    // SAFETY: every copy is complete, and the caller guarantees the target.
    unsafe { copies.merge_into(target, op) };
    Ok(true)
}

impl PrivateCopies {
    fn start(&self, copy: usize) -> Ptr {
        Ptr::first(&self.storage).step(copy, self.storage.strides()[0])
    }

    fn view(&self, copy: usize) -> Result<View> {
        let mut layout = self.layout.clone();
        layout.advance(copy as isize, self.storage.strides()[0]);
        self.storage.with_layout(layout)
    }

    /// # Safety
    /// `T` must have the size of an element, and no other thread may use the copy.
    unsafe fn fill<T: Copy>(&self, copy: usize, len: usize) {
        let start = self.start(copy);
        // SAFETY: the identity is one element, and the copy has `len` elements.
        unsafe {
            let identity = Ptr::to(self.identity.bytes()).read::<T>(0);
            (0..len).for_each(|nth| start.set(nth, identity));
        }
    }

    /// Combines all copies into the first, in order, and the first into the target.
    ///
    /// # Safety
    /// `target` must be writeable, with the shape of a copy.
    unsafe fn merge_into(&self, target: &View, op: MapOp) {
        let (count, dtype) = (self.storage.shape()[0], self.storage.dtype());
        let walk = Walk::over(target.shape(), 0..target.ndim(), [&self.layout, target.layout()]);
        let (walk, size) = (walk.in_memory_order(), dtype.size());
        let between_copies = CombineKernel { op, target: dtype, values: dtype };
        let into_target = CombineKernel { op, target: target.dtype(), values: dtype };
        let is_contiguous = walk.fastest().strides[1] == target.dtype().size() as isize;
        pool::for_ranges(walk.size(), (count + 4) * size, |elements| {
            let mut scratch = HeapScratch::<{ 16 * CHUNK }>::new();
            let (offsets, numbers) = (scratch.ptr(), scratch.ptr().nth::<isize>(CHUNK));
            for first in elements.clone().step_by(CHUNK) {
                let chunk = first..elements.end.min(first + CHUNK);
                let at = |copy: usize| self.start(copy).add(first * size);
                for copy in 1..count {
                    // SAFETY: every copy has the chunk's elements, which only this task uses.
                    unsafe { combine_run(&between_copies, at(0), at(copy), chunk.len()) };
                }
                for run in walk.runs(chunk) {
                    let from = self.start(0).offset(run.offsets[0]);
                    let to = Ptr::first(target).offset(run.offsets[1]);
                    // An element that is still the identity may not have been selected, and
                    // another thread may be writing it.
                    // SAFETY: the run lies in both arrays, and the scratch has room for a chunk.
                    unsafe {
                        let rows = with_word!(size, T => self.changed::<T>(from, run.len, numbers));
                        if rows == run.len && is_contiguous {
                            combine_run(&into_target, to, from, run.len);
                            continue;
                        }
                        let stride = walk.fastest().strides[1];
                        (0..rows)
                            .for_each(|nth| offsets.set(nth, numbers.read::<isize>(nth) * stride));
                        into_target.run(&RowBlock {
                            rows,
                            row_stride: size as isize,
                            row_numbers: Some(numbers),
                            ..one_run(to, from, 1, offsets)
                        });
                    }
                }
            }
        });
    }

    /// Lists the elements that are not the identity in `numbers`, and returns how many there are.
    ///
    /// # Safety
    /// `from` must have `len` elements with the size of `T`, and `numbers` room for `len` of `usize`.
    unsafe fn changed<T: Copy + Eq>(&self, from: Ptr, len: usize, numbers: Ptr) -> usize {
        // SAFETY: the identity is one element, and `count` never exceeds `nth`.
        unsafe {
            let identity = Ptr::to(self.identity.bytes()).read::<T>(0);
            (0..len).fold(0, |count, nth| {
                numbers.set(count, nth);
                count + usize::from(from.read::<T>(nth) != identity)
            })
        }
    }
}

fn one_run(indexed: Ptr, sequential: Ptr, run_len: usize, offsets: Ptr) -> RowBlock {
    let (rows, row_stride, row_numbers, runs) = (1, 0, None, Axis::UNIT);
    RowBlock {
        indexed,
        offsets,
        rows,
        sequential,
        row_stride,
        row_numbers,
        runs,
        run_len,
        prefetches: false,
    }
}

/// # Safety
/// Both addresses must have `len` contiguous elements of the kernel's dtypes.
unsafe fn combine_run(kernel: &CombineKernel, to: Ptr, from: Ptr, len: usize) {
    // SAFETY: the block's only row is the run that the caller guarantees.
    unsafe { kernel.run(&one_run(to, from, len, Ptr::to(&[0_isize]))) }
}
