"""`radius` and `knn` on points as users hold them, and on bad input."""

import numpy as np
import pytest
import raddle as rd
from raddle.neighbors import knn, radius
from support import neighbor_oracle as oracle
from support.neighbor_oracle import grid_points, place

SEARCHES = pytest.mark.parametrize("search", [radius, knn])


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2", rd.bfloat16, "f8"])
def test_other_dtypes(device, rng, dtype):
    points, queries = rng.integers(0, 250, (150, 2)), rng.integers(0, 250, (20, 2))
    x = place(points.astype(dtype), device)
    assert radius(x, 30).tolist() == oracle.radius(points, 30)[0]
    assert knn(x, 4).tolist() == oracle.knn(points, 4)
    halves = (queries + 0.5).astype("f4")
    assert knn(x, 4, queries=halves).tolist() == oracle.knn(points, 4, halves)


def test_float64_queries_are_not_rounded_to_float32(device):
    points = place(np.array([[0], [1]], "f4"), device)
    assert knn(points, 1, queries=np.array([[0.5 + 1e-12]])).tolist() == [[1]]


def test_other_layouts(device, rng):
    base = grid_points(rng, 120, 6, 2)
    for view in (
        lambda x: x[::-2, 1::2],
        lambda x: x.T[:, :40:9].T,
        lambda x: x[:3].T,
        lambda x: x[7:],
    ):
        x, points = view(place(base, device)), view(base)
        assert radius(x, 2.5).tolist() == oracle.radius(points, 2.5)[0]
        assert knn(x, 3, queries=x[::3]).tolist() == oracle.knn(points, 3, points[::3])
    repeated = rd.broadcast_to(place(base[0], device), (3, 6))
    assert knn(repeated, 1).tolist() == [[1], [0], [0]]


def test_other_containers_follow_the_device_of_the_points(device, rng):
    points, cell = grid_points(rng, 30, 2, 2), np.array([[3, 0], [1, 4]])
    expected = oracle.radius(points, 1, points, cell)[0]
    frozen = points.copy()
    frozen.flags.writeable = False
    for queries, lattice in [
        (points.tolist(), cell.tolist()),
        (points.astype(">f4"), cell.astype(">f8")),
        (frozen, np.asfortranarray(cell)),
        (np.asfortranarray(points), place(cell, device)),
    ]:
        found = radius(place(points, device), np.float32(1), queries=queries, cell=lattice)
        assert (found.tolist(), found.values.device) == (expected, device)
    assert knn(points.tolist(), np.int8(2)).tolist() == oracle.knn(points, 2)


@SEARCHES
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_coordinate_that_is_not_finite(device, rng, search, bad):
    good = grid_points(rng, 400, 3, 2)
    points = good.copy()
    points[[123, 350], [2, 0]] = bad
    for clouds in (points, [points[:100], points[100:]]):
        with pytest.raises(ValueError, match=r"(?s)(?=.*points)(?=.*\b123\b)"):
            search(place(clouds, device), 1)
    with pytest.raises(ValueError, match=r"(?s)(?=.*queries)(?=.*\b123\b)"):
        search(place(good, device), 1, queries=points)
    assert len(search(place(good, device), 1)) == 400


@pytest.mark.parametrize("r", [-1, -1e-9, np.nan])
def test_a_bad_radius(device, r):
    with pytest.raises(ValueError, match=r"(?i)-1|-0\.0|nan"):
        radius(rd.zeros((3, 2), device=device), r)


@pytest.mark.parametrize("r", [None, "1", [1], np.ones(1), 1j, np.complex64(1)])
def test_a_radius_that_is_not_one_real_number(r):
    with pytest.raises(TypeError, match="r must be one real number"):
        radius(np.zeros((3, 2)), r)


def test_a_negative_count(device):
    points = rd.zeros((3, 2), device=device)
    with pytest.raises(ValueError, match=r"\bk\b.*-2"):
        knn(points, -2)
    with pytest.raises(ValueError, match=r"max_neighbors.*-2"):
        radius(points, 1, max_neighbors=-2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell": [[1, 2], [2, 4]]}, "singular"),
        ({"cell": np.zeros((2, 2))}, "singular"),
        ({"cell": [[1, 0], [0, 0]], "periodic": [False, True]}, "singular"),
        ({"cell": [[1, 0], [0, np.nan]]}, "cell"),
        ({"cell": np.eye(3)}, "cell"),
        ({"cell": [np.eye(2)] * 3}, "cell"),
        ({"cell": np.eye(2), "periodic": [True] * 3}, "periodic"),
    ],
)
def test_a_bad_cell(device, options, message):
    with pytest.raises(ValueError, match=message):
        radius(rd.zeros((3, 2), device=device), 1, **options)


@SEARCHES
def test_shapes_that_do_not_match(device, search):
    points = np.zeros((4, 3), "f4")
    for shape in [(4,), (2, 2, 3)]:
        with pytest.raises(ValueError, match="points"):
            search(rd.zeros(shape, device=device), 1)
    with pytest.raises(ValueError, match="queries"):
        search(place(points, device), 1, queries=points[:, :2])
    with pytest.raises(ValueError, match="queries"):
        search(place([points] * 2, device), 1, queries=place([points] * 3, device))
    with pytest.raises(TypeError, match="complex64"):
        search(place(points.astype("c8"), device), 1)


@pytest.mark.sweep
def test_a_result_too_large_for_memory(device):
    points = rd.zeros((300_000, 1), "f4", device=device)
    with pytest.raises(MemoryError, match=r"\b(89,?999,?700,?000|about [89]\d{10}) pairs"):
        radius(points, 1)
    with pytest.raises(MemoryError, match=r"60,?000,?000,?000 pairs"):
        knn(points, 200_000)
    assert radius(points[:2], 1).tolist() == [[1], [0]]


def test_a_cell_with_too_many_images(device):
    with pytest.raises((MemoryError, ValueError), match=r"pairs|images"):
        radius(rd.zeros((2, 3), device=device), 1e6, cell=np.eye(3))


@pytest.mark.parametrize("scale", [2.0**-100, 2.0**100])
def test_float32_at_scales_whose_squares_it_cannot_hold(device, rng, scale):
    points = grid_points(rng, 100, 3, 2)
    x = place(points * np.float32(scale), device)
    assert radius(x, 1.5 * scale).tolist() == oracle.radius(points, 1.5)[0]
    assert knn(x, 5).tolist() == oracle.knn(points, 5)
    chosen = rd.neighbors.farthest_points(place(points, device), 9)
    assert rd.neighbors.farthest_points(x, 9).tolist() == chosen.tolist()


def test_a_float32_point_millions_of_cells_outside(device, rng):
    points, cell = grid_points(rng, 60, 2, 2), 4 * np.eye(2)
    points[7, 0] = 2**24
    found = radius(place(points, device), 1, cell=cell, return_shifts=True)
    assert tuple(x.tolist() for x in found) == oracle.radius(points, 1, cell=cell)
