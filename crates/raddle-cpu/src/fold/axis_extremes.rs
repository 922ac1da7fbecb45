//! Minima and maxima of real values along an axis, one line of that axis at a time. A line is read
//! only until it gives a value that nothing can beat, such as a NaN or the first `true` of `any`.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use raddle_core::{DType, Fold, Kind, Partials, Reduce, Result, Shape, View};

use super::axis::SHORT_LINE;
use super::extremes::{Chunk, Keys, VECTOR_BYTES};
use crate::Cpu;
use crate::copy::{Grid, copy_grid};
use crate::map::cast::Cast;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{HeapScratch, Ptr, Scratch, pool};
use crate::tuning::folds::{
    EXTREME_BATCH_LINES, EXTREME_FIRST_COPY, EXTREME_HEAD_BYTES, EXTREME_LINE, EXTREME_PIECE_BYTES,
    LINE_COST,
};
use crate::tuning::segments::BUFFER_BYTES;
use crate::walk::Walk;

/// Holds strided lines. The loop may read two vectors past them.
type LineBuffer = Option<HeapScratch<BUFFER_BYTES>>;
const BUFFERED_BYTES: usize = BUFFER_BYTES - 2 * VECTOR_BYTES;

/// A search for the extreme of every line along the first axis.
pub struct LineSearch<'a> {
    job: &'a Reduce<'a>,
    keys: Keys,
    /// The first value of the first line, and the bytes from one value of a line to the next.
    start: Ptr,
    step: isize,
    len: usize,
    lines: Walk<1>,
    /// The most lines that are searched together.
    batch_lines: usize,
    end_address: usize,
}

/// Evenly spaced lines, of which the first has the number `first` and starts at `start`.
#[derive(Clone, Copy)]
struct Batch {
    first: usize,
    count: usize,
    start: Ptr,
}

impl<'a> LineSearch<'a> {
    /// Returns `None` unless `job` seeks real extremes, in a layout that favours reading by lines.
    #[inline]
    pub fn new(job: &'a Reduce<'a>) -> Option<Self> {
        let (values, dtype) = (job.values, job.values.dtype());
        let keeps_order = [dtype, DType::Bool].contains(&job.dtype())
            || dtype.is_half() && job.dtype() == DType::Float32;
        if !matches!(job.fold, Fold::Min | Fold::Max)
            || job.other.is_some()
            || dtype.kind() == Kind::Complex
            || !keeps_order
        {
            return None;
        }
        assert!(values.size() > 0);
        let (len, size) = (values.shape()[0], dtype.size());
        let (mut start, mut step) = (Ptr::first(values), values.strides()[0]);
        if step == -(size as isize) && !job.finds_position {
            (start, step) = (start.step(len - 1, step), -step);
        }
        let lines = Walk::over(values.shape(), 1..values.ndim(), [values.layout()]);
        let columns = lines.fastest();
        let batch_lines = if columns.len == 1 {
            1
        } else if step == size as isize && len >= EXTREME_LINE {
            (EXTREME_PIECE_BYTES / size / len).max(1)
        } else if step.unsigned_abs() <= columns.strides[0].unsigned_abs() {
            (len >= 2 * SHORT_LINE || len > columns.len)
                .then(|| (BUFFERED_BYTES / size / len).max(1))?
        } else {
            // Interleaved lines share their cache lines, so they are read together.
            (columns.len < SHORT_LINE.min(len)).then_some(columns.len)?
        };
        let batch_lines = batch_lines.min(columns.len).min(EXTREME_BATCH_LINES);
        let keys = Keys::new(dtype, job.fold, job.dtype() == DType::Bool);
        let end_address = values.addresses().end;
        Some(Self { job, keys, start, step, len, lines, batch_lines, end_address })
    }

