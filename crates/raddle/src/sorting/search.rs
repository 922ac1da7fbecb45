//! Binary search: `searchsorted` and `isin`.

use raddle_core::{DType, During, IndexMode, Kind, Result, Tuple, ensure};

use super::sort::sortable;
use crate::array::{Array, Blank, Order, promote_types};
use crate::elementwise::equal;
use crate::key;
use crate::manipulation::concat;

impl Array {
    /// Returns the index at which each query would be inserted into this sorted vector: before any
    /// equal elements, or after them if `after_equal` is set. For an unsorted vector, pass the
    /// indices that sort it as `sorter`.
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
                "the sorted array must be 1-d, not of shape {}",
                Tuple(self.shape())
            );
            let mut sorted = self.clone();
            if let Some(sorter) = sorter {
                let (sorter_shape, shape) = (Tuple(sorter.shape()), Tuple(self.shape()));
                ensure!(
                    sorter.shape() == self.shape(),
                    Value,
                    "sorter has shape {sorter_shape}, but the array has {shape}"
                );
                sorted = self.take(sorter, Some(0), IndexMode::Raise)?;
            }
            let out = Blank::like(queries, Order::C).dtype(DType::Int64);
            if self.size() == 0 || queries.size() == 0 {
                return out.zeros();
            }
            let mut queries = queries.clone();
            if promote_types(self.dtype(), queries.dtype()).kind() == Kind::Complex {
                // Backends cannot search complex numbers, so replace each value with its rank among
                // the elements and queries together. Ranks have the same order as the values.
                let ranks = concat(&[&sorted, &queries], None)?.unique(true).inverse()?;
                (sorted, queries) = (
                    ranks.get(key![..self.size() as isize])?,
                    ranks.get(key![self.size() as isize..])?,
                );
            }
            let (out, dtype) =
                (out.uninitialized()?, sortable(promote_types(sorted.dtype(), queries.dtype())));
            self.backend().search_sorted(
                &sorted.contiguous_as(dtype)?.view,
                &queries.contiguous_as(dtype)?.view,
                after_equal,
                &out.view,
            )?;
            Ok(out)
        };
        run().during("searchsorted")
    }

    /// Returns whether each element occurs in `set`.
    pub fn is_in(&self, set: &Self) -> Result<Self> {
        let run = || {
            self.check_same_device(set)?;
            let mut set = set.reshape(&[-1])?;
            if self.dtype().is_integer()
                && set.dtype().is_integer()
                && promote_types(self.dtype(), set.dtype()).is_inexact()
            {
                // The search would run in `float64`, which cannot tell large integers apart. So
                // cast the set to the array's dtype, and drop the members that the cast changes.
                let cast = set.astype(self.dtype(), Order::C)?;
                set = cast.get(key![&equal(&cast, &set)?])?;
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
}
