"""The syntax and functions that kernels support, and the errors for everything else."""

import functools
import math

import numpy as np
import pytest
import raddle as rd
from support.kernel_source import kernel_of
from support.oracle import assert_equal


@pytest.fixture
def define(tmp_path):
    return functools.partial(kernel_of, tmp_path)


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("out[0] = x[0] + 1.0 - x[0]", np.array([2**24], "f4"), 0),
        ("out[0] = x[0] * (1.0 + 1e-9) > x[0]", np.ones(1), 1),
        ("out[0] = x[0] // 2", np.array([-3]), -2),
        ("out[0] = x[1, -1]", np.array([[1], [2]]), 2),
        ("out[0] = x[0] % x[1] + x[0] // x[1]", np.array([-(2**63), -1]), -(2**63)),
        ("out[0] = x[0] + len(x) - x[0]", np.array([2**24], "f4"), 0),
        ("t = 0.0\nfor i in range(3): t += x[i]\nout[0] = t", np.array([2**24, 1, 1], "f4"), 2**24),
        ("t = 0\nfor i in range(3): t += x[i]\nout[0] = t", np.full(3, 100, "u1"), 300),
        ("t = x[0]\nt = t / 2\nout[0] = t", np.array([3]), 1.5),
        ("out[0] = rd.float32(2**24) + x - 2**24", 1.0, 0),
        ("out[0] = rd.float32(2**24) + x - 2**24", np.float64(1), 1),
        ("out[0] = rd.uint8(200) + x", 100, 300),
        ("out[0] = (x[0] > -1) + 2 * (x[0] < 1000)", np.array([255], "u1"), 3),
        ("out[0] = int(x[0]) + rd.uint8(x[1]) + rd.int8(x[2])", np.array([-2.7, 300, np.nan]), 253),
        (
            "a, b = 1, x[0]\na, b = b, a\nh, w = (a, b) if x[0] else (0, 0)\nout[0] = 10 * h + w",
            np.array([4]),
            41,
        ),
        (
            "q, r = divmod(x[0], 4)\nout[0] = q * 10 + r + round(2.5) + x[0] ** x[1]",
            np.array([-7, 3]),
            -360,
        ),
        ("out[0] = math.isnan(math.sqrt(x[0])) + math.floor(x[0] * 1e300) / 1e300", -np.ones(1), 0),
        ("größe = main = float = x[0]\nout[0] = größe + main + float", np.ones(1), 3),
        ("a, b = x[0], x[1]\na, b = b, a\nout[0] = 10 * a[0] + b[0]", np.array([[1], [2]]), 21),
        (
            "h = 0xCBF29CE484222325\nh = (h ^ rd.uint64(x[0])) * 3\nout[0] = h % 1000",
            np.ones(1, "u1"),
            (0xCBF29CE484222324 * 3) % 2**64 % 1000,
        ),
        ("v = x[0]\nif len(x): v = v * 256 + int(x[1])\nout[0] = v", np.array([1, 2], "u1"), 258),
        ("out[0] = (x[0] & (1 << 64) - 1) / 2**64", np.array([2**63], "u8"), 0.5),
        ("out[0] = rd.int64(rd.uint64(5)) + x", -7, -2),
        (
            "out[0] = np.fmod(x[0], 10) + np.remainder(x[0], 10) * np.power(2, 4)",
            np.array([-(2**60) - 1]),
            41,
        ),
        ("out[0] = min(float('inf'), 2) if 'a' == 'a' else 0", 0, 2),
        ("out[0] = x + 1", np.array(2), 3),
    ],
)
def test_numbers(define, device, body, x, expected):
    out = rd.zeros(1, device=device)
    define(body).forall(1)(out, x)
    assert out.item() == expected


def test_a_barrier_after_a_branch(define, device):
    out = rd.zeros(300, device=device)
    kernel = define(
        "s = rd.shared(1, rd.float64)\nif rd.local_id(0) == 0: s[0] = 7\n"
        "rd.barrier()\nout[rd.global_id(0)] = s[0]"
    )
    kernel[3, 100](out, 0)
    assert out.tolist() == [7] * 300


UNARY = "acos acosh asin asinh atan atanh cbrt ceil cos cosh degrees erf erfc exp exp2 expm1 fabs"
UNARY += " floor gamma isfinite isinf isnan lgamma log log10 log1p log2 radians sin sinh sqrt tan"
UNARY += " tanh trunc"
CALLS = [f"math.{name}(a)" for name in UNARY.split()]
CALLS += [
    f"math.{name}(a, b)"
    for name in [
        "atan2",
        "copysign",
        "fmod",
        "hypot",
        "isclose",
        "log",
        "nextafter",
        "pow",
        "remainder",
    ]
]
CALLS += [
    "math.ldexp(a, -3)",
    "math.frexp(b)[0]",
    "math.frexp(b)[1]",
    "math.modf(b)[0]",
    "math.tau * a",
    "a ** b",
]


