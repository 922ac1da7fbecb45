"""Selection and assignment within the lists of a `Ragged`, against Python's lists."""

import itertools

import numpy as np
import pytest
import raddle as rd
from support.nested_lists import at_level, leaves, ragged, random_lists, selected
from support.oracle import assert_equal, random_array

BOUNDS = [None, 0, 1, 2, -1, -2, -3, 6, -6, 10, -11, 2**70, -(2**70)]


def random_entry(rng, may_be_list):
    kind = rng.integers(5 + may_be_list)
    if kind == 5:
        return rng.integers(-2, 2, rng.integers(3)).tolist()
    if kind == 4:
        return int(rng.integers(-2, 2))
    start, stop = (BOUNDS[nth] for nth in rng.integers(0, 7, 2))
    return slice(start, stop, [None, 2, -1][kind]) if kind < 3 else slice(None)


def random_key(rng, depth):
    key = []
    for _ in range(rng.integers(1, depth + 2)):
        key.append(random_entry(rng, not any(isinstance(entry, list) for entry in key)))
    return tuple(key)


def numbered(lists, depth):
    counter = itertools.count()
    return at_level(depth + 1, lambda _: next(counter), lists)


def test_every_slice(device):
    lists = [[0, 1, 2], [], [3], [4, 5, 6, 7, 8, 9]]
    r, steps = ragged(lists, 1, device), [1, -1, 2, -3, 2**70, -(2**70)]
    keys = list(itertools.product(BOUNDS, BOUNDS, steps))
    for key in itertools.starmap(slice, keys if device == "cpu" else keys[::23]):
        assert r[:, key].tolist() == [row[key] for row in lists], key


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_reading_and_writing_by_any_key(device, rng, depth):
    for _ in range(200 if device == "cpu" else 15):
        lists = numbered(random_lists(rng, depth, 4, rng.choice([0, 2])), depth)
        r, key = ragged(lists, depth, device), random_key(rng, depth)
        try:
            expected = selected(lists, key)
        except IndexError:
            with pytest.raises(IndexError, match="out of bounds"):
                r[key]
            with pytest.raises(IndexError, match="out of bounds"):
                r[key] = -1
            assert r.tolist() == lists
            continue
        assert r[key].tolist() == expected, key
        r[key] = r[key] + 1000
        changed = set(leaves(expected))
        assert r.tolist() == at_level(depth + 1, lambda v, c=changed: v + 1000 * (v in c), lists)


@pytest.mark.parametrize(("depth", "level"), [(1, 1), (2, 1), (2, 2), (3, 2)])
def test_ragged_masks_and_positions(device, rng, depth, level):
    def positions(row):
        return rng.integers(-len(row), len(row), rng.integers(4)).tolist() if row else []

    for _ in range(40 if device == "cpu" else 4):
        lists = numbered(random_lists(rng, depth), depth)
        mask = at_level(level + 1, lambda _: bool(rng.integers(2)), lists)
        picks = at_level(level, positions, lists)
        kept = at_level(level, lambda *both: [*itertools.compress(*both)], lists, mask)
        taken = at_level(level, lambda row, own: [row[nth] for nth in own], lists, picks)
        for key, expected in [
            (ragged(mask, level, device, bool), kept),
            (ragged(picks, level, "cpu", "int8"), taken),
        ]:
            r, changed = ragged(lists, depth, device), set(leaves(expected))
            assert r[key].tolist() == expected
            r[key] = -1
            assert r.tolist() == at_level(
                depth + 1, lambda v, c=changed: -1 if v in c else v, lists
            )


@pytest.mark.parametrize(
    ("dtype", "row", "stride", "longest"),
    [("u1", (), 1, 40), ("f4", (), 1, 3), ("i8", (), 1, 12), ("i2", (), 2, 9), ("c8", (2,), 1, 5)],
)
def test_many_lists_of_skewed_lengths(target, rng, dtype, row, stride, longest):
    count, giant = (20_000, 70_001) if target == "cpu" else (300, 2500)
    lengths = np.insert(rng.integers(0, longest, count), [7] + [99] * 1500, [giant] + [0] * 1500)
    x = random_array(rng, (lengths.sum() * stride, *row), dtype)
    r = rd.Ragged(rd.asarray(x, device=target)[::stride], rd.Segments.from_lengths(lengths))
    x, ids = x[::stride], np.repeat(np.arange(len(lengths)), lengths)
    starts = (lengths.cumsum() - lengths)[ids]
    position = np.arange(len(x)) - starts
    assert_equal(r.local_index().values, position)
    mask = rng.random(len(x)) < 0.4
    for key, is_kept in [
        (np.s_[:, :2], position < 2),
        (np.s_[:, 1:], position > 0),
        (np.s_[:, 1::3], position % 3 == 1),
        (rd.Ragged(mask, r.segments), mask),
    ]:
        assert_equal(r[key].values, x[is_kept])
        assert_equal(r[key].lengths, np.bincount(ids[is_kept], minlength=len(lengths)))
    joined = rd.concat([r[:, :1], r[:, :0], r[:, 1:3], r[:, 3:]], axis=1)
    assert_equal(joined.values, x)
    assert_equal(joined.lengths, lengths)
    backwards = x[starts + lengths[ids] - 1 - position]
    assert_equal(r[:, ::-1].values, backwards)
    assert_equal(r[-1 - r.local_index()].values, backwards)


