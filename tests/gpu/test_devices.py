"""Moving between devices, and a GPU's memory, cache and life in a process."""

import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, VIEWS, assert_equal, random_array
from support.processes import need, python, succeeds


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_arrays_go_there_and_back(gpu, rng, view):
    for dtype in DTYPES:
        a = random_array(rng, (6, 7), dtype)
        moved = view(rd.asarray(a, device="cpu")).to_device(gpu)
        assert moved.device == gpu
        assert moved.to_device(gpu) is moved
        assert_equal(moved, view(a))
        assert_equal(view(rd.asarray(a, device=gpu)).to_device("cpu"), view(a))


def test_only_an_index_may_be_on_another_device(gpu):
    x, y = rd.arange(3, device=gpu), rd.arange(3, device="cpu")
    assert x[y[::-1]].tolist() == [2, 1, 0]
    assert (x + np.ones(3, int)).device == gpu
    with pytest.raises(ValueError, match=f"add: one array is on {gpu} and another on cpu"):
        x + y
    with pytest.raises(ValueError, match=f"an index on {gpu} cannot be used on cpu"):
        y[x]


def test_a_numpy_target_follows_the_other_operands(gpu):
    a, x = np.ones(4), rd.arange(4.0, device=gpu)
    a += x
    rd.add.at(a, [0, 0], x[2:])
    assert a.tolist() == [6, 2, 3, 4]


def test_only_what_is_shown_is_fetched(device):
    endless = rd.arange(2, device=device).broadcast_to((2**40, 2))
    assert str(endless) == str(np.broadcast_to(np.arange(2), (2**40, 2)))


def test_segments_serve_values_on_any_device(gpu):
    for home, away in [(gpu, "cpu"), ("cpu", gpu)]:
        segments = rd.Segments.from_ids(rd.asarray([2, 0, 2], device=home))
        for device in (away, home, away):
            x = rd.asarray([1.0, 2, 4], device=device)
            pooled, batch = rd.segment_reduce(x, segments, "max", empty=-1), rd.Ragged(x, segments)
            assert (pooled.device, pooled.tolist()) == (device, [2, -1, 4])
            assert rd.segment_cumsum(x, segments).tolist() == [1, 2, 5]
            assert (batch.lengths.device, batch[batch > 1].tolist()) == (device, [[2], [], [4]])


def test_a_pickle_returns_to_its_device(gpu):
    x = pickle.loads(pickle.dumps(rd.arange(3, device=gpu)))
    assert (x.device, x.tolist()) == (gpu, [0, 1, 2])


def test_the_default_device(gpu):
    succeeds(
        f"assert (rd.ones(2) + [1, 2]).device == rd.asarray([1]).device == '{gpu}'",
        RADDLE_DEVICE=gpu,
    )


def test_a_wrong_device_number_says_which_there_are(gpu):
    family = gpu.partition(":")[0]
    with pytest.raises(RuntimeError, match=rf"there is no {family}:99: .* 0 to \d; raddle.devices"):
        rd.zeros(1, device=f"{family}:99")
    assert f"  {gpu} is " in python("-m", "raddle").stdout


def test_a_missing_opencl_driver_says_what_to_install(tmp_path):
    script = """
        assert not any("opencl" in str(device) for device in rd.devices())
        with pytest.raises(RuntimeError, match="there is no opencl:0: .* install .* PoCL"):
            rd.zeros(1, device="opencl:0")
    """
    succeeds(script, OCL_ICD_VENDORS=tmp_path, OCL_ICD_FILENAMES="")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_cpu_alone_loads_no_driver():
    succeeds("""
        rd.ones(3) + 1, rd.synchronize(), rd.empty_cache()
        libraries = open("/proc/self/maps").read()
        assert not any(name in libraries for name in ("libOpenCL", "libcuda", "libnvrtc"))
    """)


