//! The elementwise operations.

#[macro_use]
mod table;

use crate::{DType, Item, Kind, View};

/// The dtype that a function computes in, when its operands are booleans or integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lift {
    /// Their own.
    Same,
    /// Their own, but `int8` for booleans.
    Byte,
    /// The narrowest float that holds each of them.
    Float,
    /// `float64`.
    Double,
    /// `bool`, as for all other operands.
    Truth,
}

/// Whether a family of the table covers a kind of dtype.
macro_rules! covers {
    (inexact, $kind:ident) => {
        matches!($kind, Kind::Float | Kind::Complex)
    };
    (bits, $kind:ident) => {
        matches!($kind, Kind::Bool | Kind::Unsigned | Kind::Signed)
    };
    (truth, $kind:ident) => {
        matches!($kind, Kind::Bool)
    };
    (integer, $kind:ident) => {
        matches!($kind, Kind::Unsigned | Kind::Signed)
    };
    (float, $kind:ident) => {
        matches!($kind, Kind::Float)
    };
    (vector, $kind:ident) => {
        matches!($kind, Kind::Float)
    };
    ($every:ident, $kind:ident) => {
        true
    };
}

macro_rules! map_ops {
    ($($variant:ident $name:literal($($operand:ident),+) $lift:ident $($gives:ident)? [$($family:ident $value:tt),*] $c:literal $doc:literal)*) => {
        /// A function that is applied to each element.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum MapOp {
            $(#[doc = $doc] $variant,)*
        }

        impl MapOp {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in the array API standard, or else in NumPy.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The name of its form that updates selected elements in place.
            pub const fn at_name(self) -> &'static str {
                match self { $(Self::$variant => concat!($name, ".at"),)* }
            }

            /// The number of inputs.
            #[inline]
            pub const fn arity(self) -> usize {
                match self { $(Self::$variant => [$(stringify!($operand)),+].len(),)* }
            }

            /// What it computes, for operands named `a`, `b` and `c`.
            pub const fn summary(self) -> &'static str {
                match self { $(Self::$variant => $doc,)* }
            }

            /// What becomes of booleans and integers.
            #[inline]
            pub const fn lift(self) -> Lift {
                match self { $(Self::$variant => Lift::$lift,)* }
            }

            /// Whether its result is a `bool`, whatever it computes in.
            #[inline]
            pub const fn gives_bool(self) -> bool {
                match self { $(Self::$variant => !stringify!($($gives)?).is_empty(),)* }
            }

            /// Whether backends compute it for dtypes of this kind.
            #[inline]
            pub const fn has_kernel(self, kind: Kind) -> bool {
                match self { $(Self::$variant => false $(|| covers!($family, kind))*,)* }
            }

            /// What a GPU computes.
            pub const fn c_expression(self) -> &'static str {
                match self { $(Self::$variant => $c,)* }
            }
        }
    };
}

map_table!(map_ops);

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
        if self.gives_bool() { DType::Bool } else { dtype }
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
