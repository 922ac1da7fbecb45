//! Segment operations with a result for every row: softmax, scans and broadcasting.

use raddle_core::{
    DType, During, Fold, Index, Kind, MapOp, Repeats, Result, Term, Tuple, View, checked_size,
    ensure, error,
};

use super::Segments;
use super::backward::checked_gradient;
use super::destination::{Destination, store};
use super::operands::{BoundTerm, SegmentOperands, real_matrix};
use super::reduction::{Reduction, accumulator};
use crate::array::{Array, Order, inexact_dtype, promote_types, sum_dtype};
use crate::elementwise::{map_into, multiply};
use crate::key;

impl Segments {
    /// Returns `exp(x)` divided by its sum over the group, column by column.
    pub fn softmax(&self, values: &Array) -> Result<Array> {
        self.softmax_to(values, Destination::NONE).during("segment_softmax")
    }

    /// Like [`softmax`](Self::softmax), but writes into `out`, with the same requirements as
    /// [`reduce_into`](super::Grouped::reduce_into).
    pub fn softmax_into(&self, values: &Array, out: &Array) -> Result<()> {
        self.softmax_to(values, Destination(Some(out)))
            .and_then(|result| store(&result, out))
            .during("segment_softmax")
    }

    fn softmax_to(&self, values: &Array, out: Destination<'_>) -> Result<Array> {
        let dtype = inexact_dtype(values.dtype());
        ensure!(dtype.kind() != Kind::Complex, Type, "softmax needs real values, not {dtype}");
        let operands = SegmentOperands::new(self, values, None, None)?;
        operands.to_rows(&operands.softmax(accumulator(dtype), dtype, out)?, dtype)
    }

    /// Returns the gradient for the input of [`softmax`](Self::softmax), given its result `y` and
    /// the gradient `dy` for that result.
    pub fn softmax_backward(&self, y: &Array, dy: &Array) -> Result<Array> {
        let run = || {
            let gradient = self.centered_gradient(y, dy)?;
            map_into(MapOp::Multiply, &[y.into(), (&gradient).into()], &gradient)?;
            Ok(gradient.as_dtype(y.dtype())?.into_owned())
        };
        run().during("backward")
    }

    /// Like [`softmax_backward`](Self::softmax_backward), but writes into `out`.
    pub fn softmax_backward_into(&self, y: &Array, dy: &Array, out: &Array) -> Result<()> {
        self.centered_gradient(y, dy)
            .and_then(|centered| map_into(MapOp::Multiply, &[y.into(), (&centered).into()], out))
            .during("backward")
    }

    /// Returns `dy - sum(y * dy)`, where the sum is over each group.
    fn centered_gradient(&self, y: &Array, dy: &Array) -> Result<Array> {
        let work_dtype = promote_types(inexact_dtype(y.dtype()), DType::Float32);
        let dy = checked_gradient(dy, y, y.shape(), work_dtype)?;
        let totals = self.group(&multiply(y, &dy)?).reduce(Reduction::Sum)?;
        let centered = self.broadcast(&totals)?;
        map_into(MapOp::Subtract, &[(&dy).into(), (&centered).into()], &centered)?;
        Ok(centered)
    }

    /// Returns the cumulative sums within each group, from the group's last row if `reverse` is
    /// set. The gradient of a cumulative sum is the cumulative sum in the other direction.
    pub fn cumsum(&self, values: &Array, reverse: bool) -> Result<Array> {
        self.cumulative(Fold::Sum, values, sum_dtype(values.dtype()), reverse)
            .during("segment_cumsum")
    }

    /// Returns the cumulative products within each group. Integers widen to 64 bits.
    pub fn cumprod(&self, values: &Array) -> Result<Array> {
        self.cumulative(Fold::Product, values, sum_dtype(values.dtype()), false).during("cumprod")
    }

    /// Returns the greatest value so far within each group. NaN propagates.
    pub fn cummax(&self, values: &Array) -> Result<Array> {
        self.cumulative(Fold::Max, values, values.dtype(), false).during("cummax")
    }

