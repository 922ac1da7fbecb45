//! The last step of a segment reduction: divides means by their lengths, casts to the output dtype,
//! fills empty segments, and stores the rows.

use std::ops::Range;

use raddle_core::{DType, Element, Item, View, with_element};

use crate::copy::{Grid, copy_grid};
use crate::element::dispatch::with_word;
use crate::map::cast::Cast;
use crate::runtime::simd::with_simd;
use crate::runtime::{HeapScratch, Ptr};
use crate::tuning::segments::RESULT_BYTES;

/// Converts accumulated rows to final results, and stores them in an output matrix.
pub struct ResultWriter {
    out: Grid,
    dtype: DType,
    accumulator: DType,
    /// Whether to divide each result by its segment's length.
    pub average: bool,
    /// The value to store for empty segments, or `None` if no segment is empty.
    pub empty: Option<Item>,
}

impl ResultWriter {
    pub fn new(out: &View, width: usize, accumulator: DType) -> Self {
        let grid = Grid::packed(Ptr::first(out), width, out.dtype().size());
        Self { out: grid, dtype: out.dtype(), accumulator, average: false, empty: None }
    }

    /// Returns the address of output row `first` if a fold can write its accumulators directly
    /// there: the output must have the accumulator's dtype, and rows of exactly `width` elements.
    pub fn in_place(&self, first: usize, width: usize) -> Option<Ptr> {
        let has_same_layout =
            self.dtype == self.accumulator && self.out.row == (width * self.dtype.size()) as isize;
        has_same_layout.then(|| self.out.at(first, 0))
    }

    /// Stores `results`, which has one contiguous row for each piece in `bounds`, in the output
    /// rows from `first` on.
    ///
    /// # Safety
    /// The output must have those rows and `columns`. `results` must hold at most [`RESULT_BYTES`],
    /// and may be overwritten.
    pub unsafe fn put(&self, first: usize, bounds: &[i64], columns: Range<usize>, results: Ptr) {
        let (pieces, width, size) = (bounds.len() - 1, columns.len(), self.dtype.size());
        let to = Grid { start: self.out.at(first, columns.start), ..self.out };
        let mut narrowed = None;
        let mut from = Grid::packed(results, width, size);
        // SAFETY: the caller guarantees the output rows and the results, which fit in a scratch of
        // `RESULT_BYTES`.
        unsafe {
            if self.average {
                with_element!(self.accumulator, [Float32, Float64],
                    T => divide_by_lengths::<T>(results, bounds, width),
                    else panic!("means are planned in floats"));
            }
            if let Some(cast) = Cast::if_needed(self.accumulator, self.dtype) {
                from.start = narrowed.insert(HeapScratch::<RESULT_BYTES>::new()).ptr();
                cast.run(from.start, results, pieces * width);
            }
            if let Some(empty) = &self.empty {
                fill_empty(from, bounds, width, empty);
            }
            if to.start == from.start {
                return;
            }
            if to.row == from.row {
                to.start.copy_from(from.start, pieces * width * size);
            } else {
                copy_grid(size, to, from, pieces, width);
            }
        }
    }
}

/// # Safety
/// `results` must have `width` elements of `T` for each piece in `bounds`.
unsafe fn divide_by_lengths<T: Element + std::ops::Div<Output = T>>(
    results: Ptr,
    bounds: &[i64],
    width: usize,
) {
    let pieces = bounds.iter().zip(&bounds[1..]).enumerate();
    with_simd!(|_| if width == 1 && bounds.len() > 2 {
        for (piece, (start, end)) in pieces {
            // In a batch of several segments each has at most 256 rows, so its length fits in an
            // `i32`, whose conversion to float vectorizes.
            let len = ((end - start) as i32).cast::<T>();
            // SAFETY: the caller guarantees `width` results for each piece.
            unsafe { results.set(piece, results.get::<T>(piece) / len) };
        }
    } else {
        for (piece, (start, end)) in pieces {
            let (row, len) = (results.nth::<T>(piece * width), (end - start).cast::<T>());
            for column in 0..width {
                // SAFETY: the caller guarantees `width` results for each piece.
                unsafe { row.set(column, row.get::<T>(column) / len) };
            }
        }
    })
}

/// Sets the rows of empty segments to `empty`.
///
/// # Safety
/// `results` must have a contiguous row of `width` elements, in the dtype of `empty`, for each
/// piece in `bounds`.
pub unsafe fn fill_empty(results: Grid, bounds: &[i64], width: usize, empty: &Item) {
    let pieces = bounds.iter().zip(&bounds[1..]).enumerate();
    with_word!(empty.dtype().size(), T => with_simd!(|_| {
        // SAFETY: `T` has the size of the item's dtype.
        let value: T = unsafe { Ptr::to(empty.bytes()).read(0) };
        if width == 1 {
            for (piece, (start, end)) in pieces {
                // Storing unconditionally avoids a branch.
                // SAFETY: the caller guarantees a result for each piece.
                unsafe { results.start.set(piece, if start == end { value } else { results.start.read(piece) }) };
            }
        } else {
            for (piece, _) in pieces.filter(|(_, (start, end))| start == end) {
                // SAFETY: the caller guarantees `width` results for each piece.
                (0..width).for_each(|column| unsafe { results.at(piece, 0).set(column, value) });
            }
        }
    }))
}
