"""`radius` and `knn` against brute force, on every device."""

import itertools

import numpy as np
import pytest
import raddle as rd
from support import neighbor_oracle as oracle
from support.neighbor_oracle import grid_points, place
from support.oracle import assert_equal


def check_radius(device, points, r, queries=None, **options):
    """Returns the number of pairs."""
    rows, shifts = oracle.radius(points, r, queries, **options)
    has_cell = "cell" in options
    found = rd.neighbors.radius(
        place(points, device), r, queries=place(queries, device), return_shifts=has_cell, **options
    )
    if has_cell:
        found, found_shifts = found
        assert found_shifts.tolist() == shifts
    assert (found.values.device, found.values.dtype) == (device, np.int64)
    assert found.tolist() == rows
    return sum(map(len, rows))


def check_knn(device, points, k, queries=None):
    found = rd.neighbors.knn(place(points, device), k, queries=place(queries, device))
    assert (found.values.device, found.values.dtype) == (device, np.int64)
    assert found.tolist() == oracle.knn(points, k, queries)


def batch(rng, lengths, dimensions=3, side=2):
    return [grid_points(rng, length, dimensions, side) for length in lengths]


def lattice(side, dimensions):
    return np.array(list(itertools.product(range(side), repeat=dimensions)), "f4")


def random_cell(rng, dimensions, side):
    """Returns a skewed cell of either handedness, whose entries are multiples of 1/4."""
    while True:
        cell = grid_points(rng, dimensions, dimensions, side, "f8")
        if np.linalg.svd(cell, compute_uv=False)[-1] > side / 3:
            return cell


@pytest.mark.parametrize(
    ("dimensions", "side", "r"), [(1, 60, 2), (2, 6, 1.25), (3, 3, 1.5), (4, 2, 1.5), (9, 1, 2)]
)
def test_one_cloud(target, rng, dimensions, side, r):
    points, queries = batch(rng, [700, 90], dimensions, side)
    for asked in (None, 1.5 * queries):
        assert check_radius(target, points, r, asked) > 0
        check_knn(target, points, 7, asked)


@pytest.mark.parametrize("count", [0, 1, 2, 3, 16, 17, 33, 256, 257, 513])
def test_small_clouds(device, rng, count):
    points, queries = batch(rng, [count, 5])
    for asked in (None, queries, queries[:0]):
        check_radius(device, points, 1, asked)
        check_knn(device, points, 3, asked)


@pytest.mark.parametrize("k", [0, 1, 2, 31, 32, 33, 150, 299, 300, 2**40])
def test_any_k(device, rng, k):
    points, queries = batch(rng, [300, 20])
    check_knn(device, points, k)
    check_knn(device, points, k, queries)


