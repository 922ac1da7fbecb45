"""The pool, the allocator, the GIL and the environment, mostly in processes of their own."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal
from support.processes import python, succeeds


def test_a_forked_child_gets_a_pool_of_its_own():
    succeeds("""
        x = rd.arange(2_000_000)
        work = lambda: x[x > 4][-1].item() == 1_999_999
        stop = threading.Event()
        def keep_busy():
            while not stop.is_set():
                work()
        thread = threading.Thread(target=keep_busy)
        thread.start()
        try:
            for _ in range(20):
                child = os.fork()
                if child == 0:
                    is_right = work()
                    # Two workers, and perhaps the thread that empties the cache.
                    threads = len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 3
                    os._exit(0 if is_right and threads in (3, 4) else 1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            stop.set()
    """)


def test_large_calls_release_the_gil():
    # With an endless switch interval, the other thread runs only if this one lets go.
    succeeds("""
        x, ids = rd.ones(2_000_000), rd.zeros(2_000_000, int)
        segments = rd.Segments.from_lengths([x.size])
        sys.setswitchinterval(1000)
        for call in (
            lambda: x + x, lambda: x[ids], x.copy, x.nonzero, lambda: x.__setitem__(ids, 1),
            lambda: rd.add.at(x, ids, 0), lambda: rd.segment_reduce(x, segments, "sum"),
        ):
            gate, ran = threading.Event(), []
            thread = threading.Thread(target=lambda: (gate.wait(), ran.append(True)))
            thread.start()
            gate.set()
            for _ in range(1000):
                if not ran:
                    call()
            assert ran
            thread.join()
    """)


def test_indices_and_masks_that_change_during_a_call_stay_in_bounds():
    succeeds("""
        x = rd.ones(400_000)
        ids, mask, lengths = np.zeros(x.size, int), np.zeros(x.size, bool), np.ones(x.size, int)
        stop, groups = threading.Event(), rd.Segments.from_lengths
        def meddle():
            while not stop.is_set():
                for value in (2**40, 0):
                    ids[::1000], mask[:], lengths[::1000] = value, value, value + 1
        sys.setswitchinterval(1e-4)
        threading.Thread(target=meddle).start()
        try:
            for _ in range(100):
                for call in (
                    lambda: x[ids], lambda: x[mask], lambda: x.__setitem__(ids, 1) or x,
                    lambda: rd.segment_reduce(x, groups(lengths), "max", indices=ids),
                ):
                    try:
                        assert (call().numpy() == 1).all()
                    except (IndexError, ValueError):
                        pass
        finally:
            stop.set()
    """)


def test_long_chains_of_borrowed_memory_are_released():
    succeeds("""
        import ctypes, weakref
        y = rd.zeros(4)
        first = weakref.ref(y)
        for _ in range(100_000):
            y = rd.asarray(y.numpy())
        assert first() is None
        for _ in range(100_000):
            y = rd.asarray((ctypes.c_double * 4).from_buffer(y))
        del y
    """)


def test_the_smallest_thread_stack_is_enough():
    succeeds("""
        z, ids, done = rd.ones((600, 600)), np.arange(600)[::-1], []
        def work():
            rd.add.at(z, ids, z.T + z.T.copy())
            done.append(rd.segment_reduce(z[:, ids], rd.Segments.from_ids(ids), "std"))
        threading.stack_size(32768)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        assert done
    """)


def test_many_python_threads_at_once(device, rng):
    values = rng.random(500_000)
    x = rd.asarray(values, device=device)
    limits = np.linspace(0, 1, 40).tolist()
    with ThreadPoolExecutor(8) as pool:
        for limit, kept in zip(limits, pool.map(lambda limit: x[x > limit], limits), strict=True):
            assert_equal(kept, values[values > limit])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_every_level_that_the_processor_has_is_found():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"avx2": {"avx2", "fma"}, "avx512": {"avx512_vbmi2", "gfni", "sha_ni", "vaes"}}
    assert {level for level in needs if needs[level] <= flags} <= set(rd.simd_levels())


def test_the_environment_sets_threads_and_caps_simd():
    report = python("-m", "raddle", RADDLE_NUM_THREADS="5", RADDLE_SIMD="scalar").stdout
    assert f"raddle {rd.__version__}\nSIMD:    scalar" in report
    assert "threads: 5\ndevices: cpu" in report
    assert f"SIMD:    {rd.simd_levels()[-1]}" in python("-m", "raddle", RADDLE_SIMD="avx512").stdout


@pytest.mark.parametrize(
    "name", ["RADDLE_NUM_THREADS", "RADDLE_SIMD", "RADDLE_DEVICE", "RADDLE_SPECIALIZE_FROM"]
)
def test_a_senseless_setting_is_named(name):
    report = python("-c", "import raddle", **{name: "lots"}).stderr
    assert f"ValueError: {name}: " in report
    assert "lots" in report
