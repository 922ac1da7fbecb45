"""What sorts, and the functions built on them, cost on CUDA: launches, waits and sectors."""

import json

import numpy as np
import pytest
import raddle as rd
from support.processes import succeeds

# This is large enough that a radix sort takes as many launches as it does at any larger size.
SIZE = 70_000


def on_gpu(array):
    return rd.asarray(array, device="cuda:0")


def test_sorts_of_two_million_elements(standin_process):
    script = """
        import cuda_standin, json
        costs = []
        for shape in [(2**21,), (2**6, 2**15), (2**9, 2**12), (2**15, 2**6)]:
            x = rd.empty(shape, "f4")
            for sort in (rd.sort, rd.argsort):
                sort(x)
                with cuda_standin.counting() as counts:
                    sort(x)
                assert counts.waits + counts.downloads + counts.uploads == 0
                costs.append(counts.launches)
        print(json.dumps(costs))
    """
    costs = json.loads(succeeds(script, **standin_process, CUDA_STANDIN_SKIP_KERNELS=1))
    assert costs == [12, 12, 8, 8, 1, 1, 1, 1]


def test_sorts_are_coalesced(standin_process):
    """A pass of the radix sort reads its keys twice, and writes them once."""
    script = """
        import cuda_standin
        rng = np.random.default_rng(0)
        def check(sort, a, bytes_per_element):
            x = rd.asarray(a)
            with cuda_standin.counting_sectors() as traffic:
                sort(x)
            ratio = traffic.bytes / (bytes_per_element * a.size)
            assert ratio <= 1.25, traffic.by_kernel
        for shape in [(500, 60), (4, 4096)]:
            check(rd.sort, rng.normal(size=shape).astype("f4"), 4 + 4)
            check(rd.argsort, rng.normal(size=shape).astype("f4"), 4 + 8)
        a = rng.normal(size=2**19).astype("f4")
        check(rd.sort, a, 4 * 12)
        check(rd.argsort, a, 4 * 20 - 4)
    """
    # With two multiprocessors, a span has several tiles, as it does in 2**25 elements on an H100.
    settings = {"RADDLE_SPECIALIZE_FROM": 0, "CUDA_STANDIN_PROCESSORS": 2}
    succeeds(script, **standin_process | settings)


def test_bytes_that_never_differ_are_not_sorted(standin, rng):
    def sectors_written(a):
        x = on_gpu(a)
        with standin.counting_sectors() as traffic:
            rd.sort(x)
        return traffic.by_kernel["radix_scatter"].written

    assert sectors_written(rng.integers(0, 2**16, 5000)) < 0.3 * sectors_written(
        rng.integers(0, 2**63, 5000)
    )


def test_wide_keys_that_are_spread_out_take_few_passes(standin_process):
    script = """
        import cuda_standin
        def passes(a):
            x = rd.asarray(a)
            with cuda_standin.counting_sectors() as traffic:
                result = rd.sort(x)
            assert (result.numpy() == np.sort(a)).all()
            return 32 * traffic.by_kernel["radix_scatter"].read / a.nbytes
        a = np.random.default_rng(0).integers(0, 2**63, 20_000)
        assert passes(a) < 4
        # The high bytes of these keys say little, so the sort does not try them first.
        a[1:] >>= 40
        assert passes(a) < 10
        # The sample misses this cluster, so the sort starts again.
        a = np.random.default_rng(0).integers(0, 2**63, 20_000)
        a[:100] = np.arange(100)[::-1]
        assert passes(a) > 10
    """
    succeeds(script, **standin_process, RADDLE_SPECIALIZE_FROM=0)


@pytest.mark.parametrize("frequent", [0, 0.5])
def test_grouping_by_ids_waits_once(cost, rng, frequent):
    ids = on_gpu(np.where(rng.random(SIZE) < frequent, 5, rng.integers(0, 2**17, SIZE)))
    launches, waits = cost(lambda: rd.Segments.from_ids(ids, 2**17)).launches_and_waits
    assert launches <= 13
    assert waits == 1


def test_grouping_without_a_count_also_waits_for_the_greatest_id(cost, rng):
    ids = on_gpu(rng.integers(0, 2**17, SIZE))
    launches, waits = cost(lambda: rd.Segments.from_ids(ids)).launches_and_waits
    assert launches <= 14
    assert waits == 2


def test_sorted_ids_are_not_sorted_again(standin):
    ids = on_gpu(np.arange(5000) // 7)
    with standin.counting_sectors() as traffic:
        rd.Segments.from_ids(ids, 1000)
    assert traffic.by_kernel["radix_scatter"].written == 0


@pytest.mark.parametrize(
    ("call", "launches", "waits"),
    [
        (lambda x, ids: rd.searchsorted(x, x), 1, 0),
        (lambda x, ids: rd.isin(x, x[:100]), 2, 0),
        (lambda x, ids: rd.bincount(ids), 4, 1),
        (lambda x, ids: rd.unique_values(x), 6, 1),
        (lambda x, ids: rd.unique_counts(x), 9, 1),
        (lambda x, ids: rd.unique_inverse(ids), 7, 1),
        (lambda x, ids: rd.unique_all(x), 16, 1),
    ],
)
def test_searches_and_sets(cost, rng, call, launches, waits):
    """These arrays are short enough for a sort to take one launch."""
    x, ids = on_gpu(rng.random(2000, "f4")), on_gpu(rng.integers(0, 50, 2000))
    counted = cost(lambda: call(x, ids)).launches_and_waits
    assert counted[0] <= launches
    assert counted[1] == waits
