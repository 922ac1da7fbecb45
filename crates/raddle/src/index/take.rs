//! Indexing along one axis: `take`, `take_along_axis` and `put_along_axis`.

use std::borrow::Cow;

use raddle_core::{
    AxisIndex, DType, During, Index, IndexMode, IndexPlan, Input, Item, MapOp, Result, Shape,
    Tuple, View, ensure,
};

use super::plan::index_on_backend;
use crate::array::{Array, Operand, Order, resolve_axis};

impl Array {
    /// Returns the slices at `indices` along `axis`. Without an axis, it indexes the flattened
    /// array.
    pub fn take(&self, indices: &Self, axis: Option<isize>, mode: IndexMode) -> Result<Self> {
        let run = || {
            let dtype = indices.dtype();
            ensure!(!dtype.is_inexact(), Type, "indices must be integers, not {dtype}");
            let indices = indices.as_integers()?;
            let source =
                if axis.is_none() || self.ndim() == 0 { self.flat()? } else { Cow::Borrowed(self) };
            let axis = resolve_axis(axis.unwrap_or(0), source.ndim())?;
            // NumPy checks indices inside its loop over the outer axes, so it checks none if that
            // loop is empty.
            let (before, rest) = source.shape().split_at(axis);
            let shape = [before, indices.shape(), &rest[1..]].concat();
            if (if mode == IndexMode::Raise { before } else { &shape }).contains(&0) {
                return View::allocate(self.backend(), &shape, self.dtype()).map(Self::owning);
            }
            source.gather_along(axis, &indices.view, mode)
        };
        run().during("take")
    }

    /// Stores the rows at `indices` in `out`, with no temporary array if `out` is C-contiguous. After
    /// an error, `out` may be partly written.
    pub fn take_rows_into(&self, indices: &Self, out: &Self) -> Result<()> {
        let is_direct = self.ndim() > 0
            && indices.dtype().is_integer()
            && out.shape() == [indices.shape(), &self.shape()[1..]].concat()
            && (out.device(), out.dtype()) == (self.device(), self.dtype())
            && out.size() > 0
            && out.is_writeable()
            && out.is_c_contiguous()
            && !out.may_share_memory(self)
            && !out.may_share_memory(indices);
        if !is_direct {
            return out.fill(&self.take(indices, Some(0), IndexMode::Raise)?).during("take");
        }
        let run = || {
            let positions = &*index_on_backend(self.backend(), &indices.view)?;
            let indices = [AxisIndex { positions, source_axis: 0 }];
            let plan = IndexPlan::new(&self.view, 0, &indices, IndexMode::Raise)?;
            self.backend().gather(&plan, &out.view)
        };
        run().during("take")
    }

    /// Indexes each 1-d slice along `axis` with the matching slice of `indices`.
    pub fn take_along_axis(&self, indices: &Self, axis: Option<isize>) -> Result<Self> {
        let run = || {
            let source = if axis.is_none() { self.flat()? } else { Cow::Borrowed(self) };
            source.get(&as_key(&source.indices_along_axis(indices, axis.unwrap_or(0))?))
        };
        run().during("take_along_axis")
    }

    /// Like [`take_along_axis`](Self::take_along_axis), for indices that are [known to be in
    /// bounds](Self::select_in_bounds).
    pub(crate) fn take_along_axis_in_bounds(&self, indices: &Self, axis: isize) -> Result<Self> {
        self.select_in_bounds(&as_key(&self.indices_along_axis(indices, axis)?))?.read()
    }

    /// Writes `values` where [`take_along_axis`](Self::take_along_axis) would read.
    pub fn put_along_axis<'a>(
        &self,
        indices: &Self,
        values: impl Into<Operand<'a>>,
        axis: Option<isize>,
    ) -> Result<()> {
        self.put_operand_along_axis(indices, values.into(), axis).during("put_along_axis")
    }

    fn put_operand_along_axis(
        &self,
        indices: &Self,
        values: Operand<'_>,
        axis: Option<isize>,
    ) -> Result<()> {
        self.check_writeable()?;
        if let Some(axis) = axis {
            return self.set(&as_key(&self.indices_along_axis(indices, axis)?), values);
        }
        if let Ok(flat) = self.reshape_to(&[self.size()], Order::C, Some(false)) {
            return flat.set(&as_key(&flat.indices_along_axis(indices, 0)?), values);
        }
        // Writing to a flat copy and copying that back would also store the unselected elements.
        self.select_in_bounds(&as_key(&self.unravel(indices)?))?.write(values)
    }

    /// Checks the bounds of indices into the flattened array, and converts them to one index array per
    /// axis. The array must not be empty.
    fn unravel(&self, flat_indices: &Self) -> Result<Vec<Self>> {
        // A gather from a broadcast vector of the same size checks the bounds.
        let stand_in = self.as_strided(&[self.size()], &[0])?;
        stand_in.get(&as_key(&stand_in.indices_along_axis(flat_indices, 0)?))?;
        let backend = self.backend();
        let quotients = flat_indices.on_backend(backend)?.astype(DType::Int64, Order::C)?.view;
        let mut coordinates = Vec::new();
        for &len in self.shape().iter().rev() {
            let operands = [Input::View(&quotients), Input::Item(Item::new(len as i64))];
            let remainders = View::allocate(backend, quotients.shape(), DType::Int64)?;
            backend.map(MapOp::Remainder, DType::Int64, &operands, &remainders)?;
            backend.map(MapOp::FloorDivide, DType::Int64, &operands, &quotients)?;
            coordinates.insert(0, Self::owning(remainders));
        }
        Ok(coordinates)
    }

    /// Returns one index array per axis: `indices` for `axis`, and an `arange` for each other axis.
    fn indices_along_axis(&self, indices: &Self, axis: isize) -> Result<Vec<Self>> {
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
            Self::arange_on(self.backend(), len)?.reshape_to(&shape, Order::C, None)
        };
        (0..ndim).map(positions_along).collect()
    }
}

fn as_key(arrays: &[Array]) -> Vec<Index<'_>> {
    arrays.iter().map(Index::from).collect()
}
