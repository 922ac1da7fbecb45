//! Feeds rows of any layout to the loops that find extremes, a chunk at a time.

use std::ops::Range;

use raddle_core::{Result, SegmentRows, ensure};

use crate::copy::{Grid, copy_grid};
use crate::fold::extremes::{ACROSS_ROWS, Chunk, Keys, VECTOR_BYTES};
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::selection::{IndexReader, gather_rows};
use crate::tuning::folds::EXTREME_PASS_ROWS;
use crate::tuning::segments::{
    BUFFER_BYTES, COLUMN_PANEL, COLUMN_ROWS, EXTREME_PANEL_BYTES, TRANSPOSED_WIDTH,
};

/// The input matrix, and the choice of loop for it.
pub struct Source {
    pub keys: Keys,
    grid: Grid,
    end_address: usize,
    indices: Option<IndexReader>,
    rows: usize,
    /// Whether a vector holds several rows of one column, rather than several columns of one row.
    pub is_along: bool,
    /// Whether the loop reads the values where they are, rather than a copy.
    pub is_in_place: bool,
    /// The most columns to read together.
    pub panel: usize,
}

impl Source {
    pub fn new(rows: &SegmentRows<'_>, keys: Keys) -> Self {
        let values = rows.values.expect("extremes read the values");
        let (&[len, width], &[row, column]) = (values.shape(), values.strides()) else {
            panic!("the values are a matrix");
        };
        let count = rows.indices.map_or(len, |indices| indices.size());
        assert!(width == rows.width && count == rows.segments.rows());
        let size = keys.size as isize;
        let column = if width == 1 { size } else { column };
        let has_contiguous_columns = rows.indices.is_none() && row == size;
        let is_along = match rows.indices {
            Some(_) => width == 1,
            None => {
                let is_long = count / COLUMN_ROWS >= rows.segments.count();
                // The `along` loop pays for each column of each segment, and `across` for each row.
                width == 1 || is_long && (has_contiguous_columns || width <= TRANSPOSED_WIDTH)
            }
        };
        let is_in_place = if is_along {
            has_contiguous_columns
        } else {
            column == size && width * keys.size >= VECTOR_BYTES
        };
        let panel = match (is_along, is_in_place) {
            (true, _) => COLUMN_PANEL,
            (false, true) => EXTREME_PANEL_BYTES / keys.size,
            (false, false) => COLUMN_PANEL.max(VECTOR_BYTES / keys.size),
        };
        Self {
            keys,
            grid: Grid { start: Ptr::first(values), row, column },
            end_address: values.addresses().end,
            indices: rows.indices.map(|own| IndexReader::new(own, own.shape(), len, row)),
            rows: count,
            is_along,
            is_in_place,
            panel,
        }
    }

    /// Whether the first few columns are read in place, and each has a value that nothing can beat among the
    /// [`VECTOR_BYTES`] rows from `row`.
    pub fn is_settled_at(&self, row: usize, width: usize) -> bool {
        let (rows, mut key) = (row..row + VECTOR_BYTES, [0_i64]);
        assert!(rows.end <= self.rows);
        let (bounds, keys) = (&[rows.start as i64, rows.end as i64], Ptr::to_mut(&mut key));
        self.is_along
            && self.is_in_place
            && (0..width.min(COLUMN_PANEL)).all(|column| {
                let values = self.grid.at(row, column);
                let chunk = Chunk {
                    bounds,
                    rows: rows.clone(),
                    columns: 1,
                    values,
                    keys,
                    positions: None,
                    stride: 1,
                    first_position: 0,
                };
                // SAFETY: the column is contiguous and has these rows, and there is room for one key.
                unsafe {
                    self.keys.reset(keys, 1);
                    self.keys.along(&chunk, 0, self.end_address);
                    self.keys.is_unbeatable(keys)
                }
            })
    }

    pub fn has_indices(&self) -> bool {
        self.indices.is_some()
    }
}

