"""Running out of host memory, leaks, and huge arrays. Each test runs in a subprocess."""

import pytest
from support.processes import succeeds
from support.requirements import on_linux

MEMORY = """
        def memory(field):
            return int(open("/proc/self/statm").read().split()[field]) * os.sysconf("SC_PAGE_SIZE")
"""


@on_linux
def test_running_out_of_host_memory_at_any_point():
    """Retries each call with a rising memory limit, so that each allocation fails in turn."""
    script = """
        import resource
        x, ids = rd.ones((300_000, 2)), rd.arange(300_000) * 7 % 1000
        mask, groups = ids > 3, rd.Segments.from_ids
        for call in (
            lambda: x[mask], lambda: x[ids], lambda: x.T + x.T, lambda: x.argsort(0),
            lambda: x.T @ x, lambda: x.cumsum(0), lambda: x.std(1), lambda: rd.unique_all(ids)[2],
            lambda: rd.concat([x, x]), lambda: rd.segment_softmax(x, groups(ids)),
            lambda: rd.add.at(y := x.copy(), ids, x) or y,
        ):
            expected, refusals = call(), 0
            while True:
                rd.empty_cache()
                resource.setrlimit(resource.RLIMIT_AS, (memory(0) + (1 + refusals << 20), -1))
                try:
                    result = call()
                    break
                except MemoryError:
                    refusals += 1
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
            assert rd.array_equal(result, expected)
            print(refusals)
    """
    assert sum(map(int, succeeds(MEMORY + script).split())) > 30


@on_linux
@pytest.mark.sweep
def test_memory_stays_flat_over_a_long_loop(device):
    script = """
        import ctypes, pickle
        def work(size):
            x = rd.arange(size)
            ragged = rd.Ragged(x[x % 3 == 0], rd.Segments.from_lengths([(size + 2) // 3]))
            rd.Ragged.from_arrow(pickle.loads(pickle.dumps(ragged))).sum()
            rd.from_dlpack(x.numpy()).numpy()
            with pytest.raises(IndexError):
                x[[size]]
        def after(iterations):
            for size in np.random.default_rng(0).lognormal(5, 2.5, iterations).clip(1, 30_000):
                work(int(size))
            rd.empty_cache()
            # The free pages that malloc keeps for PoCL's threads vary by about a megabyte.
            ctypes.CDLL(None).malloc_trim(0)
            return memory(1)
        iterations = 10_000 if os.environ["RADDLE_DEVICE"] == "cpu" else 1000
        # Measure from the end of a first run, which compiles the kernels.
        start = after(iterations)
        assert after(iterations) - start < 2**20, memory(1) - start
    """
    succeeds(MEMORY + script, RADDLE_DEVICE=device)


@pytest.mark.slow
def test_more_than_2_to_the_32_elements():
    succeeds("""
        size = 2**32 + 99
        x = rd.zeros(size, "u1")
        x[[size - 1, 2**32, 5]] = 3, 2, 1
        rd.add.at(x, [size - 1], 4)
        assert (x.sum(), x.argmax(), x[::-1].argmax()) == (10, size - 1, 0)
        assert rd.flatnonzero(x.view(bool)).tolist() == [5, 2**32, size - 1]
        assert x[x.view(bool)].tolist() == [1, 2, 7]
        halves = rd.Segments.from_lengths([2**32 + 1, 98])
        assert rd.segment_reduce(x, halves, "max").tolist() == [2, 7]
        assert x[[0, size - 1]].tolist() == x.copy()[-2:].tolist() == [0, 7]
        assert x[::-1].copy()[:2].tolist() == [7, 0]
        assert x.cumsum(dtype=rd.uint8)[-2:].tolist() == [3, 10]
        x += 1
        assert x[-2:].tolist() == [1, 8]
    """)
