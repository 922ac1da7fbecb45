"""CUDA memory that raddle exports to, or imports from, a library with its own streams.

The stand-in delays each stream's work as long as CUDA allows, so a missing wait gives a wrong
value.
"""

import textwrap

import pytest
from support.processes import succeeds

PREAMBLE = """
import ctypes
from types import SimpleNamespace
from cuda_standin import OtherLibrary, counting, failing

other, SIZE = OtherLibrary(), 1000
side, result = other.create_stream(), other.allocate(SIZE)

def address_of(x):
    return rd._raddle._address(x)[0]

def filled(value, size=SIZE):
    x = rd.full(size, value, "u1")
    rd.synchronize()
    return x

def borrowed(address, shape=(SIZE,), **attributes):
    interface = dict(version=3, shape=shape, typestr="|u1", data=(address, False))
    return rd.asarray(SimpleNamespace(__cuda_array_interface__=interface, **attributes))
"""
EXPORTS = {
    "default stream": "x.__dlpack__(stream=1)",
    "no stream": "x.__dlpack__()",
    "unordered": "x.__dlpack__(stream=-1)",
    "side stream": "x.__dlpack__(stream=side)",
    "view": "x[1:].__dlpack__(max_version=(1, 0))",
    "array interface": "x.__cuda_array_interface__",
}
# One driver from before CUDA 12.5 and one from after. 12.5 added events that cover all streams.
VERSIONS = [12040, 12090]


@pytest.fixture
def run(standin_process):
    def run(script, **settings):
        settings = {f"CUDA_STANDIN_{name.upper()}": value for name, value in settings.items()}
        return succeeds(PREAMBLE + textwrap.dedent(script), **standin_process | settings)

    return run


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_a_block_is_not_reused_during_the_consumers_work(run, export, version):
    script = f"""
        x = filled(1)
        export = {export}
        other.copy(result, address_of(x), SIZE, side)
        with counting() as counts:
            del x, export
        assert counts.waits == counts.frees == 0
        with counting() as counts:
            filled(2)
        assert counts.context_waits == 0 and not other.is_idle(side)
        assert set(other.download(result, SIZE, "u1", side)) == {{1}}
    """
    run(script, version=version)


def test_a_block_is_reused_once_the_consumer_is_done(run):
    run("""
        filled(0)
        with counting() as counts:
            for value in range(50):
                x = filled(value)
                export = x.__dlpack__()
                other.copy(result, address_of(x), SIZE, side)
                del x, export
                assert set(other.download(result, SIZE, "u1", side)) == {value}
        assert counts.allocations == counts.context_waits == 0
    """)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_slow_consumer_does_not_make_memory_pile_up(run, version):
    script = f"""
        results, size = other.allocate(40), 4 << 20
        with counting() as counts:
            for value in range(40):
                x = rd.empty(size, "u1")
                x[:1] = value
                export = x.__dlpack__(stream=side)
                other.copy(results + value, address_of(x), 1, side)
                del x, export
        assert other.download(results, 40, "u1", side).tolist() == list(range(40))
        assert counts.allocations <= 8
        assert counts.context_waits <= {0 if version >= 12050 else 8}
        with counting() as ending:
            rd.empty_cache()
        assert counts.frees + ending.frees == counts.allocations
    """
    run(script, version=version)


@pytest.mark.parametrize("version", VERSIONS)
def test_work_after_an_export_follows_the_consumers_stream(run, version):
    script = f"""
        x = filled(1)
        for value, read in enumerate([x.numpy, lambda: x.copy().numpy()]):
            stream = other.create_stream()
            export = x.__dlpack__(stream=stream)
            other.memset(address_of(x), value, SIZE, stream)
            other.call("cuStreamDestroy_v2", stream)
            with counting() as counts:
                del export
            assert counts.waits == 0
            with counting() as counts:
                assert set(read()) == {{value}}
            assert counts.context_waits == {int(version < 12050)}
    """
    run(script, version=version)


def test_the_consumers_stream_sees_our_queued_work(run):
    run("""
        x = rd.full(SIZE, 3, "u1")
        export = x.__dlpack__(stream=side)
        assert set(other.download(address_of(x), SIZE, "u1", side)) == {3}
    """)


