"""The built-in GPU kernels, both general and specialized: their results, races and register use."""

import functools
import json
import re
from pathlib import Path

import numpy as np
import pytest
import raddle as rd
from raddle._raddle import _compile_for_cuda
from support.gpu_tour import WITHOUT_GENERAL_FORM
from support.oracle import assert_equal, random_array
from support.processes import TESTS, python, succeeds
from support.requirements import need

KERNELS = TESTS.parent / "crates/raddle-gpu/kernels"
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt.so")
FORMS = {"general": 2**60, "specialized": 0}


@functools.cache
def tour(device, form, **environment):
    """Runs `support.gpu_tour`, and returns each kernel's (definitions, source, name)."""
    environment |= {"RADDLE_DEVICE": device, "RADDLE_SPECIALIZE_FROM": FORMS[form]}
    finished = python("-m", "support.gpu_tour", PYTHONPATH=TESTS, **environment)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def simulated(tmp_path):
    """Returns an environment in which `opencl:0` is Oclgrind, which reports to `tmp_path/log`."""
    need(OCLGRIND.exists(), "Oclgrind (Debian: oclgrind)")
    environment = {
        "OPENCL_DYLIB_PATH": OCLGRIND,
        "OCLGRIND_DATA_RACES": 1,
        "OCLGRIND_CHECK_API": 1,
        "OCLGRIND_LOG": tmp_path / "log",
        "RADDLE_CACHE_DIR": tmp_path,
    }
    assert "opencl:0 is Oclgrind" in python("-m", "raddle", **environment).stdout
    return environment


# The general form is not `long`, so that `make test` runs each such kernel at least once.
@pytest.mark.parametrize("form", ["general", pytest.param("specialized", marks=pytest.mark.long)])
def test_every_kernel_gives_the_right_answers(gpu, form):
    expected = {path.stem for path in KERNELS.rglob("*.c")}
    expected -= WITHOUT_GENERAL_FORM if form == "general" else set()
    assert {name for _, _, name in tour(gpu, form)} == expected


@pytest.mark.parametrize(
    ("form", "group"), [("general", 256), ("specialized", 256), ("specialized", 64)]
)
@pytest.mark.long
def test_no_kernel_races_or_leaves_its_arrays(tmp_path, form, group):
    kernels = tour("opencl:0", form, OCLGRIND_MAX_WGSIZE=group, **simulated(tmp_path))
    assert f"#define GROUP {group}\n" in kernels[0][0]
    assert (tmp_path / "log").read_text() == ""


@pytest.mark.long
def test_python_kernels_do_not_race(tmp_path):
    script = f"""
        sys.path.append({str(TESTS)!r})
        from compiler import test_launches as k
        k.test_barriers_under_conditions_that_a_group_shares("opencl:0", 1)
        k.test_a_tiled_product("opencl:0", np.random.default_rng(0), 1)
        rd.kernel(k.block_sums)[2, 64](rd.zeros(2, device="opencl:0"), np.ones(100))
    """
    succeeds(script, **simulated(tmp_path))
    assert (tmp_path / "log").read_text() == ""


@pytest.mark.long
def test_no_background_thread_calls_oclgrind(tmp_path):
    """Oclgrind is not thread-safe, so a free during an allocation can crash it."""
    script = """
        x = rd.empty(9, device="opencl:0")
        threads = os.listdir("/proc/self/task")
        del x
        assert os.listdir("/proc/self/task") == threads
    """
    succeeds(script, **simulated(tmp_path))


