"""The elementwise functions: accuracy, special values, and NumPy's dtypes and answers."""

import math
import operator

import mpmath as mp
import numpy as np
import pytest
import raddle as rd
from support import accuracy
from support.oracle import (
    COMPLEX,
    DTYPES,
    INTEGERS,
    VIEWS,
    assert_equal,
    check,
    outcome,
    random_array,
)

pytestmark = pytest.mark.sweep

NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != rd.bfloat16]
EXACT = """floor_divide remainder fmod positive abs sign square reciprocal conj isnan isinf isfinite
    signbit logical_and logical_or logical_xor logical_not bitwise_left_shift bitwise_right_shift
    floor ceil trunc rint copysign nextafter sqrt""".split()  # noqa: SIM905
SPECIAL = ["erf", "erfc", "gamma", "lgamma"]
ROUNDED = [name for name in [*accuracy.FUNCTIONS, "logaddexp"] if name not in [*SPECIAL, "sqrt"]]
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 3.0, -3.0, np.inf, -np.inf, np.nan]
# The errors in ULP that the OpenCL specification allows. CUDA's documented bounds are tighter.
GPU_BOUNDS = {"sqrt": 0.5, "pow": 16, "erf": 16, "erfc": 16, "gamma": 16, "lgamma": 16}


