"""Reads, writes and `ufunc.at` with random keys on random views, against NumPy."""

import numpy as np
import pytest
import raddle as rd
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import (
    DTYPES,
    ONE_PER_SIZE,
    VIEWS,
    Twins,
    assert_equal,
    assert_same_layout,
    check,
    on_device,
    outcome,
    random_array,
)

pytestmark = pytest.mark.sweep

UPDATES = ["add", "subtract", "multiply", "maximum", "minimum"]
fewer = settings(max_examples=max(settings.default.max_examples // 3, 1))


def draw_large_case(data, device, **options):
    x = data.draw(sts.twins(device, sts.large_shapes(), **options))
    rows = max(x.numpy.shape)
    index_shapes = st.sampled_from([(3,), (37,), (rows + 5,), (rows // 3 + 1, 3)])
    key = data.draw(sts.keys(x.numpy.shape, index_shapes))
    # Indexing an array of zero-byte elements gives the result's size without allocating it.
    selected = outcome(lambda: np.empty(x.numpy.shape, [])[key])
    assume(isinstance(selected, Exception) or selected.size < 3_000_000)
    return x, key


def check_read(x, key, device):
    actual, expected = check(lambda: x.ours[on_device(key, device)], lambda: x.numpy[key])
    if expected is None:
        return
    if isinstance(expected, np.ndarray) and expected.base is x.numpy_base:
        assert_same_layout(actual, expected)
        assert rd.may_share_memory(actual, x.base) == (expected.size > 0)
    else:
        assert actual.flags.c_contiguous
        assert not rd.may_share_memory(actual, x.base)


def draw_value(data, x, key, device, dtype):
    selected = outcome(lambda: x.numpy[key])
    shape = () if isinstance(selected, Exception) else selected.shape
    return data.draw(sts.twins(device, sts.broadcastable(shape), st.just(dtype))), shape


def assign_in_order(array, key, value):
    """Assigns with duplicates written in C order, as in raddle. NumPy follows the memory layout."""
    array[key] = value
    numbers = np.arange(array.size).reshape(array.shape)[key]
    flat = array.flatten()
    flat[np.ravel(numbers)] = np.broadcast_to(value, numbers.shape).ravel()
    array[...] = flat.reshape(array.shape)


def check_write(data, x, key, device):
    value, _ = draw_value(data, x, key, device, x.numpy.dtype)
    x.check_write(
        lambda ours: ours.__setitem__(on_device(key, device), value.ours),
        lambda theirs: assign_in_order(theirs, key, value.numpy),
    )


def check_update(data, x, key, device):
    op = data.draw(st.sampled_from(UPDATES))
    dtype = data.draw(st.sampled_from([x.numpy.dtype] * 3 + [np.dtype(float), np.dtype("int8")]))
    # NumPy is no oracle for complex products, which it may compute with FMA, or for casts of large
    # floats to integers, which it leaves undefined.
    assume(op != "multiply" or x.numpy.dtype.kind != "c")
    assume(x.numpy.dtype.kind not in "iu" or np.result_type(x.numpy.dtype, dtype).kind in "iu")
    value, shape = draw_value(data, x, key, device, dtype)

    def update(array):
        numbers = np.arange(array.size).reshape(array.shape)[key]
        flat = array.flatten()
        getattr(np, op).at(flat, np.ravel(numbers), np.broadcast_to(value.numpy, shape).flatten())
        array[...] = flat.reshape(array.shape)

    x.check_write(lambda ours: getattr(rd, op).at(ours, on_device(key, device), value.ours), update)


@settings(max_examples=settings.default.max_examples * 3)
@given(data=st.data())
def test_read(device, data):
    x = data.draw(sts.twins(device))
    check_read(x, data.draw(sts.keys(x.numpy.shape)), device)


@settings(max_examples=settings.default.max_examples * 3)
@given(data=st.data())
def test_write(device, data):
    x = data.draw(sts.twins(device))
    check_write(data, x, data.draw(sts.keys(x.numpy.shape)), device)


@given(data=st.data())
def test_update(device, data):
    x = data.draw(sts.twins(device))
    check_update(data, x, data.draw(sts.keys(x.numpy.shape)), device)


@given(data=st.data())
def test_read_large(target, data):
    check_read(*draw_large_case(data, target), target)


@fewer
@given(data=st.data())
def test_write_large(target, data):
    check_write(data, *draw_large_case(data, target), target)


@fewer
@given(data=st.data())
def test_update_large(target, data):
    check_update(data, *draw_large_case(data, target), target)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_masks_at_every_density_and_tail(target, rng, dtype):
    for size in [*range(0, 200, 7), 4096, 4097, 300_037]:
        for density in (0.002, 0.06, 0.5, 1.0):
            x, mask = Twins(random_array(rng, size, dtype), target), rng.random(size) < density
            assert_equal(x.ours[mask], x.numpy[mask])
            assert_equal(rd.flatnonzero(on_device(mask, target)), np.flatnonzero(mask))
            x.ours[mask] = x.numpy[mask] = 1
            assert_equal(x.ours, x.numpy)
            for shape in ((), mask.sum()):
                x.ours[mask] = x.numpy[mask] = random_array(rng, shape, dtype)
                assert_equal(x.ours, x.numpy)


@pytest.mark.parametrize("width", [*range(1, 20), 31, 32, 33, 63, 64, 65, 128, 129, 1000])
def test_rows_of_every_byte_length(target, rng, width):
    rows = 700_000 // width
    x = Twins(random_array(rng, (rows, width), np.uint8), target)
    for key in (rng.integers(-rows, rows, rows), rng.random(rows) < 0.4):
        assert_equal(x.ours[key], x.numpy[key])
        x.ours[key] = x.numpy[key] = random_array(rng, x.numpy[key].shape, np.uint8)
        assert_equal(x.ours, x.numpy)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", ONE_PER_SIZE, ids=str)
def test_columns_pairs_and_matrix_masks(target, rng, dtype, view):
    x = Twins(random_array(rng, (611, 523), dtype), target, view)
    rows, columns = (rng.integers(0, length, 40_000) for length in x.numpy.shape)
    whole = slice(None)
    for key in [(whole, columns[:3]), (whole, columns[:300]), (rows, columns), rows[:900]]:
        assert_equal(x.ours[key], x.numpy[key])
        value = random_array(rng, x.numpy[key].shape, dtype)
        x.ours[key] = value
        assign_in_order(x.numpy, key, value)
        assert_equal(x.base, x.numpy_base)
    mask = rng.random(x.numpy.shape) < 0.3
    assert_equal(x.ours[mask], x.numpy[mask])


def test_results_too_large_for_the_cache(target, rng):
    x = Twins(random_array(rng, 12_000_003, np.int32), target)
    mask, ids = rng.random(x.numpy.size) < 0.6, rng.integers(0, 70_000, 6_400_001)
    assert_equal(x.ours[mask], x.numpy[mask])
    assert_equal(x.ours[ids], x.numpy[ids])
    assert_equal(rd.flatnonzero(on_device(mask, target)), np.flatnonzero(mask))
    rows = Twins(x.numpy[:8_000_000].reshape(-1, 32), target)
    for twins, key in ((x, rng.integers(0, x.numpy.size, 900_000)), (rows, ids[:200_000])):
        twins.ours[key] = twins.numpy[key] = random_array(rng, twins.numpy[key].shape, np.int32)
        assert_equal(twins.ours, twins.numpy)
    for width in (4, 33, 100):
        ours, theirs = (a[: 70_000 * width].reshape(-1, width) for a in (x.ours, x.numpy))
        assert_equal(ours[ids[: ids.size // width]], theirs[ids[: ids.size // width]])


def test_a_few_huge_rows(target, rng):
    x = Twins(random_array(rng, (3, 4, 300_001), np.float32), target)
    for key in ([2, 0, 2], [True, False, True], (slice(None), [3, 3, 1])):
        assert_equal(x.ours[key], x.numpy[key])
        x.ours[key] = x.numpy[key] = random_array(rng, x.numpy[key].shape, np.float32)
        assert_equal(x.ours, x.numpy)


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("shape", [(50,), (400_000,), (3000, 5), (900, 64)], ids=str)
@pytest.mark.parametrize("op", UPDATES)
def test_updates_keep_index_order_on_any_thread_count(target, rng, op, shape, threads):
    rd.set_num_threads(threads)
    x = Twins(random_array(rng, shape, np.float32), target)
    ids = rng.integers(0, shape[0], 300_000 // int(np.prod(shape[1:])))
    values = 1 + random_array(rng, (ids.size, *shape[1:]), np.float32) / 100
    getattr(rd, op).at(x.ours, ids, values)
    getattr(np, op).at(x.numpy, ids, values)
    assert_equal(x.ours, x.numpy)


@pytest.mark.parametrize("size", [6, 300_000])
def test_overlap_behaves_as_if_inputs_were_copied(target, rng, size):
    start = rng.permutation(size)
    for write in [
        lambda x, copy: x.__setitem__(slice(1, None), copy(x[:-1])),
        lambda x, copy: x.__setitem__(slice(None), copy(x[::-1])),
        lambda x, copy: x.__setitem__(copy(x), copy(x[::-1])),
        lambda x, copy: x.__setitem__(start > 1, copy(x[:-2])),
        lambda x, copy: x.__setitem__(copy(x.view(bool)[:size]), 0),
        lambda x, copy: np.add.at(x, copy(x), copy(x)),
        lambda x, copy: np.add(copy(x[:-1]), copy(x[1:]), out=x[1:]),
    ]:
        x = Twins(start, target)
        write(x.ours, lambda view: view)
        write(x.numpy, np.copy)
        assert_equal(x.ours, x.numpy)


@pytest.mark.parametrize("size", [10, 500_000])
def test_the_first_bad_index_is_named_and_nothing_is_written(target, size):
    x = rd.ones((3, size), device=target)
    ids = np.arange(size)
    ids[[size // 2, -1]] = -size - 4, size
    message = f"index {-size - 4} is out of bounds for axis 1 with size {size}"
    for operation, call in {
        "getitem": lambda: x[0, ids],
        "setitem": lambda: x.__setitem__((slice(None), ids), 0),
        "add.at": lambda: rd.add.at(x, (1, ids), 1.0),
        "take": lambda: x.take(ids, axis=1),
        "oindex": lambda: x.oindex[[0, 1], ids],
        "put_along_axis": lambda: rd.put_along_axis(x, ids[None], 0, 1),
    }.items():
        with pytest.raises(IndexError, match=f"^{operation}: {message}$"):
            call()
    assert_equal(x, np.ones((3, size)))


def test_a_late_bad_index_leaves_a_small_target_unchanged(target):
    x = rd.ones(5, device=target)
    with pytest.raises(IndexError, match="index 5 is out"):
        rd.add.at(x, np.arange(60_000) // 10_000, 1.0)
    assert_equal(x, np.ones(5))


@pytest.mark.parametrize(
    "value",
    [
        1,
        -1,
        300,
        2**63,
        2**70,
        10**400,
        2.7,
        -0.0,
        np.nan,
        np.inf,
        1e300,
        True,
        2j,
        [1, 2],
        [1.5],
        [[3, 4]],
        [300, 1],
    ],
    ids=lambda value: str(value)[:12],
)
@pytest.mark.parametrize("dtype", [d for d in DTYPES if d != rd.bfloat16], ids=str)
def test_python_values_are_stored_as_numpy_stores_them(device, dtype, value):
    for key in (slice(0, 1), [[2, 0]]):
        x = Twins(np.zeros((3, 2), dtype), device)
        x.check_write(
            lambda a, k=key: a.__setitem__(k, value), lambda a, k=key: a.__setitem__(k, value)
        )


@pytest.mark.parametrize(
    "key",
    [
        1.0,
        "a",
        b"\x01",
        [0.5],
        np.ones(1),
        (..., ...),
        slice(None, None, 0),
        slice(0.5),
        2**70,
        [2**70],
        [None],
        {},
        [slice(None)],
        [[0], [0, 1]],
        (None,) * 70,
        (0,) * 200,
        ([0, 1], [0, 1, 2]),
    ],
    ids=lambda key: str(key)[:16],
)
def test_malformed_keys_raise_what_numpy_raises(device, key):
    x = Twins(np.zeros((3, 3)), device)
    assert check(lambda: x.ours[key], lambda: x.numpy[key]) == (None, None)


def test_an_element_is_a_copy(device):
    a = rd.arange(2, device=device)
    a[0], a[1] = a[1], a[0]
    assert a.tolist() == [1, 0]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "row", "step"), [("u1", (), 1), ("f4", (), -2), ("c16", (), 1), ("i2", (2,), 1)]
)
def test_many_random_writes_into_a_large_vector(rng, threads, dtype, row, step):
    rd.set_num_threads(threads)
    length = 13_000_001 // np.empty(row, dtype).nbytes
    expected = np.zeros((length * abs(step), *row), dtype)[::step]
    x = rd.zeros((length * abs(step), *row), dtype, device="cpu")[::step]
    ids = rng.integers(-length, length, 900_003).astype("i4" if row else "i8")
    values = random_array(rng, (len(ids), *row), dtype)
    for value in (3, values):
        x[ids], expected[ids] = value, value
        rd.add.at(x, ids[::-1].copy(), value)
        np.add.at(expected, ids[::-1].copy(), value)
        assert_equal(x, expected)
    ids[-5] = length
    with pytest.raises(IndexError, match=f"index {length} is out of bounds"):
        x[ids] = values + 1
    assert_equal(x, expected)


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T[::-1]], ids=["plain", "turned"])
def test_many_random_writes_by_pairs(rng, view):
    expected, x = (
        view(np.zeros((2000, 2000), "f4")),
        view(rd.zeros((2000, 2000), "f4", device="cpu")),
    )
    key = rng.integers(-2000, 2000, (700, 1000), "i2"), rng.integers(0, 2000, (700, 1000), "u4")
    values = random_array(rng, (700, 1000), "f4")
    x[key], expected[key] = values, values
    rd.add.at(x, key[::-1], values)
    np.add.at(expected, key[::-1], values)
    assert_equal(x, expected)
    key[1][-1, -3] = 2000
    with pytest.raises(IndexError, match="index 2000 is out of bounds for axis 1"):
        x[key] = 7
    assert_equal(x, expected)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("length", [300, 20_000])
def test_rows_of_a_transposed_matrix(rng, length, order):
    expected = np.zeros((length, 37), "f4", "F")
    x, ids = rd.array(expected, device="cpu"), rng.integers(0, length, length)
    values = random_array(rng, (length, 37), "f4").copy(order)
    x[ids], expected[ids] = values, values
    rd.add.at(x, ids[::-1], values)
    np.add.at(expected, ids[::-1], values)
    assert_equal(x, expected)
    assert_equal(x[ids], expected[ids])
    assert_equal(x.take(ids, 0), expected[ids])
    with pytest.raises(IndexError, match=f"index {length} is out of bounds"):
        x[np.r_[ids, length]]


@pytest.mark.parametrize("dtype", ["i4", "i8"])
@pytest.mark.parametrize("shape", [(7, 9), (900, 1100), (300, 400, 3)], ids=str)
@pytest.mark.parametrize("count", [1, 7, 100_003])
def test_reads_by_pairs(rng, dtype, shape, count):
    whole = random_array(rng, shape, "f4")
    for a in (whole, whole[::-1, ::2], whole.swapaxes(0, 1)):
        x = rd.asarray(a, device="cpu")
        key = tuple(rng.integers(-length, length, count, dtype) for length in a.shape[:2])
        assert_equal(x[key], a[key])
        assert_equal(x[key[0], key[1][:1]], a[key[0], key[1][:1]])
        for axis in (1, 0):
            key[axis][count // 2] = bad = -a.shape[axis] - 1
            with pytest.raises(IndexError, match=f"index {bad} is out of bounds for axis {axis}"):
                x[key]


@pytest.mark.parametrize("dtype", ["u1", "f4", "c16"])
def test_strided_operands_of_streamed_results(rng, dtype):
    a = random_array(rng, 2 * 26_000_011 // np.dtype(dtype).itemsize, dtype)
    x, half = rd.asarray(a, device="cpu"), len(a) // 2
    for key in (slice(half), slice(None, 2 * half, 2), slice(half, 0, -1)):
        assert_equal(x[key] + x[1 : half + 1], a[key] + a[1 : half + 1])
        assert_equal(x[key].copy(), a[key])
    rows = a[: len(a) // 32 * 32].reshape(-1, 32)
    assert_equal(rd.asarray(rows, device="cpu").T.copy(), rows.T)
