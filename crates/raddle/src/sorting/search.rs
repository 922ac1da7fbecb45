//! `searchsorted` and `isin`.

use std::borrow::Cow;

use raddle_core::{DType, During, IndexMode, Kind, Result, Tuple, ensure};

use super::sort::sortable;
use crate::array::{Array, Blank, Order, promote_types};
use crate::elementwise::equal;
use crate::key;
use crate::manipulation::concat;

/// A strided vector is searched in place if it has at least this many elements for each query.
const ELEMENTS_PER_QUERY: usize = 16;
/// `is_in` avoids a wider copy of an array with at least this many elements.
const MIN_UNPROMOTED: usize = 8 << 10;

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
            let mut sorted = Cow::Borrowed(self);
            if let Some(sorter) = sorter {
                let (sorter_shape, shape) = (Tuple(sorter.shape()), Tuple(self.shape()));
                ensure!(
                    sorter.shape() == self.shape(),
                    Value,
                    "sorter has shape {sorter_shape}, but the array has {shape}"
                );
                sorted = Cow::Owned(self.take(sorter, Some(0), IndexMode::Raise)?);
            }
            let out = Blank::like(queries, Order::C).dtype(DType::Int64);
            if self.size() == 0 || queries.size() == 0 {
                return out.zeros();
            }
            let mut queries = Cow::Borrowed(queries);
            if promote_types(self.dtype(), queries.dtype()).kind() == Kind::Complex {
                // Backends cannot search complex numbers, so replace each value with its rank among
                // the elements and queries together. The sort is stable, so the order in which the
                // two are joined decides on which side of its equals a query lands.
                let parts = if after_equal { [&*sorted, &*queries] } else { [&*queries, &*sorted] };
                let ranks = concat(&parts, None)?.argsort(0, false)?.argsort(0, false)?;
                let split = parts[0].size() as isize;
                let first = Cow::Owned(ranks.get(key![..split])?);
                let second = Cow::Owned(ranks.get(key![split..])?);
                (sorted, queries) = if after_equal { (first, second) } else { (second, first) };
            }
            let dtype = promote_types(sorted.dtype(), queries.dtype());
            let (dtype, out) = (sortable(dtype), out.uninitialized()?);
            let sorted = if queries.size() > self.size() / ELEMENTS_PER_QUERY {
                sorted.contiguous_as(dtype)?
            } else if sorted.dtype() == DType::Bool && dtype == DType::UInt8 {
                Cow::Owned(sorted.view_as(dtype)?)
            } else {
                sorted.as_dtype(dtype)?
            };
            let queries = queries.contiguous_as(dtype)?;
            self.backend().search_sorted(&sorted.view, &queries.view, after_equal, &out.view)?;
            Ok(out)
        };
        run().during("searchsorted")
    }

    /// Returns whether each element occurs in `set`.
    pub fn is_in(&self, set: &Self) -> Result<Self> {
        let run = || {
            self.check_same_device(set)?;
            let (mut set, mut dtype) =
                (Cow::Borrowed(set), promote_types(self.dtype(), set.dtype()));
            if self.narrows_members(set.dtype()) {
                // A member that the cast changes equals no element.
                let cast = set.astype(self.dtype(), Order::C)?;
                (set, dtype) = (Cow::Owned(cast.get(key![&equal(&cast, &*set)?])?), self.dtype());
            }
            let out = Blank::like(self, Order::C).dtype(DType::Bool);
            if set.size() == 0 || self.size() == 0 {
                return out.zeros();
            }
            if dtype.kind() == Kind::Complex {
                let set = set.flat()?.sort(0, false)?;
                let places = set.search_sorted(self, false, None)?;
                return equal(&set.take(&places, Some(0), IndexMode::Clip)?, self);
            }
            let dtype = sortable(dtype);
            let (set, queries) = (set.contiguous_as(dtype)?, self.contiguous_as(dtype)?);
            let out = out.uninitialized()?;
            self.backend().is_in(&set.view, &queries.view, &out.view).map(|()| out)
        };
        run().during("isin")
    }

    /// Whether `is_in` casts members of this dtype to the array's, instead of promoting both.
    fn narrows_members(&self, members: DType) -> bool {
        let (own, common) = (self.dtype(), promote_types(self.dtype(), members));
        if own.is_integer() && members.is_integer() && common.is_inexact() {
            // `float64` cannot tell large integers apart.
            return true;
        }
        let is_exact = !(own.is_integer() && own.size() == 8) && common.kind() != Kind::Complex;
        own != common && is_exact && self.size() >= MIN_UNPROMOTED
    }
}
