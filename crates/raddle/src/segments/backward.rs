//! The gradients of the segment reductions. Throughout, `dy` is the gradient for the result.
//!
//! `row_gradients.rs` has the formulas for the rows and weights, and `table_gradients.rs` sums the
//! gradients of rows that indices selected from a table.

use raddle_core::{DType, During, Result, Tuple, ensure};

use super::destination::{Destination, store};
use super::mask::KeptRows;
use super::operands::{SegmentOperands, real_matrix};
use super::prepared::Prepared;
use super::reduction::{Reduction, accumulator};
use super::split::Split;
use super::statistics::Saved;
use crate::array::{Array, inexact_dtype, promote_types};
use crate::elementwise::divide;

/// The backward pass of a reduction.
#[derive(Clone, Debug)]
pub struct Backward {
    pub(super) operands: SegmentOperands,
    /// The rows that a mask kept, if there was a mask. `operands` then covers only those rows.
    kept: Option<KeptRows>,
    /// The indices and the number of rows in the table that they index, if the caller gave indices.
    table: Option<(Array, usize)>,
    /// How the rows were split, if they were. All the other fields then describe their parts.
    split: Option<Split>,
    pub(super) op: Reduction,
    pub(super) ddof: f64,
    /// The dtype that `dy` is cast to. It is complex if the result is, and never a 16-bit float.
    pub(super) dtype: DType,
    pub(super) saved: Saved,
}

/// The result of a backward pass. Each gradient has its operand's dtype, or `float64` for integers.
#[derive(Clone, Debug)]
pub struct Gradients {
    /// For sparse gradients, the numbers of the table rows that were used, in ascending order.
    pub rows: Option<Array>,
    /// The gradient for the values. For sparse gradients, it has one row for each entry of `rows`.
    pub values: Array,
    /// The gradient for the weights, if there were any.
    pub weights: Option<Array>,
}

impl Backward {
    /// For a maximum or minimum, `saved` must hold the positions.
    pub(super) fn new(
        Prepared { operands, kept, split }: Prepared,
        has_indices: bool,
        op: Reduction,
        ddof: f64,
        result_dtype: DType,
        saved: Saved,
    ) -> Self {
        let indices = operands.indices.clone().filter(|_| has_indices);
        let table = indices.map(|indices| (indices, operands.values.shape()[0]));
        let dtype = promote_types(inexact_dtype(result_dtype), DType::Float32);
        Self { operands, kept, table, split, op, ddof, dtype, saved }
    }

    /// Copies the values and weights if the pass reads them, so that the caller may change the
    /// originals.
    pub(super) fn with_own_operands(self) -> Result<Self> {
        use Reduction::*;
        let reads_values =
            self.operands.weights.is_some() || matches!(self.op, Prod | LogSumExp | Var | Std);
        Ok(if reads_values { Self { operands: self.operands.snapshot()?, ..self } } else { self })
    }

    /// Returns the gradients for the operands, given `dy`. If a maximum or minimum is tied, the
    /// first tied row gets the gradient.
    pub fn gradients(&self, dy: &Array) -> Result<Gradients> {
        self.run(dy, false, Destination::NONE).during("backward")
    }

    /// Like [`gradients`](Self::gradients), but writes the values' gradient into `out`, with the
    /// same requirements as [`reduce_into`](super::Grouped::reduce_into). Returns the weights'
    /// gradient.
    pub fn gradients_into(&self, dy: &Array, out: &Array) -> Result<Option<Array>> {
        self.run(dy, false, Destination(Some(out)))
            .and_then(|found| store(&found.values, out).map(|()| found.weights))
            .during("backward")
    }

    /// Like [`gradients`](Self::gradients), for only the table rows that the indices use.
    pub fn sparse_gradients(&self, dy: &Array) -> Result<Gradients> {
        self.run(dy, true, Destination::NONE).during("backward")
    }

    fn run(&self, dy: &Array, sparse: bool, out: Destination<'_>) -> Result<Gradients> {
        let Some(split) = &self.split else { return self.run_on_rows(dy, sparse, out) };
        let dy = checked_gradient(dy, &self.operands.values, &split.result_shape(), self.dtype)?;
        split.join_gradients(self.run_on_rows(&split.split(&dy)?, sparse, Destination::NONE)?)
    }

    fn run_on_rows(&self, dy: &Array, sparse: bool, out: Destination<'_>) -> Result<Gradients> {
        let (operands, work_dtype) = (&self.operands, accumulator(self.dtype));
        let dy = checked_gradient(
            dy,
            &operands.values,
            &operands.shape_of(operands.segments.len()),
            self.dtype,
        )?;
        let mut dy = real_matrix(&dy)?;
        if self.op == Reduction::Mean {
            dy = divide(
                &dy,
                &operands
                    .total_weights(work_dtype)?
                    .map_or_else(|| operands.degrees_of_freedom(0.0, work_dtype), Ok)?,
            )?;
        }
        let for_all_rows = |gradient: Array| match &self.kept {
            Some(kept) => kept.scatter_to_all_rows(&gradient),
            None => Ok(gradient),
        };
        let weights = (operands.weights.as_ref())
            .map(|weights| {
                for_all_rows(self.weight_gradients(&dy, inexact_dtype(weights.dtype()))?)
            })
            .transpose()?;
        let dtype = inexact_dtype(operands.values.dtype());
        let Some((ref indices, table_len)) = self.table else {
            ensure!(!sparse, Value, "sparse=True needs a reduction that was given indices");
            let out = if self.kept.is_some() { Destination::NONE } else { out };
            let values =
                operands.to_rows(&self.row_gradients(&dy, dtype.real_part(), out)?, dtype)?;
            return Ok(Gradients { rows: None, values: for_all_rows(values)?, weights });
        };

        let (rows, values) = self.table_gradients(indices, table_len, &dy, sparse, out)?;
        Ok(Gradients { rows, values: operands.to_rows(&values, dtype)?, weights })
    }
}

/// Checks that `dy` suits a result of `shape` on the device of `values`, and returns it as
/// C-contiguous `dtype`.
pub(super) fn checked_gradient(
    dy: &Array,
    values: &Array,
    shape: &[usize],
    dtype: DType,
) -> Result<Array> {
    values.check_same_device(dy)?;
    ensure!(
        dy.shape() == shape,
        Value,
        "dy has shape {}, but the result has shape {}",
        Tuple(dy.shape()),
        Tuple(shape)
    );
    ensure!(
        dy.dtype().kind() <= dtype.kind(),
        Type,
        "dy is {}, but the result is real",
        dy.dtype()
    );
    Ok(dy.contiguous_as(dtype)?.into_owned())
}
