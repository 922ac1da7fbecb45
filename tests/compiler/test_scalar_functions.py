"""Elementwise functions in kernels match Python and NumPy, for real and complex numbers."""

import cmath
import itertools
import math
import operator

import numpy as np
import pytest
import raddle as rd
from support.kernel_source import kernel_of

NAMES = {"np": np, "rd": rd, "math": math, "cmath": cmath, "operator": operator}
FLOATS = [0.0, -0.0, 0.5, 1.0, -1.0, 2.5, -3.75, 11.0, math.inf, -math.inf, math.nan]
COMPLEX = [0.3 + 0.4j, -2 + 1j, 1.5 - 3j, -0.7 - 0.1j, 2j, 3, -2, 1e-3 + 1e-4j, 20 - 1j]


def check(folder, expressions, values, dtype, device="cpu"):
    """Computes each expression for all pairs `a, b` of the values, in one kernel and in Python."""
    pairs = np.array(list(itertools.product(values, repeat=2)), dtype)
    lines = ["i = rd.global_id(0)", "a, b = x[i, 0], x[i, 1]"]
    for nth, text in enumerate(expressions):
        lines += [f"v = {text}", f"out[{nth}, i, 0] = v.real", f"out[{nth}, i, 1] = v.imag"]
        lines += [f"out[{nth}, i, 2] = v.dtype.num"]
    out = rd.zeros((len(expressions), len(pairs), 3), device=device)
    k = kernel_of(folder, "\n".join(lines), "import cmath, operator")
    k.forall(len(pairs))(out, rd.asarray(pairs, device=device))
    tolerance = 8 * np.finfo(dtype if pairs.dtype.kind in "fc" else float).eps
    failures = []
    for text, rows in zip(expressions, out.tolist(), strict=True):
        code = compile(text, "", "eval")
        for (a, b), (real, imag, number) in zip(pairs, rows, strict=True):
            with np.errstate(all="ignore"):
                expected = np.asarray(eval(code, NAMES, {"a": a, "b": b}))
            got, wanted = complex(real, imag), complex(expected)
            is_close = cmath.isclose(got, wanted, rel_tol=tolerance)
            is_same = str(got + 0) == str(wanted + 0)
            if not (is_close or is_same) or number != expected.dtype.num:
                failures.append((text, a, b, got, expected, number))
                break
    assert not failures


def ufunc_calls(dtype):
    """Returns a call of each NumPy ufunc, for each output, that has a loop for this dtype."""
    calls, code = [], np.dtype(dtype).char
    for name, ufunc in vars(np).items():
        is_elementwise = isinstance(ufunc, np.ufunc) and not ufunc.signature
        if is_elementwise and any(own.startswith(code * ufunc.nin) for own in ufunc.types):
            call = f"np.{name}({'a, b' if ufunc.nin == 2 else 'a'})"
            outputs = [call] if ufunc.nout == 1 else [f"{call}[0]", f"{call}[1]"]
            calls += outputs if name == ufunc.__name__ else []
    return calls


@pytest.mark.parametrize(
    "dtype", ["float32", *(pytest.param(x, marks=pytest.mark.slow) for x in ["float16", "float64"])]
)
def test_numpys_functions_of_floats(tmp_path, dtype):
    others = [
        *["np.round(a)", "np.round(a, 1)", "np.around(a, decimals=-1)", "a.round()", "np.fix(a)"],
        *["np.clip(a, -1, b)", "np.clip(a, None, 1)", "np.clip(a, min=b)", "a.clip(0, 1)"],
        *["np.isclose(a, b)", "np.isclose(a, b, 0.6, equal_nan=True)", "np.isclose(a, 1, atol=2)"],
        *["np.real(a)", "np.imag(a)", "np.angle(a)", "np.angle(a, deg=True)", "np.sinc(a)"],
        *["np.nan_to_num(a)", "np.nan_to_num(a, nan=2, neginf=-5)", "np.ldexp(a, 3)"],
        *["np.isposinf(a)", "np.isneginf(a)", "np.isreal(a)", "np.where(a, b, 2)", "a.conj()"],
        *["a.astype(np.float64)", "a.view(a.dtype)", "a.is_integer()", "a.item()"],
        *["abs(a) ** 1.5", "abs(a) ** -0.5", "abs(a) ** -2.5", "operator.mul(a, b)"],
        *["np.heaviside(np.array([a, b]), b)[0]", "np.frexp(np.array([[a], [b]]))[1][1, 0]"],
    ]
    # On scalars, NumPy computes `power(-inf, 0.5)` as a square root, unlike on arrays.
    calls = [text.replace(".power(a", ".power(abs(a)") for text in ufunc_calls(dtype)]
    check(tmp_path, calls + others, FLOATS, dtype)


