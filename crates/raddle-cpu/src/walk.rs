//! Walks over several strided arrays at once, with as few axes as their strides allow.

use std::ops::Range;

use raddle_core::{Layout, SharedAxis};
use smallvec::SmallVec;

/// An axis, with its stride in each of `N` arrays.
pub type Axis<const N: usize> = SharedAxis<[isize; N]>;

/// Axes from the slowest to the fastest. None has length one, and no two neighbours could be one.
#[derive(Clone, Debug, Default)]
pub struct Walk<const N: usize> {
    axes: SmallVec<[Axis<N>; 4]>,
}

impl<const N: usize> Walk<N> {
    /// Walks these lengths and strides in C order.
    pub fn new(axes: impl Iterator<Item = (usize, [isize; N])>) -> Self {
        let mut walk = Self::default();
        axes.for_each(|(len, strides)| walk.push(len, strides));
        walk
    }

    /// Walks `axes` of `shape` in C order, in layouts that are broadcast to `shape`.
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

    /// Adds a faster axis.
    #[inline]
    pub fn push(&mut self, len: usize, strides: [isize; N]) {
        Axis { len, strides }.merge_into(&mut self.axes);
    }

    /// The same elements in the order in which the first array stores them.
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

    /// The offsets of the `nth` element.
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

    /// The elements of `range`, as runs along the fastest axis.
    #[inline(always)]
    pub fn runs(&self, range: Range<usize>) -> Runs<'_, N> {
        Runs { walk: self, range, row: [0; N], rows_left: 0 }
    }
}

/// Neighbours along the fastest axis of a [`Walk`].
pub struct Run<const N: usize> {
    /// The number of its first element in the walk.
    pub first: usize,
    pub offsets: [isize; N],
    pub len: usize,
}

pub struct Runs<'a, const N: usize> {
    walk: &'a Walk<N>,
    range: Range<usize>,
    /// The start of the last run's row, and how many rows follow it at one stride. Stepping
    /// through those needs no division.
    row: [isize; N],
    rows_left: usize,
}

impl<const N: usize> Iterator for Runs<'_, N> {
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
