"""On the CPU, checks and accesses move out of loops. The results and errors stay Python's."""

import os
import runpy
import traceback
from types import FunctionType, SimpleNamespace

import numpy as np
import pytest
import raddle as rd
from numpy.lib.stride_tricks import as_strided
from support.kernel_source import kernel_of
from support.oracle import assert_equal
from support.random_indexing import COLUMNS, write_indexing_kernel

COUNT = int(os.environ.get("RADDLE_TEST_EXAMPLES", "24"))
SHAPE = 2, 110


@pytest.fixture(params=["cpu/1", "cpu/16", *(f"{gpu}/1" for gpu in rd.devices()[1:])])
def place(request):
    """A device, and a number of lanes. Only the CPU has lanes."""
    device, lanes = request.param.split("/")
    return SimpleNamespace(device=device, lanes=int(lanes))


def run_in_python(kernel, shape, *arguments):
    """Runs every work-item as plain Python, and returns the line of each `IndexError`."""
    function, lines = kernel.py_func, []
    for point in np.ndindex(shape):
        names = function.__globals__ | {"rd": SimpleNamespace(global_id=point.__getitem__)}
        try:
            FunctionType(function.__code__, names)(*arguments)
        except IndexError as error:
            lines.append(traceback.extract_tb(error.__traceback__)[-1].lineno)
    return lines


def check(kernel, shape, device, out, *inputs):
    """Compares a launch with Python. An input may be a function, which makes a view of `out`."""
    ours, expected = rd.array(out, device=device), out.copy()

    def arguments(own):
        return own, *(x(own) if callable(x) else x for x in inputs)

    if lines := run_in_python(kernel, shape, *arguments(expected)):
        # Scalar code reports the error of the first work-item that fails.
        is_in_order = device == "cpu" and kernel._lanes == 1
        pattern = "|".join(map(str, {*lines[: 1 if is_in_order else None]}))
        with pytest.raises(IndexError, match=rf"line ({pattern})\b"):
            kernel.forall(shape)(*arguments(ours))
    else:
        kernel.forall(shape)(*arguments(ours))
        assert_equal(ours, expected)


def check_random_kernel(seed, folder, device, lanes):
    (path := folder / "k.py").write_text("import raddle as rd\n" + write_indexing_kernel(seed))
    kernel = rd.kernel(runpy.run_path(str(path))["k"], lanes=lanes)
    rng = np.random.default_rng(seed)
    out, other = rng.integers(-9, 9, (2, *SHAPE, COLUMNS))
    bounds = np.cumsum(rng.integers(0, 3, SHAPE[1] + 1)) - 5
    for length, n, m in [(900, 70, 3), (900, 110, 1), (125, 64, 4), (111, 17, 2), (60, 50, 5)]:
        for y in [other, lambda own: own]:
            check(kernel, SHAPE, device, out, y, rng.integers(99, size=length), bounds, n, m)


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_indexing_on_the_cpu(seed, tmp_path):
    for lanes in [1, [None, 16, 4][seed % 3]]:
        check_random_kernel(seed, tmp_path, "cpu", lanes)


