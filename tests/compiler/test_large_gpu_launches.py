"""A large launch on a GPU runs a specialized form of its kernel, with the same results."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal
from support.processes import TESTS, python

ROWS = 1100


def sparse_product(out, starts, stops, columns, values, x):
    row, total = rd.global_id(0), 0.0
    for k in range(starts[row], stops[row]):
        total += values[k] * x[columns[k]]
    out[row] = total


def position_of_greatest(out, starts, values):
    row, best, at = rd.global_id(0), -1.0, -1
    if row % 300 != 299:
        for k in range(starts[row], starts[row + 1]):
            if values[k] > best:
                best, at = values[k], k
    out[row] = at


def stencil(out, x):
    i, j = rd.global_id(0), rd.global_id(1)
    if i == 0 or j % 7 == 0:
        return
    total = x[i - 1, j - 2]
    if x[i, j] > 0.5:
        total += x[-i, j]
    else:
        total = -total
    out[i, j] += total


def coordinates(out):
    i, j, k = rd.global_id(0), rd.global_id(1), rd.global_id(2)
    out[i, j, k] = (i * 100 + rd.group_id(1) * 10 + rd.local_id(1)) * 100 + k


def gather(out, x, indices):
    i = rd.global_id(0)
    out[i] = x[indices[i]]


def sparse_matrix(lengths):
    rng, offsets = np.random.default_rng(0), np.cumulative_sum(lengths, include_initial=True)
    values, x = rng.random(offsets[-1], np.float32), rng.random(50, np.float32)
    return offsets, rng.integers(-50, 50, offsets[-1]), values, x


def run(function, device, out, *arguments):
    ours = [rd.array(x, device=device) for x in (out, *arguments)]
    rd.kernel(function).forall(out.shape)(*ours)
    return ours[0]


def assert_same_as_cpu(function, gpu, *arguments):
    assert_equal(run(function, gpu, *arguments), np.asarray(run(function, "cpu", *arguments)))


@pytest.mark.parametrize("mean", [1, 16])
@pytest.mark.parametrize("gap", [0, 1, -2], ids=["consecutive", "apart", "overlapping"])
def test_loops_over_ranges_keep_their_order(gpu, mean, gap):
    lengths = np.random.default_rng(1).poisson(mean, ROWS)
    lengths[[3, 40, 41, -1]] = 700, 0, 0, 9
    offsets, *rest = sparse_matrix(lengths)
    stops = np.minimum(offsets[1:] - gap * (np.arange(ROWS) % 50 == 0), offsets[-1])
    assert_same_as_cpu(sparse_product, gpu, np.zeros(ROWS, np.float32), offsets, stops, *rest)
    assert_same_as_cpu(position_of_greatest, gpu, np.zeros(ROWS, int), offsets, rest[1])


def test_a_loop_over_ranges_reports_a_work_items_first_bad_index(gpu):
    offsets, columns, *rest = sparse_matrix(np.full(ROWS, 16))
    columns[[16 * 60 + 3, 16 * 60 + 4]] = 77, 88
    with pytest.raises(IndexError, match="77"):
        run(sparse_product, gpu, np.zeros(ROWS, np.float32), offsets, offsets[1:], columns, *rest)


@pytest.mark.parametrize("shape", [(3, 5), (67, 41), (2, 1500), (1500, 2)])
def test_branches_and_returns(gpu, shape):
    x = np.random.default_rng(2).random(shape, np.float32)
    assert_same_as_cpu(stencil, gpu, np.ones_like(x), x)


def test_ids_in_three_dimensions(gpu):
    out = rd.zeros((14, 15, 11), int, device=gpu)
    rd.kernel(coordinates)[(7, 3, 11), (2, 5, 1)](out)
    i, j, k = np.indices(out.shape)
    assert_equal(out, (i * 100 + j // 5 * 10 + j % 5) * 100 + k)


@pytest.mark.parametrize(
    "bad", [np.int64(2**32 + 1), np.int64(-(2**32)), np.int32(-(2**31)), np.uint32(2**32 - 1)]
)
def test_a_bad_index_is_shown_whole(gpu, bad):
    indices = np.zeros(3000, bad.dtype)
    indices[300] = bad
    with pytest.raises(IndexError, match=str(bad)):
        run(gather, gpu, np.zeros(3000), np.ones(5), indices)


def test_views_that_run_backwards(gpu):
    x, indices = np.arange(9000, dtype=np.int16), np.arange(3000) % 7
    out = rd.zeros(6001, np.int16, device=gpu)[-2::-2]
    ours = rd.asarray(x, device=gpu)[8000::-3], rd.asarray(indices, device=gpu)
    rd.kernel(gather).forall(3000)(out, *ours)
    assert_equal(out, x[8000::-3][indices])


def test_an_axis_beyond_32_bits(gpu):
    x = rd.broadcast_to(rd.asarray([7.0], device=gpu), (2**33,))
    out = rd.zeros(3000, device=gpu)
    rd.kernel(gather).forall(3000)(out, x, rd.full(3000, 2**32 + 5, device=gpu))
    assert_equal(out, np.full(3000, 7.0))


def test_the_specialized_forms(gpu):
    """Runs the other tests again, with every launch counted as large."""
    chosen = f"{gpu} and not specialized_forms"
    arguments = "-m", "pytest", "-q", "-p", "no:benchmark", "-k", chosen, __file__
    finished = python(*arguments, RADDLE_SPECIALIZE_FROM=0, PYTHONPATH=TESTS)
    assert finished.returncode == 0, finished.stdout
