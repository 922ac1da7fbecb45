"""`raddle.compat.hsa`, the interface of Numba's HSA target, on the default device."""

import numpy as np
import pytest
import raddle as rd
from raddle.compat import hsa
from raddle.compat.numba import types


@hsa.jit(device=True)
def flat_id():
    return hsa.get_global_id(1) * hsa.get_global_size(0) + hsa.get_global_id(0)


@hsa.jit
def describe(out):
    row = out[flat_id()]
    row[0], row[1], row[2] = hsa.get_local_id(0), hsa.get_group_id(0), hsa.get_local_id(1)
    row[3], row[4], row[5] = hsa.get_local_size(0), hsa.get_num_groups(0), hsa.get_work_dim()


@pytest.mark.parametrize("launch", [describe[(3, 1), (4, 2)], describe.configure((12, 2), (4, 2))])
def test_dimension_0_varies_fastest(launch):
    out = np.zeros((24, 6), int)
    launch(out)
    assert out.tolist() == [[i % 4, i % 12 // 4, i // 12, 4, 3, 2] for i in range(24)]


@pytest.mark.parametrize("count", [1, 64, 70])
def test_forall_runs_exactly_that_many(count):
    out = np.zeros((80, 6), int)
    describe.forall(count)(out)
    assert out[:, 5].tolist() == [1] * count + [0] * (80 - count)


def test_a_partial_last_group():
    @hsa.jit
    def record(out):
        hsa.barrier()
        out[flat_id()] = (
            10 * hsa.get_group_id(0) + hsa.get_local_id(0) + 100 * hsa.get_global_size(0)
        )

    out = np.zeros(13, int)
    record.configure((6, 2), (4, 2))(out)
    assert out.tolist() == [600, 601, 602, 603, 610, 611] * 2 + [0]
    record.configure(3, 2)(out)
    assert out[:4].tolist() == [300, 301, 310, 603]


def test_shared_memory_atomics_and_device_arrays():
    @hsa.jit("void(float32[:], float32[::1], float32)")
    def reverse(x, total, scale):
        tile, t = hsa.shared.array(shape=8, dtype=np.float32), hsa.get_local_id(0)
        tile[t] = x[hsa.get_global_id(0)] * scale
        hsa.mem_fence(hsa.CLK_LOCAL_MEM_FENCE)
        hsa.barrier(hsa.CLK_LOCAL_MEM_FENCE)
        x[hsa.get_global_id(0)] = tile[7 - t]
        hsa.atomic.add(total, 0, tile[t])

    host = np.arange(16, dtype="f4")
    x, total = hsa.to_device(host), hsa.device_array(1, "f4")
    total.copy_to_device(np.zeros(1))
    reverse[2, 8](x, total, 2)
    assert (host[1], total.copy_to_host().tolist()) == (1, [240])
    assert x.copy_to_host(host) is host
    assert host.tolist() == [*range(14, -1, -2), *range(30, 15, -2)]
    with pytest.raises(TypeError, match="1-d array of float32"):
        reverse[2, 8](np.zeros(16), total, 2)


@pytest.mark.parametrize(
    ("signature", "expected"),
    [
        ("float32(float32, float32)", 40_000),
        (types.float32(types.float32, types.float32), 40_000),
        ("uint8(int32, int32)", 64),
        ("(int8, float64)", -11_200),
        (None, 40_000),
    ],
)
def test_a_device_function_has_the_types_of_its_signature(signature, expected):
    @hsa.jit(signature, device=True)
    def product(a, b):
        return a * b

    @hsa.jit
    def square(out, x):
        out[0] = product(x[0], b=x[0])

    out = np.zeros(1)
    square(out, np.array([200], "u1"))
    assert out[0] == expected


def test_a_device_function_checks_its_arrays():
    @hsa.jit("void(float32[:])", device=True)
    def clear(x):
        x[0] = 0

    kernel, x = hsa.jit(lambda x: clear(x)), np.ones(1, "f4")
    kernel(x)
    assert x[0] == 0
    with pytest.raises(rd.KernelError, match=r"1-d array of float32, not .* of float64"):
        kernel(np.ones(1))


def test_integers_are_widened_and_wrap_when_stored_as_in_numba():
    @hsa.jit
    def mix(out, x):
        out[0] = (x[0] + x[0]) // 2
        out[1] = x[0] * 3 + hsa.get_global_id(0)
        out[2] = (x[0] > 0) + (x[0] > 1)

    out = np.zeros(3, "i1")
    mix(out, np.array([100], "i1"))
    assert out.tolist() == [100, 44, 2]
