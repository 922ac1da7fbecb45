//! Operator notation for long array formulas, without a `?` or `&` at each step. Each operation
//! runs at once, and the first error is kept until the formula's value is read.

use std::cell::RefCell;

use raddle_core::{Error, MapOp, Result};

use super::map;
use crate::array::{Array, Operand};

/// Owns the array that each step of a formula produces, and the first error.
#[derive(Default)]
pub struct Workspace {
    steps: RefCell<Vec<Array>>,
    failure: RefCell<Option<Error>>,
}

/// A handle to an array in a [`Workspace`]. Operators on handles compute new arrays.
#[derive(Clone, Copy)]
pub struct Expr<'a> {
    workspace: &'a Workspace,
    step: usize,
}

/// An operand of a step: an earlier step's array, or a number that takes the other operand's dtype.
#[derive(Clone, Copy)]
pub enum ExprOperand {
    Step(usize),
    Number(f64),
}

impl From<Expr<'_>> for ExprOperand {
    fn from(x: Expr<'_>) -> Self {
        Self::Step(x.step)
    }
}

impl From<f64> for ExprOperand {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl Workspace {
    /// Adds an array for the formula to read.
    pub fn input(&self, array: Array) -> Expr<'_> {
        let mut steps = self.steps.borrow_mut();
        steps.push(array);
        Expr { workspace: self, step: steps.len() - 1 }
    }

    fn apply(&self, op: MapOp, operands: &[ExprOperand]) -> Expr<'_> {
        let result = {
            let steps = self.steps.borrow();
            let resolve = |operand: &ExprOperand| match *operand {
                ExprOperand::Step(step) => Operand::Array(&steps[step]),
                ExprOperand::Number(number) => number.into(),
            };
            map(op, &operands.iter().map(resolve).collect::<Vec<_>>())
        };
        match result {
            Ok(array) => self.input(array),
            Err(error) => {
                self.failure.borrow_mut().get_or_insert(error);
                Expr { workspace: self, step: 0 }
            }
        }
    }
}

impl<'a> Expr<'a> {
    /// Returns the array, or the first error of any step in the workspace.
    pub fn value(self) -> Result<Array> {
        self.workspace
            .failure
            .borrow()
            .clone()
            .map_or_else(|| Ok(self.workspace.steps.borrow()[self.step].clone()), Err)
    }

    pub fn unary(self, op: MapOp) -> Self {
        self.workspace.apply(op, &[self.into()])
    }

    pub fn binary(self, op: MapOp, other: impl Into<ExprOperand>) -> Self {
        self.workspace.apply(op, &[self.into(), other.into()])
    }

    /// NumPy's `where(self, yes, no)`.
    pub fn select(self, yes: impl Into<ExprOperand>, no: impl Into<ExprOperand>) -> Self {
        self.workspace.apply(MapOp::Where, &[self.into(), yes.into(), no.into()])
    }

    /// NumPy's `copysign(size, self)`: the magnitude `size` with the sign of `self`.
    pub fn copy_sign_to(self, size: impl Into<ExprOperand>) -> Self {
        self.workspace.apply(MapOp::CopySign, &[size.into(), self.into()])
    }

    pub fn equals(self, other: impl Into<ExprOperand>) -> Self {
        self.binary(MapOp::Equal, other)
    }

    pub fn less_than(self, other: impl Into<ExprOperand>) -> Self {
        self.binary(MapOp::Less, other)
    }

    pub fn greater_than(self, other: impl Into<ExprOperand>) -> Self {
        self.binary(MapOp::Greater, other)
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident = $op:ident;)*) => {$(
        impl<T: Into<ExprOperand>> std::ops::$trait<T> for Expr<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(MapOp::$op, other)
            }
        }

        impl<'a> std::ops::$trait<Expr<'a>> for f64 {
            type Output = Expr<'a>;

            fn $method(self, other: Expr<'a>) -> Expr<'a> {
                other.workspace.apply(MapOp::$op, &[self.into(), other.into()])
            }
        }
    )*};
}

operators! {
    Add::add = Add;
    Sub::sub = Subtract;
    Mul::mul = Multiply;
    Div::div = Divide;
    BitAnd::bitand = LogicalAnd;
    BitOr::bitor = LogicalOr;
}

impl std::ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(MapOp::Negative)
    }
}

impl std::ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(MapOp::LogicalNot)
    }
}
