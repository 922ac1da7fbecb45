//! The indices of the nonzero elements.

use raddle_core::{DType, During, Layout, Result, View, ensure};

use crate::array::Array;

impl Array {
    /// Returns the coordinates of the nonzero elements in C order, as one `int64` array per axis.
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        ensure!(
            self.ndim() > 0,
            Value,
            "nonzero: a 0-d array has no coordinates; reshape it to (1,)"
        );
        let coordinates = self.coordinates(self.shape()).during("nonzero")?;
        let mut axes = Vec::with_capacity(self.ndim());
        for axis in 0..self.ndim() {
            axes.push(row_of(&coordinates, axis)?);
        }
        Ok(axes)
    }

    /// Returns the indices of the nonzero elements in the flattened array.
    pub fn flatnonzero(&self) -> Result<Self> {
        row_of(&self.coordinates(&[self.size()]).during("flatnonzero")?, 0)
    }

    /// Returns a matrix with a row for each axis of `shape` and a column for each nonzero element.
    /// `shape` must have the array's size.
    #[inline(always)]
    fn coordinates(&self, shape: &[usize]) -> Result<View> {
        let mask = self.backend().plan_mask(&self.as_dtype(DType::Bool)?.view)?;
        let out = View::allocate(self.backend(), &[shape.len(), mask.count()], DType::Int64)?;
        self.backend().nonzero(&mask, shape, &out)?;
        Ok(out)
    }
}

#[inline(always)]
fn row_of(coordinates: &View, axis: usize) -> Result<Array> {
    let (count, strides) = (coordinates.shape()[1], coordinates.strides());
    coordinates
        .with_layout(Layout::from_axes([(count, strides[1])], axis as isize * strides[0]))
        .map(Array::owning)
}
