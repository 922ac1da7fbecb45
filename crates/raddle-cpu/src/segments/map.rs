//! The segment map primitive: evaluates a term for every row of every segment, and stores the
//! results.

use std::ops::Range;

use raddle_core::{DType, Result, SegmentRows, Term, View, ensure};

use super::load::RowSource;
use super::schedule::for_each_task;
use super::terms::TermEvaluator;
use crate::copy::{Grid, copy_grid};
use crate::map::cast::Cast;
use crate::runtime::Ptr;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::stream::{self, Stream};
use crate::selection::{IndexReader, ScatterCopy};

pub fn map(source: &SegmentRows<'_>, out_indices: Option<&View>, out: &View) -> Result<()> {
    assert_ne!(source.term, Term::Value, "only a term's results are packed");
    let rows = RowSource::new(source);
    let output = RowOutput::new(&rows, source.accumulator, out_indices, out);
    for_each_task(&rows, source.segments, &|task| {
        let mut terms = TermEvaluator::new(source, &rows, task.columns.clone())?;
        let mut writer = output.writer(task.columns.clone(), terms.capacity())?;
        task.for_batches(terms.batch_rows(), usize::MAX, &mut |batch| {
            let (results, _) = terms.evaluate(&batch)?;
            // SAFETY: `evaluate` returns the batch's terms as contiguous accumulators.
            unsafe { writer.write(batch.rows(), results) }
        })
    })
}

/// An output matrix that receives rows of accumulators, either in order or at given row indices.
pub struct RowOutput {
    grid: Grid,
    size: usize,
    out_indices: Option<IndexReader>,
    cast: Option<Cast>,
    write: ScatterCopy,
    streams: bool,
}

impl RowOutput {
    pub fn new(
        rows: &RowSource,
        accumulator: DType,
        out_indices: Option<&View>,
        out: &View,
    ) -> Self {
        assert!(
            out.is_c_contiguous() && out.shape() == [rows.count(), rows.width] && out.size() > 0
        );
        assert!(out_indices.is_none_or(|out_indices| out_indices.shape() == [rows.count()]));
        let size = out.dtype().size();
        let grid = Grid::packed(Ptr::first(out), rows.width, size);
        Self {
            grid,
            size,
            out_indices: out_indices.map(|out_indices| {
                IndexReader::new(out_indices, out_indices.shape(), rows.count(), grid.row)
            }),
            cast: Cast::if_needed(accumulator, out.dtype()),
            write: ScatterCopy::new(out, out.size()),
            streams: stream::is_worthwhile(out.size() * size),
        }
    }

    /// Creates one task's writer for a panel of columns, for batches of up to `capacity` rows.
    pub fn writer(&self, columns: Range<usize>, capacity: usize) -> Result<RowWriter<'_>> {
        let scratch = ThreadScratch::new(capacity * (8 + columns.len() * self.size))?;
        Ok(RowWriter {
            output: self,
            columns,
            capacity,
            scratch,
            stream: self.streams.then(Stream::new),
        })
    }
}

pub struct RowWriter<'a> {
    output: &'a RowOutput,
    columns: Range<usize>,
    capacity: usize,
    /// Room for one batch's row offsets, followed by its rows in the output's dtype.
    scratch: ThreadScratch,
    stream: Option<Stream>,
}

impl RowWriter<'_> {
    /// Casts and stores a batch of rows.
    ///
    /// # Safety
    /// `results` must hold contiguous accumulators for `rows`, and the output must have those rows.
    pub unsafe fn write(&mut self, rows: Range<usize>, results: Ptr) -> Result<()> {
        let RowOutput { grid, size, ref out_indices, cast, ref write, .. } = *self.output;
        let (count, width, offsets) = (rows.len(), self.columns.len(), self.scratch.ptr());
        assert!(count <= self.capacity);
        if count == 0 {
            return Ok(());
        }
        let mut from = Grid::packed(results, width, size);
        if let Some(cast) = cast {
            from.start = offsets.nth::<isize>(self.capacity);
            // SAFETY: the caller guarantees the results, and the scratch has room because `count <=
            // capacity`.
            unsafe { cast.run(from.start, results, count * width) };
        }
        if let Some(out_indices) = out_indices {
            // SAFETY: there is an output index for each row, and the scratch has room for `count`
            // offsets.
            let are_inside = unsafe { out_indices.write_offsets(rows, offsets) };
            ensure!(are_inside, Index, "an output index is out of bounds");
            let to = grid.at(0, self.columns.start);
            // SAFETY: the output indices have just been bounds-checked.
            unsafe { write.scatter_rows(to, offsets, from, count, width) };
            return Ok(());
        }
        let to = Grid { start: grid.at(rows.start, self.columns.start), ..grid };
        // SAFETY: the caller guarantees the rows on both sides, and each output row is written only
        // once.
        unsafe {
            match &self.stream {
                _ if to.row != from.row => copy_grid(size, to, from, count, width),
                Some(stream) => stream.copy(to.start, from.start, count * width * size),
                None => to.start.copy_from(from.start, count * width * size),
            }
        }
        Ok(())
    }
}
