//! `shift` and `diff`. Each treats all the rows as one list, and then mends the ends of the groups.

use raddle_core::{DType, During, MapOp, Result};

use crate::array::{Array, Blank, Operand, Order};
use crate::elementwise::{map, minimum, subtract};
use crate::key;
use crate::segments::Segments;

impl Segments {
    /// Moves each group's rows `by` places towards its end, or towards its start if that is negative.
    /// The places left over get `fill`: a number or a row, which must fit the dtype.
    pub fn shift<'a>(
        &self,
        values: &Array,
        by: isize,
        fill: impl Into<Operand<'a>>,
    ) -> Result<Array> {
        let fill = fill.into();
        let run = || {
            let (groups, rows) = self.with_sorted_rows(values)?;
            fill.check_fits(rows.dtype())?;
            if let Operand::Array(row) = fill {
                row.broadcast_to(&rows.shape()[1..])?;
            }
            let distance = by.unsigned_abs().min(self.rows()) as isize;
            let (early, late) = (key![..self.rows() as isize - distance], key![distance..]);
            let (from, to) = if by < 0 { (late, early) } else { (early, late) };
            let shifted = Blank::like(&rows, Order::C).uninitialized()?;
            shifted.set(to, &rows.get(from)?)?;
            let counts = minimum(&groups.lengths()?, distance as i64)?;
            shifted.select_in_bounds(key![&groups.end_rows(&counts, by < 0)?])?.write(fill)?;
            Ok(shifted)
        };
        run().during("shift")
    }

    /// Returns each row minus the row `lag` places before it, and the consecutive groups that these
    /// differences form, which are `lag` rows shorter. Bools give whether the rows differ.
    pub fn diff(&self, values: &Array, lag: usize) -> Result<(Array, Self)> {
        let run = || {
            let (groups, rows) = self.with_sorted_rows(values)?;
            let (lag, len) = (lag.min(self.rows()) as isize, self.rows() as isize);
            let lengths = groups.lengths()?;
            let dropped = minimum(&lengths, lag as i64)?;
            let has_later =
                Blank::like(&rows, Order::C).shape(&[self.rows()]).dtype(DType::Bool).full(true)?;
            has_later.select_in_bounds(key![&groups.end_rows(&dropped, true)?])?.write(false)?;
            let op = if rows.dtype() == DType::Bool { MapOp::NotEqual } else { MapOp::Subtract };
            let (later, earlier) = (rows.get(key![lag..])?, rows.get(key![..len - lag])?);
            let all = map(op, &[(&later).into(), (&earlier).into()])?;
            let differences = all.get(key![&has_later.get(key![..len - lag])?])?;
            Ok((differences, Self::from_lengths(&subtract(&lengths, &dropped)?)?))
        };
        run().during("diff")
    }

    /// Returns the numbers of the first or last `counts[i]` rows of each consecutive group `i`.
    fn end_rows(&self, counts: &Array, last: bool) -> Result<Array> {
        let starts = match last {
            true => subtract(&self.plan_offsets().get(key![1..])?, counts)?,
            false => self.end_row_numbers(false)?,
        };
        Self::from_lengths(counts)?.rows_from(&starts)
    }
}
