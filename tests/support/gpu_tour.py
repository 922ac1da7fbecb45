"""Checks every variant of every built-in GPU kernel once, on the default device.

The inputs are just larger than one tile, so the checks are fast enough for a simulator. Run with
`python -m support.gpu_tour`, it also prints the kernels that it compiled, as JSON.
"""

import json

import numpy as np
import raddle as rd
from raddle._raddle import _built_kernels

from support import neighbor_oracle, segment_oracle
from support.oracle import assert_equal, random_array

rng = np.random.default_rng(0)
# Only calls that are large enough to be specialized launch these kernels.
WITHOUT_GENERAL_FORM = {"mark_last_writes", "radix_finish", "search_buckets"}


def pair(shape, dtype="f4"):
    """Returns a random NumPy array and a raddle copy of it."""
    array = random_array(rng, shape, dtype)
    return array, rd.array(array)


def elementwise():
    (a, x), (b, y), (c, z) = pair(1030), pair(1030, "i1"), pair((9, 12), "c8")
    assert_equal(x + y, a + b)
    assert_equal(x[1:] > x[:-1], a[1:] > a[:-1])
    assert_equal(z - z[:, :1], c - c[:, :1])
    assert_equal(y * y, b * b)
    assert_equal(rd.where(y > 0, x, 2), np.where(b > 0, a, 2))
    assert_equal(x.astype("f2") / 3, a.astype("f2") / 3)
    assert_equal(x.astype(rd.bfloat16).astype("f8"), a.astype(rd.bfloat16).astype("f8"))
    assert_equal(x[1:-1].view("c8")[::-2].copy(), a[1:-1].view("c8")[::-2])
    assert_equal(rd.arange(3, 900, 2), np.arange(3, 900, 2))


def transposes():
    for shape, dtype in [
        ((2, 67, 70), "f4"),
        ((2, 600, 3), "u1"),
        ((3, 500), "i2"),
        ((35, 9), "c16"),
    ]:
        a, x = pair(shape, dtype)
        assert_equal(x.mT.copy(), a.mT)


def masks():
    (a, x), (b, y) = pair(8300), pair((30, 7, 8))
    keep, rows = rng.random(a.shape) < 0.3, rng.random(b.shape[:2]) < 0.5
    assert_equal(x[keep], a[keep])
    assert_equal(y[rows], b[rows])
    assert_equal(rd.nonzero(rd.asarray(rows))[1], rows.nonzero()[1])
    y[rows], b[rows] = x[:8], a[:8]
    assert_equal(y, b)


def gathers():
    (a, x), (i, j, k) = pair((20, 12, 8)), rng.integers(-8, 8, (3, 150))
    for key in (i, (slice(None), i, j), (i, j, k)):
        assert_equal(x[key], a[key])
    assert_equal(x.take(i * 9, 2, mode="wrap"), a.take(i * 9, 2, mode="wrap"))
    i[77] = 20
    try:
        x[i]
    except IndexError as error:
        message = str(error)
    assert "index 20 is out of bounds" in message


def scatters():
    (a, x), (b, y), ids = pair((300, 4)), pair((200, 4)), rng.integers(0, 300, 200)
    x[ids], a[ids] = y, b
    rd.add.at(x, ids, y)
    np.add.at(a, ids, b)
    assert_equal(x, a)
    (a, x), (b, y) = pair((30, 16)), pair((40, 16))
    x[ids[:40] % 30], a[ids[:40] % 30] = y, b
    assert_equal(x, a)
    ids = np.where(rng.random(4400) < 0.5, 7, rng.integers(0, 300, 4400))
    for dtype, name in [("f4", "add"), ("i4", "maximum"), ("u8", "add"), ("i2", "minimum")]:
        (a, x), (b, y) = pair(300, dtype), pair(ids.shape, dtype)
        getattr(rd, name).at(x, ids, y)
        getattr(np, name).at(a, ids, b)
        assert_equal(x, a)
    for dtype, name in [("f4", "add"), ("f8", "multiply"), ("f4", "minimum")]:
        (a, x), b = pair(300, dtype), np.full(ids.shape, -1, dtype)
        a[:], x[:] = 3, 3
        getattr(rd, name).at(x, ids, b, ordered=False)
        getattr(np, name).at(a, ids, b)
        assert_equal(x, a)


