"""The CPU reorders, shares and skips work. The results and errors stay Python's."""

import math

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal


@pytest.fixture(params=[1, 8, 16])
def lanes(request):
    return request.param


def on_cpu(*arrays):
    return [rd.array(x, device="cpu") for x in arrays]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_compared_magnitude_agrees_with_hypot_at_the_boundary(dtype, rng):
    @rd.kernel
    def compare(out, x, y, r):
        i = rd.global_id(0)
        out[0, i] = math.hypot(x[i], y[i]) < r[i]
        out[1, i] = math.hypot(y[i], x[i]) >= r[i]

    info = np.finfo(dtype)
    special = [0, -0.0, 1, -1, np.inf, np.nan, info.max, info.tiny, 1e-25, 1e25]
    grid = np.reshape(np.meshgrid(special, special, special), (3, -1))
    x, y = (rng.normal(size=(2, 3000)) * 2.0 ** rng.integers(-60, 60, 3000)).astype(dtype)
    r = np.hypot(x, y) * (1 + rng.choice([0, 1, -1, 2, -2, 60, -60, 1e4, -1e4], 3000) * info.eps)
    x, y, r = on_cpu(*np.hstack([grid, [x, y, r]]).astype(dtype))
    out = rd.zeros((2, len(x)), "bool", device="cpu")
    compare.forall(len(x))(out, x, y, r)
    assert_equal(out, np.stack([rd.hypot(x, y) < r, rd.hypot(y, x) >= r]))


def test_vectors_convert_between_floats_and_int64(rng):
    def convert(whole, wide, narrow, n, x):
        i = rd.global_id(0)
        whole[i], wide[i], narrow[i] = np.int64(x[i]), n[i], n[i]

    # Sorting makes some batches small throughout, and others mixed.
    n = rng.integers(-(2**63), 2**63, 2000) >> np.sort(rng.integers(0, 64, 2000))
    n[-6:] = 2**31, -(2**31), 2**31 - 1, -(2**63), 2**63 - 1, 2**53 + 1
    x = n + 0.75
    x[:3] = np.nan, np.inf, -np.inf
    n, x, *results = on_cpu(n, x, *(np.zeros(2000, own) for own in ("i8", "f8", "f4")))
    rd.kernel(convert, lanes=8).forall(2000)(*results, n, x)
    for result, source in zip(results, (x, n, n), strict=True):
        assert_equal(result, np.asarray(source.astype(result.dtype)))


def test_rows_are_loaded_and_stored_in_any_layout(lanes, rng):
    def move(out, x, order):
        i = rd.global_id(0)
        if x[i, 1] > 0:
            j = order[i]
            out[j, 0], out[j, 1] = x[i, 0] - x[j, 2], x[i, 2] - x[j, 0]

    kernel, base = rd.kernel(move, lanes=lanes), rng.normal(size=(200, 5)).astype("f4")
    order = rng.permutation(100) - 50
    for x in [base[:100, :3].copy(), base[:100], base[::-2, 1:4]]:
        out, expected, is_moved = np.zeros((100, 2), "f4"), np.zeros((100, 2), "f4"), x[:, 1] > 0
        # An idle lane's index may be anything.
        kernel.forall(100)(out, x, *on_cpu(np.where(is_moved, order, 10**15)))
        expected[order[is_moved]] = (x[:, [0, 2]] - x[order][:, [2, 0]])[is_moved]
        assert out.tolist() == expected.tolist()
    with pytest.raises(IndexError, match="index -101 "):
        kernel.forall(100)(out, np.ones((100, 3), "f4"), *on_cpu(np.append(order[1:], -101)))
    with pytest.raises(IndexError, match="index 2 "):
        kernel.forall(100)(out, np.ones((100, 2), "f4"), *on_cpu(order))


def test_an_index_may_come_from_a_narrow_type():
    def pick(out, x, positions):
        out[rd.global_id(0)] = x[int(positions[rd.global_id(0)])]

    kernel, x, [out] = rd.kernel(pick, lanes=8), np.arange(50) * 3, on_cpu(np.zeros(100, int))
    for dtype, bad in [("float32", 2.0**32), ("int32", -(2**31))]:
        positions = (np.arange(100) - 50.25).astype(dtype)
        kernel.forall(100)(out, x, positions)
        assert_equal(out, x[positions.astype(int)])
        positions[70] = bad
        with pytest.raises(IndexError, match=f"index {int(bad)} "):
            kernel.forall(100)(out, x, positions)


