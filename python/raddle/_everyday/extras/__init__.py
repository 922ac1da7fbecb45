"""NumPy's remaining elementwise functions, and its helpers for types, loops and printing."""

# These names of NumPy compute nothing from elements, and raddle prints with NumPy's options.
from numpy import (
    euler_gamma,
    get_printoptions,
    iscomplexobj,
    isrealobj,
    issubdtype,
    iterable,
    ndindex,
    printoptions,
    promote_types,
    set_printoptions,
)

from raddle._everyday.extras.callbacks import apply_along_axis, fromfunction, fromiter, ndenumerate
from raddle._everyday.extras.elementwise import (
    divmod,
    fabs,
    fix,
    float_power,
    fmax,
    fmin,
    frexp,
    gcd,
    heaviside,
    iscomplex,
    isneginf,
    isposinf,
    isreal,
    lcm,
    ldexp,
    logaddexp2,
    modf,
    sinc,
    spacing,
)
from raddle._everyday.extras.float_errors import errstate, seterr
from raddle._everyday.extras.inspection import array_equiv, isscalar, shares_memory
from raddle._raddle import asarray as asanyarray
from raddle._raddle import max as amax
from raddle._raddle import min as amin
from raddle._raddle import round as around

__all__ = [
    "amax",
    "amin",
    "apply_along_axis",
    "around",
    "array_equiv",
    "asanyarray",
    "divmod",
    "errstate",
    "euler_gamma",
    "fabs",
    "fix",
    "float_power",
    "fmax",
    "fmin",
    "frexp",
    "fromfunction",
    "fromiter",
    "gcd",
    "get_printoptions",
    "heaviside",
    "iscomplex",
    "iscomplexobj",
    "isneginf",
    "isposinf",
    "isreal",
    "isrealobj",
    "isscalar",
    "issubdtype",
    "iterable",
    "lcm",
    "ldexp",
    "logaddexp2",
    "modf",
    "ndenumerate",
    "ndindex",
    "printoptions",
    "promote_types",
    "set_printoptions",
    "seterr",
    "shares_memory",
    "sinc",
    "spacing",
]