@pytest.mark.long
def test_oclgrind_detects_races_and_invalid_writes(tmp_path):
    succeeds(
        """
        source = "KERNEL void clash(GLOBAL i64* x) { x[0] = global_id(0); x[1000] = 0; }"
        rd.RawKernel(source, "clash")[2, 2](rd.zeros(1, int, device="opencl:0"))
        """,
        **simulated(tmp_path),
    )
    log = (tmp_path / "log").read_text()
    assert "data race" in log
    assert "Invalid write" in log


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.long
def test_every_kernel_compiles_for_sm_90_without_spills(one_gpu, nvrtc, form):
    for definitions, source, name in tour(one_gpu, form):
        # Also compile each kernel with 64-bit indices, which arrays of 2 GiB or more use.
        for variant in {definitions, definitions.replace("IS_32_BIT 1", "IS_32_BIT 0")}:
            cubin, report = _compile_for_cuda(variant, source, name, 90)
            assert cubin.startswith(b"\x7fELF")
            assert f"'{name}' for 'sm_90'" in report
            # General kernels make function calls, so they may legitimately use the stack.
            if form == "specialized":
                usage = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", report)
                assert usage == ["0"] * 3, variant + report


@pytest.mark.long
def test_every_function_compiles_for_sm_90(one_gpu, nvrtc):
    script = """
        from raddle._raddle import _built_kernels, _compile_for_cuda, _functions
        for function in _functions():
            for dtype in ("i8", "f4", "f8"):
                try:
                    function(*[rd.ones(1, dtype)] * function.nin)
                except TypeError:
                    assert "bitwise" in function.__name__
        print(sum(bool(_compile_for_cuda(*kernel, 90)[0]) for kernel in _built_kernels()))
    """
    assert int(succeeds(script, RADDLE_DEVICE=one_gpu)) > 130


@pytest.mark.long
def test_a_large_scatter_keeps_index_order(gpu, rng):
    """The input needs a multi-pass sort and a multi-level scan, and one index is very frequent."""
    ids = np.where(rng.random(1_200_000) < 0.3, 70_001, rng.integers(0, 90_000, 1_200_000))
    values, expected = random_array(rng, ids.shape, "f4"), np.zeros(90_000, "f4")
    x = rd.asarray(expected, device=gpu)
    rd.add.at(x, ids, values)
    np.add.at(expected, ids, values)
    assert_equal(x, expected)
    x[ids], expected[ids] = values, values
    assert_equal(x, expected)


@pytest.mark.long
def test_few_duplicates_in_a_large_target(gpu):
    x = rd.zeros(3_000_000, "u1", device=gpu)
    x[[2_999_999, 5, 2_999_999, 5, 7]] = [1, 2, 3, 4, 5]
    assert x[[5, 7, -1]].tolist() == [4, 5, 3]
    assert rd.flatnonzero(x).size == 3


@pytest.mark.long
def test_many_axes_that_cannot_be_merged(gpu, rng):
    a = random_array(rng, (2,) * 13, "i2")
    axes, x = rng.permutation(13), rd.asarray(a, device=gpu)
    assert_equal(x.transpose(axes) + x, a.transpose(axes) + a)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("width", [1, 3, 4, 40])
@pytest.mark.long
def test_pooling_has_the_bits_of_the_cpu(gpu, rng, dtype, width):
    lengths = np.array([0, *rng.geometric(0.1, 500), 70_000 // width, 300])
    values, segments = (
        random_array(rng, (lengths.sum(), width), dtype),
        rd.Segments.from_lengths(lengths),
    )
    values[::97] *= 2**-130 if dtype != "float16" else 2**-20
    for op in ("sum", "mean", "max", "min"):
        ours, cpus = (
            rd.segment_reduce(rd.asarray(values, device=d), segments, op, empty=0)
            for d in (gpu, "cpu")
        )
        assert ours.device == gpu
        assert_equal(ours, cpus.numpy())


@pytest.mark.slow
def test_offsets_past_32_bits(gpu):
    size = 2**32 + 2**21
    x = rd.empty(size, "u1", device=gpu)
    sparse = x[:: 2**11]
    sparse[...] = rd.arange(sparse.size, device=gpu).astype("u1")
    expected = np.arange(sparse.size).astype("u1")
    x[[size - 1, 0]] = 7, 0
    rd.add.at(x, [size - 1, size - 1], 1)
    assert x[[size - 1, 2**32 + 2**11]].tolist() == [9, 1]
    assert_equal(sparse[sparse > 200], expected[expected > 200])
    total = rd.segment_reduce(sparse, rd.Segments.from_lengths([sparse.size]), "sum")
    assert total.item() == expected.sum()
