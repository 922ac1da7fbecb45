"""The remaining names that scripts use, against NumPy."""

import pickle

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal, outcome, random_array

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EAGER = ["fabs", "fmax", "fmin", "divmod", "heaviside", "modf", "float_power", "logaddexp2"]
UNARY = ["sinc", "fix", "isposinf", "isneginf", "isreal", "iscomplex"]
COMPILED = [("gcd", "i8"), ("lcm", "i2"), ("frexp", "f8"), ("ldexp", "f4"), ("spacing", "f4")]


def check(name, dtype, device, size=200):
    rng = np.random.default_rng(0)
    theirs = getattr(np, name)
    operands = [
        random_array(rng, size, dtype, special=True) for _ in range(getattr(theirs, "nin", 1))
    ]
    if name == "ldexp":
        operands[1] = rng.integers(-200, 200, size)
    ours = [rd.asarray(x, device=device) for x in operands]
    expected = outcome(lambda: theirs(*operands))
    if isinstance(expected, Exception):
        with pytest.raises(TypeError):
            getattr(rd, name)(*ours)
        return
    actual = getattr(rd, name)(*ours)
    pairs = zip(actual, expected, strict=True) if type(expected) is tuple else [(actual, expected)]
    for got, wanted in pairs:
        assert (got.device, got.dtype) == (device, wanted.dtype)
        if name in ("sinc", "float_power", "logaddexp2"):
            error = 1000 * np.finfo(wanted.dtype).eps if wanted.itemsize > 2 else 4e-3
            np.testing.assert_allclose(got.numpy(), wanted, error, error)
        elif name in ("fmax", "fmin"):  # NumPy's choice between two zeros varies.
            np.testing.assert_array_equal(got.numpy(), wanted)
        else:
            assert_equal(got, wanted)


@pytest.mark.parametrize("name", EAGER + UNARY)
def test_elementwise_dtypes(name):
    for dtype in ["?", "u1", "i2", "i8", "u8", "f2", "f4", "f8", "c8"]:
        if (name, dtype) not in [("float_power", "c8"), ("sinc", "c8")]:
            check(name, dtype, "cpu")


def test_elementwise_on_each_device(device):
    for name in ["fmax", "heaviside", "modf", "isposinf"]:
        check(name, "f4", device)
    check("gcd", "i8", device)


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "dtype"), COMPILED)
def test_compiled_functions(device, name, dtype):
    check(name, dtype, device)


@pytest.mark.parametrize("name", ["fmax", "fmin", "heaviside", "modf", "logaddexp2", "sinc"])
def test_large_operands_give_the_bits_of_small_ones(name):
    function = getattr(rd, name)
    rng = np.random.default_rng(1)
    operands = [random_array(rng, 1 << 17, "f4", True) for _ in range(getattr(function, "nin", 1))]
    large, small = function(*operands), function(*(x[:999] for x in operands))
    if name == "modf":
        large, small = large[0], small[0]
    assert_equal(large[:999], small.numpy())


def test_arguments_of_ufuncs():
    x = np.array([-7, 8], "i1")
    assert_equal(rd.fmax(x, 1), np.fmax(x, 1))
    assert_equal(rd.fmax(x, 0.5), np.fmax(x, 0.5))
    assert_equal(rd.fabs(x, dtype="f8"), np.fabs(x, dtype="f8"))
    assert_equal(rd.fmin.outer(x, [0, 9]), np.fmin.outer(x, [0, 9]))
    rest = rd.zeros(2)
    assert rd.divmod(x, 3, out=(None, rest))[1] is rest
    assert rest.tolist() == [2, 2]
    assert rd.isscalar(rd.fabs(-2))
    assert pickle.loads(pickle.dumps(rd.gcd)) is rd.gcd
    with pytest.raises(OverflowError):
        rd.fmax(x, 300)
    assert rd.fabs(x, out=rest, where=x < 0).tolist() == [7, 2]
    assert [part.tolist() for part in rd.divmod(x, 3, where=x > 0)] == [[0, 2], [0, 2]]
    with pytest.raises(TypeError, match="float64"):
        rd.fmax(x, 0.5, out=rd.zeros(2, int), where=x < 0)


@pytest.mark.parametrize("axis", [0, -1, None, (0, 2), ()])
def test_reduce(axis):
    x = random_array(np.random.default_rng(2), (7, 1, 5), "f8", special=True)
    np.testing.assert_array_equal(rd.fmax.reduce(x, axis), np.fmax.reduce(x, axis))
    assert rd.fmin.reduce(x, axis, keepdims=True).shape == x.min(axis, keepdims=True).shape


def test_reduce_of_few_elements():
    assert rd.lcm.reduce([4, 6, 10]) == 60
    assert rd.gcd.reduce([-4]) == 4
    assert rd.gcd.reduce(rd.zeros(0, int)) == 0
    with pytest.raises(ValueError, match="identity"):
        rd.fmax.reduce([])


def test_callbacks(device):
    x = np.arange(24.0).reshape(2, 3, 4)
    ours = rd.asarray(x, device=device)
    for function in (lambda v: v.sum(), lambda v: v[:2, None] * v, len):
        assert_equal(rd.apply_along_axis(function, 1, ours), np.apply_along_axis(function, 1, x))
    table = rd.fromfunction(lambda i, j: 10 * i + j, (2, 3), dtype=int, device=device)
    assert (table.device, table.tolist()) == (device, [[0, 1, 2], [10, 11, 12]])
    assert_equal(rd.fromiter(ours[0, 0], "i4", 3), np.arange(3, dtype="i4"))
    assert list(rd.ndenumerate(ours[0].T)) == list(np.ndenumerate(x[0].T))


def test_inspection():
    x = rd.arange(6)
    assert [rd.isscalar(v) for v in (x[0], 1.5, x, rd.array(1), [1])] == [1, 1, 0, 0, 0]
    assert rd.shares_memory(x[::2], x[::3])
    assert not rd.shares_memory(x[::2], x[1::2])
    assert rd.array_equiv([1, 2], [[1, 2], [1, 2]])
    assert not rd.array_equiv([1, 2], [1, 2, 1])


def test_settings():
    with rd.printoptions(precision=2), rd.errstate(divide="ignore"):
        assert str(1 / rd.asarray([0, 3])) == "[ inf 0.33]"
    for setting in (rd.errstate, rd.seterr):
        with pytest.raises(TypeError, match="over='raise'"):
            setting(over="raise")


def test_assertions(device):
    from raddle.testing import assert_allclose

    x = rd.arange(3.0, device=device)
    assert_allclose(x, desired=x + 1e-9, atol=1e-8)
    rd.testing.assert_equal({"x": [x]}, {"x": [np.arange(3)]})
    with pytest.raises(AssertionError, match="Mismatched"):
        rd.testing.assert_array_equal(x, x + 1)


def test_kernels_may_call_them():
    @rd.vectorize
    def mixed(a, b):
        return rd.fmax(a, b) + rd.gcd(a, b) + rd.sinc(0 * a) + rd.fabs(-a)

    assert mixed(rd.asarray([4, 9]), 6).tolist() == [13, 22]
