"""The fixtures that run a test on every device, and the rule for which tests are `long`."""

import os

import cuda_standin
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from support.processes import TESTS
from support.requirements import need

# raddle records its search path for NVRTC at import, so activate the stand-in before importing it.
cuda_standin.activate()

import raddle as rd  # noqa: E402
from raddle._raddle import _allow_avx512_extensions, _compile_for_cuda  # noqa: E402

# Hypothesis uses fixed seeds by default, so that a failure repeats. Setting RADDLE_TEST_EXAMPLES
# changes the number of examples, and draws new seeds.
examples = os.environ.get("RADDLE_TEST_EXAMPLES")
settings.register_profile(
    "raddle",
    max_examples=int(examples or 300),
    derandomize=examples is None,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("raddle")

# PoCL spends most of a test run compiling kernels. These settings halve that time by optimizing
# less.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")

# Make the kernel compiler verify its IR after every pass, here and in subprocesses.
os.environ.setdefault("RADDLE_VERIFY_IR", "1")

DEVICES = [str(device) for device in rd.devices()]
TARGETS = [f"cpu-{level}" for level in rd.simd_levels()] + DEVICES[1:]


def pytest_configure(config):
    config.addinivalue_line("markers", "sweep: tries many dtypes and shapes, so is long on a GPU")


def pytest_addoption(parser):
    parser.addoption("--no-long", action="store_true", help="leave out the tests marked long")
    parser.addoption("--skylake", action="store_true", help="use no later extension of AVX-512")


def is_long(item):
    """Whether `make test` skips this test. Compiling for a GPU is what takes the time, so
    `make test` uses only the first GPU, and runs no `sweep` there."""
    marks = {mark.name for mark in item.iter_markers()}
    skipped_gpus = DEVICES[1:] if "sweep" in marks else DEVICES[2:]
    return bool(marks & {"long", "slow"}) or any(gpu in item.name for gpu in skipped_gpus)


def pytest_report_header():
    note = " (cuda:0 is the stand-in, not a GPU)" if cuda_standin.is_active() else ""
    return f"devices: {', '.join(DEVICES)}{note}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        # Make `-k cuda:0` also select the tests that get the stand-in from a fixture.
        if {"standin", "standin_process"} & set(item.fixturenames):
            item.extra_keyword_matches.add("cuda:0")
        if is_long(item):
            item.add_marker("long")
    if config.getoption("--no-long"):
        config.hook.pytest_deselected(items=[item for item in items if is_long(item)])
        items[:] = [item for item in items if not is_long(item)]


@pytest.fixture(params=DEVICES)
def device(request):
    """Runs the test on each device, with the CPU only at its default SIMD level."""
    return request.param


@pytest.fixture(params=TARGETS)
def target(request):
    """Runs the test on each GPU, and on the CPU at each SIMD level. The value is a device name."""
    name, _, level = request.param.partition("-")
    if level:
        rd.set_simd_level(level)
    return name


@pytest.fixture(params=DEVICES[1:] or [None])
def gpu(request):
    """Runs the test on each CUDA or OpenCL device."""
    need(request.param, "a CUDA or OpenCL device (Debian: pocl-opencl-icd)")
    return request.param


@pytest.fixture(params=DEVICES[1:2] or [None])
def one_gpu(request):
    """Runs the test on the first GPU only, for tests whose result does not depend on the GPU."""
    need(request.param, "a CUDA or OpenCL device (Debian: pocl-opencl-icd)")
    return request.param


@pytest.fixture(autouse=True)
def _fixed_settings(pytestconfig):
    """Gives each test four threads, and restores the thread count and SIMD level afterwards."""
    level, threads = rd.get_simd_level(), rd.get_num_threads()
    # Four threads exercise every multithreaded code path, even on a machine with fewer cores.
    rd.set_num_threads(4)
    _allow_avx512_extensions(not pytestconfig.getoption("--skylake"))
    with np.errstate(all="ignore"):
        yield
    rd.set_simd_level(level)
    rd.set_num_threads(threads)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def nvrtc():
    """Skips the test unless NVRTC, NVIDIA's run-time compiler, can be loaded."""
    try:
        _compile_for_cuda("", "KERNEL void nothing() {}", "nothing", 90)
    except RuntimeError:
        need(False, "NVRTC (pip install nvidia-cuda-nvrtc-cu12)")


@pytest.fixture
def standin():
    """Returns the `cuda_standin` package, and skips the test unless `cuda:0` is the stand-in."""
    if cuda_standin.has_real_driver():
        pytest.skip("cuda:0 is a real GPU")
    need(cuda_standin.is_active(), cuda_standin.missing_requirement())
    return cuda_standin


@pytest.fixture
def standin_process():
    """Returns environment variables that make the stand-in a subprocess's default device.

    This works even on a machine with a real GPU. The subprocess can import `cuda_standin`.
    """
    missing = cuda_standin.missing_requirement()
    need(not missing, missing)
    environment = cuda_standin.environment()
    environment["PYTHONPATH"] += f"{os.pathsep}{TESTS}"
    return environment | {"RADDLE_DEVICE": "cuda:0"}


@pytest.fixture(params=[1, 200_001], ids=["small", "large"])
def n(request):
    """The number of times to repeat a small input: once, and enough to use several threads."""
    return request.param
