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
