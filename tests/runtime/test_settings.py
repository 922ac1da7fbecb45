"""Detection of SIMD levels, and the `RADDLE_*` environment variables."""

import sys
from pathlib import Path

import pytest
import raddle as rd
from support.processes import python


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_every_level_that_the_processor_has_is_found():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    needs = {"avx2": {"avx2", "fma"}, "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"}}
    assert {level for level in needs if needs[level] <= flags} <= set(rd.simd_levels())


def test_the_environment_sets_threads_and_caps_simd():
    report = python("-m", "raddle", RADDLE_NUM_THREADS="5", RADDLE_SIMD="scalar").stdout
    assert f"raddle {rd.__version__}\nSIMD:    scalar" in report
    assert "threads: 5\ndevices: cpu" in report
    assert f"SIMD:    {rd.simd_levels()[-1]}" in python("-m", "raddle", RADDLE_SIMD="avx512").stdout


@pytest.mark.parametrize(
    "name", ["RADDLE_NUM_THREADS", "RADDLE_SIMD", "RADDLE_DEVICE", "RADDLE_SPECIALIZE_FROM"]
)
def test_an_invalid_setting_is_named(name):
    report = python("-c", "import raddle", **{name: "lots"}).stderr
    assert f"ValueError: {name}: " in report
    assert "lots" in report
