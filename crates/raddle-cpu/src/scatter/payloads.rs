//! What a partitioned scatter stores for each row: the value itself if it is short, and otherwise
//! the row's number among the values.

use std::ops::Range;

use super::kernel::ScatterKernel;
use super::partitioned::{KeyedBlock, Payload, Round, Task, is_dense};
use crate::element::dispatch::with_word;
use crate::partition::PREFETCH_INTERVAL;
use crate::runtime::{HeapScratch, LINE, Ptr, Scratch};
use crate::selection::{BlockedLoop, FusedLoop, IndexedAxis, SelectionStrides, ShortRows};
use crate::tuning::selection::{LOCATED_ROWS, cached_bytes};

/// Stores each value with an `int32` index, so that the fused loop can write a bucket's rows.
pub struct Values<'a> {
    kernel: &'a dyn ScatterKernel,
    rows: ShortRows,
    target: Ptr,
    offsets: Range<isize>,
    /// An index counts steps of `1 << shift` bytes from the least offset.
    shift: u32,
}

impl<'a> Values<'a> {
    /// Returns `None` unless a value is one machine word, and every row has an `int32` index.
    ///
    /// # Safety
    /// `kernel`, `rows` and `strides` must all be for one scatter.
    pub unsafe fn new(
        kernel: &'a dyn ScatterKernel,
        rows: ShortRows,
        strides: &SelectionStrides,
    ) -> Option<Self> {
        let (offsets, shift) = (strides.offset_range.clone(), strides.offset_shift);
        (matches!(rows.row_stride, 0 | 1 | 2 | 4 | 8 | 16)
            && offsets.len() >> shift < i32::MAX as usize)
            .then_some(Self { kernel, rows, target: strides.indexed, offsets, shift })
    }

    /// # Safety
    /// As for [`Payload::store`], and each row of the values must have the size of `T`.
    unsafe fn store_as<T: Copy>(&self, block: KeyedBlock<'_>) {
        let (offsets, least, shift) = (block.offsets, self.offsets.start, self.shift);
        let source = self.rows.sequential.nth::<T>(block.first_row);
        let prefetch = move |row: usize| {
            source.nth::<T>(row).prefetch_lines(PREFETCH_INTERVAL * size_of::<T>())
        };
        // SAFETY: `partition` passes only rows of the block, and the fields have the declared sizes.
        unsafe {
            block.partition(prefetch, move |row| {
                (((offsets.read::<isize>(row) - least) >> shift) as u32, source.read::<T>(row))
            });
        }
    }

    /// # Safety
    /// As for [`Round::bucket_in`].
    #[inline]
    unsafe fn rows_in(&self, round: &Round<'_>, block: usize, bucket: usize) -> (Ptr, ShortRows) {
        // SAFETY: the caller guarantees the block and the bucket.
        let ([indices, values], count) = unsafe { round.bucket_in(block, bucket) };
        let sequential = if self.rows.row_stride == 0 { self.rows.sequential } else { values };
        (indices, ShortRows { count, sequential, ..self.rows })
    }

    /// Writes a hot row through a private copy, because other threads write the same cache line.
    ///
    /// # Safety
    /// As for [`Payload::write`], and `row` must be the only row of the bucket.
    unsafe fn write_hot_row(&self, round: &Round<'_>, bucket: usize, row: Ptr) {
        let mut scratch = Scratch::<16>::new();
        let private = scratch.ptr();
        // SAFETY: a short row fits the scratch, and the caller guarantees the row and the blocks.
        unsafe {
            private.copy_from(row, self.rows.bytes);
            for block in 0..round.blocks() {
                self.kernel.run_on_one_row(private, &self.rows_in(round, block, bucket).1);
            }
            row.copy_from(private, self.rows.bytes);
        }
    }
}