    /// Returns the least value so far within each group. NaN propagates.
    pub fn cummin(&self, values: &Array) -> Result<Array> {
        self.cumulative(Fold::Min, values, values.dtype(), false).during("cummin")
    }

    fn cumulative(&self, fold: Fold, values: &Array, dtype: DType, reverse: bool) -> Result<Array> {
        let operands = SegmentOperands::new(self, values, None, None)?;
        let (segments, is_complex) = (&operands.segments, dtype.kind() == Kind::Complex);
        let rows = segments.sort_rows(values)?;
        let results = match fold {
            Fold::Product if is_complex => {
                real_matrix(&segments.scan(fold, &*rows.contiguous_as(dtype)?, reverse)?)?
            }
            Fold::Min | Fold::Max if is_complex => {
                return Err(error!(Type, "the values must be real, not {dtype}"));
            }
            _ => segments.scan(
                fold,
                &*real_matrix(&rows)?.contiguous_as(accumulator(dtype))?,
                reverse,
            )?,
        };
        operands.to_rows(&segments.unsort_rows(results)?, dtype)
    }

    /// Returns cumulative folds within each group. `rows` must be C-contiguous and
    /// sorted by group.
    pub(super) fn scan(&self, fold: Fold, rows: &Array, reverse: bool) -> Result<Array> {
        let out = View::allocate(rows.backend(), rows.shape(), rows.dtype())?;
        if out.size() > 0 {
            rows.backend().segment_scan(fold, &rows.view, &self.plan, reverse, &out)?;
        }
        Ok(Array::owning(out))
    }

    /// Copies row `i` of `per_segment` to every row of group `i`. The gradient of this is a segment
    /// sum.
    pub fn broadcast(&self, per_segment: &Array) -> Result<Array> {
        let run = || {
            let (shape, dtype) = (per_segment.shape(), per_segment.dtype());
            ensure!(
                shape.first() == Some(&self.len()),
                Value,
                "there are {} segments, but the array to repeat has shape {}",
                self.len(),
                Tuple(shape)
            );
            // Rows are copied bit for bit, so any dtype can be treated as 4-byte or 8-byte floats.
            let row_bytes = shape[1..].iter().product::<usize>() * dtype.size();
            let is_wide = row_bytes.is_multiple_of(8) && per_segment.backend().has_float64();
            let word = if is_wide { DType::Float64 } else { DType::Float32 };
            let shape = [&[self.rows()], &shape[1..]].concat();
            if checked_size(&shape, dtype)? == 0 {
                return View::allocate(per_segment.backend(), &shape, dtype).map(Array::owning);
            }
            // Unsorted rows that are made of words are scattered as they are computed.
            if (self.is_consecutive() || !row_bytes.is_multiple_of(4))
                && let Some(fused) = per_segment.backend().fused_segments()
            {
                let local = self.on_backend(per_segment.backend())?;
                return local.unsort_rows(per_segment.repeat_fused(
                    fused,
                    0,
                    Repeats::ToFill(&local.plan),
                    self.rows(),
                )?);
            }
            if !row_bytes.is_multiple_of(4) {
                return per_segment.get_in_bounds(&self.on_backend(per_segment.backend())?.ids()?);
            }
            let mut packed =
                per_segment.contiguous_as(dtype)?.reshape(&[self.len() as isize, -1])?;
            if !packed.view.address().is_multiple_of(word.size()) {
                packed = packed.copy(Order::C)?;
            }
            let words = packed.view_as(word)?;
            // `Term::Repeat` reads no values, so a broadcast view can supply their shape.
            let placeholder = words
                .get(key![0, Index::NewAxis])?
                .broadcast_to(&[self.rows(), words.shape()[1]])?;
            let repeated = SegmentOperands::new(self, &placeholder, None, None)?.map_rows(
                BoundTerm(Term::Repeat, word, &[&words]),
                word,
                Destination::NONE,
            )?;
            Ok(Array::owning(repeated.view_as(dtype)?.reshape_to(&shape, Order::C, None)?.view))
        };
        run().during("segment_broadcast")
    }
}
