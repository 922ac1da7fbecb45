"""`numba.cuda` kernels beside a real Numba, whose CPU target is the reference for types."""

from support.processes import python
from support.requirements import library

PROGRAM = """
import numpy as np
import raddle.compat
raddle.compat.install("numba.cuda")
import numba
from numba import cuda, float32, int16, void

@numba.njit(error_model="numpy")
def mix(out, i1, u1, u4, u8, f4):
    out[0], out[1], out[2], out[3] = u1 * u1, u1 - i1, u4 + u4, (u1 - u4) >> 60
    out[4], out[5], out[6], out[7] = (u8 + 1) >> 60, u8 >> 60, i1 << 20, i1 // (u1 - 200)
    out[8], out[9], out[10], out[11] = f4 * 3, f4 * i1, f4 * 0.3, f4**3
    out[12], out[13], out[14] = max(f4, 0.3), f4 if i1 > 0 else 0.7, float(f4) * f4
    out[15], out[16], out[17] = -u4, int(u8) >> 60, u8 * 0x9E3779B97F4A7C15 >> 60
    out[18] = abs(complex(f4, f4) * 0.3 - complex(0, f4 * 0.3))
    for k in numba.prange(2):
        out[19] += int16(40_000 + k) * float32(0.1)

@cuda.jit(void(numba.float64[::1], numba.int8, numba.uint8, numba.uint32, numba.uint64, float32))
def kernel(out, i1, u1, u4, u8, f4):
    own = cuda.local.array(20, numba.float64)
    own[19] = 0
    mix(own, i1, u1, u4, u8, f4)
    for k in range(20):
        out[k] = own[k]

numbers = np.int8(-100), np.uint8(200), np.uint32(4e9), np.uint64(2**63 + 5), np.float32(0.1)
expected, out = np.zeros(20), np.zeros(20)
mix(expected, *numbers)
kernel[1, 1](out, *(x.item() for x in numbers))
assert mix.signatures, "Numba itself compiles the call on the host"
np.testing.assert_array_equal(out, expected)
"""


def test_a_kernel_calls_an_njit_function_and_agrees_with_numba(tmp_path):
    library("numba")
    (tmp_path / "program.py").write_text(PROGRAM)
    finished = python(tmp_path / "program.py")
    assert finished.returncode == 0, finished.stderr
