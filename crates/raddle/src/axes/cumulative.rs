//! Running totals along an axis, and differences.

use raddle_core::{DType, During, Fold, Layout, MapOp, Result, Scan, Shape, Tuple, View, ensure};

use super::fold::extreme_dtype;
use crate::array::common_axis_order;
use crate::array::{along, resolve_axis};
use crate::{Array, Blank, Order, Reduction, map};

/// A longer axis is totalled in blocks, which is both parallel and more accurate.
const LONG_AXIS: usize = 4096;

impl Array {
    /// Running sums along `axis`, which a 1-d array may leave out; from zero if `from_identity`.
    pub fn cumulative_sum(
        &self,
        axis: Option<isize>,
        dtype: Option<DType>,
        from_identity: bool,
    ) -> Result<Self> {
        self.accumulate(Fold::Sum, axis, dtype, from_identity).during("cumulative_sum")
    }

    /// As [`cumulative_sum`](Self::cumulative_sum), for products.
    pub fn cumulative_prod(
        &self,
        axis: Option<isize>,
        dtype: Option<DType>,
        from_identity: bool,
    ) -> Result<Self> {
        self.accumulate(Fold::Product, axis, dtype, from_identity).during("cumulative_prod")
    }

    /// Each element less the one before it along `axis`, taken `times` over.
    pub fn diff(&self, times: usize, axis: isize) -> Result<Self> {
        let run = || {
            let (axis, mut result) = (resolve_axis(axis, self.ndim())?, self.clone());
            let op = if self.dtype() == DType::Bool { MapOp::NotEqual } else { MapOp::Subtract };
            let times = times.min(self.shape()[axis]);
            if self.size() == 0 {
                return self.get(&along(axis, times as isize..))?.copy(Order::Keep);
            }
            for _ in 0..times {
                result = map(
                    op,
                    &[
                        (&result.get(&along(axis, 1..))?).into(),
                        (&result.get(&along(axis, ..-1))?).into(),
                    ],
                )?;
            }
            Ok(result)
        };
        run().during("diff")
    }

    fn accumulate(
        &self,
        fold: Fold,
        axis: Option<isize>,
        dtype: Option<DType>,
        from_identity: bool,
    ) -> Result<Self> {
        ensure!(
            axis.is_some() || self.ndim() <= 1,
            Value,
            "shape {} needs an axis",
            Tuple(self.shape())
        );
        if self.ndim() == 0 {
            return self.reshape(&[1])?.accumulate(fold, axis, dtype, from_identity);
        }
        let axis = resolve_axis(axis.unwrap_or(0), self.ndim())?;
        let dtype = dtype.unwrap_or(Reduction::Sum.result_dtype(self.dtype()));
        let work = if dtype == DType::Bool { DType::Int64 } else { extreme_dtype(dtype) };
        let totals = scan(fold, &*self.counted_as(dtype)?, axis, work)?;
        if !from_identity {
            return totals.into_dtype(dtype);
        }
        let mut longer = Shape::from_slice(self.shape());
        longer[axis] += 1;
        let result = Blank::like(&totals, Order::Keep).shape(&longer).dtype(dtype).uncleared()?;
        result.set(&along(axis, ..1), fold == Fold::Product)?;
        result.set(&along(axis, 1..), &totals).map(|()| result)
    }
}

/// Totals in `work`. As in NumPy, their axes are stored in the order of the operand's.
fn scan(fold: Fold, x: &Array, axis: usize, work: DType) -> Result<Array> {
    if x.size() == 0 {
        return x.astype(work, Order::C);
    }
    let (order, len) = (common_axis_order(&[x], x.ndim()), x.shape()[axis]);
    let slower = order.iter().take_while(|&&other| other != axis);
    let lanes: usize = slower.map(|&other| x.shape()[other]).product();
    let shape = [lanes, len, x.size() / (lanes * len)];
    let stored = x.with_layout(x.layout().with_axes(order.iter().copied()))?;
    let values = &stored.reshape_to(&shape, Order::C, None)?.view;

    // Regrouping a product of floats could overflow where the product in order does not.
    let is_blocked = len > LONG_AXIS && (fold == Fold::Sum || !work.is_inexact());
    let block = if is_blocked { len.isqrt().max(1024) } else { len };
    let totals = View::allocate(x.backend(), &shape, work)?;
    x.backend().scan(&Scan { values, fold, block }, &totals)?;
    let layout = Layout::packed(x.shape(), work.size(), order.into_iter().rev());
    totals.with_layout(layout).map(Array::owning)
}
