"""Generated kernels agree with Python running them on NumPy scalars."""

import os
import re
import runpy

import numpy as np
import pytest
import raddle as rd
from raddle._compiler.cpu import outlining
from raddle._raddle import _compile_for_cuda
from support.kernel_oracle import load, run_both
from support.oracle import assert_equal
from support.processes import python
from support.random_kernels import arrays
from support.random_kernels.scalars import NUMPY_MATH, SLOTS, UPDATES, cast, divisor, write_program

COUNT = int(os.environ.get("RADDLE_TEST_EXAMPLES", "24"))
ITEMS = 45


def prepared(seed, folder):
    """Returns a random kernel function, its Python twin's source, and arguments for both."""
    source, twin, dtypes = write_program(seed)
    (folder / f"program{seed}.py").write_text(source)
    rng = np.random.default_rng(seed)
    odd = [0, 1, -1, 77, 200, -128, 2**31, 2**63, -(2**63), 0.25, np.inf, np.nan]
    numbers = np.where(
        rng.random((4, 60)) < 0.15, rng.choice(odd, (4, 60)), rng.integers(-12, 20, (4, 60)) / 2
    )
    inputs = [
        np.array([cast(x, dtype) for x in row]) for row, dtype in zip(numbers, dtypes, strict=True)
    ]
    inputs[3] = inputs[3][::-1]
    bins = np.zeros((len(UPDATES), ITEMS), rng.choice(["u1", "i2", "u4", "i8"]))
    outputs = [np.zeros((6, ITEMS)), np.zeros((SLOTS, ITEMS)), bins]
    arguments = [*outputs, *inputs, np.float32(1.5), ITEMS]
    return runpy.run_path(str(folder / f"program{seed}.py"))["program"], twin, arguments


def check(seed, folder, device, lanes):
    function, twin, arguments = prepared(seed, folder)
    ours = [rd.array(x, device=device) for x in arguments[:3]]
    kernel = rd.kernel(function, lanes=lanes)
    launch = kernel[9, 5] if seed % 2 else kernel.forall(ITEMS)

    names = {"np": np, "math": NUMPY_MATH, "cast": cast, "divisor": divisor}
    exec(twin, names)
    try:
        for i in range(ITEMS):
            names["program"](*arguments, i)
    except ZeroDivisionError:
        with pytest.raises(ZeroDivisionError):
            launch(*ours, *arguments[3:])
        return
    launch(*ours, *arguments[3:])
    for found, expected in zip(ours, arguments, strict=False):
        assert_equal(found, expected)


@pytest.mark.parametrize("seed", range(COUNT))
def test_on_the_cpu(seed, tmp_path):
    for level, lanes in zip(reversed(rd.simd_levels()), [[1, 8, 16], [4]], strict=False):
        rd.set_simd_level(level)
        for count in lanes:
            check(seed, tmp_path, "cpu", count)


@pytest.mark.parametrize("seed", range(COUNT // 3))
def test_cut_into_parts_as_a_long_kernel_is(seed, tmp_path, monkeypatch):
    for name, value in {"LONG_KERNEL": 0, "PART_LINES": 60, "FEWEST_LINES": 1}.items():
        monkeypatch.setattr(outlining, name, value)
    check(seed, tmp_path, "cpu", 8 if seed % 4 else 1)


@pytest.mark.parametrize("seed", range(COUNT // 3))
def test_on_a_gpu(seed, tmp_path, gpu):
    check(seed, tmp_path, gpu, None)


@pytest.mark.long
def test_in_the_form_for_large_launches(gpu):
    arguments = "-m", "pytest", "-q", "-k", f"on_a_gpu and {gpu}", __file__
    finished = python(*arguments, RADDLE_SPECIALIZE_FROM=0)
    assert finished.returncode == 0, finished.stdout


@pytest.mark.parametrize("seed", range(COUNT // 3))
def test_generated_cuda_compiles(seed, tmp_path, gpu, nvrtc):
    function, _, arguments = prepared(seed, tmp_path)
    source = rd.kernel(function).source(rd.asarray(arguments[0], device=gpu), *arguments[1:])
    assert _compile_for_cuda("#define GROUP 256\n", source, "run", 90)[0].startswith(b"\x7fELF")


# The limits that docs/kernel-arrays.md gives, in the words of their errors.
LIMITS = "may be a view of|on some paths|different arrays|no memory|temporary array|fixed number"


def check_arrays(seed, folder, device, lanes=None):
    """Checks one random kernel. One that is past a limit is replaced, but few are."""
    features = [name for nth, name in enumerate(arrays.FEATURES) if seed % 6 == nth]
    for attempt in range(12):
        source, arguments = arrays.write_array_program(12 * seed + attempt, features)
        function, group_size = load(folder, source)["program"], 7 if "groups" in features else None
        try:
            found, expected = run_both(function, arrays.ITEMS, arguments, device, lanes, group_size)
            break
        except rd.KernelError as refusal:
            if not re.search(LIMITS, str(refusal)):
                raise
    else:
        pytest.fail("every kernel was refused")
    for ours, pythons in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, pythons, source.removeprefix(arrays.HEADER))


@pytest.mark.parametrize("seed", range(COUNT // 2))
def test_small_arrays_on_the_cpu(seed, tmp_path):
    check_arrays(seed, tmp_path, "cpu", 1 if seed // 6 % 2 else 8)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(COUNT // 4))
def test_small_arrays_on_each_gpu(seed, tmp_path, gpu):
    check_arrays(seed, tmp_path, gpu)
