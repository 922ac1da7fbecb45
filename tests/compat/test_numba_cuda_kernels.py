"""The kernel language of `numba.cuda`, on the default device."""

import math

import numpy as np
import pytest
import raddle as rd
from raddle.compat.numba import cuda, types
from raddle.compat.numba.cuda.libdevice import fast_sinf


def test_x_varies_fastest():
    @cuda.jit
    def describe(out):
        x, y = cuda.grid(2)
        width, _, depth = cuda.gridsize(3)
        row, thread = out[y * width + x], cuda.threadIdx
        row[0], row[1], row[2] = thread.x, thread.y, thread.z
        row[3], row[4], row[5] = cuda.blockIdx.x, cuda.blockDim.x, cuda.gridDim.x
        row[6] = depth * cuda.blockDim.z

    out = np.zeros((24, 7), int)
    describe[3, (4, 2)](out)
    assert out.tolist() == [[i % 4, i // 12, 0, i % 12 // 4, 4, 3, 1] for i in range(24)]


def test_forall_launches_whole_blocks():
    @cuda.jit(fastmath=True)
    def mark(out):
        out[cuda.grid(1)] = cuda.blockDim.x

    out = np.zeros(9, int)
    mark.forall(0)(out)
    mark.forall(5, tpb=4)(out)
    assert out.tolist() == [4] * 8 + [0]


def test_numbers_have_the_types_that_numba_gives_them():
    @cuda.jit
    def compute(floats, ints, single, byte, big, zero):
        x = single[0]
        floats[0], floats[1], floats[2] = x * 0.1, x * 3, x * x
        floats[3], floats[4], floats[5] = x**2, x > 0.1, max(x, 0.3)
        floats[6], floats[7] = 0.3 if zero == 0 else x, float(x) * x
        start = 0.3
        if zero:
            start = x
        floats[8], floats[9] = start, 1 / zero
        ints[0], ints[1], ints[2] = (byte[0] + byte[0]) // 2, byte[0] - 201, byte[0] << 8
        ints[3], ints[4], ints[5] = big[0] >> 62, (big[0] + 0) >> 62, 7 // zero
        ints[6] = types.int32(0xFFFFFFFF)

    floats, ints, x = np.zeros(10), np.zeros(7, int), np.float32(0.1)
    compute[1, 1](floats, ints, np.array([x]), np.array([200], "u1"), np.array([2**63], "u8"), 0)
    wide = float(x)
    assert floats.tolist() == [
        wide * 0.1,
        wide * 3,
        x * x,
        x * x,
        1,
        0.3,
        0.3,
        x * x,
        0.3,
        math.inf,
    ]
    assert ints.tolist() == [200, -1, 51200, 2, -2, 0, -1]


def test_a_ufunc_wraps_around_and_takes_its_output_last():
    @cuda.jit
    def compute(byte, roots, sums, numbers):
        i = cuda.grid(1)
        np.sqrt(byte[i], roots[i])
        np.add(byte[i], byte[i], sums[i])
        a, b = byte[i, 0], byte[i, 1]
        numbers[i] = np.add(a, a), np.subtract(b, a), np.multiply(a, b), np.add(a, 100)

    byte = np.array([[200, 3]], "u1")
    roots, sums, numbers = np.zeros((1, 2), "f4"), np.zeros((1, 2), int), np.zeros((1, 4), int)
    compute[1, 1](byte, roots, sums, numbers)
    assert roots.tolist() == np.sqrt(byte, dtype="f4").tolist()
    assert (sums.tolist(), numbers.tolist()) == ([[144, 6]], [[144, 59, 88, 300]])


def test_a_variable_that_may_be_unset_starts_as_zero():
    @cuda.jit
    def differences(out, x):
        i = cuda.grid(1)
        if i > 0:
            bonus = 0.5
        for k in range(len(x)):
            if k > 0:
                out[i, k] = x[k] - previous + bonus  # noqa: F821
            previous = x[k]  # noqa: F841

    out = np.zeros((2, 3))
    differences[1, 2](out, np.array([1, 4, 9]))
    assert out.tolist() == [[0, 3, 5], [0, 3.5, 5.5]]


def test_a_kernel_keeps_the_globals_that_it_was_compiled_with():
    def store(out):
        out[0] = value

    value, out = 1, np.zeros(1)
    eager, lazy = cuda.jit("void(f8[:])")(store), cuda.jit(store)
    results = []
    for value, kernel in enumerate([eager, lazy, lazy], 2):  # noqa: B007
        kernel[1, 1](out)
        results.append(out[0])
    lazy.recompile()
    lazy[1, 1](out)
    assert [*results, out[0]] == [1, 3, 3, 4]


def test_debug_makes_a_division_by_zero_raise():
    kernel = cuda.jit(debug=True)(lambda x: cuda.nanosleep(1.0 / x))
    with pytest.raises(ZeroDivisionError):
        kernel[1, 1](0.0)


def test_signatures_choose_cast_and_check():
    @cuda.jit(["int32(int32)", "f8(f8)"], device=True, inline=True)
    def half(x):
        return x / 2

    @cuda.jit("UniTuple(uint8, 2)(int64)", device=True)
    def pair(x):
        return x, -x

    @cuda.jit("float64[::1], int16")
    def fill(out, n):
        out[0], out[1] = half(n), half(n + 0.0)
        out[2], out[3] = pair(n)

    out = np.zeros(4)
    fill[1, 1](out, 5.9)
    assert out.tolist() == [2, 2.5, 5, 251]
    with pytest.raises(TypeError, match="argument 0 must be a 1-d array of float64"):
        fill[1, 1](np.zeros(4, "f4"), 5)
    unsigned = np.zeros(1, "u4")

    @cuda.jit("void(int32[:])")
    def lower(x):
        cuda.atomic.min(x, 0, -1)

    lower[1, 1](unsigned)
    assert unsigned[0] == 2**32 - 1
    with pytest.raises(TypeError, match="real is not a type"):
        cuda.jit("void(real[:])")


def test_shared_local_and_dynamic_arrays():
    @cuda.jit
    def reverse(x, sizes):
        t, tile = cuda.threadIdx.x, cuda.shared.array(0, types.float32)
        bits, fixed = cuda.shared.array(shape=0, dtype=np.int32), cuda.shared.array(8, np.int64)
        own = cuda.local.array((1, 2), types.complex64)
        tile[t], fixed[t], own[0, 1] = x[t], t, 1j
        cuda.syncthreads()
        x[t] = tile[len(tile) - int(own[0, 1].imag) - fixed[t]]
        sizes[t] = bits[t]

    for n in (4, 8):
        x, bits = np.arange(n, dtype="f4"), np.zeros(n, "i4")
        reverse[1, n, 0, 4 * n](x, bits)
        assert x.tolist() == bits.view("f4").tolist()[::-1] == [*range(n)][::-1]


def test_votes_leave_out_the_threads_that_returned():
    @cuda.jit
    def vote(out, n):
        i = cuda.grid(1)
        if i >= n:
            return
        for k in range(2):
            out[i, k] = cuda.syncthreads_count(i % 3 == k)
        out[i, 2], out[i, 3] = cuda.syncthreads_and(i > 2), cuda.syncthreads_or(i == 5)

    out = np.zeros((37, 4), int)
    vote[2, 20](out, 37)
    assert out.tolist() == [[7, 7, 0, 1]] * 20 + [[6, 5, 1, 0]] * 17


@cuda.jit(device=True)
def swap_with_neighbor(tile, value):
    tile[cuda.threadIdx.x] = value
    cuda.syncthreads()
    value = tile[cuda.threadIdx.x ^ 1]
    cuda.syncthreads()
    return value


def test_a_barrier_that_the_other_threads_skip_on_their_way_out():
    @cuda.jit
    def swap_pairs(x):
        tile = cuda.shared.array(20, np.int64)
        if cuda.threadIdx.x < 18:
            for i in range(cuda.blockIdx.x * 18 + cuda.threadIdx.x, len(x), 36):
                x[i] = swap_with_neighbor(tile, x[i])

    x = np.arange(100)
    swap_pairs[2, 20](x)
    assert x.tolist() == [i ^ 1 for i in range(100)]


def test_a_barrier_that_the_other_threads_skip_before_more_work():
    @cuda.jit
    def swap_repeatedly(x, counts):
        tile, i = cuda.shared.array(20, np.int64), cuda.grid(1)
        value = x[i]
        if counts[i] > 0:
            for k in range(counts[i], -9, -1):
                if k == 2:
                    continue
                value = swap_with_neighbor(tile, value)
                if k <= 1:
                    break
            value += 100
        else:
            value = -value
        x[i] = swap_with_neighbor(tile, value)

    x, counts = np.arange(40), np.arange(40) // 2 % 5
    swap_repeatedly[2, 20](x, counts)
    before_last = [
        [-i, (i ^ 1) + 100, (i ^ 1) + 100, i + 100, (i ^ 1) + 100][counts[i]] for i in range(40)
    ]
    assert x.tolist() == [before_last[i ^ 1] for i in range(40)]


def test_the_threads_of_a_block_must_choose_the_same_barrier():
    @cuda.jit
    def choose(out, split):
        if cuda.grid(1) < split:
            cuda.syncthreads()
            out[cuda.grid(1)] = 1
        else:
            cuda.syncthreads()
            out[cuda.grid(1)] = 2

    out = np.zeros(8)
    choose[2, 4](out, 4)
    assert out.tolist() == [1] * 4 + [2] * 4
    with pytest.raises(RuntimeError, match="different barriers"):
        choose[2, 4](out, 3)


def test_atomics():
    @cuda.jit
    def update(words, floats, olds):
        i = cuda.grid(1)
        cuda.atomic.add(words, 0, 1.5)
        cuda.atomic.sub(words, 1, i)
        cuda.atomic.and_(words, 2, ~(1 << i % 4))
        cuda.atomic.or_(words, 3, 1 << i % 9)
        cuda.atomic.xor(words[3:], 1, i + 1)
        olds[i] = cuda.atomic.inc(words, 5, 6)
        cuda.atomic.dec(words, 6, 6)
        cuda.atomic.max(floats, (0, 0), i)
        cuda.atomic.min(floats, (0, 1), i)
        cuda.atomic.nanmax(floats, (1, 0), i)
        cuda.atomic.nanmin(floats, (1, 1), i)

    words, olds = np.array([0, 1000, 255, 0, 0, 0, 0], "u4"), np.zeros(40, int)
    floats = np.array([[0, np.nan], [np.nan, np.nan]], "f4")
    update[2, 20](words, floats, olds)
    assert words.tolist() == [40, 220, 240, 511, 40, 40 % 7, -40 % 7]
    assert sorted(olds) == sorted(i % 7 for i in range(40))
    np.testing.assert_equal(floats, [[39, np.nan], [39, 0]])


def test_a_spin_lock():
    @cuda.jit
    def count(total, mutex):
        while cuda.atomic.compare_and_swap(mutex, 0, 1) != 0:
            pass
        cuda.threadfence()
        total[0] += 1
        cuda.threadfence()
        cuda.atomic.exch(mutex, 0, 0)

    # Threads that run in lockstep, as on some GPUs, would never release the lock.
    total, mutex = rd.zeros(1, "i8", device="cpu"), rd.zeros(1, "i4", device="cpu")
    count[8, 32](total, mutex)
    assert total.tolist() == [256]


def test_bit_counts_and_float_functions():
    @cuda.jit
    def inspect(out, x, floats):
        i = cuda.grid(1)
        out[i, 0], out[i, 1] = cuda.popc(x[i]), cuda.clz(x[i])
        out[i, 2], out[i, 3] = cuda.ffs(x[i]), np.uint32(cuda.brev(x[i]))
        near_one = 1 + 2.0**-30
        floats[i] = cuda.selp(i, cuda.fma(near_one, near_one, -1), cuda.fp16.hadd(2048, 1))

    x = np.array([0, 1, -1, 0x00F0_0100, -(2**31)], "i4")
    out, floats = np.zeros((5, 4), int), np.zeros(5)
    inspect[1, 5](out, x, floats)
    texts = [f"{n:032b}" for n in x.view("u4")]
    assert out.tolist() == [
        [s.count("1"), 32 - len(s.lstrip("0")), s[::-1].find("1") + 1, int(s[::-1], 2)]
        for s in texts
    ]
    assert floats.tolist() == [2048] + [2.0**-29 + 2.0**-60] * 4


@pytest.mark.parametrize(
    ("function", "name"),
    [(cuda.shfl_sync, "shfl_sync"), (cuda.cg.this_grid, "cg.this_grid"), (fast_sinf, "fast_sinf")],
)
def test_what_needs_nvidia_is_refused_by_name(function, name):
    kernel = cuda.jit(lambda: function())
    with pytest.raises(rd.KernelError, match=f"{name} is not supported"):
        kernel[1, 1]()


def test_a_launch_needs_a_configuration():
    with pytest.raises(ValueError, match=r"<lambda>\[blocks, threads\]"):
        cuda.jit(lambda: None)()
    with pytest.raises(TypeError, match="only kernels can call"):
        swap_with_neighbor[1, 1]()
    with pytest.raises(TypeError, match="must be an integer"):
        cuda.jit(lambda: None)[1.5, 1]
