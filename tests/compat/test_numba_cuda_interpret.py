"""`interpret` on kernels of `numba.cuda`, which must give what the compiled kernel gives."""

import numpy as np
from raddle.compat.numba import cuda, types
from raddle.compat.numba.cuda import random


@cuda.jit(device=True)
def mean(a, b):
    return (a + b) // 2


@cuda.jit
def tour(out, pixels, counts, states):
    x, y = cuda.grid(2)
    own, i = cuda.threadIdx.x, y * cuda.gridsize(2)[0] + x
    tile = cuda.shared.array((2, 4), types.uint8)
    tile[cuda.threadIdx.y, own] = pixels[i] + 256
    cuda.shared.array(0, types.int32)[own + cuda.threadIdx.y * cuda.blockDim.x] = i
    out[i, 0] = cuda.syncthreads_count(pixels[i] > 240) + cuda.syncthreads_and(i) * 10
    out[i, 1] = mean(tile[0, own], tile[1, 3 - own]) + cuda.threadIdx.z
    dynamic = cuda.shared.array(0, types.int32)
    out[i, 2] = dynamic[len(dynamic) - 1 - own] + cuda.blockIdx.x * cuda.gridDim.x
    bits = types.int32(i)
    out[i, 3] = cuda.popc(bits) + cuda.brev(bits) + 64 * cuda.clz(bits) + 4096 * cuda.ffs(bits)
    out[i, 4] = cuda.fma(0.1, i * 10.0, -1.0 * i) + cuda.selp(i > 2, 0, 1) * cuda.fp16.hadd(i, 0.1)
    out[i, 5] = random.xoroshiro128p_uniform_float32(states, i)
    cuda.atomic.add(counts, 0, i)
    cuda.atomic.sub(counts, 1, 1)
    cuda.atomic.inc(counts, 2, 4)
    cuda.atomic.dec(counts, 3, 6)
    cuda.atomic.xor(counts, 4, i * i)
    cuda.atomic.max(counts, 5, i)
    cuda.atomic.cas(counts, 6, 0, 7)


def test_an_interpreted_launch_gives_the_compiled_result():
    results = []
    for launcher in (tour, tour.interpret):
        out, counts = np.zeros((16, 6)), cuda.to_device(np.zeros(7, np.uint32))
        states = random.create_xoroshiro128p_states(16, seed=1)
        launcher[2, (4, 2), 0, 32](out, np.arange(235, 251, dtype=np.uint8), counts, states)
        results.append(
            (out.tolist(), counts.copy_to_host().tolist(), states.copy_to_host().tolist())
        )
    assert results[0] == results[1]
    assert results[1][0][0][1] == (235 + 246) // 2


def test_forall_launches_whole_blocks():
    seen = []
    cuda.jit(lambda: seen.append(cuda.grid(1))).interpret.forall(3, tpb=2)()
    assert seen == [0, 1, 2, 3]
