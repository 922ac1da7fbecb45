//! The kernels that copy located rows unchanged, out of the indexed array or into it.

use raddle_core::View;

use super::row_block::{RowBlock, RowKernel, RowLoop};
use crate::copy::Grid;
use crate::copy::fixed_length::{Move, with_move};
use crate::runtime::stream::{self, Stream};
use crate::runtime::{LINE, Ptr};
use crate::walk::Axis;

/// Copies rows from the indexed array to the sequential array.
pub struct GatherCopy {
    element_size: usize,
    /// Whether to use streaming stores, because the output is too large to stay in the cache.
    streams: bool,
}

impl GatherCopy {
    /// Makes the kernel for a gather that fills `out`.
    #[inline]
    pub fn new(out: &View) -> Self {
        let element_size = out.dtype().size();
        Self { element_size, streams: stream::is_worthwhile(out.size() * element_size) }
    }
}

impl RowKernel for GatherCopy {
    unsafe fn run(&self, block: &RowBlock) {
        let bytes = block.run_len * self.element_size;
        let is_contiguous = block.runs.len == 1 && block.row_stride == bytes as isize;
        if self.streams && is_contiguous && (block.sequential.address() | bytes).is_multiple_of(16)
        {
            // SAFETY: the caller guarantees the rows, and each output run is aligned to 16 bytes.
            unsafe { block.apply::<_, false>(StreamingCopy(&Stream::new(), bytes)) };
        } else {
            // SAFETY: the caller guarantees the rows, and the mover copies exactly one run.
            with_move!(bytes, |mover| unsafe { block.apply::<_, false>(mover) });
        }
    }
}

/// Copies `rows` rows of `width` elements into `to`, on this thread. Row `n` starts `offsets[n]`
/// bytes from the start of `from`.
///
/// # Safety
/// `offsets` must hold an `isize` for each row, and each of those rows must be valid for reading.
/// `to` must be valid for writing that many rows, each of which is contiguous.
#[inline]
pub unsafe fn gather_rows(
    element_size: usize,
    to: Grid,
    from: Grid,
    offsets: Ptr,
    rows: usize,
    width: usize,
) {
    let mut block = contiguous_rows(from.start, offsets, to, rows, width);
    if from.column != element_size as isize {
        (block.runs, block.run_len) = (Axis { len: width, strides: [from.column, to.column] }, 1);
    }
    // SAFETY: the block describes the rows that the caller guarantees.
    unsafe { GatherCopy { element_size, streams: false }.run(&block) };
}

/// Copies rows from the sequential array to the indexed array.
pub struct ScatterCopy {
    element_size: usize,
    /// Whether to use streaming stores. When a scatter overwrites very many whole cache lines,
    /// streaming avoids reading each line first.
    streams: bool,
}

impl ScatterCopy {
    /// Makes the kernel for a scatter that writes `elements` elements of `target`.
    pub fn new(target: &View, elements: usize) -> Self {
        let element_size = target.dtype().size();
        let Some((last, others)) = target.strides().split_last() else {
            return Self { element_size, streams: false };
        };
        let starts = others.iter().fold(target.address(), |bits, &stride| bits | stride as usize);
        let has_aligned_rows = starts.is_multiple_of(LINE) && *last == element_size as isize;
        let streams = has_aligned_rows && stream::is_worthwhile(elements * element_size);
        Self { element_size, streams }
    }

    /// Copies `rows` rows of `width` elements out of `from`, on this thread. Row `n` goes to
    /// `offsets[n]` bytes from `to`.
    ///
    /// # Safety
    /// `offsets` must hold an `isize` for each row, and each of those rows must lie in the target.
    /// `from` must be valid for reading that many rows. Each row must be contiguous on both sides.
    #[inline]
    pub unsafe fn scatter_rows(
        &self,
        to: Ptr,
        offsets: Ptr,
        from: Grid,
        rows: usize,
        width: usize,
    ) {
        // SAFETY: the block describes the rows that the caller guarantees.
        unsafe { self.run(&contiguous_rows(to, offsets, from, rows, width)) };
    }
}

impl RowKernel for ScatterCopy {
    unsafe fn run(&self, block: &RowBlock) {
        let bytes = block.run_len * self.element_size;
        if self.streams && (block.indexed.address() | bytes).is_multiple_of(LINE) {
            // SAFETY: the caller guarantees the rows. Each run spans the target's last axis, and
            // `new` found that all other strides are multiples of a cache line, so runs are
            // aligned.
            unsafe { block.apply::<_, true>(StreamingCopy(&Stream::new(), bytes)) };
        } else {
            // SAFETY: the caller guarantees the rows, and the mover copies exactly one run.
            with_move!(bytes, |mover| unsafe { block.apply::<_, true>(mover) });
        }
    }
}

#[inline(always)]
fn contiguous_rows(
    indexed: Ptr,
    offsets: Ptr,
    sequential: Grid,
    rows: usize,
    width: usize,
) -> RowBlock {
    RowBlock {
        indexed,
        offsets,
        rows,
        sequential: sequential.start,
        row_stride: sequential.row,
        row_numbers: None,
        runs: Axis::UNIT,
        run_len: width,
        prefetches: true,
    }
}

/// Copies runs of a given number of bytes with stores that bypass the cache.
#[derive(Clone, Copy)]
struct StreamingCopy<'a>(&'a Stream, usize);

impl Move for StreamingCopy<'_> {
    const READS_TARGET: bool = false;

    #[inline(always)]
    fn bytes(self) -> usize {
        self.1
    }

    #[inline(always)]
    unsafe fn apply(self, to: Ptr, from: Ptr) {
        // SAFETY: the caller guarantees the run, and the kernels use this mover only for aligned
        // runs.
        unsafe { self.0.copy_aligned(to, from, self.1) }
    }
}
