"""Nesting, joins, products and combinations of lists, against Python's lists."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest
import raddle as rd
from support.nested_lists import at_level, ragged, random_lists
from support.oracle import assert_equal


def alike(rng, lists, level, depth):
    """Returns lists that match ``lists`` above ``level``, and are random from there on."""
    return at_level(level, lambda _: random_lists(rng, depth - level), lists)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_structure(device, rng, depth):
    for _ in range(30 if device == "cpu" else 3):
        lists = random_lists(rng, depth)
        r = ragged(lists, depth, device)
        assert (r.depth, r.tolist(), [one.tolist() for one in r]) == (depth, lists, lists)
        assert pickle.loads(pickle.dumps(r)).tolist() == r.copy().tolist() == lists
        assert r.flatten().tolist() == [*itertools.chain(*lists)]
        assert r.local_index().tolist() == at_level(depth, lambda row: [*range(len(row))], lists)
        assert r.sum().tolist() == at_level(depth, sum, lists)
        padded = at_level(depth, lambda row: [*row, 7, 7][:2], lists)
        assert r.to_padded(7, length=2).tolist() == padded
        for axis in range(depth + 1):
            other = alike(rng, lists, axis, depth)
            joined = rd.concat([r, ragged(other, depth, device, "int8"), r], axis=axis)
            assert joined.tolist() == at_level(axis, lambda a, b: a + b + a, lists, other)


def zipped(members, depth):
    return at_level(depth + 1, lambda *own: own, *(member.tolist() for member in members))


@pytest.mark.parametrize("depth", [1, 2])
def test_combinations_and_products(device, rng, depth):
    for _ in range(20 if device == "cpu" else 2):
        lists = random_lists(rng, depth, 6)
        other = alike(rng, lists, depth, depth)
        r, s = ragged(lists, depth, device), ragged(other, depth, device)
        for k in (1, 2, 3, 8):
            expected = at_level(depth, lambda row, k=k: [*itertools.combinations(row, k)], lists)
            assert zipped(r.combinations(k), depth) == expected
        pairs = at_level(depth, lambda a, b: [*itertools.product(a, b)], lists, other)
        assert zipped(rd.cartesian(r, s), depth) == pairs
        by_row = at_level(depth, lambda a, b: [[(x, y) for y in b] for x in a], lists, other)
        assert zipped(rd.cartesian(r, s, nested=True), depth + 1) == by_row


def test_combinations_of_one_long_list_among_short_ones(target):
    lengths = [3, 0, 400 if target == "cpu" else 60, 1, *[4, 0, 2] * 200]
    r = rd.Ragged(rd.arange(sum(lengths), device=target), rd.Segments.from_lengths(lengths))
    expected = [pair for row in r.tolist() for pair in itertools.combinations(row, 2)]
    assert_equal(rd.stack([own.values for own in r.combinations(2)], 1), np.array(expected))


def test_records_and_inner_lists_move_as_rows(device):
    lists = [[{"a": 1, "b": [1]}, {"a": 2, "b": []}], [], [{"a": 3, "b": [2, 3]}]]
    r = rd.Ragged.from_list(lists, device=device)
    assert zipped(r.combinations(2), 1) == [[tuple(lists[0])], [], []]
    assert zipped(rd.cartesian(r, r.a), 1) == [
        [(x, y["a"]) for x in row for y in row] for row in lists
    ]
    assert rd.concat([r, r[:, :1]], axis=1).tolist() == [row + row[:1] for row in lists]
    assert rd.concat([r, r[::2]]).tolist() == lists + lists[::2]
    assert rd.concat([r.values, r.values]).a.tolist() == [1, 2, 3] * 2
    more = r[["a"]].with_fields(c=r.b * 2, total=r.a.sum(keepdims=True))
    assert more[0].tolist() == [{"a": 1, "c": [2], "total": 3}, {"a": 2, "c": [], "total": 3}]
    per_list = rd.Records({"id": rd.asarray([7, 8, 9], device=device)})
    assert r.broadcast(per_list).id.tolist() == [[7, 7], [], [9]]


def test_concat_takes_arrays_and_fixed_axes(device):
    r = rd.Ragged.from_list([[1, 2], []], device=device)
    assert rd.concat([[[0], [0]], r], axis=-1).tolist() == [[0, 1, 2], [0]]
    assert np.concatenate([r, np.ones((1, 3), int)]).tolist() == [[1, 2], [], [1, 1, 1]]
    assert rd.concat([r[..., None], -r[..., None]], axis=2).tolist() == [[[1, -1], [2, -2]], []]


@pytest.mark.parametrize(
    ("lists", "depth", "row"),
    [
        ([[[1, 2], [3, 4]], []], 1, (2,)),
        ([[[1, 2], [3]], []], 2, ()),
        ([[[[1], [2, 3]]], [[[4], []]]], 3, ()),
        ([[[[1, 2]], []]], 2, (2,)),
        ([[np.ones(2), np.ones(1)], [np.ones(2)]], 2, ()),
        ([[np.ones((2, 3))], [np.ones((0, 3))]], 2, (3,)),
        ([rd.Ragged.from_list([[1], []]), rd.Ragged.from_list([[2, 3]])], 2, ()),
        ([], 1, ()),
    ],
)
def test_lists_of_one_length_are_a_fixed_axis(lists, depth, row):
    r = values = rd.Ragged.from_list(lists)
    for _ in range(depth):
        values = values.values
    assert (r.depth, values.shape[1:]) == (depth, row)


def test_the_deepest_nesting(device):
    lists = [[1, 2], [3]]
    for _ in range(31):
        lists = [lists, []]
    r = rd.Ragged.from_list(lists, device=device)
    assert (r.depth, r.tolist()) == (32, lists)
    assert pickle.loads(pickle.dumps(r - r.max(keepdims=True))).tolist() == at_level(
        32, lambda row: [v - max(row) for v in row], lists
    )
    assert r[..., -1].tolist() == at_level(32, lambda row: row[-1], lists)
    assert "depth=32" in repr(r)
    endless = []
    endless.append(endless)
    for call in (
        lambda: rd.Ragged(r, rd.Segments.from_lengths([2])),
        lambda: rd.Ragged.from_list([lists, []]),
        lambda: rd.Ragged.from_list(endless),
        lambda: rd.Ragged.from_list([], depth=33),
    ):
        with pytest.raises(ValueError, match="32"):
            call()


def test_a_stored_pickle():
    stored = pickle.loads((Path(__file__).parents[1] / "pickles/lists/format1.pickle").read_bytes())
    assert stored["nested"].tolist() == [[[1, 3], []], [], [[5]]]
    assert (stored["nested"] - stored["keepdims"]).tolist() == [[[-2, 0], []], [], [[0]]]


def test_unsorted_ids_group_inner_lists(device):
    r = rd.Ragged.from_list([[3, 1], [], [5]], device=device)
    assert rd.Ragged(r, rd.Segments.from_ids([1, 0, 1])).tolist() == [[[]], [[3, 1], [5]]]


def test_repr():
    nested = rd.Ragged.from_list([[[1, 2], []], [[3]] * 9], device="cpu")
    assert repr(nested[:1]) == "Ragged([[[1, 2], []]], depth=2, dtype=int64)"
    assert "[[3], [3], [3], ..., [3], [3], [3]]" in repr(nested)
    records = rd.Ragged.from_list([[{"a": 1}], []], device="cpu")
    assert repr(records) == "Ragged(len=2, fields=['a'])"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda r: r.combinations(0), ValueError, "k is 0, but must be 1 to 8"),
        (lambda r: rd.concat([r] * 999, axis=1).combinations(8), ValueError, r"2\*\*48"),
        (lambda r: rd.cartesian(r, r[:1]), ValueError, "has 2 lists, and another 1"),
        (lambda r: rd.cartesian(r, r.values), TypeError, "not Ragged and Array"),
        (lambda r: rd.concat([r, r[:1]], axis=1), ValueError, "has 2 lists, and another 1"),
        (lambda r: rd.concat([r, r], axis=2), np.exceptions.AxisError, "axis 2"),
        (lambda r: rd.concat([r, r.values]), TypeError, "an array needs two axes"),
        (
            lambda r: rd.concat([r, rd.cartesian(r, r, nested=True)[0]]),
            ValueError,
            "depths 1 and 2",
        ),
        (lambda r: r.to_padded(0, length=-1), ValueError, "length is -1"),
        (lambda r: r.with_fields(a=r), TypeError, "hold numbers"),
        (lambda r: r.a, AttributeError, "no attribute 'a'"),
        (lambda r: rd.Ragged(r, r.segments), ValueError, "cover 3 rows, but values has 2"),
        (lambda r: rd.Ragged.from_list(r.tolist(), depth=3), ValueError, "a number stands"),
        (lambda r: rd.Ragged.from_list([[[1], 2]]), ValueError, "mixes lists with numbers"),
        (lambda r: rd.Ragged.from_list([[{"a": 1}, {}]]), ValueError, "needs the fields"),
        (lambda r: rd.Ragged.from_list([[{"a": 1}]]) + 1, TypeError, "choose one of the fields"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(rd.Ragged.from_list([[1, 2], [3]]))


@pytest.mark.parametrize("axis", [0, 1])
def test_lists_without_values_do_not_round_the_integers_that_they_join(device, axis):
    nothing, ids = (rd.Ragged.from_list(x, device=device) for x in ([[]], [[2**62 + 1]]))
    assert rd.concat([nothing, ids], axis).values.tolist() == [2**62 + 1]
