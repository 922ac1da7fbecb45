//! The checked operands of a segment operation, and the calls to the backend's segment primitives.
//!
//! The primitives take real matrices. So each row is flattened, and a complex element becomes two
//! columns.

use raddle_core::{
    AxisIndex, DType, Error, Fold, Index, IndexMode, IndexPlan, Item, Kind, Layout, Result,
    SegmentReduce, SegmentRows, Shape, Term, TermInput, Tuple, View, ensure,
};

use super::Segments;
use super::construct::integer_vector;
use super::destination::Destination;
use crate::array::{Array, Order};
use crate::elementwise::subtract;
use crate::index::index_on_backend;
use crate::key;

/// The operands of a segment operation. They are on one device, and have the number of rows that
/// the segments cover.
#[derive(Clone, Debug)]
pub(super) struct SegmentOperands {
    pub segments: Segments,
    pub values: Array,
    /// The rows of `values` to use, in the user's order, or `None` for all rows.
    pub indices: Option<Array>,
    pub weights: Option<Array>,
    /// The values as a matrix of real numbers.
    matrix: Array,
    /// The rows of `matrix` to read, sorted by group, or `None` to read all rows in order.
    gather_indices: Option<Array>,
    /// Whether `gather_indices` are known to be in bounds.
    is_gather_in_bounds: bool,
}

