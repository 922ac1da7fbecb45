"""Elementwise functions of a `Ragged`, and operands with one value for each list."""

import pickle

import numpy as np
import pytest
import raddle as rd
from raddle._raddle import Function
from support.nested_lists import at_level, ragged, random_lists
from support.oracle import assert_equal

NESTED = [[[1, 4], []], [], [[9]]]


@rd.vectorize
def scaled(x, factor):
    return x * factor


def test_every_ufunc_that_raddle_has():
    r = rd.Ragged.from_list(NESTED)
    flat = r.values.values
    for name in rd.__all__:
        ours, theirs = getattr(rd, name), getattr(np, name, None)
        if isinstance(ours, Function) and isinstance(theirs, np.ufunc):
            expected = ours(*[flat] * theirs.nin)
            for function in (ours, theirs):
                result = function(*[r] * theirs.nin)
                assert result.local_index().tolist() == [[[0, 1], []], [], [[0]]]
                assert_equal(result.values.values, expected.numpy())


@pytest.mark.parametrize("xp", [rd, np])
def test_functions_of_nested_lists(device, xp):
    r = rd.Ragged.from_list(NESTED, device=device)
    for call in (
        lambda xp, x: xp.maximum(5, x),
        lambda xp, x: xp.where(x > 2, x, 0),
        lambda xp, x: xp.clip(x, 2, 5),
        lambda xp, x: xp.isclose(x, 4),
        lambda xp, x: xp.real(x) - xp.imag(x) + divmod(x, 4)[1] * divmod(9, x)[0],
        lambda xp, x: xp.zeros_like(x),
        lambda xp, x: xp.ones_like(x, dtype=bool),
        lambda xp, x: xp.full_like(x, 7),
        lambda xp, x: np.int64(2) - abs(-x),
    ):
        result = call(xp, r)
        assert result.device == r.device
        assert result.tolist() == at_level(
            2, lambda row, f=call: f(np, np.array(row)).tolist(), NESTED
        )
    assert xp.empty_like(r, dtype="int8").dtype == "int8"
    assert xp.allclose(scaled(r, 2), r + r)
    assert xp.negative(r, out=r) is r
    assert r.tolist() == [[[-1, -4], []], [], [[-9]]]


def test_numpy_runs_the_ufuncs_that_raddle_lacks_on_the_cpu():
    r = rd.Ragged.from_list([[7, 9], []], device="cpu")
    assert [own.tolist() for own in np.divmod(r, 4)] == [[[1, 2], []], [[3, 1], []]]
    assert np.add(r, 1, out=r, where=r > 8).tolist() == [[7, 10], []]
    for call in (np.add.reduce, np.sort, np.mean, lambda r: np.add(r, 1, out=np.ones(2))):
        with pytest.raises(TypeError):
            call(r)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_value_for_each_list(device, rng, depth):
    for _ in range(30 if device == "cpu" else 3):
        lists = random_lists(rng, depth)
        r = ragged(lists, depth, device)
        centred = at_level(depth, lambda row: [v - max(row) for v in row], lists)
        assert (r - r.max(keepdims=True)).tolist() == centred
        assert (r - r.broadcast(r.max(empty=0))).tolist() == centred
        assert (r - r.broadcast(r.max(keepdims=True))).tolist() == centred
        assert r.sum(keepdims=True).tolist() == at_level(depth, lambda row: [sum(row)], lists)
        numbers = [at_level(depth, lambda _, n=n: n, one) for n, one in enumerate(lists)]
        assert r.broadcast(np.arange(len(r))).tolist() == numbers
        if depth > 1:
            assert (r - r.max(empty=0)).tolist() == centred


def test_a_kept_axis_survives_functions_selection_and_pickling(device):
    r = rd.Ragged.from_list([[1.0, 3], [], [8]], "float32", device)
    mean, total = r.mean(keepdims=True), r.sum(keepdims=True)
    assert mean.tolist() == [[2], [], [8]]
    assert r.mean(keepdims=True, empty=0).tolist() == [[2], [0], [8]]
    assert (r / (total / mean + 0)).tolist() == [[0.5, 1.5], [], [8]]
    assert (r[::-1] - pickle.loads(pickle.dumps(mean))[::-1].copy()).tolist() == [[0], [], [-1, 1]]
    assert rd.full_like(r, total).tolist() == [[4, 4], [], [8]]
    assert (r * total[..., None][..., 0]).tolist() == [[4, 12], [], [64]]
    r -= mean
    assert r.tolist() == [[-1, 1], [], [0]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: r - r.sum(), ValueError, r"r\.broadcast\(x\)"),
        (lambda r: np.subtract(r.sum().numpy(), r), ValueError, r"r\.broadcast\(x\)"),
        (lambda r: rd.full_like(r, [1, 2, 3]), ValueError, r"r\.broadcast\(x\)"),
        (lambda r: r - rd.Ragged.from_list([[1]] * 3), ValueError, "sequence 0 has length 2"),
        (lambda r: r[[1, 0, 2]] - r.max(keepdims=True), ValueError, "list 1 was empty"),
        (lambda r: r[:2] - r.sum(keepdims=True), ValueError, "2 sequences and the other 3"),
        (lambda r: r.max(keepdims=True, where=r > 9), ValueError, "empty"),
        (lambda r: r.broadcast([1, 2]), ValueError, r"there are 3 lists, but shape \(2,\)"),
        (lambda r: r.broadcast(r), ValueError, "a depth below 1"),
        (lambda r: rd.Ragged.from_list(NESTED) + r.lengths, ValueError, r"r\.broadcast\(x\)"),
        (lambda r: r.__iadd__(rd.Ragged.from_list(NESTED)), ValueError, "does not fit depth 1"),
        (lambda r: r == "text", TypeError, "'text' is no operand"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(rd.Ragged.from_list([[1, 2], [], [3]]))