def assert_near(actual, expected, units):
    """Asserts equal dtypes and shapes, and values that differ by at most about `units` ULP."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        return assert_equal(actual, expected)
    limits = np.finfo(expected.dtype)
    np.testing.assert_allclose(
        actual.numpy(), expected, units * limits.eps, units * limits.smallest_subnormal
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", accuracy.FUNCTIONS)
def test_the_worst_error(device, name, dtype):
    bound = 0.5 if name == "sqrt" else 4 if name in SPECIAL[1:] else 2 if dtype == "float32" else 1
    error, where = accuracy.worst_error(name, dtype, device, 300)
    assert error <= (bound if device == "cpu" else GPU_BOUNDS.get(name, 6)), where


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ROUNDED + EXACT[:3])
def test_special_values_are_c99s(target, name, dtype):
    grid = np.meshgrid(*[np.array(EDGES, dtype)] * getattr(rd, name).nin)
    actual, expected = (
        getattr(rd, name)(*(rd.asarray(x, device=target) for x in grid)),
        getattr(np, name)(*grid),
    )
    assert_near(actual, expected, 16)
    is_landmark = ~np.isfinite(expected) | (expected == 0) | (abs(expected) == 1) & (grid[0] == 0)
    assert_equal(actual[is_landmark], expected[is_landmark])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_values_of_the_special_functions(target, dtype):
    inf, nan = np.inf, np.nan
    x = rd.asarray([0.0, -0.0, inf, -inf, nan, -2, -1e30], dtype, target)
    assert_equal(rd.gamma(x), np.array([inf, -inf, inf, nan, nan, nan, nan], dtype))
    assert_equal(rd.lgamma(x), np.array([inf, inf, inf, inf, nan, inf, inf], dtype))
    assert_equal(rd.erf(x[:5]), np.array([0, -0.0, 1, -1, nan], dtype))
    assert_equal(rd.erfc(x[:5]), np.array([1, 1, 0, 2, nan], dtype))
    assert rd.lgamma(rd.asarray([1, 2], dtype, target)).tolist() == [0, 0]
    negative = np.array([-0.5, -1.5, -7.25, -30.5], dtype)
    for name in ("gamma", "lgamma"):
        expected = np.array([getattr(math, name)(x) for x in negative], dtype)
        assert_near(getattr(rd, name)(rd.asarray(negative, device=target)), expected, 32)


def c99_nextafter(x, y):
    """C99's `nextafter`, which gives `y` for two zeros. NumPy's float16 gave `x` before 2.5."""
    result = np.nextafter(x, y)
    return np.where((x == 0) & (y == 0), y.astype(result.dtype), result)


@pytest.mark.parametrize("name", EXACT + ROUNDED)
def test_all_dtypes_against_numpy(device, rng, name):
    ours, theirs = getattr(rd, name), c99_nextafter if name == "nextafter" else getattr(np, name)
    for left in NUMPY_DTYPES:
        for right in NUMPY_DTYPES if ours.nin == 2 else [left]:
            operands = [
                random_array(rng, 67, dtype, special=dtype.kind != "c") for dtype in (left, right)
            ][: ours.nin]
            if name == "reciprocal" and left.kind in "biu":
                operands[0][operands[0] == 0] = 1
            if name == "pow" and "c" in left.kind + right.kind:
                operands = [
                    random_array(rng, 67, "f8").clip(-3, 3).astype(dtype) + dtype.type(4)
                    for dtype in (left, right)
                ]
            moved = [rd.asarray(x, device=device) for x in operands]
            expected = outcome(lambda: theirs(*operands))
            if isinstance(expected, Exception) or (
                name in EXACT and "c" not in left.kind + right.kind
            ):
                check(lambda: ours(*moved), lambda: theirs(*operands))
            elif name == "logaddexp":
                size = abs(expected).clip(1)
                assert_near(ours(*moved) + size * 2, expected + size * 2, 8)
            else:
                # A complex power or exponential magnifies the rounding of its exponent.
                assert_near(ours(*moved), expected, 64 if expected.dtype.kind == "c" else 8)


@pytest.mark.parametrize("name", ROUNDED + SPECIAL + EXACT[:3])
def test_bfloat16_is_computed_in_float32(device, rng, name):
    function = getattr(rd, name)
    operands = [
        rd.asarray(random_array(rng, 50, rd.bfloat16, True), device=device)
        for _ in range(function.nin)
    ]
    assert_equal(
        function(*operands), function(*(x.astype("f4") for x in operands)).astype(rd.bfloat16)
    )


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
@pytest.mark.parametrize(
    "name",
    [
        "sqrt",
        "exp",
        "log",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "asin",
        "acos",
        "atan",
        "asinh",
        "acosh",
        "atanh",
        "abs",
    ],
)
def test_complex_edges_and_branch_cuts(device, name, dtype):
    limits = np.finfo(dtype)
    parts = [
        *EDGES,
        limits.max,
        -limits.max / 3,
        limits.tiny,
        limits.eps,
        1 - limits.eps,
        np.log(limits.max) + 0.2,
    ]
    z = np.stack(np.meshgrid(parts, parts), -1).astype(limits.dtype).view(dtype)[..., 0]
    actual, expected = getattr(rd, name)(rd.asarray(z, device=device)).numpy(), getattr(np, name)(z)
    if name == "acosh":
        # Expect the array API standard's value. NumPy gives it only with a recent C library.
        expected.imag[(z.real == 0) & np.isnan(z.imag)] = np.pi / 2
    # C99 leaves some signs unspecified for a non-finite argument, so ignore signs there.
    sign = np.where(np.isfinite(z), np.positive, np.abs)
    for at in np.ndindex(z.shape):
        for ours, theirs in [
            (actual[at].real, expected[at].real),
            (actual[at].imag, expected[at].imag),
        ]:
            near = pytest.approx(
                sign[at](theirs),
                rel=16 * float(limits.eps),
                abs=16 * float(limits.tiny),
                nan_ok=True,
            )
            assert sign[at](ours) == near, z[at]


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_edges(target, dtype):
    limits = np.iinfo(dtype)
    edges = [limits.min, limits.min + 1, 0, 1, 2, 7, limits.bits - 1, limits.bits, limits.max]
    a, b = np.meshgrid(*[np.array(edges + [-1, -2, -7] * (dtype.kind == "i"), dtype)] * 2)
    x, y = rd.asarray(a, device=target), rd.asarray(b, device=target)
    for name in ("floor_divide", "remainder", "fmod", "left_shift", "right_shift"):
        assert_equal(getattr(rd, name)(x, y), getattr(np, name)(a, b))
    assert_equal(x ** y.clip(0), a ** b.clip(0))
    assert_equal(abs(x), abs(a))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float32", "complex64"])
def test_operators_with_numbers(device, dtype):
    a = np.array([1, 2, 4, 7], dtype)
    x = rd.asarray(a, device=device)
    for op in (operator.floordiv, operator.mod, operator.lshift, operator.rshift):
        for number in (3, -3, 2.5, True):
            check(lambda: op(x, number), lambda: op(a, number))
            check(lambda: op(number, x), lambda: op(number, a))
    for exponent in (0, 1, 2, 3, -1, 0.5, 2.0, -2.0):
        expected = outcome(lambda: np.power(a, exponent))
        if isinstance(expected, Exception):
            check(lambda: x**exponent, lambda: np.power(a, exponent))
        else:
            assert_near(x**exponent, expected, 4)


def test_the_rest_of_the_operators(device):
    x = rd.asarray([7, -7], device=device)
    assert [part.tolist() for part in divmod(x, 2)] == [[3, -4], [1, 1]]
    assert (2 ** abs(x)).tolist() == [128, 128]
    assert (rd.asarray(1j, device=device) ** 3).item() == -1j
    x //= 2
    x **= 2
    x <<= x[::-1] % 3
    assert x.tolist() == [18, 16]
    with pytest.raises(ValueError, match="pow: an integer cannot be raised to the power -16"):
        x **= -x + [18, 0]
    assert x.tolist() == [18, 16]


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_layout_and_out_change_no_bit(target, rng, view, dtype):
    x = rd.asarray(random_array(rng, (301, 70), dtype), device=target)
    for function in (rd.exp, rd.sin, rd.conj):
        expected, own = view(function(x)).numpy(), view(x.copy())
        assert_equal(function(view(x)), expected)
        assert function(own, out=own) is own
        assert_equal(own, expected)
        own = view(x.copy())
        assert_equal(function(own[::-1], out=own), expected[::-1])


@pytest.mark.parametrize("dtype", [dtype for dtype in NUMPY_DTYPES if dtype.kind != "b"], ids=str)
def test_round_and_clip(device, rng, dtype):
    a, low = random_array(rng, 40, dtype, dtype.kind != "c"), random_array(rng, 40, dtype)
    if dtype.kind in "iu":
        a = a % 100
    x = rd.asarray(a, device=device)
    for decimals in (0, 1, -1):
        assert_equal(x.round(decimals), a.round(decimals))
    for bounds in [(2, 9), (None, 5), (low, None), (low, 3), (2.5, 7), (-1000, 1000), (None, None)]:
        assert_equal(x.clip(*bounds), a.clip(*bounds))


def test_closeness(device):
    a, b = np.meshgrid(*[[*EDGES, 1 + 1e-6, 1 + 1e-4, 1e-9]] * 2)
    x = rd.asarray(a, device=device)
    for options in ({}, {"equal_nan": True}, {"rtol": 0.5, "atol": 0.0}):
        assert_equal(rd.isclose(x, b, **options), np.isclose(a, b, **options))
    assert [rd.allclose(x, a), rd.allclose(x, a, equal_nan=True)] == [False, True]
    assert [
        rd.array_equal(x, a),
        rd.array_equal(x, a, True),
        rd.array_equal(x[0, :2], [[0, 0]]),
    ] == [False, True, False]


def test_real_and_imaginary_parts_are_views(device):
    z = rd.asarray([1 + 2j, 3 + 4j], device=device)[::-1]
    z.imag[0], z.real[1] = 9, 8
    assert z.tolist() == [3 + 9j, 8 + 2j]
    assert rd.imag(z.real).tolist() == [0, 0]


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_angles_near_multiples_of_half_pi(rng, name):
    with mp.workprec(200):
        angles = np.array([float(mp.pi / 2 * int(k)) for k in 2 ** rng.uniform(0, 38, 2000)])
        exact = np.array([float(getattr(mp, name)(x)) for x in angles.tolist()])
    found = getattr(rd, name)(rd.asarray(angles, device="cpu")).numpy()
    np.testing.assert_array_max_ulp(found, exact, 1)