def test_fixed_axes_follow_the_lists(device):
    r = rd.Ragged.from_list([[[1, 2], [3, 4]], [[5, 6]]], device=device)
    assert r[..., 0].tolist() == r[:, :, 0].tolist() == [[1, 3], [5]]
    assert r[:, -1, ::-1].tolist() == [[4, 3], [6, 5]]
    assert r[[1], :, [1, 1]].tolist() == [[[6, 6]]]
    assert r[..., None].values.shape == (3, 2, 1)
    r[:, 0, 1] = [7, 8]
    r[:, 1:] = [0, -1]
    r[..., 0] *= 10
    r[r == 7] = 3
    assert r.tolist() == [[[10, 3], [0, -1]], [[50, 8]]]


def test_two_index_arrays_pair_up(device):
    r = rd.Ragged.from_list([[1, 2], [], [3, 4, 5]], device=device)
    assert r[[2, 0], [1, -1]].tolist() == [4, 2]
    assert r[r.lengths > 0, [1]].tolist() == [2, 4]
    r[[2, 0], [1, -1]] = [8, 9]
    assert r.tolist() == [[1, 9], [], [3, 8, 5]]


def test_assignment_broadcasts_and_reads_its_value_first(device):
    r = rd.Ragged.from_list([[1, 2, 3], [], [4, 8]], device=device)
    r[:, ::-1] = r
    assert r.tolist() == [[3, 2, 1], [], [8, 4]]
    r[r % 2 == 0] = r.min(keepdims=True)
    assert r.tolist() == [[3, 1, 1], [], [4, 4]]
    r[rd.Ragged.from_list([[0, 0], [], []])] = rd.Ragged.from_list([[5, 6], [], []], device=device)
    assert r.tolist() == [[6, 1, 1], [], [4, 4]]


def test_the_results_of_keepdims_serve_as_keys(device):
    r = rd.Ragged.from_list([[1, 5, 2], [], [4, 3]], device=device)
    largest = r[r.argmax(keepdims=True)]
    assert largest.tolist() == [[5], [], [4]]
    assert (largest - r).tolist() == [[4, 0, 3], [], [0, 1]]
    assert r[r.sum(keepdims=True) == 7].tolist() == [[], [], [4, 3]]


def test_lists_of_records_select_every_field_when_it_is_read(device):
    lists = [[{"a": 1, "b": [1]}, {"a": 2, "b": []}], [{"a": 3, "b": [2, 3]}]]
    r = rd.Ragged.from_list(lists, device=device)
    assert (r.tolist(), r.fields) == (lists, ["a", "b"])
    for key in [np.s_[:, 1:], np.s_[::-1, 0], np.s_[1:, ::-1], ([1, 0],), (0, 1), (-1,)]:
        assert r[key].tolist() == selected(lists, key)
    assert [one.tolist() for one in r] == lists
    results = [r[:, :1], r[r.a != 2], r[r.a.argmin(keepdims=True)], r.combinations(1)[0][:, :1]]
    r.a[:, 0] = 9
    assert [result.a.tolist() for result in results] == [[[9], [9]]] * 4


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (np.s_[:, 1], IndexError, "index 1 is out of bounds for sequence 1, which has length 1"),
        (np.s_[::-1, -2], IndexError, "sequence 0 of those selected"),
        (np.s_[:, 2**70], IndexError, "out of bounds"),
        (np.s_[[2], :1], IndexError, "index 2 is out of bounds"),
        (np.s_[:, ::0], ValueError, "step cannot be zero"),
        (np.s_[:, 0, 0], IndexError, "covers 3 axes, but there are 2"),
        (np.s_[:, None], IndexError, "a new axis"),
        (np.s_[..., ...], IndexError, "one ellipsis"),
        (np.s_[:, 0.5], IndexError, "a key within lists"),
        (np.s_[:, [True]], IndexError, "a key within lists"),
        (np.s_[[0, 1], [0, 0, 0]], IndexError, "pair up"),
        (rd.Ragged.from_list([[0], [0, -2, 5]]), IndexError, "index -2 .* sequence 1"),
        (rd.Ragged.from_list([[2**64 - 1], []]), IndexError, f"index {2**64 - 1} .* sequence 0"),
        (rd.Ragged.from_list([[-(2**63)], []]), IndexError, "out of bounds"),
        (rd.Ragged.from_list([[0]]), IndexError, "positions for 1 sequences, but there are 2"),
        (rd.Ragged.from_list([[0.0], []]), IndexError, "one bool or integer"),
        (rd.Ragged.from_list([[True], [True, True]]), ValueError, "sequence 0 has length 2"),
    ],
)
def test_a_bad_key_changes_nothing(device, key, error, message):
    r = rd.Ragged.from_list([[1, 2], [3]], device=device)
    with pytest.raises(error, match=message):
        r[key]
    with pytest.raises(error, match=message):
        r[key] = 0
    assert r.tolist() == [[1, 2], [3]]


def test_a_bad_value_changes_nothing(device):
    r = rd.Ragged.from_list([[1, 2], [], [3]], "int8", device)
    for value, error, message in [
        ([7, 8, 9], ValueError, r"r\.broadcast"),
        (r[::-1], ValueError, "sequence 0 has length"),
        (300, OverflowError, "300"),
    ]:
        with pytest.raises(error, match=message):
            r[:, :2] = value
    assert r.tolist() == [[1, 2], [], [3]]
