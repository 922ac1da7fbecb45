//! Reductions in which a weight or a NaN applies to only part of a row.
//!
//! The primitives weigh and leave out whole rows. So each row is split along its leading axes into
//! *parts*, which become rows themselves, and each group becomes one group for each part.

use std::sync::Mutex;

use raddle_core::{DType, Device, Index, IndexMode, MapOp, Result, Shape};

use super::Segments;
use super::backward::Gradients;
use super::construct::contiguous_ids;
use super::mask::checked_mask;
use super::operands::{check_indices, checked_operands};
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, bitwise_and, equal, map, multiply, not_equal};
use crate::key;

/// The groups of the latest split that weights needed, with their device and number of parts.
pub(super) type SplitCache = Mutex<Option<((Device, usize), Segments)>>;

/// The arrays of a reduction, each of which has an entry for every grouped row.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowArrays<'a> {
    pub values: &'a Array,
    pub indices: Option<&'a Array>,
    pub weights: Option<&'a Array>,
    pub mask: Option<&'a Array>,
}

/// The shapes before a split, with which results and gradients are joined again.
#[derive(Clone, Debug)]
pub(super) struct Split {
    groups: usize,
    values_shape: Shape,
    weights_shape: Option<Shape>,
    /// The number of axes of a row that are split.
    axes: usize,
}

impl Split {
    /// Returns `None` if the primitives can take the arrays as they are.
    #[inline]
    pub fn new(segments: &Segments, arrays: RowArrays<'_>, skips_nan: bool) -> Option<Self> {
        let RowArrays { values, weights, .. } = arrays;
        let axes = match weights {
            _ if skips_nan && values.dtype().is_inexact() => values.ndim().checked_sub(1)?,
            Some(weights) if weights.ndim() > 1 => weights.ndim() - 1,
            _ => return None,
        };
        let weights_shape = weights.map(|weights| weights.shape().into());
        Some(Self {
            groups: segments.len(),
            values_shape: values.shape().into(),
            weights_shape,
            axes,
        })
    }

    /// The shape of the axes that are split.
    fn part_axes(&self) -> &[usize] {
        &self.values_shape[1..=self.axes]
    }

    /// The number of parts in a row.
    pub fn parts(&self) -> usize {
        self.part_axes().iter().product()
    }

