//! Each segment's minimum or maximum, and its position, in one pass over values of any real dtype.
//!
//! A task handles a range of rows, for a panel of columns. The results of a segment that several
//! tasks share are merged afterwards.

use std::ops::Range;
use std::sync::Mutex;

use raddle_core::{DType, Item, PIECE_ROWS, Result, SegmentReduce, SegmentRows, Term, View};

use super::extremes_reader::{Reader, Source};
use crate::copy::{Grid, copy_grid};
use crate::fold::extremes::{Chunk, Keys, VECTOR_BYTES};
use crate::map::cast::Cast;
use crate::runtime::scratch::ThreadScratch;
use crate::runtime::{Ptr, pool};
use crate::segments::finish::fill_empty;
use crate::segments::plan::offsets;
use crate::segments::schedule::{for_each_range, panels, partition_point};
use crate::tuning::segments::{
    EXTREME_FIRST_ROWS, EXTREME_RESULTS, EXTREME_SCALAR_ROWS, GATHER_COST, SAMPLED_SEGMENTS,
    SEGMENT_COST,
};

/// Whether the loops for sums find the extremes faster. They need no keys, but they take only short
/// steps through a column, and need a cast for any dtype that is not an accumulator.
pub fn suits_fold_loops(job: &SegmentReduce<'_>) -> bool {
    let SegmentRows { segments, width, accumulator, values, indices, .. } = job.rows;
    let values = values.expect("extremes read the values");
    let is_long = segments.rows() / EXTREME_SCALAR_ROWS >= segments.count();
    let has_contiguous_rows = width > 1 && values.strides()[1] == accumulator.size() as isize;
    [values.dtype(), job.empty.dtype()] == [accumulator; 2]
        && (has_contiguous_rows || !is_long || indices.is_some())
}

pub fn extremes(
    job: &SegmentReduce<'_>,
    values: Option<&View>,
    positions: Option<&View>,
) -> Result<()> {
    let (segments, width) = (job.rows.segments, job.rows.width);
    let dtype = job.rows.values.expect("extremes read the values").dtype();
    let tests_truth = values.is_some_and(|out| out.dtype() == DType::Bool);
    for out in values.iter().chain(&positions) {
        assert!(out.is_c_contiguous() && Some(out.size()) == segments.count().checked_mul(width));
    }
    assert!(values.is_none_or(|out| out.dtype() == job.empty.dtype()));
    assert!(
        job.rows.term == Term::Value
            && (values.is_none() || tests_truth || job.empty.dtype() == dtype)
    );
    let source = Source::new(&job.rows, Keys::new(dtype, job.fold, tests_truth));
    let empty = segments.has_empty().then_some(job.empty);
    let finder = Finder { source, bounds: offsets(segments), width, values, positions, empty };

    let panels = panels(width, finder.source.panel);
    let gather_cost = if job.rows.indices.is_some() { GATHER_COST } else { 0 };
    let row_cost = width * dtype.size() / panels.len() + gather_cost;
    let weight = 1 + 4 * SEGMENT_COST / row_cost;
    if segments.rows().saturating_mul(row_cost) >= pool::PARALLEL_BYTES && finder.settles_early() {
        // Little of each segment will be read, so no segment is worth sharing among threads.
        return for_each_range(
            segments.count(),
            panels,
            8 * SEGMENT_COST * width,
            &|range, columns| {
                let [start, end] = [range.start, range.end]
                    .map(|segment| Cut { segment, row: finder.bounds[segment] });
                finder.run_task(start, end, columns).map(drop)
            },
        );
    }
    let shared = Mutex::new(Vec::new());
    for_each_range(
        segments.rows() + weight * segments.count(),
        panels,
        row_cost,
        &|units, columns| {
            let [start, end] = [units.start, units.end].map(|unit| finder.cut_at(unit, weight));
            let parts = finder.run_task(start, end, columns)?;
            if !parts.is_empty() {
                shared.lock().expect("no holder panics").extend(parts);
            }
            Ok(())
        },
    )?;
    finder.merge(shared.into_inner().expect("no holder panics"))
}

struct Finder<'a> {
    source: Source,
    bounds: &'a [i64],
    width: usize,
    values: Option<&'a View>,
    positions: Option<&'a View>,
    empty: Option<Item>,
}

/// A boundary between tasks: a segment, and a row of it.
#[derive(Clone, Copy, PartialEq)]
struct Cut {
    segment: usize,
    row: i64,
}

/// One task's result for its part of a shared segment.
struct Part {
    start: Cut,
    columns: Range<usize>,
    keys: Vec<u8>,
    positions: Vec<i64>,
}

/// The keys and positions of a batch of segments, in the order that the source's loop needs.
struct Results {
    /// The most segments in a batch.
    capacity: usize,
    /// The elements that a segment takes up, which for narrow rows may include padding.
    pitch: usize,
    keys: Ptr,
    positions: Ptr,
    /// Room for the results of a batch, before and after a cast.
    spare: [Ptr; 2],
    _scratch: ThreadScratch,
}

