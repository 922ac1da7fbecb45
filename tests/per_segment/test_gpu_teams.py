"""Tests the teams of work-items that share a group on a GPU, and the pieces of long groups."""

import numpy as np
import pytest
import raddle as rd
from support.featured_programs import call_of
from support.gradient_oracle import values_of
from support.per_segment_oracle import check, host, ragged

# These lie on both sides of the sizes of teams, and of the scratch that fits in shared memory.
SHORT = [1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 2]
# These lie on both sides of the longest whole groups, and of whole numbers of pieces.
LONG = [3, 256, 257, 288, 289, 1024, 1025, 1, 1536, 1537]


@rd.per_segment
def lists(x, keys):
    order = np.argsort(keys, stable=True)
    counts = np.zeros(5, np.int64)
    np.add.at(counts, keys, 1)
    first = np.argsort(-keys, stable=True)
    return order, first[:3], np.cumsum(x[order]), x[x > 0], keys.argmax(), counts


def test_sorts_scans_and_selections(gpu, rng):
    rows = sum(SHORT)
    check(lists, *ragged(SHORT, rng.normal(size=rows), rng.integers(0, 5, rows), device=gpu))


@rd.per_segment
def wide_rows(rows, ids):
    table = np.zeros((3, rows.shape[1]), rows.dtype)
    np.add.at(table, ids, rows)
    return table, np.cumsum(rows, axis=0)[-1], (rows * rows).sum(axis=1)


@pytest.mark.parametrize("width", [8, 70])
def test_wide_rows(gpu, rng, width):
    rows = sum(SHORT)
    columns = rng.normal(size=(rows, width)), rng.integers(0, 3, rows)
    check(wide_rows, *ragged(SHORT, *columns, device=gpu))


@rd.per_segment
def extremes(x):
    return x.max(), x.min(), x.argmin()


def test_the_team_that_suits_the_mean_length_changes_no_bit(gpu):
    special = np.array([0.0, -0.0, 0, -0.0, -0.0, 0, 1, np.nan, 2], np.float32)
    for filler in (1, 40, 200):
        x = np.concatenate([special, np.ones(9 * filler, np.float32)])
        top, least, where = map(host, extremes(*ragged([3] * 3 + [filler] * 9, x, device=gpu)))
        assert top[:2].tobytes() == np.array([0.0, 0.0], np.float32).tobytes()
        assert least[:2].tobytes() == np.array([-0.0, -0.0], np.float32).tobytes()
        assert np.isnan([top[2], least[2]]).all()
        assert where.tolist() == [0, 0, 1] + [0] * 9


def columns_for(lengths, device, first=0):
    rng, rows, start = np.random.default_rng(0), sum(lengths), sum(LONG[:first])
    columns = rng.normal(size=sum(LONG)), rng.integers(0, 999, (sum(LONG), 2)), np.ones(sum(LONG))
    x, small, other = (own[start : start + rows] for own in columns)
    return *ragged(lengths, x, small, device=device), *ragged(lengths, other * x, device=device)


@rd.per_segment
def normalize(x, small, other):
    weights = np.exp(x - x.max())
    scaled = weights / weights.sum() * np.arange(len(x))
    if len(x) > 1:
        return scaled + other, x[scaled.argmax()], small.min(axis=0), (x > 3).any()
    return scaled, 0.0, small[0], False


def test_long_groups_run_in_pieces(gpu):
    arguments = columns_for(LONG, gpu)
    assert "runs in pieces" in normalize.explain(*arguments)
    together = check(normalize, *arguments)
    alone = normalize(*columns_for(LONG[6:7], gpu, first=6))
    for whole, part in zip(together, alone, strict=True):
        assert host(whole[6]).tobytes() == host(part[0]).tobytes()


def test_a_nan_in_one_piece_reaches_the_result(gpu):
    x = np.ones(3000, np.float32)
    x[[1700, 2900]] = np.nan
    check(extremes, *ragged([3000], x, device=gpu))


@rd.per_segment
def look_up(ids, *, table):
    total = table[ids].sum()
    if total == 0:
        raise ValueError("nothing was found")
    return total


def test_the_first_failure_is_reported_whether_its_group_is_long_or_short(gpu):
    lengths, ids, table = [5, 2000, 5, 3000], np.ones(5010, np.int64), np.arange(4.0)
    for places, values, error, message in [
        ([4900, 4000], [7, 9], IndexError, "segment 3, index 9 is"),
        ([2006], [-5], IndexError, "segment 2, index -5 is"),
        (slice(5, 2005), 0, ValueError, "segment 1,"),
    ]:
        ids[places] = values
        with pytest.raises(error, match=message):
            look_up(*ragged(lengths, ids, device=gpu), table=table)
    check(look_up, *ragged(lengths, np.full(5010, -1), device=gpu), table=table)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("convolve", 40),
        *(pytest.param(*x, marks=pytest.mark.long) for x in [("pair_energy", 3), ("attend", 200)]),
    ],
)
def test_gradients_with_hubs(gpu, name, count):
    """The table of three rows is summed in chunks. The others are transposed."""
    lengths = [1100, 257, *[2] * (count - 2)]
    results = []
    for device in ("cpu", gpu):
        call = call_of(name, lengths, device)
        # Most rows gather row 0, so that a transposed step has a long group too.
        next(x for x in call.args if x.dtype == np.int64).values[:900] = 0
        d_args, d_shared = call.backward()()
        found = [call(), *d_args, *d_shared.values()]
        results.append([values_of(x) for x in found if x is not None])
    for expected, actual in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4 * abs(expected).max())


def test_a_transposed_plan_is_not_reused_for_other_indices(gpu):
    calls = [call_of("convolve", [9] * 40, device) for device in ("cpu", gpu)]
    for index in (0, 39):
        for call in calls:
            call.args[0].values[-1] = index
        expected, actual = (host(call.backward()()[1]["x"]) for call in calls)
        np.testing.assert_allclose(actual, expected, rtol=1e-5)


def weighted_sum(neighbors, *, x, w):
    return (x[neighbors] * w).sum(axis=0)


def test_many_groups_keep_their_bits_once_they_run_by_length(gpu):
    """The second call on a large batch sorts its groups, and so does a first backward pass."""
    rng = np.random.default_rng(0)
    lengths = rng.geometric(0.5, 2**15 + 77) - 1
    indices, ids = rng.integers(0, 50, lengths.sum()), np.repeat(np.arange(len(lengths)), lengths)
    x, w = rng.random((50, 2)), rng.random(2)
    edges = rd.Ragged(rd.asarray(indices, device=gpu), rd.Segments.from_lengths(lengths))
    shared = {"x": rd.asarray(x, device=gpu), "w": rd.asarray(w, device=gpu)}
    function, expected = rd.per_segment(weighted_sum), np.zeros((len(lengths), 2))
    np.add.at(expected, ids, x[indices] * w)

    first, second = (function(edges, **shared).tolist() for _ in range(2))
    assert first == second
    np.testing.assert_allclose(first, expected)

    dy = rng.random(expected.shape)
    _, backward = rd.vjp(function, edges, **shared)
    first, second = (backward(rd.asarray(dy, device=gpu))[1]["w"].tolist() for _ in range(2))
    assert first == second
    np.testing.assert_allclose(first, (dy[ids] * x[indices]).sum(axis=0))

    edges.values[np.cumsum(lengths)[[20_000, 30_000]]] = rd.asarray([51, 52], device=gpu)
    with pytest.raises(IndexError, match="51"):
        function(edges, **shared)
