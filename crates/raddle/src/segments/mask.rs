//! Reductions with a row mask (`where=` in Python). The kept rows become a list of indices, so the
//! other rows are never read.

use raddle_core::{DType, IndexMode, Result, Tuple, ensure};

use super::{Reduction, Segments};
use crate::array::{Array, Blank, Order};
use crate::elementwise::{add, subtract};
use crate::index::index_on_backend;

/// The rows that a mask keeps, and the groups that they form.
#[derive(Clone, Debug)]
pub(super) struct KeptRows {
    /// Consecutive groups of the kept rows.
    pub segments: Segments,
    /// The numbers of the kept rows, sorted by group.
    pub rows: Array,
    /// The groups before masking.
    all: Segments,
    /// The position of each kept row among all rows sorted by group.
    sorted_positions: Array,
}

impl KeptRows {
    /// Applies a mask with one `bool` for each row, on the device of `values`.
    pub fn new(segments: &Segments, mask: &Array, values: &Array) -> Result<Self> {
        let mask = checked_mask(segments, mask, values)?;
        let all = segments.on_backend(values.backend())?;
        // Copy the mask, so that counting and listing see the same values even if another thread
        // writes it.
        let mask = all.sort_rows(&mask)?.astype(DType::Bool, Order::C)?;
        let lengths = all.consecutive().group(&mask).reduce(Reduction::Sum)?;
        let sorted_positions = mask.flatnonzero()?;
        let rows = match &all.order {
            Some(order) => order.get_in_bounds(&sorted_positions)?,
            None => sorted_positions.clone(),
        };
        Ok(Self { segments: Segments::from_lengths(&lengths)?, rows, all, sorted_positions })
    }

    /// Returns the entries of `per_row` that belong to the kept rows.
    pub fn select(&self, per_row: &Array) -> Result<Array> {
        per_row.get_in_bounds(&*self.rows.on_backend(per_row.backend())?)
    }

    /// Undoes [`select`](Self::select), with zeros for the rows that were left out.
    pub fn scatter_to_all_rows(&self, kept: &Array) -> Result<Array> {
        let shape = [&[self.all.rows()], &kept.shape()[1..]].concat();
        let all = Blank::like(kept, Order::C).shape(&shape).zeros()?;
        all.set_in_bounds(&self.rows, kept).map(|()| all)
    }

    /// Converts positions among each group's kept rows to positions among all of the group's rows.
    /// A group with no kept rows gets arbitrary positions.
    pub fn positions_among_all(&self, positions: &Array) -> Result<Array> {
        if self.rows.size() == 0 {
            return Ok(positions.clone());
        }
        let starts = |segments: &Segments| segments.end_row_numbers(false)?.expand_dims(&[1]);
        let among_kept = add(&*positions.as_dtype(DType::Int64)?, &starts(&self.segments)?)?;
        let among_all = self.sorted_positions.take(&among_kept, None, IndexMode::Clip)?;
        subtract(&among_all, &starts(&self.all)?)
    }
}

/// Checks that `mask` has one `bool` for each row, and returns it on the device of `values`.
pub(super) fn checked_mask(segments: &Segments, mask: &Array, values: &Array) -> Result<Array> {
    let (rows, dtype) = (segments.rows(), mask.dtype());
    ensure!(
        mask.shape() == [rows],
        Value,
        "where has shape {}, but needs ({rows},): one for each row",
        Tuple(mask.shape())
    );
    ensure!(dtype == DType::Bool || rows == 0, Type, "where must be bool, not {dtype}");
    let local = index_on_backend(values.backend(), &mask.view)?.into_owned();
    Array::borrowing(local, false).into_dtype(DType::Bool)
}
