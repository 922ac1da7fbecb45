//! Named functions and Rust operators for the most common elementwise operations. All return a
//! `Result`. Use [`Array::apply`] or [`map`] for the other operations.

use raddle_core::{MapOp, Result};

use super::map;
use crate::array::{Array, Operand};

impl Array {
    /// Applies a unary operation, such as [`MapOp::Sin`], to each element.
    pub fn apply(&self, op: MapOp) -> Result<Self> {
        map(op, &[self.into()])
    }
}

macro_rules! functions {
    ($($name:ident($($operand:ident),+) = $op:ident;)*) => {$(
        #[doc = concat!("[`MapOp::", stringify!($op), "`] of arrays or numbers, broadcast together.")]
        pub fn $name<'a>($($operand: impl Into<Operand<'a>>),+) -> Result<Array> {
            map(MapOp::$op, &[$($operand.into()),+])
        }
    )*};
}

functions! {
    add(a, b) = Add;
    subtract(a, b) = Subtract;
    multiply(a, b) = Multiply;
    divide(a, b) = Divide;
    negative(a) = Negative;
    maximum(a, b) = Maximum;
    minimum(a, b) = Minimum;
    equal(a, b) = Equal;
    not_equal(a, b) = NotEqual;
    less(a, b) = Less;
    less_equal(a, b) = LessEqual;
    greater(a, b) = Greater;
    greater_equal(a, b) = GreaterEqual;
    bitwise_and(a, b) = BitwiseAnd;
    bitwise_or(a, b) = BitwiseOr;
    bitwise_xor(a, b) = BitwiseXor;
    invert(a) = Invert;
    if_else(condition, yes, no) = Where;
}

macro_rules! operators {
    ($($trait:ident::$method:ident($($other:ident: $type:ident)?) = $function:ident;)*) => {$(
        impl<'a $(, $type: Into<Operand<'a>>)?> std::ops::$trait$(<$type>)? for &'a Array {
            type Output = Result<Array>;

            fn $method(self $(, $other: $type)?) -> Result<Array> {
                $function(self $(, $other)?)
            }
        }
    )*};
}

operators! {
    Add::add(other: T) = add;
    Sub::sub(other: T) = subtract;
    Mul::mul(other: T) = multiply;
    Div::div(other: T) = divide;
    BitAnd::bitand(other: T) = bitwise_and;
    BitOr::bitor(other: T) = bitwise_or;
    BitXor::bitxor(other: T) = bitwise_xor;
    Neg::neg() = negative;
    Not::not() = invert;
}
