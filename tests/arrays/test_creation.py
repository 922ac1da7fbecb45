"""Creation, exchange with NumPy and Python, and pickles."""

import array
import copy
import gc
import pickle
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


@given(shape=sts.small_shapes, dtype=sts.dtypes, order=st.sampled_from("CF"))
def test_creation(device, shape, dtype, order):
    for name, fill in [("zeros", ()), ("ones", ()), ("full", (3,))]:
        actual = getattr(rd, name)(shape, *fill, dtype, order, device=device)
        expected = getattr(np, name)(shape, *fill, dtype, order)
        assert_equal(actual, expected)
        assert_same_layout(actual, expected)
    assert_same_layout(rd.empty(shape, dtype, order, device=device), expected)


@given(data=st.data(), order=st.sampled_from("CFAK"), shape=st.none() | sts.small_shapes)
def test_creation_like(device, data, order, shape):
    x = data.draw(sts.twins(device))
    for name, fill in [("zeros_like", ()), ("ones_like", ()), ("full_like", (3,))]:
        actual = getattr(rd, name)(x.ours, *fill, order=order, shape=shape)
        expected = getattr(np, name)(x.numpy, *fill, order=order, shape=shape)
        assert_equal(actual, expected)
        assert_same_order(actual, expected)
        assert actual.device == device


def test_zeros_never_shows_recycled_memory(device):
    for size in (100, 10_000, 1_000_000):
        rd.ones(size, device=device)
        assert not rd.zeros(size, device=device).numpy().any()


numbers = st.integers(-100, 100) | st.floats(-100, 100)


@given(
    start=numbers,
    stop=numbers,
    step=numbers.filter(lambda step: abs(step) > 0.01),
    dtype=st.sampled_from([None, "int16", "uint8", "float16", "float32", "float64", "complex64"]),
)
def test_arange(device, start, stop, step, dtype):
    check(
        lambda: rd.arange(start, stop, step, dtype, device=device),
        lambda: np.arange(start, stop, step, dtype),
    )


@given(
    start=numbers,
    stop=numbers,
    num=st.integers(-1, 70),
    endpoint=st.booleans(),
    dtype=st.sampled_from([None, "int32", "float32"]),
)
def test_linspace(device, start, stop, num, endpoint, dtype):
    check(
        lambda: rd.linspace(start, stop, num, endpoint, dtype=dtype, device=device),
        lambda: np.linspace(start, stop, num, endpoint, dtype=dtype),
    )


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


def awkward_forms():
    misaligned = np.frombuffer(bytearray(13), "f4", offset=1)
    in_records = np.zeros(3, "f4,u1")["f0"]
    for awkward in (np.zeros(3, ">f4"), misaligned, in_records):
        awkward[:] = [1, 2, 3]
        yield awkward


def test_awkward_memory_is_copied_and_written_back(device):
    for awkward in awkward_forms():
        assert_equal(rd.asarray(awkward, device=device), np.float32([1, 2, 3]))
        with pytest.raises(ValueError, match="asarray: copy=False"):
            rd.asarray(awkward, copy=False)
        rd.add.at(awkward, [0, 0], 1)
        rd.put_along_axis(awkward, [1], 7, 0)
        rd.multiply(awkward, 2, out=awkward)
        assert awkward.tolist() == [6, 14, 6]
        awkward.flags.writeable = False
        assert not rd.asarray(awkward, device="cpu").flags.writeable
        with pytest.raises(ValueError, match="read-only"):
            rd.fill(awkward, 0)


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


def test_full_of_none_and_arange_past_int64(device):
    assert_equal(rd.full(2, None, "f4", device=device), np.full(2, np.nan, "f4"))
    assert_equal(rd.arange(0, 2**64, 2**62, device=device), np.arange(4.0) * 2**62)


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


