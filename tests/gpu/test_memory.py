"""Running out of GPU memory, and how much freed memory raddle keeps for reuse."""

import re
import sys

import pytest
import raddle as rd
from support.processes import python, succeeds
from support.requirements import need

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
    """Returns PoCL's device, whose allocations show in the process's resident memory."""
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


def test_an_impossible_allocation_is_survived(gpu):
    with pytest.raises(MemoryError, match=f"zeros: {gpu} has no room for {2**50} bytes"):
        rd.zeros(2**50, "u1", device=gpu)
    assert (rd.ones(1, device=gpu) + 1).item() == 2


def test_cached_memory_makes_way_on_a_full_device():
    # Use PoCL, whose memory can be limited. Filling a real GPU would disturb other tests.
    pocl = re.search(r"(opencl:\d+) is (pthread|cpu)-", python("-m", "raddle").stdout)
    need(pocl, "PoCL (Debian: pocl-opencl-icd)")
    script = """
        def fill(size):
            blocks = []
            with pytest.raises(MemoryError, match=f"has no room for {size} bytes"):
                while True:
                    blocks.append(rd.empty(size, "u1"))
            return len(blocks) * size
        kept = rd.arange(5)
        assert fill(2**26) > 0.9 * 2**30 and fill(3 * 2**24) > 0.9 * 2**30
        assert (kept + 1).tolist() == [1, 2, 3, 4, 5]
    """
    succeeds(script, RADDLE_DEVICE=pocl[1], POCL_MEMORY_LIMIT=1)


def test_reused_memory_is_cleared_for_zeros(gpu):
    for size in (1, 17, 1000, 70_001):
        rd.full(size, 255, "u1", device=gpu)
        assert not rd.zeros(size, "u1", device=gpu).numpy().any()
        rd.empty_cache()
