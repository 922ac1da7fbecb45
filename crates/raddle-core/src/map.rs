//! The elementwise operations.

use crate::{DType, Item, View};

macro_rules! map_ops {
    ($($variant:ident $name:literal $arity:literal $doc:literal,)*) => {
        /// A function that is applied to each element.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum MapOp {
            $(#[doc = $doc] $variant,)*
        }

        impl MapOp {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// NumPy's name for it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// NumPy's name for its form that updates selected elements in place.
            pub const fn at_name(self) -> &'static str {
                match self { $(Self::$variant => concat!($name, ".at"),)* }
            }

            /// The number of inputs.
            #[inline]
            pub const fn arity(self) -> usize {
                match self { $(Self::$variant => $arity,)* }
            }

            /// One sentence on what it computes.
            pub const fn summary(self) -> &'static str {
                match self { $(Self::$variant => $doc,)* }
            }
        }
    };
}

map_ops! {
    Add "add" 2 "`a + b`. Integers wrap around; on booleans it is `or`.",
    Subtract "subtract" 2 "`a - b`. Integers wrap around.",
    Multiply "multiply" 2 "`a * b`. Integers wrap around; on booleans it is `and`.",
    Divide "divide" 2 "`a / b`, always in floating point.",
    Negative "negative" 1 "`-a`.",
    Sqrt "sqrt" 1 "The square root of `a`, which is `float32` or `float64`.",
    Exp "exp" 1 "e to the power of `a`, which is `float32` or `float64`.",
    Log "log" 1 "The natural logarithm of `a`, which is `float32` or `float64`.",
    Maximum "maximum" 2 "The greater of `a` and `b`. NaN propagates, and +0 is greater than -0.",
    Minimum "minimum" 2 "The lesser of `a` and `b`. NaN propagates, and -0 is less than +0.",
    Equal "equal" 2 "`a == b`.",
    NotEqual "not_equal" 2 "`a != b`.",
    Less "less" 2 "`a < b`.",
    LessEqual "less_equal" 2 "`a <= b`.",
    Greater "greater" 2 "`a > b`.",
    GreaterEqual "greater_equal" 2 "`a >= b`.",
    BitwiseAnd "bitwise_and" 2 "`a & b`, on integers or booleans.",
    BitwiseOr "bitwise_or" 2 "`a | b`, on integers or booleans.",
    BitwiseXor "bitwise_xor" 2 "`a ^ b`, on integers or booleans.",
    Invert "invert" 1 "`~a`, on integers or booleans.",
    Where "where" 3 "`b` where `a` is true, otherwise `c`.",
}

impl MapOp {
    /// Whether it compares two values.
    #[inline]
    pub const fn is_comparison(self) -> bool {
        use MapOp::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }

    /// Whether it can combine values into a scatter's target.
    pub const fn can_scatter(self) -> bool {
        use MapOp::*;
        matches!(self, Add | Subtract | Multiply | Maximum | Minimum)
    }

    /// The dtype that the `nth` input is cast to, when the operation computes in `dtype`.
    #[inline]
    pub const fn input_dtype(self, nth: usize, dtype: DType) -> DType {
        if matches!(self, Self::Where) && nth == 0 { DType::Bool } else { dtype }
    }

    /// The dtype of the result, when the operation computes in `dtype`.
    #[inline]
    pub const fn output_dtype(self, dtype: DType) -> DType {
        if self.is_comparison() { DType::Bool } else { dtype }
    }
}

/// Something that a kernel reads, broadcast to the shape it writes.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// Elements on the device.
    View(&'a View),
    /// One value from the host, which a GPU can take as a kernel argument.
    Item(Item),
}

impl Input<'_> {
    /// The dtype it is stored in.
    #[inline]
    pub fn dtype(&self) -> DType {
        match self {
            Self::View(view) => view.dtype(),
            Self::Item(item) => item.dtype(),
        }
    }
}