@pytest.mark.parametrize("dtype", ["int8", pytest.param("uint64", marks=pytest.mark.slow)])
def test_numpys_functions_of_integers(tmp_path, dtype):
    calls = [text for text in ufunc_calls(dtype) if "power" not in text]
    others = ["np.clip(a, -1000, 9)", "np.round(a)", "np.round(b, 1)", "np.isclose(a, b, 0.3)"]
    values = [1, 6, 15, 127, *([-1, -9, -128] if dtype == "int8" else [2**63 + 2, 2**64 - 1])]
    check(tmp_path, calls + others, values, dtype)


def test_raddles_functions_that_are_not_in_its_table(tmp_path):
    calls = ["rd.round(a, 1)", "rd.clip(a, max=b)", "rd.isclose(a, b)", "rd.real(a)", "rd.imag(a)"]
    check(tmp_path, [*calls, "rd.where(a > b, a, 0)", "rd.astype(a, rd.float32)"], FLOATS, "f8")


@pytest.mark.sweep
def test_pythons_functions_of_integers(tmp_path, device):
    expressions = [
        *["math.gcd(a, -b, 30)", "math.gcd()", "math.lcm(a % 999, b % 99)", "math.isqrt(a)"],
        *["math.comb(a % 67, b % 67)", "math.perm(a % 21, b % 9)", "math.factorial(a % 21)"],
        *["pow(-int(a), int(b), 1009)", "pow(int(a), int(b), 2**63 - 25) % 1000"],
        *["int(-a).bit_count()", "int(a).bit_length()", "math.prod((a % 9, b % 9, 3), start=2)"],
        "math.dist(np.array([a % 9, 1, 2.5]), (0, b % 9, 1))",
    ]
    values = [0, 1, 12, 33, 66, 3037000499**2 - 1, 2**63 - 1]
    check(tmp_path, expressions, values, "int64", device)


def test_a_rounded_float_serves_as_an_index(tmp_path):
    j, k = "math.floor(a)", "math.ceil(b)"
    indices = [
        *[j, f"-{j}", f"abs({j})", f"{j} & 7", f"~{j}", f"1 << abs({j})", f"{j} ^ {k}"],
        *[f"{j} ** 2", f"({j} + {k}) % 5", f"divmod({j}, 3)[1]", f"max(0, min({j}, 2))"],
        *[f"np.clip({j}, 0, 2)", f"np.maximum({j}, {k})", f"np.abs({j})", f"np.mod({j}, 3)"],
        *[f"np.where(a > b, {j}, 0)", f"math.gcd({j}, 6)", f"round({j})", f"np.round({j})"],
        *[f"{j} if a > b else 1", "math.trunc(float(a))", "round(a)", "np.floor(a).astype(int)"],
    ]
    lines = [f"out[{nth}] = x[{text}]" for nth, text in enumerate(indices)]
    kernel = kernel_of(tmp_path, "\n".join(["a, b = x[0], x[1]", *lines]))
    for first in [(2.5, -1.5), (-3.25, 0.5)]:
        x = np.array([*first, *range(30)], "f4")
        out, expected = np.zeros((2, len(indices)))
        kernel.forall(1)(out, x)
        kernel.py_func(expected, x)
        assert out.tolist() == expected.tolist()


COMPLEX_OPERATORS = [
    *["a + b", "a - 2", "1.5 * a", "a * b", "a / b", "2 / a", "-a", "+a", "a * 1j", "a == b"],
    *["a ** 2", "a ** -3", "a ** 0", "a != 3", "abs(a)", "abs(a) < 3", "a.conjugate()", "bool(a)"],
    *["a.real + b.imag * 1j", "a * np.float64(2)", "a + np.int8(2)", "a + np.int64(2)"],
    *[
        "complex(a.real, 2)",
        "complex(a) / complex(b)",
        "a.astype(np.complex64)",
        "a.dtype.type(b.imag)",
    ],
    *["(a if a.real > b.real else 0) + b", "np.float16(2) * 1j", "(1 + 2j) ** 2 + a", "not a"],
]


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_operators(tmp_path, device, dtype):
    check(tmp_path, COMPLEX_OPERATORS, COMPLEX, dtype, device)


def complex_ufunc_calls(dtype):
    """Kernels do not order complex numbers, and NumPy's `log1p` and large powers are inaccurate."""
    left_out = ("greater", "less", "max", "min", "power", "log1p")
    return [text for text in ufunc_calls(dtype) if not any(name in text for name in left_out)]


