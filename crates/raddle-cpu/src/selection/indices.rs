//! Turns index arrays of any integer dtype and layout into byte offsets.

use std::ops::Range;

use raddle_core::{DType, Element, IndexMode, IndexPlan, Kind, View, with_element};
use smallvec::SmallVec;

use super::bounds::{normalize, out_of_bounds_sign, with_index_type};
use super::row_block::RowLocator;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, Scratch, freeze};
use crate::walk::Walk;

/// The vectorized loop copies this many indices to private memory at a time.
const BLOCK: usize = 128;
/// Fewer contiguous indices than this are converted without SIMD.
const SHORT_RUN: usize = 16;

/// Locates the rows that a plan selects, by summing the offsets from each of the plan's index
/// arrays.
pub struct IndexLocator {
    readers: SmallVec<[IndexReader; 2]>,
    mode: IndexMode,
    count: usize,
}

impl IndexLocator {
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

impl RowLocator for IndexLocator {
    fn count(&self) -> usize {
        self.count
    }

    unsafe fn locate(&self, rows: Range<usize>, out: Ptr) -> bool {
        let readers = || self.readers.iter().enumerate();
        // SAFETY: the caller guarantees the rows and the room. Only readers after the first add to
        // `out`, which the first reader has initialized by then.
        let checked =
            || readers().all(|(nth, reader)| unsafe { reader.checked(rows.clone(), out, nth > 0) });
        // SAFETY: the conditions are those of `checked` above.
        let adjusted = || unsafe {
            readers().all(|(nth, reader)| reader.adjusted(self.mode, rows.clone(), out, nth > 0))
        };
        match self.mode {
            IndexMode::Raise => checked(),
            // Wrapping needs a division, so try the faster loop first: most indices are in bounds.
            IndexMode::Wrap => checked() || adjusted(),
            IndexMode::Clip => adjusted(),
        }
    }
}

/// Reads one index array in C order, and converts its indices to byte offsets along one axis.
pub struct IndexReader {
    start: Ptr,
    dtype: DType,
    walk: Walk<1>,
    axis_len: usize,
    axis_stride: isize,
}

impl IndexReader {
    /// Makes a reader of `indices`, broadcast to `shape`, for an axis of this length and stride.
    #[inline]
    pub fn new(indices: &View, shape: &[usize], axis_len: usize, axis_stride: isize) -> Self {
        let walk = Walk::over(shape, 0..shape.len(), [indices.layout()]);
        Self { start: Ptr::first(indices), dtype: indices.dtype(), walk, axis_len, axis_stride }
    }

    /// Writes the `isize` byte offsets of `rows` to `out`. Returns false if an index is out of
    /// bounds.
    ///
    /// # Safety
    /// `rows` must end within the reader's shape, and `out` must have room for an `isize` per row.
    #[inline]
    pub unsafe fn write_offsets(&self, rows: Range<usize>, out: Ptr) -> bool {
        // SAFETY: the caller guarantees the rows and the room, and nothing is read from `out`.
        unsafe { self.checked(rows, out, false) }
    }

    /// Writes the offsets of `rows` to `out`, or adds them to `out` if `adds`. Returns false if an
    /// index is out of bounds.
    ///
    /// # Safety
    /// As for [`write_offsets`](Self::write_offsets). If `adds`, `out` must be initialized.
    unsafe fn checked(&self, rows: Range<usize>, out: Ptr, adds: bool) -> bool {
        let fastest = self.walk.fastest();
        let vectorizes = fastest.strides[0] == self.dtype.size() as isize
            && fastest.len.min(rows.len()) >= SHORT_RUN;
        // SAFETY: the caller guarantees the rows and the room, and `I` is the indices' type. The
        // vectorized loop runs only on contiguous runs.
        with_index_type!(self.dtype, I => unsafe {
            if vectorizes {
                with_simd!(
                    |_| self.checked_in_blocks::<I>(rows, out, adds),
                    scalar: self.checked_one_by_one::<I>(rows, out, adds)
                )
            } else {
                self.checked_one_by_one::<I>(rows, out, adds)
            }
        })
    }

    /// # Safety
    /// As for [`checked`](Self::checked), and `I` must be the type of the indices.
    #[inline(never)]
    unsafe fn checked_one_by_one<I: Element>(
        &self,
        rows: Range<usize>,
        out: Ptr,
        adds: bool,
    ) -> bool {
        let (first, step) = (rows.start, self.walk.fastest().strides[0]);
        let (stride, mut signs) = (self.axis_stride as i64, 0);
        for run in self.walk.runs(rows) {
            let (from, out) =
                (self.start.offset(run.offsets[0]), out.nth::<i64>(run.first - first));
            // SAFETY: the run has `run.len` indices, and `out` has room for their offsets.
            signs |= unsafe {
                let index_of = |nth| from.step(nth, step).read_once::<I>(0);
                self.convert(index_of, run.len, out, adds, |index| index.wrapping_mul(stride))
            };
        }
        signs >= 0
    }