impl Results {
    fn new(source: &Source, segments: usize, columns: usize) -> Result<Self> {
        let pitch =
            if source.is_along { columns } else { columns.max(VECTOR_BYTES / source.keys.size) };
        let capacity = (EXTREME_RESULTS / pitch).min(segments).max(1);
        let block = (8 * capacity * pitch).next_multiple_of(VECTOR_BYTES);
        let scratch = ThreadScratch::new(4 * block)?;
        let [keys, positions, spare @ ..] = [0, 1, 2, 3].map(|nth| scratch.ptr().add(nth * block));
        Ok(Self { capacity, pitch, keys, positions, spare, _scratch: scratch })
    }
}

impl Finder<'_> {
    /// Whether every segment in a sample is long, and is settled by its first rows. The sample is
    /// taken at evenly spaced rows, so it includes any segment that holds much of the work.
    fn settles_early(&self) -> bool {
        let spacing = self.bounds[self.bounds.len() - 1] / SAMPLED_SEGMENTS;
        (0..SAMPLED_SEGMENTS).all(|nth| {
            let next = self.bounds.partition_point(|&bound| bound <= nth * spacing + spacing / 2);
            let rows = self.bounds[next - 1] as usize..self.bounds[next] as usize;
            rows.len() > PIECE_ROWS && self.source.is_settled_at(rows.start, self.width)
        })
    }

    /// Returns the boundary at or before `unit`, where a row is one unit and a segment is `weight`
    /// more. Only a long segment is cut.
    fn cut_at(&self, unit: usize, weight: usize) -> Cut {
        let unit_of = |segment: usize| self.bounds[segment] as usize + weight * segment;
        let segment = partition_point(0..self.bounds.len(), |at| unit_of(at) <= unit) - 1;
        let len =
            self.bounds.get(segment + 1).map_or(0, |end| (end - self.bounds[segment]) as usize);
        let within = (unit - unit_of(segment)).min(len.saturating_sub(1));
        Cut { segment, row: self.bounds[segment] + (within - within % PIECE_ROWS) as i64 }
    }

    /// Stores the results of the whole segments between two cuts, and returns those of the others.
    fn run_task(&self, mut start: Cut, end: Cut, columns: Range<usize>) -> Result<Vec<Part>> {
        let mut parts = Vec::new();
        let reader = Reader::new(&self.source, columns.clone())?;
        let results = Results::new(&self.source, end.segment - start.segment, columns.len())?;
        while start != end {
            let first_row = self.bounds[start.segment];
            let is_shared = start.row > first_row || start.segment == end.segment;
            let count =
                if is_shared { 1 } else { results.capacity.min(end.segment - start.segment) };
            let next = match start.segment + count {
                segment if segment > end.segment => end,
                segment => Cut { segment, row: self.bounds[segment] },
            };
            if is_shared {
                self.scan(
                    &reader,
                    &results,
                    &[start.row, next.row],
                    start.row - first_row,
                    columns.len(),
                )?;
                // SAFETY: in either order, one segment's results are contiguous, and `scan` has
                // written them to private memory.
                let (keys, positions) = unsafe {
                    let bytes = columns.len() * self.source.keys.size;
                    let positions = if self.positions.is_some() { columns.len() } else { 0 };
                    (
                        std::slice::from_raw_parts(results.keys.span(bytes), bytes).to_vec(),
                        std::slice::from_raw_parts(results.positions.span(positions), positions)
                            .to_vec(),
                    )
                };
                parts.push(Part { start, columns: columns.clone(), keys, positions });
            } else {
                let bounds = &self.bounds[start.segment..=next.segment];
                self.scan(&reader, &results, bounds, 0, columns.len())?;
                // SAFETY: `scan` has written the results of these segments.
                unsafe { self.store(&results, start.segment..next.segment, columns.clone()) };
            }
            start = next;
        }
        Ok(parts)
    }

    /// Returns the distances, in results, between consecutive segments and between consecutive
    /// columns, for a batch of `count` segments.
    fn steps(&self, results: &Results, count: usize) -> [usize; 2] {
        if self.source.is_along { [1, count] } else { [results.pitch, 1] }
    }

    /// Finds the keys and positions of the segments with these `bounds`.
    fn scan(
        &self,
        reader: &Reader<'_>,
        results: &Results,
        bounds: &[i64],
        first_position: i64,
        columns: usize,
    ) -> Result<()> {
        let (keys, count) = (self.source.keys, bounds.len() - 1);
        assert!(count <= results.capacity);
        let [segment_step, column_step] = self.steps(results, count);
        let key = |nth: usize| results.keys.add(nth * keys.size);
        let positions = self.positions.map(|_| results.positions);
        // SAFETY: the results have room for `capacity` segments.
        unsafe {
            keys.reset(results.keys, count * results.pitch);
            if let Some(positions) = positions {
                (0..count * results.pitch).for_each(|nth| positions.set(nth, first_position));
            }
        }
        let (mut row, end) = (bounds[0], bounds[count]);
        while row < end {
            let first = bounds.partition_point(|&bound| bound <= row) - 1;
            // SAFETY: each column of segment `first` has a key.
            let is_unbeatable = |column| unsafe {
                keys.is_unbeatable(key(first * segment_step + column * column_step))
            };
            // Every index must be checked, so indexed rows are never skipped.
            if !self.source.has_indices() && (0..columns).all(is_unbeatable) {
                row = bounds[first + 1];
                continue;
            }
            let mut chunk_end = end.min(row.saturating_add(reader.chunk_rows as i64));
            if !self.source.is_in_place && bounds[first + 1] - bounds[first] > 4 * PIECE_ROWS as i64
            {
                // Copy few rows of a long segment at first, in case they settle it.
                let limit = row + EXTREME_FIRST_ROWS + 8 * (row - bounds[first]);
                chunk_end = chunk_end.min(limit).min(bounds[first + 1]);
            }
            let chunk = Chunk {
                bounds: &bounds[first..=bounds.partition_point(|&bound| bound < chunk_end)],
                rows: row as usize..chunk_end as usize,
                columns,
                values: Ptr::NULL,
                keys: key(first * segment_step),
                positions: positions.map(|all| all.nth::<i64>(first * segment_step)),
                stride: if self.source.is_along { column_step } else { segment_step },
                first_position,
            };
            // SAFETY: the rows belong to the plan, and `Results` is laid out for the source's loop.
            unsafe { reader.update(chunk)? };
            row = chunk_end;
        }
        Ok(())
    }

    /// Decodes a batch of results, and stores it in the outputs.
    ///
    /// # Safety
    /// `results` must hold these columns of these segments, which no other task stores.
    unsafe fn store(&self, results: &Results, segments: Range<usize>, columns: Range<usize>) {
        let (keys, count, width) = (self.source.keys, segments.len(), columns.len());
        let steps = self.steps(results, count);
        let bounds = &self.bounds[segments.start..=segments.end];
        let put =
            |mut list: Ptr, dtype: DType, cast: Option<Cast>, out: &View, empty: Option<&Item>| {
                let size = out.dtype().size();
                let whole = Grid::packed(Ptr::first(out), self.width, size);
                let to = Grid { start: whole.at(segments.start, columns.start), ..whole };
                // SAFETY: each spare block has room for the batch, and the output has these elements.
                unsafe {
                    if width > 1 && steps != [width, 1] {
                        let [row, column] = steps.map(|step| (step * dtype.size()) as isize);
                        let packed = Grid::packed(results.spare[0], width, dtype.size());
                        copy_grid(
                            dtype.size(),
                            packed,
                            Grid { start: list, row, column },
                            count,
                            width,
                        );
                        list = packed.start;
                    }
                    if let Some(cast) = cast {
                        cast.run(results.spare[1], list, count * width);
                        list = results.spare[1];
                    }
                    let from = Grid::packed(list, width, size);
                    empty.inspect(|empty| fill_empty(from, bounds, width, empty));
                    if width == self.width {
                        to.start.copy_from(list, count * width * size);
                    } else {
                        copy_grid(size, to, from, count, width);
                    }
                }
            };
        if let Some(out) = self.values {
            // SAFETY: the caller guarantees the keys.
            unsafe { keys.decode(results.keys, count * results.pitch) };
            let cast =
                (out.dtype().size() != keys.size).then(|| Cast::new(keys.dtype(), out.dtype()));
            put(results.keys, keys.dtype(), cast, out, self.empty.as_ref());
        }
        if let Some(out) = self.positions {
            put(
                results.positions,
                DType::Int64,
                Cast::if_needed(DType::Int64, out.dtype()),
                out,
                None,
            );
        }
    }

    /// Combines the parts of each shared segment, and stores the results.
    fn merge(&self, mut parts: Vec<Part>) -> Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let owner = |part: &Part| (part.start.segment, part.columns.start);
        parts.sort_unstable_by_key(|part| (owner(part), part.start.row));
        let shared: Vec<_> = parts.chunk_by(|a, b| owner(a) == owner(b)).collect();
        let cost = SEGMENT_COST * parts[0].columns.len() * parts.len() / shared.len();
        pool::try_ranges(shared.len(), cost, |range| {
            for parts in &shared[range] {
                let (segment, columns) = (parts[0].start.segment, parts[0].columns.clone());
                let results = Results::new(&self.source, 1, columns.len())?;
                // SAFETY: the results and every part have a key for each column, and a position if
                // positions are wanted. No task has stored this segment.
                unsafe {
                    results.keys.copy_from(Ptr::to(&parts[0].keys), parts[0].keys.len());
                    results
                        .positions
                        .copy_from(Ptr::to(&parts[0].positions), 8 * parts[0].positions.len());
                    for part in &parts[1..] {
                        let positions =
                            self.positions.map(|_| (results.positions, Ptr::to(&part.positions)));
                        self.source.keys.merge(
                            [results.keys, Ptr::to(&part.keys)],
                            positions,
                            columns.len(),
                        );
                    }
                    self.store(&results, segment..segment + 1, columns);
                }
            }
            Ok(())
        })
    }
}
