"""What scatters cost on CUDA: launches, waits, sectors and contended atomics."""

import json

import numpy as np
import pytest
import raddle as rd
from support.processes import succeeds


def test_scatters_of_two_million_elements(standin_process):
    """With the kernels skipped, the flag for bad indices stays clear."""
    script = """
        import cuda_standin, json
        ids, costs = rd.empty(2**21, "i8"), {}
        for name, dtype, targets, ordered in [
            ("add", "f4", 2**17, False),
            ("maximum", "f4", 2**17, True),
            ("add", "f4", 2**17, True),
            ("add", "f4", 2**16, True),
            ("add", "f4", 2**8, True),
        ]:
            x, values = rd.empty(targets, dtype), rd.empty(2**21, dtype)
            getattr(rd, name).at(x, ids, values, ordered=ordered)
            with cuda_standin.counting() as counts:
                getattr(rd, name).at(x, ids, values, ordered=ordered)
            assert counts.waits + counts.downloads + counts.uploads == 1
            costs[name, targets, ordered] = counts.launches
        print(json.dumps(list(costs.values())))
    """
    costs = json.loads(succeeds(script, **standin_process, CUDA_STANDIN_SKIP_KERNELS=1))
    assert costs == [2, 2, 13, 10, 7]


@pytest.mark.parametrize(
    ("name", "dtype", "values_dtype", "ordered"),
    [
        ("add", "f4", "f8", False),
        ("add", "f2", "f2", False),
        ("add", "c8", "c8", False),
        ("minimum", "f2", "f2", True),
        ("add", "i2", "i2", True),
        ("multiply", "i4", "i4", True),
        ("add", "?", "?", True),
    ],
)
def test_updates_that_need_no_order_are_not_sorted(cost, name, dtype, values_dtype, ordered):
    x, values = rd.zeros(100, dtype, device="cuda:0"), rd.ones(900, values_dtype, device="cuda:0")
    ids = rd.arange(900, device="cuda:0") % 100
    counts = cost(lambda: getattr(rd, name).at(x, ids, values, ordered=ordered))
    assert (counts.launches, counts.waits + counts.downloads) == (2, 1)


def test_a_frequent_index_costs_one_atomic_for_each_group(standin):
    x, ids = rd.zeros(10**5, "f4", device="cuda:0"), rd.full(2**13, 77_777, device="cuda:0")
    values = rd.asarray(np.ones(2**13, "f4"), device="cuda:0")
    with standin.counting_sectors() as traffic:
        rd.add.at(x, ids, values, ordered=False)
    assert traffic.by_kernel["atomic_scatter"].atomic <= 2**13 // 256
    assert x[77_777] == 2**13


def test_scatters_of_rows_are_coalesced(standin_process):
    script = """
        import cuda_standin
        rng = np.random.default_rng(0)
        x, values = rd.zeros((500, 64), "f4"), rd.ones((2000, 64), "f4")
        def check(kernel, ids, needed, ordered):
            ids = rd.asarray(ids)
            with cuda_standin.counting_sectors() as traffic:
                rd.add.at(x, ids, values, ordered=ordered)
            ratio = traffic.by_kernel[kernel].bytes_past_l1 / needed
            assert 1 <= ratio <= 1.25, (kernel, ratio)
        uniform = rng.permutation(2000) % 500
        check("atomic_scatter", uniform, 2 * values.nbytes, False)
        check("ordered_scatter", uniform, values.nbytes + 2 * x.nbytes, True)
        check("staged_scatter", uniform % 2, values.nbytes, True)
    """
    succeeds(script, **standin_process, RADDLE_SPECIALIZE_FROM=0)
