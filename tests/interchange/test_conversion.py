"""Input that cannot become an array without loss is refused, and the error says why."""

import collections
import decimal
import operator

import numpy as np
import pytest
import raddle as rd
from support.oracle import assert_equal


def unshareable_arrays(folder):
    mapped = np.memmap(folder / "values", ">f4", "w+", shape=2)
    return [np.zeros(2, "i4,f8")["f1"], np.zeros(2, "f8,i1")["f0"], np.zeros(2, ">i8"), mapped]


@pytest.mark.parametrize(
    "view",
    [
        lambda a: rd.asarray(a, device="cpu"),
        lambda a: rd.asarray(a, device="cpu")[1:].T.view(),
        lambda a: rd.reshape(a, (1, 2)),
        lambda a: rd.moveaxis(a, 0, 0),
        lambda a: rd.Ragged(a, rd.Segments.from_lengths([2])).values,
    ],
)
def test_a_copy_that_nobody_asked_for_is_read_only(tmp_path, view):
    for original in unshareable_arrays(tmp_path):
        x = view(original)
        with pytest.raises(ValueError, match=r"byte-swapped or misaligned.*rd\.array"):
            x += 1
        with pytest.raises(ValueError, match="read-only copy"):
            x.flags.writeable = True


def test_a_copy_that_was_asked_for_is_writeable(tmp_path):
    for original in unshareable_arrays(tmp_path):
        assert rd.array(original).flags.writeable
        assert rd.asarray(original, "c16").flags.writeable
        rd.add(original, 1, out=original)
        assert original.tolist() == [1, 1]
    assert rd.asarray(np.zeros(2, ">f4"), "f4").flags.writeable


@pytest.mark.parametrize(
    "call",
    [
        lambda dtype: rd.asarray([1], dtype),
        lambda dtype: rd.zeros(1, dtype),
        lambda dtype: rd.ones_like([1], dtype),
        lambda dtype: rd.arange(2, dtype=dtype),
        lambda dtype: rd.eye(2, dtype=dtype),
        lambda dtype: rd.sum([1], dtype=dtype),
        lambda dtype: rd.ones(1, "i4").astype(dtype),
        lambda dtype: rd.ones(1, "i4").view(dtype),
        lambda dtype: rd.Ragged.from_list([[1]], dtype),
    ],
)
def test_a_byte_swapped_dtype_is_refused(call):
    with pytest.raises(TypeError, match=">i4 is byte-swapped"):
        call(">i4")


@pytest.mark.parametrize(
    "store",
    [
        lambda x, z: x.__setitem__(slice(None), z),
        lambda x, z: x.__setitem__([0, 1], z),
        lambda x, z: x.__setitem__(x > 0, z),
        lambda x, z: x.__setitem__(0, z[0]),
        lambda x, z: x.__setitem__(slice(None), z.numpy()),
        lambda x, z: x.oindex.__setitem__([0, 1], z),
        lambda x, z: x.fill(z[0]),
        lambda x, z: rd.full_like(x, z),
        lambda x, z: rd.put_along_axis(x, [0, 1], z, 0),
        lambda x, z: rd.add.at(x, [0, 1], z),
        lambda x, z: rd.add.at(x, [0], 1j),
        lambda x, z: rd.cumsum(z, out=x),
        lambda x, z: rd.sum(z[None], 0, out=x),
        lambda x, z: rd.segment_reduce(x[None], rd.Segments.from_lengths([0, 1]), "max", empty=z),
        lambda x, z: rd.segment_cumsum_vjp(x, rd.Segments.from_lengths([2]))[1](z),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_complex_values_are_not_stored_as_real_ones(device, dtype, store):
    x = rd.ones(2, dtype, device=device)
    with pytest.raises(TypeError, match="complex"):
        store(x, rd.asarray([2 + 1j, 3], device=device))
    assert x.tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    [
        rd.sum,
        rd.asarray,
        rd.sqrt,
        rd.from_dlpack,
        lambda masked: rd.asarray(collections.deque([masked, masked])),
        lambda masked: rd.asarray([masked, masked]),
        lambda masked: rd.asarray([(1, masked[1])], "i8"),
        lambda masked: rd.ones(9)[masked],
        lambda masked: rd.ones(2).__iadd__(masked),
        lambda masked: rd.ones(2).__setitem__(..., masked),
        lambda masked: rd.add(1, 1, out=masked),
        lambda masked: rd.concat([masked, masked]),
        lambda masked: rd.Ragged.from_list([masked]),
        rd.Segments.from_ids,
    ],
)
def test_a_mask_is_not_dropped(call):
    with pytest.raises(ValueError, match="the mask of this masked array hides 1 of"):
        call(np.ma.array([1, 5], mask=[0, 1]))


def test_a_masked_array_that_hides_nothing():
    assert_equal(rd.asarray([np.ma.array([1, 5]), np.ma.array([2, 3], mask=0)]), [[1, 5], [2, 3]])


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (["a"], "strings"),
        (np.array(["a"]), "strings"),
        (np.array(["a"], object), "strings"),
        ([decimal.Decimal(1)], "decimals"),
        ([1, None], r"a null \(None\) at position 1"),
        ([2**64], "more than 64 bits"),
        ([{}], "object of type dict"),
        (np.array([1], object), "numbers as Python objects"),
    ],
)
def test_what_is_not_a_number_is_named(source, words):
    for call in (rd.asarray, rd.sum, lambda source: rd.ones(1) + source):
        with pytest.raises(TypeError, match=words):
            call(source)


