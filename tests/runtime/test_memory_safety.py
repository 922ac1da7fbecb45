"""No call reads or writes outside its operands."""

import re
import shutil
import subprocess
import sys

import pytest
import raddle as rd
from fuzz import TARGETS
from support.processes import TESTS, succeeds
from support.requirements import need, on_linux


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
    # Ignore the reports that come from the dynamic loader, whose functions start with _dl_.
    assert [report for report in reports if "_raddle" in report and "_dl_" not in report] == []


@on_linux
@pytest.mark.parametrize("level", rd.simd_levels())
def test_no_access_strays_past_either_end_of_an_operand(level):
    """Valgrind cannot run AVX-512, so this test puts each operand next to an inaccessible page."""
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
            if dtype != "c16":
                values = rng.integers(0, 250, (rows, width)).astype(dtype)
                x, table = fenced(values, at_end), fenced(np.sort(values, None), at_end)
                rd.sort(x), rd.argsort(x), rd.sort(x, None), rd.argsort(x, None)
                rd.sort(table), rd.argsort(table), rd.isin(x, x), rd.isin(x, x[-1])
                rd.searchsorted(table, x), rd.searchsorted(table, x[-1], "right")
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


def test_keys_that_change_during_a_sort_or_search_cause_no_failure():
    succeeds("""
        rng, stop, size = np.random.default_rng(0), threading.Event(), 70_000
        steps, wide = np.arange(size), rng.integers(0, 2**62, size)
        states = [steps, -steps // 3, steps % 9000, steps % 5, wide, wide[steps % 7] + steps % 99]
        keys = steps.copy()
        x = rd.asarray(keys, device="cpu")
        def meddle():
            while not stop.is_set():
                for state in states:
                    keys[:] = state
                    stop.wait(2e-4)
        sys.setswitchinterval(1e-4)
        threading.Thread(target=meddle).start()
        try:
            for _ in range(100):
                for view in (x, x.view("u1")[:size]):
                    assert rd.sort(view).shape == rd.argsort(view).shape == (size,)
                    assert rd.isin(view, view).shape == (size,)
                    assert rd.searchsorted(view, view).max() <= size
        finally:
            stop.set()
    """)