@pytest.mark.parametrize("dtype", ["complex128", pytest.param("complex64", marks=pytest.mark.slow)])
def test_numpys_functions_of_complex_numbers(tmp_path, dtype):
    others = [
        *["a ** (b / 8)", "np.power(a, b.real // 8)", "2 ** (a / 8)", "a ** 0.5", "np.angle(a)"],
        *["np.round(a, 1)", "np.isclose(a, b, 0.9)", "np.where(a.imag, a, 1)", "np.iscomplex(a)"],
        *["np.sinc(a / 8)", "np.float_power(a, 2)"],
    ]
    check(tmp_path, complex_ufunc_calls(dtype) + others, COMPLEX, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_functions_have_the_special_values_of_the_array_functions(dtype):
    parts = [*FLOATS, 1e-30, 95.0, -715.0, np.finfo(dtype).max, np.finfo(dtype).smallest_normal]
    z = np.array([complex(*pair) for pair in itertools.product(parts, repeat=2)], dtype)
    names = "sign sqrt exp expm1 log log1p sin cos tan sinh cosh tanh asin acos acosh atanh"
    for name in names.split():
        function = getattr(rd, name)
        got = np.asarray(rd.vectorize(lambda z: function(z))(z))
        expected = np.asarray(function(z))
        for part in (np.real, np.imag):
            np.testing.assert_array_equal(part(got), part(expected), name)
            is_number = ~np.isnan(part(expected))
            assert (np.signbit(part(got)) == np.signbit(part(expected)))[is_number].all(), name


def test_cmath(tmp_path):
    expressions = [
        *["cmath.sqrt(a.real)", "cmath.exp(1j * a.imag)", "cmath.log(a, 3)", "cmath.phase(a)"],
        *["cmath.polar(a)[0]", "cmath.rect(a.real, b.imag)", "cmath.isnan(a) + cmath.isfinite(b)"],
        *["cmath.isclose(a, b, rel_tol=0.9)", "cmath.pi * 1j", "cmath.isinf(cmath.infj)"],
    ]
    check(tmp_path, expressions, COMPLEX, "complex128")


def escape_time(c, limit):
    z = 0
    for n in range(limit):
        z = z * z + c
        if abs(z) >= 2:
            return n
    return limit


@pytest.mark.sweep
def test_a_variable_that_starts_real_becomes_complex(device):
    grid = np.add.outer(np.linspace(-2, 1, 25), 1j * np.linspace(-1, 1, 17))
    for c in (grid, grid.astype("complex64")):
        times = rd.vectorize(escape_time)(rd.asarray(c, device=device), 30)
        assert times.tolist() == [[escape_time(x, 30) for x in row] for row in c]


@rd.kernel
def use_complex_arrays(out, totals, x, scale, shift):
    i, t = rd.global_id(0), rd.local_id(0)
    tile, own = rd.shared(4, x.dtype), rd.local((2, 2), complex)
    tile[t] = x[i] * scale + shift
    rd.barrier()
    row = own[t % 2]
    row[0], row[1] = tile[3 - t], len(x)
    row[1] *= 1j
    out[i, 0] = row[0] + row[-1]
    out[i, 1] *= x[i]
    out.imag[i, 2] = x.real[i]
    totals[i % 3] += x[i]
    totals[3] -= 1


@pytest.mark.parametrize("dtype", ["complex64", pytest.param("complex128", marks=pytest.mark.slow)])
def test_complex_arrays(device, dtype):
    x = (np.arange(24) * (1 - 2j) + 1j).astype(dtype)
    out, totals = rd.ones((12, 3), dtype, device=device), rd.zeros(4, dtype, device=device)
    use_complex_arrays[3, 4](out, totals, rd.asarray(x, device=device)[::-2], 2j, np.complex64(1j))
    x = x[::-2]
    first = (x * 2j + 1j).reshape(3, 4)[:, ::-1].ravel() + 12j
    assert out.tolist() == np.stack([first, x, 1 + 1j * x.real], axis=1).tolist()
    assert totals.tolist() == [*x.reshape(4, 3).sum(axis=0), -12]


def test_many_threads_add_to_complex_bins(tmp_path):
    x, out = np.arange(300_000) % 7 * (1 + 2j), np.zeros(3, complex)
    kernel_of(tmp_path, "i = rd.global_id(0)\nout[i % 3] += x[i]").forall(len(x))(out, x)
    assert out.tolist() == x.reshape(-1, 3).sum(axis=0).tolist()


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("out[0] = x[0] < 1", rd.KernelError, r"less is not defined for complex .* abs\(z\)"),
        ("out[0] = math.exp(x[0])", rd.KernelError, "use cmath.exp"),
        ("out[0] = float(x[0])", rd.KernelError, r"z.real or abs\(z\)"),
        ("out[0] = x[0]", rd.KernelError, "complex"),
        ("out[0] = x[2].real", IndexError, "index 2 is out of bounds for axis 0 with size 2"),
        ("x[:] = 0", rd.KernelError, "x is complex, so a kernel uses one element at a time"),
        ("x[0] *= 2j", TypeError, r"write a\[i\] = a\[i\] \* v"),
        ("out[0] = math.factorial(len(x) + 19)", OverflowError, "factorial of 21 does not fit"),
        ("out[0] = math.isqrt(-len(x))", ValueError, "must not be negative, but is -2"),
        ("out[0] = np.gcd(out[0], 2)", rd.KernelError, "integer"),
    ],
)
def test_errors_say_what_to_write(tmp_path, body, error, message):
    with pytest.raises(error, match=message):
        kernel_of(tmp_path, body).forall(2)(np.zeros(1), np.ones(2, complex))
