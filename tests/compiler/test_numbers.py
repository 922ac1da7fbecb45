"""A kernel gives the same numbers as its Python function, or raises."""

import numpy as np
import pytest
import raddle as rd
from support.kernel_source import kernel_of

HUGE = 2**60 + 1
MOST = 2**63 - 1
COUNT_TO_300 = "n = 0\nfor k in range(300): n += 1\n"


def count_iterations(bounds):
    return f"n = 0\nfor k in range({bounds}): n += 1\nout[0] = n"


@pytest.mark.parametrize(
    ("body", "x"),
    [
        # Assignments that never reach the same use keep their own types.
        (COUNT_TO_300 + "out[0] = n\nn = x[0]", np.ones(1, "u1")),
        (COUNT_TO_300 + "if x[0]: n = x[0]\nout[0] = n", np.zeros(1, "u1")),
        ("v = x[0]\nout[0] = v % 10\nv = v / 2", np.array([HUGE])),
        ("v = x[0]\nwhile v > 5:\n    out[0] = v % 10\n    v = 0\nv = 0.5", np.array([HUGE])),
        ("v = x[0]\nv = x\nout[0] = v[1]", np.arange(2)),
        # A Python int becomes uint64 when the other operand is uint64.
        ("gap = len(x) * 25\nout[0] = x[0] >= x[1] + gap", np.array([HUGE, HUGE - 10], "u8")),
        ("out[0] = np.uint64(2**60 + 1) >= np.uint64(2**60 - 9) + x", 50),
        ("out[0] = x[0] % len(x)", np.full(7, HUGE, "u8")),
        ("out[0] = (x[0] if len(x) else -len(x)) % 10", np.array([HUGE], "u8")),
        (count_iterations("x[0], x[0] + len(x)"), np.full(3, 2**63 - 1, "u8")),
        ("for k in range(x[0], -2, -1): out[0] = k", np.array([3], "u8")),
        # A range runs as many iterations as in Python, even near the limits of int64.
        (count_iterations("1, 5, 2**63 - 1"), 0),
        (count_iterations("1, 5, x"), MOST),
        (count_iterations("x - 5, x, 3"), MOST),
        (count_iterations("-x, x, 2**62"), MOST),
        (count_iterations("-2, -x, -x"), MOST),
        (count_iterations("x, -x - 1, -x - 1"), MOST),
        # Python's bools are integers, and NumPy's are not.
        ("for i in range(1, 2): out[0] = (i > 0) + (i < 5)", 0),
        ("out[0] = (x > 0) - (x > 5) * 3 + -(x == 9) + (True + True) + abs(x > 0)", 9),
        ("out[0] = x + x", True),
        ("out[0] = (not x[0]) + (not x[0]) + bool(x[1]) + math.isnan(x[1])", np.array([0, np.nan])),
        ("out[0] = math.isnan(x[0]) + math.isnan(x[0])", np.array([np.nan])),
        ("out[0] = np.isnan(x[0]) + np.isnan(x[0])", np.array([np.nan])),
        ("out[0] = (x[0] > 0) + (x[0] < 5) + (len(x) > 0)", np.ones(1)),
        # Only a pure running sum is widened. A hash keeps its dtype, and wraps around.
        (
            "h = 0\nfor i in range(2):\n    h += x[i]\n    h ^= h >> 1\nout[0] = h",
            np.full(2, 200, "u1"),
        ),
        ("t = x[0]\nt += x[1]\nout[0] = t", np.full(2, 200, "u1")),
        (
            "j = math.floor(x[0])\nout[0] = x[j] + x[min(j + 1, len(x) - 1)]",
            np.array([1.5, 20, 300]),
        ),
        ("out[0] = math.floor(x[0]) + 200", np.array([200], "u1")),
        ("out[0] = x[0] * np.sqrt(2.0)", np.ones(1, "f4")),
        ("out[0] = round(x[0], -1) * 1000 + round(x[1], -1) + round(x[1], 2)", np.array([25, -35])),
        ("out[0] = round(x, -2) % 1000", HUGE),
    ],
)
def test_the_result_is_pythons(tmp_path, device, body, x):
    kernel, expected = kernel_of(tmp_path, body), np.zeros(1)
    kernel.py_func(expected, x)
    out = rd.zeros(1, device=device)
    kernel.forall(1)(out, x)
    assert out.item() == expected[0]


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("t = 0\nfor i in range(len(x)): t += x[i]", np.full(2, 200, "u1"), 400),
        ("t = 0\nt += x[0]\nt = x[1] + t", np.full(2, 200, "u1"), 400),
        (
            "t, n = 0, 0\nfor i in range(2): t, n = t - x[i] - x[i], n + 1",
            np.full(2, 99, "i1"),
            -396,
        ),
        (
            "t = 0\nfor i in range(2): t += x[i]\nif t: t //= 2",
            np.full(2, 2**31 - 1, "i4"),
            2**31 - 1,
        ),
        ("t = 0\nfor i in range(3): t = t + x[i] if i else t", np.full(3, 200, "u1"), 400),
        ("t = 0.0\nfor i in range(len(x)): t += x[i]", np.ones(5000, "f2"), 5000),
        ("t = 0\nfor i in range(len(x)): t += x[i]", np.ones(5000, rd.bfloat16), 5000),
    ],
)
def test_a_total_from_a_literal_accumulates_as_sum_does(tmp_path, device, body, x, expected):
    out = rd.zeros(1, device=device)
    kernel_of(tmp_path, body + "\nout[0] = t").forall(1)(out, x)
    assert out.item() == expected


