//! Checked ids whose rows have not been sorted by group, and the reductions that need no sorting.

use raddle_core::{DType, Device, During, Item, MapOp, Result, Scalar};
use raddle_cpu::{GroupSums, copy_ids, sum_by_id};

use super::{Reduction, Segments};
use crate::array::{Array, Blank, Order};
use crate::key;

/// Fewer rows than this are sorted in a core's cache, where skipping the sort saves little.
const MIN_ROWS: usize = 16 << 10;
/// The number of evenly spaced ids that are read to show that the ids are not sorted.
const PROBES: usize = 16;

/// The first half of [`Segments::from_ids`]: a private copy of ids that have been checked. A sum or
/// a mean of single numbers is faster from these than from `Segments`, and has the same bits.
#[derive(Clone, Debug)]
pub struct UnsortedIds {
    ids: Array,
    groups: usize,
}

impl UnsortedIds {
    /// Returns `None` if `Segments::from_ids` should be called at once: because the ids are few,
    /// sparse, on a GPU or perhaps sorted, or to report a mistake.
    pub fn new(ids: &Array, count: Option<usize>) -> Result<Option<Self>> {
        let (rows, dtype) = (ids.size(), ids.dtype());
        if ids.ndim() != 1 || rows < MIN_ROWS || dtype.is_inexact() || ids.device() != Device::Cpu {
            return Ok(None);
        }
        let probes = ids.as_strided(&[PROBES], &[ids.strides()[0] * (rows / PROBES) as isize])?;
        if probes.astype(DType::Int64, Order::C)?.to_vec::<i64>()?.is_sorted() {
            return Ok(None);
        }
        let (copy, greatest) = copy_ids(&super::construct::contiguous_ids(ids)?.view)?;
        let groups = count.unwrap_or((greatest as usize).saturating_add(1));
        let is_usable = greatest < groups as u64 && groups <= (4 * rows).min(i32::MAX as usize);
        Ok(is_usable.then(|| Self { ids: Array::owning(copy), groups }))
    }

    /// Takes contiguous `int32` ids on the CPU, which are below `groups` and which no user can reach.
    pub(crate) fn from_private(ids: Array, groups: usize) -> Self {
        Self { ids, groups }
    }

    /// The number of groups.
    pub fn groups(&self) -> usize {
        self.groups
    }

    /// The number of rows in all groups.
    pub fn rows(&self) -> usize {
        self.ids.size()
    }

    /// Sorts the rows by group.
    pub fn to_segments(&self) -> Result<Segments> {
        Segments::from_contiguous_ids(&self.ids, self.groups).during("Segments.from_ids")
    }

    /// Reduces each group of `values`, where an empty group gives `empty`. Returns `None` unless
    /// this is a valid sum or mean of a vector on the CPU, which is faster without sorting.
    pub fn reduce(
        &self,
        values: &Array,
        op: Reduction,
        empty: Option<Scalar>,
    ) -> Result<Option<Array>> {
        if values.shape() != [self.rows()] || values.device() != Device::Cpu {
            return Ok(None);
        }
        match (op, values.dtype()) {
            (Reduction::Sum | Reduction::Mean, dtype @ (DType::Float32 | DType::Float64)) => {
                let given = empty.map(|empty| empty.to_item(dtype)).transpose();
                let Ok(given) = given else { return Ok(None) };
                let sums = sum_by_id(&GroupSums {
                    ids: &self.ids.view,
                    values: &values.view,
                    groups: self.groups,
                    average: op == Reduction::Mean,
                    empty: given.unwrap_or(Item::zero(dtype)),
                })?;
                let allows_empty = op.has_identity() || given.is_some();
                let sums = sums.filter(|&(_, has_empty)| allows_empty || !has_empty);
                Ok(sums.map(|(sums, _)| Array::owning(sums)))
            }
            (Reduction::Sum, dtype) if !dtype.is_inexact() && empty.is_none() => {
                let blank = Blank::like(values, Order::C).shape(&[self.groups]);
                let sums = blank.dtype(op.result_dtype(dtype)).zeros()?;
                sums.update(MapOp::Add, key![&self.ids], values)?;
                Ok(Some(sums))
            }
            _ => Ok(None),
        }
    }
}
