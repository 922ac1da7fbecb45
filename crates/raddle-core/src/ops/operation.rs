//! The Rust types that are generated from the table of elementwise operations.

use crate::{DType, Kind};

/// The dtype that an operation computes in when its operands are booleans or integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promotion {
    /// The operands' common dtype.
    Keep,
    /// The operands' common dtype, except that booleans become `int8`.
    BoolToInt8,
    /// The narrowest float that holds every operand's values.
    ToFloat,
    /// `float64`.
    ToFloat64,
    /// `bool`. Float and complex operands become `bool` too.
    ToBool,
}

/// One entry of the table of elementwise operations. Its operands are named `a`, `b` and `c`.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    /// The name in the array API standard, or else in NumPy.
    pub name: &'static str,
    /// NumPy's other names for the operation.
    pub aliases: &'static [&'static str],
    /// The number of operands.
    pub arity: usize,
    /// The documentation that users see.
    pub summary: &'static str,
    /// How boolean and integer operands are promoted.
    pub promotion: Promotion,
    /// Whether the result is `bool`, whatever dtype the operation computes in.
    pub returns_bool: bool,
    /// The operator that C and Python both use for the operation, if they share one.
    pub operator: Option<&'static str>,
    /// The C expression that GPUs evaluate. It may call C's math functions and the helpers in
    /// `raddle-gpu`'s `numbers.h` and `reals.h`. It is empty if the operation has no kernel.
    pub c: &'static str,
    /// The partial derivative for each real operand, as a Python expression of raddle's functions,
    /// the operands and the result `y`. The list is empty if the table has no formula.
    pub derivatives: &'static [&'static str],
}

const DEFAULTS: Operation = Operation {
    name: "",
    aliases: &[],
    arity: 0,
    summary: "",
    promotion: Promotion::Keep,
    returns_bool: false,
    operator: None,
    c: "",
    derivatives: &[],
};

/// Whether one of the table's dtype families includes a [`Kind`].
macro_rules! family_includes {
    (inexact, $kind:ident) => {
        matches!($kind, Kind::Float | Kind::Complex)
    };
    (bitwise, $kind:ident) => {
        matches!($kind, Kind::Bool | Kind::Unsigned | Kind::Signed)
    };
    (boolean, $kind:ident) => {
        matches!($kind, Kind::Bool)
    };
    (integer, $kind:ident) => {
        matches!($kind, Kind::Unsigned | Kind::Signed)
    };
    (float, $kind:ident) => {
        matches!($kind, Kind::Float)
    };
    (simd_math, $kind:ident) => {
        matches!($kind, Kind::Float)
    };
    ($all_dtypes:ident, $kind:ident) => {
        true
    };
}

macro_rules! define_operations {
    ($($variant:ident $name:literal($($operand:ident),+) $summary:literal
       [$($family:ident $code:tt),*] { $($field:ident: $value:expr),* $(,)? })*) => {
        /// An elementwise operation: the key of an entry in the table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum MapOp {
            $(#[doc = $summary] $variant,)*
        }

        const ENTRIES: &[Operation] = {
            use Promotion::*;
            &[$(Operation {
                name: $name,
                arity: [$(stringify!($operand)),+].len(),
                summary: $summary,
                $($field: $value,)*
                ..DEFAULTS
            }),*]
        };

        impl MapOp {
            /// Every operation, in the table's order.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name of the `.at` method, which updates selected elements in place.
            pub const fn at_name(self) -> &'static str {
                match self { $(Self::$variant => concat!($name, ".at"),)* }
            }

            /// Whether backends have a kernel for this operation on dtypes of `kind`.
            #[inline]
            pub const fn has_kernel(self, kind: Kind) -> bool {
                match self { $(Self::$variant => false $(|| family_includes!($family, kind))*,)* }
            }
        }
    };
}

operation_table!(define_operations);

impl MapOp {
    /// This operation's entry in the table.
    #[inline]
    pub const fn entry(self) -> &'static Operation {
        &ENTRIES[self as usize]
    }

    /// The name in the array API standard, or else in NumPy.
    #[inline]
    pub const fn name(self) -> &'static str {
        self.entry().name
    }

    /// The number of operands.
    #[inline]
    pub const fn arity(self) -> usize {
        self.entry().arity
    }

    /// Whether this is one of `==`, `!=`, `<`, `<=`, `>` and `>=`.
    #[inline]
    pub const fn is_comparison(self) -> bool {
        use MapOp::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }

    /// Whether a scatter can use this operation to combine values with its target.
    pub const fn can_scatter(self) -> bool {
        use MapOp::*;
        matches!(self, Add | Subtract | Multiply | Maximum | Minimum)
    }

    /// The dtype that the `nth` operand is cast to, when the operation computes in `dtype`.
    #[inline]
    pub const fn input_dtype(self, nth: usize, dtype: DType) -> DType {
        if matches!(self, Self::Where) && nth == 0 { DType::Bool } else { dtype }
    }

    /// The dtype of the result, when the operation computes in `dtype`.
    #[inline]
    pub const fn output_dtype(self, dtype: DType) -> DType {
        if self.entry().returns_bool { DType::Bool } else { dtype }
    }
}
