//! Plans for reductions, scans and sorts along an axis.

use crate::{DType, Fold, Item, Term, View};

/// One step of a reduction along the first axis, of a view that is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Reduce<'a> {
    /// What is reduced, in any dtype and layout.
    pub values: &'a View,
    /// A term to fold in place of the values, and its `a`, which has the shape of `values`. The
    /// term is one of [`Reduce::TERMS`].
    pub other: Option<(Term, &'a View)>,
    /// How two results are combined. Booleans are only reduced with `Min` or `Max`.
    pub fold: Fold,
    /// The fold's identity element. The backend computes in its dtype, which is never a 16-bit
    /// float, and has 64 bits for a sum or product of integers.
    pub identity: Item,
    /// Whether to also find the position of the first minimum or maximum. A NaN counts as both.
    pub finds_position: bool,
}

impl Reduce<'_> {
    /// The terms that backends support along an axis, for dot products and variances.
    pub const TERMS: &'static [Term] = &[Term::Scaled, Term::SquaredDeviation];

    /// The dtype to work in.
    pub fn dtype(&self) -> DType {
        self.identity.dtype()
    }
}

/// The output of one reduction step: a result for each piece that the backend cut the first axis
/// into, in C order.
///
/// The cuts depend only on the operands' shapes, strides and dtypes, so results are repeatable.
/// A step gives one piece, or else fewer pieces than the axis had elements. So repeated steps
/// always end with one piece.
#[derive(Debug)]
pub struct Partials {
    /// The partial results. They have the operand's shape, but with the pieces as the first axis.
    pub values: View,
    /// The `int64` position of each piece's extreme along the whole axis, if it was asked for.
    pub positions: Option<View>,
}

/// Cumulative sums or products along the middle axis of a 3-d view that is not empty.
///
/// The axis is cut into blocks, and each block is scanned in order. Each block is then combined with
/// the final row of the block before it, so a sum of positive numbers never decreases.
#[derive(Clone, Copy, Debug)]
pub struct Scan<'a> {
    /// The values to scan, in any layout. They are cast to the result's dtype.
    pub values: &'a View,
    /// `Sum` or `Product`.
    pub fold: Fold,
    /// The number of rows in a block. It is at most the length of the axis.
    pub block: usize,
}

/// A sort along the last axis of a C-contiguous array of integers or real floats. NaNs come last in
/// either direction, and equal elements keep their order.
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
    /// The number of rows, and their length.
    pub fn matrix_shape(&self) -> (usize, usize) {
        let (&len, others) = self.values.shape().split_last().expect("a sort needs an axis");
        (others.iter().product(), len)
    }

    /// The dtype of the result.
    pub fn result_dtype(&self) -> DType {
        if self.gives_positions { DType::Int64 } else { self.values.dtype() }
    }
}
