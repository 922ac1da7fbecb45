"""`raddle.compat.install`, which makes an old library's imports resolve to raddle's versions."""

import pytest
import raddle.compat
from support.processes import python, succeeds

PROGRAM = """
import importlib.util, sys
import numpy as np
import raddle.compat
if sys.argv[1] == "absent":
    importlib.util.find_spec = lambda name: None
raddle.compat.install("numba.hsa", "numba.roc")
import numba.roc
from numba import float32, hsa, void

@hsa.jit(void(float32[:], float32))
def fill(x, value):
    tile = numba.roc.shared.array(1, dtype=float32)
    tile[0] = value
    x[0] = tile[0] + float32(0.1)

x = np.zeros(1, "f4")
fill[1, 1](x, 2)
assert x[0] == np.float32(2) + np.float32(0.1)
"""


@pytest.mark.parametrize("numba", ["absent", "as it is"])
def test_numba(tmp_path, numba):
    (tmp_path / "old.py").write_text(PROGRAM)
    finished = python(tmp_path / "old.py", numba)
    assert finished.returncode == 0, finished.stderr


def test_pygpu():
    succeeds(
        """
        import raddle.compat.pygpu, raddle.compat.hsa, raddle.compat.torch, raddle.compat.paddle
        assert not {"pygpu", "numba", "torch", "paddle"} & sys.modules.keys()
        raddle.compat.install("pygpu")
        import pygpu.elemwise
        from pygpu._elemwise import arg
        from pygpu.gpuarray import GpuArray
        assert arg is pygpu.elemwise.arg
        assert type(pygpu.zeros(1, context=pygpu.init("cpu"))) is GpuArray
        with pytest.raises(ImportError, match="no blas"):
            import pygpu.blas
        """
    )


def test_other_names_are_refused():
    with pytest.raises(ValueError, match="not one of pygpu"):
        raddle.compat.install("torch")
