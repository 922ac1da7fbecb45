//! Shapes and strides: where each element of an array lies in its buffer.

pub mod merge;
mod reshape;

use std::ops::Range;

use smallvec::SmallVec;

use crate::{DType, Result, Tuple, ensure, error};

/// The most axes that an array may have.
pub const MAX_AXES: usize = 64;

/// One number per axis, kept off the heap for up to four axes.
pub type Shape = SmallVec<[usize; 4]>;
/// The distance in bytes between adjacent elements along each axis.
pub type Strides = SmallVec<[isize; 4]>;

/// A shape, strides in bytes, and the offset of the first element. A [`View`](crate::View) is a layout
/// that has been checked to fit a buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    shape: Shape,
    strides: Strides,
    offset: isize,
}

impl Layout {
    /// A layout from its parts.
    pub fn new(shape: &[usize], strides: &[isize], offset: isize) -> Result<Self> {
        ensure!(
            shape.len() == strides.len(),
            Value,
            "shape {} has {} axes but strides {} has {}",
            Tuple(shape),
            shape.len(),
            Tuple(strides),
            strides.len()
        );
        Ok(Self::from_axes(shape.iter().copied().zip(strides.iter().copied()), offset))
    }

    /// A layout from each axis's length and stride.
    #[inline(always)]
    pub fn from_axes(axes: impl IntoIterator<Item = (usize, isize)>, offset: isize) -> Self {
        let mut layout = Self { offset, ..Self::default() };
        for (len, stride) in axes {
            layout.push_axis(len, stride);
        }
        layout
    }

    /// A contiguous layout in which `axes` lists the axes from the fastest varying to the slowest.
    #[inline(always)]
    pub fn packed(shape: &[usize], itemsize: usize, axes: impl Iterator<Item = usize>) -> Self {
        let mut layout = Self::from_axes(shape.iter().map(|&len| (len, 0)), 0);
        let mut stride = itemsize;
        for axis in axes {
            layout.strides[axis] = stride as isize;
            stride = stride.wrapping_mul(shape[axis].max(1));
        }
        layout
    }

    /// A contiguous layout in which the last axis varies fastest.
    #[inline(always)]
    pub fn c_order(shape: &[usize], itemsize: usize) -> Self {
        Self::packed(shape, itemsize, (0..shape.len()).rev())
    }

    /// The length of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The stride of each axis, in bytes.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The offset of the first element, in bytes.
    #[inline]
    pub fn offset(&self) -> isize {
        self.offset
    }

    /// Each axis's length and stride.
    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// Appends an axis.
    #[inline(always)]
    pub fn push_axis(&mut self, len: usize, stride: isize) {
        self.shape.push(len);
        self.strides.push(stride);
    }

    /// Moves the first element by `steps` strides.
    #[inline]
    pub fn advance(&mut self, steps: isize, stride: isize) {
        // Only an empty layout can wrap, and its offset is never used.
        self.offset = self.offset.wrapping_add(steps.wrapping_mul(stride));
    }

    /// A layout with only the listed axes, in that order.
    pub fn with_axes(&self, axes: impl IntoIterator<Item = usize>) -> Self {
        let axes = axes.into_iter().map(|axis| (self.shape[axis], self.strides[axis]));
        Self::from_axes(axes, self.offset)
    }

    /// NumPy's `C_CONTIGUOUS` flag.
    #[inline]
    pub fn is_c_contiguous(&self, itemsize: usize) -> bool {
        has_no_gaps(self.axes().rev(), itemsize) || self.shape.contains(&0)
    }

    /// NumPy's `F_CONTIGUOUS` flag.
    pub fn is_f_contiguous(&self, itemsize: usize) -> bool {
        has_no_gaps(self.axes(), itemsize) || self.shape.contains(&0)
    }

    /// The bytes from the lowest element to the end of the highest. `None` if that overflows.
    #[inline]
    pub fn extent(&self, itemsize: usize) -> Option<Range<isize>> {
        if self.shape.contains(&0) {
            return Some(0..0);
        }
        let (mut low, mut high) = (self.offset, self.offset.checked_add_unsigned(itemsize)?);
        for (len, stride) in self.axes() {
            let reach = stride.checked_mul(isize::try_from(len - 1).ok()?)?;
            low = low.checked_add(reach.min(0))?;
            high = high.checked_add(reach.max(0))?;
        }
        Some(low..high)
    }

