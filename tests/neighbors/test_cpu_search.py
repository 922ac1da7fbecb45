"""The CPU's searches on clouds that are large enough for its trees, guesses and filters."""

import itertools

import numpy as np
import pytest
import raddle as rd
from raddle.neighbors import knn, radius
from support.neighbor_oracle import as_searched


def squared_distances(points, queries, offset=None):
    """Follows the documented order of operations, so that it rounds as raddle does."""
    total = np.zeros((len(queries), len(points)), points.dtype)
    with np.errstate(over="ignore"):
        for axis in range(points.shape[1]):
            step = points[:, axis] - queries[:, axis, None]
            total += (step if offset is None else step + offset[axis]) ** 2
    return total


def make_cloud(rng, kind, count, dimensions, dtype):
    points = rng.normal(size=(count, dimensions))
    if kind == "clusters":
        cluster = rng.integers(0, 7, count)
        points = 100 * points[cluster] + points * 10.0 ** -cluster[:, None]
    elif kind == "duplicates":
        points[::2] = points[rng.integers(0, 3, len(points[::2]))] / 8
    elif kind == "outliers":
        points[::20] *= 10 ** rng.uniform(0, 36, (len(points[::20]), 1))
    elif kind == "lattice":
        points = np.rint(2 * points) / 10
    elif kind == "tiny":
        points *= 1e-21
    return points.astype(dtype)


@pytest.mark.parametrize("dimensions", [1, 3, 7, 24])
@pytest.mark.parametrize("kind", ["clusters", "duplicates", "outliers", "lattice", "tiny"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_uneven_clouds(rng, dtype, kind, dimensions):
    points = make_cloud(rng, kind, 3000, dimensions, dtype)
    checked = rng.choice(len(points), 150, replace=False)
    squares = squared_distances(as_searched(points), as_searched(points)[checked])
    ranked = np.argsort(squares, kind="stable")
    r = np.sqrt(np.quantile(squares, 0.02, method="lower")).clip(1e-30 if kind == "tiny" else 2e-11)
    cloud = rd.asarray(points, device="cpu")
    for queries in [None, points[checked]]:
        chosen = checked if queries is None else slice(None)
        others = [
            rows if queries is not None else rows[rows != own]
            for own, rows in zip(checked, ranked, strict=True)
        ]
        near = [rows[row[rows] < r * r] for rows, row in zip(others, squares, strict=True)]
        for k in [1, 12, 150]:
            found = knn(cloud, k, queries=queries)[chosen]
            assert found.tolist() == [rows[:k].tolist() for rows in others]
        for most in [None, 5]:
            found = radius(cloud, r, queries=queries, max_neighbors=most)[chosen]
            assert found.tolist() == [sorted(rows[:most].tolist()) for rows in near]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("most", [None, 7])
@pytest.mark.parametrize("cells_out", [1, 2500, 3000])
def test_a_crystal_whose_distances_round_to_either_side_of_the_radius(rng, dtype, most, cells_out):
    basis = np.array([[0, 1, 1], [1, 0, 1], [1, 1, 0]]) * 2.025
    sites = np.array(list(itertools.product(range(6), repeat=3)))
    homes = rng.integers(-cells_out, cells_out + 1, sites.shape)
    points, cell = ((sites + 6 * homes) @ basis).astype(dtype), (6 * basis).astype(dtype)
    steps = np.array(list(itertools.product(range(-1, 2), repeat=3)))
    owners, r = np.arange(len(points)).repeat(len(steps)), np.dtype(dtype).type(4.05)

    cloud = rd.asarray(points, device="cpu")
    rows, found = radius(cloud, r, cell=cell, max_neighbors=most, return_shifts=True)
    points = as_searched(points, r, in_cell=True)
    dtype, r = points.dtype, points.dtype.type(r)
    for own, point in enumerate(points):
        shifts = (homes[own] - homes[:, None] + steps).reshape(-1, 3)
        offsets = sum(shifts[:, [axis]].astype(dtype) * cell[axis] for axis in range(3))
        squares = squared_distances(points[owners], point[None], offsets.T)[0]
        near = np.flatnonzero((squares < r * r) & (squares > 0))
        near = np.sort(near[np.argsort(squares[near], kind="stable")[:most]])
        assert rows[own].tolist() == owners[near].tolist()
        assert found[own].tolist() == shifts[near].tolist()


@pytest.mark.parametrize("kind", ["clusters", "duplicates", "outliers"])
@pytest.mark.parametrize("threads", [1, 5])
def test_a_tree_that_several_threads_build(rng, kind, threads):
    points = make_cloud(rng, kind, 50_000, 3, "f8")
    before = rd.get_num_threads()
    rd.set_num_threads(threads)
    try:
        found = knn(rd.asarray(points, device="cpu"), 4)
    finally:
        rd.set_num_threads(before)
    for own in rng.integers(0, len(points), 20):
        rows = np.argsort(squared_distances(points, points[[own]])[0], kind="stable")
        assert found[own].tolist() == rows[rows != own][:4].tolist()


def test_a_result_too_large_to_count_gives_an_estimate(rng):
    count, r = 1_000_000, 0.5
    with pytest.raises(MemoryError, match=r"about \d+ pairs") as raised:
        radius(rd.asarray(rng.random((count, 3)), device="cpu"), r)
    # This is the chance that two points of a unit cube are within r.
    share = 4 / 3 * np.pi * r**3 - 3 / 2 * np.pi * r**4 + 8 / 5 * r**5 - r**6 / 6
    estimate = int(str(raised.value).split("about ")[1].split()[0])
    assert estimate == pytest.approx(share * count**2, rel=0.25)


def test_a_radius_of_many_cells_is_refused_before_its_images_are_listed(rng):
    with pytest.raises(MemoryError, match=r"about 1047\d{10} pairs"):
        radius(rd.asarray(rng.random((50_000, 3)), device="cpu"), 10, cell=np.eye(3))


@pytest.mark.parametrize("periodic", [True, (True, False, True)])
@pytest.mark.parametrize("count", [1, 3, 200])
def test_max_neighbors_makes_an_infinite_radius_cheap(rng, periodic, count):
    cell = np.array([[1, 0, 0], [0.5, 1, 0], [-0.25, 0.5, 2]])
    cloud = rd.asarray(rng.normal(size=(count, 3)), device="cpu")
    options = {"cell": cell, "periodic": periodic, "max_neighbors": 9, "return_shifts": True}
    rows, shifts = radius(cloud, np.inf, **options)
    all_rows, all_shifts = radius(cloud, 4.5, **options | {"max_neighbors": None})
    for own, point in enumerate(cloud.numpy()):
        near, moves = all_rows[own].numpy(), all_shifts[own].numpy()
        squares = (((cloud.numpy()[near] - point) + moves @ cell) ** 2).sum(1)
        kept = np.sort(np.argsort(squares, kind="stable")[:9])
        assert rows[own].tolist() == near[kept].tolist()
        assert shifts[own].tolist() == moves[kept].tolist()
