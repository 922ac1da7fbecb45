//! Plans for reducing, totalling and sorting along an axis.

use crate::{DType, Fold, Item, View};

/// What stands for each element `x` of a reduction, given the other operand's `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// `x * y`.
    Product,
    /// `(x - y)²`.
    SquaredDifference,
}

/// One step of a reduction along the first axis, of a view that is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Reduce<'a> {
    /// What is reduced, in any dtype and layout.
    pub values: &'a View,
    /// A second operand of the same shape.
    pub other: Option<(Pairing, &'a View)>,
    /// How two results are joined. On booleans, only `Min` and `Max` are planned.
    pub fold: Fold,
    /// The value that the fold leaves unchanged. Its dtype, never a 16-bit float, is the one to
    /// work in; a sum or product of integers works in 64 bits.
    pub identity: Item,
    /// Whether to find where the first extreme is. A NaN counts as one.
    pub finds_position: bool,
}

impl Reduce<'_> {
    /// The dtype to work in.
    pub fn dtype(&self) -> DType {
        self.identity.dtype()
    }
}

/// The results for the pieces that a backend cut the first axis into, in C order. How it cuts
/// depends only on the operands' shapes, strides and dtypes, and leaves fewer pieces than elements,
/// or just one.
#[derive(Debug)]
pub struct Partials {
    /// The operand's shape, with the pieces as the first axis.
    pub values: View,
    /// If asked for: `int64`, counted from the start of the whole axis.
    pub positions: Option<View>,
}

/// Running sums or products along the middle axis of three, none of which is empty.
///
/// The axis is cut into blocks, each totalled in order. Then each block in turn is joined with the
/// finished row before it, so a sum of positive numbers never falls.
#[derive(Clone, Copy, Debug)]
pub struct Scan<'a> {
    /// What is totalled, in any layout. It is cast to the result's dtype.
    pub values: &'a View,
    /// `Sum` or `Product`.
    pub fold: Fold,
    /// The rows in a block: at most all of them.
    pub block: usize,
}

/// A sort of each row of a C-contiguous matrix of integers or real floats. NaNs come last in either
/// direction, and equal elements keep their order.
#[derive(Clone, Copy, Debug)]
pub struct Sort<'a> {
    /// The rows.
    pub values: &'a View,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether the result is the `int64` positions, rather than the elements.
    pub gives_positions: bool,
}

impl Sort<'_> {
    /// The dtype of the result.
    pub fn result_dtype(&self) -> DType {
        if self.gives_positions { DType::Int64 } else { self.values.dtype() }
    }
}
