"""A gather makes the host wait only if one of its indices can be bad."""

import numpy as np
import pytest
import raddle as rd
from cuda_standin import Counts
from support.processes import succeeds

SIZE = 3000


def waits(counts):
    return counts.waits + counts.downloads


@pytest.fixture
def x(standin, rng):
    return rd.asarray(rng.standard_normal(SIZE, "f4"), device="cuda:0")


@pytest.fixture
def shuffled(standin, rng):
    return rd.Segments.from_ids(rd.asarray(rng.integers(0, 300, SIZE), device="cuda:0"))


def test_large_gathers_are_one_launch(standin_process):
    script = """
        from cuda_standin import Counts, counting
        x, indices = rd.empty(2**21, "f4"), rd.empty(2**21, "i8")
        checked = Counts(launches=1, memsets=1, downloads=1)
        budgets = {"clip": Counts(launches=1), "wrap": Counts(launches=1), "raise": checked}
        for mode, budget in budgets.items():
            rd.take(x, indices, mode=mode)
            with counting() as counts:
                rd.take(x, indices, mode=mode)
            assert counts == budget, (mode, counts)
    """
    succeeds(script, CUDA_STANDIN_SKIP_KERNELS=1, **standin_process)


def test_sorting_rows_by_group_is_one_launch(cost, x, shuffled):
    assert cost(lambda: rd.Ragged(x, shuffled)) == Counts(launches=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, groups: rd.segment_reduce(x, groups, "sum"),
        lambda x, groups: rd.segment_softmax(x, groups),
        lambda x, groups: rd.segment_cumsum(x, groups),
        lambda x, groups: rd.segment_broadcast(x[: len(groups)].view("u1")[::4], groups),
        lambda x, groups: rd.sort(x),
        lambda x, groups: rd.sort(x.view("c8")),
    ],
    ids=["reduce", "softmax", "cumsum", "broadcast", "sort", "complex sort"],
)
def test_raddles_own_indices_need_no_wait(cost, x, shuffled, call):
    assert waits(cost(lambda: call(x, shuffled))) == 0


def test_a_mask_waits_only_for_its_count(cost, x):
    rows = x.reshape(3, -1)
    mask = rows[0] > 0
    assert waits(cost(lambda: rows[:, mask])) == 1


@pytest.mark.parametrize("mode", ["clip", "wrap"])
def test_an_empty_axis_is_an_error_in_every_mode(device, mode):
    with pytest.raises(IndexError):
        rd.take(rd.empty(0, device=device), np.array([0]), mode=mode)


@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
def test_a_gather_of_elements_coalesces_its_indices_and_result(standin, dtype):
    size = 1 << 16
    x, indices = rd.zeros(size, dtype, device="cuda:0"), rd.arange(size, device="cuda:0")
    with standin.counting_sectors() as traffic:
        rd.take(x, indices, mode="clip")
    assert traffic.bytes <= 1.25 * (2 * x.nbytes + indices.nbytes)
