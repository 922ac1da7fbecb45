"""The stand-in's count of sectors, on kernels whose pattern of access is known."""

import numpy as np
import pytest
import raddle as rd
from cuda_standin import LEGACY_STREAM, Sectors

DEVICE = "cuda:0"
BLOCKS, THREADS = 3, 64
WARPS = BLOCKS * THREADS // 32

# Each is a statement of thread `t` and lane `lane`, with the counts of one warp. `n` is 8.
PATTERNS = {
    "coalesced": ("y[t] = x[t];", Sectors(4, 4, 0, 4, 2)),
    "permuted": ("y[t ^ 31] = x[t ^ 21];", Sectors(4, 4, 0, 4, 2)),
    "strided": ("y[2 * t] = x[8 * t];", Sectors(32, 8, 0, 32, 2)),
    "broadcast": ("y[t] = x[t - lane];", Sectors(1, 4, 0, 1, 2)),
    "misaligned": ("y[t + 1] = x[t + 1 + (t - lane)];", Sectors(5, 5, 0, 5, 2)),
    "vector": ("((int4*)y)[t] = ((int4*)x)[t];", Sectors(16, 16, 0, 16, 2)),
    "bytes": ("((char*)y)[t] = ((char*)x)[t];", Sectors(1, 1, 0, 1, 2)),
    "atomic": ("atomicAdd(y + t / 16, 1);", Sectors(0, 0, 1, 0, 1)),
    "a run for each thread": (
        "LOOP(k, n) y[8 * t + k] = x[8 * t + k];",
        Sectors(256, 256, 0, 32, 16),
    ),
    "the same address again": (
        "LOOP(k, n) ((volatile int*)y)[t] = ((volatile int*)x)[t];",
        Sectors(32, 32, 0, 4, 16),
    ),
    "half of the lanes": ("if (lane < 16) y[t] = 1;", Sectors(0, 2, 0, 0, 1)),
    # Every lane stores once, in an iteration of its own among eight.
    "divergent iterations": (
        "LOOP(k, n) if (lane % 8 == k) ((volatile int*)y)[t] = 1;",
        Sectors(0, 32, 0, 0, 8),
    ),
    # The lanes skip different iterations, so their nth stores belong to different requests.
    "skipped iterations": (
        "LOOP(k, n) if (lane % 8 != k) y[1024 * k + t] = 1;",
        Sectors(0, 32, 0, 0, 8),
    ),
    "inner loops of different lengths": (
        "LOOP(j, n) LOOP(k, 1 + lane % 2 * n / 8) y[1024 * (2 * j + k) + t] = 1;",
        Sectors(0, 64, 0, 0, 16),
    ),
    "calls": ("store(y + t); if (lane % 2) store(y + t); store(y + t);", Sectors(0, 12, 0, 0, 3)),
    "shared and local memory": (
        "SHARED volatile int s[64]; volatile int own[8]; own[lane % n] = 1; s[t % 64] = own[0];",
        Sectors(),
    ),
}


@pytest.fixture(scope="module")
def kernel():
    cases = "\n".join(
        f"case {k}: {{ {text} }} break;" for k, (text, _) in enumerate(PATTERNS.values())
    )
    source = f"""
    #define LOOP(k, count) _Pragma("unroll 1") for (int k = 0; k < count; k++)
    __device__ __noinline__ void store(volatile int* to) {{ *to = 1; }}
    KERNEL void pattern(i32* y, i32* x, i32 which, i32 n) {{
        const int t = global_id(0), lane = t % 32;
        switch (which) {{ {cases} }}
    }}"""
    return rd.RawKernel(source, "pattern")[BLOCKS, THREADS]


@pytest.fixture
def launch(standin, kernel):
    y, x = (rd.zeros(1 << 15, "i4", device=DEVICE) for _ in range(2))
    return lambda name: kernel(y, x, np.int32(list(PATTERNS).index(name)), np.int32(8))


@pytest.mark.parametrize("is_reversed", ["0", "1"])
@pytest.mark.parametrize("name", PATTERNS)
def test_a_known_pattern(standin, monkeypatch, launch, name, is_reversed):
    monkeypatch.setenv("CUDA_STANDIN_REVERSED", is_reversed)
    with standin.counting_sectors() as traffic:
        launch(name)
    expected = Sectors(*(WARPS * count for count in vars(PATTERNS[name][1]).values()))
    assert traffic.by_kernel == {"pattern": expected}


def test_only_the_work_of_the_block_is_counted(standin, launch):
    other = standin.OtherLibrary()
    address = other.allocate(1024)
    launch("strided")
    with standin.counting() as calls, standin.counting_sectors() as traffic:
        launch("coalesced")
        launch("coalesced")
        other.memset(address + 31, 0, 2, LEGACY_STREAM)
        other.copy(address, address + 512, 96, LEGACY_STREAM)
    assert calls.waits == 0
    assert traffic.by_kernel == {
        "pattern": Sectors(8 * WARPS, 8 * WARPS, 0, 8 * WARPS, 4 * WARPS),
        "memset": Sectors(written=2),
        "memcpy": Sectors(read=3, written=3, fetched=3),
    }
    assert traffic.bytes == traffic.bytes_past_l1 == 32 * (16 * WARPS + 8)
    other.free(address)