    /// Volatile loads do not vectorize, so this loop instead copies each block of indices to
    /// private memory, where no other thread can change an index between its check and its use.
    ///
    /// # Safety
    /// As for [`checked`](Self::checked), and the walk's runs must be contiguous elements of `I`.
    #[inline(always)]
    unsafe fn checked_in_blocks<I: Element>(
        &self,
        rows: Range<usize>,
        out: Ptr,
        adds: bool,
    ) -> bool {
        let (stride, narrow_stride) = (self.axis_stride as i64, self.axis_stride as i32);
        // AVX2 multiplies 32-bit numbers with one instruction, and 64-bit numbers with seven.
        let is_narrow = stride == i64::from(narrow_stride) && i32::try_from(self.axis_len).is_ok();
        let narrow = |index: i64| i64::from(index as i32) * i64::from(narrow_stride);
        let wide = |index: i64| index.wrapping_mul(stride);
        let mut scratch = Scratch::<{ 8 * BLOCK }>::new();
        let (private, first, mut signs) = (scratch.ptr(), rows.start, 0);
        for run in self.walk.runs(rows) {
            let (from, out) =
                (self.start.offset(run.offsets[0]), out.nth::<i64>(run.first - first));
            for start in (0..run.len).step_by(BLOCK) {
                let (len, out) = (BLOCK.min(run.len - start), out.nth::<i64>(start));
                // SAFETY: the block lies within the run, and the scratch has room for a block.
                unsafe { private.copy_from(from.nth::<I>(start), len * size_of::<I>()) };
                from.nth::<I>(start + 2 * BLOCK).prefetch_lines(len * size_of::<I>());
                freeze(private.raw());
                // SAFETY: the scratch now holds `len` indices, and `out` has room for their
                // offsets.
                signs |= unsafe {
                    let index_of = |nth| private.get::<I>(nth);
                    // Passing `adds` as a constant lets each case vectorize.
                    match (is_narrow, adds) {
                        (true, false) => self.convert(index_of, len, out, false, narrow),
                        (true, true) => self.convert(index_of, len, out, true, narrow),
                        _ => self.convert(index_of, len, out, adds, wide),
                    }
                };
            }
        }
        signs >= 0
    }

    /// Writes or adds the offsets of `len` indices. Returns a negative number if an index is out of
    /// bounds.
    ///
    /// # Safety
    /// `out` must have room for `len` of `i64`, which must be initialized if `adds`.
    #[inline(always)]
    unsafe fn convert<I: Element>(
        &self,
        index_of: impl Fn(usize) -> I,
        len: usize,
        out: Ptr,
        adds: bool,
        to_offset: impl Fn(i64) -> i64,
    ) -> i64 {
        let (axis_len, mut signs) = (self.axis_len as i64, 0);
        for nth in 0..len {
            let index = normalize(index_of(nth), axis_len);
            signs |= out_of_bounds_sign(index, axis_len);
            // SAFETY: `nth` is less than `len`, and `out` is read only if `adds`.
            unsafe {
                let before = if adds { out.read::<i64>(nth) } else { 0 };
                out.set(nth, before.wrapping_add(to_offset(index)));
            }
        }
        signs
    }

    /// Works like [`checked`](Self::checked), but wraps or clips each index into the axis, as
    /// `mode` says. Returns false only if the axis is empty.
    ///
    /// # Safety
    /// As for [`checked`](Self::checked).
    unsafe fn adjusted(&self, mode: IndexMode, rows: Range<usize>, out: Ptr, adds: bool) -> bool {
        let (first, step, len) = (rows.start, self.walk.fastest().strides[0], self.axis_len as i64);
        if len == 0 {
            return false;
        }
        with_index_type!(self.dtype, I => for run in self.walk.runs(rows) {
            let from = self.start.offset(run.offsets[0]);
            for nth in 0..run.len {
                // SAFETY: the run has `run.len` indices of type `I`.
                let given = unsafe { from.step(nth, step).read_once::<I>(0) };
                let index = match (mode, I::DTYPE.kind()) {
                    (IndexMode::Wrap, Kind::Signed) => given.cast::<i64>().rem_euclid(len),
                    (IndexMode::Wrap, _) => (given.cast::<u64>() % len as u64) as i64,
                    (_, Kind::Signed) => given.cast::<i64>().clamp(0, len - 1),
                    _ => given.cast::<u64>().min(len as u64 - 1) as i64,
                };
                let out = out.nth::<i64>(run.first - first + nth);
                // SAFETY: `out` has room for this row's offset, and is read only if `adds`.
                unsafe {
                    let before = if adds { out.read::<i64>(0) } else { 0 };
                    out.set(0, before + index * self.axis_stride as i64);
                }
            }
        });
        true
    }
}
