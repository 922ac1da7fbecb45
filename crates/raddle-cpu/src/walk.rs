//! Iteration over several strided arrays at once, with adjacent axes merged wherever the strides
//! allow.

use std::ops::Range;

use raddle_core::{Layout, SharedAxis};
use smallvec::SmallVec;

/// An axis, with its stride in each of `N` arrays.
pub type Axis<const N: usize> = SharedAxis<[isize; N]>;

/// The axes of an iteration over `N` arrays, from the slowest to the fastest. No axis has length
/// one, and no two adjacent axes could be merged.
#[derive(Clone, Debug, Default)]
pub struct Walk<const N: usize> {
    axes: SmallVec<[Axis<N>; 4]>,
}

impl<const N: usize> Walk<N> {
    /// Builds a C-order walk from the length and strides of each axis.
    pub fn new(axes: impl Iterator<Item = (usize, [isize; N])>) -> Self {
        let mut walk = Self::default();
        axes.for_each(|(len, strides)| walk.push(len, strides));
        walk
    }

    /// Builds a C-order walk over `axes` of `shape`, for layouts that broadcast to `shape`.
    #[inline]
    pub fn over(shape: &[usize], axes: Range<usize>, layouts: [&Layout; N]) -> Self {
        assert!(layouts.iter().all(|layout| layout.broadcasts_to(shape)), "shapes disagree");
        let mut walk = Self::default();
        for axis in axes {
            walk.push(
                shape[axis],
                layouts.map(|layout| layout.broadcast_stride(axis, shape.len())),
            );
        }
        walk
    }

    /// Appends an axis as the new fastest axis, merging it with the previous axis if possible.
    #[inline]
    pub fn push(&mut self, len: usize, strides: [isize; N]) {
        Axis { len, strides }.merge_into(&mut self.axes);
    }

    /// Reorders the axes to follow the first array's memory order.
    pub fn in_memory_order(mut self) -> Self {
        self.axes.sort_by_key(|axis| std::cmp::Reverse(axis.strides[0].unsigned_abs()));
        let mut sorted = Self::default();
        self.axes.iter().for_each(|axis| sorted.push(axis.len, axis.strides));
        sorted
    }

    #[inline]
    pub fn axes(&self) -> &[Axis<N>] {
        &self.axes
    }

    /// The number of elements.
    #[inline]
    pub fn size(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    #[inline]
    pub fn fastest(&self) -> Axis<N> {
        self.axes.last().copied().unwrap_or(Axis::UNIT)
    }

    /// Removes the fastest axis.
    #[inline]
    pub fn pop(&mut self) -> Axis<N> {
        self.axes.pop().unwrap_or(Axis::UNIT)
    }

    /// Returns the offset of the `nth` element in each array.
    #[inline]
    pub fn offsets(&self, mut nth: usize) -> [isize; N] {
        let mut offsets = [0; N];
        if let Some((slowest, others)) = self.axes.split_first() {
            for axis in others.iter().rev() {
                axis.advance(&mut offsets, nth % axis.len);
                nth /= axis.len;
            }
            slowest.advance(&mut offsets, nth);
        }
        offsets
    }

    /// Iterates over the elements in `range`, as runs along the fastest axis.
    #[inline(always)]
    pub fn runs(&self, range: Range<usize>) -> RunIter<'_, N> {
        RunIter { walk: self, range, row: [0; N], rows_left: 0 }
    }
}

/// Consecutive elements along the fastest axis of a [`Walk`].
pub struct Run<const N: usize> {
    /// The index of the run's first element within the walk.
    pub first: usize,
    pub offsets: [isize; N],
    pub len: usize,
}

pub struct RunIter<'a, const N: usize> {
    walk: &'a Walk<N>,
    range: Range<usize>,
    /// The offsets of the start of the previous run's row.
    row: [isize; N],
    /// The rows that follow that row on the second-fastest axis. Stepping to one of them needs no
    /// division.
    rows_left: usize,
}

impl<const N: usize> Iterator for RunIter<'_, N> {
    type Item = Run<N>;

    #[inline(always)]
    fn next(&mut self) -> Option<Run<N>> {
        if self.range.is_empty() {
            return None;
        }
        let first = self.range.start;
        let (offsets, len) = match self.walk.axes() {
            [.., rows, columns] if self.rows_left > 0 => {
                self.rows_left -= 1;
                rows.advance(&mut self.row, 1);
                (self.row, columns.len)
            }
            [.., rows, columns] => {
                let column = first % columns.len;
                self.rows_left = rows.len - 1 - first / columns.len % rows.len;
                self.row = self.walk.offsets(first - column);
                let mut offsets = self.row;
                columns.advance(&mut offsets, column);
                (offsets, columns.len - column)
            }
            _ => (self.walk.offsets(first), usize::MAX),
        };
        let len = len.min(self.range.len());
        self.range.start += len;
        Some(Run { first, offsets, len })
    }
}
