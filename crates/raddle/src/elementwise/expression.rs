//! Lets a formula over arrays be written as one over numbers.

use std::cell::RefCell;

use raddle_core::{Error, MapOp, Result};

use crate::{Array, Operand, map};

/// Holds every step of a formula, and its first failure.
#[derive(Default)]
pub struct Sheet {
    steps: RefCell<Vec<Array>>,
    failure: RefCell<Option<Error>>,
}

/// An array on a [`Sheet`].
#[derive(Clone, Copy)]
pub struct X<'a> {
    sheet: &'a Sheet,
    step: usize,
}

/// An array, or a number that takes its dtype.
#[derive(Clone, Copy)]
pub enum Term {
    Step(usize),
    Number(f64),
}

impl From<X<'_>> for Term {
    fn from(x: X<'_>) -> Self {
        Self::Step(x.step)
    }
}

impl From<f64> for Term {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl Sheet {
    pub fn put(&self, array: Array) -> X<'_> {
        let mut steps = self.steps.borrow_mut();
        steps.push(array);
        X { sheet: self, step: steps.len() - 1 }
    }

    fn apply(&self, op: MapOp, terms: &[Term]) -> X<'_> {
        let result = {
            let steps = self.steps.borrow();
            let operand = |term: &Term| match *term {
                Term::Step(step) => Operand::Array(&steps[step]),
                Term::Number(number) => number.into(),
            };
            map(op, &terms.iter().map(operand).collect::<Vec<_>>())
        };
        match result {
            Ok(array) => self.put(array),
            Err(error) => {
                self.failure.borrow_mut().get_or_insert(error);
                X { sheet: self, step: 0 }
            }
        }
    }
}

impl<'a> X<'a> {
    /// Its value, unless some step has failed.
    pub fn value(self) -> Result<Array> {
        self.sheet
            .failure
            .borrow()
            .clone()
            .map_or_else(|| Ok(self.sheet.steps.borrow()[self.step].clone()), Err)
    }

    pub fn of(self, op: MapOp) -> Self {
        self.sheet.apply(op, &[self.into()])
    }

    pub fn with(self, op: MapOp, other: impl Into<Term>) -> Self {
        self.sheet.apply(op, &[self.into(), other.into()])
    }

    /// `yes` where it is true, otherwise `no`.
    pub fn pick(self, yes: impl Into<Term>, no: impl Into<Term>) -> Self {
        self.sheet.apply(MapOp::Where, &[self.into(), yes.into(), no.into()])
    }

    /// `size` with its sign.
    pub fn signing(self, size: impl Into<Term>) -> Self {
        self.sheet.apply(MapOp::CopySign, &[size.into(), self.into()])
    }

    pub fn is(self, other: impl Into<Term>) -> Self {
        self.with(MapOp::Equal, other)
    }

    pub fn below(self, other: impl Into<Term>) -> Self {
        self.with(MapOp::Less, other)
    }

    pub fn above(self, other: impl Into<Term>) -> Self {
        self.with(MapOp::Greater, other)
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident = $op:ident;)*) => {$(
        impl<T: Into<Term>> std::ops::$trait<T> for X<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.with(MapOp::$op, other)
            }
        }

        impl<'a> std::ops::$trait<X<'a>> for f64 {
            type Output = X<'a>;

            fn $method(self, other: X<'a>) -> X<'a> {
                other.sheet.apply(MapOp::$op, &[self.into(), other.into()])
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

impl std::ops::Neg for X<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.of(MapOp::Negative)
    }
}

impl std::ops::Not for X<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.of(MapOp::LogicalNot)
    }
}
