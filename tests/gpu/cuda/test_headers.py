"""CUDA C++ that includes headers, in a `RawKernel`."""

import sys
from pathlib import Path

import numpy as np
import pytest
import raddle as rd
from support.requirements import need

HEADERS = ["nvidia/cuda_runtime/include/cuda_fp16.h", "nvidia/cu13/include/cuda_fp16.h"]


@pytest.fixture(params=["cuda:0"])
def cuda(request):
    need(request.param in rd.devices(), "a CUDA device or the stand-in")
    return request.param


@pytest.fixture
def _cudas_headers():
    found = any((Path(folder) / header).exists() for folder in sys.path for header in HEADERS)
    need(found, "CUDA's headers (pip install nvidia-cuda-runtime-cu12 nvidia-cuda-cccl-cu12)")


def test_the_standard_headers(cuda):
    source = """
    #include <cstdint>
    #include <cfloat>
    #include <climits>
    #include <cmath>
    #include <stdint.h>
    __global__ void k(std::int64_t* x, uint8_t n) {
        x[0] = INT64_MIN, x[1] = UINT_MAX, x[2] = std::sqrt((double)n), x[3] = 1 / FLT_EPSILON;
    }
    """
    x = rd.zeros(4, "i8", device=cuda)
    rd.RawKernel(source, "k")[1, 1](x, np.uint8(49))
    assert x.tolist() == [-(2**63), 2**32 - 1, 7, 2**23]


@pytest.mark.usefixtures("_cudas_headers")
@pytest.mark.parametrize("first", ["cstdint", "cuda/std/cstdint"])
def test_cudas_own_headers(cuda, first):
    source = f"""
    #include <{first}>
    #include <cuda_fp16.h>
    #include <cuda_bf16.h>
    #include <cuda/std/limits>
    #include <cstdint>
    __global__ void k(int32_t* out, const __half* x, const __nv_bfloat16* y) {{
        out[0] = __half2float(x[0]) + __bfloat162float(y[0]);
        out[1] = cuda::std::numeric_limits<int16_t>::max();
    }}
    """
    out, launch = rd.zeros(2, "i4", device=cuda), rd.RawKernel(source, "k")[1, 1]
    x, y = rd.full(1, 3, "f2", device=cuda), rd.full(1, 4, rd.bfloat16, device=cuda)
    launch(out, x, y)
    assert out.tolist() == [7, 32767]
    with pytest.raises(TypeError, match=r"argument 1 is an array of bfloat16, .* one of float16"):
        launch(out, y, x)


def test_a_missing_header_says_where_to_get_it(cuda):
    with pytest.raises(rd.KernelError, match=r"(?s)absent\.h.*pip install nvidia-cuda-runtime"):
        rd.RawKernel("#include <absent.h>", "k")[1, 1](rd.zeros(1, device=cuda))


def test_templates_namespaces_and_qualifiers_keep_their_types(cuda):
    source = """
    namespace app {
    template <class T>
    __global__ void k(T* __restrict__ x, const volatile T* y, const T a, bool b) {
        x[0] = b ? a + y[0] : 0;
    }
    }
    """
    x, y = rd.zeros(1, "i2", device=cuda), rd.ones(1, "i2", device=cuda)
    y.flags.writeable = False
    launch = rd.RawKernel(source, "app::k<short>", options=["--fmad=true"])[1, 1]
    launch(x, y, np.int16(2), np.True_)
    assert x.item() == 3
    with pytest.raises(TypeError, match="argument 1 is an array of float16"):
        launch(x, y.astype("f2"), np.int16(2), np.True_)
