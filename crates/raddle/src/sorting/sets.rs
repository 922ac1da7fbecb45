//! Distinct elements, membership and counting.

use std::cell::OnceCell;

use raddle_core::{DType, During, IndexMode, MapOp, Result, Tuple, ensure};

use crate::{Array, Blank, Order, concat, equal, key, map_into, promote_types, subtract};

/// The distinct elements of an array, in ascending order. Each result is worked out when it is
/// asked for, and they share one sort.
#[derive(Debug)]
pub struct Unique {
    array: Array,
    nans_are_equal: bool,
    order: OnceCell<Array>,
    /// The sorted elements, and which of them differ from the one before.
    runs: OnceCell<(Array, Array)>,
}

impl Array {
    /// Its distinct elements. Each NaN is distinct, unless `nans_are_equal`.
    pub fn unique(&self, nans_are_equal: bool) -> Unique {
        Unique {
            array: self.clone(),
            nans_are_equal,
            order: OnceCell::new(),
            runs: OnceCell::new(),
        }
    }

    /// Whether each element is among those of `set`.
    pub fn is_in(&self, set: &Self) -> Result<Self> {
        let run = || {
            self.check_same_device(set)?;
            let mut set = set.reshape(&[-1])?;
            if self.dtype().is_integer()
                && set.dtype().is_integer()
                && promote_types(self.dtype(), set.dtype()).is_inexact()
            {
                // The search would run in float64, which cannot tell large integers apart.
                let alike = set.astype(self.dtype(), Order::C)?;
                set = alike.get(key![&equal(&alike, &set)?])?;
            }
            if set.size() == 0 {
                return Blank::like(self, Order::C).dtype(DType::Bool).zeros();
            }
            let set = set.sort(0, false)?;
            equal(
                &set.take(&set.search_sorted(self, false, None)?, Some(0), IndexMode::Clip)?,
                self,
            )
        };
        run().during("isin")
    }

    /// How often each number occurs in a vector of integers, or the sum of its `weights`.
    pub fn bincount(&self, weights: Option<&Self>, least_len: usize) -> Result<Self> {
        let run = || {
            let (shape, dtype) = (Tuple(self.shape()), self.dtype());
            ensure!(self.ndim() == 1, Value, "it counts a 1-d array, not one of shape {shape}");
            ensure!(
                !dtype.is_inexact() || self.size() == 0,
                Type,
                "it counts integers, not {dtype}"
            );
            let ids = self.as_integers()?;
            let mut len = least_len;
            if ids.size() > 0 {
                let least = ids.whole().keep_axes(true).min()?.integer_at(0)?;
                ensure!(least >= 0, Value, "the array holds {least}, but it counts from 0");
                len = len.max((ids.greatest()? as usize).saturating_add(1));
            }
            let totals = Blank::like(self, Order::C)
                .shape(&[len])
                .dtype(weights.map_or(DType::Int64, |_| DType::Float64))
                .zeros()?;
            match weights {
                None => totals.update(MapOp::Add, key![&*ids], 1)?,
                Some(weights) => {
                    ensure!(
                        weights.shape() == self.shape(),
                        Value,
                        "weights has shape {}, but the array has {shape}",
                        Tuple(weights.shape())
                    );
                    ensure!(
                        weights.dtype().real_part() == weights.dtype(),
                        Type,
                        "weights must be real, not {}",
                        weights.dtype()
                    );
                    totals.update(MapOp::Add, key![&*ids], weights)?;
                }
            }
            Ok(totals)
        };
        run().during("bincount")
    }
}

impl Unique {
    /// The elements.
    pub fn values(&self) -> Result<Array> {
        self.runs().and_then(|(sorted, is_first)| sorted.get(key![is_first])).during("unique")
    }

    /// Where each first occurs in the flattened array.
    pub fn first_positions(&self) -> Result<Array> {
        self.order().and_then(|order| order.get(key![&self.runs()?.1])).during("unique")
    }

    /// For each element of the array, its position among the distinct ones.
    pub fn inverse(&self) -> Result<Array> {
        let run = || {
            let (order, ranks) = (self.order()?, self.runs()?.1.cumulative_sum(None, None, false)?);
            let inverse = Blank::like(&self.array, Order::C).dtype(DType::Int64).uncleared()?;
            inverse.flat()?.set(key![order], &subtract(&ranks, 1)?).map(|()| inverse)
        };
        run().during("unique")
    }

    /// How often each occurs.
    pub fn counts(&self) -> Result<Array> {
        let run = || {
            let starts = self.runs()?.1.flatnonzero()?;
            let end = Blank::like(&starts, Order::C).shape(&[1]).full(self.array.size() as u64)?;
            concat(&[&starts, &end], Some(0))?.diff(1, 0)
        };
        run().during("unique")
    }

    fn order(&self) -> Result<&Array> {
        once(&self.order, || self.array.flat()?.argsort(0, false))
    }

    fn runs(&self) -> Result<&(Array, Array)> {
        once(&self.runs, || {
            let flat = self.array.flat()?;
            let sorted = self
                .order
                .get()
                .map_or_else(|| flat.sort(0, false), |order| flat.get(key![order]))?;
            let is_first = Blank::like(&sorted, Order::C).dtype(DType::Bool).full(true)?;
            let (before, later, differs) =
                (sorted.get(key![..-1])?, sorted.get(key![1..])?, is_first.get(key![1..])?);
            map_into(MapOp::NotEqual, &[(&before).into(), (&later).into()], &differs)?;
            if self.nans_are_equal && sorted.dtype().is_inexact() {
                differs.set(key![&before.apply(MapOp::IsNan)?], false)?;
            }
            Ok((sorted, is_first))
        })
    }
}

fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