@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 2e-6), ("f8", 1e-13)])
def test_all_of_math(define, target, rng, dtype, tolerance):
    x = np.stack([rng.uniform(0.01, 3, 43), rng.uniform(1.1, 9, 43)]).astype(dtype)
    lines = [f"out[{nth}, i] = {call}" for nth, call in enumerate(CALLS)]
    out = rd.zeros((len(CALLS), 43), device=target)
    define("\n".join(["i = rd.global_id(0)", "a, b = x[0, i], x[1, i]", *lines])).forall(43)(out, x)

    def in_python(call, a, b):
        try:
            return eval(call, {"math": math, "a": a, "b": b})
        except ValueError:
            return math.nan

    for call, row in zip(CALLS, out.numpy(), strict=True):
        expected = [in_python(call, a, b) for a, b in x.T.tolist()]
        np.testing.assert_allclose(row, expected, tolerance, tolerance, err_msg=call)
        assert np.array_equal(row, row.astype(dtype), equal_nan=True), call


def test_math_has_the_bits_of_the_array_functions(rng):
    x = rd.asarray(rng.normal(size=1001) * 5, device="cpu")
    assert_equal(
        rd.vectorize(lambda a: math.sin(a) * math.exp(a) + math.erf(a))(x),
        (rd.sin(x) * rd.exp(x) + rd.erf(x)).numpy(),
    )


def test_each_call_has_its_own_types(define, device):
    kernel = define(
        "out[0] = half(x[0], False)\nout[1] = half(x[1], True)",
        "def half(v, h):\n    if h: return v * 0.5\n    return v",
    )
    out = rd.zeros(2, int, device=device)
    kernel.forall(1)(out, np.array([2**53 + 1, 8]))
    assert out.tolist() == [2**53 + 1, 4]


def test_closures_defaults_and_functions_are_constants(device):
    def make(operation, weights):
        def weighted(a, nth, scale=2):
            return operation(a, weights[nth]) * scale, nth

        return rd.vectorize(lambda a: weighted(a, 0)[0] + weighted(a, nth=1, scale=1)[0])

    x = rd.arange(4, device=device)
    assert make(max, (1, 2))(x).tolist() == [4, 4, 6, 9]
    assert make(lambda a, b: a * b, (1, 0.5))(x).tolist() == [0, 2.5, 5, 7.5]


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("out[0] = 1\nundefined()", 2, "undefined is not defined"),
        ("try: pass\nfinally: pass", 1, "`try` is not part"),
        ("for y in x[0]: pass", 1, "range"),
        ("y = x[1]\nif x[0]: y = x\nout[0] = y", 2, "type conflict"),
        ("y = x[0]\nif x[1]: y = math.floor(y)\nout[y] = 1", 3, "integer is needed"),
        ("out[0] += rd.atomic.add(out, 0, 1)", 1, "writes to the same array"),
        ("y = (1, 2) if x[0] else 3", 1, "type conflict"),
        ("if x[0] > 0: y = 1\nout[0] = y", 2, "y may be unset"),
        ("for i in range(3):\n    if x[i]: continue\n    y = 1\nout[0] = y", 4, "y may be unset"),
        ("for i in range(0): y = 1\nout[0] = y", 2, "y may be unset"),
        ("for i in range(len(x)): y = 1\nout[0] = y", 2, "y may be unset"),
        ("if rd.local_id(0) < 2:\n    rd.barrier()", 2, "differs within a group"),
        ("for i in range(rd.local_id(0)):\n    rd.barrier()", 2, "differs within a group"),
        (
            "for i in range(3):\n    if x[rd.local_id(0)]: break\n    rd.barrier()",
            3,
            "differs within a group",
        ),
        (
            "for i in range(3):\n    if x[rd.local_id(0)]: continue\n    rd.barrier()",
            3,
            "differs within a group",
        ),
        (
            "for i in range(3):\n    rd.barrier()\n    if x[rd.local_id(0)]: break",
            2,
            "differs within a group",
        ),
        ("out[0] = x[0.5]", 1, "integer is needed"),
        ("out[0] = x[0, 0]", 1, "too many"),
        ("out[0] = x[0] & 1", 1, "need integers"),
        ("out[0] = rd.int8(1) + 300", 1, "300 is out of bounds for int8"),
        ("s = rd.shared(10**8, rd.int64)", 1, "the limit on .* is [0-9]+"),
        ("return 1", 1, "returns nothing"),
        ("out[0] = again(1)", 2, "recursion"),
        ("TABLE[0] = 1", 1, "only read TABLE"),
    ],
)
def test_mistakes_are_named_with_their_line(define, device, body, line, message):
    kernel = define(body, "def again(n): return again(n - 1)\nTABLE = np.ones(3)")
    file, out = kernel.py_func.__code__.co_filename, rd.zeros(4, device=device)
    for _ in range(2):
        with pytest.raises(rd.KernelError, match=message) as raised:
            kernel[1, 4](out, np.ones(4))
        assert f'File "{file}", line {line + 4}' in str(raised.value)
        assert body.splitlines()[min(line, body.count("\n") + 1) - 1].strip() in str(raised.value)
    assert not out.any()