impl Payload for Values<'_> {
    fn field_bytes(&self) -> [usize; 2] {
        [size_of::<u32>(), self.rows.row_stride]
    }

    fn allows_hot_rows(&self) -> bool {
        true
    }

    fn most_parts(&self) -> usize {
        1
    }

    unsafe fn store(&self, block: KeyedBlock<'_>) {
        // SAFETY: the caller guarantees the block, and `T` has the size of a row of the values.
        unsafe {
            match self.rows.row_stride {
                // A broadcast value needs no copying.
                0 => self.store_as::<()>(block),
                size => with_word!(size, T => self.store_as::<T>(block)),
            }
        }
    }

    unsafe fn write(&self, round: &Round<'_>, &Task { bucket, .. }: &Task) {
        if let Some(offset) = round.buckets.hot_row(bucket) {
            // SAFETY: the caller guarantees the round, and the offset is that of a checked row.
            return unsafe { self.write_hot_row(round, bucket, self.target.offset(offset)) };
        }
        let span = self.offsets.len();
        let mut reach = span;
        if is_dense(round.rows(), span, 0) && span / round.buckets.striped() <= cached_bytes() {
            for stripe in round.buckets.stripes_of(bucket, self.offsets.end) {
                self.target.offset(stripe.start).prefetch_lines(stripe.len());
            }
            reach = 0;
        }
        let loop_of = |block: usize| {
            // SAFETY: the caller guarantees every block of the round.
            let (indices, rows) = unsafe { self.rows_in(round, block, bucket) };
            let axis =
                IndexedAxis { len: (span >> self.shift) + 1, stride: 1 << self.shift, indices };
            let indexed = self.target.offset(self.offsets.start);
            FusedLoop { indexed, axes: [axis], index_size: 4, rows, reach }
        };
        for block in 0..round.blocks() {
            loop_of((block + 2).min(round.blocks() - 1)).prefetch_start();
            // SAFETY: `new` guarantees the kernel, and each index is that of a checked row.
            unsafe { self.kernel.run_fused(&loop_of(block)) };
        }
    }
}

/// Stores each row's offset and number, so that the blocked loop can write a bucket's rows.
pub struct RowNumbers<'a>(pub &'a BlockedLoop<'a>);

impl Payload for RowNumbers<'_> {
    fn field_bytes(&self) -> [usize; 2] {
        [size_of::<isize>(), size_of::<usize>()]
    }

    fn allows_hot_rows(&self) -> bool {
        self.0.strides().least_stride >= LINE
    }

    fn most_parts(&self) -> usize {
        self.0.strides().most_column_parts()
    }

    unsafe fn store(&self, block: KeyedBlock<'_>) {
        let (offsets, first) = (block.offsets, block.first_row);
        // SAFETY: `partition` passes only rows of the block, and the fields have the declared sizes.
        unsafe { block.partition(|_| {}, move |row| (offsets.read::<isize>(row), first + row)) };
    }

    unsafe fn write(&self, round: &Round<'_>, &Task { bucket, part, parts }: &Task) {
        let columns = self.0.strides().column_part(part, parts);
        // SAFETY: both lists come from the round's blocks, which hold checked offsets and numbers.
        let write = |[offsets, numbers]: [Ptr; 2], count| unsafe {
            self.0.run_reordered(offsets, numbers, count, columns.clone());
        };
        // The loop prefetches only within one call, so short lists of rows are joined first.
        let mut scratch = HeapScratch::<{ 16 * LOCATED_ROWS }>::new();
        let (joined, mut len) = ([scratch.ptr(), scratch.ptr().nth::<isize>(LOCATED_ROWS)], 0);
        for block in 0..round.blocks() {
            // SAFETY: the caller guarantees every block of the round.
            let (fields, count) = unsafe { round.bucket_in(block, bucket) };
            if len + count > LOCATED_ROWS {
                write(joined, std::mem::take(&mut len));
            }
            if count > LOCATED_ROWS {
                write(fields, count);
                continue;
            }
            for nth in 0..2 {
                // SAFETY: the field has `count` words, and the scratch has room for as many more.
                unsafe { joined[nth].nth::<usize>(len).copy_from(fields[nth], 8 * count) };
            }
            len += count;
        }
        write(joined, len);
    }
}
