"""How much of a GPU's memory raddle keeps for reuse, and for how long."""

import re
import sys

import pytest
from support.processes import need, python, succeeds

RESIDENT = """
    import time
    def resident():
        return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
    def touched(size):
        x = rd.zeros(size, "u1")
        rd.synchronize()
        return x
    touched(1)
    start, MIB = resident(), 2**20
"""


@pytest.fixture(scope="module")
def pocl():
    """A device whose memory is the process's own."""
    found = re.search(r"(opencl:\d+) is (pthread|cpu)-", python("-m", "raddle").stdout)
    need(found and sys.platform == "linux", "Linux and PoCL (Debian: pocl-opencl-icd)")
    return found[1]


def test_an_idle_process_gives_memory_back(pocl):
    script = """
    touched(100 * MIB)
    assert resident() - start > 90 * MIB, "a block is first kept for reuse"
    for _ in range(300):
        if resident() - start < 20 * MIB:
            sys.exit()
        time.sleep(0.1)
    sys.exit("the memory is still held")
    """
    succeeds(RESIDENT + script, RADDLE_DEVICE=pocl)


def test_a_growing_array_leaves_at_most_twice_its_peak(pocl):
    script = """
    for size in range(33, 96, 2):
        touched(size * MIB)
        assert resident() - start < 220 * MIB
    """
    succeeds(RESIDENT + script, RADDLE_DEVICE=pocl)


def test_cuda_frees_unused_blocks_during_later_calls(standin_process):
    script = """
        import time
        from cuda_standin import counting
        with counting() as counts:
            for size in range(33, 96, 2):
                rd.empty(size << 20, "u1")
        held = counts.allocations - counts.frees
        assert 1 <= held <= 2
        for _ in range(300):
            with counting() as counts:
                rd.empty(1)
            if not (held := held - counts.frees):
                sys.exit()
            time.sleep(0.1)
        sys.exit("the memory is still held")
    """
    succeeds(script, **standin_process)
