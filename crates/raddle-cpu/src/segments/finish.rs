//! The last step of a reduction: averaging, rounding and empty segments.

use std::ops::Range;

use raddle_core::{DType, Element, Item, View, with_element};

use crate::copy::{Grid, copy_grid};
use crate::element::dispatch::with_word;
use crate::map::cast::Cast;
use crate::runtime::simd::with_simd;
use crate::runtime::{HeapScratch, Ptr};

/// Room for a batch's results.
pub const RESULT_BYTES: usize = 16 << 10;

/// Finishes accumulated rows and stores them.
pub struct Sink {
    out: Grid,
    dtype: DType,
    accumulator: DType,
    pub average: bool,
    pub empty: Option<Item>,
}

impl Sink {
    pub fn new(out: &View, width: usize, accumulator: DType) -> Self {
        let grid = Grid::packed(Ptr::first(out), width, out.dtype().size());
        Self { out: grid, dtype: out.dtype(), accumulator, average: false, empty: None }
    }

    /// Where the rows from `first` on go, if whole rows of accumulators can be written right there.
    pub fn in_place(&self, first: usize, width: usize) -> Option<Ptr> {
        let is_alike =
            self.dtype == self.accumulator && self.out.row == (width * self.dtype.size()) as isize;
        is_alike.then(|| self.out.at(first, 0))
    }

    /// Stores the packed `results` of the runs between `bounds` in the rows from `first` on.
    ///
    /// # Safety
    /// Those rows and columns must exist, and `results` must hold them and be free to overwrite.
    pub unsafe fn put(&self, first: usize, bounds: &[i64], columns: Range<usize>, results: Ptr) {
        let (runs, width, size) = (bounds.len() - 1, columns.len(), self.dtype.size());
        let to = Grid { start: self.out.at(first, columns.start), ..self.out };
        let mut narrowed = None;
        let mut from = Grid::packed(results, width, size);
        // SAFETY: the caller's rows, which fit the scratch as they fit a batch's.
        unsafe {
            if self.average {
                with_element!(self.accumulator, [Float32, Float64],
                    T => divide_by_lengths::<T>(results, bounds, width),
                    else panic!("means are planned in floats"));
            }
            if let Some(cast) = Cast::if_needed(self.accumulator, self.dtype) {
                from.start = narrowed.insert(HeapScratch::<RESULT_BYTES>::new()).ptr();
                cast.run(from.start, results, runs * width);
            }
            if let Some(empty) = &self.empty {
                fill_empty(from, bounds, width, empty);
            }
            if to.start == from.start {
                return;
            }
            if to.row == from.row {
                to.start.copy_from(from.start, runs * width * size);
            } else {
                copy_grid(size, to, from, runs, width);
            }
        }
    }
}

/// # Safety
/// `results` must have `width` elements of `T` for each run between `bounds`.
unsafe fn divide_by_lengths<T: Element + std::ops::Div<Output = T>>(
    results: Ptr,
    bounds: &[i64],
    width: usize,
) {
    let runs = bounds.iter().zip(&bounds[1..]).enumerate();
    with_simd!(|_| if width == 1 && bounds.len() > 2 {
        for (run, (start, end)) in runs {
            // Runs that come in a batch are short, and 32-bit integers convert as vectors.
            let len = ((end - start) as i32).cast::<T>();
            // SAFETY: one of the caller's results.
            unsafe { results.set(run, results.get::<T>(run) / len) };
        }
    } else {
        for (run, (start, end)) in runs {
            let (row, len) = (results.nth::<T>(run * width), (end - start).cast::<T>());
            for column in 0..width {
                // SAFETY: one of the caller's results.
                unsafe { row.set(column, row.get::<T>(column) / len) };
            }
        }
    })
}

/// # Safety
/// `results` must have a packed row of `width` elements of the dtype of `empty` for each run
/// between `bounds`.
unsafe fn fill_empty(results: Grid, bounds: &[i64], width: usize, empty: &Item) {
    let runs = bounds.iter().zip(&bounds[1..]).enumerate();
    with_word!(empty.dtype().size(), T => with_simd!(|_| {
        // SAFETY: the item has the bytes of a `T`.
        let value: T = unsafe { Ptr::to(empty.bytes()).read(0) };
        if width == 1 {
            for (run, (start, end)) in runs {
                // SAFETY: one of the caller's results. Storing it either way avoids a branch.
                unsafe { results.start.set(run, if start == end { value } else { results.start.read(run) }) };
            }
        } else {
            for (run, _) in runs.filter(|(_, (start, end))| start == end) {
                // SAFETY: one of the caller's rows.
                (0..width).for_each(|column| unsafe { results.at(run, 0).set(column, value) });
            }
        }
    }))
}
