"""GPUs under threads, fork and interpreter exit."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal
from support.processes import succeeds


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
        # Exit handlers run in reverse order, so this sleep comes after the driver's destructors.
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