    /// Whether two elements may share bytes. The test is conservative: it is true if some axis's
    /// stride is less than the span of the axes with smaller strides. Slicing and transposing never
    /// make such a layout.
    pub fn may_overlap_itself(&self, itemsize: usize) -> bool {
        let (shape, strides) = (self.shape(), self.strides());
        let rank = |axis: usize| (strides[axis].unsigned_abs(), axis);
        let reach = |axis: usize| rank(axis).0.saturating_mul(shape[axis].saturating_sub(1));
        let steps_too_little = |axis: usize| {
            let shorter = (0..shape.len()).filter(|&other| rank(other) < rank(axis));
            shape[axis] > 1
                && rank(axis).0 < shorter.map(reach).fold(itemsize, usize::saturating_add)
        };
        (0..shape.len()).any(steps_too_little) && !shape.contains(&0)
    }

    /// Whether this layout can be broadcast to `shape`.
    #[inline]
    pub fn broadcasts_to(&self, shape: &[usize]) -> bool {
        let mut pairs = self.shape.iter().rev().zip(shape.iter().rev());
        self.shape.len() <= shape.len() && pairs.all(|(&own, &len)| own == len || own == 1)
    }

    /// The stride along `axis` once this layout is broadcast to `ndim` axes.
    #[inline]
    pub fn broadcast_stride(&self, axis: usize, ndim: usize) -> isize {
        match (axis + self.shape.len()).checked_sub(ndim) {
            Some(own) if self.shape[own] != 1 => self.strides[own],
            _ => 0,
        }
    }

    /// Broadcasts to `shape`: new leading axes and axes of length one get a stride of zero.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        ensure!(
            self.broadcasts_to(shape),
            Value,
            "shape {} cannot be broadcast to shape {}",
            Tuple(&self.shape),
            Tuple(shape)
        );
        let strides = (0..shape.len()).map(|axis| self.broadcast_stride(axis, shape.len()));
        Ok(Self::from_axes(shape.iter().copied().zip(strides), self.offset))
    }

    pub(crate) fn set_offset(&mut self, offset: isize) {
        self.offset = offset;
    }
}

#[inline]
fn has_no_gaps(fastest_first: impl Iterator<Item = (usize, isize)>, itemsize: usize) -> bool {
    let mut expected = itemsize;
    for (len, stride) in fastest_first {
        if len != 1 && stride != expected as isize {
            return false;
        }
        expected = expected.wrapping_mul(len);
    }
    true
}

/// The number of elements in `shape`, or an error if the shape exceeds the limits on axes or bytes.
#[inline]
pub fn checked_size(shape: &[usize], dtype: DType) -> Result<usize> {
    ensure!(shape.len() <= MAX_AXES, Value, "{} axes exceed the limit of {MAX_AXES}", shape.len());
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len.max(1)));
    ensure!(
        bytes.is_some_and(|bytes| bytes <= isize::MAX as usize),
        Value,
        "shape {} of {dtype} exceeds the limit of {} bytes",
        Tuple(shape),
        isize::MAX
    );
    Ok(shape.iter().product())
}

/// The shape that all of `shapes` broadcast to.
#[inline]
pub fn broadcast_shapes<'a>(shapes: impl Iterator<Item = &'a [usize]> + Clone) -> Result<Shape> {
    let mut common = Shape::new();
    for _ in 0..shapes.clone().map(<[usize]>::len).max().unwrap_or(0) {
        common.push(1);
    }
    for shape in shapes.clone() {
        for (common_len, &len) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *common_len == 1 {
                *common_len = len;
            } else if len != 1 && len != *common_len {
                let all: Vec<String> = shapes.map(|shape| Tuple(shape).to_string()).collect();
                return Err(error!(Value, "shapes {} cannot be broadcast together", all.join(" ")));
            }
        }
    }
    Ok(common)
}
