//! What a key such as `[1:5, None, ids]` means for a layout. No data is touched.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use smallvec::SmallVec;

use super::index::out_of_bounds;
use crate::{DType, Layout, MAX_AXES, Result, View, ensure};

/// Python's `start:stop:step`. Negative bounds count from the end, and all are clamped to the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The first position. The default is the axis's start, or its end if `step` is negative.
    pub start: Option<isize>,
    /// The position to stop before. By default the slice runs to the far end of the axis.
    pub stop: Option<isize>,
    /// The distance between positions. Zero is an error.
    pub step: isize,
}

impl Slice {
    /// `range`, taking every `step`th position: `Slice::stepped(.., -1)` reverses an axis.
    pub fn stepped(range: impl Into<Self>, step: isize) -> Self {
        Self { step, ..range.into() }
    }

    /// The first position, the number of positions and the step, on an axis of `len`.
    #[inline]
    pub fn locate(self, len: usize) -> Result<(isize, usize, isize)> {
        ensure!(self.step != 0, Value, "a slice's step cannot be zero");
        let len = len as isize;
        let (low, high) = if self.step > 0 { (0, len) } else { (-1, len - 1) };
        let clamp = |bound: isize| if bound < 0 { (bound + len).max(low) } else { bound.min(high) };
        let (from, to) = if self.step > 0 { (low, high) } else { (high, low) };
        let (start, stop) = (self.start.map_or(from, clamp), self.stop.map_or(to, clamp));
        let distance = (stop - start) * self.step.signum();
        Ok(match self.step.unsigned_abs() {
            _ if distance <= 0 => (0, 0, 1),
            1 => (start, distance as usize, self.step),
            step => (start, (distance as usize).div_ceil(step), self.step),
        })
    }
}

/// One entry of a key.
#[derive(Clone, Copy, Debug)]
pub enum Index<'a> {
    /// One position, which removes the axis. A negative position counts from the end.
    At(isize),
    /// Evenly spaced positions.
    Slice(Slice),
    /// A new axis of length one: Python's `None`.
    NewAxis,
    /// As many whole axes as the rest of the key leaves: Python's `...`.
    Ellipsis,
    /// An array of positions, or a mask over as many axes as it has.
    Array(&'a View),
}

macro_rules! slice_from {
    ($($range:ty => |$value:pat_param| $bounds:expr;)*) => {$(
        impl From<$range> for Slice {
            fn from($value: $range) -> Self {
                let (start, stop) = $bounds;
                Self { start, stop, step: 1 }
            }
        }

        impl From<$range> for Index<'_> {
            fn from(range: $range) -> Self {
                Self::Slice(range.into())
            }
        }
    )*};
}

slice_from! {
    Range<isize> => |range| (Some(range.start), Some(range.end));
    RangeFrom<isize> => |range| (Some(range.start), None);
    RangeTo<isize> => |range| (None, Some(range.end));
    RangeFull => |_| (None, None);
}

impl From<isize> for Index<'_> {
    fn from(position: isize) -> Self {
        Self::At(position)
    }
}

impl From<Slice> for Index<'_> {
    fn from(slice: Slice) -> Self {
        Self::Slice(slice)
    }
}

/// An index array or mask in a key (what NumPy calls an advanced index), and the axis it applies to.
#[derive(Clone, Copy, Debug)]
pub struct AdvancedIndex<'a> {
    /// The positions or the mask.
    pub operand: &'a View,
    /// The first axis of [`ResolvedKey::layout`] that the operand indexes.
    pub axis: usize,
    /// The same axis, numbered in the array that the user indexed, for error messages.
    pub source_axis: usize,
}

impl AdvancedIndex<'_> {
    /// Whether the operand is a mask.
    #[inline]
    pub fn is_mask(&self) -> bool {
        self.operand.dtype() == DType::Bool
    }

    /// The axes of [`ResolvedKey::layout`] that the operand indexes. A 0-d mask indexes a new axis
    /// of length one.
    #[inline]
    pub fn axes(&self) -> Range<usize> {
        self.axis..self.axis + if self.is_mask() { self.operand.ndim().max(1) } else { 1 }
    }
}

/// A key, split into the view that its basic entries make and the arrays that index that view.
#[derive(Debug, Default)]
pub struct ResolvedKey<'a> {
    /// The layout after integers, slices and new axes. Axes that arrays index are still whole.
    pub layout: Layout,
    /// The index arrays and masks, in order.
    pub advanced: SmallVec<[AdvancedIndex<'a>; 2]>,
    /// The number of the result's axes that come before those made by the index arrays. By NumPy's
    /// rule it is zero if a slice, `...` or new axis separates two arrays or integers in the key.
    pub outer: usize,
    /// Whether the key is one integer for each axis and nothing else.
    pub is_element: bool,
}

