"""The methods and options of elementwise functions and reductions, against NumPy."""

import itertools

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal, check, outcome

BINARY = sorted({f.__name__ for f in vars(rd).values() if isinstance(f, rd.ufunc) and f.nin == 2})
COMPOSED = ["fmax", "fmin", "gcd", "lcm", "logaddexp2", "heaviside", "float_power"]
WITH_PRIMITIVES = ["add", "multiply", "maximum", "minimum", "logical_and", "logical_or"]
DTYPES = ["bool", "int8", "uint16", "int64", "float16", "float32", "float64", "complex128"]


def numbers(shape, dtype="int64"):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, shape)
    return (x + 1j * rng.integers(0, 3, shape) if np.dtype(dtype).kind == "c" else x).astype(dtype)


def agree(call, device, *arrays):
    """Checks `call(library, *arrays)` against NumPy, up to rounding."""
    ours = [rd.array(x, device=device) for x in arrays]
    expected = outcome(lambda: call(np, *(x.copy() for x in arrays)))
    if isinstance(expected, Exception) or expected.dtype.kind in "biu":
        check(lambda: call(rd, *ours), lambda: call(np, *arrays))
        return
    actual = call(rd, *ours)
    assert actual.device == device
    tolerance = 20 * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(actual.numpy(), expected, tolerance, tolerance, strict=True)


def check_folds(name, dtype, device):
    x, mask = numbers((3, 5, 2), dtype), numbers((5, 2), bool)
    if name in ("pow", "float_power") and x.dtype.kind != "u":
        x = np.minimum(x.real, 1).astype(dtype) + x.dtype.type(x.dtype.kind == "c")
    for call in [
        lambda f, x, mask: f.reduce(x),
        lambda f, x, mask: f.reduce(x, (0, 2), keepdims=True),
        lambda f, x, mask: f.reduce(x, 1, initial=1, where=mask),
        lambda f, x, mask: f.reduce(x, -1, where=mask),
        lambda f, x, mask: f.reduce(x[:0]),
        lambda f, x, mask: f.reduce(x[0, 0, 0]),
        lambda f, x, mask: f.accumulate(x, 1),
        lambda f, x, mask: f.accumulate(x[:0]),
        lambda f, x, mask: f.outer(x[0], x[1, 0]),
    ]:
        agree(lambda xp, *arrays, call=call: call(getattr(xp, name), *arrays), device, x, mask)


@pytest.mark.parametrize("name", BINARY + COMPOSED)
def test_every_binary_function_folds(name):
    for dtype in DTYPES:
        check_folds(name, dtype, "cpu")


@pytest.mark.parametrize("name", [*WITH_PRIMITIVES, "subtract", "bitwise_xor"])
def test_folds_on_every_device(name, device):
    check_folds(name, "int64", device)


@pytest.mark.parametrize("indices", [[0, 2, 3], [1, 1, 4], [3, 0, 4, 2], [], [5], [-1]])
def test_reduceat(indices, device):
    dtypes = DTYPES if device == "cpu" else ["int64"]
    for name, dtype, axis in itertools.product(WITH_PRIMITIVES, dtypes, [0, 1]):
        agree(
            lambda xp, x, name=name, axis=axis: getattr(xp, name).reduceat(x, indices, axis),
            device,
            numbers((5, 5, 2), dtype),
        )


def test_long_folds_without_a_primitive_are_compiled(device):
    x, mask = numbers((2, 700, 3)), numbers((700, 3), bool)
    agree(lambda xp, x, mask: xp.subtract.reduce(x, 1, initial=9, where=mask), device, x, mask)
    agree(lambda xp, x: xp.subtract.accumulate(x, 1), device, x)
    agree(lambda xp, x: xp.subtract.reduceat(x, [5, 600, 2], 1), device, x)


