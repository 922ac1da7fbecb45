//! Operations that combine each row with others near it in its group. Their results have the groups
//! one after another.

mod median;
mod rolling;
mod shifts;

use raddle_core::Result;

use super::Segments;
use super::operands::checked_operands;
use crate::array::Array;

impl Segments {
    /// Checks `values`, and returns consecutive groups on their device with the rows in that order.
    fn with_sorted_rows(&self, values: &Array) -> Result<(Self, Array)> {
        checked_operands(self, values, None, None)?;
        let local = self.on_backend(values.backend())?;
        Ok((local.consecutive(), local.sort_rows(values)?))
    }
}
