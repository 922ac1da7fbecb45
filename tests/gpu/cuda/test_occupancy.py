"""What ptxas reports for sm_90: no spills in hot kernels, and no low occupancy without a reason."""

import pytest
from cuda_standin.ptxas_report import kernel_reports, occupancy, table
from support.gpu_tour import WITHOUT_GENERAL_FORM
from support.processes import TESTS, python

KERNELS = TESTS.parent / "crates/raddle-gpu/kernels"


@pytest.mark.parametrize(
    ("registers", "shared_bytes", "threads", "warps"),
    [
        (32, 0, 256, 64),
        (33, 0, 256, 48),
        (64, 0, 256, 32),
        (65, 0, 256, 24),
        (72, 0, 128, 28),
        (255, 0, 256, 8),
        (16, 0, 32, 32),
        (16, 0, 96, 63),
        (16, 56 << 10, 256, 32),
        (16, (56 << 10) + 1, 256, 24),
    ],
)
def test_the_occupancy_of_known_shapes(registers, shared_bytes, threads, warps):
    assert occupancy(registers, shared_bytes, threads) == warps / 64


FAULTY_KERNELS = """
import raddle as rd
def run(name, body, bounds=""):
    source = f"KERNEL void {bounds} {name}(f64* x) {{ const int t = threadIdx.x; {body}\\n }}"
    x, kernel = rd.asarray([0.0] * 64), rd.RawKernel(source, name)
    kernel[1, 64](x)
    rd.synchronize()
tile = "SHARED volatile f64 s[4096]; s[t] = 1; x[t] = s[t];"
table = "volatile f64 own[64]; own[t] = 1; x[t] = own[t];"
run("plain", "x[t] = sin(x[t]);")
run("sparse", tile)
run("sparse_on_purpose", tile + "x[t]++; // Low occupancy: the test needs it.")
run("stacked", table)
run("stacked_on_purpose", table + "x[t]++; // Stack array: the test needs it.")
each = '_Pragma("unroll") for (int k = 0; k < 40; k++)'
held = f"volatile f64* v = x; f64 own[40]; {each} own[k] = v[k]; {each} v[k] = own[39 - k];"
run("spilled", held, "__launch_bounds__(1024, 2)")
"""


def test_the_command_finds_each_fault(standin_process):
    finished = python(TESTS / "cuda_standin/ptxas_report.py", "-c", FAULTY_KERNELS)
    rows = [line.split(maxsplit=9) for line in finished.stdout.splitlines()[1:]]
    assert {row[0]: row[9:] for row in rows} == {
        "plain": [],
        "sparse": ["low occupancy"],
        "sparse_on_purpose": [],
        "stacked": ["stack"],
        "stacked_on_purpose": [],
        "spilled": ["spills, stack"],
    }, finished.stderr
    assert finished.returncode == 1


def assert_no_faults(reports):
    faulty = [report for report in reports if report.faults]
    assert not faulty, "\n" + table(faulty)


@pytest.mark.long
@pytest.mark.parametrize("specialize_from", [2**60, 0], ids=["general", "specialized"])
def test_the_built_in_kernels(standin_process, specialize_from):
    environment = standin_process | {"RADDLE_SPECIALIZE_FROM": specialize_from}
    reports = kernel_reports(["-m", "support.gpu_tour"], environment)
    expected = {path.stem for path in KERNELS.rglob("*.c")}
    expected -= WITHOUT_GENERAL_FORM if specialize_from else set()
    assert {report.name for report in reports} == expected
    assert all(report.is_hot == (specialize_from == 0) for report in reports)
    assert_no_faults(reports)


@pytest.mark.long
def test_generated_kernels(standin_process):
    script = """
from raddle._check import case, cases
for each in cases.COMPILED:
    each.compute(case.Inputs("cuda:0", 20_011))
"""
    reports = [k for k in kernel_reports(["-c", script], standin_process) if k.name == "run"]
    assert len(reports) >= 8
    assert_no_faults(reports)
