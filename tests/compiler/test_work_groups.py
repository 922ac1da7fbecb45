"""`rd.group`, and shared and local arrays that the launch sizes."""

import math

import numpy as np
import pytest
import raddle as rd


@rd.kernel
def fold_all(out, x, stays):
    group = rd.group_id(0)
    nth = (rd.local_id(0) * rd.local_size(1) + rd.local_id(1)) * rd.local_size(2) + rd.local_id(2)
    for turn in range(2):
        if stays[group, nth] <= turn:
            return
        value = x[group, nth]
        out[0][turn, group, nth] = rd.group.sum(value)
        out[1][turn, group, nth] = rd.group.cumsum(value)
        out[2][turn, group, nth] = rd.group.max(value)
        out[3][turn, group, nth] = rd.group.min(value)


def sum_in_order(values, places):
    """The documented order, for the values of the work-items at these places."""
    totals = [values.dtype.type(-0.0)] * 16
    for value, place in zip(values, places, strict=True):
        totals[place % 16] += value
    for half in (8, 4, 2, 1):
        totals = [totals[n] + totals[n + half] for n in range(half)]
    return totals[0]


def cumsum_in_order(values, places):
    earlier, sums = values.dtype.type(-0.0), []
    for run in np.unique(places // 32):
        sums += [*(earlier + np.cumsum(values[places // 32 == run], dtype=values.dtype))]
        earlier = sums[-1]
    return sums


def check_folds(launcher, device, size, dtype, rng):
    count, dtype = math.prod(size), np.dtype(dtype)
    if dtype.kind in "iub":
        x = rng.integers(0, 256, (5, count * dtype.itemsize), np.uint8).view(dtype)
        x = x.view(np.uint8) > 200 if dtype.kind == "b" else x
    else:
        x = (rng.normal(size=(5, count)) * 10 ** rng.uniform(-2, 2, (5, count))).astype(dtype)
        x[3, count // 2], x[4, 0] = np.nan, -np.inf
    # In group 1 a few work-items return between the turns, and in group 2 most do so earlier.
    stays = np.full(x.shape, 2)
    stays[1] -= rng.random(count) < 0.3
    stays[2] = rng.choice(3, count, p=[0.8, 0.1, 0.1])
    total = np.sum(x[:0]).dtype
    expected = [np.zeros((2, *x.shape), own) for own in (total, total, dtype, dtype)]
    out = tuple(rd.asarray(own.copy(), device=device) for own in expected)
    for turn, group in np.ndindex(2, 5):
        if len(places := np.flatnonzero(stays[group] > turn)):
            values = x[group, places]
            terms = values.astype(np.float32 if total.itemsize == 2 else total)
            sums = sum_in_order(terms, places), cumsum_in_order(terms, places)
            for own, result in zip(expected, [*sums, values.max(), values.min()], strict=True):
                own[turn, group, places] = result
    launcher[(5, *[1] * (len(size) - 1)), size](out, x, stays)
    for found, wanted in zip(out, expected, strict=True):
        np.testing.assert_array_equal(np.asarray(found.to_device("cpu")), wanted, strict=True)


def test_folds_have_the_documented_bits_and_skip_work_items_that_returned(device, rng):
    check_folds(fold_all, device, (3, 2, 13), "float32", rng)


FOLDED = [
    ((1,), "float64"),
    ((1024,), "float64"),
    ((7, 5), "int8"),
    ((33,), "uint64"),
    ((16,), "bool"),
    ((40,), "float16"),
]


@pytest.mark.sweep
@pytest.mark.parametrize(("size", "dtype"), FOLDED[:4])
def test_folds_of_other_sizes_and_dtypes(device, size, dtype, rng):
    check_folds(fold_all, device, size, dtype, rng)


@pytest.mark.parametrize(("size", "dtype"), [((3, 2, 13), "float32"), FOLDED[0], *FOLDED[2:]])
def test_interpreted_folds_have_the_same_bits(size, dtype, rng):
    check_folds(fold_all.interpret, "cpu", size, dtype, rng)


def test_folds_of_python_numbers_zeros_vectors_and_complex_numbers(capsys):
    @rd.kernel(lanes=1)
    def k(x):
        i = rd.local_id(0)
        zero = x[0, 0] * (0.0 if i else -0.0)
        totals = rd.group.sum(1), rd.group.sum(i > 0), rd.group.cumsum(0.5), rd.group.max(i > 1)
        others = rd.group.max(zero), rd.group.min(zero), rd.group.sum(x[i, 0] * 1j + 1)
        vectors = rd.group.sum(x[i]), rd.group.max(x[i]), rd.group.sum(np.float16(i) if i else 0)
        if i == 2:
            print(totals, *others, *vectors, (vectors[2],))

    for launcher in (k, k.interpret):
        launcher[1, 3](np.array([[1, 8], [2, -3], [4, 5]], np.float32))
        assert capsys.readouterr().out == (
            "(np.int64(3), np.int64(2), np.float64(1.5), np.True_) 0.0 -0.0 (3+7j)"
            " [ 7. 10.] [4. 8.] 3.0 (np.float16(3.0),)\n"
        )


def test_a_fold_can_end_a_loop_and_follows_the_group_size(device):
    @rd.kernel
    def halve_all(x):
        i = rd.global_id(0)
        while rd.group.max(x[i]) > 1:
            x[i] //= 2

    for size, expected in [(2, [0, 1, 1, 0]), (4, [0, 0, 1, 0])][: 1 + (device == "cpu")]:
        x = rd.asarray([1, 5, 70, 3], device=device)
        halve_all[4 // size, size](x)
        assert x.tolist() == expected


def test_a_fold_needs_the_whole_group():
    @rd.kernel
    def in_branch(x):
        if x[rd.local_id(0)] > 0:
            x[0] = rd.group.sum(1)

    @rd.kernel
    def count(x):
        x[0] = rd.group.sum(1)

    with pytest.raises(rd.KernelError, match=r"rd\.group\.sum is inside a branch"):
        in_branch[1, 2](rd.ones(2))
    with pytest.raises(rd.KernelError, match="needs work-groups"):
        count.forall(2)(rd.ones(2))
    for size in (0, 1025, (64, 64)):
        with pytest.raises(ValueError, match="outside 1 to 1024"):
            count[np.ones_like(size).tolist(), size](rd.ones(2))


def halo(radius):
    return 2 * radius


def test_the_launch_sizes_shared_and_local_arrays(device):
    @rd.kernel
    def lengths(out, x, radius, few):
        n = rd.local_size(0)
        n += halo(radius)
        if len(x) > 100:
            n = 1
        tile = rd.shared((n, max(len(x) // 2, 1)), rd.int32)
        own = rd.local(few + math.ceil(rd.local_size(0) / 4), rd.int32)
        for k in range(len(own)):
            own[k] = k
        tile[rd.local_id(0) + halo(radius), -1] = own[-1]
        rd.barrier()
        out[0], out[1], out[2] = tile.shape[0], tile.shape[1], tile[-1, -1]

    cases = [
        (5, 6, 1, [7, 3, 3]),
        (9, 6, 1, [11, 3, 4]),
        (5, 0, 1, [7, 1, 3]),
        (5, 6, 0, [5, 3, 3]),
    ]
    for size, length, radius, expected in cases if device == "cpu" else cases[:1]:
        out = rd.zeros(3, "int64", device=device)
        lengths[2, size](out, np.zeros(length), radius, np.int32(2))
        assert out.tolist() == expected


def test_shared_arrays_can_fill_the_device_and_no_more(device):
    @rd.kernel
    def ends(out, n):
        tile = rd.shared(n, rd.uint8)
        tile[-rd.local_id(0)] = rd.local_id(0) + 5
        rd.barrier()
        out[0], out[1] = tile[0], tile[n - 1]

    out = rd.zeros(2, "int64", device=device)
    with pytest.raises(rd.KernelError, match=f"take {2**30} bytes, but the limit on {device}") as e:
        ends[1, 2](out, 2**30)
    limit = int(str(e.value).split(" is ")[1].split(";")[0])
    assert limit > 32_000
    ends[1, 2](out, limit)
    assert out.tolist() == [5, 6]


def test_a_shape_that_the_launch_does_not_fix_is_refused():
    @rd.kernel
    def k(x, how, n):
        if how == "element":
            rd.shared(x[0], rd.int8)
        if how == "id":
            rd.local(rd.local_id(0) + 1, rd.int8)
        if how == "less":
            rd.shared(n - 5, rd.int8)
        for _ in range(2):
            rd.shared(n, rd.int8)
            n += 1

    x = rd.ones(1, "int64")
    for how, n in [("element", 1), ("id", 1), ("", -1)]:
        with pytest.raises(rd.KernelError, match="needs a shape that the launch fixes"):
            k[1, 1](x, how, n)
    with pytest.raises(rd.KernelError, match="cannot have the length -4"):
        k[1, 1](x, "less", 1)
    with pytest.raises(ValueError, match="this length was 3, and is now 4"):
        k[1, 1](x, "", 3)
