//! An argument that may be an array or a number.

use raddle_core::{DType, Scalar};

use super::Array;

/// An array or a number, as an argument of an elementwise function or an assignment.
#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    /// An array. Its dtype takes part in promotion.
    Array(&'a Array),
    /// A number without a dtype, like a Python scalar. The number takes the dtype of the array
    /// operands, unless it is of a higher kind (bool < integer < float < complex).
    Scalar(Scalar),
}

impl<'a> Operand<'a> {
    #[inline]
    pub(crate) fn array(&self) -> Option<&'a Array> {
        match self {
            Self::Array(array) => Some(array),
            Self::Scalar(_) => None,
        }
    }

    /// Returns the array's dtype, or the default dtype for the number.
    pub fn own_dtype(&self) -> DType {
        match self {
            Self::Array(array) => array.dtype(),
            Self::Scalar(scalar) => scalar.default_dtype(),
        }
    }
}

impl<'a> From<&'a Array> for Operand<'a> {
    #[inline]
    fn from(array: &'a Array) -> Self {
        Self::Array(array)
    }
}

impl<T: Into<Scalar>> From<T> for Operand<'_> {
    fn from(number: T) -> Self {
        Self::Scalar(number.into())
    }
}
