"""The 0-d arrays that raddle returns where NumPy returns a scalar."""

import copy
import operator
import pickle

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, assert_equal, check

# Expressions with a 0-d result. `xp` is NumPy or raddle, `x` is a vector and `z` is a 0-d array.
ZERO_D_RESULTS = """
    x[1]; x[-1, ...]; z[()]; z[...]; x[xp.asarray(1)]; x[xp.asarray(1), ...]; next(iter(x));
    z + 1; -z; z > z; xp.sqrt(z); xp.where(z > 0, z, 1); x.sum(); z.sum(); z.max(keepdims=True);
    x.argmax(); x.any(); x.var(); xp.count_nonzero(x, axis=0); x @ x; xp.dot(x, x); xp.vecdot(x, x);
    xp.tensordot(x, x, 1); x.take(1); xp.round(z); xp.clip(z, 0, 1); xp.isclose(z, 1);
    xp.searchsorted(x, 2); xp.linalg.vector_norm(x); z.copy(); z.astype("f4"); z.reshape(());
    xp.isin(z, x); xp.unstack(x)[0];
    x[:1].squeeze(); xp.zeros_like(x[0]); xp.asarray(x[0]); xp.array(x[0]); x[0][...]; x[0][()];
    x[0].copy(); x[0].astype("f4"); x[0].T; x[0].real; x[0].imag; x[0].reshape(()); x[0].squeeze();
    x[0].view("i8"); copy.copy(x[0]); pickle.loads(pickle.dumps(x[0])); z == None; divmod(z, 2)[0]
"""


@pytest.mark.parametrize("source", [text.strip() for text in ZERO_D_RESULTS.split(";")])
def test_a_result_is_a_scalar_where_numpys_is(device, source):
    x, z = np.array([1.0, 2, 3]), np.array(2.0)
    modules = {"copy": copy, "pickle": pickle}
    expected = eval(source, modules | {"xp": np, "x": x, "z": z})
    x, z = rd.asarray(x, device=device), rd.asarray(z, device=device)
    actual = eval(source, modules | {"xp": rd, "x": x, "z": z})
    assert actual.shape == ()
    assert actual.item() == pytest.approx(expected.item())
    assert actual.flags.writeable == isinstance(expected, np.ndarray)
    if isinstance(expected, np.generic):
        assert hash(actual) == hash(actual.item())
        assert not any(rd.may_share_memory(actual, operand) for operand in (x, z))
    else:
        with pytest.raises(TypeError, match="unhashable"):
            hash(actual)


def test_a_running_total_keeps_its_earlier_values(device):
    total, totals = 0, []
    for value in rd.asarray([1.0, 2, 3], device=device):
        total += value
        totals.append(total)
    assert [float(total) for total in totals] == [1, 3, 6]


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and",
        "or",
        "xor",
        "lshift",
        "rshift",
    ],
)
@pytest.mark.parametrize("other", [2, 0.5, np.array([1, 2])], ids=str)
def test_an_in_place_operator_makes_a_new_value(device, name, other):
    update, scalar = getattr(operator, f"i{name}"), rd.asarray([4], "i1", device)[0]
    check(lambda: update(scalar, other), lambda: update(np.int8(4), other))
    assert scalar == 4


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_scalars_are_dictionary_keys(device, dtype):
    x = rd.asarray([0, 1, 1, 0], device=device).astype(dtype)
    assert len(set(x)) == 2
    assert {0: "zero", 1: "one"}[x[1]] == "one"
    assert pickle.loads(pickle.dumps({x[1]: "one"}))[1] == "one"


def test_a_nan_keeps_its_hash(device):
    nan = rd.asarray([np.nan], device=device)[0]
    keys, others = {nan: 1}, [float("nan") for _ in range(9)]
    assert keys[nan] == 1
    assert others[0] not in keys


@pytest.mark.parametrize(
    "write",
    [
        lambda s: s.__setitem__((), 1),
        lambda s: s.fill(1),
        lambda s: rd.add(s, 1, out=s),
        lambda s: rd.add.at(s, (), 1),
        lambda s: setattr(s.flags, "writeable", True),
    ],
)
def test_a_scalar_cannot_be_written(device, write):
    scalar = rd.ones(3, device=device).sum()
    with pytest.raises(ValueError, match=r"scalar.*rd\.array"):
        write(scalar)
    assert scalar == 3


def test_a_mask_may_patch_a_scalar_until_it_is_hashed(device):
    scalar = rd.ones(3, device=device).sum()
    scalar[scalar > 2] = 2
    assert {scalar} == {2}
    with pytest.raises(ValueError, match="scalar"):
        scalar[scalar > 1] = 1


@pytest.mark.parametrize(
    "widen",
    [
        lambda s: s[None],
        lambda s: s.reshape(1),
        lambda s: s.ravel(),
        lambda s: s.numpy(),
        lambda s: rd.expand_dims(s, 0),
        rd.asarray,
    ],
)
def test_an_array_made_of_a_scalar_is_a_writeable_copy(device, widen):
    scalar = rd.ones(3, device=device).sum()
    array = widen(scalar)
    array += 1
    assert (scalar.item(), array.item()) == (3, 4)


@pytest.mark.parametrize("key", [0, slice(None), [0]], ids=str)
@pytest.mark.parametrize(
    ("dtype", "value"), [("i1", 300), ("i1", -129), ("i1", 5), ("u1", 300), ("i4", 2.5)]
)
def test_storing_a_scalar_checks_its_range_as_numpy_does(device, key, dtype, value):
    def store(target, source):
        target[key] = source.sum()
        return target

    ours = rd.zeros(1, dtype, device=device), rd.asarray([value], device=device)
    check(lambda: store(*ours), lambda: store(np.zeros(1, dtype), np.array([value])))


def test_storing_a_nan_scalar_as_an_integer(device):
    target = rd.ones(1, "i8", device=device)
    with pytest.raises(ValueError, match="NaN cannot be stored as int64"):
        target[0] = rd.asarray([np.nan], device=device).sum()
    assert_equal(target, [1])
