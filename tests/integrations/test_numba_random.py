"""The xoroshiro128+ functions of the `numba.cuda` layer, against Numba's own on its CPU target."""

import numpy as np
import pytest
from raddle.compat.numba import cuda
from raddle.compat.numba.cuda import random
from support.requirements import library

library("numba")
theirs = library("numba.cuda.random")


@pytest.mark.parametrize(("seed", "start"), [(0, 0), (2**63 - 5, 77), (-1, 1)])
def test_the_states_and_draws_are_numbas(seed, start):
    @cuda.jit
    def draw(states, out):
        i = cuda.grid(1)
        out[i, 0] = random.xoroshiro128p_uniform_float32(states, i)
        out[i, 1] = random.xoroshiro128p_uniform_float64(states, i)
        out[i, 2] = random.xoroshiro128p_normal_float32(states, i)
        out[i, 3] = random.xoroshiro128p_normal_float64(states, i)

    expected_states = np.empty(300, theirs.xoroshiro128p_dtype)
    theirs.init_xoroshiro128p_states_cpu(expected_states, seed, start)
    states, out = random.create_xoroshiro128p_states(300, seed, start), np.empty((300, 4))
    assert states.copy_to_host().tolist() == expected_states.tolist()

    draw[3, 100](states, out)
    names = "uniform_float32", "uniform_float64", "normal_float32", "normal_float64"
    functions = [getattr(theirs, f"xoroshiro128p_{name}") for name in names]
    expected = np.array([[f(expected_states, i) for f in functions] for i in range(300)])
    np.testing.assert_array_equal(out[:, :2], expected[:, :2])
    np.testing.assert_allclose(out[:, 2:], expected[:, 2:], rtol=1e-6)
    assert states.copy_to_host().tolist() == expected_states.tolist()
