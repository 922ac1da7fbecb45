"""The stand-in's warp instructions, against their definitions in NumPy."""

import numpy as np
import pytest
import raddle as rd
from support.processes import python

DEVICE = "cuda:0"
LANES = np.arange(32)
BITS = 1 << LANES
VALUES = np.random.default_rng(0).integers(-3, 4, 32).astype("i4") * 0x01020305
UNSIGNED = VALUES.view("u4")


def lanes_where(is_member):
    return (is_member * BITS).sum(-1)


def nth_set_bit(bits, nth):
    found = np.flatnonzero(bits & BITS)
    return found[nth] if -len(found) <= nth < len(found) else -1


# Each is a C expression of `v` and `lane`, with its value in each lane.
EXPRESSIONS = {
    "__shfl_sync(ALL, v, 31 - lane)": VALUES[::-1],
    "__shfl_sync(ALL, v, 11, 8)": VALUES[LANES // 8 * 8 + 3],
    "__shfl_up_sync(ALL, v, 3)": VALUES[np.where(LANES < 3, LANES, LANES - 3)],
    "__shfl_down_sync(ALL, v, 3, 8)": VALUES[np.where(LANES % 8 > 4, LANES, LANES + 3)],
    "__shfl_xor_sync(ALL, v, 5)": VALUES[LANES ^ 5],
    "lane < 8 ? __shfl_down_sync(0xff, v, 4) : 0": [*VALUES[4:8], *[0xCDCDCDCD] * 4, *[0] * 24],
    "__ballot_sync(ALL, v > 0)": lanes_where(VALUES > 0),
    "__ballot_sync(0xffff << (lane & 16), 1)": 0xFFFF << (LANES & 16),
    "__any_sync(ALL, lane == 9) + 2 * __any_sync(ALL, v == 1)": 1,
    "__all_sync(ALL, lane != 9) + 2 * __all_sync(ALL, v != 1)": 2,
    "__uni_sync(ALL, lane == 9) + 2 * __uni_sync(ALL, v == 1)": 2,
    "__match_any_sync(ALL, v)": lanes_where(VALUES[:, None] == VALUES),
    "__match_any_sync(ALL, (i64)v << 32)": lanes_where(VALUES[:, None] == VALUES),
    "__match_all_sync(ALL, v, &flag) | flag": 0,
    "(ignored = __match_all_sync(ALL, v == 1, &flag), ignored + 3 * flag)": 2,
    "__reduce_add_sync(ALL, v)": VALUES.sum(),
    "__reduce_min_sync(ALL, v)": VALUES.min(),
    "__reduce_max_sync(ALL, (u32)v)": UNSIGNED.max(),
    "__reduce_and_sync(ALL, v | 6)": np.bitwise_and.reduce(VALUES | 6),
    "__reduce_or_sync(ALL, v)": np.bitwise_or.reduce(VALUES),
    "__reduce_xor_sync(ALL, v)": np.bitwise_xor.reduce(VALUES),
    "v > 0 ? __activemask() : 0": lanes_where(VALUES > 0) * (VALUES > 0),
    "LANE_MASK(eq)": BITS,
    "LANE_MASK(lt)": BITS - 1,
    "LANE_MASK(le)": 2 * BITS - 1,
    "LANE_MASK(gt)": -2 * BITS,
    "LANE_MASK(ge)": -BITS,
    "__popc(v)": np.bitwise_count(UNSIGNED),
    "__clz(v)": [32 - int(v).bit_length() for v in UNSIGNED],
    "__ffs(v)": [(int(v) & -int(v)).bit_length() for v in UNSIGNED],
    "__brev(v)": [int(f"{v:032b}"[::-1], 2) for v in UNSIGNED],
    "__byte_perm(v, 0, 0x0123)": UNSIGNED.byteswap(),
    "__fns(v, 0, 3)": [nth_set_bit(v, 2) for v in UNSIGNED],
    "__fns(v, 31, -2)": [nth_set_bit(v, -2) for v in UNSIGNED],
    "(atomicAdd(&sum, v), __syncwarp(), sum)": VALUES.sum(),
}


@pytest.mark.parametrize("is_reversed", ["0", "1"])
def test_each_warp_instruction(standin, monkeypatch, is_reversed):
    monkeypatch.setenv("CUDA_STANDIN_REVERSED", is_reversed)
    rows = "".join(
        f"out[{32 * k} + lane] = {text}; __syncwarp();\n" for k, text in enumerate(EXPRESSIONS)
    )
    source = f"""
    #define ALL 0xffffffff
    #define LANE_MASK(which) \\
        [] {{ u32 m; asm("mov.u32 %0, %%lanemask_" #which ";" : "=r"(m)); return m; }}()
    KERNEL void k(u32* out, const i32* values) {{
        SHARED int sum;
        int lane = threadIdx.x, v = values[lane], flag, ignored;
        sum = 0;
        __syncwarp();
        {rows}
    }}"""
    out = rd.zeros((len(EXPRESSIONS), 32), "u4", device=DEVICE)
    rd.RawKernel(source, "k")[1, 32](out, VALUES)
    for (text, expected), row in zip(EXPRESSIONS.items(), out.numpy(), strict=True):
        assert row.tolist() == np.broadcast_to(expected, 32).astype("u4").tolist(), text


def test_a_shuffle_does_not_pose_as_a_barrier(standin):
    source = """
    KERNEL void k(i32* x) {
        SHARED volatile int last;
        if (threadIdx.x == 63) last = 5;
        __syncwarp();
        x[threadIdx.x] = last;
    }"""
    x = rd.zeros(64, "i4", device=DEVICE)
    rd.RawKernel(source, "k")[1, 64](x)
    assert (x.numpy() == 5).tolist() == [False] * 32 + [True] * 32


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("__syncwarp(1)", "lacks this lane"),
        ("if (threadIdx.x) __syncwarp(); __syncthreads()", "deadlock"),
    ],
)
def test_a_wrong_mask_is_a_fault(standin_process, statement, message):
    kernel = f"rd.RawKernel('KERNEL void k(f64* x) {{ {statement}; }}', 'k')"
    script = f"import raddle as rd; x, k = rd.empty(1), {kernel}; k[1, 32](x); rd.synchronize()"
    finished = python("-c", script, **standin_process)
    assert finished.returncode != 0
    assert message in finished.stderr
