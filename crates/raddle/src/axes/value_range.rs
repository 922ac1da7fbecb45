//! Questions about the range of an array's values, which other functions ask to check their arguments.

use raddle_core::{DType, Result};

use crate::array::{Array, Operand};

impl Array {
    /// Returns the maximum of a 1-d integer array, or zero if the array is empty.
    pub(crate) fn max_integer(&self) -> Result<i128> {
        if self.size() == 0 { Ok(0) } else { self.whole().keep_axes(true).max()?.integer_at(0) }
    }

    /// The greatest element of an array of integers, or `None` if an element is negative.
    pub(crate) fn max_if_not_negative(&self) -> Result<Option<i128>> {
        // Read as unsigned, a negative number is huge, so one pass checks both bounds.
        let unsigned = match self.dtype().size() {
            1 => DType::UInt8,
            2 => DType::UInt16,
            4 => DType::UInt32,
            _ => DType::UInt64,
        };
        let greatest = self.view_as(unsigned)?.max_integer()?;
        Ok(self
            .dtype()
            .integer_range()
            .is_some_and(|all| all.contains(&greatest))
            .then_some(greatest))
    }
}

impl Operand<'_> {
    /// Fails unless every value fits `dtype`. An array gets the same error as a number with the
    /// offending value.
    pub(crate) fn check_fits(&self, dtype: DType) -> Result<()> {
        match self {
            Self::Scalar(scalar) => scalar.to_item(dtype).map(drop),
            Self::Array(array) => {
                array.check_can_store_as(dtype)?;
                if dtype.is_integer() && array.dtype() != dtype && array.size() > 0 {
                    for extreme in [array.whole().min()?, array.whole().max()?] {
                        extreme.item()?.to_scalar().to_item(dtype)?;
                    }
                }
                Ok(())
            }
        }
    }
}
