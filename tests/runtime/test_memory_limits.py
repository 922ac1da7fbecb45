"""Shortages, huge arrays, rude neighbours and fuzzing, each in a process of its own."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest
import raddle as rd
from fuzz import TARGETS
from support.processes import TESTS, need, python, succeeds

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and /proc")
MEMORY = """
        def memory(field):
            return int(open("/proc/self/statm").read().split()[field]) * os.sysconf("SC_PAGE_SIZE")
"""
KERNEL = """
    import raddle as rd
    assert rd.vectorize(lambda a: a * 2)(rd.ones(3)).tolist() == [2, 2, 2]
"""


@on_linux
@pytest.mark.parametrize("target", TARGETS)
def test_fuzzing_finds_nothing(target):
    seeds = 200 if target == "kernels" else 4000
    finished = python(
        "-m", "fuzz", target, f"--seeds=0:{seeds}", PYTHONPATH=TESTS, RADDLE_DEVICE="cpu"
    )
    assert finished.returncode == 0, finished.stderr


@on_linux
def test_running_out_of_host_memory_at_any_point():
    """Each call is tried with ever more room, so that each of its allocations gets to fail."""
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
def test_memory_stays_flat_over_a_long_loop(device):
    script = """
        import pickle
        def work(size):
            x = rd.arange(size)
            ragged = rd.Ragged(x[x % 3 == 0], rd.Segments.from_lengths([(size + 2) // 3]))
            rd.Ragged.from_arrow(pickle.loads(pickle.dumps(ragged))).sum()
            rd.from_dlpack(x.numpy()).numpy()
            with pytest.raises(IndexError):
                x[[size]]
        def after(turns):
            for size in np.random.default_rng(0).lognormal(5, 2.5, turns).clip(1, 30_000):
                work(int(size))
            rd.empty_cache()
            return memory(1)
        turns = 10_000 if os.environ["RADDLE_DEVICE"] == "cpu" else 1000
        # The first pass builds the kernels.
        start = after(turns)
        assert after(turns) - start < 2**20, memory(1) - start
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
        # The threads want the GIL back while the interpreter is ending.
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
def test_another_thread_may_be_compiling_a_kernel_at(script, tmp_path):
    (tmp_path / "main.py").write_text(COMPILING_THREAD + script + "\nassert thread.is_alive()")
    finished = python(tmp_path / "main.py", RADDLE_CACHE_DIR=tmp_path, RADDLE_DEVICE="cpu")
    assert finished.returncode == 0, finished.stderr


def test_threads_write_their_own_parts_of_one_array(device):
    script = """
        from concurrent.futures import ThreadPoolExecutor
        x, ids = rd.zeros((8, 1000), "i4"), rd.arange(100_000) % 1000
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda row: [rd.add.at(x[row], ids, row) for _ in range(10)], range(8)))
        assert (x.numpy().T == 1000 * np.arange(8)).all()
    """
    succeeds(script, RADDLE_DEVICE=device)


@pytest.mark.parametrize("state", ["unwritable", "full", "corrupt"])
def test_kernels_do_without_their_cache(tmp_path, state):
    script, cache = tmp_path / "main.py", tmp_path / "cache"
    # Python ignores the signal, so a write fails part of the way through, as on a full disk.
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))"
    script.write_text(limit * (state == "full") + textwrap.dedent(KERNEL))
    if state == "unwritable":
        cache.touch()
    for _ in range(2):
        finished = python("-B", script, RADDLE_CACHE_DIR=cache, RADDLE_DEVICE="cpu")
        assert finished.returncode == 0, finished.stderr
        entries = list(cache.glob("cpu/*"))
        assert len(entries) == (state == "corrupt")
        for entry in entries:
            entry.write_bytes(entry.read_bytes()[:-200] + bytes(200))


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("level", ["scalar", "avx2"])
def test_valgrind_sees_no_stray_access(tmp_path, level):
    need(shutil.which("valgrind"), "valgrind")
    log = tmp_path / "log"
    command = [
        "env",
        "PYTHONMALLOC=malloc",
        f"PYTHONPATH={TESTS}",
        f"RADDLE_SIMD={level}",
        "RADDLE_DEVICE=cpu",
    ]
    command += [
        "valgrind",
        f"--log-file={log}",
        "--undef-value-errors=no",
        "--fair-sched=yes",
        sys.executable,
    ]
    targets = [name for name in TARGETS if name != "kernels"]
    subprocess.run([*command, "-m", "fuzz", *targets, "--seeds=0:400"], check=True, timeout=600)
    reports = re.split(r"==\d+== \n", log.read_text())
    assert "ERROR SUMMARY" in reports[-1]
    # The system's loader has reports of its own.
    assert [report for report in reports if "_raddle" in report and "_dl_" not in report] == []


@on_linux
@pytest.mark.parametrize("level", rd.simd_levels())
def test_no_access_strays_past_either_end_of_an_operand(level):
    """Valgrind cannot run AVX-512, so here each operand touches a page that nothing may."""
    succeeds(f"""
        import ctypes, itertools, mmap
        rd.set_simd_level({level!r})
        page, rng = mmap.PAGESIZE, np.random.default_rng(0)
        protect = ctypes.CDLL(None).mprotect

        def fenced(a, at_end):
            room = -(-a.nbytes // page) * page
            memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), "u1")
            for fence in (0, page + room):
                assert protect(ctypes.c_void_p(memory.ctypes.data + fence), page, 0) == 0
            start = page + (room - a.nbytes if at_end else 0)
            copy = memory[start : start + a.nbytes].view(a.dtype).reshape(a.shape)
            copy[...] = a
            x = rd.asarray(copy, device="cpu")
            assert np.asarray(x).ctypes.data == copy.ctypes.data
            return x

        shapes = itertools.product([1, 5, 63, 65, 257, 1101], [1, 2, 3, 9, 17, 70])
        dtypes = ["u1", "i2", "f2", "f4", "i8", "f8", "c16"]
        for (rows, width), dtype, at_end in itertools.product(shapes, dtypes, [False, True]):
            whole = fenced(np.ones((2 * rows - 1, width), dtype), at_end)
            packed = fenced(np.ones((rows, width), dtype), at_end)
            columns = fenced(np.ones((width, rows), dtype), at_end).T
            mask = fenced(rng.random(rows) < 0.8, at_end)
            ids = fenced(np.arange(rows)[::-1], at_end)
            kept = fenced(np.ones((int(mask.sum()), width), dtype), at_end)
            segments = rd.Segments.from_offsets(fenced(np.r_[0:rows:7, rows], at_end))
            for x in (packed, packed[::-1], whole[::2], columns):
                x.copy("C"), x + x, rd.exp(x), x.astype("c16"), x @ x[0], x.T.copy("C")
                x[mask], x[ids], x[ids, ids * 0], mask.nonzero()
                x[mask] = kept
                x[mask] = 1
                x[ids] = packed
                rd.maximum.at(x, ids, packed)
                for axis in (0, 1, None):
                    x.sum(axis), x.argmax(axis), x.cumsum(axis)
                rd.segment_reduce(x, segments, "sum", indices=ids), rd.segment_cumsum(x, segments)
                for op in ("mean", "max", "var") if dtype != "c16" else ("mean",):
                    rd.segment_reduce(x, segments, op)
    """)