def segments():
    short, long = np.array([0, *rng.geometric(0.3, 40), 260]), np.array([70, 0, 300, 45])
    for lengths, width, dtype in [
        (short, 1, "f4"),
        (long, 3, "f8"),
        (short, 4, "f4"),
        (short, 24, "f4"),
    ]:
        (a, x), groups = pair((lengths.sum(), width), dtype), rd.Segments.from_lengths(lengths)
        sums = [
            segment_oracle.sum_in_documented_order(rows)
            for rows in segment_oracle.groups(a, lengths)
        ]
        assert_equal(rd.segment_reduce(x, groups, "sum"), sums)

    (a, x), ids = pair((short.sum(), 8)), rng.permutation(np.repeat(np.arange(len(short)), short))
    groups, indices = rd.Segments.from_ids(ids), rng.integers(0, len(a), len(a))
    on_host = rd.Segments.from_ids(rd.asarray(ids, device="cpu"))
    for call, tolerance in [
        (lambda v, s: rd.segment_reduce(v, s, "mean", indices=indices, empty=0), 0),
        (lambda v, s: rd.segment_reduce_vjp(v, s, "max", empty=0)[1](v[: len(s)]), 0),
        (lambda v, s: rd.segment_reduce(v.astype("i4"), s, "sum"), 0),
        (lambda v, s: rd.segment_broadcast(v[: len(s), 0], s), 0),
        (rd.segment_cumsum, 0),
        (rd.segment_softmax, 1e-5),
    ]:
        expected = call(x.to_device("cpu"), on_host)
        np.testing.assert_allclose(call(x, groups), expected, tolerance, 1e-30)
    lengths = np.array([3, 5001, *[200] * 6])
    (a, x), groups = pair(lengths.sum()), rd.Segments.from_lengths(lengths)
    for call in (
        lambda v: rd.segment_cumsum(v, groups, reverse=True),
        lambda v: rd.segment_reduce(v, groups, "max"),
        lambda v: rd.segment_reduce(v, groups, "sum", weights=rd.ones_like(v)),
    ):
        assert_equal(call(x), call(x.to_device("cpu")).numpy())
    lists = rd.Ragged(x, groups)[:, :300]
    for call in (
        lambda r: r[:, ::-2],
        lambda r: r[-1 - r.local_index()],
        lambda r: r[:, :9].combinations(2)[1],
    ):
        assert_equal(call(lists).values, call(lists.to_device("cpu")).values.numpy())
    lengths = np.where(np.arange(4200) % 1000, np.arange(4200) % 3, 70_000)
    assert_equal(rd.Segments.from_lengths(lengths).offsets[1:], np.cumsum(lengths))


def sorts():
    for shape, dtype in [((70, 40), "i2"), ((1, 2400), "f8"), ((2, 4400), "f4")]:
        a, x = pair(shape, dtype)
        assert_equal(x.argsort(), a.argsort(stable=True))
        assert_equal(rd.sort(x), np.sort(a))
    lengths = np.array([5, 0, 256, 300, 40, 2304])
    for dtype in ("i2", "f8"):
        a, x = pair(lengths.sum(), dtype)
        r, lists = (
            rd.Ragged(x, rd.Segments.from_lengths(lengths)),
            segment_oracle.groups(a, lengths),
        )
        assert_equal(
            r.argsort().values, np.concatenate([own.argsort(stable=True) for own in lists])
        )
        assert_equal(r.sort().values, np.concatenate([np.sort(own) for own in lists]))
    # The radix sort scans its counts only from 17 tiles on.
    a, x = pair(147_500, "u1")
    assert_equal(rd.sort(x), np.sort(a))
    # The high bytes of these keys put all but a few in order.
    a = rng.integers(0, 2**63, 4400)
    a[:9] = a[9] ^ np.arange(9)
    x = rd.array(a)
    assert_equal(x.argsort(), a.argsort(stable=True))
    assert_equal(rd.searchsorted(rd.sort(x), x[:1100]), np.searchsorted(np.sort(a), a[:1100]))