    /// Checks the arrays, and calls `body` with the groups and arrays of the parts. If `skips_nan`,
    /// their mask also leaves out the NaNs.
    pub fn with_parts<T>(
        &self,
        segments: &Segments,
        arrays: RowArrays<'_>,
        skips_nan: bool,
        body: impl FnOnce(&Segments, RowArrays<'_>) -> Result<T>,
    ) -> Result<T> {
        let RowArrays { values: whole, indices, weights, mask } = arrays;
        let indices = checked_operands(segments, whole, indices, weights)?;
        let mut mask = mask.map(|mask| checked_mask(segments, mask, whole)).transpose()?;
        let (parts, values) = (self.parts(), self.split(whole)?);
        let indices = indices.map(|indices| {
            let used =
                mask.as_ref().map_or_else(|| Ok(indices.clone()), |mask| indices.get(key![mask]));
            check_indices(whole, &used?)?;
            part_numbers(&indices, parts)
        });
        let indices = indices.transpose()?;
        let for_each_part = |array: &Array| {
            let new_axes: Vec<_> = (array.ndim() as isize..=self.axes as isize).collect();
            let shape = [&[segments.rows()], self.part_axes()].concat();
            self.split(&array.expand_dims(&new_axes)?.broadcast_to(&shape)?)
        };
        let weights = weights.map(for_each_part).transpose()?;
        mask = mask.as_ref().map(for_each_part).transpose()?;
        if skips_nan && whole.dtype().is_inexact() && values.size() > 0 {
            let used = match &indices {
                Some(indices) => values.take(indices, Some(0), IndexMode::Wrap)?,
                None => values.clone(),
            };
            let is_number = equal(&used, &used)?;
            mask = Some(match mask {
                Some(mask) => bitwise_and(&mask, &is_number)?,
                None => is_number,
            });
        }
        let groups = segments.on_backend(whole.backend())?.of_parts(parts, values.ndim() > 1)?;
        let (indices, weights, mask) = (indices.as_ref(), weights.as_ref(), mask.as_ref());
        body(&groups, RowArrays { values: &values, indices, weights, mask })
    }

    /// Merges the split axes of `rows` into the first.
    pub fn split(&self, rows: &Array) -> Result<Array> {
        let (merged, rest) = rows.shape().split_at(self.axes + 1);
        rows.reshape_to(&[&[merged.iter().product()], rest].concat(), Order::C, None)
    }

    /// Undoes [`split`](Self::split) for a new array, which then has `len` rows.
    fn join(&self, parts: &Array, len: usize) -> Result<Array> {
        let shape = [&[len], self.part_axes(), &parts.shape()[1..]].concat();
        Ok(Array::owning(parts.reshape_to(&shape, Order::C, None)?.view))
    }

    /// Joins an array that has a row for each part of each group.
    pub fn join_groups(&self, parts: &Array) -> Result<Array> {
        self.join(parts, self.groups)
    }

    /// The shape of a result with one value for each column of each group.
    pub fn result_shape(&self) -> Shape {
        [self.groups].iter().chain(&self.values_shape[1..]).copied().collect()
    }

    pub fn join_gradients(&self, of_parts: Gradients) -> Result<Gradients> {
        let Gradients { rows, values, weights } = of_parts;
        let weights = weights.zip(self.weights_shape.as_ref()).map(|(weights, shape)| {
            let shared_axes: Vec<_> = (shape.len() as isize..=self.axes as isize).collect();
            let all = self.join(&weights, shape[0])?;
            if shared_axes.is_empty() { Ok(all) } else { all.along(&shared_axes).sum() }
        });
        let weights = weights.transpose()?;
        let Some(used) = rows else {
            return Ok(Gradients {
                rows,
                values: self.join(&values, self.values_shape[0])?,
                weights,
            });
        };
        // A row is listed if any of its parts is, and its other parts get zeros.
        let parts = self.parts() as i64;
        let by_parts = |op| map(op, &[(&used).into(), parts.into()]);
        let (owners, nth) = (by_parts(MapOp::FloorDivide)?, by_parts(MapOp::Remainder)?);
        let is_first = Blank::like(&used, Order::C).dtype(DType::Bool).full(true)?;
        is_first.set(key![1..], &not_equal(&owners.get(key![1..])?, &owners.get(key![..-1])?)?)?;
        let rows = owners.get(key![&is_first])?;
        let slots = multiply(&add(&is_first.cumulative_sum(None, None, false)?, -1)?, parts)?;
        let shape = [&[rows.size() * self.parts()], &values.shape()[1..]].concat();
        let all = Blank::like(&values, Order::C).shape(&shape).zeros()?;
        all.set_in_bounds(&add(&slots, &nth)?, &values)?;
        Ok(Gradients { values: self.join(&all, rows.size())?, rows: Some(rows), weights })
    }
}

/// Returns the numbers of all the parts of the numbered rows. A negative number counts from the end.
fn part_numbers(rows: &Array, parts: usize) -> Result<Array> {
    let firsts = multiply(&*rows.as_dtype(DType::Int64)?, parts as i64)?;
    let column = firsts.get(key![.., Index::NewAxis])?;
    add(&column, &Array::arange_on(rows.backend(), parts)?)?.ravel(Order::C)
}

impl Segments {
    /// Returns a group for each of the `parts` of each group. They hold a row number for every part,
    /// so they are worth keeping only if a part is several values.
    fn of_parts(&self, parts: usize, is_kept: bool) -> Result<Self> {
        if parts == 1 {
            return Ok(self.clone());
        }
        // Waiting for the lock could hang a forked child, and skipping the cache only costs time.
        let (key, cache) = ((self.device(), parts), || self.split.try_lock().ok());
        if let Some((_, known)) =
            cache().and_then(|latest| latest.clone()).filter(|own| own.0 == key)
        {
            return Ok(known);
        }
        let ids = part_numbers(&self.ids()?, parts)?;
        let groups =
            Self::from_contiguous_ids(&*contiguous_ids(&ids)?, self.len().saturating_mul(parts))?;
        if let Some(mut latest) = cache().filter(|_| is_kept) {
            *latest = Some((key, groups.clone()));
        }
        Ok(groups)
    }
}
