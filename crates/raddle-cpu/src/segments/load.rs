//! Loads batches of rows in the layout that the fold and term loops require. Rows with another
//! layout or dtype are copied to a buffer.

use std::ops::Range;

use raddle_core::{DType, PIECE_ROWS, Result, SegmentRows, Term, error};

use super::schedule::panels;
use crate::copy::{Grid, copy_grid};
use crate::fold::segment_loops::{NARROW, OVERSHOOT};
use crate::map::cast::Cast;
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::selection::{IndexReader, gather_rows};
use crate::tuning::folds::AHEAD_ROWS;
use crate::tuning::segments::{
    BATCH_ROWS, BUFFER_BYTES, BUFFERED_PANEL, COLUMN_PANEL, COLUMN_ROWS, GATHER_COST, PANEL,
};

/// The input rows of a segment operation: all rows of a matrix, or the rows that gather indices
/// select from it.
pub struct RowSource {
    grid: Grid,
    dtype: DType,
    accumulator: DType,
    count: usize,
    pub width: usize,
    indices: Option<IndexReader>,
    has_values: bool,
    has_term: bool,
    /// Whether each column is a panel of its own, and is contiguous.
    splits_columns: bool,
}

impl RowSource {
    pub fn new(source: &SegmentRows<'_>) -> Self {
        let SegmentRows { width, accumulator, .. } = *source;
        let mut rows = Self {
            grid: Grid::packed(Ptr::NULL, width, accumulator.size()),
            dtype: accumulator,
            accumulator,
            count: source.segments.rows(),
            width,
            indices: None,
            has_values: source.values.is_some(),
            has_term: source.term != Term::Value,
            splits_columns: false,
        };
        let Some(values) = source.values else {
            assert!(rows.has_term, "there is nothing to read");
            return rows;
        };
        assert!(values.ndim() == 2 && values.shape()[1] == width);
        let (len, row) = (values.shape()[0], values.strides()[0]);
        let column = if width == 1 { values.dtype().size() as isize } else { values.strides()[1] };
        (rows.grid, rows.dtype) = (Grid { start: Ptr::first(values), row, column }, values.dtype());
        rows.count = source.indices.map_or(len, |indices| indices.size());
        rows.indices =
            source.indices.map(|indices| IndexReader::new(indices, indices.shape(), len, row));
        // Integers give the same result in any order, so their columns need not be transposed.
        rows.splits_columns = accumulator.is_integer()
            && !rows.has_term
            && rows.indices.is_none()
            && row == rows.dtype.size() as isize
            && rows.count >= BATCH_ROWS
            && rows.count / COLUMN_ROWS >= source.segments.count();
        rows
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Estimates the cost of one row, as bytes of memory traffic.
    pub fn row_cost(&self) -> usize {
        ((self.width * self.dtype.size()) << u8::from(self.has_term))
            + if self.indices.is_some() { GATHER_COST } else { 0 }
    }

    fn has_contiguous_rows(&self) -> bool {
        self.splits_columns || self.grid.column == self.dtype.size() as isize
    }

    /// Whether the rows of a panel of `width` columns follow one another with no gaps.
    fn is_packed(&self, width: usize) -> bool {
        self.indices.is_none()
            && self.has_contiguous_rows()
            && self.grid.row == (width * self.dtype.size()) as isize
    }

    fn needs_buffer(&self, width: usize) -> bool {
        self.dtype != self.accumulator
            || !self.has_contiguous_rows()
            || width <= NARROW && !self.is_packed(width)
    }

    /// Splits the columns into the panels that suit their layout.
    pub fn panels(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + use<> {
        let is_by_columns = self.indices.is_none()
            && self.grid.row.unsigned_abs() < self.grid.column.unsigned_abs();
        let most_columns = if self.splits_columns {
            1
        } else if is_by_columns && self.count > PIECE_ROWS {
            COLUMN_PANEL
        } else if self.needs_buffer(self.width) || self.has_term {
            BUFFERED_PANEL
        } else {
            PANEL
        };
        panels(self.width, most_columns)
    }
}

/// One task's loader for one panel of a [`RowSource`].
pub struct RowLoader<'a> {
    rows: &'a RowSource,
    grid: Grid,
    width: usize,
    cast: Option<Cast>,
    /// The preferred number of rows in a batch.
    pub batch_rows: usize,
    /// The maximum number of rows in a batch.
    pub capacity: usize,
    offsets: Ptr,
    /// Holds gathered rows in the input's dtype, before a cast.
    raw: Ptr,
    /// Holds contiguous rows in the accumulator's dtype.
    buffer: Ptr,
    _scratch: ThreadScratch,
}

impl<'a> RowLoader<'a> {
    pub fn new(rows: &'a RowSource, columns: Range<usize>) -> Result<Self> {
        let width = columns.len();
        let row_bytes = width * rows.accumulator.size();
        let uses_buffer = rows.needs_buffer(width) || width <= NARROW;
        let batch_rows =
            if uses_buffer || rows.has_term { BUFFER_BYTES / row_bytes } else { BATCH_ROWS };
        let capacity = batch_rows.max(PIECE_ROWS).min(rows.count);
        let cast = Cast::if_needed(rows.dtype, rows.accumulator);
        let has_offsets = width > NARROW || rows.indices.is_some();
        let offset_bytes =
            if has_offsets { (8 * (capacity + AHEAD_ROWS)).next_multiple_of(64) } else { 0 };
        let buffer_bytes = if uses_buffer { capacity * row_bytes + 8 * OVERSHOOT } else { 0 };
        let raw_bytes = cast.map_or(0, |_| capacity * width * rows.dtype.size());
        let scratch = ThreadScratch::new(offset_bytes + buffer_bytes + raw_bytes)?;
        let offsets = scratch.ptr();
        Ok(Self {
            rows,
            grid: Grid { start: rows.grid.at(0, columns.start), ..rows.grid },
            width,
            cast,
            batch_rows,
            capacity,
            offsets,
            buffer: offsets.add(offset_bytes),
            raw: offsets.add(offset_bytes + buffer_bytes),
            _scratch: scratch,
        })
    }

