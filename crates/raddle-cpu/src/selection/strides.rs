//! The shape and strides of a selection, in the form that the blocked loop needs.

use std::ops::Range;

use raddle_core::{IndexPlan, View};

use crate::runtime::{LINE, Ptr};
use crate::tuning::selection::{HUGE_ROW_BYTES, cached_bytes};
use crate::walk::{Axis, Walk};

/// Says which axes of an array the indices or the mask address.
pub struct SelectedAxes<'a> {
    pub indexed: &'a View,
    pub axes: Range<usize>,
    /// The shape of the result: the indexed array's shape, with `axes` replaced by the index shape.
    pub shape: &'a [usize],
}

impl<'a> SelectedAxes<'a> {
    #[inline]
    pub fn of(plan: &'a IndexPlan<'_>) -> Self {
        let axes = plan.outer()..plan.outer() + plan.indices().len();
        Self { indexed: plan.base(), axes, shape: plan.shape() }
    }

    /// Returns the axes of `shape` that come from the index shape.
    pub(super) fn index_axes(&self) -> Range<usize> {
        self.axes.start..self.shape.len() - (self.indexed.ndim() - self.axes.end)
    }
}

/// The strides of both arrays in a selection. Each pair of strides has the indexed array's first.
///
/// In `x[:, indices, :]`, the axes before the indices are the *outer* axes, and the axes after the
/// indices make up a row.
pub struct SelectionStrides {
    pub indexed: Ptr,
    pub(super) sequential: Ptr,
    /// The size of an element of the indexed array.
    pub(super) element_size: usize,
    pub(super) sequential_element_size: usize,
    pub outer: Walk<2>,
    /// The stride between rows of the sequential array.
    pub(super) row_stride: isize,
    /// The smallest absolute stride of any selected axis.
    pub least_stride: usize,
    /// The range of byte offsets at which a row of the indexed array can start.
    pub offset_range: Range<isize>,
    /// Every such offset is a multiple of `1 << offset_shift`.
    pub offset_shift: u32,
    /// A row's axes, from slowest to fastest: a row has `slabs.size()` slabs, a slab has `runs.len`
    /// runs, and a run has `run_len` elements that are contiguous in both arrays.
    pub(super) slabs: Walk<2>,
    pub(super) runs: Axis<2>,
    pub(super) run_len: usize,
}

impl SelectionStrides {
    /// The selection must not be empty. `sequential` must broadcast to the selection's shape, with
    /// evenly spaced rows.
    #[inline]
    pub fn new(selected: &SelectedAxes<'_>, sequential: &View) -> Self {
        let SelectedAxes { indexed, ref axes, shape } = *selected;
        let (index_axes, layout) = (selected.index_axes(), sequential.layout());
        assert!(layout.broadcasts_to(shape), "shapes disagree");
        let strides = |indexed_axis: usize, result_axis: usize| {
            [indexed.strides()[indexed_axis], layout.broadcast_stride(result_axis, shape.len())]
        };
        let (mut outer, mut slabs) = (Walk::default(), Walk::default());
        for (axis, &len) in shape[..axes.start].iter().enumerate() {
            outer.push(len, strides(axis, axis));
        }
        for (indexed_axis, result_axis) in (axes.end..).zip(index_axes.end..shape.len()) {
            slabs.push(shape[result_axis], strides(indexed_axis, result_axis));
        }
        let rows = Walk::over(shape, index_axes, [layout]);
        assert!(rows.axes().len() <= 1, "the rows of the sequential array are not evenly spaced");

        let (mut least_stride, mut offset_range, mut stride_bits) = (usize::MAX, 0..0, 1 << 30);
        for (len, stride) in indexed.layout().axes().take(axes.end).skip(axes.start) {
            if len > 1 {
                let last = (len - 1) as isize * stride;
                stride_bits |= stride;
                least_stride = least_stride.min(stride.unsigned_abs());
                offset_range = offset_range.start + last.min(0)..offset_range.end + last.max(0);
            }
        }
        let sizes = [indexed.dtype().size() as isize, sequential.dtype().size() as isize];
        let run_len = if slabs.fastest().strides == sizes { slabs.pop().len } else { 1 };
        Self {
            indexed: Ptr::first(indexed),
            sequential: Ptr::first(sequential),
            element_size: indexed.dtype().size(),
            sequential_element_size: sequential.dtype().size(),
            outer,
            row_stride: rows.fastest().strides[0],
            least_stride,
            offset_range,
            offset_shift: stride_bits.trailing_zeros(),
            runs: slabs.pop(),
            slabs,
            run_len,
        }
    }

    /// Returns the size of one row of the indexed array, at one outer position.
    pub fn row_bytes(&self) -> usize {
        self.slabs.size() * self.runs.len * self.run_len * self.element_size
    }

    /// Returns the numbers of all elements in a run.
    pub fn columns(&self) -> Range<usize> {
        0..self.run_len
    }

    /// Returns the most parts that [`column_part`](Self::column_part) should cut a run into.
    pub fn most_column_parts(&self) -> usize {
        (self.run_len * self.element_size / (2 * LINE)).max(1)
    }

    /// Cuts a run's elements into `parts` ranges, at cache lines of the indexed array's first row,
    /// and returns the `nth` range.
    pub fn column_part(&self, nth: usize, parts: usize) -> Range<usize> {
        let (lead, bytes) = (self.indexed.address() % LINE, self.run_len * self.element_size);
        let cut = |nth: usize| match nth {
            _ if nth == parts => self.run_len,
            _ => {
                ((lead + bytes / parts * nth) / LINE * LINE).saturating_sub(lead)
                    / self.element_size
            }
        };
        cut(nth)..cut(nth + 1)
    }

    /// Returns whether each row is so large that all threads should copy it together.
    pub fn has_huge_rows(&self) -> bool {
        self.row_bytes() >= HUGE_ROW_BYTES
    }

    /// Returns whether all rows that can be selected start within a range that fits a core's cache.
    pub fn is_cached(&self) -> bool {
        self.offset_range.len() <= cached_bytes()
    }

    /// Returns whether the runs of one row lie further apart than the rows of the indexed array do,
    /// as in a transposed matrix.
    pub fn is_transposed(&self) -> bool {
        self.runs.strides[0].unsigned_abs() > self.least_stride
    }

    /// Estimates the cost of one row at one outer position, in bytes of memory traffic. An uncached
    /// row costs at least a cache line, however short the row is.
    pub(super) fn row_cost(&self) -> usize {
        2 * self.row_bytes() + if self.is_cached() { 16 } else { LINE }
    }
}
