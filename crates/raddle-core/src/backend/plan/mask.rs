//! The plan for reading or writing the elements that a boolean mask selects.

use std::fmt;

use crate::Buffer;

/// A private copy of a mask, with its count of set elements. Because it is a copy, later changes to
/// the user's mask cannot make a kernel write past its output.
pub struct MaskPlan {
    size: usize,
    count: usize,
    data: Buffer,
}

impl fmt::Debug for MaskPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "MaskPlan({} of {} set)", self.count, self.size)
    }
}

impl MaskPlan {
    /// Records that `count` of a mask's `size` elements are set.
    ///
    /// # Safety
    /// `data` must describe such a mask in the form that its backend's kernels expect.
    #[inline]
    pub unsafe fn new(size: usize, count: usize, data: Buffer) -> Self {
        Self { size, count, data }
    }

    /// The number of elements in the mask.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The number of elements that are set.
    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The mask, in the format that its backend chose.
    #[inline]
    pub fn data(&self) -> &Buffer {
        &self.data
    }
}
