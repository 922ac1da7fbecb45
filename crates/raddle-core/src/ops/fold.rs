//! The ways in which a reduction combines values.

use crate::MapOp;

/// The operation with which a reduction or scan combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Addition.
    Sum,
    /// Multiplication.
    Product,
    /// The minimum. NaN propagates, and -0 is less than +0.
    Min,
    /// The maximum. NaN propagates, and +0 is greater than -0.
    Max,
}

impl Fold {
    /// The table's entry for this operation.
    pub const fn op(self) -> MapOp {
        match self {
            Self::Sum => MapOp::Add,
            Self::Product => MapOp::Multiply,
            Self::Min => MapOp::Minimum,
            Self::Max => MapOp::Maximum,
        }
    }
}