/// One task's reader for a panel of columns.
pub struct Reader<'a> {
    source: &'a Source,
    grid: Grid,
    /// The most rows in a chunk.
    pub chunk_rows: usize,
    offsets: Ptr,
    winners: Ptr,
    buffer: Ptr,
    _scratch: ThreadScratch,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, columns: Range<usize>) -> Result<Self> {
        let row_bytes = columns.len() * source.keys.size;
        let chunk_rows = match (source.is_along, source.is_in_place) {
            (true, true) => source.rows,
            (true, false) => BUFFER_BYTES / row_bytes.max(4),
            (false, _) => ACROSS_ROWS,
        };
        let chunk_rows = chunk_rows.min(source.rows);
        let has_offsets = !source.is_along || source.indices.is_some();
        let [offsets, winners, buffer] = [
            if has_offsets { 8 * (chunk_rows + EXTREME_PASS_ROWS) } else { 0 },
            row_bytes,
            if source.is_in_place { 0 } else { chunk_rows * row_bytes + 2 * VECTOR_BYTES },
        ]
        .map(|bytes| bytes.next_multiple_of(VECTOR_BYTES));
        let scratch = ThreadScratch::new(offsets + winners + buffer)?;
        Ok(Self {
            source,
            grid: Grid { start: source.grid.at(0, columns.start), ..source.grid },
            chunk_rows,
            offsets: scratch.ptr(),
            winners: scratch.ptr().add(offsets),
            buffer: scratch.ptr().add(offsets + winners),
            _scratch: scratch,
        })
    }

    /// Reads the rows of `chunk`, whose `values` are ignored, and updates its results.
    ///
    /// # Safety
    /// The chunk must have this panel's columns, and between one and `chunk_rows` of the source's
    /// rows. Its results must suit the source's loop.
    pub unsafe fn update(&self, mut chunk: Chunk<'_>) -> Result<()> {
        let Source { keys, ref indices, is_along, is_in_place, end_address, .. } = *self.source;
        let (rows, count, size) = (chunk.rows.clone(), chunk.rows.len(), keys.size);
        let from = Grid { start: self.grid.at(rows.start, 0), ..self.grid };
        let packed = Grid::packed(self.buffer, chunk.columns, size);
        // SAFETY: the caller guarantees the rows and results, and the scratch has room for a chunk
        // and two more vectors. Indexed rows are read only after their offsets have been checked.
        unsafe {
            if let Some(indices) = indices {
                let known = rows.start..self.source.rows.min(rows.end + EXTREME_PASS_ROWS);
                ensure!(
                    indices.write_offsets(known, self.offsets),
                    Index,
                    "an index is out of bounds"
                );
            }
            match (is_in_place, indices) {
                (true, Some(_)) => chunk.values = self.grid.start,
                (true, None) => chunk.values = from.start,
                (false, Some(_)) => {
                    gather_rows(size, packed, self.grid, self.offsets, count, chunk.columns)
                }
                (false, None) if is_along => {
                    let to = Grid::packed(self.buffer, count, size);
                    copy_grid(size, to, from.transposed(), chunk.columns, count);
                }
                (false, None) => copy_grid(size, packed, from, count, chunk.columns),
            }
            if !is_in_place {
                chunk.values = self.buffer;
            }
            if is_along && is_in_place {
                keys.along(&chunk, from.column, end_address);
            } else if is_along {
                let end = self.buffer.address() + count * packed.row as usize + 2 * VECTOR_BYTES;
                keys.along(&chunk, (count * size) as isize, end);
            } else {
                if !is_in_place || indices.is_none() {
                    let stride = if is_in_place { from.row } else { packed.row };
                    for row in 0..count + EXTREME_PASS_ROWS {
                        self.offsets.set(row, (row as isize).wrapping_mul(stride));
                    }
                }
                keys.across(&chunk, self.offsets, self.winners);
            }
        }
        Ok(())
    }
}
