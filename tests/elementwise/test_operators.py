"""Operators and elementwise functions: promotion, values and order."""

import operator

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import DTYPES, Twins, assert_equal, assert_same_order, check, random_array

pytestmark = pytest.mark.sweep

COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
ARITHMETIC = ["add", "subtract", "multiply", "divide", "bitwise_and", "bitwise_or", "bitwise_xor"]
OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "and_",
    "or_",
    "xor",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
]


def numpy_result(name, a, b):
    """Returns NumPy's result, but multiplies complex numbers without the FMA that NumPy may use."""
    result = getattr(np, name)(a, b)
    if name == "multiply" and result.dtype.kind == "c":
        a, b = np.asarray(a, result.dtype), np.asarray(b, result.dtype)
        result = np.array(result)
        result.real, result.imag = (
            a.real * b.real - a.imag * b.imag,
            a.real * b.imag + a.imag * b.real,
        )
    return result


@pytest.mark.parametrize("left", DTYPES, ids=str)
def test_every_pair_of_dtypes(target, rng, left):
    for right in DTYPES:
        a, b = (random_array(rng, 203, dtype, special=True) for dtype in (left, right))
        x, y = rd.asarray(a, device=target), rd.asarray(b, device=target)
        for name in ARITHMETIC + COMPARISONS:
            check(lambda: getattr(rd, name)(x, y), lambda: numpy_result(name, a, b))
        for name in ("maximum", "minimum"):
            # The sign of NumPy's zero depends on the processor, so adding 0 makes every zero +0.
            actual, expected = getattr(rd, name)(x, y), getattr(np, name)(a, b)
            zero = expected.dtype.type(0)
            assert_equal(actual + zero, expected + zero)
    check(lambda: -x, lambda: -a)
    check(lambda: ~x, lambda: ~a)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_the_sign_of_zero_in_maximum_and_minimum(target, dtype):
    zeros = rd.asarray([0.0, -0.0] * 40, dtype, target)
    assert_equal(rd.maximum(zeros, zeros[::-1]), np.zeros(80, dtype))
    assert_equal(rd.minimum(zeros, zeros[::-1]), -np.zeros(80, dtype))


@pytest.mark.parametrize("dtype", [d for d in DTYPES if d != rd.bfloat16], ids=str)
def test_python_numbers_take_the_dtype_they_meet(device, rng, dtype):
    x = Twins(random_array(rng, 9, dtype), device)
    for number in (True, 2, -2, 256, 2**63, -(2**70), 2**200, 0.5, 2j, np.float64(2), np.int8(2)):
        for name in OPERATORS:
            op = getattr(operator, name)
            check(lambda: op(x.ours, number), lambda: op(x.numpy, number))
            check(lambda: op(number, x.ours), lambda: op(number, x.numpy))


def test_bfloat16_keeps_its_dtype_beside_python_numbers(device):
    x = rd.ones(2, rd.bfloat16, device=device)
    assert [(x + n).dtype for n in (1, 0.5, 1j)] == [rd.bfloat16, rd.bfloat16, rd.complex64]


@given(data=st.data(), name=st.sampled_from(["add", "less", "subtract"]))
def test_broadcast_views(target, data, name):
    shape = data.draw(st.one_of(sts.small_shapes, sts.small_shapes, sts.large_shapes()))
    x, y = (data.draw(sts.twins(target, sts.broadcastable(shape))) for _ in range(2))
    actual, expected = check(
        lambda: getattr(rd, name)(x.ours, y.ours), lambda: getattr(np, name)(x.numpy, y.numpy)
    )
    if expected is not None:
        assert_same_order(actual, expected)


@given(data=st.data())
def test_in_place(target, data):
    x = data.draw(sts.twins(target, st.one_of(sts.small_shapes, sts.large_shapes())))
    shapes = sts.broadcastable(x.numpy.shape)
    # ml_dtypes has different `same_kind` casting rules for bfloat16, so do not mix that dtype.
    others = [] if x.numpy.dtype == rd.bfloat16 else [d for d in DTYPES if d != rd.bfloat16]
    y = data.draw(sts.twins(target, shapes, st.sampled_from([x.numpy.dtype] * 9 + others)))
    x.check_write(lambda ours: ours.__iadd__(y.ours), lambda theirs: theirs.__iadd__(y.numpy))


@given(data=st.data())
def test_where(target, data):
    shape = data.draw(st.one_of(sts.small_shapes, sts.small_shapes, sts.large_shapes()))
    numpy_dtypes = st.sampled_from([dtype for dtype in DTYPES if dtype != rd.bfloat16])
    operands = [
        data.draw(sts.twins(target, sts.broadcastable(shape), numpy_dtypes, True)) for _ in range(3)
    ]
    check(
        lambda: rd.where(*(x.ours for x in operands)),
        lambda: np.where(*(x.numpy for x in operands)),
    )


def test_mismatched_shapes_are_named(device):
    x = rd.ones((2, 3), device=device)
    with pytest.raises(ValueError, match=r"add: shapes \(2, 3\) \(2,\) cannot be broadcast"):
        x + rd.ones(2, device=device)
    with pytest.raises(ValueError, match=r"add: .* \(2, 3\) .* output's shape \(3,\)"):
        x[0] += x


def test_numpy_operators_and_ufuncs_reach_raddle():
    a, x = np.arange(3.0), rd.ones(3, device="cpu")
    assert_equal(a + x, a + 1)
    assert_equal(np.float32(2) * x, np.full(3, 2.0))
    same = a
    a += x
    assert a is same
    assert a.tolist() == [1, 2, 3]
    assert np.sqrt(x * 4).tolist() == [2, 2, 2]
    assert np.add.reduce(x) == 3


def test_operators_defer_to_other_types(device):
    class Polite:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "mine"

    x = rd.ones(2, device=device)
    assert x + Polite() == "mine"
    assert (x == None).tolist() == [False, False]  # noqa: E711
    with pytest.raises(TypeError):
        x + "text"
    with pytest.raises(TypeError, match="equal: "):
        operator.eq(x, [1, None])
    assert (x * np.ma.array([1, 2], mask=[0, 1])).tolist() == [1, None]
