//! NumPy's named forms of indexing.

use std::borrow::Cow;

use raddle_core::{AxisIndex, DType, During, Index, IndexMode, IndexPlan, Result, Shape, Tuple};
use raddle_core::{Layout, MapOp, View, ensure};

use super::selection::{gather, index_on};
use crate::array::resolve_axis;
use crate::{Array, Operand, Order, map};

impl Array {
    /// The slices at `indices` along `axis`, or along the flattened array.
    pub fn take(&self, indices: &Self, axis: Option<isize>, mode: IndexMode) -> Result<Self> {
        let run = || {
            let dtype = indices.dtype();
            ensure!(!dtype.is_inexact(), Type, "indices must be integers, not {dtype}");
            let indices = indices.as_integers()?;
            let source =
                if axis.is_none() || self.ndim() == 0 { self.flat()? } else { Cow::Borrowed(self) };
            let axis = resolve_axis(axis.unwrap_or(0), source.ndim())?;
            // NumPy checks an index only when its loop over the outer axes reaches it.
            let (before, rest) = source.shape().split_at(axis);
            let shape = [before, indices.shape(), &rest[1..]].concat();
            if (if mode == IndexMode::Raise { before } else { &shape }).contains(&0) {
                return View::allocate(self.backend(), &shape, self.dtype()).map(Self::owning);
            }
            source.take_along(axis, &indices.view, mode)
        };
        run().during("take")
    }

    #[inline(always)]
    pub(super) fn take_along(
        &self,
        axis: usize,
        positions: &View,
        mode: IndexMode,
    ) -> Result<Self> {
        let positions = &*index_on(self.backend(), positions)?;
        gather(&IndexPlan::new(
            &self.view,
            axis,
            &[AxisIndex { positions, source_axis: axis }],
            mode,
        )?)
    }

    /// For each 1-d slice along `axis`, the elements at the matching slice of `indices`.
    pub fn take_along_axis(&self, indices: &Self, axis: Option<isize>) -> Result<Self> {
        let run = || {
            let source = if axis.is_none() { self.flat()? } else { Cow::Borrowed(self) };
            source.along_axis(indices, axis.unwrap_or(0), |key| source.get(key))
        };
        run().during("take_along_axis")
    }

    /// Writes `values` where [`take_along_axis`](Self::take_along_axis) would read.
    pub fn put_along_axis<'a>(
        &self,
        indices: &Self,
        values: impl Into<Operand<'a>>,
        axis: Option<isize>,
    ) -> Result<()> {
        let run = || {
            self.check_writeable()?;
            if let Some(axis) = axis {
                return self.along_axis(indices, axis, |key| self.set(key, values));
            }
            if let Ok(flat) = self.reshape_to(&[self.size()], Order::C, Some(false)) {
                return flat.along_axis(indices, 0, |key| flat.set(key, values));
            }
            // Writing to a flat copy and storing it back would also store the unselected elements.
            let coordinates = self.unravel(indices)?;
            self.set(&coordinates.iter().map(Index::from).collect::<Vec<_>>(), values)
        };
        run().during("put_along_axis")
    }

    /// Checks positions in the flattened array, which is not empty, and returns their coordinates.
    fn unravel(&self, positions: &Self) -> Result<Vec<Self>> {
        let flat_shaped = self.as_strided(&[self.size()], &[0])?;
        flat_shaped.along_axis(positions, 0, |key| flat_shaped.get(key))?;
        let mut rest = positions.on(self.backend())?.astype(DType::Int64, Order::C)?;
        let mut coordinates = Vec::new();
        for &len in self.shape().iter().rev() {
            let operands = [(&rest).into(), (len as i64).into()];
            coordinates.insert(0, map(MapOp::Remainder, &operands)?);
            rest = map(MapOp::FloorDivide, &operands)?;
        }
        Ok(coordinates)
    }

    /// The coordinates of the elements that are not zero, in C order: one `int64` array per axis.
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

    /// The positions, in the flattened array, of the elements that are not zero.
    pub fn flatnonzero(&self) -> Result<Self> {
        row_of(&self.coordinates(&[self.size()]).during("flatnonzero")?, 0)
    }

    #[inline(always)]
    fn coordinates(&self, shape: &[usize]) -> Result<View> {
        let mask = self.backend().plan_mask(&self.as_dtype(DType::Bool)?.view)?;
        let out = View::allocate(self.backend(), &[shape.len(), mask.count()], DType::Int64)?;
        self.backend().nonzero(&mask, shape, &out)?;
        Ok(out)
    }

    /// Calls `use_key` with `indices` for `axis`, and every position in turn for the other axes.
    fn along_axis<T>(
        &self,
        indices: &Self,
        axis: isize,
        use_key: impl FnOnce(&[Index<'_>]) -> Result<T>,
    ) -> Result<T> {
        let (ndim, dtype) = (self.ndim(), indices.dtype());
        let axis = resolve_axis(axis, ndim)?;
        ensure!(dtype.is_integer(), Index, "indices must be integers, not {dtype}");
        ensure!(
            indices.ndim() == ndim,
            Value,
            "indices of shape {} need the {ndim} axes of shape {}",
            Tuple(indices.shape()),
            Tuple(self.shape())
        );
        let positions_along = |other: usize| {
            if other == axis {
                return Ok(indices.clone());
            }
            let len = self.shape()[other];
            let shape: Shape = (0..ndim).map(|nth| if nth == other { len } else { 1 }).collect();
            Self::count_up(self.backend(), len)?.reshape_to(&shape, Order::C, None)
        };
        let arrays = (0..ndim).map(positions_along).collect::<Result<Vec<_>>>()?;
        use_key(&arrays.iter().map(Index::from).collect::<Vec<_>>())
    }
}

#[inline(always)]
fn row_of(coordinates: &View, axis: usize) -> Result<Array> {
    let (count, strides) = (coordinates.shape()[1], coordinates.strides());
    coordinates
        .with_layout(Layout::from_axes([(count, strides[1])], axis as isize * strides[0]))
        .map(Array::owning)
}
