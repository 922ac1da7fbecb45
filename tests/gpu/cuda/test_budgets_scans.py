"""The launches, waits and memory traffic of scans, reductions and segments, on the stand-in."""

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal

DEVICE = "cuda:0"
SIZE = 2**21
# The least size at which kernels are specialized, for the tests that have to run them.
SPECIALIZED = 2**20


def lengths_of_mean(mean, rows):
    ends = np.cumsum(np.random.default_rng(0).geometric(1 / mean, 2 * rows // mean))
    return np.diff([0, *ends[ends < rows], rows])


def planned(lengths):
    return rd.Segments.from_lengths(rd.asarray(lengths, device=DEVICE))


@pytest.fixture
def skipped_cost(cost, monkeypatch):
    """Counts the launches and waits of a call that reads no result, and skips its kernels."""

    def count(call):
        # Evicting a block that an earlier test left in the cache would count as a wait.
        rd.empty_cache()
        rd.synchronize()
        with monkeypatch.context() as patch:
            patch.setenv("CUDA_STANDIN_SKIP_KERNELS", "1")
            counts = cost(call)
            rd.synchronize()
        return counts.launches_and_waits

    return count


@pytest.mark.parametrize(
    ("shape", "axis", "launches"),
    [((SIZE,), 0, 3), ((SIZE // 4, 4), 0, 3), ((4, SIZE // 4), 1, 3), ((2048, 1024), 0, 1)],
)
def test_a_cumulative_sum(skipped_cost, shape, axis, launches):
    x = rd.empty(shape, "f4", device=DEVICE)
    assert skipped_cost(lambda: x.cumsum(axis)) == (launches, 0)


def test_other_scans(skipped_cost):
    x, counts = rd.empty(SIZE, "f4", device=DEVICE), rd.empty(8 * SIZE, "i4", device=DEVICE)
    assert skipped_cost(x.cumprod) == (1, 0)
    assert skipped_cost(lambda: counts[:SIZE].cumsum()) == (2, 0)
    assert skipped_cost(lambda: counts.cumsum(dtype="i4")) == (2, 0)


@pytest.mark.parametrize("shape", [(SIZE,), (SIZE // 64, 64), (256 * SIZE,)], ids=str)
def test_reductions(skipped_cost, shape):
    x = rd.broadcast_to(rd.empty(1, "f4", device=DEVICE), shape)
    assert skipped_cost(lambda: x.sum(0)) == (2, 0)
    assert skipped_cost(lambda: x.argmax(0)) == (2, 0)


def test_an_elementwise_function(skipped_cost):
    x = rd.empty(SIZE, "f4", device=DEVICE)
    assert skipped_cost(lambda: x + x) == (1, 0)


def test_mask_select(cost):
    x, keep = rd.empty(SIZE, "f4", device=DEVICE), rd.zeros(SIZE, bool, device=DEVICE)
    keep[::4099] = True
    assert cost(lambda: x[keep]).launches_and_waits == (3, 1)


def test_segments_that_are_planned(skipped_cost):
    short, long = planned([1, 31] * (SIZE // 32)), planned([SIZE])
    x = rd.empty(SIZE, "f4", device=DEVICE)
    assert skipped_cost(lambda: rd.segment_reduce(x, short, "sum")) == (1, 0)
    assert skipped_cost(lambda: rd.segment_cumsum(x, short)) == (1, 0)
    assert skipped_cost(lambda: rd.segment_cumsum(x, long)) == (3, 0)


@pytest.mark.parametrize(
    ("count", "longest", "from_offsets", "from_lengths"),
    [(4096, 256, 1, 1), (2**15, 256, 1, 2), (1, SIZE, 2, 2), (2**15, 2**40, 2, 3)],
)
def test_planning_segments(cost, count, longest, from_offsets, from_lengths):
    lengths = rd.full(count, 64, device=DEVICE)
    lengths[-1] = longest
    offsets = rd.cumulative_sum(lengths, include_initial=True)
    assert cost(lambda: rd.Segments.from_offsets(offsets)).launches_and_waits == (from_offsets, 1)
    assert cost(lambda: rd.Segments.from_lengths(lengths)).launches_and_waits == (from_lengths, 1)


def along(name, shape, axis, passes=1):
    return lambda x: getattr(x, name)(axis), shape, passes, 0


def within(function, lengths, width, *arguments, passes=1):
    segments = planned(lengths)
    shape, offset_bytes = (sum(lengths), width), 8 * len(lengths)
    return lambda x: function(x, segments, *arguments), shape, passes, offset_bytes


# Each gives a function, its operand's shape, how often it must read that, and its other bytes.
# A scan of several blocks reads its operand twice, first for the blocks' totals.
JOBS = {
    "cumsum": lambda: along("cumsum", SPECIALIZED + 3, 0, passes=2),
    "cumsum of short rows": lambda: along("cumsum", (SPECIALIZED // 10 + 1, 10), 1),
    "cumsum of columns": lambda: along("cumsum", (1024, 1024), 0),
    "sum": lambda: along("sum", SPECIALIZED + 3, 0),
    "sum of rows": lambda: along("sum", (SPECIALIZED // 64, 64), 1),
    "sum of rows of 3": lambda: along("sum", (SPECIALIZED // 3 + 1, 3), 1),
    "sum of rows of 33": lambda: along("sum", (SPECIALIZED // 33 + 1, 33), 1),
    "sum of columns": lambda: along("sum", (1024, 1024), 0),
    "segment sums": lambda: within(rd.segment_reduce, lengths_of_mean(16, SPECIALIZED), 1, "sum"),
    "skewed segment sums of three columns": lambda: within(
        rd.segment_reduce, lengths_of_mean(150, SPECIALIZED // 3 + 1), 3, "sum"
    ),
    "segment cumsum": lambda: within(rd.segment_cumsum, lengths_of_mean(16, SPECIALIZED), 1),
    "cumsum of one segment": lambda: within(rd.segment_cumsum, [SPECIALIZED], 1, passes=2),
}


@pytest.mark.parametrize("job", JOBS)
def test_few_bytes_are_wasted(standin, rng, job):
    call, shape, passes, other_bytes = JOBS[job]()
    values = rng.integers(-9, 9, shape).astype("f4")
    x = rd.asarray(values, device=DEVICE)
    with standin.counting_sectors() as traffic:
        result = call(x)
    assert_equal(result, call(rd.asarray(values, device="cpu")).numpy())
    ratio = traffic.bytes / (passes * x.nbytes + result.nbytes + other_bytes)
    assert 0.9 <= ratio <= 1.25, traffic.by_kernel


@pytest.mark.parametrize(("dtype", "axis"), [("f4", 0), ("f4", 1), ("f2", 1)])
def test_the_bits_of_a_sum_do_not_depend_on_alignment(standin, rng, dtype, axis):
    values = rng.normal(size=SPECIALIZED + 1).astype(dtype)
    misaligned = rd.asarray(values, device=DEVICE)[1:].reshape(1024, -1)
    sums = misaligned.sum(axis, "f4")
    assert_equal(sums, misaligned.copy().sum(axis, "f4").numpy())
    np.testing.assert_allclose(sums, values[1:].reshape(1024, -1).sum(axis, "f8"), atol=1e-3)
