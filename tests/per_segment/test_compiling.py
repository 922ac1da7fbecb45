"""The decorated function as an object: its text, its cache, pickling, threads and Ctrl-C."""

import copy
import inspect
import pickle
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import raddle as rd
from support.per_segment_oracle import check, ragged
from support.processes import python


@rd.per_segment
def spread(x, *, scale=2):
    """The scaled distance between the quartiles."""
    ordered = np.sort(x)
    return (ordered[3 * len(x) // 4] - ordered[len(x) // 4]) * scale + np.exp(x).sum()


def test_it_looks_like_the_function():
    assert isinstance(spread, rd.PerSegment)
    assert (spread.__name__, spread.__doc__) == ("spread", spread.py_func.__doc__)
    assert str(inspect.signature(spread)) == "(x, *, scale=2)"
    assert repr(spread) == "<raddle.PerSegment spread>"
    assert rd.per_segment(spread).py_func is spread.py_func


def test_it_pickles_by_name():
    assert pickle.loads(pickle.dumps(spread)) is spread
    assert copy.deepcopy(spread) is spread


def _plain(x):
    return x + 1


def test_it_pickles_when_the_name_belongs_to_the_plain_function():
    check(pickle.loads(pickle.dumps(rd.per_segment(_plain))), np.arange(3))


def test_explain_and_source(device):
    (x,) = ragged([2, 3], np.arange(5.0), device=device)
    text = spread.explain(x, scale=3)
    assert all(word in text for word in ("loop", "sort", "exp"))
    assert ("define " if device == "cpu" else "KERNEL") in spread.source(x, scale=3)


def test_threads_can_compile_and_call_at_once():
    f = rd.per_segment(spread.py_func)
    batches = [ragged([n, 3], np.arange(n + 3, dtype="fd"[n % 2]) / 9)[0] for n in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: check(f, x), batches))


def _run(folder, script):
    (folder / "main.py").write_text("import numpy as np, raddle as rd\n" + textwrap.dedent(script))
    finished = python(folder / "main.py", RADDLE_CACHE_DIR=folder / "cache", RADDLE_DEVICE="cpu")
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_a_second_process_loads_the_code_from_disk(tmp_path):
    script = """
        import llvmlite.binding as llvm
        emit, compiled = llvm.TargetMachine.emit_object, []
        llvm.TargetMachine.emit_object = lambda *given: compiled.append(1) or emit(*given)
        @rd.per_segment
        def f(x):
            a, b = np.sort(x[x > 0]), np.zeros(2)
            for v in a:
                a, b = (b, a) if v > 1 else (a + 1, b)
            return a.sum() + b.sum() + {}
        print(f(rd.Ragged.from_list([[1, -2, 3], []])).tolist(), bool(compiled))
    """
    assert _run(tmp_path, script.format(1)) == "[7.0, 1.0] True\n"
    assert _run(tmp_path, script.format(1)) == "[7.0, 1.0] False\n"
    assert _run(tmp_path, script.format(2)) == "[8.0, 2.0] True\n"


def test_ctrl_c_stops_a_run(tmp_path):
    script = """
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        @rd.per_segment
        def spin(n):
            while n > 0:
                n = n % 7 + 1
            return n
        @rd.per_segment
        def pairs(x):
            return np.sin(x[:, None] - x).sum()
        def batch(n):
            return rd.Ragged(np.ones(n), rd.Segments.from_lengths([n]))
        for f, quick, endless in [(spin, np.zeros(9), np.ones(9)), (pairs, batch(2), batch(10**6))]:
            f(quick)
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                f(endless)
            except KeyboardInterrupt:
                print("stopped", f(quick).sum().item())
    """
    assert _run(tmp_path, script) == "stopped 0.0\nstopped 0.0\n"
