"""The peers' side of the GPU's benchmarks, run on their CPU back ends and compared with raddle."""

from support.gpu_benchmarks import race
from support.requirements import library

library("torch")
library("numba")


def test_every_spelling_agrees_with_raddle():
    finished, rows = race("cpu", "--seconds=850", NUMBA_ENABLE_CUDASIM=1)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert len(rows) == 48
    assert "\n- " not in finished.stdout.replace("\n- Not racing: JAX", "")
    assert sum("Numba-CUDA" in row[3] for row in rows) == 4
