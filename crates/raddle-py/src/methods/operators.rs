//! The operators of `Array`. They are native slots, so no Python code runs on the common path.

// The lint would fire on the code that PyO3 generates, because that code is inside our macro.
#![allow(unsafe_op_in_unsafe_fn)]

use pyo3::IntoPyObjectExt;
use pyo3::basic::CompareOp;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use raddle::{Array, Blank, DType, During, MapOp, Order, error};

use crate::arguments::{Argument, is_untyped};
use crate::array::PyArray;
use crate::functions::elementwise::{apply, apply_into, unary};
use crate::functions::products::matmul;
use crate::hooks;
use crate::interchange::numpy::is_ndarray;
use crate::interpreter::exceptions::{Result, named};
use crate::interpreter::object_cache::interned;
use crate::operands::array_like::{ArrayLike, ArrayOrNumber};

type Outcome<'py> = Result<Bound<'py, PyAny>>;

/// Defines the unary operators, then the forward, reflected and in-place form of each binary one.
macro_rules! operators {
    ($($unary:ident $unary_op:ident,)*; $($forward:ident $reflected:ident $in_place:ident $op:ident,)*) => {
        #[pymethods]
        impl PyArray {
            $(fn $unary(&self, py: Python<'_>) -> Result<Self> {
                unary(py, MapOp::$unary_op, &self.0)
            })*

            $(fn $forward<'py>(&self, other: &Bound<'py, PyAny>) -> Outcome<'py> {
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
        if modulus.is_some() {
            return Err(error!(Type, "arrays take no modulus").during("pow").into());
        }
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
    match (handles_own_operators(other)?, reflected) {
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

/// The left operand of an in-place operator, which must not be a scalar.
///
/// When the conversion to this type fails, PyO3 returns `NotImplemented`. Python then applies the
/// ordinary operator and rebinds the name, as it does for NumPy's scalars.
struct Mutable<'a, 'py>(&'a Bound<'py, PyArray>);

impl<'a, 'py> TryFrom<&'a Bound<'py, PyArray>> for Mutable<'a, 'py> {
    type Error = PyErr;

    #[inline]
    fn try_from(array: &'a Bound<'py, PyArray>) -> PyResult<Self> {
        match array.get().is_scalar() {
            true => Err(PyTypeError::new_err("a scalar cannot change in place")),
            false => Ok(Self(array)),
        }
    }
}

/// Evaluates `own op= other`.
fn in_place(op: MapOp, own: &Bound<'_, PyArray>, other: &Bound<'_, PyAny>) -> Result<()> {
    named(op.name(), || apply_into(op, &[own, other], &own.get().0))
}

/// Evaluates `own op other`, or `other op own` if `reflected`. If `other` is not array-like, the
/// operator is left to its type.
#[inline(always)]
fn operator<'py>(
    op: MapOp,
    own: &Array,
    other: &Bound<'py, PyAny>,
    reflected: bool,
) -> Result<Bound<'py, PyAny>> {
    let py = other.py();
    named(op.name(), || {
        if handles_own_operators(other)? {
            return defer(op.name(), own, other, reflected);
        }
        let other = match ArrayOrNumber::new(other, Some(own.device())) {
            // An unrelated object is deferred to. An object that looks like data but cannot be
            // converted keeps its TypeError, which says more than Python's own would.
            Err(failure) if failure.is_type_error(py) && !looks_like_data(other)? => {
                return defer(op.name(), own, other, reflected);
            }
            other => other?,
        };
        let own = ArrayOrNumber::Array(ArrayLike::Native(own));
        let values = if reflected { [other, own] } else { [own, other] };
        Ok(Bound::new(py, apply(py, op, &values)?)?.into_any())
    })
}

/// Lets the type of `other` evaluate an operator. `name` is the operator's function, such as "add".
#[cold]
fn defer<'py>(
    name: &str,
    own: &Array,
    other: &Bound<'py, PyAny>,
    reflected: bool,
) -> Result<Bound<'py, PyAny>> {
    Ok(hooks::defer_operator(other.py(), name, PyArray(own.clone()), other, reflected)?)
}

fn looks_like_data(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(is_untyped(object)?
        || object.hasattr(interned!(object.py(), "__array__"))?
        || object.hasattr(interned!(object.py(), "__float__"))?)
}

/// Returns whether an object asks to evaluate operators itself, as a masked array does. NumPy has two
/// conventions for that: a positive `__array_priority__`, and `__array_ufunc__ = None`.
#[inline(always)]
fn handles_own_operators(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    if object.is_exact_instance_of::<PyArray>() || is_untyped(object)? {
        return Ok(false);
    }
    let py = object.py();
    let priority = object.getattr_opt(interned!(py, "__array_priority__"))?;
    // PyTorch and JAX, recognized by `__dlpack__`, have a priority too, but their operators do not
    // accept raddle's arrays.
    if priority.is_some_and(|priority| priority.extract().is_ok_and(|priority: f64| priority > 0.0))
        && (is_ndarray(object)? || !object.hasattr(interned!(py, "__dlpack__"))?)
    {
        return Ok(true);
    }
    let protocol = object.get_type().getattr_opt(interned!(py, "__array_ufunc__"))?;
    Ok(protocol.is_some_and(|protocol| protocol.is_none()))
}
