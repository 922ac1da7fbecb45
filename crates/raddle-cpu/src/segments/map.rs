//! Writes one output row for each row of each segment.

use std::ops::Range;

use raddle_core::{Buffer, DType, Result, SegmentRows, Term, View, ensure};

use super::load::Rows;
use super::schedule::for_shares;
use super::terms::Terms;
use crate::copy::{Grid, copy_grid};
use crate::map::cast::Cast;
use crate::runtime::stream::{self, Stream};
use crate::runtime::{Ptr, memory};
use crate::selection::{IndexReader, Pass, RowKernel, Write};
use crate::walk::Axis;

pub fn spread(source: &SegmentRows<'_>, places: Option<&View>, out: &View) -> Result<()> {
    assert_ne!(source.term, Term::Value, "only a term's results are packed");
    let rows = Rows::new(source);
    let output = Output::new(&rows, source.accumulator, places, out);
    for_shares(&rows, source.segments, &|share| {
        let mut terms = Terms::new(source, &rows, share.columns.clone())?;
        let mut writer = output.writer(share.columns.clone(), terms.capacity())?;
        share.for_batches(terms.batch_rows(), usize::MAX, &mut |runs| {
            let (results, _) = terms.evaluate(&runs)?;
            // SAFETY: the batch's packed accumulators.
            unsafe { writer.write(runs.rows(), results) }
        })
    })
}

/// A matrix that takes rows of accumulators, in order or at given places.
pub struct Output {
    grid: Grid,
    size: usize,
    places: Option<IndexReader>,
    cast: Option<Cast>,
    write: Write,
    streams: bool,
}

impl Output {
    pub fn new(rows: &Rows, accumulator: DType, places: Option<&View>, out: &View) -> Self {
        assert!(
            out.is_c_contiguous() && out.shape() == [rows.count(), rows.width] && out.size() > 0
        );
        assert!(places.is_none_or(|places| places.shape() == [rows.count()]));
        let size = out.dtype().size();
        let grid = Grid::packed(Ptr::first(out), rows.width, size);
        Self {
            grid,
            size,
            places: places
                .map(|places| IndexReader::new(places, places.shape(), rows.count(), grid.row)),
            cast: Cast::if_needed(accumulator, out.dtype()),
            write: Write::new(out, out.size()),
            streams: stream::is_worthwhile(out.size() * size),
        }
    }

    /// One thread's writer of a panel of columns, for batches of up to `capacity` rows.
    pub fn writer(&self, columns: Range<usize>, capacity: usize) -> Result<Writer<'_>> {
        let scratch = memory::allocate(capacity * (8 + columns.len() * self.size), false)?;
        Ok(Writer {
            output: self,
            columns,
            capacity,
            scratch,
            stream: self.streams.then(Stream::new),
        })
    }
}

pub struct Writer<'a> {
    output: &'a Output,
    columns: Range<usize>,
    capacity: usize,
    /// Offsets, then rows in the output's dtype.
    scratch: Buffer,
    stream: Option<Stream>,
}

impl Writer<'_> {
    /// # Safety
    /// `results` must hold packed accumulators for these rows, which the output must have.
    pub unsafe fn write(&mut self, rows: Range<usize>, results: Ptr) -> Result<()> {
        let Output { grid, size, ref places, cast, ref write, .. } = *self.output;
        let (count, width, offsets) = (rows.len(), self.columns.len(), Ptr::start(&self.scratch));
        assert!(count <= self.capacity);
        if count == 0 {
            return Ok(());
        }
        let mut from = Grid::packed(results, width, size);
        if let Some(cast) = cast {
            from.start = offsets.nth::<isize>(self.capacity);
            // SAFETY: the caller's rows, for which the scratch has room.
            unsafe { cast.run(from.start, results, count * width) };
        }
        if let Some(places) = places {
            // SAFETY: there is a place for each row, and room for their offsets.
            let are_inside = unsafe { places.offsets(rows, offsets, false) };
            ensure!(are_inside, Index, "a row's place is outside the output");
            let pass = Pass {
                indexed: grid.at(0, self.columns.start),
                offsets,
                rows: count,
                plain: from.start,
                step: from.row,
                places: None,
                runs: Axis::UNIT,
                run_len: width,
                prefetches: true,
            };
            // SAFETY: the places have just been checked.
            unsafe { write.run(&pass) };
            return Ok(());
        }
        let to = Grid { start: grid.at(rows.start, self.columns.start), ..grid };
        // SAFETY: the caller's rows, each of which is written once.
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
