//! Sorts and partitions. NaNs come last, and complex numbers are ordered by their real parts first.

use raddle_core::{DType, During, Kind, MapOp, Result, Sort, View, ensure};

use crate::array::{Array, Order, resolve_axis};
use crate::elementwise::add;

impl Array {
    /// Returns a copy that is sorted along `axis`.
    pub fn sort(&self, axis: isize, descending: bool) -> Result<Self> {
        let sorted = match self.dtype().kind() {
            Kind::Complex => self
                .argsort(axis, descending)
                .and_then(|order| self.take_along_axis_in_bounds(&order, axis)),
            Kind::Bool => {
                self.by_rows(axis, |rows| sort_rows(rows, descending, false)?.view_as(DType::Bool))
            }
            _ => self.by_rows(axis, |rows| sort_rows(rows, descending, false)),
        };
        sorted.during("sort")
    }

    /// Returns the indices that sort the array along `axis`. The sort is stable.
    pub fn argsort(&self, axis: isize, descending: bool) -> Result<Self> {
        let sort = |rows: &Self| {
            if rows.dtype().kind() != Kind::Complex {
                return sort_rows(rows, descending, true);
            }
            // Use a stable sort for each key, from the least significant to the most: the imaginary
            // part, the real part, then which parts are NaN (`2 * isnan(re) + isnan(im)`).
            let (re, im) = (rows.real()?, rows.imag()?);
            let is_nan = |part: &Self| part.apply(MapOp::IsNan)?.astype(DType::UInt8, Order::C);
            let nan_class = add(&add(&is_nan(&re)?, &is_nan(&re)?)?, &is_nan(&im)?)?;
            let mut order = sort_rows(&im, descending, true)?;
            for (keys, descending) in [(re, descending), (nan_class, false)] {
                let keys = keys.take_along_axis_in_bounds(&order, -1)?;
                order =
                    order.take_along_axis_in_bounds(&sort_rows(&keys, descending, true)?, -1)?;
            }
            Ok(order)
        };
        self.by_rows(axis, sort).during("argsort")
    }

    /// Returns what an ascending [`sort`](Self::sort) gives, or with `gives_positions` an
    /// [`argsort`](Self::argsort), but in any order between the `places` of `axis`, which ascend.
    pub fn partition(&self, places: &[usize], axis: isize, gives_positions: bool) -> Result<Self> {
        let len = self.shape()[resolve_axis(axis, self.ndim())?];
        ensure!(
            places.is_sorted_by(|a, b| a < b) && places.iter().all(|&place| place < len),
            Value,
            "the places {places:?} must ascend, and be less than {len}"
        );
        let is_selectable =
            self.size() > 0 && !matches!(self.dtype().kind(), Kind::Complex | Kind::Bool);
        match self.backend().order_statistics().filter(|_| is_selectable) {
            Some(statistics) => self.by_rows(axis, |rows| {
                let values = &rows.contiguous_as(rows.dtype())?.view;
                let plan = Sort { values, descending: false, gives_positions };
                statistics.partition(&plan, places).map(Self::owning)
            }),
            None if gives_positions => self.argsort(axis, false),
            None => self.sort(axis, false),
        }
    }

    /// Moves `axis` to the end, applies `sort_each_row`, and moves the axis back.
    fn by_rows(
        &self,
        axis: isize,
        sort_each_row: impl FnOnce(&Self) -> Result<Self>,
    ) -> Result<Self> {
        let axis = resolve_axis(axis, self.ndim())? as isize;
        let result = if axis + 1 == self.ndim() as isize {
            sort_each_row(self)?
        } else {
            sort_each_row(&self.move_axes(&[axis], &[-1])?)?.move_axes(&[-1], &[axis])?
        };
        Ok(Self::owning(result.contiguous_as(result.dtype())?.view.clone()))
    }
}

/// Returns the dtype that backends sort and search `dtype` as.
pub(super) fn sortable(dtype: DType) -> DType {
    if dtype == DType::Bool { DType::UInt8 } else { dtype }
}

fn sort_rows(rows: &Array, descending: bool, gives_positions: bool) -> Result<Array> {
    let values = &rows.contiguous_as(sortable(rows.dtype()))?.view;
    let plan = Sort { values, descending, gives_positions };
    match values.size() {
        0 => View::allocate(rows.backend(), rows.shape(), plan.result_dtype()),
        _ => rows.backend().sort(&plan),
    }
    .map(Array::owning)
}
