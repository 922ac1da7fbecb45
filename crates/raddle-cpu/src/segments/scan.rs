//! Running sums and products within each segment, one row after another as in NumPy.

use std::ops::Range;

use raddle_core::{Fold, SegmentPlan, View, with_element};

use super::plan::offsets;
use super::schedule::partition_point;
use crate::elementwise::arithmetic::Number;
use crate::elementwise::kernels::without_sign;
use crate::runtime::simd::with_simd;
use crate::runtime::{Ptr, pool};

pub fn scan(fold: Fold, values: &View, segments: &SegmentPlan, reverse: bool, out: &View) {
    assert!(values.is_c_contiguous() && out.is_c_contiguous() && values.dtype() == out.dtype());
    assert!(
        values.shape() == out.shape() && values.shape()[0] == segments.rows() && out.size() > 0
    );
    let (bounds, width) = (offsets(segments), values.size() / segments.rows());
    let scan = Scan { from: Ptr::first(values), to: Ptr::first(out), width, reverse };
    pool::for_ranges(segments.rows(), 2 * width * out.dtype().size(), |rows| {
        let first_from =
            |row| partition_point(0..segments.count(), |at| (bounds[at] as usize) < row);
        let bounds = &bounds[first_from(rows.start)..=first_from(rows.end)];
        // SAFETY: both matrices have these segments' rows, in the dtype they are read as.
        unsafe {
            with_element!(without_sign(out.dtype()), [UInt8, UInt16, UInt32, UInt64, Float32, Float64, Complex64, Complex128],
                T => match fold {
                    Fold::Sum => scan.run::<T>(bounds, Number::add),
                    _ => scan.run::<T>(bounds, Number::multiply),
                },
                else panic!("scans are not planned in {}", out.dtype()));
        }
    });
}

#[derive(Clone, Copy)]
struct Scan {
    from: Ptr,
    to: Ptr,
    width: usize,
    reverse: bool,
}

impl Scan {
    unsafe fn run<T: Number>(self, bounds: &[i64], join: impl Fn(T, T) -> T + Copy) {
        with_simd!(|_| for (&start, &end) in bounds.iter().zip(&bounds[1..]) {
            if start < end {
                // SAFETY: one of the caller's segments.
                unsafe { self.segment(start as usize..end as usize, join) };
            }
        })
    }

    #[inline(always)]
    unsafe fn segment<T: Number>(self, rows: Range<usize>, join: impl Fn(T, T) -> T) {
        let width = self.width;
        let (first, step) = if self.reverse { (rows.end - 1, -1) } else { (rows.start, 1) };
        let stride = step * (width * size_of::<T>()) as isize;
        let (from, to) = (self.from.nth::<T>(first * width), self.to.nth::<T>(first * width));
        // SAFETY: every access is to one of the segment's rows.
        unsafe {
            if width == 1 {
                let mut total: T = from.get(0);
                to.set(0, total);
                for row in 1..rows.len() {
                    total = join(total, from.step(row, stride).get(0));
                    to.step(row, stride).set(0, total);
                }
                return;
            }
            (0..width).for_each(|column| to.set::<T>(column, from.get(column)));
            for row in 1..rows.len() {
                let (before, from, to) =
                    (to.step(row - 1, stride), from.step(row, stride), to.step(row, stride));
                for column in 0..width {
                    to.set(column, join(before.get(column), from.get(column)));
                }
            }
        }
    }
}