def test_each_work_item_walks_its_own_range(lanes, rng):
    def add_up(out, starts, stops, x):
        i, total = rd.global_id(0), 0
        for k in range(starts[i], stops[i]):
            if x[k] == 0:
                break
            total += x[k] * x[k + 1] + k
        out[i] = total

    kernel, x = rd.kernel(add_up, lanes=lanes), rng.integers(0, 20, 300)
    starts = np.sort(rng.integers(-20, 300, 150))
    stops = np.minimum(starts + rng.integers(-3, 12, 150), 299)
    out, *inputs = on_cpu(np.zeros(150, int), starts, stops, x)
    kernel.forall(150)(out, *inputs)
    ranges = (np.arange(*bounds) for bounds in zip(starts, stops, strict=True))
    expected = [((x[k] * x[k + 1] + k) * np.cumprod(x[k] != 0)).sum() for k in ranges]
    assert out.tolist() == expected
    with pytest.raises(IndexError, match="index 200 "):
        kernel.forall(150)(out, *on_cpu(np.full(150, 190), 190 + np.arange(150) % 12, x[:200] + 1))


def test_a_load_is_repeated_after_a_write_that_may_reach_it():
    @rd.kernel
    def reread(out, x, stored, added):
        i = rd.global_id(0)
        out[i, 0] = x[i]
        stored[i] = 5
        before = x[i]
        rd.atomic.add(added, i, 2)
        out[i, 1], out[i, 2] = before, x[i]

    for pattern, expected in [((1, 2), [0, 0, 0]), ((0, 2), [0, 5, 5]), ((1, 0), [0, 0, 2])]:
        out, arrays = on_cpu(np.ones((40, 3), int), np.zeros((3, 40), int))
        reread.forall(40)(out, arrays[0], *(arrays[nth] for nth in pattern))
        assert out.tolist() == [expected] * 40


