//! `bincount`, as a scatter-add.

use raddle_core::{DType, During, MapOp, Result, Tuple, ensure, error};

use crate::array::{Array, Blank, Order};
use crate::key;

impl Array {
    /// Counts the occurrences of each value in a vector of non-negative integers, or sums their
    /// `weights`. The result has at least `least_len` bins.
    pub fn bincount(&self, weights: Option<&Self>, least_len: usize) -> Result<Self> {
        let run = || {
            let (shape, dtype) = (Tuple(self.shape()), self.dtype());
            ensure!(self.ndim() == 1, Value, "the array must be 1-d, not of shape {shape}");
            ensure!(
                !dtype.is_inexact() || self.size() == 0,
                Type,
                "the array must hold integers, not {dtype}"
            );
            let ids = self.as_integers()?;
            let mut len = least_len;
            if ids.size() > 0 {
                let Some(greatest) = ids.max_if_not_negative()? else {
                    let least = ids.whole().keep_axes(true).min()?.integer_at(0)?;
                    return Err(error!(Value, "the array holds {least}, but the bins start at 0"));
                };
                len = len.max((greatest as usize).saturating_add(1));
            }
            let totals = Blank::like(self, Order::C)
                .shape(&[len])
                .dtype(weights.map_or(DType::Int64, |_| DType::Float64))
                .zeros_for_scatter(ids.size())?;
            let bins = totals.select_in_bounds(key![&*ids])?;
            match weights {
                None => bins.update(MapOp::Add, 1)?,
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
                    bins.update(MapOp::Add, weights)?;
                }
            }
            drop(bins);
            Ok(totals)
        };
        run().during("bincount")
    }
}
