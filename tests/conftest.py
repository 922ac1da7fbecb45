import os

import numpy as np
import pytest
import raddle as rd
from hypothesis import HealthCheck, settings
from raddle._raddle import _compile_for_cuda
from tools import need

# Seeded, so that a failure repeats. RADDLE_TEST_EXAMPLES=5000 searches harder, with new seeds.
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

# Most of a run is PoCL building kernels. These halve that, by optimizing less.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
os.environ.setdefault("POCL_WORK_GROUP_METHOD", "loops")

DEVICES = [str(device) for device in rd.devices()]
TARGETS = [f"cpu-{level}" for level in rd.simd_levels()] + DEVICES[1:]


@pytest.fixture(params=DEVICES)
def device(request):
    """Each device, for tests of rules that are decided above the kernels."""
    return request.param


@pytest.fixture(params=TARGETS)
def target(request):
    """Each device, and the CPU at each SIMD level, for tests that exercise kernels."""
    name, _, level = request.param.partition("-")
    if level:
        rd.set_simd_level(level)
    return name


@pytest.fixture(params=DEVICES[1:] or [None])
def gpu(request):
    """Each device but the CPU."""
    need(request.param, "a CUDA or OpenCL device (Debian: pocl-opencl-icd)")
    return request.param


@pytest.fixture(autouse=True)
def _known_settings():
    level, threads = rd.get_simd_level(), rd.get_num_threads()
    # Enough threads to split every kind of work, however few cores there are.
    rd.set_num_threads(4)
    with np.errstate(all="ignore"):
        yield
    rd.set_simd_level(level)
    rd.set_num_threads(threads)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def nvrtc():
    try:
        _compile_for_cuda("", "KERNEL void nothing() {}", "nothing", 90)
    except RuntimeError:
        need(False, "NVRTC (pip install nvidia-cuda-nvrtc-cu12)")