@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
def test_round_to_digits(device, rng, kind):
    @rd.kernel
    def rounded(out, x, digits):
        i = rd.global_id(0)
        out[0, i], out[1, i] = round(kind(x[i]), digits[i]), round(kind(x[i]), 1)

    digits = rng.integers(-3, 7, 400)
    x = (rng.integers(-3000, 3000, 400) + rng.choice([0.5, 0.3], 400)) / 10.0**digits
    x[:6], digits[:6] = [0.15, 2.675, 1e25, np.inf, -0.04, 0.25], [1, 2, 5, 1, 1, 1]
    out = rd.zeros((2, 400), device=device)
    rounded.forall(400)(out, x, digits)
    assert out[0].tolist() == [round(kind(v), int(n)) for v, n in zip(x, digits, strict=True)]
    assert out[1].tolist() == [round(kind(v), 1) for v in x]


@pytest.mark.parametrize(
    ("statement", "good", "bad", "error", "message"),
    [
        ("for k in range(0, 5, v): pass", 1, 0, ValueError, "step of a range"),
        ("out[i] = 7 // v", 1, 0, ZeroDivisionError, "by zero"),
        ("out[i] = 7 % v", np.uint8(1), 0, ZeroDivisionError, "by zero"),
        ("out[i] = np.fmod(7, v)", 1, 0, ZeroDivisionError, "by zero"),
        ("out[i] = i / int(v) > 0", 1, 0, ZeroDivisionError, "by zero"),
        ("out[0] //= v", 1, 0, ZeroDivisionError, "by zero"),
        ("out[i] = int(v) > 0", 1.0, np.nan, ValueError, "nan .* int64"),
        ("out[i] = round(v) > 0", np.float32(1), np.inf, OverflowError, "inf .* int64"),
        ("out[i] = int(v) > 0", -(2.0**63), 2.0**63, OverflowError, "int64"),
        ("out[i] = int(v) > 0", np.uint64(MOST), 2**63, OverflowError, f"{2**63} .* int64"),
        ("out[i] = 2 ** -v", 0, 1, ValueError, "power -1"),
        ("out[i] = 1 << int(v)", 0, -1, ValueError, "shift count -1"),
        ("out[i] = int(v)", 255, 300, OverflowError, "300 .* uint8"),
        ("out[i] += int(v)", 255, 300, OverflowError, "300 .* uint8"),
        ("out[0] -= int(v)", 1, -1, OverflowError, "-1 .* uint8"),
        ("out[i] |= max(out[i], int(v))", 1, 300, OverflowError, "300 .* uint8"),
        ("out[i] = max(out[i], int(v))", 255, 300, OverflowError, "300 .* uint8"),
        ("w = int(v) if v else out[i]; out[i] = w", 255, 300, OverflowError, "300 .* uint8"),
        ("out[i] = math.floor(2.5) % int(v)", 1, 0, ZeroDivisionError, "by zero"),
        ("out[i] = 7 // math.floor(v)", np.float32(1), 0.5, ZeroDivisionError, "by zero"),
        ("out[i] = i / math.ceil(v) > 0", 1.0, 0, ZeroDivisionError, "by zero"),
        ("out[i] = v", 255.9, 256, OverflowError, "256.0 .* uint8"),
        ("out[i] = v", np.float16(-0.5), np.nan, ValueError, "nan .* uint8"),
        ("own = rd.local(1, rd.int8); own[0] = v", -128, 128, OverflowError, "128 .* int8"),
        ("out[i] = rd.uint64(5) + int(v)", 7, -7, OverflowError, "-7 .* uint64"),
        ("for k in range(v, v + 1): out[i] = k > 0", np.uint64(1), 2**63, OverflowError, "int64"),
        (
            "out[math.floor(v) - math.floor(v / 2)] = 1",
            np.float32(1),
            2**26,
            OverflowError,
            "2..24",
        ),
        ("out[i] = round(1.5, v)", 22, 23, ValueError, "not 23"),
    ],
)
def test_an_error_names_its_line(tmp_path, device, statement, good, bad, error, message):
    body = f"i = rd.global_id(0)\nv = x[i]\nif i != 3:\n    {statement}"
    for lanes in [1, 8] if device == "cpu" else [None]:
        kernel = kernel_of(tmp_path, body, boundscheck=lanes != 1, lanes=lanes)
        out, x = rd.zeros(20, "u1", device=device), np.full(20, good)
        x[3] = bad
        kernel.forall(20)(out, x)
        x[13] = bad
        with pytest.raises(error, match=f"(?s){message}.*line 8") as raised:
            kernel.forall(20)(out, x)
        assert statement in str(raised.value)


