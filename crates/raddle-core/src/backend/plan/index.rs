//! The plan for reading or writing the elements that index arrays select.

use crate::{
    Error, ErrorFields, MAX_AXES, MapOp, Result, Shape, View, broadcast_shapes, ensure, error,
};

/// What to do with an index outside its axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IndexMode {
    /// Count a negative index from the end, once. Anything still outside is an error.
    #[default]
    Raise,
    /// Take the index modulo the axis's length.
    Wrap,
    /// Move the index to the nearer end of the axis. A negative index gives the first element.
    Clip,
}

/// How a scatter combines each value with the target's element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Combine {
    /// The operation, which is applied in the dtype of the values.
    pub op: MapOp,
    /// Whether the result must be that of applying the values in index order. If not, a back end
    /// may order and group them in any way, and round floats to the target's dtype at any step.
    pub is_ordered: bool,
}

/// Integer positions along one axis.
#[derive(Clone, Copy, Debug)]
pub struct AxisIndex<'a> {
    /// The positions, of any integer dtype. A large unsigned value is never read as negative.
    pub positions: &'a View,
    /// The axis's number in the array that the user indexed, for error messages.
    pub source_axis: usize,
}

/// A gather or scatter by index arrays.
///
/// The axes of `base` are: `outer` unindexed axes, one axis for each of `indices`, then more
/// unindexed axes. In the result, the broadcast shape of the indices replaces the indexed axes.
#[derive(Debug)]
pub struct IndexPlan<'a> {
    base: &'a View,
    outer: usize,
    indices: &'a [AxisIndex<'a>],
    mode: IndexMode,
    is_in_bounds: bool,
    shape: Shape,
}

impl<'a> IndexPlan<'a> {
    /// Checks that the indices broadcast together. Their values are checked when they are used.
    #[inline(always)]
    pub fn new(
        base: &'a View,
        outer: usize,
        indices: &'a [AxisIndex<'a>],
        mode: IndexMode,
    ) -> Result<Self> {
        ensure!(!indices.is_empty(), Index, "a plan needs at least one index array");
        let (before, rest) = base.shape().split_at(outer);
        let after = &rest[indices.len()..];
        let mut shape = Shape::new();
        let mut append = |lens: &[usize]| lens.iter().for_each(|&len| shape.push(len));
        append(before);
        match indices {
            [only] => append(only.positions.shape()),
            _ => append(
                &broadcast_shapes(indices.iter().map(|index| index.positions.shape()))
                    .map_err(|mismatch| error!(Index, "index arrays of {mismatch}"))?,
            ),
        }
        append(after);
        let ndim = shape.len();
        ensure!(ndim <= MAX_AXES, Index, "the key makes {ndim} axes; the limit is {MAX_AXES}");
        Ok(Self { base, outer, indices, mode, is_in_bounds: false, shape })
    }

    /// Says whether every index is known to be inside its axis, as those that raddle computes are.
    /// A back end then need not report a bad index, but must still stay inside the base.
    #[inline]
    pub fn known_in_bounds(mut self, is_in_bounds: bool) -> Self {
        self.is_in_bounds = is_in_bounds;
        self
    }

    /// Whether an index could be an error. If not, a device need not make the host wait for a check.
    pub fn may_have_bad_index(&self) -> bool {
        let has_empty_axis = (0..self.indices.len()).any(|nth| self.axis_len(nth) == 0);
        has_empty_axis || self.mode == IndexMode::Raise && !self.is_in_bounds
    }

    /// The array that is read or written.
    #[inline]
    pub fn base(&self) -> &'a View {
        self.base
    }

    /// The number of unindexed axes before the indexed ones.
    #[inline]
    pub fn outer(&self) -> usize {
        self.outer
    }

    /// The number of unindexed axes after the indexed ones.
    #[inline]
    pub fn inner(&self) -> usize {
        self.base.ndim() - self.outer - self.indices.len()
    }

    /// The index arrays.
    #[inline]
    pub fn indices(&self) -> &'a [AxisIndex<'a>] {
        self.indices
    }

    /// What to do with an index outside its axis.
    #[inline]
    pub fn mode(&self) -> IndexMode {
        self.mode
    }

    /// The shape of the selected elements.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The shape that the index arrays broadcast to.
    #[inline]
    pub fn index_shape(&self) -> &[usize] {
        &self.shape[self.outer..self.shape.len() - self.inner()]
    }

    /// The length of the axis that the `nth` index array indexes.
    #[inline]
    pub fn axis_len(&self, nth: usize) -> usize {
        self.base.shape()[self.outer + nth]
    }

    /// The error for finding `value` in the `nth` index array.
    pub fn out_of_bounds(&self, nth: usize, value: i128) -> Error {
        out_of_bounds(value, self.indices[nth].source_axis, self.axis_len(nth))
    }

    /// The error for when a kernel found a bad index but a second check finds none, because
    /// another thread has overwritten it.
    pub fn changed_meanwhile(&self) -> Error {
        error!(Index, "an index was out of bounds, and another thread has changed it since")
    }
}

pub(crate) fn out_of_bounds(index: i128, axis: usize, len: usize) -> Error {
    let fields =
        ErrorFields { index: Some(index), axis: Some(axis), size: Some(len), segment: None };
    error!(Index, "index {index} is out of bounds for axis {axis} with size {len}")
        .with_fields(fields)
}