@pytest.mark.parametrize(
    "lengths",
    [[0, 0], [5, 0, 1, 40, 0, 2], [3, 600, 0, 1, 290, 7], [*[2, 0, 5] * 100, 300]],
    ids=["empty", "short", "skewed", "many"],
)
def test_a_batch_is_searched_cloud_by_cloud(device, rng, lengths):
    clouds = batch(rng, lengths)
    for asked in (None, batch(rng, np.roll(lengths, 1) // 2 + 1), batch(rng, lengths[::-1])):
        check_radius(device, clouds, 1.25, asked)
        check_knn(device, clouds, 6, asked)


@pytest.mark.parametrize(("r", "most"), [(0, 0), (1, 0), (1.25, 4), (2, 8), (5, 68), (np.inf, 399)])
def test_a_point_at_exactly_the_radius_is_left_out(target, rng, r, most):
    points = rng.permutation(lattice(20, 2))
    check_radius(target, points, r)
    assert max(map(len, rd.neighbors.radius(place(points, target), r).tolist())) == most


def test_tied_distances_go_to_the_lowest_rows(target, rng):
    points = rng.permutation(lattice(8, 3))
    for k in (1, 4, 10):
        check_knn(target, points, k)
        check_knn(target, points, k, points[:50] + np.float32(0.5))
        check_radius(target, points, 2, max_neighbors=k)


def test_duplicates_are_neighbours_of_each_other(device, rng):
    same = np.full((400, 3), 1.5, "f4")
    mixed = rng.permutation(np.concatenate([same, -same[:100], grid_points(rng, 100, 3, 2)]))
    for points in (same, mixed):
        assert check_radius(device, points, 0.25) >= 400 * 399
        check_radius(device, points, 0.25, max_neighbors=5)
        check_knn(device, points, 5)
        check_knn(device, points, 5, points[:9] + 1)


@pytest.mark.sweep
def test_many_duplicates_take_no_quadratic_time(device):
    points = rd.ones((100_000, 3), "f4", device=device)
    for found in (rd.neighbors.knn(points, 2), rd.neighbors.radius(points, 1, max_neighbors=2)):
        assert_equal(found.values, [1, 2, 0, 2, *[0, 1] * 99_998])


@pytest.mark.parametrize(("dtype", "far"), [("f4", 2.0**20), ("f8", 2.0**48)])
def test_clusters_far_from_each_other(device, rng, dtype, far):
    centres = np.array([[0, 0, 0], [far, 0, 0], [0, -far, far], [far, 0, 3]], dtype)
    points = grid_points(rng, 800, 3, 1, dtype) + rng.choice(centres, 800)
    assert check_radius(device, points, 0.75) > 0
    check_knn(device, points, 9)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_outliers_whose_distances_overflow(device, rng, dtype):
    points = grid_points(rng, 500, 3, 2, dtype)
    points[[7, 300]] = np.finfo(dtype).max * np.array([[1, 0, -1], [-1, 1, 1]])
    check_radius(device, points, 1)
    found, expected = rd.neighbors.knn(place(points, device), 4).tolist(), oracle.knn(points, 4)
    assert found[8:300] == expected[8:300]
    assert len(set(found[7]) - {7}) == 4


@pytest.mark.parametrize("most", [0, 1, 6, 40, 2**40])
def test_max_neighbors_keeps_the_nearest(device, rng, most):
    clouds = batch(rng, [300, 0, 12])
    check_radius(device, clouds, 1.5, max_neighbors=most)
    check_radius(device, clouds, 1.5, batch(rng, [20, 3, 9]), max_neighbors=most)
    cell = random_cell(rng, 3, 2)
    check_radius(device, clouds[2], 2.5, cell=cell, max_neighbors=most)


@pytest.mark.parametrize("dimensions", [17, 64, 131])
def test_wide_points(target, rng, dimensions):
    # The offset makes |p|² + |q|² - 2 p·q lose every digit of a distance.
    points, queries = (cloud + 4096 for cloud in batch(rng, [330, 11], dimensions, 1))
    points[100:110] = points[5]
    r = round(4 * (0.75 * dimensions) ** 0.5) / 4
    for asked in (None, queries):
        assert check_radius(target, points, r, asked) > 0
        check_radius(target, points, r, asked, max_neighbors=4)
        check_knn(target, points, 12, asked)
    check_knn(target, [points[:3], points[3:]], 5, [queries[:4], queries[4:]])


def test_a_few_queries_with_long_lists(device, rng):
    for dimensions, r in [(2, 3), (20, 7)]:
        points, queries = batch(rng, [9000, 3], dimensions)
        assert check_radius(device, points, r, queries) > 3 * 2400
        check_knn(device, points, 2500, queries)


@pytest.mark.parametrize("seed", range(12))
def test_skewed_cells_and_points_outside_them(device, seed):
    rng, dimensions = np.random.default_rng(seed), [3, 2, 3, 1, 3, 4][seed % 6]
    cell, periodic = random_cell(rng, dimensions, 3), rng.random(dimensions) < 0.7
    points, queries = batch(rng, [40, 15], dimensions)
    for cloud in (points, queries):
        cloud += (rng.integers(-50, 50, cloud.shape) * periodic) @ cell
    for asked in (None, queries):
        assert check_radius(device, points, 1.75, asked, cell=cell, periodic=periodic.tolist()) > 0


def test_many_points_in_a_cell(target, rng):
    cell = np.array([[8, 0, 0], [2.5, 7, 0], [-1, 3, 9]])
    assert check_radius(target, grid_points(rng, 400, 3, 6), 1.75, cell=cell) > 0


@pytest.mark.parametrize("periodic", [True, False, (True, False, True), (False, True, False)])
def test_a_cell_smaller_than_the_radius(device, rng, periodic):
    cell = np.array([[0.5, 0, 0], [0.25, 0.75, 0], [0, -0.25, 1]])
    for count in (1, 6):
        check_radius(device, grid_points(rng, count, 3, 1), 2.5, cell=cell, periodic=periodic)


@pytest.mark.parametrize(("r", "each"), [(1, 0), (1.25, 6), (2, 26), (3, 92)])
def test_a_periodic_lattice_whose_distances_tie_with_the_radius(device, r, each):
    for cell in (3 * np.eye(3), np.array([[3.0, 0, 0], [1, 3, 0], [2, -1, 3]])):
        assert check_radius(device, lattice(3, 3), r, cell=cell) == 27 * each


def test_a_cell_for_each_cloud(device, rng):
    clouds, queries = batch(rng, [20, 0, 1, 70, 5]), batch(rng, [4, 2, 3, 0, 6])
    cells = np.stack([random_cell(rng, 3, side) for side in (3, 2, 1, 6, 2)])
    for cell, asked in itertools.product([cells, cells[0]], [None, queries]):
        assert check_radius(device, clouds, 1.5, asked, cell=cell) > 0


def searches(points, queries, cell):
    """Returns the arrays of several searches of one cloud."""
    results = [
        rd.neighbors.radius(points, 0.3),
        rd.neighbors.radius(points, 0.3, queries=queries, max_neighbors=5),
        *rd.neighbors.radius(points, 0.2, cell=cell, return_shifts=True),
        *rd.neighbors.radius(points, 0.2, cell=cell, return_shifts=True, max_neighbors=3),
        rd.neighbors.knn(points, 10),
        rd.neighbors.knn(points, 10, queries=queries),
    ]
    return [array for found in results for array in (found.segments.offsets, found.values)]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_rounding_is_the_same_on_every_device_and_thread_count(target, rng, dtype):
    # Tenths are not exact in binary, so the last bit of a distance decides each near tie.
    points, queries = ((rng.integers(-12, 13, (n, 3)) * 0.1).astype(dtype) for n in (6000, 500))
    cell = np.array([[2.1, 0, 0], [0.3, 1.9, 0], [-0.2, 0.7, 2.3]])
    rd.set_num_threads(1)
    expected = searches(place(points, "cpu"), place(queries, "cpu"), cell)
    for threads in (3, 16) if target == "cpu" else (1,):
        rd.set_num_threads(threads)
        found = searches(place(points, target), place(queries, target), cell)
        for ours, theirs in zip(found, expected, strict=True):
            assert_equal(ours, theirs.numpy())


@pytest.mark.parametrize("dimensions", [5, 12, 40])
def test_wider_points_round_alike_on_every_device(target, rng, dimensions):
    points = (rng.integers(0, 4, (600, dimensions)) * 0.1).astype("f4")
    r = 0.1 * (2 * dimensions) ** 0.5
    for search in (lambda x: rd.neighbors.knn(x, 20), lambda x: rd.neighbors.radius(x, r)):
        assert search(place(points, target)).tolist() == search(place(points, "cpu")).tolist()


def test_rounding_decides_only_near_the_radius(device, rng):
    points, cell = rng.normal(size=(200, 3)).astype("f4"), rng.normal(size=(3, 3)) + 4 * np.eye(3)
    found = rd.neighbors.radius(place(points, device), 1.1, cell=cell).tolist()
    inner, outer = (oracle.radius(points, r, cell=cell)[0] for r in (1.0999, 1.1001))
    assert all(set(a) <= set(b) <= set(c) for a, b, c in zip(inner, found, outer, strict=True))


@pytest.mark.parametrize(
    "k", [12, *(pytest.param(k, marks=pytest.mark.sweep) for k in (8, 32, 33, 100))]
)
def test_a_large_cloud(device, rng, k):
    """This many queries get a GPU's specialized kernels. Brute force checks a sample of them."""
    points, sample = grid_points(rng, 20_000, 3, 4), slice(None, None, 401)
    x = place(points, device)
    assert rd.neighbors.knn(x, k, queries=x)[sample].tolist() == oracle.knn(
        points, k, points[sample]
    )
    r = 0.5 if k < 20 else 1
    expected, _ = oracle.radius(points, r, points[sample], max_neighbors=k)
    assert rd.neighbors.radius(x, r, queries=x, max_neighbors=k)[sample].tolist() == expected


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(40))
def test_random_searches(device, seed):
    rng = np.random.default_rng(seed)
    dimensions, clouds = rng.choice([1, 2, 3, 3, 4, 7, 20]), rng.integers(1, 5)
    points = batch(rng, (300 ** rng.random(clouds)).astype(int) - 1, dimensions)
    queries = batch(rng, rng.integers(0, 30, clouds), dimensions) if seed % 2 else None
    options = {"max_neighbors": int(rng.integers(20))} if seed % 3 == 0 else {}
    if dimensions <= 3 and seed % 5 < 3:
        options["cell"] = np.stack([random_cell(rng, dimensions, 3) for _ in points])
        options["periodic"] = (rng.random(dimensions) < 0.7).tolist()
    check_radius(device, points, rng.integers(1, 4 + dimensions) / 4, queries, **options)
    check_knn(device, points, int(rng.integers(1, 40)), queries)
