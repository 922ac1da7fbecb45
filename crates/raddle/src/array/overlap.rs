//! Tests for arrays that share memory.

use std::borrow::Cow;

use raddle_core::{Result, View};

use super::{Array, Order};

impl Array {
    /// Whether the address ranges of two arrays intersect. If so, the arrays may still have no
    /// element in common.
    pub fn may_share_memory(&self, other: &Self) -> bool {
        self.view.may_overlap(&other.view)
    }

    /// Whether two elements of the array may share memory, as in a sliding window view.
    pub fn may_overlap_itself(&self) -> bool {
        self.view.may_overlap_itself()
    }

    /// Returns a copy if a write to `target` could change the array, and otherwise the array
    /// itself.
    #[inline]
    pub(crate) fn copy_if_overlaps(&self, target: &View) -> Result<Cow<'_, Self>> {
        if self.view.may_overlap(target) {
            self.copy(Order::Keep).map(Cow::Owned)
        } else {
            Ok(Cow::Borrowed(self))
        }
    }

    /// Whether each element has the same address and dtype as the matching element of `other`. It
    /// is false for a broadcast view, where elements share an address.
    pub(crate) fn is_same_view(&self, other: &View) -> bool {
        let mut axes = self.layout().axes().zip(other.strides());
        self.view.address() == other.address()
            && self.dtype() == other.dtype()
            && self.shape() == other.shape()
            && axes.all(|((len, ours), &theirs)| len == 1 || ours == theirs && ours != 0)
    }
}