def axes():
    (a, x), (b, y) = pair((70, 40), "i2"), pair((9, 70), "i2")
    for axis in (None, 0, 1):
        assert_equal(x.sum(axis), a.sum(axis))
    assert_equal(x.astype("f4").argmax(1), a.argmax(1))
    for axis in (0, 1):
        assert_equal(x.cumsum(axis), a.cumsum(axis))
    assert_equal(rd.ones(4200, "f4").cumsum(), np.arange(1, 4201, dtype="f4"))
    assert_equal(rd.tile(x.ravel(), 3).argmin(), a.argmin())
    assert_equal(rd.isin(x[0], y), np.isin(a[0], b))
    assert_equal(y.astype("f8") @ x, b.astype("f8") @ a)
    # cuBLAS cannot take reversed rows, so this product uses raddle's kernel on every device.
    assert_equal(y.astype("f8")[::-1] @ x, b.astype("f8")[::-1] @ a)
    assert_equal(y.astype("f8") @ x[:, 0], b.astype("f8") @ a[:, 0])
    np.testing.assert_allclose(rd.exp(x.astype("f4") / 2**12), np.exp(a / 2**12), 1e-6)


def neighbors():
    def check(points, r, k, queries=None, **options):
        x, asked = neighbor_oracle.place(points, None), neighbor_oracle.place(queries, None)
        has_cell, expected = (
            "cell" in options,
            neighbor_oracle.radius(points, r, queries, **options),
        )
        found = rd.neighbors.radius(x, r, queries=asked, return_shifts=has_cell, **options)
        lists = [part.tolist() for part in (found if has_cell else [found])]
        assert lists == list(expected[: len(lists)])
        if k:
            found = rd.neighbors.knn(x, k, queries=asked)
            assert found.tolist() == neighbor_oracle.knn(points, k, queries)

    def cloud(count, dimensions, dtype="f4"):
        return neighbor_oracle.grid_points(rng, count, dimensions, 2, dtype)

    check(cloud(270, 3), 0.75, 3)
    check([cloud(260, 4, "f8"), cloud(5, 4, "f8")], 1, 33, [cloud(30, 4), cloud(9, 4)])
    check(cloud(140, 2), 0.5, 130)
    for most in (None, 12):
        check(cloud(40, 2), 1.5, 0, cell=np.array([[1, 0], [0.5, 2]]), max_neighbors=most)
    # These few queries get several work-items each, and their lists are too long for shared memory.
    check(cloud(2400, 9), 9, 20, cloud(2, 9))


def samples():
    def check(call, x, lengths):
        lists = rd.Ragged(x, rd.Segments.from_lengths(lengths))
        assert call(lists).tolist() == call(lists.to_device("cpu")).tolist()

    check(lambda lists: rd.neighbors.sample(lists, 40, seed=1), rd.arange(300), [9, 41, 0, 250])
    for shape, dtype in [((8500, 3), "f4"), ((1400, 4), "f8")]:
        points = rd.asarray(rng.random(shape, dtype))
        check(lambda lists: rd.neighbors.farthest_points(lists, 4), points, [300, shape[0] - 300])


if __name__ == "__main__":
    checks = elementwise, transposes, masks, gathers, scatters, segments, sorts, axes, neighbors
    for check in (*checks, samples):
        check()
    print(json.dumps(_built_kernels()))
