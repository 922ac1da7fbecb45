//! Running totals along an axis, and differences.

use raddle_core::{DType, During, Fold, Index, MapOp, Result, Shape, Tuple, ensure};

use super::fold::extreme_dtype;
use super::statistics::cast;
use crate::views::{along, resolve_axis};
use crate::{Array, Blank, Order, Reduction, Segments, Slice, key, map, map_into};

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
                return self.get(&along(axis, times as isize..))?.copy(crate::Order::Keep);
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
        let x = if self.ndim() == 0 { self.reshape(&[1])? } else { self.clone() };
        let (axis, shape) = (resolve_axis(axis.unwrap_or(0), x.ndim())?, x.shape());
        let dtype = dtype.unwrap_or(Reduction::Sum.result_dtype(x.dtype()));
        let work = if dtype == DType::Bool { DType::Int64 } else { extreme_dtype(dtype) };
        let mut totals = x.counted_as(dtype)?.packed_as(work)?.into_owned();
        if totals.size() > 0 {
            let lanes =
                [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()];
            totals = scan(fold, &totals.reshape_to(&lanes, Order::C, None)?)?.reshape_to(
                shape,
                Order::C,
                None,
            )?;
        }
        if !from_identity && x.size() > 0 {
            return cast(Self::owning(totals.view), dtype);
        }
        let mut longer = Shape::from_slice(shape);
        longer[axis] += usize::from(from_identity);
        let result = Blank::like(&x, Order::C).shape(&longer).dtype(dtype).empty()?;
        result.set(&along(axis, ..1), fold == Fold::Product)?;
        result.set(&along(axis, isize::from(from_identity)..), &totals).map(|()| result)
    }
}

/// Along the middle axis of three, which are contiguous and not empty.
fn scan(fold: Fold, x: &Array) -> Result<Array> {
    let &[outer, len, inner] = x.shape() else { unreachable!("it was given three axes") };
    // Regrouping a product of floats could overflow where the product in order does not.
    let is_blocked = len > LONG_AXIS && (fold == Fold::Sum || !x.dtype().is_inexact());
    let block = if is_blocked { len.isqrt().max(1024) } else { len };
    let blocks = len.div_ceil(block);
    let like = |shape: &[usize]| Blank::new(shape, DType::Int64).device(x.device());
    let lengths = like(&[outer * blocks]).full(block as u64)?;
    if blocks > 1 {
        lengths.set(
            key![Slice::stepped(blocks as isize - 1.., blocks as isize)],
            (len - (blocks - 1) * block) as u64,
        )?;
    }
    let totals = Segments::from_lengths(&lengths)?.scan(
        fold,
        &x.reshape_to(&[outer * len, inner], Order::C, None)?,
        false,
    )?;
    let totals = totals.reshape_to(x.shape(), Order::C, None)?;
    if blocks == 1 {
        return Ok(totals);
    }

    // Carries are totalled strictly in order, so that a sum of positive numbers never falls.
    let (block, last) = (block as isize, (blocks as isize - 1) * block as isize);
    let block_totals =
        totals.get(key![.., Slice::stepped(block - 1..last, block)])?.copy(Order::C)?;
    let lengths = like(&[outer]).full(blocks as u64 - 1)?;
    let carries = Segments::from_lengths(&lengths)?.scan(
        fold,
        &block_totals.reshape(&[-1, inner as isize])?,
        false,
    )?;
    let carries = carries.reshape_to(block_totals.shape(), Order::C, None)?;
    let whole_blocks = totals.get(key![.., block..last])?.reshape_to(
        &[outer, blocks - 2, block as usize, inner],
        Order::C,
        Some(false),
    )?;
    let op = if fold == Fold::Sum { MapOp::Add } else { MapOp::Multiply };
    for (part, carry) in [
        (whole_blocks, carries.get(key![.., ..-1, Index::NewAxis])?),
        (totals.get(key![.., last..])?, carries.get(key![.., -1..])?),
    ] {
        map_into(op, &[(&part).into(), (&carry).into()], &part)?;
    }
    Ok(totals)
}