@pytest.mark.parametrize("shape", [((2, 3), (16, 8)), ((3, 2), (2, 16))])
def test_the_fastest_id_may_index_rows(shape):
    @rd.kernel
    def number(out):
        j, i = rd.global_id(0), rd.global_id(1)
        out[i, j] += (rd.group_id(0) * 100 + rd.local_id(1)) * 100 + rd.global_size(0)

    @rd.kernel
    def reverse(out):
        j, i, tile = rd.global_id(0), rd.global_id(1), rd.shared((16, 16), out.dtype)
        tile[rd.local_id(1), rd.local_id(0)] = out[i, j]
        rd.barrier()
        out[i, j] = tile[rd.local_size(1) - 1 - rd.local_id(1), rd.local_id(0)]

    groups, size = shape
    i, j = np.indices((groups[1] * size[1], groups[0] * size[0]))
    out = rd.zeros(i.shape, "int64", device="cpu")
    number[groups, size](out)
    reverse[groups, size](out)
    assert_equal(out, (j // size[0] * 100 + size[1] - 1 - i % size[1]) * 100 + j.shape[1])


def test_grid_stride_loops(rng):
    @rd.kernel
    def independent(out, counts, x, n):
        for i in range(rd.global_id(0), n, rd.global_size(0)):
            out[i] += x[i]
            counts[x[i] % 4] += 1

    @rd.kernel
    def dependent(x, size):
        for i in range(rd.global_id(0), len(x), rd.global_size(0)):
            x[i] += x[i - size] if i >= size else 0

    x = rng.integers(0, 100, 60_000)
    for groups, size, n in [(3, 7, 60_000), (40, 256, 59_999), (2, 64, 5), (1, 1, 0), (2, 2, -3)]:
        out, counts = on_cpu(np.ones_like(x), np.zeros(4, int))
        independent[groups, size](out, counts, x, n)
        assert_equal(out, 1 + x * (np.arange(len(x)) < n))
        assert_equal(counts, np.bincount(x[: max(n, 0)] % 4, minlength=4))
    with pytest.raises(IndexError, match="index 60000 "):
        independent[4, 32](out, counts, x, 60_001)
    # Each iteration reads what the work-item's previous iteration wrote.
    [sums] = on_cpu(x)
    dependent[5, 40](sums, 200)
    assert_equal(sums, x.reshape(-1, 200).cumsum(0).ravel())
    [sums] = on_cpu(x)
    independent[5, 40](sums[200:], counts, sums, len(x) - 200)
    assert_equal(sums, x.reshape(-1, 200).cumsum(0).ravel())


def test_prefetching_a_chain_of_loads_never_faults(rng):
    def degrees(out, queue, count, starts, edges):
        i = rd.global_id(0)
        if i < count:
            for other in edges[starts[queue[i]] : starts[queue[i] + 1]]:
                out[i] += other

    edges, queue = rng.integers(0, 9, 200_000), rng.integers(0, 50_000, 100)
    queue[60:] = 2**60
    [out] = on_cpu(np.zeros(100, int))
    rd.kernel(degrees, lanes=1).forall(100)(out, queue, 60, np.arange(0, 200_001, 4), edges)
    assert out.tolist() == [*edges.reshape(-1, 4).sum(1)[queue[:60]], *[0] * 40]


def test_a_load_that_leaves_its_loop_fails_only_where_the_loop_reaches_it(lanes):
    def repeat(out, x, order, counts):
        i, total = rd.global_id(0), 0
        row = order[i]
        for k in range(counts[i]):
            if k > 0:
                total += x[row, 0] * k + x[row, 1]
        out[i] = total

    kernel, x = rd.kernel(repeat, lanes=lanes), np.arange(20).reshape(10, 2)
    order, counts = np.arange(40) - 20, np.full(40, 3)
    is_valid = (order >= -10) & (order < 10)
    [out] = on_cpu(np.ones(40, int))
    kernel.forall(40)(out, x, order, np.where(is_valid, counts, 1))
    assert_equal(out, x[order % 10] @ [3, 2] * is_valid)
    with pytest.raises(IndexError, match="index 10 "):
        kernel.forall(40)(out, x, order, counts * (is_valid | (order == 10)))


def test_appending_to_a_shared_list(lanes, rng):
    def keep(pairs, end, x):
        i = rd.global_id(0)
        for k in range(x[i] % 3):
            slot = rd.atomic.add(end, 0, 2)
            if slot < 100_000:
                pairs[slot], pairs[slot + 1] = i, x[i] + k
        x[i] // (x[i] + 1)

    kernel, x = rd.kernel(keep, lanes=lanes), rng.integers(0, 1000, 30_000)
    expected = [[i, value + k] for i, value in enumerate(x.tolist()) for k in range(value % 3)]
    pairs, end = np.full(100_000, -1), np.zeros(1, "int32")
    kernel.forall(len(x))(pairs, end, x)
    assert sorted(pairs[: end[0]].reshape(-1, 2).tolist()) == expected
    assert (pairs[end[0] :] == -1).all()
    with pytest.raises(IndexError, match="index 10 "):
        kernel.forall(20)(pairs[:10], np.zeros(1, "int32"), x)
    # The entries from before an error remain.
    end[0] = 0
    with pytest.raises(ZeroDivisionError):
        kernel.forall(1)(pairs, end, np.array([-1]))
    assert [end[0], *pairs[:4]] == [4, 0, -1, 0, 0]


def test_a_counter_beside_a_total():
    @rd.kernel
    def append(queue, counts):
        counts[1] += 2
        queue[rd.atomic.add(counts, 0, 1)] = rd.global_id(0)

    queue, counts = np.zeros(50_005, int), np.array([5, 0])
    append.forall(50_000)(queue, counts)
    assert counts.tolist() == [50_005, 100_000]
    assert np.sort(queue[5:]).tolist() == list(range(50_000))


def test_a_work_item_reads_what_it_has_appended():
    @rd.kernel
    def append(queue, end, seen, view):
        queue[rd.atomic.add(end, 0, 1)] = 7
        seen[0] = view[0]

    queue, end, seen = np.zeros((3, 1), int)
    append.forall(1)(queue, end, seen, queue[:])
    assert seen[0] == 7
