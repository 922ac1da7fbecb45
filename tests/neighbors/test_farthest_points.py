"""``neighbors.farthest_points`` against a plain loop."""

import numpy as np
import pytest
import raddle as rd
from raddle.neighbors import farthest_points
from support.neighbor_oracle import as_searched


def naive(points, count, start):
    least, chosen = np.full(len(points), np.inf, points.dtype), []
    for _ in range(min(count, len(points))):
        chosen.append(int(least.argmax()) if chosen else start)
        squares = sum((column - column[chosen[-1]]) ** 2 for column in points.T)
        least = np.minimum(least, squares)
        least[chosen[-1]] = -1
    return chosen


def check(clouds, counts, starts, device):
    lengths = [len(cloud) for cloud in clouds]
    points = rd.asarray(np.concatenate(clouds), device=device)
    found = farthest_points(
        rd.Ragged(points, rd.Segments.from_lengths(lengths)), counts, start=starts
    )
    assert (found.device, found.values.dtype) == (points.device, np.int64)
    clouds = np.split(as_searched(np.concatenate(clouds)), np.cumsum(lengths[:-1], dtype=int))
    cases = zip(clouds, counts, starts, np.cumsum([0, *lengths]), strict=False)
    assert found.tolist() == [[first + row for row in naive(*case)] for *case, first in cases]


KINDS = {
    "uniform": lambda rng, shape: rng.random(shape) - 0.5,
    "ties": lambda rng, shape: rng.integers(-3, 3, shape) * 0.1,
    "outliers": lambda rng, shape: rng.standard_cauchy(shape) ** 7 % 1e30,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dtype", "dimensions"), [("float32", 3), ("float64", 2), ("float32", 7)])
def test_batches_of_small_clouds(target, rng, kind, dtype, dimensions):
    lengths = [0, 1, 2, 31, 32, 33, 0, 257, 300]
    clouds = [KINDS[kind](rng, (n, dimensions)).astype(dtype) for n in lengths]
    starts = [int(rng.integers(max(n, 1))) for n in lengths]
    check(clouds, [3, 5, 0, 31, 40, 1, 0, 60, 300], starts, target)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("dtype", "dimensions"), [("float32", 3), ("float64", 5)])
def test_large_clouds_among_small_ones(target, rng, kind, dtype, dimensions):
    clouds = [KINDS[kind](rng, (n, dimensions)).astype(dtype) for n in (300, 9001, 0, 8200, 8300)]
    check(clouds, [9, 300, 4, 1, 20], [299, 9000, 0, 17, 0], target)


def test_the_largest_cloud_that_a_gpu_holds_in_registers(device, rng):
    check(
        [rng.integers(0, 9, (n, 3)).astype("float32") for n in (8192, 5)], [9, 9], [8191, 0], device
    )


def test_a_cloud_whose_steps_use_several_threads(rng):
    check([rng.random((70_000, 3), "float32")], [260], [5], "cpu")


def test_a_full_sample_of_a_lattice_is_a_permutation():
    lattice = np.indices((70, 70), "float32").reshape(2, -1).T
    check([lattice], [4900], [0], "cpu")


def test_data_as_users_hold_it(device, rng):
    points = rng.integers(-50, 50, (40, 3))
    expected = [naive(points.astype(float), 9, 4)]
    for dtype in ("int8", "int64", "float16", "float32"):
        columns = rd.asarray(points.T.astype(dtype, order="C"), device=device)
        assert farthest_points(columns.T, 9, start=4).tolist() == expected
    assert farthest_points(points.tolist(), np.uint64(9), start=np.int8(4)).tolist() == expected
    assert farthest_points(points.astype(">f4"), 10**30).tolist() == [naive(points * 1.0, 40, 0)]
    assert farthest_points(np.empty((0, 3)), 5).tolist() == [[]]


def test_bad_arguments(device):
    points = rd.Ragged(rd.zeros((5, 2), "float32", device=device), rd.Segments.from_lengths([3, 2]))
    with pytest.raises(ValueError, match="farthest_points: count is -2"):
        farthest_points(points, [1, -2])
    with pytest.raises(ValueError, match="one for each of 2 clouds"):
        farthest_points(points, [1, 2, 3])
    with pytest.raises(TypeError, match="count must hold integers"):
        farthest_points(points, 0.5)
    with pytest.raises(IndexError, match="start 2 is out of bounds for cloud 1, which has 2"):
        farthest_points(points, 1, start=2)
    with pytest.raises(IndexError, match="start -1 is out of bounds for cloud 0"):
        farthest_points(points, 1, start=-1)
    points.values[3, 1] = np.nan
    with pytest.raises(ValueError, match="row 3 of points"):
        farthest_points(points, 1)
