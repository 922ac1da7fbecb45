"""Launches, arguments, work-groups and atomics of Python kernels."""

import math
import pickle

import numpy as np
import pytest
import raddle as rd
from raddle._raddle import _compile_for_cuda
from support.oracle import REAL, assert_equal, random_array

LANES = pytest.mark.parametrize("lanes", [1, 8])


@rd.kernel
def copy(out, x):
    i = rd.global_id(0)
    out[i] = x[i]


def write_ids(out):
    z, y, x = rd.global_id(0), rd.global_id(1), rd.global_id(2)
    for d in range(3):
        facts = out[z, y, x, d]
        facts[0], facts[1], facts[2] = rd.local_id(d), rd.group_id(d), rd.global_size(d)
        facts[3], facts[4] = rd.local_size(d), rd.num_groups(d)


@LANES
@pytest.mark.parametrize("waits", [False, True])
def test_ids(device, lanes, waits):
    def body(out):
        if waits:
            rd.barrier()
        write_ids(out)

    groups, size = np.array([2, 3, 4]), np.array([3, 1, 5])
    out = rd.zeros((*groups * size, 3, 5), int, device=device)
    rd.kernel(body, lanes=lanes)[groups.tolist(), size.tolist()](out)
    ids = np.stack(np.indices(groups * size), -1)
    facts = np.broadcast_arrays(ids % size, ids // size, groups * size, size, groups)
    assert_equal(out, np.stack(facts, -1))


@pytest.mark.parametrize("shape", [0, 1, 17, 100_003, (3, 0), (301, 37), (5, 7, 1000)])
def test_forall_runs_each_point_once(target, shape):
    @rd.kernel
    def count(out):
        flat = rd.global_id(0) * rd.global_size(1) + rd.global_id(1)
        flat = flat * rd.global_size(2) + rd.global_id(2)
        out[flat] += flat + 1

    out = rd.zeros(np.prod(shape), int, device=target)
    count.forall(shape)(out)
    assert_equal(out, np.arange(out.size) + 1)


@pytest.mark.parametrize("dtype", REAL, ids=str)
def test_every_dtype_is_read_and_written(device, rng, dtype):
    @rd.kernel
    def both(out, wide, x, source, scalar):
        i = rd.global_id(0)
        wide[i] = x[i] if i else scalar
        out[i] = out.dtype(source[i])

    x, source = random_array(rng, 200, dtype, True)[::-2], random_array(rng, 100, "f8", True)
    out, wide = rd.empty(100, dtype, device=device), np.empty(100)
    both.forall(100)(out, wide, x, source, x[0])
    np.testing.assert_array_equal(wide, x.astype(float))
    assert_equal(out, rd.asarray(source, device="cpu").astype(dtype).numpy())


def test_arguments_of_every_kind(device):
    out = np.zeros(3, ">f8")
    copy.forall(3)(out, rd.asarray([1.0, 2, 3], device=device))
    assert out.tolist() == [1, 2, 3]
    out = rd.zeros(3, device=device)
    copy.forall(3)(out, [4.0, 5, 6])
    assert out.tolist() == [4, 5, 6]
    copy.forall(3)(out[::-1], np.broadcast_to(np.array(7, ">f8"), 3))
    assert out.tolist() == [7, 7, 7]


@LANES
def test_arguments_may_share_memory(device, lanes):
    @rd.kernel(lanes=lanes)
    def twice(a, b):
        i = rd.global_id(0)
        a[i] = b[i] + 1
        a[i] = b[i] * 2

    x = rd.arange(50, device=device)
    twice.forall(50)(x, x[...])
    assert_equal(x, np.arange(50) * 2 + 2)


@LANES
def test_idle_lanes_never_fail(device, lanes):
    @rd.kernel(lanes=lanes)
    def guarded(out, x, ids):
        i = rd.global_id(0)
        if i < len(ids) and ids[i] < x.size:
            out[i] = 60 // x[ids[i]]

    out = rd.full(5, -1, device=device)
    guarded[4, 8](out, np.array([0, -7, 5]), np.array([2, 10**12, 1, -2, 3]))
    assert out.tolist() == [12, -1, -9, -9, -1]


def block_sums(out, x):
    tile, t, i = rd.shared(64, x.dtype), rd.local_id(0), rd.global_id(0)
    tile[t] = x[i] if i < len(x) else 0
    half = rd.local_size(0) // 2
    while half > 0:
        rd.barrier()
        if t >= half:
            return
        tile[t] += tile[t + half]
        half //= 2
    out[rd.group_id(0)] = tile[0]


@pytest.mark.parametrize("lanes", [1, 4, 16])
def test_work_items_that_return_leave_the_barrier(device, lanes):
    out, x = rd.zeros(400, int, device=device), np.arange(25_590)
    rd.kernel(block_sums, lanes=lanes)[400, 64](out, x)
    assert_equal(out, np.add.reduceat(x, np.arange(0, len(x), 64)))


def scan_of_odd_groups(out, x):
    t, scale = rd.local_id(0), x[rd.group_id(0)]
    if len(x) < 3:
        return
    rows = rd.shared((2, 8), x.dtype)
    source, target = rows[0], rows[1]
    source[t], i = x[t] * scale, 1
    while i < 8 and rd.group_id(0) % 2:
        rd.barrier()
        target[t] = source[t] + (source[t - i] if t >= i else 0)
        source, target, i = target, source, 2 * i
    i = rd.global_id(0)
    if x[t] % 2 == 0:
        out[i] = source[t]


@LANES
def test_barriers_under_conditions_that_a_group_shares(device, lanes):
    x, out = np.arange(1, 9), rd.zeros(32, int, device=device)
    rd.kernel(scan_of_odd_groups, lanes=lanes)[4, 8](out, x)
    assert_equal(out, (np.array([x, 2 * x.cumsum(), 3 * x, 4 * x.cumsum()]) * (x % 2 == 0)).ravel())


def skips_after_a_barrier(out, x):
    tile, t, step = rd.shared(16, x.dtype), rd.local_id(0), 0
    tile[t] = x[t]
    while step < 6:
        step += 1
        if step == 2:
            continue
        if step < 6:
            rd.barrier()
            neighbour = tile[(t + 1) % 16]
            rd.barrier()
            if (t + step) % 3 == 0:
                continue
            tile[t] += neighbour
        out[rd.global_id(0)] += tile[t]


@LANES
def test_a_continue_after_a_barrier(device, lanes):
    out, tile, expected = rd.zeros(32, int, device=device), np.arange(16), 0
    rd.kernel(skips_after_a_barrier, lanes=lanes)[2, 16](out, tile)
    for step in (1, 3, 4, 5):
        goes_on = (np.arange(16) + step) % 3 != 0
        tile = tile + np.roll(tile, -1) * goes_on
        expected += tile * goes_on
    assert_equal(out, np.tile(expected + tile, 2))


def tiled_product(out, a, b):
    left, right = rd.shared((4, 4), rd.int32), rd.shared((4, 4), rd.int32)
    y, x, total = rd.local_id(0), rd.local_id(1), 0
    for first in range(0, a.shape[1], 4):
        left[y, x], right[y, x] = a[rd.global_id(0), first + x], b[first + y, rd.global_id(1)]
        rd.barrier()
        for k in range(4):
            total += left[y, k] * right[k, x]
        rd.barrier()
    out[rd.global_id(0), rd.global_id(1)] = total


@LANES
def test_a_tiled_product(device, rng, lanes):
    a, b = rng.integers(-9, 9, (8, 20), "i4"), rng.integers(-9, 9, (20, 12), "i4")
    out = rd.zeros((8, 12), "i4", device=device)
    rd.kernel(tiled_product, lanes=lanes)[(2, 3), (4, 4)](out, a, b)
    assert_equal(out, a @ b)


def updates(totals, olds, x):
    i, own = rd.global_id(0), rd.shared(1, x.dtype)
    if rd.local_id(0) == 0:
        own[0] = 0
    rd.barrier()
    rd.atomic.add(own, 0, x[i])
    rd.atomic.min(totals, 1, x[i])
    rd.atomic.max(totals, -4, x[i])
    olds[0, i] = rd.atomic.add(totals, 3, 1)
    olds[1, i] = rd.atomic.exchange(totals, 4, i + 1)
    olds[2, i] = rd.atomic.compare_exchange(totals, 5, 0, 9)
    rd.barrier()
    if rd.local_id(0) == 0:
        rd.atomic.add(totals, 0, own[0])


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8", "f4", "f8"])
def test_atomics(device, rng, dtype):
    x = rng.integers(-50, 50, 32_000).astype(dtype)
    totals, olds = rd.zeros(6, dtype, device=device), np.zeros((3, len(x)), int)
    rd.kernel(updates)[1000, 32](totals, olds, x)
    assert totals[:4].tolist() == [x.sum(dtype=dtype), min(x.min(), 0), x.max(), len(x)]
    assert sorted(olds[0]) == list(range(len(x)))
    assert sorted([*olds[1], int(totals[4])]) == list(range(len(x) + 1))
    assert sorted(olds[2]) == [0] + [9] * (len(x) - 1)


def test_group_features_compile_for_cuda(gpu, nvrtc):
    def source(function, *dtypes_and_ranks):
        return rd.kernel(function).source(
            *(rd.zeros((1,) * n, d, device=gpu) for d, n in dtypes_and_ranks)
        )

    sources = [
        source(updates, (d, 1), ("i8", 2), (d, 1)) for d in ["i4", "u4", "i8", "u8", "f4", "f8"]
    ]
    sources += [source(block_sums, ("f2", 1), ("f2", 1)), source(tiled_product, *[("i4", 2)] * 3)]
    for text in sources:
        assert _compile_for_cuda("#define GROUP 256\n", text, "run", 90)[0].startswith(b"\x7fELF")


@LANES
@pytest.mark.parametrize("index", [70, -71, 2**40])
def test_a_bad_index_names_its_line(device, lanes, index):
    @rd.kernel(lanes=lanes)
    def gather(out, x, ids):
        i = rd.global_id(0)
        out[i] = 1
        out[i] = x[0, ids[i]]

    out, ids = rd.zeros(100_000, device=device), np.zeros(100_000, int)
    ids[77_777] = index
    with pytest.raises(
        IndexError, match=rf"(?s)index {index} .* axis 1 with size 70.*{__file__}.*x\[0, ids\[i\]\]"
    ):
        gather.forall(100_000)(out, np.zeros((1, 70)), ids)
    assert out[77_777] == 1
    gather.forall(5)(out, np.full((1, 70), 3.0), ids)
    assert out[:5].tolist() == [3] * 5


def test_without_checks_negative_indices_still_count_from_the_end(device):
    @rd.kernel(boundscheck=False)
    def rotate(out, x):
        out[rd.global_id(0)] = x[rd.global_id(0) - 3]

    out = rd.zeros(40, int, device=device)
    rotate.forall(40)(out, np.arange(40))
    assert_equal(out, np.roll(np.arange(40), 3))


@pytest.mark.parametrize(
    ("launch", "error", "message"),
    [
        (lambda x: copy(x, x), TypeError, "forall"),
        (lambda x: copy[4](x, x), TypeError, "group_size"),
        (lambda x: copy.forall(-1)(x, x), ValueError, "-1"),
        (lambda x: copy.forall((1,) * 4)(x, x), ValueError, "1 to 3"),
        (lambda x: copy.forall((2**40, 2**40))(x, x), ValueError, "limit"),
        (lambda x: copy[1, 2000](x, x), ValueError, "1 to 1024"),
        (lambda x: copy[(1, 1), 1](x, x), ValueError, "dimensions"),
        (lambda x: copy.forall(1)(x), TypeError, "missing"),
        (lambda x: copy.forall(1)(x, x + 1j), rd.KernelError, "complex"),
        (lambda x: copy.forall(1)(x, "text"), rd.KernelError, "str"),
        (lambda x: copy.forall(1)(x, {}), TypeError, "^kernel: x: "),
        (
            lambda x: copy.forall(1)(x.broadcast_to(4), x),
            ValueError,
            r"(?s)read-only.*out\[i\] = x",
        ),
        (lambda x: copy.forall(1)([0.0], x), ValueError, "list"),
        (lambda x: rd.kernel(block_sums).forall(1)(x, x), rd.KernelError, "work-groups"),
        (lambda x: rd.kernel(math.sin), TypeError, "Python function"),
    ],
)
def test_bad_launches(device, launch, error, message):
    with pytest.raises(error, match=message):
        launch(rd.zeros(4, device=device))


def test_two_devices_are_refused(gpu):
    with pytest.raises(ValueError, match=f"{gpu}.*cpu"):
        copy.forall(1)(rd.zeros(1, device=gpu), rd.zeros(1, device="cpu"))


def test_source_and_plain_function(device):
    x = rd.zeros(1, device=device)
    assert ("define i32 @run" if device == "cpu" else "KERNEL void") in copy.source(x, x)
    assert copy.py_func.__name__ == copy.__name__ == "copy"
    assert pickle.loads(pickle.dumps(copy)) is copy
    with pytest.raises(rd.KernelError, match="inside a running kernel"):
        copy.py_func(x, x)


@rd.vectorize
def rescale(x, low, high):
    if x <= low:
        return 0
    return min((x - low) / (high - low), 1)


@pytest.mark.parametrize(
    "shapes", [[(), ()], [(0,), ()], [(70, 3), (3,)], [(2, 1, 3, 1, 2), (4, 1, 5, 1)]]
)
def test_vectorize_broadcasts(device, rng, shapes):
    x, low = (random_array(rng, shape, "f4") for shape in shapes)
    expected = np.where(x <= low, np.float32(0), np.minimum((x - low) / (50.0 - low), 1))
    assert_equal(rescale(rd.asarray(x, device=device), low, 50.0), expected)
    out = np.zeros(expected.shape)
    assert rescale(x, rd.asarray(low, device=device), 50.0, out=out) is out
    np.testing.assert_array_equal(out, expected)


def test_vectorized_functions_compose_and_overlap(device):
    x = rd.arange(6.0, device=device)
    rd.vectorize(lambda a: 2 * rescale(a, 0, 4))(x[::-1], out=x)
    assert x.tolist() == [2, 2, 1.5, 1, 0.5, 0]
