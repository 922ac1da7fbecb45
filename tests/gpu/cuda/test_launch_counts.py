"""How many launches and waits common calls cost on CUDA, as counted by the stand-in."""

import numpy as np
import pytest
import raddle as rd
from cuda_standin import Counts

SIZE = 5000


@pytest.fixture
def x(standin):
    return rd.asarray(np.arange(SIZE, dtype="f4"), device="cuda:0")


def test_arithmetic_is_one_launch_and_never_waits(cost, x):
    assert cost(lambda: x + x) == Counts(launches=1)
    assert cost(lambda: x * 2) == Counts(launches=1)


def test_a_view_costs_nothing(cost, x):
    assert cost(lambda: x.reshape(50, -1).T[::2]) == Counts()


def test_reading_an_array_is_one_download(cost, x):
    counts = cost(x.tolist)
    assert (counts.launches, counts.downloads, counts.context_waits) == (0, 1, 0)


def test_a_sum_never_waits(cost, x):
    counts = cost(x.sum)
    assert 1 <= counts.launches <= 2
    assert counts.waits + counts.downloads == 0


def test_a_gather_waits_only_to_learn_whether_an_index_was_bad(cost, x):
    indices = rd.arange(0, SIZE, 3, device="cuda:0")
    counts = cost(lambda: x[indices])
    assert counts.launches == 1
    assert counts.waits + counts.downloads <= 1


def test_a_neighbour_search_waits_three_times(cost, x):
    """It checks the coordinates, plans the cloud's segment, and reads the number of pairs."""
    points = rd.sin(x).reshape(-1, 2)
    for search in (lambda: rd.neighbors.radius(points, 0.01), lambda: rd.neighbors.knn(points, 5)):
        counts = cost(search)
        assert counts.launches <= 32
        assert counts.waits + counts.downloads <= 3


def test_a_kernels_table_is_uploaded_only_after_it_has_changed(cost, x):
    table = np.arange(4, dtype="f4")

    @rd.kernel(boundscheck=False)
    def look_up(out):
        out[rd.global_id(0)] = table[rd.global_id(0) % 4]

    def change_and_launch():
        table[0] += 1
        look_up.forall(SIZE)(x)

    assert cost(lambda: look_up.forall(SIZE)(x)) == Counts(launches=1)
    assert cost(change_and_launch).uploads == 1
