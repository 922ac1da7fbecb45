//! Presents any rows to the fold loops in the form they want, staging them if need be.

use std::ops::Range;

use raddle_core::{Buffer, DType, PIECE_ROWS, Result, SegmentRows, Term, error};

use crate::copy::{Grid, copy_grid};
use crate::fold::segment_loops::{AHEAD_ROWS, NARROW, OVERSHOOT};
use crate::map::cast::Cast;
use crate::runtime::{Ptr, memory};
use crate::selection::{IndexReader, Pass, Read, RowKernel};
use crate::walk::Axis;

/// The most rows in a batch.
const BATCH_ROWS: usize = 2048;
/// Staged rows should stay in the first-level cache, though a batch must hold a whole piece.
const STAGE_BYTES: usize = 16 << 10;
/// The most columns handled at a time, when they are used in place and when they are staged.
const PANEL: usize = 1024;
const STAGED_PANEL: usize = 128;

/// The rows that segments cover: those of a matrix, or those that indices pick from it.
pub struct Rows {
    grid: Grid,
    dtype: DType,
    accumulator: DType,
    count: usize,
    pub width: usize,
    indices: Option<IndexReader>,
    has_values: bool,
    has_term: bool,
}

impl Rows {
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
        rows
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The cost of a row, as bytes of traffic.
    pub fn row_cost(&self) -> usize {
        ((self.width * self.dtype.size()) << u8::from(self.has_term))
            + if self.indices.is_some() { 32 } else { 0 }
    }

    fn has_contiguous_rows(&self) -> bool {
        self.grid.column == self.dtype.size() as isize
    }

    fn is_packed(&self) -> bool {
        self.indices.is_none()
            && self.has_contiguous_rows()
            && self.grid.row == (self.width * self.dtype.size()) as isize
    }

    fn needs_staging(&self) -> bool {
        self.dtype != self.accumulator
            || !self.has_contiguous_rows()
            || self.width <= NARROW && !self.is_packed()
    }

    /// Splits the columns evenly, so that no part of a wide row becomes narrow.
    pub fn panels(&self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone + use<> {
        let width = self.width;
        let count = width.div_ceil(if self.needs_staging() || self.has_term {
            STAGED_PANEL
        } else {
            PANEL
        });
        (0..count).map(move |nth| nth * width / count..(nth + 1) * width / count)
    }
}

/// One thread's reader of a panel of [`Rows`].
pub struct Loader<'a> {
    rows: &'a Rows,
    grid: Grid,
    width: usize,
    cast: Option<Cast>,
    /// The rows that a batch should have, and that it may have.
    pub batch_rows: usize,
    pub capacity: usize,
    offsets: Ptr,
    /// Where rows are gathered in their own dtype, and where they end up in the accumulator's.
    raw: Ptr,
    stage: Ptr,
    _scratch: Buffer,
}

impl<'a> Loader<'a> {
    pub fn new(rows: &'a Rows, columns: Range<usize>) -> Result<Self> {
        let width = columns.len();
        let row_bytes = width * rows.accumulator.size();
        let stages = rows.needs_staging() || width <= NARROW;
        let batch_rows = if stages || rows.has_term { STAGE_BYTES / row_bytes } else { BATCH_ROWS };
        let capacity = batch_rows.max(PIECE_ROWS).min(rows.count);
        let cast = Cast::if_needed(rows.dtype, rows.accumulator);
        // Only what is used is asked for, as the smallest blocks are much the quickest to get.
        let has_offsets = width > NARROW || rows.indices.is_some();
        let offset_bytes =
            if has_offsets { (8 * (capacity + AHEAD_ROWS)).next_multiple_of(64) } else { 0 };
        let stage_bytes = if stages { capacity * row_bytes + 8 * OVERSHOOT } else { 0 };
        let raw_bytes = cast.map_or(0, |_| capacity * width * rows.dtype.size());
        let scratch = memory::allocate(offset_bytes + stage_bytes + raw_bytes, false)?;
        let offsets = Ptr::start(&scratch);
        Ok(Self {
            rows,
            grid: Grid { start: rows.grid.at(0, columns.start), ..rows.grid },
            width,
            cast,
            batch_rows,
            capacity,
            offsets,
            stage: offsets.add(offset_bytes),
            raw: offsets.add(offset_bytes + stage_bytes),
            _scratch: scratch,
        })
    }

