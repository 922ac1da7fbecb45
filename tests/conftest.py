import os

import numpy as np
import pytest
import raddle as rd
from hypothesis import HealthCheck, settings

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