def test_a_lane_that_has_left_a_loop_never_divides_by_zero(tmp_path):
    body = "i = rd.global_id(0)\nfor k in range(i + 1, 0, -1): out[i] += 60 // k"
    out = rd.zeros(16, int, device="cpu")
    kernel_of(tmp_path, body, lanes=8).forall(16)(out, 0)
    assert out.tolist() == np.cumsum(60 // np.arange(1, 17)).tolist()


def test_a_python_int_argument_must_fit_its_element(tmp_path, device):
    with pytest.raises(OverflowError, match="300 is out of bounds for uint8"):
        kernel_of(tmp_path, "out[0] = x").forall(1)(rd.zeros(1, "u1", device=device), 300)


@pytest.mark.parametrize(
    "use",
    [
        "{}",
        "int({})",
        "round({})",
        "rd.int64({})",
        "({}) % 10",
        "{} + np.int64(1)",
        "max({}, np.int64(1))",
    ],
)
def test_floors_that_were_rounded_never_become_an_integer(tmp_path, device, use):
    kernel = kernel_of(tmp_path, "out[0] = " + use.format("math.floor(x[0]) * 100000 + 7"))
    out, expected = rd.zeros(1, int, device=device), np.zeros(1, int)
    kernel.py_func(expected, np.float32([12.5]))
    kernel.forall(1)(out, np.float32([12.5]))
    assert out.item() == expected[0]
    with pytest.raises(OverflowError, match=r"float32 .* below 2\*\*24"):
        kernel.forall(1)(out, np.float32([1234.5]))


@pytest.mark.parametrize(
    ("body", "dtype", "x"),
    [
        (
            "j = math.floor(x[0])\nout[0] = j\nout[0] += int(-j) * 3\nout[0] += j % 7",
            "i8",
            np.float32([1e10]),
        ),
        ("out[0] = 2**31 - 1\nout[0] += x", "i4", 1),
        ("out[0] = 100\nout[0] *= x", "i1", 3),
        ("out[0] -= x", "u4", 1),
        ("out[0] = max(x[0], len(x))", "u1", np.array([300])),
        ("h = len(x)\nfor k in range(2): h = h * 31 + x[k]\nout[0] = h", "u1", np.array([300, 5])),
    ],
)
def test_an_integer_element_gets_pythons_value(tmp_path, device, body, dtype, x):
    kernel, expected = kernel_of(tmp_path, body), np.zeros(1, dtype)
    with np.errstate(over="ignore"):
        kernel.py_func(expected, x)
    out = rd.zeros(1, dtype, device=device)
    kernel.forall(1)(out, x)
    assert out.item() == expected[0]


def test_a_cast_wraps_a_python_int(tmp_path, device):
    body = "i = rd.global_id(0)\nout[i] = rd.uint32(i * 2654435761) + rd.int8(x)"
    out = rd.zeros(20, int, device=device)
    kernel_of(tmp_path, body).forall(20)(out, 255)
    assert out.tolist() == [i * 2654435761 % 2**32 - 1 for i in range(20)]


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_the_mean_of_nothing_raises(tmp_path, device, dtype):
    body = """
        i = rd.global_id(0)
        t, n = 0, 0
        for k in range(i, len(x)):
            t += x[k]
            n += 1 if x[k] else 0
        out[i] = t / n
    """
    kernel, out = kernel_of(tmp_path, body), rd.zeros(20, device=device)
    x = np.array([3] * 18 + [0], dtype)
    # The last sum is a NumPy zero, and dividing that by 0 does not raise in Python either.
    kernel.forall(19)(out, x)
    np.testing.assert_array_equal(out.tolist(), [3] * 18 + [np.nan, 0])
    with pytest.raises(ZeroDivisionError):
        kernel.forall(20)(out, x)


def test_a_check_that_cannot_fail_is_not_compiled(tmp_path, gpu):
    body = """
        i = rd.global_id(0)
        out[i] = i % 200 + (i > 3)
        out[i] = int(x[i]) // 3 + (i & 15)
        out[i] = rd.uint64(x[i]) + i % rd.global_size(0) + len(x)
        for k in range(i, len(x), rd.global_size(0)):
            for byte in range(256):
                out[k] = byte
    """
    x = rd.zeros(1, "u1", device=gpu)
    assert "report(record" not in kernel_of(tmp_path, body, boundscheck=False).source(x, x)
