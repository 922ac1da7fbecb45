//! A key that has been checked against an array, ready to be read or written.

use raddle_core::{DType, During, Index, ResolvedKey, Result};

use crate::array::Array;

/// The elements of an array that a key selects. Creating a selection checks the key's shape and
/// integers, but reads no array data.
#[derive(Debug)]
pub struct Selection<'a> {
    pub(super) array: &'a Array,
    pub(super) key: ResolvedKey<'a>,
    /// Whether this is outer indexing, where each array in the key indexes its own axes
    /// independently. By NumPy's rules the arrays are broadcast together instead.
    pub(super) is_outer: bool,
    /// Whether the key is a single mask with the array's full shape.
    pub(super) is_whole_mask: bool,
    /// Whether the key's integer arrays are known to be in bounds.
    pub(super) is_in_bounds: bool,
}

impl Array {
    /// Selects elements by NumPy's indexing rules.
    #[inline(always)]
    pub fn select<'a>(&'a self, key: &[Index<'a>]) -> Result<Selection<'a>> {
        let is_whole_mask = matches!(key, [Index::Array(mask)]
            if mask.dtype() == DType::Bool && mask.shape() == self.shape());
        let key = ResolvedKey::new(self.layout(), key).during("getitem")?;
        Ok(Selection { array: self, key, is_outer: false, is_whole_mask, is_in_bounds: false })
    }

    /// Like [`select`](Self::select), for indices that raddle has computed or checked. A GPU then
    /// does not wait to learn whether one was bad.
    pub(crate) fn select_in_bounds<'a>(&'a self, key: &[Index<'a>]) -> Result<Selection<'a>> {
        Ok(Selection { is_in_bounds: true, ..self.select(key)? })
    }

    /// Selects elements by outer indexing: each array in the key indexes its own axes
    /// independently, as a slice does.
    pub fn select_outer<'a>(&'a self, key: &[Index<'a>]) -> Result<Selection<'a>> {
        Ok(Selection { is_outer: true, is_whole_mask: false, ..self.select(key).during("oindex")? })
    }
}

impl Selection<'_> {
    /// Whether [`read`](Self::read) returns a view, and so copies nothing.
    #[inline]
    pub fn is_view(&self) -> bool {
        self.key.advanced.is_empty() && !self.key.is_element
    }

    /// Whether the key has index arrays or masks.
    #[inline]
    pub fn has_arrays(&self) -> bool {
        !self.key.advanced.is_empty()
    }

    /// Estimates the number of elements that a read or write touches.
    #[inline]
    pub fn cost(&self) -> usize {
        let advanced = &self.key.advanced;
        let is_indexed = |axis: &usize| advanced.iter().any(|index| index.axes().contains(axis));
        let shape = self.key.layout.shape();
        let unindexed = (0..shape.len()).filter(|axis| !is_indexed(axis)).map(|axis| shape[axis]);
        let sizes = advanced.iter().map(|index| index.operand.size());
        let is_elementwise =
            !self.is_outer && advanced.iter().all(|index| index.operand.ndim() <= 1);
        let rows = if is_elementwise {
            sizes.max().unwrap_or(1)
        } else {
            sizes.fold(1, usize::saturating_mul)
        };
        unindexed.fold(rows, usize::saturating_mul)
    }
}