def test_reexported_memory_is_idle_when_its_owner_gets_it_back(run):
    run("""
        export = borrowed(result).__dlpack__(stream=side)
        other.memset(result, 5, SIZE, side)
        del export
        assert other.is_idle(side)
    """)


@pytest.mark.parametrize("array", ["filled(1)", "borrowed(result)"])
def test_a_foreign_thread_ends_an_export_without_the_gil(run, array):
    run(f"""
        import time
        other.make_current()
        capsule = {array}.__dlpack__(stream=side, max_version=(1, 0))
        python, libc, pointer = ctypes.pythonapi, ctypes.PyDLL(None), ctypes.c_void_p
        python.PyCapsule_GetPointer.restype = pointer
        tensor = python.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor_versioned")
        python.PyCapsule_SetName(ctypes.py_object(capsule), None)
        deleter, thread = pointer.from_address(tensor + 16), pointer()

        # PyDLL holds the GIL during its calls, and this switch interval keeps Python from releasing
        # it, so a deleter that needed the GIL would time out.
        sys.setswitchinterval(1000)
        deadline = (ctypes.c_long * 2)(int(time.time()) + 30, 0)
        assert libc.pthread_create(ctypes.byref(thread), None, deleter, pointer(tensor)) == 0
        assert libc.pthread_timedjoin_np(thread, None, deadline) == 0
    """)


def test_an_address_is_located_with_or_without_a_current_context(run):
    script = """
        second = OtherLibrary(1)
        address = second.allocate(SIZE)
        assert borrowed(address).device == "cuda:1"
        other.make_current()
        assert borrowed(address).device == "cuda:1"
        with pytest.raises(ValueError, match="the address 0x1000 is not CUDA's memory"):
            borrowed(4096)
    """
    run(script, devices=2)


def test_an_empty_array_stays_on_its_gpu(run):
    script = """
        second = OtherLibrary(1)
        assert borrowed(0, (0,)).device == "cuda:0"
        assert borrowed(second.allocate(SIZE), (0,)).device == "cuda:1"
        assert borrowed(0, (0,), device="cuda:1").device == "cuda:1"
        second.make_current()
        assert borrowed(0, (0, 3)).device == "cuda:1"
    """
    run(script, devices=2)


def test_a_pytorch_tensor_is_exported_from_its_own_gpu(run):
    """PyTorch refuses to export a tensor from any GPU but its current one."""
    script = """
        import contextlib
        current = [0]

        @contextlib.contextmanager
        def device(number):
            current.append(number)
            yield
            current.pop()

        class Tensor:
            def __dlpack_device__(self):
                return x.__dlpack_device__()

            def __dlpack__(self, **options):
                if current[-1] != 1:
                    raise BufferError("another GPU is current")
                return x.__dlpack__(**options)

        default = SimpleNamespace(cuda_stream=0)
        cuda = SimpleNamespace(device=device, current_stream=lambda number: default)
        sys.modules["torch"] = SimpleNamespace(Tensor=Tensor, cuda=cuda)
        x = rd.arange(3, device="cuda:1")
        y = rd.asarray(Tensor())
        assert (y.device, y.tolist(), current) == ("cuda:1", [0, 1, 2], [0])
    """
    run(script, devices=2)


@pytest.mark.parametrize("specialize_from", [0, 2**60])
def test_a_mask_write_touches_no_unselected_element(standin_process, specialize_from):
    """The unselected elements lie outside the allocation, so the stand-in faults on any access."""
    script = """
        other.make_current()
        x = borrowed(result, (2 * SIZE,))
        x[np.arange(2 * SIZE) < SIZE] = 7
        x[np.arange(2 * SIZE) < 3] = np.arange(3, dtype="u1")
        assert x[:SIZE].tolist() == [0, 1, 2] + [7] * (SIZE - 3)
    """
    script = PREAMBLE + textwrap.dedent(script)
    succeeds(script, RADDLE_SPECIALIZE_FROM=specialize_from, **standin_process)
