//! Reductions over only the rows that a mask keeps. The kept rows become a list of indices, so the
//! others are never read.

use raddle_core::{DType, IndexMode, Result, Tuple, ensure};

use super::{Reduction, Segments};
use crate::index::index_on;
use crate::{Array, Blank, Order, add, key, subtract};

/// The rows that a mask keeps, and the groups that they form.
#[derive(Clone, Debug)]
pub(super) struct KeptRows {
    /// Consecutive groups of the kept rows.
    pub segments: Segments,
    /// The numbers of the kept rows, sorted by group.
    pub rows: Array,
    /// The groups before masking.
    all: Segments,
    /// Where the kept rows are among all rows, once those are sorted by group.
    sorted_positions: Array,
}

impl KeptRows {
    /// Applies a mask with one `bool` for each row, on the device of `values`.
    pub fn new(segments: &Segments, mask: &Array, values: &Array) -> Result<Self> {
        let rows = segments.rows();
        ensure!(
            mask.shape() == [rows],
            Value,
            "where has shape {}, but needs ({rows},): one for each row",
            Tuple(mask.shape())
        );
        let dtype = mask.dtype();
        ensure!(dtype == DType::Bool || rows == 0, Type, "where must be bool, not {dtype}");
        let all = segments.on(values.backend())?;
        let mask = Array::borrowing(index_on(values.backend(), &mask.view)?.into_owned(), false);
        // Counting and listing must see the same mask, whatever other threads do to it.
        let mask = all.sort_rows(&mask)?.astype(DType::Bool, Order::C)?;
        let lengths = all.consecutive().group(&mask).reduce(Reduction::Sum)?;
        let sorted_positions = mask.flatnonzero()?;
        let rows = match &all.order {
            Some(order) => order.get(key![&sorted_positions])?,
            None => sorted_positions.clone(),
        };
        Ok(Self { segments: Segments::from_lengths(&lengths)?, rows, all, sorted_positions })
    }

    /// The entries of a vector that belong to the kept rows.
    pub fn select(&self, per_row: &Array) -> Result<Array> {
        per_row.get(key![&*self.rows.on(per_row.backend())?])
    }

    /// The reverse of [`select`](Self::select), with zeros for the other rows.
    pub fn fill_out(&self, kept: &Array) -> Result<Array> {
        let shape = [&[self.all.rows()], &kept.shape()[1..]].concat();
        let all = Blank::like(kept, Order::C).shape(&shape).zeros()?;
        all.set(key![&self.rows], kept).map(|()| all)
    }

    /// Turns a matrix of positions among each group's kept rows into positions among all its rows.
    /// A group without kept rows gets arbitrary ones.
    pub fn positions_among_all(&self, positions: &Array) -> Result<Array> {
        if self.rows.size() == 0 {
            return Ok(positions.clone());
        }
        let starts = |segments: &Segments| segments.end_places(false)?.expand_dims(&[1]);
        let among_kept = add(&*positions.as_dtype(DType::Int64)?, &starts(&self.segments)?)?;
        let among_all = self.sorted_positions.take(&among_kept, None, IndexMode::Clip)?;
        subtract(&among_all, &starts(&self.all)?)
    }
}
