"""How much freed host memory raddle caches, and for how long. Each test runs in a subprocess."""

import sys

import pytest
from support.processes import succeeds

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MEASURES = """
        import time
        def megabytes(field):
            lines = open("/proc/self/status").read().splitlines()
            return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024
        def eventually(is_true):
            deadline = time.monotonic() + 60
            while not is_true() and time.monotonic() < deadline:
                time.sleep(0.1)
            return is_true()
        start = megabytes("VmRSS")
        held = lambda: megabytes("VmRSS") - start
        peak = lambda: megabytes("VmHWM") - start
"""


def test_freed_blocks_are_reused_capped_and_returned_on_request():
    script = """
        assert rd.ones(10**7).numpy().ctypes.data == rd.ones(10**7 + 9).numpy().ctypes.data
        arrays = [rd.ones(size << 20, "uint8") for size in range(100, 400, 50)]
        del arrays
        assert 256 < held() < 1.05 * 1024
        rd.empty_cache()
        assert held() < 32
    """
    succeeds(MEASURES + script)


def test_an_idle_process_gives_memory_back_and_keeps_no_thread():
    script = """
        threads = lambda: len(os.listdir("/proc/self/task"))
        before = threads()
        for _ in range(2):
            rd.ones(200 << 20, "uint8")
            assert eventually(lambda: held() < 32 and threads() == before), held()
    """
    succeeds(MEASURES + script, RADDLE_NUM_THREADS=1)


def test_a_forked_child_gives_back_inherited_blocks_and_its_own():
    script = """
        kept = rd.ones(1 << 20, "uint8")
        rd.ones(200 << 20, "uint8")
        if (child := os.fork()) == 0:
            has_dropped_inherited = held() < 32
            rd.ones(200 << 20, "uint8")
            is_right = has_dropped_inherited and eventually(lambda: held() < 32) and kept.all()
            os._exit(0 if is_right else 1)
        assert os.waitpid(child, 0)[1] == 0
    """
    succeeds(MEASURES + script)


def test_zeroed_blocks_are_reused_and_cleared():
    script = """
        ids = rd.arange(0, 1 << 20, 256)
        for _ in range(200):
            counts = rd.bincount(ids, minlength=1 << 20)
            assert counts.sum() == ids.size
            counts.fill(7)
            del counts
        assert peak() < 2 * 8, peak()
    """
    succeeds(MEASURES + script)


def test_large_zeroed_blocks_do_not_pile_up():
    script = """
        for _ in range(20):
            zeros = rd.zeros(64 << 20, "uint8")
            assert not zeros.any()
            zeros.fill(7)
            del zeros
        assert peak() < 2 * 64, peak()
    """
    succeeds(MEASURES + script)


def test_a_growing_array_stays_within_twice_the_live_peak():
    script = """
        grown, chunk = rd.ones(0, "uint8"), rd.ones(1 << 20, "uint8")
        for _ in range(95):
            grown = rd.concat([grown, chunk])
        assert peak() < 2 * (94 + 95), peak()
    """
    succeeds(MEASURES + script)