    /// Returns the extremes as a single piece.
    pub fn run(&self) -> Result<Partials> {
        let mut shape = Shape::from_slice(self.job.values.shape());
        shape[0] = 1;
        let allocate = |dtype| View::allocate(&Cpu, &shape, dtype);
        let positions = self.job.finds_position.then(|| allocate(DType::Int64)).transpose()?;
        let out = Partials { values: allocate(self.job.dtype())?, positions };
        let line_bytes = self.len.saturating_mul(self.keys.size);
        if line_bytes.saturating_mul(self.batch_lines) > 2 * EXTREME_PIECE_BYTES {
            return self.run_in_pieces(&out).map(|()| out);
        }
        pool::for_ranges(self.lines.size(), line_bytes + LINE_COST, |lines| {
            let (mut keys, mut buffer) = (Scratch::<{ 8 * EXTREME_BATCH_LINES }>::new(), None);
            self.for_batches(lines, |batch| {
                let positions =
                    out.positions.as_ref().map(|all| Ptr::first(all).nth::<i64>(batch.first));
                // SAFETY: the scratch has room for a batch, and the outputs have an element for each
                // line.
                unsafe {
                    self.search(batch, 0..self.len, keys.ptr(), positions, &mut buffer);
                    self.store(batch, keys.ptr(), &out.values);
                }
            });
        });
        Ok(out)
    }

    /// Searches long lines. The first piece of every batch is searched first, and the other pieces
    /// are skipped if an earlier one has settled the batch.
    fn run_in_pieces(&self, out: &Partials) -> Result<()> {
        let row_bytes = self.batch_lines * self.keys.size;
        let [head, piece] =
            [EXTREME_HEAD_BYTES, EXTREME_PIECE_BYTES].map(|bytes| bytes / row_bytes);
        let later_pieces = (self.len - head).div_ceil(piece);
        let mut batches = Vec::new();
        // Each batch has the number of the first piece that is known to settle it.
        self.for_batches(0..self.lines.size(), |batch| {
            batches.push((batch, AtomicUsize::new(later_pieces)))
        });
        let slot_bytes = 16 * self.batch_lines;
        let slots = batches.len() * (1 + later_pieces);
        let scratch = ThreadScratch::new(slots.saturating_mul(slot_bytes))?;
        let start = scratch.ptr();
        let results_of = |batch: usize, nth: usize| {
            let keys = start.add((batch * (1 + later_pieces) + nth) * slot_bytes);
            (keys, out.positions.as_ref().map(|_| keys.add(slot_bytes / 2)))
        };
        let search_piece = |number: usize, nth: usize, buffer: &mut LineBuffer| {
            let ((batch, last), (keys, positions)) = (&batches[number], results_of(number, nth));
            let first = if nth == 0 { 0 } else { head + (nth - 1) * piece };
            let rows = first..self.len.min(head + nth * piece);
            if nth > last.load(Relaxed) {
                return;
            }
            // SAFETY: the rows lie in the lines, and this piece has its own slot for its results.
            if unsafe { self.search(*batch, rows, keys, positions, buffer) } {
                last.fetch_min(nth, Relaxed);
            }
        };
        pool::for_ranges(batches.len(), EXTREME_HEAD_BYTES, |numbers| {
            let mut buffer = None;
            numbers.for_each(|number| search_piece(number, 0, &mut buffer));
        });
        let open: Vec<_> =
            (0..batches.len()).filter(|&nth| batches[nth].1.load(Relaxed) > 0).collect();
        pool::for_ranges(open.len() * later_pieces, EXTREME_PIECE_BYTES, |tasks| {
            let mut buffer = None;
            for task in tasks {
                search_piece(open[task / later_pieces], 1 + task % later_pieces, &mut buffer);
            }
        });
        pool::for_ranges(batches.len(), LINE_COST * (1 + later_pieces), |numbers| {
            for number in numbers {
                let ((batch, last), (keys, positions)) = (&batches[number], results_of(number, 0));
                // SAFETY: `last` only falls, so no piece up to it was skipped. The outputs have an
                // element for each line.
                unsafe {
                    for nth in 1..=last.load(Relaxed) {
                        let (later_keys, later_positions) = results_of(number, nth);
                        self.keys.merge(
                            [keys, later_keys],
                            positions.zip(later_positions),
                            batch.count,
                        );
                    }
                    self.store(*batch, keys, &out.values);
                    if let Some((all, own)) = out.positions.as_ref().zip(positions) {
                        Ptr::first(all).nth::<i64>(batch.first).copy_from(own, 8 * batch.count);
                    }
                }
            }
        });
        Ok(())
    }