LARGE_FOLDS = [
    ("fmax", "f4"),
    ("fmin", "c16"),
    ("bitwise_xor", "u1"),
    ("gcd", "i4"),
    ("hypot", "f8"),
]


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "dtype"), LARGE_FOLDS)
def test_folds_of_large_arrays(name, dtype, device, rng):
    """No length divides into the slices or blocks, and one row has no number at all."""
    x = (rng.integers(-20, 20, (3, 19, 2503)) * 6).astype(dtype)
    if name in ("fmax", "fmin"):
        x[rng.random(x.shape) < 0.3] = x[1, 2] = np.nan
    ours, theirs, y = getattr(rd, name), getattr(np, name), rd.asarray(x, device=device)
    for call in [
        lambda f, x: f.reduce(x, None),
        lambda f, x: f.reduce(x, 1),
        lambda f, x: f.reduce(x, 2),
        lambda f, x: f.reduce(x.T[::-1], (0, 2)),
        lambda f, x: f.accumulate(x.ravel()),
        lambda f, x: f.accumulate(x.reshape(3, -1).T),
        lambda f, x: f.accumulate(x, 2),
        lambda f, x: f.reduceat(x, [0, 2000, 7], 2),
    ]:
        np.testing.assert_allclose(call(ours, y).numpy(), call(theirs, x), 1e-11, strict=True)


def test_wide_rows_fold_in_order():
    x, mask = numbers((37, 1001)), numbers((37, 1), bool)
    agree(lambda xp, x, mask: xp.subtract.reduce(x, initial=9, where=mask), "cpu", x, mask)


def test_options_of_calls(device):
    x, mask = numbers((3, 4)), numbers(4, bool)
    for call in [
        lambda xp, x, mask: xp.divide(1, x, out=xp.ones_like(x, float), where=x != 0),
        lambda xp, x, mask: xp.add(x, 1, out=(x.copy(),), where=mask),
        lambda xp, x, mask: xp.power(2, x - 1, out=x.copy(), where=x > 0),
        lambda xp, x, mask: xp.add(x, 0.5, out=x.copy(), where=mask),
        lambda xp, x, mask: xp.add(x, 0.5, out=x.copy(), casting="unsafe"),
        lambda xp, x, mask: xp.add(x, 1, out=x.copy(), where=x),
        lambda xp, x, mask: xp.multiply(x, 100, dtype="int8"),
        lambda xp, x, mask: xp.multiply(x, 0.5, dtype="int8"),
        lambda xp, x, mask: xp.sqrt(x, dtype="float32"),
        lambda xp, x, mask: xp.less(x, 2, dtype=bool),
        lambda xp, x, mask: xp.add(x, mask, casting="no"),
        lambda xp, x, mask: xp.add(x, x, order="F").ravel("K"),
        lambda xp, x, mask: xp.add(x, x, colour="red"),
    ]:
        agree(call, device, x, mask)


def test_a_python_number_is_equivalent_to_any_dtype_of_its_kind():
    assert rd.add(rd.ones(1, "float32"), 1.0, casting="equiv").tolist() == [2]


def test_a_mask_applies_to_numpy_targets_and_to_lists(device):
    out = np.full(3, 9)
    assert rd.negative(rd.arange(3, device=device), out=out, where=[True, False, True]) is out
    assert out.tolist() == [0, 9, -2]
    r = rd.Ragged.from_list([[1, 2], [3]], device=device)
    assert rd.add(r, 10, out=r, where=r > 1).tolist() == [[1, 12], [13]]


@pytest.mark.parametrize("name", ["sum", "prod", "min", "max", "mean", "var", "std", "any", "all"])
def test_options_of_reductions(name, device):
    options = {"initial": 2} if name in ("sum", "prod", "min", "max") else {}
    dtypes = DTYPES if device == "cpu" else ["float64"]
    for dtype, axis in itertools.product(dtypes, [None, 0, 1]):
        x, mask = numbers((4, 3), dtype), np.array([True, False, True])
        given = {"axis": axis, "where": mask, **options}
        agree(lambda xp, x, given=given: getattr(xp, name)(x, **given), device, x)
        agree(lambda xp, x, given=given: getattr(x, name)(**given, keepdims=True), device, x)


