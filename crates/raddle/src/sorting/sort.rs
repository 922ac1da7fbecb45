//! Sorting and searching. NaNs come last, and complex numbers go by their real parts first.

use raddle_core::{DType, During, IndexMode, Kind, MapOp, Result, Sort, Tuple, View, ensure};

use crate::array::resolve_axis;
use crate::{Array, Blank, Order, add, concat, key, promote_types};

impl Array {
    /// A copy that is sorted along `axis`.
    pub fn sort(&self, axis: isize, descending: bool) -> Result<Self> {
        let sorted = match self.dtype().kind() {
            Kind::Complex => self
                .argsort(axis, descending)
                .and_then(|order| self.take_along_axis(&order, Some(axis))),
            _ => self
                .by_rows(axis, |rows| sort_rows(rows, descending, false)?.into_dtype(self.dtype())),
        };
        sorted.during("sort")
    }

    /// The positions that sort it along `axis`. Equal elements keep their order.
    pub fn argsort(&self, axis: isize, descending: bool) -> Result<Self> {
        let sort = |rows: &Self| {
            if rows.dtype().kind() != Kind::Complex {
                return sort_rows(rows, descending, true);
            }
            // Stable sorts, from the least telling key to the most.
            let (re, im) = (rows.real()?, rows.imag()?);
            let is_nan = |part: &Self| part.apply(MapOp::IsNan)?.astype(DType::UInt8, Order::C);
            let nans = add(&add(&is_nan(&re)?, &is_nan(&re)?)?, &is_nan(&im)?)?;
            let mut order = sort_rows(&im, descending, true)?;
            for (keys, descending) in [(re, descending), (nans, false)] {
                order = order.take_along_axis(
                    &sort_rows(&keys.take_along_axis(&order, Some(1))?, descending, true)?,
                    Some(1),
                )?;
            }
            Ok(order)
        };
        self.by_rows(axis, sort).during("argsort")
    }

    /// Where each query would go in this sorted vector: before equal elements, or after them.
    /// With a `sorter`, that is what sorts the vector.
    pub fn search_sorted(
        &self,
        queries: &Self,
        after_equal: bool,
        sorter: Option<&Self>,
    ) -> Result<Self> {
        let run = || {
            self.check_same_device(queries)?;
            ensure!(
                self.ndim() == 1,
                Value,
                "it searches a 1-d array, not one of shape {}",
                Tuple(self.shape())
            );
            let mut sorted = self.clone();
            if let Some(sorter) = sorter {
                let (theirs, ours) = (Tuple(sorter.shape()), Tuple(self.shape()));
                ensure!(
                    sorter.shape() == self.shape(),
                    Value,
                    "sorter has shape {theirs}, but the array has {ours}"
                );
                sorted = self.take(sorter, Some(0), IndexMode::Raise)?;
            }
            let out = Blank::like(queries, Order::C).dtype(DType::Int64);
            if self.size() == 0 || queries.size() == 0 {
                return out.zeros();
            }
            let mut queries = queries.clone();
            if promote_types(self.dtype(), queries.dtype()).kind() == Kind::Complex {
                // Their ranks among them all are in the same order.
                let ranks = concat(&[&sorted, &queries], None)?.unique(true).inverse()?;
                (sorted, queries) = (
                    ranks.get(key![..self.size() as isize])?,
                    ranks.get(key![self.size() as isize..])?,
                );
            }
            let (out, dtype) =
                (out.uncleared()?, sortable(promote_types(sorted.dtype(), queries.dtype())));
            self.backend().search_sorted(
                &sorted.packed_as(dtype)?.view,
                &queries.packed_as(dtype)?.view,
                after_equal,
                &out.view,
            )?;
            Ok(out)
        };
        run().during("searchsorted")
    }

    /// Applies `work` to a matrix that has `axis` as its rows.
    fn by_rows(&self, axis: isize, work: impl FnOnce(&Self) -> Result<Self>) -> Result<Self> {
        let axis = resolve_axis(axis, self.ndim())? as isize;
        let moved = self.move_axes(&[axis], &[-1])?;
        let (&len, others) = moved.shape().split_last().expect("it has that axis");
        let rows = work(&moved.reshape_to(&[others.iter().product(), len], Order::C, None)?)?;
        let result = rows.reshape_to(moved.shape(), Order::C, None)?.move_axes(&[-1], &[axis])?;
        Ok(Self::owning(result.packed_as(result.dtype())?.view.clone()))
    }
}

fn sortable(dtype: DType) -> DType {
    if dtype == DType::Bool { DType::UInt8 } else { dtype }
}

fn sort_rows(rows: &Array, descending: bool, gives_positions: bool) -> Result<Array> {
    let values = &rows.packed_as(sortable(rows.dtype()))?.view;
    let job = Sort { values, descending, gives_positions };
    match values.size() {
        0 => View::allocate(rows.backend(), rows.shape(), job.result_dtype()),
        _ => rows.backend().sort(&job),
    }
    .map(Array::owning)
}
