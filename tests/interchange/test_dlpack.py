"""Importing and exporting arrays through DLPack."""

import ctypes
import threading
import weakref

import numpy as np
import pytest
import raddle as rd
from support.oracle import DTYPES, VIEWS, assert_equal, random_array
from support.requirements import need


class Foreign:
    """Wraps an array so that it exposes only the DLPack protocol."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Old(Foreign):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__()


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != rd.bfloat16], ids=str)
def test_memory_is_shared_with_numpy_both_ways(rng, view, dtype):
    a = view(random_array(rng, (5, 7), dtype))
    x = rd.from_dlpack(a)
    back = np.from_dlpack(x)
    assert_equal(x, a)
    assert (back.ctypes.data, back.strides, back.dtype) == (a.ctypes.data, a.strides, a.dtype)
    assert x.flags.writeable


def test_bfloat16_and_odd_shapes(device):
    x = rd.arange(6, dtype=rd.bfloat16, device=device).reshape(2, 3)
    for view in (x[::-1], x[0, 0], x[:0], x[:1].broadcast_to((4, 3))):
        assert_equal(rd.from_dlpack(Foreign(view), device="cpu"), view.numpy())


def test_read_only_data_stays_so():
    a = np.arange(3.0)
    assert not rd.from_dlpack(Old(a)).flags.writeable
    a.flags.writeable = False
    x = rd.from_dlpack(a)
    assert not x.flags.writeable
    assert not np.from_dlpack(x).flags.writeable
    with pytest.raises(BufferError, match="read-only array needs max_version"):
        x.__dlpack__()
    assert rd.from_dlpack(a, copy=True).flags.writeable


def test_any_operand_may_be_a_dlpack_object(device):
    a = np.arange(3)
    assert rd.may_share_memory(rd.asarray(Foreign(a), device="cpu"), a)
    assert rd.add(rd.ones(3, device=device), Foreign(a)).tolist() == [1, 2, 3]


def test_copies_are_made_only_when_allowed(device):
    x = rd.arange(3.0, device=device)
    assert rd.may_share_memory(rd.from_dlpack(x), x)
    assert not rd.may_share_memory(rd.from_dlpack(x, copy=True), x)
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2]
    if device != "cpu":
        with pytest.raises(BufferError, match="copy=False"):
            x.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(BufferError, match=r"cannot go to DLPack device \(10, 0\)"):
        x.__dlpack__(dl_device=(10, 0))


def test_strides_of_half_an_element_are_copied():
    z = rd.arange(9, dtype="f4", device="cpu").reshape(3, 3)[:, :2].view("c8")
    assert_equal(z, np.from_dlpack(z))


def test_a_capsule_is_used_once():
    capsule, source = np.ones(1).__dlpack__(), Foreign(np.ones(1))
    source.__dlpack__ = lambda **_: capsule
    rd.from_dlpack(source)
    with pytest.raises(TypeError, match="not an unused DLPack capsule"):
        rd.from_dlpack(source)


@pytest.mark.parametrize("pass_on", [lambda x: x, np.from_dlpack, rd.Array.__dlpack__])
def test_the_last_reference_may_go_on_another_thread(pass_on):
    a = np.ones(3)
    alive, held = weakref.ref(a), [pass_on(rd.from_dlpack(a))]
    del a
    assert alive() is not None
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    # A reference dropped without the GIL is released during the next raddle call.
    rd.get_num_threads()
    assert alive() is None


def test_the_producer_is_told_not_to_copy():
    class Eager:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, copy=None, **options):
            return source.__dlpack__(copy=copy is not False, **options)

    source = np.zeros(3)
    assert np.shares_memory(rd.from_dlpack(Eager(), copy=False), source)


def tensor_fields(capsule):
    """Returns the capsule's tensor as 64-bit words: word 3 is the flags, and 4 the data pointer."""
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    return (ctypes.c_uint64 * 5).from_address(get_pointer(capsule, b"dltensor_versioned"))


def flags_of(x, **options):
    capsule = x.__dlpack__(max_version=(1, 0), **options)
    return tensor_fields(capsule)[3]


def test_every_read_only_array_is_exported_as_read_only(device):
    x = rd.arange(6.0, device=device)
    frozen = x.view(x.dtype)
    frozen.flags.writeable = False
    assert flags_of(x) == 0
    for view in (frozen, frozen[::2], frozen[:0], x.broadcast_to((2, 6)), rd.imag(x)):
        assert (flags_of(view), flags_of(view, copy=True)) == (1, 2)
        with pytest.raises(BufferError, match="read-only array needs max_version"):
            view.__dlpack__()
        if device.startswith("cuda"):
            assert view.__cuda_array_interface__["data"][1] is True


def test_a_copy_that_the_producer_chose_to_make_is_read_only():
    a = np.zeros(3)
    copying, negated = Foreign(a), Foreign(a)
    copying.__dlpack__ = lambda **options: a.__dlpack__(**options | {"copy": True})
    negated.resolve_neg = lambda: -a
    for source in (copying, negated):
        with pytest.raises(ValueError, match=r"read-only copy .* rd\.array"):
            rd.asarray(source, device="cpu").fill(1)
        assert rd.from_dlpack(source, copy=True).flags.writeable


@pytest.mark.parametrize("offset", [0, 1, 10**9])
def test_a_tensor_without_memory_is_refused(offset):
    """PyTorch exports a tensor without storage as a null pointer plus the tensor's offset."""
    capsule, source = np.ones(3).__dlpack__(max_version=(1, 0)), Foreign(np.ones(3))
    tensor_fields(capsule)[4], source.storage_offset = 8 * offset, lambda: offset
    source.__dlpack__ = lambda **_: capsule
    with pytest.raises(BufferError, match=r"the tensor of shape \(3,\) has no memory"):
        rd.from_dlpack(source)


def test_an_exported_opencl_buffer_is_not_reused():
    """The importing library may still have work on the buffer in its own OpenCL queue."""
    gpu = "opencl:0"
    need(gpu in rd.devices(), "an OpenCL device (Debian: pocl-opencl-icd)")
    x = rd.full(54_321, 7, "u1", device=gpu)
    capsule = x.__dlpack__(max_version=(1, 0))
    buffer, opencl = ctypes.c_void_p(tensor_fields(capsule)[4]), ctypes.CDLL("libOpenCL.so.1")
    assert opencl.clRetainMemObject(buffer) == 0
    del x, capsule
    capsule = rd.empty(54_321, "u1", device=gpu).__dlpack__(max_version=(1, 0))
    assert tensor_fields(capsule)[4] != buffer.value
    assert opencl.clReleaseMemObject(buffer) == 0


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
@pytest.mark.parametrize("size", [100, 2**20 + 3])
def test_a_mask_write_to_an_exported_array(gpu, rng, dtype, size):
    """For an exported array, the GPU uses a kernel variant that stores only selected elements."""
    a, mask = random_array(rng, (size,), dtype), rng.random(size) < 0.5
    x = rd.asarray(a, device=gpu)
    x.__dlpack__()
    x[mask] = a[mask] = 7
    assert_equal(x, a)


def test_reversed_dlpack_import(target, n):
    a = np.arange(2.0 * n)[::-1]
    assert_equal(rd.from_dlpack(a, device=target), a)
