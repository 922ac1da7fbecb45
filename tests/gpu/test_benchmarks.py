"""`make bench ARGS=cuda:0`, run on the stand-in with NumPy as its peer."""

import ast
import importlib.util
import time

import pytest
from support.gpu_benchmarks import race
from support.processes import TESTS

ONLY_NUMPY = ("--without=PyTorch", "--without=JAX", "--without=Numba-CUDA")


def job_names(path):
    statements = ast.parse(path.read_text()).body
    (jobs,) = (s.value for s in statements if ast.unparse(s).startswith("JOBS = "))
    return [node.id for node in ast.walk(jobs) if isinstance(node, ast.Name)]


@pytest.mark.parametrize("group", ["index", "segment", "math", "order", "gradients"])
def test_the_gpu_has_each_job_of_the_cpu(group):
    folder = TESTS.parent / "benchmarks"
    assert job_names(folder / f"gpu/{group}.py") == job_names(folder / f"{group}.py")


def test_a_run_reports_its_progress_and_disowns_its_times(standin):
    finished, rows = race("cuda:0", "add_row", "stencil", *ONLY_NUMPY)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert [row[3].split()[:1] for row in rows] == [["NumPy"], []]
    assert "stencil: no peer ran, so the result was compared with raddle's" in finished.stdout
    assert "THE TIMES MEAN NOTHING" in finished.stdout
    assert "100%|" in finished.stderr


@pytest.mark.long
def test_every_job_runs(standin):
    finished, rows = race("cuda:0", *ONLY_NUMPY, "--seconds=850")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert len(rows) == (48 if importlib.util.find_spec("numba") else 40)
    assert all(float(row[2]) > 0 for row in rows)


@pytest.mark.parametrize(
    ("job", "kernel", "peer"),
    [
        ("add_row", "map", "NumPy"),
        pytest.param("stencil", "run", "the CPU", marks=pytest.mark.long),
    ],
)
def test_a_wrong_answer_gets_no_ratio(standin, job, kernel, peer):
    finished, rows = race("cuda:0", job, *ONLY_NUMPY, CUDA_STANDIN_BREAK=f"wrong:{kernel}")
    assert finished.returncode == 1
    assert f"FAILED {job}: {peer} disagrees with raddle" in finished.stdout
    assert [row[4] for row in rows] == ["FAILED"]
    assert "geometric mean" not in finished.stdout


@pytest.mark.long
def test_a_crash_costs_only_its_job(standin):
    jobs = ("transpose", "add_row")
    finished, rows = race("cuda:0", *jobs, *ONLY_NUMPY, CUDA_STANDIN_BREAK="crash:transpose")
    assert finished.returncode == 1
    assert "FAILED transpose: the process died during raddle" in finished.stdout
    assert float(rows[1][4]) >= 0


@pytest.mark.long
def test_the_time_budget_holds_through_a_hang(standin):
    started, options = time.monotonic(), ("transpose", "add_row", "--seconds=10", *ONLY_NUMPY)
    finished, _ = race("cuda:0", *options, CUDA_STANDIN_BREAK="hang:transpose")
    assert time.monotonic() - started < 20
    assert finished.returncode == 1
    assert "Not run for lack of time: " in finished.stdout


@pytest.mark.long
def test_sizes_shrink_to_fit_the_device(standin):
    memory = {"CUDA_STANDIN_MEMORY": 12 << 20}
    finished, _ = race("cuda:0", "add_row", *ONLY_NUMPY, "--scale=16", **memory)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert "every row | 0.00977 |" in finished.stdout


@pytest.mark.long
def test_a_missing_device_is_explained():
    finished, _ = race("opencl:99", "add_row", *ONLY_NUMPY)
    assert finished.returncode == 1
    assert "there is no opencl:99" in finished.stdout