def test_an_impossible_allocation_is_survived(gpu):
    with pytest.raises(MemoryError, match=f"zeros: {gpu} has no room for {2**50} bytes"):
        rd.zeros(2**50, "u1", device=gpu)
    assert (rd.ones(1, device=gpu) + 1).item() == 2


def test_cached_memory_makes_way_on_a_full_device():
    # A real card may be in use by other tests, while PoCL's memory can be limited.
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


def test_a_forked_child_is_told_to_spawn(gpu):
    script = """
        x = rd.ones(3)
        rd.synchronize()
        if (child := os.fork()) == 0:
            for use in (x.tolist, lambda: x + x, lambda: rd.ones(3), lambda: x.fill(2)):
                with pytest.raises(RuntimeError, match='do not survive fork.*"spawn"'):
                    use()
            del x
            assert rd.devices() == ["cpu"] and rd.ones(2, device="cpu").tolist() == [1, 1]
            rd.synchronize(), rd.empty_cache()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0 and x.tolist() == [1, 1, 1]
    """
    succeeds(script, RADDLE_DEVICE=gpu)


def test_exit_with_work_in_flight(gpu):
    succeeds("x = rd.ones(500_000)\nfor _ in range(50): x = x + x", RADDLE_DEVICE=gpu)


@pytest.mark.skipif(sys.platform != "linux", reason="it uses glibc's exit handlers")
def test_exit_while_another_thread_compiles(gpu, tmp_path):
    script = """
        import ctypes, itertools, time
        # Handlers run in reverse, so the process lingers after the driver's destructors.
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(900_000), None)
        x = rd.zeros(1000)
        def work():
            for dtype in itertools.cycle(["f4", "i4", "i8", "i2", "u1"]):
                rd.sort(x.astype(dtype))
        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        time.sleep(0.05)
        assert thread.is_alive()
    """
    succeeds(script, RADDLE_DEVICE=gpu, RADDLE_CACHE_DIR=tmp_path, POCL_CACHE_DIR=tmp_path)


def test_threads_share_kernels_and_get_their_own_errors(gpu):
    table = rd.arange(1000, device=gpu)

    def work(number):
        ids = np.arange(number, number + 500)
        if number % 3 == 0:
            with pytest.raises(IndexError, match=f"index {1000 + number} is"):
                table[ids + 1000]
        x = rd.zeros(1000, device=gpu)
        rd.add.at(x, ids, table[ids] * 0.5)
        assert_equal(x[ids], ids * 0.5)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(200)))


def test_waiting_for_a_gpu_releases_the_gil(gpu):
    script = """
        x, gate, ran = rd.ones(1), threading.Event(), []
        sys.setswitchinterval(1000)
        threading.Thread(target=lambda: (gate.wait(), ran.append(True))).start()
        gate.set()
        assert any(x.item() and ran for _ in range(10_000))
    """
    succeeds(script, RADDLE_DEVICE=gpu)


SUM = "assert (rd.asarray([1, 2]) + 1).tolist() == [2, 3]"


def test_a_damaged_cache_entry_is_only_a_miss(gpu, tmp_path):
    def run():
        succeeds(SUM, RADDLE_DEVICE=gpu, RADDLE_CACHE_DIR=tmp_path)
        (entry,) = (tmp_path / "gpu").iterdir()
        return entry, entry.stat().st_ino

    entry, inode = run()
    assert run() == (entry, inode), "a whole entry is used as it is"
    whole = entry.read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:-9] + b"x" * 9):
        entry.write_bytes(damaged)
        run()
        assert entry.read_bytes() != damaged


def test_processes_may_fill_the_cache_at_once(gpu, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda _: succeeds(SUM, RADDLE_DEVICE=gpu, RADDLE_CACHE_DIR=tmp_path), range(4)
            )
        )
    assert len(list((tmp_path / "gpu").iterdir())) == 1


def test_a_cache_that_cannot_be_written_is_done_without(gpu, tmp_path):
    (tmp_path / "file").touch()
    succeeds(SUM, RADDLE_DEVICE=gpu, RADDLE_CACHE_DIR=tmp_path / "file")
