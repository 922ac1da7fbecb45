"""`asarray` on NumPy arrays, buffers and Python objects: what is shared and what is copied."""

import array
import copy
import gc
import threading
import weakref
from collections import deque
from decimal import Decimal
from fractions import Fraction
from http import HTTPStatus

import numpy as np
import pytest
import raddle as rd
from hypothesis import given
from hypothesis import strategies as st
from support import strategies as sts
from support.oracle import DTYPES, Twins, assert_equal, assert_same_layout, assert_same_order, check
from support.processes import succeeds


@given(data=st.data())
def test_numpy_memory_is_shared_both_ways(data):
    theirs = data.draw(sts.twins("cpu")).numpy
    theirs.flags.writeable = data.draw(st.booleans())
    ours = rd.asarray(theirs, device="cpu")
    assert_equal(ours, theirs)
    assert_same_layout(ours, theirs)
    for back in (np.asarray(ours), ours.numpy()):
        assert (back.dtype, back.flags.writeable) == (theirs.dtype, theirs.flags.writeable)
        assert_same_order(back, theirs)
        assert theirs.size == 0 or back.ctypes.data == theirs.ctypes.data


def unshareable_arrays():
    misaligned = np.frombuffer(bytearray(13), "f4", offset=1)
    in_records = np.zeros(3, "f4,u1")["f0"]
    for unshareable in (np.zeros(3, ">f4"), misaligned, in_records):
        unshareable[:] = [1, 2, 3]
        yield unshareable


def test_unshareable_memory_is_copied_and_written_back(device):
    for unshareable in unshareable_arrays():
        assert_equal(rd.asarray(unshareable, device=device), np.float32([1, 2, 3]))
        with pytest.raises(ValueError, match="asarray: copy=False"):
            rd.asarray(unshareable, copy=False)
        rd.add.at(unshareable, [0, 0], 1)
        rd.put_along_axis(unshareable, [1], 7, 0)
        rd.multiply(unshareable, 2, out=unshareable)
        assert unshareable.tolist() == [6, 14, 6]
        unshareable.flags.writeable = False
        assert not rd.asarray(unshareable, device="cpu").flags.writeable
        with pytest.raises(ValueError, match="read-only"):
            rd.fill(unshareable, 0)


def test_buffers_lists_and_scalars(device):
    for source in (
        array.array("h", [1, 2]),
        bytearray(b"ab"),
        [[1, 2.5]],
        (),
        range(3),
        2**63,
        1j,
        np.int8(3),
    ):
        assert_equal(rd.asarray(source, device=device), np.asarray(source))
    assert rd.asarray([rd.ones(2, device=device)] * 2).tolist() == [[1, 1], [1, 1]]
    frozen = rd.asarray(b"ab", device="cpu")
    assert frozen.tolist() == [97, 98]
    with pytest.raises(ValueError, match="read-only memory"):
        frozen.flags.writeable = True
    with pytest.raises(TypeError, match=r"add\.at: the target must be an array"):
        rd.add.at([1, 2], [0], 1)


@pytest.mark.parametrize(
    "value",
    [
        None,
        Decimal("1.5"),
        Fraction(3, 2),
        np.int64(300),
        np.float64("nan"),
        HTTPStatus.NOT_FOUND,
        deque([1, 300]),
        np.array([1, 2.5], object),
        np.ones(2, np.longdouble),
    ],
    ids=repr,
)
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_other_kinds_of_number_are_stored_as_numpy_stores_them(device, value, dtype):
    x = Twins(np.zeros(2, dtype), device)
    x.check_write(lambda a: a.__setitem__(..., value), lambda a: a.__setitem__(..., value))
    if not isinstance(value, np.generic):
        check(lambda: rd.asarray(value, dtype, device), lambda: np.asarray(value, dtype))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_elements_go_back_into_a_list(device, dtype):
    x = rd.asarray([0, 1], dtype, device)
    assert_equal(rd.asarray([x[1], x[0]]), np.array([1, 0], dtype))


def test_asarray_copies_only_when_asked_or_forced(device):
    x = rd.ones(3, device=device)
    assert rd.asarray(x) is x
    assert x.astype(float, copy=False) is x
    assert x.to_device(device) is x
    for other in (
        rd.array(x),
        rd.asarray(x, copy=True),
        x.astype(float),
        copy.copy(x),
        copy.deepcopy(x),
    ):
        assert_equal(other, np.ones(3))
        assert not rd.may_share_memory(other, x)
    with pytest.raises(ValueError, match="copy=False"):
        rd.asarray(x, "float32", copy=False)


def test_the_buffer_protocol_refuses_what_it_cannot_give():
    x = rd.arange(6, dtype="uint8", device="cpu")
    assert memoryview(x[::-2]).tolist() == [5, 3, 1]
    assert b"".join([x]) == bytes(range(6))
    with pytest.raises((BufferError, TypeError)):
        b"".join([x[::2]])


def test_borrowed_memory_lives_as_long_as_its_last_view():
    source = np.arange(5)
    alive = weakref.ref(source)
    views = [rd.asarray(source, device="cpu")[1:]]
    del source
    gc.collect()
    assert views[0].tolist() == [1, 2, 3, 4]
    thread = threading.Thread(target=views.clear)
    thread.start()
    thread.join()
    assert alive() is None


def test_misaligned_buffer(target, n):
    misaligned = np.frombuffer(bytearray(8 * n + 1), "f4", offset=1)
    assert_equal(rd.asarray(misaligned, device=target) + 1, np.ones(2 * n, "f4"))


def test_long_chains_of_borrowed_memory_are_released():
    succeeds("""
        import ctypes, weakref
        y = rd.zeros(4)
        first = weakref.ref(y)
        for _ in range(100_000):
            y = rd.asarray(y.numpy())
        assert first() is None
        for _ in range(100_000):
            y = rd.asarray((ctypes.c_double * 4).from_buffer(y))
        del y
    """)
