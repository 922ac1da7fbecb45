"""Calls from several Python threads, the GIL, and small thread stacks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal
from support.processes import succeeds


def test_large_calls_release_the_gil():
    # With such a long switch interval, the other thread runs only if a call releases the GIL.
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


def test_the_smallest_thread_stack_is_enough():
    succeeds("""
        z, ids, done = rd.ones((600, 600)), np.arange(600)[::-1], []
        keys = np.random.default_rng(0).random(100_000)
        def work():
            rd.sort(keys), rd.argsort(np.r_[1 + keys / 2**30, 0]), rd.argsort(keys.reshape(100, -1))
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


@pytest.mark.sweep
def test_threads_write_their_own_parts_of_one_array(device):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        x, ids = rd.zeros((8, 1000), "i4"), rd.arange(100_000) % 1000
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda row: [rd.add.at(x[row], ids, row) for _ in range(10)], range(8)))
        assert (x.numpy().T == 1000 * np.arange(8)).all()
    """
    succeeds(script, RADDLE_DEVICE=device)
