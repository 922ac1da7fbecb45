//! The distinct elements of an array, with their first indices, inverse and counts.

use std::cell::{OnceCell, RefCell};

use raddle_core::{DType, During, Layout, MapOp, MaskPlan, Result};

use crate::array::{Array, Blank, Order};
use crate::elementwise::{map_into, subtract};
use crate::key;

/// The distinct elements of an array, in ascending order. Each result is computed on demand, and
/// the results share one sort.
#[derive(Debug)]
pub struct Unique {
    array: Array,
    nans_are_equal: bool,
    /// The indices that sort the flattened array.
    order: OnceCell<Array>,
    /// The sorted elements, and a mask of those that differ from their predecessor.
    sorted_and_starts: OnceCell<(Array, Array)>,
    /// The plan of that mask. The results share it, because planning makes a GPU wait.
    starts_plan: OnceCell<MaskPlan>,
    /// The distinct elements, if `inverse` has found them and `values` has not yet returned them.
    values: RefCell<Option<Array>>,
}

impl Array {
    /// Prepares to find the distinct elements. Each NaN is distinct, unless `nans_are_equal` is
    /// set.
    pub fn unique(&self, nans_are_equal: bool) -> Unique {
        Unique {
            array: self.clone(),
            nans_are_equal,
            order: OnceCell::new(),
            sorted_and_starts: OnceCell::new(),
            starts_plan: OnceCell::new(),
            values: RefCell::new(None),
        }
    }
}

impl Unique {
    /// Returns the distinct elements.
    pub fn values(&self) -> Result<Array> {
        let select = || self.at_starts(&self.sorted_and_starts()?.0);
        self.values.take().map_or_else(select, Ok).during("unique")
    }

    /// Returns the index of each distinct element's first occurrence in the flattened array.
    pub fn first_positions(&self) -> Result<Array> {
        self.order().and_then(|order| self.at_starts(order)).during("unique")
    }

    /// Returns, for each element of the array, its index in [`values`](Self::values).
    pub fn inverse(&self) -> Result<Array> {
        let run = || {
            // Searching the distinct elements costs less than an argsort, a gather and a scatter.
            // Floats need the argsort, because it tells NaNs apart.
            if self.order.get().is_none() && !self.array.dtype().is_inexact() {
                let values = self.values()?;
                let inverse = values.search_sorted(&self.array, false, None);
                self.values.replace(Some(values));
                return inverse;
            }
            let (order, ranks) =
                (self.order()?, self.sorted_and_starts()?.1.cumulative_sum(None, None, false)?);
            let inverse = Blank::like(&self.array, Order::C).dtype(DType::Int64).uninitialized()?;
            inverse.flat()?.set_in_bounds(order, &subtract(&ranks, 1)?).map(|()| inverse)
        };
        run().during("unique")
    }

    /// Returns the number of occurrences of each distinct element.
    pub fn counts(&self) -> Result<Array> {
        let run = || {
            // The bounds are the start of each run of equal elements, and the end of the last run.
            let plan = self.starts_plan()?;
            let bounds = Blank::like(&self.array, Order::C).shape(&[plan.count() + 1]);
            let bounds = bounds.dtype(DType::Int64).uninitialized()?;
            bounds.set(key![-1..], plan.size() as u64)?;
            let starts = bounds.view.with_layout(Layout::c_order(&[1, plan.count()], 8))?;
            bounds.backend().nonzero(plan, &[plan.size()], &starts)?;
            bounds.diff(1, 0)
        };
        run().during("unique")
    }

    /// Returns the stable argsort, the sorted elements, and a mask of the first of each equal run.
    pub(crate) fn sorted_runs(&self) -> Result<(Array, Array, Array)> {
        let order = self.order()?.clone();
        let (sorted, is_first) = self.sorted_and_starts()?.clone();
        Ok((order, sorted, is_first))
    }

    /// Selects from a vector in sorted order the entry for the first of each run of equal elements.
    fn at_starts(&self, vector: &Array) -> Result<Array> {
        let plan = self.starts_plan()?;
        let out = Blank::like(vector, Order::C).shape(&[plan.count()]).uninitialized()?;
        if out.size() > 0 {
            vector.backend().compress(plan, 1, &vector.view, &out.view)?;
        }
        Ok(out)
    }

    fn starts_plan(&self) -> Result<&MaskPlan> {
        get_or_try_init(&self.starts_plan, || {
            self.array.backend().plan_mask(&self.sorted_and_starts()?.1.view)
        })
    }

    fn order(&self) -> Result<&Array> {
        get_or_try_init(&self.order, || self.array.flat()?.argsort(0, false))
    }

    fn sorted_and_starts(&self) -> Result<&(Array, Array)> {
        get_or_try_init(&self.sorted_and_starts, || {
            let flat = self.array.flat()?;
            let sorted = self
                .order
                .get()
                .map_or_else(|| flat.sort(0, false), |order| flat.get_in_bounds(order))?;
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

fn get_or_try_init<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}
