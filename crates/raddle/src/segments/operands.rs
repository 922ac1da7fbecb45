//! Checked operands, and the primitives over them.

use raddle_core::{AxisIndex, DType, Error, Fold, Index, IndexMode, IndexPlan, Item, Kind, Result};
use raddle_core::{Layout, SegmentReduce, SegmentRows, Shape, Term, Tuple, View, ensure};

use super::destination::Destination;
use super::{Segments, integer_vector};
use crate::index::index_on;
use crate::{Array, Order, key};

/// Values whose rows the segments are known to cover.
#[derive(Clone, Debug)]
pub(super) struct Pool {
    pub segments: Segments,
    pub values: Array,
    /// As the user gave them.
    pub indices: Option<Array>,
    pub weights: Option<Array>,
    /// The values as a matrix of real numbers, and which of its rows each group has in turn.
    matrix: Array,
    picks: Option<Array>,
}

/// A [`Term`], the dtype it is worked out in, and its `a` and `b`: matrices with a row per group.
#[derive(Clone, Copy)]
pub(super) struct Formula<'a>(pub Term, pub DType, pub &'a [&'a Array]);

impl Pool {
    pub fn new(
        segments: &Segments,
        values: &Array,
        indices: Option<&Array>,
        weights: Option<&Array>,
    ) -> Result<Self> {
        let indices = checked_operands(segments, values, indices, weights)?;
        let segments = segments.on(values.backend())?;
        let (matrix, picks) = match as_real_matrix(values, Some(false)) {
            Ok(matrix) => (matrix, indices.as_ref()),
            Err(_) => fewest_rows(values, indices.as_ref())
                .and_then(|(values, indices)| Ok((real_matrix(&values)?, indices)))?,
        };
        let picks = picks.map(|picks| segments.sort_rows(picks)).transpose()?;
        let picks = picks.or_else(|| segments.order.clone());
        let (values, weights) = (values.clone(), weights.cloned());
        Ok(Self { segments, values, indices, weights, matrix, picks })
    }

    /// The same rows and weights, in memory that the caller cannot change. Of a table, only the
    /// picked rows are copied if those are fewer. The indices stay shared.
    pub fn snapshot(&self) -> Result<Self> {
        let copy = |array: &Array| array.copy(Order::C);
        let (values, indices) = match &self.indices {
            Some(few) if few.size() < self.values.shape()[0] => (self.gathered()?, None),
            indices => (copy(&self.values)?, indices.as_ref()),
        };
        let weights = self.weights.as_ref().map(copy).transpose()?;
        Self::new(&self.segments, &values, indices, weights.as_ref())
    }

    /// `values[indices]`, in the user's order of rows.
    pub fn gathered(&self) -> Result<Array> {
        self.indices
            .as_ref()
            .map_or_else(|| Ok(self.values.clone()), |all| self.values.get(key![all]))
    }

    /// The rows at these places in the groups' own order.
    pub fn rows_at(&self, places: &Array) -> Result<Array> {
        let mut rows = places.clone();
        for lookup in [&self.segments.order, &self.indices].into_iter().flatten() {
            rows = lookup.take(&rows, Some(0), IndexMode::Clip)?;
        }
        self.values.take(
            &rows,
            Some(0),
            if self.indices.is_some() { IndexMode::Raise } else { IndexMode::Clip },
        )
    }

    pub fn check_indices(&self) -> Result<()> {
        let Some(indices) = &self.indices else { return Ok(()) };
        let indices = [AxisIndex { positions: &indices.view, source_axis: 0 }];
        self.values.backend().check_indices(&IndexPlan::new(
            &self.values.view,
            0,
            &indices,
            IndexMode::Raise,
        )?)
    }

    /// A matrix with a row per group, in the dtype of `empty`.
    pub fn fold_to(
        &self,
        fold: Fold,
        formula: Formula<'_>,
        average: bool,
        empty: Item,
    ) -> Result<Array> {
        let shape = self.matrix_shape(self.segments.len());
        self.fold_into(&shape, fold, formula, average, empty, Destination::NONE)
    }

    /// The same as rows of `dtype`, shaped like the values'.
    pub fn fold_to_rows(
        &self,
        fold: Fold,
        formula: Formula<'_>,
        average: bool,
        empty: Item,
        dtype: DType,
        out: Destination<'_>,
    ) -> Result<Array> {
        if dtype != empty.dtype() {
            return self.to_rows(&self.fold_to(fold, formula, average, empty)?, dtype);
        }
        self.fold_into(&self.shape_of(self.segments.len()), fold, formula, average, empty, out)
    }

    fn fold_into(
        &self,
        shape: &[usize],
        fold: Fold,
        formula: Formula<'_>,
        average: bool,
        empty: Item,
        out: Destination<'_>,
    ) -> Result<Array> {
        self.run(formula, shape, empty.dtype(), out, |rows, out| {
            out.backend().segment_reduce(&SegmentReduce { rows: *rows, fold, average, empty }, out)
        })
    }

    /// A matrix of accumulators with a row per group, which is zero for an empty one.
    pub fn fold(&self, fold: Fold, formula: Formula<'_>) -> Result<Array> {
        self.fold_to(fold, formula, false, Item::zero(formula.1))
    }

    /// A matrix of `dtype` with a row for each row, in the user's order.
    pub fn spread(
        &self,
        formula: Formula<'_>,
        dtype: DType,
        out: Destination<'_>,
    ) -> Result<Array> {
        let places = self.segments.order.as_ref().map(|order| &order.view);
        self.run(formula, &self.matrix_shape(self.segments.rows()), dtype, out, |rows, out| {
            out.backend().segment_map(rows, places, out)
        })
    }

    /// As [`spread`](Self::spread), for the softmax of the values.
    pub fn softmax(&self, accumulator: DType, dtype: DType, out: Destination<'_>) -> Result<Array> {
        let places = self.segments.order.as_ref().map(|order| &order.view);
        self.run(
            Formula(Term::Value, accumulator, &[]),
            &self.matrix_shape(self.segments.rows()),
            dtype,
            out,
            |rows, out| out.backend().segment_softmax(rows, places, out),
        )
    }

    fn run(
        &self,
        Formula(term, accumulator, per_segment): Formula<'_>,
        shape: &[usize],
        dtype: DType,
        out: Destination<'_>,
        primitive: impl FnOnce(&SegmentRows<'_>, &View) -> Result<()>,
    ) -> Result<Array> {
        let width = self.matrix.shape()[1];
        let out = out.memory(self.values.backend(), shape, dtype)?;
        if out.size() == 0 {
            return self.check_indices().map(|()| out);
        }
        let per_segment = per_segment
            .iter()
            .map(|matrix| matrix.packed_as(accumulator))
            .collect::<Result<Vec<_>>>()?;
        let weights = match (&self.weights, term) {
            (Some(weights), Term::Weighted | Term::WeightedRepeat) => {
                Some(self.segments.sort_rows(weights)?.packed_as(accumulator)?.into_owned())
            }
            _ => None,
        };
        let rows = SegmentRows {
            segments: &self.segments.plan,
            width,
            accumulator,
            term,
            values: term.reads(raddle_core::TermInput::X).then_some(&self.matrix.view),
            indices: self.picks.as_ref().map(|picks| &picks.view),
            per_segment: [0, 1].map(|nth| per_segment.get(nth).map(|matrix| &matrix.view)),
            weights: weights.as_ref().map(|weights| &weights.view),
        };
        primitive(&rows, &out.view)
            .map_err(|failure| self.check_indices().err().unwrap_or(failure))?;
        Ok(out)
    }

    fn matrix_shape(&self, len: usize) -> [usize; 2] {
        [len, self.matrix.shape()[1]]
    }

    /// The shape of `len` rows like the values'.
    pub fn shape_of(&self, len: usize) -> Shape {
        [len].iter().chain(&self.values.shape()[1..]).copied().collect()
    }

    /// A fresh real matrix as rows of `dtype`, shaped like the values'.
    pub fn to_rows(&self, matrix: &Array, dtype: DType) -> Result<Array> {
        if matrix.dtype() == dtype && matrix.is_c_contiguous() && matrix.size() > 0 {
            let mut layout = Layout::c_order(&self.shape_of(matrix.shape()[0]), dtype.size());
            layout.advance(1, matrix.layout().offset());
            return matrix.view.with_layout(layout).map(Array::owning);
        }
        let rows = matrix.packed_as(dtype.real_part())?.view_as(dtype)?;
        Ok(Array::owning(rows.reshape_to(&self.shape_of(matrix.shape()[0]), Order::C, None)?.view))
    }
}

/// Checks that the operands have the rows that the segments cover, and gives the indices as
/// integers on the device of the values.
pub(super) fn checked_operands(
    segments: &Segments,
    values: &Array,
    indices: Option<&Array>,
    weights: Option<&Array>,
) -> Result<Option<Array>> {
    ensure!(values.ndim() > 0, Value, "values is 0-d, but needs an axis of rows");
    let indices = indices.map(|indices| {
        let indices = integer_vector(indices, "indices")?;
        let local = index_on(values.backend(), &indices.view)?.into_owned();
        Ok::<_, Error>(Array::borrowing(local, false))
    });
    let indices = indices.transpose()?;
    let (given, rows) =
        indices.as_ref().map_or(("values", values.shape()[0]), |all| ("indices", all.size()));
    ensure!(
        rows == segments.rows(),
        Value,
        "the segments cover {} rows, but {given} has {rows}",
        segments.rows()
    );
    if let Some(weights) = weights {
        values.check_same_device(weights)?;
        let (shape, dtype) = (weights.shape(), weights.dtype());
        ensure!(
            shape == [rows],
            Value,
            "weights has shape {}, but needs ({rows},): one for each row",
            Tuple(shape)
        );
        ensure!(dtype.kind() != Kind::Complex, Type, "weights must be real, not {dtype}");
    }
    Ok(indices)
}

/// Values and indices for the same rows, when the values must be copied anyway: the table, or
/// the rows picked from it if those are fewer.
pub(super) fn fewest_rows<'a>(
    values: &Array,
    indices: Option<&'a Array>,
) -> Result<(Array, Option<&'a Array>)> {
    match indices {
        Some(few) if few.size() < values.shape()[0] => Ok((values.get(key![few])?, None)),
        _ => Ok((values.clone(), indices)),
    }
}

/// The rows as a matrix of real numbers: a view, unless a row has no single stride.
pub(super) fn real_matrix(array: &Array) -> Result<Array> {
    as_real_matrix(array, None)
}

fn as_real_matrix(array: &Array, copy: Option<bool>) -> Result<Array> {
    let (rows, real) = (array.shape()[0], array.dtype().real_part());
    if let (&[stride], true) = (array.strides(), real == array.dtype()) {
        let axes = [(rows, stride), (1, real.size() as isize)];
        return array.with_layout(Layout::from_axes(axes, array.layout().offset()));
    }
    let matrix = array.reshape_to(&[rows, array.shape()[1..].iter().product()], Order::C, copy)?;
    if real == array.dtype() {
        return Ok(matrix);
    }
    let parts = matrix.get(key![Index::Ellipsis, Index::NewAxis])?.view_as(real)?;
    parts.reshape_to(&[rows, 2 * matrix.shape()[1]], Order::C, copy)
}
