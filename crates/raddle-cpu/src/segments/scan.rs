//! Cumulative sums and products within each segment. Rows are combined strictly in order, as in
//! NumPy.

use raddle_core::{Fold, SegmentPlan, View};

use super::plan::offsets;
use super::schedule::partition_point;
use crate::copy::Grid;
use crate::runtime::{Ptr, pool};
use crate::scan::loops::{ScanLoops, ScanRuns};

pub fn scan(fold: Fold, values: &View, segments: &SegmentPlan, reverse: bool, out: &View) {
    assert!(values.is_c_contiguous() && out.is_c_contiguous() && values.dtype() == out.dtype());
    assert!(
        values.shape() == out.shape() && values.shape()[0] == segments.rows() && out.size() > 0
    );
    let (bounds, width) = (offsets(segments), values.size() / segments.rows());
    let (loops, row_bytes) = (ScanLoops::new(fold, out.dtype()), width * out.dtype().size());
    let step = if reverse { -(row_bytes as isize) } else { row_bytes as isize };
    let matrices = [out, values].map(Ptr::first);
    pool::for_ranges(segments.rows(), 2 * row_bytes, |rows| {
        let first_from =
            |row| partition_point(0..segments.count(), |at| (bounds[at] as usize) < row);
        let bounds = &bounds[first_from(rows.start)..=first_from(rows.end)];
        for (&start, &end) in bounds.iter().zip(&bounds[1..]).filter(|(start, end)| start < end) {
            let first = (if reverse { end - 1 } else { start }) as usize * row_bytes;
            let [to, from] =
                matrices.map(|matrix| Grid { start: matrix.add(first), row: 0, column: step });
            let rows = (end - start) as usize;
            // SAFETY: the assertions show that both matrices have this segment's rows, in the dtype
            // of the loops.
            unsafe { (loops.scan_blocks)(&ScanRuns { to, from, count: 1, rows, width }) };
        }
    });
}