    /// The `values` and `offsets` of a batch of these rows.
    pub fn load(&mut self, range: Range<usize>) -> Result<(Ptr, Ptr)> {
        self.try_load(range).ok_or_else(|| error!(Index, "an index is out of bounds"))
    }

    fn try_load(&mut self, range: Range<usize>) -> Option<(Ptr, Ptr)> {
        let (rows, count) = (self.rows, range.len());
        assert!(range.end <= rows.count && count <= self.capacity);
        if !rows.has_values {
            return Some((Ptr::NULL, Ptr::NULL));
        }
        if !rows.needs_staging() {
            if self.width > NARROW {
                return self.locate(range, AHEAD_ROWS).then_some((self.grid.start, self.offsets));
            }
            if (rows.count - range.end) * self.width >= OVERSHOOT {
                return Some((self.grid.at(range.start, 0), Ptr::NULL));
            }
        }
        if count > 0 {
            self.stage_rows(range)?;
        }
        let row_bytes = self.width * rows.accumulator.size();
        if self.width > NARROW {
            self.space_evenly(0, count + AHEAD_ROWS, row_bytes as isize);
        } else {
            // SAFETY: the stage has room for the overshoot, which must not be uninitialised.
            unsafe { self.stage.add(count * row_bytes).set(0, [0_u64; OVERSHOOT]) };
        }
        Some((self.stage, self.offsets))
    }

    fn stage_rows(&mut self, range: Range<usize>) -> Option<()> {
        let (rows, count, size) = (self.rows, range.len(), self.rows.dtype.size());
        let mut packed =
            Grid::packed(if self.cast.is_some() { self.raw } else { self.stage }, self.width, size);
        let from = Grid { start: self.grid.at(range.start, 0), ..self.grid };
        if rows.indices.is_some() {
            self.locate(range, 0).then_some(())?;
            let runs = Axis { len: self.width, strides: [self.grid.column, packed.column] };
            let contiguous = rows.has_contiguous_rows();
            let pass = Pass {
                indexed: self.grid.start,
                offsets: self.offsets,
                rows: count,
                plain: packed.start,
                step: packed.row,
                places: None,
                runs: if contiguous { Axis::UNIT } else { runs },
                run_len: if contiguous { self.width } else { 1 },
                prefetches: true,
            };
            // SAFETY: located rows of the matrix, into scratch with room for them.
            unsafe { Read { size, streams: false }.run(&pass) };
        } else if self.cast.is_some() && rows.is_packed() && self.width == rows.width {
            packed = from;
        } else {
            // SAFETY: rows of the matrix, into scratch with room for them.
            unsafe { copy_grid(size, packed, from, count, self.width) };
        }
        if let Some(cast) = self.cast {
            // SAFETY: the rows are packed by now, and the stage has room for them.
            unsafe { cast.run(self.stage, packed.start, count * self.width) };
        }
        Some(())
    }

    /// Writes the offsets of `range`, and `ahead` more that are only ever prefetched.
    fn locate(&mut self, range: Range<usize>, ahead: usize) -> bool {
        let Some(indices) = &self.rows.indices else {
            self.space_evenly(range.start, range.len() + ahead, self.grid.row);
            return true;
        };
        let known = range.start..self.rows.count.min(range.end + ahead);
        // SAFETY: rows in range, and there is room for a batch's offsets and those ahead.
        unsafe {
            (known.len()..range.len() + ahead).for_each(|nth| self.offsets.set(nth, 0_isize));
            indices.offsets(known, self.offsets, false)
        }
    }

    fn space_evenly(&mut self, first: usize, count: usize, stride: isize) {
        let offsets = self.offsets;
        let mut offset = (first as isize).wrapping_mul(stride);
        for nth in 0..count {
            // SAFETY: callers ask for at most a batch's offsets and those ahead.
            unsafe { offsets.set(nth, offset) };
            offset = offset.wrapping_add(stride);
        }
    }
}
