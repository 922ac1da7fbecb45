//! Fills consecutive groups with rows from elsewhere. Each result holds the rows of `values`, or
//! without `values` the rows' numbers as `int64`.

use raddle_core::{DType, ListRows, Result, RowRule, Tuple, View, ensure};

use super::Segments;
use crate::array::{Array, Order};

impl Segments {
    /// Fills group `i` with consecutive rows from `starts[i]` on, or by default from row 0. A row
    /// that `values` lacks gives an unspecified value or an error.
    pub fn runs(&self, starts: Option<&Array>, values: Option<&Array>) -> Result<Array> {
        self.stepped_rows(starts, 1, values)
    }

    /// Returns `starts[i]` plus the row's position in its group `i`, for each row.
    pub(crate) fn rows_from(&self, starts: &Array) -> Result<Array> {
        self.runs(Some(starts), None)
    }

    pub(crate) fn stepped_rows(
        &self,
        starts: Option<&Array>,
        step: i64,
        values: Option<&Array>,
    ) -> Result<Array> {
        Ok(self.list_rows(starts, RowRule::Steps(step), values)?.expect("no position is given"))
    }

    /// Returns `None` if the rule gives a position that is out of bounds.
    pub(crate) fn list_rows(
        &self,
        starts: Option<&Array>,
        rule: RowRule<'_>,
        values: Option<&Array>,
    ) -> Result<Option<Array>> {
        let backend = values.or(starts).map_or(self.plan.offsets().backend(), Array::backend);
        let lists = self.on_backend(backend)?;
        let starts = starts.map(|starts| starts.on_backend(backend)).transpose()?;
        let starts =
            starts.as_ref().map(|starts| starts.contiguous_as(DType::Int64)).transpose()?;
        if let Some(shape) = starts.as_ref().map(|starts| starts.shape()) {
            let count = self.len();
            ensure!(
                shape == [count],
                Value,
                "{count} groups have starts of shape {}",
                Tuple(shape)
            );
        }
        let starts = starts.as_ref().map(|starts| &starts.view);
        let plan = ListRows { lists: &lists.plan, starts, rule };
        let copied = values.map(|values| &values.view).filter(|view| ListRows::can_copy(view));
        let out =
            View::allocate(backend, &[self.rows()], copied.map_or(DType::Int64, View::dtype))?;
        if out.size() > 0 && !backend.list_rows(&plan, copied, &out)? {
            return Ok(None);
        }
        match values {
            Some(values) if copied.is_none() => values.get_in_bounds(&Array::owning(out)).map(Some),
            _ => Ok(Some(Array::owning(out))),
        }
    }

    /// Keeps the rows where `mask`, which has a bool for each row, is true. Returns their groups
    /// too. The segments and the arrays must be on one device.
    pub(crate) fn filter(&self, mask: &Array, values: Option<&Array>) -> Result<(Self, Array)> {
        let backend = mask.backend();
        let (plan, kept) = match backend.fused_segments() {
            Some(fused) if mask.size() > 0 => {
                let plan = backend.plan_mask(&mask.view)?;
                let kept = Self::new(fused.count_set(&self.plan, &plan)?.into(), None);
                (plan, kept)
            }
            _ => {
                // Counting and selecting must see one mask, even if another thread writes it.
                let mask = mask.copy(Order::C)?;
                let counts = self.group(&mask).reduce(super::Reduction::Sum)?;
                (backend.plan_mask(&mask.view)?, Self::from_lengths(&counts)?)
            }
        };
        let row = values.map_or(&[][..], |values| &values.shape()[1..]);
        let dtype = values.map_or(DType::Int64, Array::dtype);
        let out = Array::owning(View::allocate(backend, &[&[plan.count()], row].concat(), dtype)?);
        match values {
            _ if out.size() == 0 => {}
            Some(values) => backend.compress(&plan, 1, &values.view, &out.view)?,
            None => backend.nonzero(&plan, &[mask.size()], &out.reshape(&[1, -1])?.view)?,
        }
        Ok((kept, out))
    }
}