    fn for_batches(&self, lines: Range<usize>, mut visit: impl FnMut(Batch)) {
        let stride = self.lines.fastest().strides[0];
        for run in self.lines.runs(lines) {
            let mut done = 0;
            while done < run.len {
                let start = self.start.offset(run.offsets[0]).step(done, stride);
                visit(Batch {
                    first: run.first + done,
                    count: self.batch_lines.min(run.len - done),
                    start,
                });
                done += self.batch_lines;
            }
        }
    }

    /// Finds each line's greatest key among `rows`, and its position. Returns whether no later value
    /// can change the results.
    ///
    /// # Safety
    /// `rows` must lie in a line and not be empty. `keys` and `positions` must have room for the batch.
    unsafe fn search(
        &self,
        batch: Batch,
        rows: Range<usize>,
        keys: Ptr,
        positions: Option<Ptr>,
        buffer: &mut LineBuffer,
    ) -> bool {
        let (size, stride, count) = (self.keys.size, self.lines.fastest().strides[0], batch.count);
        let bounds = &[0, self.len as i64];
        let chunk = |rows, values| Chunk {
            bounds,
            rows,
            columns: count,
            values,
            keys,
            positions,
            stride: 1,
            first_position: 0,
        };
        // SAFETY: the caller guarantees the rows and the results. Each copy leaves two vectors of the
        // buffer to spare.
        unsafe {
            let is_settled =
                || (0..count).all(|line| self.keys.is_unbeatable(keys.add(line * size)));
            self.keys.reset(keys, count);
            if let Some(positions) = positions {
                (0..count).for_each(|line| positions.set(line, rows.start as i64));
            }
            if self.step == size as isize {
                let values = batch.start.step(rows.start, self.step);
                self.keys.along(&chunk(rows, values), stride, self.end_address);
                return is_settled();
            }
            let (buffer, capacity) = (
                buffer.get_or_insert_with(HeapScratch::new).ptr(),
                BUFFERED_BYTES / (count * size),
            );
            let mut row = rows.start;
            while row < rows.end {
                let len = capacity.min(rows.end - row).min(EXTREME_FIRST_COPY + 4 * row);
                let from = Grid {
                    start: batch.start.step(row, self.step),
                    row: stride,
                    column: self.step,
                };
                let to = Grid::packed(buffer, len, size);
                copy_grid(size, to, from, count, len);
                self.keys.along(
                    &chunk(row..row + len, buffer),
                    to.row,
                    buffer.address() + BUFFER_BYTES,
                );
                if is_settled() {
                    return true;
                }
                row += len;
            }
        }
        false
    }

    /// Decodes a batch's keys, and stores them in `out`.
    ///
    /// # Safety
    /// `keys` must hold the batch's keys, and `out` must have an element for each line.
    unsafe fn store(&self, batch: Batch, keys: Ptr, out: &View) {
        let decoded =
            if out.dtype() == DType::Bool { self.keys.dtype() } else { self.job.values.dtype() };
        // SAFETY: the caller guarantees both sides.
        unsafe {
            self.keys.decode(keys, batch.count);
            let to = Ptr::first(out).add(batch.first * out.dtype().size());
            Cast::new(decoded, out.dtype()).run(to, keys, batch.count);
        }
    }
}