@pytest.mark.parametrize("seed", range(COUNT // 4))
def test_random_indexing_on_a_gpu(seed, tmp_path, gpu):
    check_random_kernel(seed, tmp_path, gpu, None)


ROWS = {
    "neighbours": "out[i] = x[i - 2] + x[i] * x[i + 1]",
    "periodic": "out[i] = x[(i - 1) % len(x)] - x[(i + 1) % len(x)]",
    "clamped": "out[i] = x[max(i - 3, 0)] - x[min(i + 3, len(x) - 1)]",
    "guarded": "out[i] = x[i + 1] if i + 1 < len(x) else x[-1]",
    "window": "for k in range(i - 2, i + 3):\n    out[i] += x[k]",
    "halves": "out[i] = x[i] if i < len(x) else x[i - len(x)]",
    "lagging": "j = -i\nfor k in range(len(x)):\n    out[i] += x[j] + x[k]\n    j = k",
}


@pytest.mark.parametrize("name", ROWS)
def test_the_edges_of_a_row(tmp_path, place, rng, name):
    kernel = kernel_of(tmp_path, f"i = rd.global_id(0)\n{ROWS[name]}", lanes=place.lanes)
    for length in [4, 16, 48, 63, 64, 65, 66, 200]:
        for items in [1, 63, 64, 65]:
            check(kernel, (items,), place.device, np.ones(65, int), rng.integers(99, size=length))


def test_a_large_stencil_on_any_number_of_threads(tmp_path, target, rng):
    body = """
        i, j = rd.global_id(0), rd.global_id(1)
        out[i, j] = x[i - 1, j] + x[i, j - 1] - x[i, (j + 1) % x.shape[1]]
    """
    kernel, x = kernel_of(tmp_path, body), rng.random((301, 1003), "f4")
    for threads in [1, 3]:
        rd.set_num_threads(threads)
        out = rd.zeros(x.shape, "f4", device=target)
        kernel.forall(x.shape)(out, x)
        assert_equal(out, np.roll(x, 1, 0) + np.roll(x, 1, 1) - np.roll(x, -1, 1))


ACCUMULATES = """
    i = rd.global_id(0)
    for k in range(x.shape[1]):
        out[i, 0] += x[i, k]
        out[i, 1] = out[i, 1] * 2 + out[i, 0]
        if out[i, 1] % 7 == 0:
            return
"""


def test_an_accumulator_that_another_argument_sees(tmp_path, place, rng):
    kernel, out = kernel_of(tmp_path, ACCUMULATES, lanes=place.lanes), rng.integers(9, size=(40, 5))
    for x in [out.copy(), lambda own: own, lambda own: own[:, ::-1], lambda own: own[:, 1:]]:
        check(kernel, (40,), place.device, out, x)


@pytest.mark.parametrize("lanes", [1, 16])
def test_two_accumulators_that_are_one_element(tmp_path, rng, lanes):
    kernel = kernel_of(tmp_path, ACCUMULATES.replace("+= x", "= out[i, 0] + x"), lanes=lanes)
    x, ours, expected = rng.integers(9, size=(40, 5)), np.ones(40, int), np.ones(40, int)
    run_in_python(kernel, (40,), as_strided(expected, (40, 2), (8, 0)), x)
    kernel.forall(40)(as_strided(ours, (40, 2), (8, 0)), x)
    assert ours.tolist() == expected.tolist()


def test_an_accumulator_keeps_its_writes_after_an_error(tmp_path, place):
    body = """
        i = rd.global_id(0)
        for k in range(len(x)):
            out[i] += 60 // x[k]
    """
    out = rd.zeros(64, int, device=place.device)
    with pytest.raises(ZeroDivisionError, match="line 7"):
        kernel_of(tmp_path, body, lanes=place.lanes).forall(64)(out, np.array([2, 3, 0, 5]))
    assert set(out.tolist()) - {0} == {50}


def test_an_element_that_the_loop_never_reaches(tmp_path, place):
    body = """
        i = rd.global_id(0)
        for k in range(x[i]):
            out[i] += k + 1
    """
    kernel = kernel_of(tmp_path, body, lanes=place.lanes)
    check(kernel, (64,), place.device, np.ones(20, int), np.arange(64) % 4 * (np.arange(64) < 20))


def test_the_interior_needs_no_division_and_no_memory_for_an_accumulator(tmp_path):
    body = """
        i = rd.global_id(0)
        for k in range(len(x)):
            out[i] += x[(i + 1) % len(x)] * x[k]
    """
    source = kernel_of(tmp_path, body, lanes=1).source(np.zeros(1), np.zeros(1))
    setup, interior = source[source.index("span:") : source.index("\nedge:")].split("%counter", 1)
    assert "sdiv" in setup
    assert "sdiv" not in interior
    # Checks return from the function, and so does the poll for Ctrl-C.
    assert interior.count("ret i32") == 1
    loop = interior[: interior.index("ret i32")]
    assert not [x for x in loop.splitlines() if "store double" in x and ".slot" not in x]


def test_uneven_nested_loops_run_as_scalar_code(tmp_path):
    body = """
        i, t = rd.global_id(0), 0.0
        for a in range(N):
            for b in range(a, N):
                for c in range(b, N):
                    t = math.sqrt(t * t + a) / (b + 1.5) + c
        out[i] = t
    """
    for bound, has_vectors in [("x[i]", False), ("x[0]", True)]:
        kernel = kernel_of(
            tmp_path, body.replace("N", bound).replace("0.0", "out[rd.global_id(0)]")
        )
        source = kernel.source(np.zeros(1), np.zeros(1, int))
        assert ("x double>" in source) == (has_vectors and rd.get_simd_level() != "scalar")