/// A [`Term`] with its arguments: the dtype to compute in, and the term's `a` and `b`, which are
/// matrices with one row per group.
#[derive(Clone, Copy)]
pub(super) struct BoundTerm<'a>(pub Term, pub DType, pub &'a [&'a Array]);

impl SegmentOperands {
    pub fn new(
        segments: &Segments,
        values: &Array,
        indices: Option<&Array>,
        weights: Option<&Array>,
    ) -> Result<Self> {
        let indices = checked_operands(segments, values, indices, weights)?;
        let segments = segments.on_backend(values.backend())?;
        let (matrix, gather_indices) = match as_real_matrix(values, Some(false)) {
            Ok(matrix) => (matrix, indices.as_ref()),
            Err(_) => smaller_of_table_and_rows(values, indices.as_ref())
                .and_then(|(values, indices)| Ok((real_matrix(&values)?, indices)))?,
        };
        let gather_indices =
            gather_indices.map(|gather_indices| segments.sort_rows(gather_indices)).transpose()?;
        let is_gather_in_bounds = gather_indices.is_none();
        let gather_indices = gather_indices.or_else(|| segments.order.clone());
        let (values, weights) = (values.clone(), weights.cloned());
        Ok(Self { segments, values, indices, weights, matrix, gather_indices, is_gather_in_bounds })
    }

    /// Says that raddle computed the indices, so that a GPU need not wait for their check.
    pub fn known_in_bounds(self) -> Self {
        Self { is_gather_in_bounds: true, ..self }
    }

    /// Copies the values and weights, so that the caller cannot change them. With indices, only the
    /// indexed rows are copied if there are fewer of them than of the table's rows. The indices are
    /// not copied.
    pub fn snapshot(&self) -> Result<Self> {
        let copy = |array: &Array| array.copy(Order::C);
        let (values, indices) = match &self.indices {
            Some(indices) if indices.size() < self.values.shape()[0] => (self.gathered()?, None),
            indices => (copy(&self.values)?, indices.as_ref()),
        };
        let weights = self.weights.as_ref().map(copy).transpose()?;
        Self::new(&self.segments, &values, indices, weights.as_ref())
    }

    /// Returns the operands of only the numbered `groups`, without weights and without copying rows.
    pub fn of_groups(&self, groups: &Array) -> Result<Self> {
        let offsets = self.segments.plan_offsets();
        let (starts, ends) =
            (offsets.get_in_bounds(groups)?, offsets.get(key![1..])?.get_in_bounds(groups)?);
        let segments = Segments::from_lengths(&subtract(&ends, &starts)?)?;
        let mut rows = segments.rows_from(&starts)?;
        if let Some(lookup) = &self.gather_indices {
            rows = lookup.get_in_bounds(&rows)?;
        }
        Self::new(&segments, &self.matrix, Some(&rows), None)
    }

    /// Returns `values[indices]`, in the user's row order.
    pub fn gathered(&self) -> Result<Array> {
        self.indices
            .as_ref()
            .map_or_else(|| Ok(self.values.clone()), |indices| self.values.get(key![indices]))
    }

    /// Gathers rows by their positions among the rows sorted by group.
    pub fn rows_at(&self, sorted_rows: &Array) -> Result<Array> {
        let mut rows = sorted_rows.clone();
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
        self.indices.as_ref().map_or(Ok(()), |indices| check_indices(&self.values, indices))
    }

    /// Folds each group to one row of a real matrix, in the dtype of `empty`. An empty group gets
    /// `empty`. If `average` is set, each result is divided by its group's length.
    pub fn fold_to_matrix(
        &self,
        fold: Fold,
        term: BoundTerm<'_>,
        average: bool,
        empty: Item,
    ) -> Result<Array> {
        let shape = self.matrix_shape(self.segments.len());
        self.fold_into(&shape, fold, term, average, empty, Destination::NONE)
    }

    /// Like [`fold_to_matrix`](Self::fold_to_matrix), but the result has `dtype` and the row shape
    /// of the values.
    pub fn fold_to_rows(
        &self,
        fold: Fold,
        term: BoundTerm<'_>,
        average: bool,
        empty: Item,
        dtype: DType,
        out: Destination<'_>,
    ) -> Result<Array> {
        if dtype != empty.dtype() {
            return self.to_rows(&self.fold_to_matrix(fold, term, average, empty)?, dtype);
        }
        self.fold_into(&self.shape_of(self.segments.len()), fold, term, average, empty, out)
    }

    fn fold_into(
        &self,
        shape: &[usize],
        fold: Fold,
        term: BoundTerm<'_>,
        average: bool,
        empty: Item,
        out: Destination<'_>,
    ) -> Result<Array> {
        self.run(term, shape, empty.dtype(), out, &|rows, out| {
            out.backend().segment_reduce(&SegmentReduce { rows: *rows, fold, average, empty }, out)
        })
    }

    /// Folds each group to one row of a matrix, in the term's dtype. An empty group gets zeros.
    pub fn fold(&self, fold: Fold, term: BoundTerm<'_>) -> Result<Array> {
        self.fold_to_matrix(fold, term, false, Item::zero(term.1))
    }

    /// Evaluates the term for every row, into a matrix of `dtype` in the user's row order.
    pub fn map_rows(
        &self,
        term: BoundTerm<'_>,
        dtype: DType,
        out: Destination<'_>,
    ) -> Result<Array> {
        let output_rows = self.segments.order.as_ref().map(|order| &order.view);
        self.run(term, &self.matrix_shape(self.segments.rows()), dtype, out, &|rows, out| {
            out.backend().segment_map(rows, output_rows, out)
        })
    }

    /// Like [`map_rows`](Self::map_rows), but computes the softmax of the values within each group.
    pub fn softmax(&self, accumulator: DType, dtype: DType, out: Destination<'_>) -> Result<Array> {
        let output_rows = self.segments.order.as_ref().map(|order| &order.view);
        self.run(
            BoundTerm(Term::Value, accumulator, &[]),
            &self.matrix_shape(self.segments.rows()),
            dtype,
            out,
            &|rows, out| out.backend().segment_softmax(rows, output_rows, out),
        )
    }

    /// Prepares the arguments of a segment primitive, calls `primitive` with them and the output,
    /// and returns the output.
    pub fn run(
        &self,
        BoundTerm(term, accumulator, per_segment): BoundTerm<'_>,
        shape: &[usize],
        dtype: DType,
        out: Destination<'_>,
        primitive: &dyn Fn(&SegmentRows<'_>, &View) -> Result<()>,
    ) -> Result<Array> {
        let width = self.matrix.shape()[1];
        let out = out.memory(self.values.backend(), shape, dtype)?;
        if out.size() == 0 {
            return self.check_indices().map(|()| out);
        }
        let per_segment = per_segment
            .iter()
            .map(|matrix| matrix.contiguous_as(accumulator))
            .collect::<Result<Vec<_>>>()?;
        let weights = match (&self.weights, term) {
            (Some(weights), Term::Weighted | Term::WeightedRepeat) => {
                Some(self.segments.sort_rows(weights)?.contiguous_as(accumulator)?.into_owned())
            }
            _ => None,
        };
        let rows = SegmentRows {
            segments: &self.segments.plan,
            width,
            accumulator,
            term,
            values: term.reads(TermInput::X).then_some(&self.matrix.view),
            indices: self.gather_indices.as_ref().map(|gather_indices| &gather_indices.view),
            indices_are_in_bounds: self.is_gather_in_bounds,
            per_segment: [0, 1].map(|nth| per_segment.get(nth).map(|matrix| &matrix.view)),
            weights: weights.as_ref().map(|weights| &weights.view),
        };
        // A primitive does not say which index was out of bounds, so on failure look for that
        // index.
        primitive(&rows, &out.view)
            .map_err(|failure| self.check_indices().err().unwrap_or(failure))?;
        Ok(out)
    }

    /// Returns the shape of a real matrix with `len` rows like those of the values.
    pub fn matrix_shape(&self, len: usize) -> [usize; 2] {
        [len, self.matrix.shape()[1]]
    }

    /// Returns the shape of the values, with `len` as the number of rows.
    pub fn shape_of(&self, len: usize) -> Shape {
        [len].iter().chain(&self.values.shape()[1..]).copied().collect()
    }

    /// Converts a newly computed real matrix to `dtype` and to the row shape of the values.
    pub fn to_rows(&self, matrix: &Array, dtype: DType) -> Result<Array> {
        if matrix.dtype() == dtype && matrix.is_c_contiguous() && matrix.size() > 0 {
            let mut layout = Layout::c_order(&self.shape_of(matrix.shape()[0]), dtype.size());
            layout.advance(1, matrix.layout().offset());
            return matrix.view.with_layout(layout).map(Array::owning);
        }
        let rows = matrix.contiguous_as(dtype.real_part())?.view_as(dtype)?;
        Ok(Array::owning(rows.reshape_to(&self.shape_of(matrix.shape()[0]), Order::C, None)?.view))
    }
}

/// Checks that the operands have the number of rows that the segments cover. Returns the indices as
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
        let local = index_on_backend(values.backend(), &indices.view)?.into_owned();
        Ok::<_, Error>(Array::borrowing(local, false))
    });
    let indices = indices.transpose()?;
    let (given, rows) = indices
        .as_ref()
        .map_or(("values", values.shape()[0]), |indices| ("indices", indices.size()));
    ensure!(
        rows == segments.rows(),
        Value,
        "the segments cover {} rows, but {given} has {rows}",
        segments.rows()
    );
    if let Some(weights) = weights {
        values.check_same_device(weights)?;
        let (shape, dtype) = (weights.shape(), weights.dtype());
        let row_shape = &values.shape()[1..];
        ensure!(
            shape.first() == Some(&rows) && row_shape.starts_with(&shape[1..]),
            Value,
            "weights has shape {}, but needs ({rows},): one for each row, or else leading axes of {}",
            Tuple(shape),
            Tuple(&[&[rows], row_shape].concat())
        );
        ensure!(dtype.kind() != Kind::Complex, Type, "weights must be real, not {dtype}");
    }
    Ok(indices)
}

/// Fails if one of the `indices` is not a row of `values`.
pub(super) fn check_indices(values: &Array, indices: &Array) -> Result<()> {
    let indices = [AxisIndex { positions: &indices.view, source_axis: 0 }];
    values.backend().check_indices(&IndexPlan::new(&values.view, 0, &indices, IndexMode::Raise)?)
}

/// Prepares for a copy of the values. Returns the table with its indices, or the gathered rows
/// without indices if those are fewer.
pub(super) fn smaller_of_table_and_rows<'a>(
    values: &Array,
    indices: Option<&'a Array>,
) -> Result<(Array, Option<&'a Array>)> {
    match indices {
        Some(indices) if indices.size() < values.shape()[0] => {
            Ok((values.get(key![indices])?, None))
        }
        _ => Ok((values.clone(), indices)),
    }
}

/// Returns `array` as a real matrix with the same number of rows. The result is a view, unless the
/// elements of a row are not evenly spaced.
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
