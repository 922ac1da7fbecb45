//! The operators of `Array`, as native slots.

// Inside a macro of ours, the code that PyO3 generates counts as our own.
#![allow(unsafe_op_in_unsafe_fn)]

use pyo3::IntoPyObjectExt;
use pyo3::basic::CompareOp;
use pyo3::prelude::*;
use pyo3::types::PyString;
use raddle::{Blank, DType, MapOp, Order, ensure};

use crate::arguments::Argument;
use crate::array::{Mutable, PyArray};
use crate::functions::elementwise::{defer, in_place, operator, refuses_arrays, unary};
use crate::functions::reductions::matmul;
use crate::interpreter::exceptions::{Result, named};

type Outcome<'py> = Result<Bound<'py, PyAny>>;

macro_rules! operators {
    ($($unary:ident $unary_op:ident,)*; $($plain:ident $reflected:ident $in_place:ident $op:ident,)*) => {
        #[pymethods]
        impl PyArray {
            $(fn $unary(&self, py: Python<'_>) -> Result<Self> {
                unary(py, MapOp::$unary_op, &self.0)
            })*

            $(fn $plain<'py>(&self, other: &Bound<'py, PyAny>) -> Outcome<'py> {
                operator(MapOp::$op, &self.0, other, false)
            }

            fn $reflected<'py>(&self, other: &Bound<'py, PyAny>) -> Outcome<'py> {
                operator(MapOp::$op, &self.0, other, true)
            }

            fn $in_place(this: Mutable<'_, '_>, other: &Bound<'_, PyAny>) -> Result<()> {
                in_place(MapOp::$op, this.0, other)
            })*
        }
    };
}

operators! {
    __abs__ Abs,
    __invert__ Invert,
    __neg__ Negative,
    __pos__ Positive,
    ;
    __add__ __radd__ __iadd__ Add,
    __sub__ __rsub__ __isub__ Subtract,
    __mul__ __rmul__ __imul__ Multiply,
    __truediv__ __rtruediv__ __itruediv__ Divide,
    __floordiv__ __rfloordiv__ __ifloordiv__ FloorDivide,
    __mod__ __rmod__ __imod__ Remainder,
    __and__ __rand__ __iand__ BitwiseAnd,
    __or__ __ror__ __ior__ BitwiseOr,
    __xor__ __rxor__ __ixor__ BitwiseXor,
    __lshift__ __rlshift__ __ilshift__ LeftShift,
    __rshift__ __rrshift__ __irshift__ RightShift,
}

impl PyArray {
    fn power<'py>(
        &self,
        other: &Bound<'py, PyAny>,
        modulus: Argument<'_, '_>,
        reflected: bool,
    ) -> Outcome<'py> {
        ensure!(modulus.is_none(), Type, "pow: arrays take no modulus");
        operator(MapOp::Power, &self.0, other, reflected)
    }

    fn divmod<'py>(&self, other: &Bound<'py, PyAny>, reflected: bool) -> Outcome<'py> {
        let (py, quotient) = (other.py(), operator(MapOp::FloorDivide, &self.0, other, reflected)?);
        if quotient.is(py.NotImplemented()) {
            return Ok(quotient);
        }
        Ok((quotient, operator(MapOp::Remainder, &self.0, other, reflected)?)
            .into_bound_py_any(py)?)
    }
}

fn matrix_product<'py>(
    own: &Bound<'py, PyArray>,
    other: &Bound<'py, PyAny>,
    reflected: bool,
) -> Outcome<'py> {
    match (refuses_arrays(other)?, reflected) {
        (true, _) => defer("matmul", &own.get().0, other, reflected),
        (_, true) => matmul(other, own, None),
        (_, false) => matmul(own, other, None),
    }
}

#[pymethods]
impl PyArray {
    fn __pow__<'py>(&self, other: &Bound<'py, PyAny>, modulus: Argument<'_, '_>) -> Outcome<'py> {
        self.power(other, modulus, false)
    }

    fn __rpow__<'py>(&self, other: &Bound<'py, PyAny>, modulus: Argument<'_, '_>) -> Outcome<'py> {
        self.power(other, modulus, true)
    }

    fn __ipow__(
        this: Mutable<'_, '_>,
        other: &Bound<'_, PyAny>,
        _modulus: Argument<'_, '_>,
    ) -> Result<()> {
        in_place(MapOp::Power, this.0, other)
    }

    fn __divmod__<'py>(&self, other: &Bound<'py, PyAny>) -> Outcome<'py> {
        self.divmod(other, false)
    }

    fn __rdivmod__<'py>(&self, other: &Bound<'py, PyAny>) -> Outcome<'py> {
        self.divmod(other, true)
    }

    fn __matmul__<'py>(this: &Bound<'py, Self>, other: &Bound<'py, PyAny>) -> Outcome<'py> {
        matrix_product(this, other, false)
    }

    fn __rmatmul__<'py>(this: &Bound<'py, Self>, other: &Bound<'py, PyAny>) -> Outcome<'py> {
        matrix_product(this, other, true)
    }

    fn __imatmul__(this: &Bound<'_, Self>, other: &Bound<'_, PyAny>) -> Result<()> {
        matmul(this, other, Some(this)).map(drop)
    }

    fn __richcmp__<'py>(&self, other: &Bound<'py, PyAny>, comparison: CompareOp) -> Outcome<'py> {
        let op = match comparison {
            CompareOp::Eq => MapOp::Equal,
            CompareOp::Ne => MapOp::NotEqual,
            CompareOp::Lt => MapOp::Less,
            CompareOp::Le => MapOp::LessEqual,
            CompareOp::Gt => MapOp::Greater,
            CompareOp::Ge => MapOp::GreaterEqual,
        };
        // As in NumPy, no element equals None or a string.
        if matches!(op, MapOp::Equal | MapOp::NotEqual)
            && (other.is_none() || other.is_instance_of::<PyString>())
        {
            let all =
                Blank::like(&self.0, Order::Keep).dtype(DType::Bool).full(op == MapOp::NotEqual)?;
            return Ok(Self::result(all).into_bound_py_any(other.py())?);
        }
        operator(op, &self.0, other, false)
    }

    fn __contains__(this: &Bound<'_, Self>, value: &Bound<'_, PyAny>) -> Result<bool> {
        let matches = this.rich_compare(value, CompareOp::Eq)?;
        match matches.cast::<Self>() {
            Ok(matches) => named("contains", || Ok(matches.get().0.whole().any()?.item()?.get())),
            Err(_) => Ok(matches.is_truthy()?),
        }
    }
}
