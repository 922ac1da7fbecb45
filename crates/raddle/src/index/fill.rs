//! Assigns one broadcast value to a whole array: `fill` and `full`.

use raddle_core::{During, Index, Result};

use crate::array::{Array, Blank, Operand};

impl Array {
    /// Sets every element to `value`, which is broadcast.
    pub fn fill<'a>(&self, value: impl Into<Operand<'a>>) -> Result<()> {
        self.set(&[Index::Ellipsis], value).during("fill")
    }
}

impl Blank {
    /// Allocates an array filled with `value`, which is broadcast.
    pub fn full<'a>(&self, value: impl Into<Operand<'a>>) -> Result<Array> {
        self.filled_with(value.into()).during("full")
    }

    fn filled_with(&self, value: Operand<'_>) -> Result<Array> {
        let array = self.uninitialized()?;
        array.fill(value).map(|()| array)
    }
}