def test_numpy_dispatches_to_the_methods(device):
    x = rd.asarray([3, 1, 4, 1], device=device)
    assert_equal(np.maximum.accumulate(x), [3, 3, 4, 4])
    assert_equal(np.add.reduceat(x, [0, 3]), [8, 1])
    assert_equal(np.subtract.outer(x[:2], x[:1]), [[0], [-2]])
    assert_equal(np.add(x, 1, out=x.copy(), where=x > 1), [4, 1, 5, 1])
    assert_equal(np.max(x, initial=0, where=x < 4), 3)


def test_numpy_still_runs_what_raddle_lacks():
    assert np.add.reduce(rd.asarray([2**62] * 4), dtype=object) == 2**64


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[::2, ::-1]])
def test_flat(view, device):
    def assign(x, key, values):
        view(x).flat[key] = values
        return x

    x = np.arange(12).reshape(3, 4)
    mask = np.arange(view(x).size) % 3 == 0
    for key in [3, -1, 99, slice(None, None, 5), ..., [[1, -2], [0, 3]], [50], mask, (0, 1)]:
        agree(lambda xp, x, key=key: view(x).flat[key], device, x)
        for values in [7] if isinstance(key, int) else [7, [7, 8, 9]]:
            agree(lambda xp, x, key=key, values=values: assign(x.copy(), key, values), device, x)
    ours = view(rd.array(x, device=device))
    assert [int(element) for element in ours.flat] == list(view(x).flat)
    assert [ours.tobytes(order) for order in "CFAK"] == [view(x).tobytes(order) for order in "CFAK"]
    ours.flat = 5
    assert bool((ours.flat == 5).all())


def test_numpys_keywords(device):
    for call in [
        lambda xp, x: xp.array(x, ndmin=4),
        lambda xp, x: xp.clip(x, a_min=1, a_max=2),
        lambda xp, x: xp.concatenate([x, x], axis=None, dtype="float32"),
        lambda xp, x: xp.stack([x, x / 2], dtype=int),
        lambda xp, x: xp.stack([x, x / 2], dtype=int, casting="unsafe"),
        lambda xp, x: x.astype("int8", casting="safe"),
        lambda xp, x: xp.eye(N=2, M=3, dtype=int, order="F", device=x.device).ravel("K"),
        lambda xp, x: xp.isin(x, [1, 2], True),
        lambda xp, x: xp.tile(x, reps=2),
        lambda xp, x: xp.sort(x, 0, "stable", None),
        lambda xp, x: xp.meshgrid(x[0], x[1], sparse=True)[1],
        lambda xp, x: xp.linspace(x[0], 9, 4, axis=1),
        lambda xp, x: xp.linspace(x[0], -9, 5, False, False, int),
        lambda xp, x: xp.linspace(0, 9, 4, retstep=True, device=x.device)[1],
        lambda xp, x: x.var(1, mean=x.mean(1, keepdims=True), ddof=1),
    ]:
        agree(call, device, numbers((2, 3)))


def test_methods_that_call_the_function_of_their_name(device):
    def after(change, x):
        change(x := x.copy())
        return x

    for call in [
        lambda xp, x: x.trace(1),
        lambda xp, x: x.diagonal(offset=-1),
        lambda xp, x: x.compress([True, False, True], 0),
        lambda xp, x: x.compress(condition=[False, True]),
        lambda xp, x: (x % 2).choose([x, -x]),
        lambda xp, x: x.argpartition(1)[:, 1],
        lambda xp, x: after(lambda x: x.partition(1, axis=0), x),
        lambda xp, x: after(lambda x: x.put(indices=[0, 11], values=-1, mode="wrap"), x),
    ]:
        agree(call, device, np.array([[7, 2, 5], [1, 8, 3], [4, 0, 6]]))


def test_names_of_types():
    x = rd.zeros(2, rd.intp)
    assert isinstance(x, rd.ndarray)
    assert isinstance(x.dtype, rd.dtype)
    assert issubclass(x.dtype.type, rd.integer)
    assert rd.ones(1, rd.bool_).dtype == bool
