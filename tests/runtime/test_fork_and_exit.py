"""Forking and interpreter exit while other threads are inside raddle."""

import pytest
from support.processes import python, succeeds


def test_exit_while_other_threads_are_inside():
    script = """
        x, started = rd.ones(1_000_000), threading.Barrier(4)
        def work(call):
            started.wait()
            while True:
                call()
        for call in (lambda: x + x, lambda: x[x > 0], x.sort):
            threading.Thread(target=work, args=[call], daemon=True).start()
        started.wait()
        x.sum()
    """
    for _ in range(5):
        succeeds(script)


@pytest.mark.parametrize(
    "call",
    [
        "repr(x)",
        "rd.asarray([x, x])",
        "rd.asarray(swapped)",
        "rd.asarray(np.ones(3).view(SlowToFree))",
        "with contextlib.suppress(TypeError): x.astype(record)",
    ],
)
def test_exit_while_raddle_has_called_python_on_another_thread(call):
    succeeds(f"""
        import contextlib, time
        class SlowToFree(np.ndarray):
            def __del__(self, sleep=time.sleep):
                sleep(0.02)
        x, swapped, looping = rd.ones(100_000), np.ones(100_000, ">f8"), threading.Barrier(5)
        record = np.dtype("f4," * 200)
        def call():
            {call}
        def work():
            call(), looping.wait()
            while True:
                call()
        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        looping.wait(60)
        time.sleep(0.05)
        # This destructor sleeps during shutdown, so the daemon threads try to take the GIL then.
        sys.last_to_go = np.ones(3).view(SlowToFree)
    """)


def test_fork_during_another_threads_first_calls():
    script = """
        import signal, time
        def use():
            rd.asarray([1.0]).dtype, rd.asarray(np.ones(2)).tolist(), rd.ones(2) + np.float32(1)
            with pytest.raises(np.exceptions.AxisError):
                rd.ones(2).sum(axis=1)
        threading.Thread(target=use).start()
        children = []
        for _ in range(12):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                use()
                os._exit(0)
            children.append(child)
            time.sleep(0)
        assert not any([os.waitpid(child, 0)[1] for child in children])
    """
    for _ in range(4):
        succeeds(script)


COMPILING_THREAD = """
import itertools, math, os, signal, threading, time
import raddle as rd
def compile_and_run(number):
    @rd.vectorize
    def wave(x):
        return math.sin(x) + number
    assert wave(rd.zeros(3)).tolist() == [number] * 3
thread = threading.Thread(target=lambda: list(map(compile_and_run, itertools.count())), daemon=True)
thread.start()
"""
FORKS = """
for number in range(-8, 0):
    time.sleep(0.02)
    if (child := os.fork()) == 0:
        signal.alarm(60)
        compile_and_run(number)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.parametrize("script", ["time.sleep(0.5)", FORKS], ids=["exit", "fork"])
def test_exit_or_fork_while_another_thread_compiles(script, tmp_path):
    (tmp_path / "main.py").write_text(COMPILING_THREAD + script + "\nassert thread.is_alive()")
    finished = python(tmp_path / "main.py", RADDLE_CACHE_DIR=tmp_path, RADDLE_DEVICE="cpu")
    assert finished.returncode == 0, finished.stderr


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
                    # Expect this thread, two workers, and perhaps the memory cache's cleanup
                    # thread.
                    threads = len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 3
                    os._exit(0 if is_right and threads in (3, 4) else 1)
                assert os.waitpid(child, 0)[1] == 0
        finally:
            stop.set()
    """)