def test_python_protocols(device):
    x = rd.asarray([[1.5, 2.5], [3.5, 4.25]], device=device)
    assert (len(x), x.ndim, x.size, x.itemsize, x.nbytes) == (2, 2, 4, 8, 32)
    assert [row.tolist() for row in x] == [row.tolist() for row in reversed(x)][::-1] == x.tolist()
    last = x[1, 1]
    assert (float(last), int(last), complex(last), bool(last)) == (4.25, 4, 4.25, True)
    assert (round(last), round(last, 1), f"{last:.3f}", f"{last}") == (4, 4.2, "4.250", "4.25")
    assert (x.item(1), x.T.item(1), x.item(1, 0), last.item()) == (2.5, 3.5, 3.5, 4.25)
    assert "abc"[rd.asarray(2, "uint8", device)] == "c"
    assert 2.5 in x
    assert 2 not in x
    assert repr(x[0]) == "Array([1.5, 2.5], dtype=float64" + (
        ")" if device == "cpu" else f", device='{device}')"
    )
    assert str(x[0]) == "[1.5 2.5]"
    for call in (
        hash,
        float,
        int,
        round,
        lambda _: len(last),
        lambda _: iter(last),
        lambda _: "abc"[last],
    ):
        with pytest.raises(TypeError):
            call(x)
    for call in (bool, rd.Array.item):
        with pytest.raises(ValueError, match="4 elements"):
            call(x)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: rd.full(2, None), TypeError, "full: None has no numeric dtype"),
        (lambda: rd.arange(), TypeError, "arange: stop is missing"),
        (lambda: rd.asarray(2**64), TypeError, f"asarray: {2**64} has no numeric dtype"),
        (lambda: rd.ones(2).astype(">f4"), TypeError, "astype: dtype >f4 is byte-swapped"),
        (lambda: rd.ones(2).squeeze(0), ValueError, "^squeeze: axis 0 has length 2"),
        (lambda: rd.segment_reduce([1], [1], "sum"), TypeError, "use Segments.from_lengths"),
        (lambda: rd.zeros(-1), ValueError, "zeros: shape -1 has a length below 0"),
        (lambda: rd.ones((1,) * 65), ValueError, "ones: .* limit of 64"),
        (lambda: rd.empty(2**70), ValueError, f"empty: {2**70} is beyond the limit"),
        (lambda: rd.empty(2**59), MemoryError, f"empty: the system refused {2**62} bytes"),
        (lambda: rd.zeros(2, order="K"), ValueError, 'zeros: order must be "C" or "F"'),
        (lambda: rd.zeros(2, "U3"), TypeError, "zeros: dtype <U3 is not supported"),
        (
            lambda: rd.asarray(["a"]),
            TypeError,
            "asarray: .* has no numeric dtype: it holds strings",
        ),
        (lambda: rd.asarray([[1], []]), ValueError, "asarray: .*inhomogeneous"),
        (
            lambda: rd.full(2, 300, "uint8"),
            OverflowError,
            "full: 300 .* uint8, which holds 0 to 255",
        ),
        (lambda: rd.arange(0, np.inf), ValueError, "arange: .* the limit is"),
        (lambda: rd.arange(np.nan), ValueError, "arange: .* the limit is"),
        (lambda: rd.arange(0, 1, 0), ZeroDivisionError, "arange: the step cannot be zero"),
        (lambda: rd.zeros(2, device="tpu"), ValueError, 'zeros: "tpu" is not a device'),
        (lambda: rd.zeros(2, device="cuda:99"), RuntimeError, "zeros: there is no cuda:99"),
        (lambda: rd.ones(6).reshape(4, -1), ValueError, r"reshape: 6 elements .* \(4, -1\)"),
        (lambda: rd.ones(1).broadcast_to((2**40, 2**40)), ValueError, "broadcast_to: .* limit"),
        (lambda: rd.set_num_threads(0), ValueError, "set_num_threads: 0 .* from 1 to 1024"),
        (lambda: rd.set_simd_level("mmx"), ValueError, 'set_simd_level: "mmx" is not'),
    ],
)
def test_errors_name_the_operation_the_value_and_the_limit(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_sixty_four_axes(device):
    x = rd.arange(4, device=device).reshape((1,) * 62 + (2, 2))
    assert (x.T + x)[..., [1]].numpy().shape == (2, 2, *(1,) * 60, 2, 1)


@given(data=st.data(), protocol=st.integers(2, 5))
def test_pickle(device, data, protocol):
    x = data.draw(sts.twins(device))
    x.ours.flags.writeable = data.draw(st.booleans())
    restored = pickle.loads(pickle.dumps(x.ours, protocol))
    assert_equal(restored, x.numpy)
    assert restored.device == device
    assert restored.flags.writeable
    assert restored.flags.f_contiguous or not x.numpy.flags.f_contiguous


def test_pickle_protocol_5_passes_memory_without_a_copy():
    x, buffers = rd.arange(100, device="cpu"), []
    stream = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert rd.may_share_memory(pickle.loads(stream, buffers=buffers), x)


def test_a_pickle_from_the_future_is_refused():
    restore, (version, *fields) = rd.ones(1).__reduce_ex__(4)
    with pytest.raises(pickle.UnpicklingError, match="upgrade raddle"):
        restore(version + 1, *fields)


def test_dtypes_are_numpys():
    for dtype in DTYPES:
        assert rd.zeros(1, getattr(rd, dtype.name)).dtype == dtype
