"""`numba.extending` under the Numba layers, which must never compile a stub in silence."""

import numpy as np
import pytest
import raddle as rd
from raddle.compat import hsa
from raddle.compat.numba import cuda
from support.processes import python
from support.requirements import library

library("numba")
extending = library("numba.extending")

WITHOUT_NUMBA = """
import importlib.util
import numpy as np, pytest, raddle.compat
importlib.util.find_spec = lambda name: None
raddle.compat.install("numba.cuda")
from numba import cuda
from numba.cuda.extending import intrinsic
from numba.extending import overload, register_jitable

@register_jitable
def double(v):
    return 2 * v

@register_jitable(inline="always")
def following(v):
    return v + 1

@cuda.jit
def apply(x):
    x[0] = following(double(x[0]))

x = np.array([3])
apply[1, 1](x)
assert x[0] == following(double(3)) == 7
for decorator in overload, intrinsic:
    with pytest.raises(NotImplementedError, match="device function"):
        decorator(double)
"""


def test_without_numba(tmp_path):
    (tmp_path / "program.py").write_text(WITHOUT_NUMBA)
    finished = python(tmp_path / "program.py")
    assert finished.returncode == 0, finished.stderr


def applied(jit, function):
    @jit
    def apply(x):
        x[0] = function(x[0])

    x = np.array([3.0])
    apply[1, 1](x)
    return x[0]


@pytest.mark.parametrize("jit", [cuda.jit, hsa.jit])
def test_a_function_with_another_implementation_is_refused(jit):
    def overloaded(v):
        return v

    def typed(v):
        return v

    @extending.intrinsic
    def generated(context, v):
        pass

    extending.overload(overloaded)(lambda v: lambda v: -v)
    extending.type_callable(typed)(lambda context: lambda v: v)
    for function in overloaded, typed, generated:
        with pytest.raises(rd.KernelError, match=f"{function.__name__} .* device function"):
            applied(jit, function)


def test_a_jitable_function_is_compiled():
    @extending.register_jitable
    def double(v):
        return 2 * abs(v)

    assert applied(cuda.jit, double) == 6


def test_an_overload_of_numpy_matters_only_for_its_own_types():
    @extending.overload(np.spacing)
    def of_integers(v):
        return (lambda v: 1) if v.name == "int64" else None

    assert applied(cuda.jit, np.spacing) == np.spacing(3.0)
    with pytest.raises(rd.KernelError, match=r"spacing .* numba\.extending"):
        applied(cuda.jit, lambda v: np.spacing(int(v)))
