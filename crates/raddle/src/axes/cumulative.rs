//! Cumulative sums and products along an axis, and `diff`.

use raddle_core::{DType, During, Fold, Layout, MapOp, Result, Scan, Shape, Tuple, View, ensure};

use super::fold::widen_half;
use crate::array::{Array, Blank, Order, common_axis_order, key_for_axis, resolve_axis, sum_dtype};
use crate::elementwise::map;

/// An axis longer than this is scanned in blocks, which is both parallel and more accurate.
const LONG_AXIS: usize = 4096;

impl Array {
    /// Returns the cumulative sums along `axis`, which is optional for a 1-d array. If
    /// `from_identity` is set, the result starts with an extra zero.
    pub fn cumulative_sum(
        &self,
        axis: Option<isize>,
        dtype: Option<DType>,
        from_identity: bool,
    ) -> Result<Self> {
        self.accumulate(Fold::Sum, axis, dtype, from_identity).during("cumulative_sum")
    }

    /// Like [`cumulative_sum`](Self::cumulative_sum), for products. The extra first element is one.
    pub fn cumulative_prod(
        &self,
        axis: Option<isize>,
        dtype: Option<DType>,
        from_identity: bool,
    ) -> Result<Self> {
        self.accumulate(Fold::Product, axis, dtype, from_identity).during("cumulative_prod")
    }

    /// Returns the differences `x[i + 1] - x[i]` along `axis`, applied `times` times.
    pub fn diff(&self, times: usize, axis: isize) -> Result<Self> {
        let run = || {
            let (axis, mut result) = (resolve_axis(axis, self.ndim())?, self.clone());
            let op = if self.dtype() == DType::Bool { MapOp::NotEqual } else { MapOp::Subtract };
            let times = times.min(self.shape()[axis]);
            if self.size() == 0 {
                return self.get(&key_for_axis(axis, times as isize..))?.copy(Order::Keep);
            }
            for _ in 0..times {
                result = map(
                    op,
                    &[
                        (&result.get(&key_for_axis(axis, 1..))?).into(),
                        (&result.get(&key_for_axis(axis, ..-1))?).into(),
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
        let dtype = dtype.unwrap_or(sum_dtype(self.dtype()));
        let accumulator = if dtype == DType::Bool { DType::Int64 } else { widen_half(dtype) };
        let totals = scan(fold, &*self.cast_for_accumulation(dtype)?, axis, accumulator)?;
        if !from_identity {
            return totals.into_dtype(dtype);
        }
        let mut longer = Shape::from_slice(self.shape());
        longer[axis] += 1;
        let result =
            Blank::like(&totals, Order::Keep).shape(&longer).dtype(dtype).uninitialized()?;
        result.set(&key_for_axis(axis, ..1), fold == Fold::Product)?;
        result.set(&key_for_axis(axis, 1..), &totals).map(|()| result)
    }
}

/// Returns cumulative sums or products in the dtype `accumulator`. As in NumPy, the result keeps
/// the operand's memory order.
fn scan(fold: Fold, x: &Array, axis: usize, accumulator: DType) -> Result<Array> {
    if x.size() == 0 {
        return x.astype(accumulator, Order::C);
    }
    let (order, len) = (common_axis_order(&[x], x.ndim()), x.shape()[axis]);
    let slower = order.iter().take_while(|&&other| other != axis);
    let outer: usize = slower.map(|&other| x.shape()[other]).product();
    let shape = [outer, len, x.size() / (outer * len)];
    let stored = x.with_layout(x.layout().with_axes(order.iter().copied()))?;
    let values = &stored.reshape_to(&shape, Order::C, None)?.view;

    // A float product is never blocked: regrouping the factors could overflow where multiplying in
    // order does not.
    let is_blocked = len > LONG_AXIS && (fold == Fold::Sum || !accumulator.is_inexact());
    let block = if is_blocked { len.isqrt().max(1024) } else { len };
    let totals = View::allocate(x.backend(), &shape, accumulator)?;
    x.backend().scan(&Scan { values, fold, block }, &totals)?;
    let layout = Layout::packed(x.shape(), accumulator.size(), order.into_iter().rev());
    totals.with_layout(layout).map(Array::owning)
}