impl<'a> ResolvedKey<'a> {
    /// Checks `key` against `source` and applies its basic entries.
    #[inline(always)]
    pub fn new(source: &Layout, key: &[Index<'a>]) -> Result<Self> {
        let (shape, strides) = (source.shape(), source.strides());
        let spare_axes = shape.len() - count_indexed_axes(key, shape.len())?;
        let mut resolved = Self { is_element: spare_axes == 0, ..Self::default() };
        resolved.layout.set_offset(source.offset());
        let mut axis = 0;
        let mut last_advanced = None;

        for (entry, &index) in key.iter().enumerate() {
            let layout = &mut resolved.layout;
            if matches!(index, Index::At(_) | Index::Array(_)) {
                match last_advanced.replace(entry) {
                    None => resolved.outer = layout.shape().len(),
                    Some(last) if last + 1 != entry => resolved.outer = 0,
                    Some(_) => {}
                }
            } else {
                resolved.is_element = false;
            }
            let mut whole_axes = 0;
            match index {
                Index::At(position) => {
                    let len = shape[axis];
                    let found = from_start(position, len);
                    layout.advance(
                        found.ok_or_else(|| out_of_bounds(position as i128, axis, len))?,
                        strides[axis],
                    );
                    axis += 1;
                }
                Index::Slice(slice) => {
                    layout.push_slice(slice, shape[axis], strides[axis])?;
                    axis += 1;
                }
                Index::NewAxis => layout.push_axis(1, 0),
                Index::Ellipsis => whole_axes = spare_axes,
                Index::Array(operand) => {
                    let array =
                        AdvancedIndex { operand, axis: layout.shape().len(), source_axis: axis };
                    resolved.advanced.push(array);
                    resolved.is_element &= !array.is_mask() && operand.ndim() == 0;
                    whole_axes = if array.is_mask() { operand.ndim() } else { 1 };
                    if array.is_mask() {
                        check_mask_shape(operand.shape(), shape, axis)?;
                    }
                    if whole_axes == 0 {
                        layout.push_axis(1, 0);
                    }
                }
            }
            for _ in 0..whole_axes {
                layout.push_axis(shape[axis], strides[axis]);
                axis += 1;
            }
        }
        for axis in axis..shape.len() {
            resolved.layout.push_axis(shape[axis], strides[axis]);
        }
        if resolved.advanced.is_empty() {
            resolved.outer = 0;
        }
        let ndim = resolved.layout.shape().len();
        ensure!(ndim <= MAX_AXES, Index, "the key makes {ndim} axes; the limit is {MAX_AXES}");
        Ok(resolved)
    }

    /// A fast path for valid keys of only slices and integers that leave at least one axis. It
    /// returns `None` for any other key. [`new`](Self::new) would double the cost of these common keys.
    #[inline(always)]
    pub fn view(source: &Layout, key: &[Index<'_>]) -> Option<Layout> {
        let mut layout = Layout::from_axes([], source.offset());
        let mut axes = source.axes();
        for &index in key {
            let (len, stride) = axes.next()?;
            match index {
                Index::At(position) => layout.advance(from_start(position, len)?, stride),
                Index::Slice(slice) => layout.push_slice(slice, len, stride).ok()?,
                _ => return None,
            }
        }
        axes.for_each(|(len, stride)| layout.push_axis(len, stride));
        (!layout.shape().is_empty()).then_some(layout)
    }

    /// Whether the layout's axes already have the order that
    /// [`indexed_axes_together`](Self::indexed_axes_together) returns.
    #[inline]
    pub fn is_in_plan_order(&self) -> bool {
        let follows =
            |next, array: &AdvancedIndex<'_>| (array.axis == next).then(|| array.axes().end);
        self.advanced.iter().try_fold(self.outer, follows).is_some()
    }

    /// The layout with its axes in the order that plans use: outer, indexed, then the rest.
    pub fn indexed_axes_together(&self) -> Layout {
        let indexed = self.advanced.iter().flat_map(AdvancedIndex::axes);
        let rest = (self.outer..self.layout.shape().len())
            .filter(|axis| !self.advanced.iter().any(|array| array.axes().contains(axis)));
        self.layout.with_axes((0..self.outer).chain(indexed).chain(rest))
    }
}

impl Layout {
    /// Appends the axis that results from slicing an axis of this length and stride.
    #[inline(always)]
    fn push_slice(&mut self, slice: Slice, len: usize, stride: isize) -> Result<()> {
        let (start, count, step) = slice.locate(len)?;
        self.advance(start, stride);
        self.push_axis(count, stride.wrapping_mul(step));
        Ok(())
    }
}

#[inline(always)]
fn from_start(position: isize, len: usize) -> Option<isize> {
    let position = if position < 0 { position + len as isize } else { position };
    ((position as usize) < len).then_some(position)
}

#[inline]
fn count_indexed_axes(key: &[Index<'_>], ndim: usize) -> Result<usize> {
    let (mut count, mut ellipses) = (0, 0);
    for index in key {
        match index {
            Index::At(_) | Index::Slice(_) => count += 1,
            Index::NewAxis => {}
            Index::Ellipsis => ellipses += 1,
            Index::Array(mask) if mask.dtype() == DType::Bool => count += mask.ndim(),
            Index::Array(positions) => {
                let dtype = positions.dtype();
                ensure!(
                    dtype.is_integer(),
                    Index,
                    "an index array must hold integers or booleans, not {dtype}"
                );
                count += 1;
            }
        }
    }
    ensure!(ellipses <= 1, Index, "a key may have one ellipsis, but this has {ellipses}");
    ensure!(count <= ndim, Index, "too many indices: {count} for an array with {ndim} axes");
    Ok(count)
}

#[inline]
fn check_mask_shape(mask: &[usize], shape: &[usize], first_axis: usize) -> Result<()> {
    for (axis, &mask_len) in (first_axis..).zip(mask) {
        // NumPy lets an empty axis of a mask stand for an axis of any length.
        ensure!(
            mask_len == shape[axis] || mask_len == 0,
            Index,
            "a mask of length {mask_len} does not match axis {axis} with size {}",
            shape[axis]
        );
    }
    Ok(())
}
