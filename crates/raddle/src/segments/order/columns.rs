//! Lays out grouped rows as the primitives that order them need: one vector of consecutive lists.

use raddle_core::{DType, Kind, Result, Shape, ensure};

use crate::array::{Array, Order};
use crate::segments::Segments;
use crate::segments::operands::checked_operands;

/// One list for each column of each group. All the lists of the first column come first.
pub struct Columns {
    /// The groups, as they are once the rows are sorted by group.
    pub groups: Segments,
    pub lists: Segments,
    /// A contiguous vector, in which bools are bytes.
    pub values: Array,
    /// The dtype of the rows.
    pub dtype: DType,
    row_shape: Shape,
}

impl Columns {
    pub fn new(segments: &Segments, rows: &Array) -> Result<Self> {
        checked_operands(segments, rows, None, None)?;
        let (dtype, row_shape) = (rows.dtype(), Shape::from(&rows.shape()[1..]));
        ensure!(dtype.kind() != Kind::Complex, Type, "the values must be real, not {dtype}");
        let local = segments.on_backend(rows.backend())?;
        let (groups, width) = (local.consecutive(), row_shape.iter().product());
        let matrix = local.sort_rows(rows)?.reshape_to(&[groups.rows(), width], Order::C, None)?;
        let sortable = if dtype == DType::Bool { DType::UInt8 } else { dtype };
        let values = matrix.t().contiguous_as(sortable)?.ravel(Order::C)?;
        Ok(Self { lists: repeated(&groups, width)?, groups, values, dtype, row_shape })
    }

    /// Returns the lists that all the columns of `groups` form.
    pub fn lists_of(&self, groups: &Segments) -> Result<Segments> {
        repeated(groups, self.row_shape.iter().product())
    }

    /// Converts a new array with `len` results for each column, one column after another, to `len`
    /// rows. Any further axes of the results come last.
    pub fn to_rows(&self, results: &Array, len: usize) -> Result<Array> {
        let (width, further) = (self.row_shape.iter().product(), &results.shape()[1..]);
        let by_column =
            results.reshape_to(&[width, len, further.iter().product()], Order::C, None)?;
        let shape = [&[len], &self.row_shape[..], further].concat();
        let by_row = by_column.swap_axes(0, 1)?;
        let rows = by_row.contiguous_as(results.dtype())?.reshape_to(&shape, Order::C, None)?;
        Ok(Array::owning(rows.view))
    }
}

fn repeated(groups: &Segments, times: usize) -> Result<Segments> {
    if times == 1 {
        return Ok(groups.clone());
    }
    Segments::from_lengths(
        &groups.lengths()?.broadcast_to(&[times, groups.len()])?.ravel(Order::C)?,
    )
}