def test_a_list_that_holds_itself():
    endless = [np.ma.array([1])]
    endless.insert(0, endless)
    with pytest.raises(ValueError, match="asarray"):
        rd.asarray(endless)


def test_isin_takes_sets_and_iterators(device):
    x = rd.asarray([1, 2, 3], device=device)
    for members in ({1, 3}, frozenset([1.0, 3]), {1: 0, 3: 0}.keys(), iter([1, 3])):
        assert rd.isin(x, members).tolist() == [True, False, True]
    assert rd.isin(x, set()).tolist() == [False] * 3
    large = rd.asarray([2**63 + 1, 2**63 + 2], "u8", device)
    assert rd.isin(large, {2**63 + 1, 1}).tolist() == [True, False]


@pytest.mark.parametrize("other", [object(), {1}, None, "a"], ids=type)
def test_no_element_equals_an_unrelated_object(device, other):
    x = rd.ones(2, device=device)
    assert_equal(x == other, [False, False])
    assert_equal(operator.ne(other, x), [True, True])


def test_a_comparison_that_both_sides_decline_is_an_error(device):
    class Declining:
        shape, __array_ufunc__ = (2,), None

    with pytest.raises(TypeError, match="cannot be compared with Declining"):
        operator.eq(rd.ones(2, device=device), Declining())


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("op", [operator.mul, operator.add, operator.matmul, operator.eq])
def test_operators_with_a_numpy_matrix(op):
    matrix, a = np.matrix([[1.0, 2], [3, 4]]), np.array([[1.0, 0], [5, 4]])
    x = rd.asarray(a, device="cpu")
    assert op(matrix, x).tolist() == op(matrix, a).tolist()
    assert op(x, matrix).tolist() == op(a, matrix).tolist()


@pytest.mark.parametrize("value", [[1, 2, 3], "a", np.nan, np.ones(3, "i8")], ids=str)
@pytest.mark.parametrize("shape", [(2,), (2, 2)])
def test_a_bad_0d_index_is_reported_before_a_bad_value(device, shape, value):
    with pytest.raises(IndexError):
        np.zeros(shape, "i8")[np.array(5)] = value
    x = rd.zeros(shape, "i8", device=device)
    value = rd.asarray(value, device=device) if isinstance(value, np.ndarray) else value
    for index in (np.array(5), rd.asarray(5, device=device)):
        with pytest.raises(IndexError, match="setitem: index 5 is out of bounds"):
            x[index] = value
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        rd.add.at(x, np.array(5), [1, 2, 3])


@pytest.mark.parametrize("dtype", [">f8", "f8"])
def test_updating_a_numpy_target_through_a_copy(device, dtype):
    ids = rd.asarray([0, 0, 2], device=device)
    target = np.array([1, np.nan, -0.0], dtype)
    rd.add.at(target, ids, [1, 1, 0.0])
    assert_equal(rd.asarray(target), [3, np.nan, 0.0])

    base = np.zeros(3, dtype)
    windows = np.lib.stride_tricks.sliding_window_view(base, 2, writeable=True)
    if (device, dtype) == ("cpu", "f8"):
        rd.add.at(windows, ids[1:] // 2, 1)
        assert base.tolist() == [1, 2, 1]
    else:
        with pytest.raises(ValueError, match="overlaps itself"):
            rd.add.at(windows, ids[1:] // 2, 1)


def test_only_changed_elements_are_copied_back():
    target = np.zeros(2, ">f8")

    class Position:
        """An index that writes to the target after raddle has copied it, like another thread."""

        def __index__(self):
            target[1] = 7
            return 0

    rd.add.at(target, Position(), 1)
    assert target.tolist() == [1, 7]
