"""`python -m raddle check`, which must pass on good devices and report each way of failing."""

import getpass
import os
import re
from pathlib import Path

import numpy as np
import pytest
import raddle as rd
from raddle._check import supervision
from raddle._check.case import Inputs
from raddle._check.cases import pytorch
from raddle._check.comparison import differences
from raddle._check.passes import PASSES, check_device
from raddle._check.report import anonymized
from support.processes import TESTS, python

KERNELS = TESTS.parent / "crates/raddle-gpu/kernels"
# The first of these cases uses the kernel `map`, and the second does not.
TWO_CASES = ("--only=general/elementwise/arithmetic", "--only=general/elementwise/transposes")


def check(*arguments, **environment):
    """Returns the exit status, and the report with its lines unwrapped."""
    finished = python("-m", "raddle", "check", *arguments, **environment)
    return finished.returncode, " ".join((finished.stdout + finished.stderr).split())


def test_every_device_is_found_and_described():
    status, text = check("--only=general/gathers/several_axes")
    assert status == 0, text
    for device in rd.devices():
        assert f"{device}: 1 passed, 0 failed, 0 skipped" in text
    assert re.search(r"raddle [\d.]+, Python 3[\d.]+, numpy ", text)
    assert "cuda:0" not in rd.devices() or re.search(r"NVRTC .* driver for CUDA 1\d\.\d", text)


@pytest.mark.long
def test_the_small_cases_pass(device):
    passes = [f"--only={each.name}/" for each in PASSES if each.name != "large"]
    status, text = check(device, "--seconds=800", *passes)
    assert status == 0, text
    assert "time ran out" not in text


@pytest.mark.long
def test_the_cases_reach_every_built_in_kernel(standin_process):
    script = """
from raddle._check import case, cases
from raddle._raddle import _built_kernels
for each in cases.BUILT_IN:
    each.compute(case.Inputs("cuda:0", 20_011))
print(*{name for _, _, name in _built_kernels()})
"""
    finished = python("-c", script, RADDLE_SPECIALIZE_FROM=0, **standin_process)
    assert set(finished.stdout.split()) == {p.stem for p in KERNELS.rglob("*.c")}, finished.stderr


@pytest.mark.parametrize(
    ("how", "message"),
    [
        (
            "wrong",
            r"`x \+ y` \(float32\[20011\]\) differs in \d+ of 20011 values. At \[0\] it is -4",
        ),
        ("crash", r"killed by signal 6 .* The process printed: Fatal Python error"),
    ],
)
def test_a_broken_kernel_fails_its_case_alone(standin_process, how, message):
    status, text = check("cuda:0", *TWO_CASES, CUDA_STANDIN_BREAK=f"{how}:map", **standin_process)
    assert status == 1
    assert "cuda:0: 1 passed, 1 failed, 0 skipped" in text
    assert "FAILED general/elementwise/arithmetic" in text
    assert re.search(message, text), text
    assert "Inputs: float32[20011] in [-1, 1]; float32[20011] in [-1, 1]." in text
    assert str(Path.home()) not in text
    assert str(TESTS.parent) not in text


def test_bits_that_change_between_runs_fail(standin_process):
    only = "--only=general/elementwise/integers"
    status, text = check("cuda:0", only, CUDA_STANDIN_BREAK="flaky:arange", **standin_process)
    assert status == 1
    assert "but the first run on this device gave 3." in text


@pytest.mark.long
def test_a_hang_fails_its_case_alone(standin_process, monkeypatch):
    for name, value in (standin_process | {"CUDA_STANDIN_BREAK": "hang:map"}).items():
        monkeypatch.setenv(name, value)
    only = [option.removeprefix("--only=") for option in TWO_CASES]
    # A first run with time to spare fills the cache, so that compiling cannot look like a hang.
    with monkeypatch.context() as working:
        working.delenv("CUDA_STANDIN_BREAK")
        assert check_device("cuda:0", only, supervision.Clock(100)).is_good
    monkeypatch.setattr(supervision, "PATIENCE", 5)
    report = check_device("cuda:0", only, supervision.Clock(100))
    assert [(each.name, each.problems) for each in report.failures] == [
        (only[0], ["The process hung: it gave no answer for 5 s."])
    ]
    assert report.passed == only[1:]


@pytest.mark.long
def test_the_time_limit_holds_and_what_it_skips_is_named(standin_process):
    hang = {"CUDA_STANDIN_BREAK": "hang:map"}
    status, text = check("cuda:0", "--seconds=2", *TWO_CASES, **hang, **standin_process)
    assert status == 1
    assert re.search(r"NO CASE RAN on cuda:0. The check took [23] s. It skipped 2 cases", text)
    assert re.search("Skipped because the time ran out: .*general/elementwise/transposes", text)


def test_a_missing_device_fails_without_hiding_the_others():
    status, text = check("cpu", "opencl:99", *TWO_CASES)
    assert status == 1
    assert "cpu: 2 passed" in text
    assert "FAILED opening the device there is no opencl:99" in text


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("tpu", "not cpu, cuda:N or opencl:N"),
        ("--seconds=nan", "not a positive number"),
        ("--only=nothing", "no case has 'nothing'"),
    ],
)
def test_a_bad_argument_is_refused(argument, message):
    status, text = check(argument)
    assert status == 2
    assert message in text


@pytest.mark.parametrize(
    ("found", "expected", "tolerance", "message"),
    [
        (np.float32([1, -np.nan]), np.float32([1, np.nan]), 0, None),
        (np.float32([1.0001]), np.float32([1]), 1e-3, None),
        (np.float32([1.01]), np.float32([1]), 1e-3, "by more than 0.001"),
        (np.float32([np.nan]), np.float32([1]), 1e-3, "it is nan"),
        (np.array(-0.0, "f4"), np.array(0.0, "f4"), 0, "-0.0 (bits 0x80000000)"),
        (np.eye(2, dtype=int), np.ones((2, 2), int), 0, "2 of 4 values. At [0, 1] it is 0"),
        (np.ones(2, "i4"), np.ones(2, "u4"), 0, "is int32[2], but it gave uint32[2]"),
        (np.ones(1), np.ones(2), 0, "is float64[1]"),
        ("index 3", "index 4", 0, "is 'index 3', but it gave 'index 4'"),
    ],
)
def test_the_comparison(found, expected, tolerance, message):
    texts = differences({"y": found}, {"y": expected}, tolerance, "it")
    assert [message in text for text in texts] == [True] * bool(message)


def test_a_report_names_no_user_and_no_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/users/Ada King")
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    text = f'File "{os.environ["HOME"]}/env/x.py" of ada in /tmp/run-ada/y.cl, as x / 3 in a/b/c'
    assert anonymized(text) == 'File ".../x.py" of USER in .../y.cl, as x / 3 in a/b/c'


@pytest.mark.long
def test_the_function_that_a_graph_captures_never_waits(standin):
    """No test can run the case itself without a GPU, but a wait would make it fail there."""
    inputs = Inputs("cuda:0", 0)
    x = rd.Ragged(inputs.floats(3000, 32), inputs.segments(3000, 20))
    for _ in range(2):
        with standin.counting() as counts:
            y, backward = rd.vjp(pytorch.log_sum_exp, x)
            backward(y)
    assert counts.waits + counts.downloads + counts.uploads == 0