    /// Loads the rows in `range`, and returns the `values` and `offsets` of a
    /// [`FoldBatch`](crate::fold::segment_loops::FoldBatch).
    pub fn load(&mut self, range: Range<usize>) -> Result<(Ptr, Ptr)> {
        self.try_load(range).ok_or_else(|| error!(Index, "an index is out of bounds"))
    }

    fn try_load(&mut self, range: Range<usize>) -> Option<(Ptr, Ptr)> {
        let (rows, count) = (self.rows, range.len());
        assert!(range.end <= rows.count && count <= self.capacity);
        if !rows.has_values {
            return Some((Ptr::NULL, Ptr::NULL));
        }
        if !rows.needs_buffer(self.width) {
            if self.width > NARROW {
                return self.locate(range, AHEAD_ROWS).then_some((self.grid.start, self.offsets));
            }
            if (rows.count - range.end) * self.width >= OVERSHOOT {
                return Some((self.grid.at(range.start, 0), Ptr::NULL));
            }
        }
        if count > 0 {
            self.copy_to_buffer(range)?;
        }
        let row_bytes = self.width * rows.accumulator.size();
        if self.width > NARROW {
            self.write_strided_offsets(0, count + AHEAD_ROWS, row_bytes as isize);
        } else {
            // The narrow loops read past the last row, so initialize that padding.
            // SAFETY: the buffer has room for `OVERSHOOT` values after the rows.
            unsafe { self.buffer.add(count * row_bytes).set(0, [0_u64; OVERSHOOT]) };
        }
        Some((self.buffer, self.offsets))
    }

    fn copy_to_buffer(&mut self, range: Range<usize>) -> Option<()> {
        let (rows, count, size) = (self.rows, range.len(), self.rows.dtype.size());
        let mut packed = Grid::packed(
            if self.cast.is_some() { self.raw } else { self.buffer },
            self.width,
            size,
        );
        let from = Grid { start: self.grid.at(range.start, 0), ..self.grid };
        if rows.indices.is_some() {
            self.locate(range, 0).then_some(())?;
            // SAFETY: `locate` has bounds-checked the rows' offsets, and the scratch has room for
            // `count` rows.
            unsafe { gather_rows(size, packed, self.grid, self.offsets, count, self.width) };
        } else if self.cast.is_some() && rows.is_packed(self.width) {
            packed = from;
        } else {
            // SAFETY: `try_load` asserted that the rows exist and that the scratch has room for
            // them.
            unsafe { copy_grid(size, packed, from, count, self.width) };
        }
        if let Some(cast) = self.cast {
            // SAFETY: the rows are contiguous at this point, and the buffer has room for `count`
            // rows.
            unsafe { cast.run(self.buffer, packed.start, count * self.width) };
        }
        Some(())
    }

    /// Writes the byte offset of each row in `range`, then `ahead` more offsets that are used only
    /// for prefetching. Returns false if an index is out of bounds.
    fn locate(&mut self, range: Range<usize>, ahead: usize) -> bool {
        let Some(indices) = &self.rows.indices else {
            self.write_strided_offsets(range.start, range.len() + ahead, self.grid.row);
            return true;
        };
        let known = range.start..self.rows.count.min(range.end + ahead);
        // SAFETY: `known` lies within the indices, and the scratch has room for `capacity +
        // AHEAD_ROWS` offsets.
        unsafe {
            (known.len()..range.len() + ahead).for_each(|nth| self.offsets.set(nth, 0_isize));
            indices.write_offsets(known, self.offsets)
        }
    }

    fn write_strided_offsets(&mut self, first: usize, count: usize, stride: isize) {
        let offsets = self.offsets;
        let mut offset = (first as isize).wrapping_mul(stride);
        for nth in 0..count {
            // SAFETY: every caller passes a `count` of at most `capacity + AHEAD_ROWS`, which the
            // scratch has room for.
            unsafe { offsets.set(nth, offset) };
            offset = offset.wrapping_add(stride);
        }
    }
}
