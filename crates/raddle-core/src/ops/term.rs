//! Terms: the formulas that a reduction applies to each element before it folds them, so that no
//! temporary array is needed. Each term is an expression of the table's operations.

use crate::MapOp;

/// Calls a macro with the table of terms. An entry has the [`Term`](crate::Term) variant, its
/// documentation, and its formula over [`MapOp`]s and [`TermInput`](crate::TermInput)s. The flag in
/// brackets says whether the segment primitives must support the term for integers as well as floats.
#[doc(hidden)]
#[macro_export]
macro_rules! term_table {
    ($callback:ident) => {
        $callback! {
            Value "`x` itself." [true] (X)
            Weighted "`x * weight`." [true] (Multiply(X, Weight))
            Scaled "`x * a`." [false] (Multiply(X, A))
            SquaredDeviation "`(x - a)²`." [false] (Square(Subtract(X, A)))
            ScaledDeviation "`(x - a) * b`." [false] (Multiply(Subtract(X, A), B))
            Exp "`exp(x - a)`." [false] (Exp(Subtract(X, A)))
            ScaledExp "`exp(x - a) * b`." [false] (Multiply(Exp(Subtract(X, A)), B))
            PositionOfMatch "The position if `x` equals `a` or is NaN, otherwise the highest value."
                [true] (Where(LogicalOr(Equal(X, A), NotEqual(X, X)), Position, Highest))
            Repeat "`a`, bit for bit." [true] (A)
            WeightedRepeat "`a * weight`." [false] (Multiply(A, Weight))
            AtPosition "`b` where the position equals `a`, otherwise zero."
                [false] (Where(Equal(Position, A), B, Zero))
        }
    };
}

/// A value that a term's formula can read. All have the dtype that the reduction computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TermInput {
    /// The element.
    X,
    /// For segments, the first per-segment value in the element's column. For a reduction along
    /// an axis, the second operand's element.
    A,
    /// The second per-segment value in the element's column.
    B,
    /// The weight of the element's row.
    Weight,
    /// The index of the element's row within its segment.
    Position,
    /// The dtype's highest value, which is infinity for floats.
    Highest,
    /// Zero.
    Zero,
}

/// A term's formula, as an expression tree.
#[derive(Clone, Copy, Debug)]
pub enum Formula {
    /// A leaf.
    Input(TermInput),
    /// An operation on the values of other formulas.
    Apply(MapOp, &'static [Formula]),
}

impl Formula {
    /// A set with bit `input as u32` for each input that the formula reads.
    const fn input_bits(&self) -> u32 {
        match self {
            Self::Input(input) => 1 << *input as u32,
            Self::Apply(_, []) => 0,
            Self::Apply(op, [first, rest @ ..]) => {
                first.input_bits() | Self::Apply(*op, rest).input_bits()
            }
        }
    }
}

macro_rules! formula {
    ($input:ident) => {
        Formula::Input(TermInput::$input)
    };
    ($op:ident($($operand:ident $(($($inner:tt)+))?),+)) => {
        Formula::Apply(MapOp::$op, &[$(formula!($operand $(($($inner)+))?)),+])
    };
}

macro_rules! define_terms {
    ($($variant:ident $doc:literal [$takes_integers:literal] ($($formula:tt)+))*) => {
        /// A formula that is applied to each element `x` of a reduction. [`TermInput`] defines the
        /// other names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Term {
            $(#[doc = $doc] $variant,)*
        }

        impl Term {
            /// Every term, in the table's order.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The formula, for backends that interpret it or generate code from it.
            pub const fn formula(self) -> Formula {
                match self { $(Self::$variant => formula!($($formula)+),)* }
            }

            /// Whether the formula reads `input`.
            #[inline(always)]
            pub const fn reads(self, input: TermInput) -> bool {
                let bits = match self {
                    $(Self::$variant => const { Self::$variant.formula().input_bits() },)*
                };
                bits >> input as u32 & 1 == 1
            }

            /// Whether the segment primitives support this term for integers as well as floats.
            #[inline(always)]
            pub const fn takes_integers(self) -> bool {
                match self { $(Self::$variant => $takes_integers,)* }
            }
        }
    };
}

term_table!(define_terms);
