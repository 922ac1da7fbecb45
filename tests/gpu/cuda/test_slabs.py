"""Small CUDA arrays share allocations. All other tests on the stand-in turn that off."""

import pytest
from support.processes import succeeds


@pytest.fixture
def with_slabs(standin_process):
    return standin_process | {"RADDLE_SLAB_BYTES": ""}


def test_small_arrays_share_allocations_and_never_overlap(with_slabs):
    script = """
        from cuda_standin import counting
        rng, live = np.random.default_rng(0), {}
        with counting() as counts:
            for step in range(1500):
                values = rng.integers(0, 256, int(2 ** rng.uniform(0, 17)), "u1")
                live[rng.integers(300)] = values, rd.asarray(values)
                if step % 100 == 0:
                    rd.empty_cache()
            assert all(np.array_equal(values, x.numpy()) for values, x in live.values())
            assert all(rd._raddle._address(x)[0] % 256 == 0 for _, x in live.values())
            live.clear()
            rd.empty_cache()
        assert counts.frees == counts.allocations <= 10, counts

        values = rng.integers(0, 99, 3000)
        x = rd.asarray(values)
        assert np.array_equal(rd.cumsum(rd.sort(x[x > 9])), np.sort(values[values > 9]).cumsum())
    """
    succeeds(script, **with_slabs)


def test_a_small_array_fits_where_a_slab_does_not(with_slabs):
    script = """
        large = rd.empty(7 << 20, "u1")
        assert rd.zeros(3).tolist() == [0, 0, 0]
    """
    succeeds(script, CUDA_STANDIN_MEMORY=8 << 20, **with_slabs)
