"""Tests of the CUDA stand-in itself, which must expose the bugs that it is meant to catch."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_uint64
from pathlib import Path

import numpy as np
import pytest
import raddle as rd
from cuda_standin import LEGACY_STREAM, PER_THREAD_STREAM, Counts, CudaError, installation
from raddle._raddle import _compile_for_cuda
from support.processes import TESTS, python, succeeds

POISON = 0xCD
DEVICE = "cuda:0"


@pytest.fixture
def other(standin):
    library = standin.OtherLibrary()
    library.synchronize()
    yield library
    library.synchronize()


@pytest.fixture
def byte(other):
    """The address of a new byte of device memory."""
    return other.allocate(1)


def value_at(other, address):
    return other.peek(address, 1, "u1").item()


def status_of(call, *arguments):
    with pytest.raises(CudaError) as raised:
        call(*arguments)
    return raised.value.status


def load_kernel(other, ptx):
    header = ".version 8.0\n.target sm_90\n.address_size 64\n"
    module = other.get("cuModuleLoadData", (header + ptx).encode())
    return other.get("cuModuleGetFunction", module, b"k")


def test_the_suite_has_a_cuda_device(standin):
    assert DEVICE in rd.devices()
    assert "stand-in" in python("-m", "raddle").stdout


def test_a_missing_wait_gives_stale_data(other):
    x = rd.zeros(4, "i4", device=DEVICE)
    address = x.__cuda_array_interface__["data"][0]
    other.synchronize()
    x += 7
    assert other.peek(address, 4, "i4").tolist() == [0] * 4
    rd.synchronize()
    assert other.peek(address, 4, "i4").tolist() == [7] * 4

    stream = other.create_stream()
    other.upload(address, np.arange(4, dtype="i4"), stream)
    assert x.tolist() == [7] * 4
    other.synchronize(stream)
    assert x.tolist() == [0, 1, 2, 3]


WAITS = {
    "stream": lambda other, stream: other.synchronize(stream),
    "context": lambda other, stream: other.synchronize(),
    "event": lambda other, stream: other.call("cuEventSynchronize", other.record_event(stream)),
    "free": lambda other, stream: other.free(other.allocate(1)),
    "polling": lambda other, stream: any(other.is_idle(stream) for _ in range(1000)),
}


@pytest.mark.parametrize("wait", WAITS)
def test_each_kind_of_wait_runs_the_queue(other, byte, wait):
    stream = other.create_stream()
    assert other.is_idle(stream)
    other.memset(byte, 1, 1, stream)
    assert not other.is_idle(stream)
    assert value_at(other, byte) == POISON
    WAITS[wait](other, stream)
    assert other.is_idle(stream)
    assert value_at(other, byte) == 1


@pytest.mark.parametrize(
    ("writer", "reader", "is_ordered"),
    [
        ("legacy", "blocking", True),
        ("blocking", "legacy", True),
        ("legacy", "per-thread", True),
        ("per-thread", "legacy", True),
        ("legacy", "non-blocking", False),
        ("non-blocking", "legacy", False),
        ("blocking", "per-thread", False),
    ],
)
def test_implicit_order_between_streams(other, byte, writer, reader, is_ordered):
    streams = {
        "legacy": LEGACY_STREAM,
        "per-thread": PER_THREAD_STREAM,
        "blocking": other.create_stream(blocking=True),
        "non-blocking": other.create_stream(),
    }
    other.memset(byte, 1, 1, streams[writer])
    assert other.download(byte, 1, "u1", streams[reader]).item() == (1 if is_ordered else POISON)


def test_each_thread_has_its_own_default_stream(other, byte):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(other.memset, byte, 1, 1, PER_THREAD_STREAM).result()
    assert other.download(byte, 1, "u1", PER_THREAD_STREAM).item() == POISON


def test_an_event_covers_only_the_work_before_it(other, byte):
    writer, reader = other.create_stream(), other.create_stream()
    other.memset(byte, 1, 1, writer)
    event = other.record_event(writer)
    other.memset(byte, 2, 1, writer)
    other.wait_event(reader, event)
    assert status_of(other.call, "cuEventQuery", event) == 600
    other.call("cuEventDestroy_v2", event)
    assert value_at(other, byte) == POISON
    assert other.download(byte, 1, "u1", reader).item() == 1


def test_a_context_wait_runs_unordered_streams_in_the_wrong_order(other, byte):
    other.memset(byte, 1, 1, other.create_stream())
    other.memset(byte, 2, 1, other.create_stream())
    other.synchronize()
    assert value_at(other, byte) == 1


def test_an_upload_is_staged_at_once_and_arrives_late(other, byte):
    source = np.ones(1, "u1")
    other.call("cuMemcpyHtoD_v2", byte, source.ctypes.data, 1)
    source[0] = 2
    assert value_at(other, byte) == POISON
    other.synchronize(LEGACY_STREAM)
    assert value_at(other, byte) == 1


@pytest.mark.parametrize("barrier", ["__syncthreads();", ""])
def test_reversed_order_exposes_a_missing_barrier(standin, monkeypatch, barrier):
    source = """
    __global__ void broadcast(int* x) {
        __shared__ int first;
        if (threadIdx.x == 0) first = 5;
        BARRIER
        x[threadIdx.x] = *(volatile int*)&first;
    }
    """
    kernel = rd.RawKernel(source.replace("BARRIER", barrier), "broadcast")

    def is_right(is_reversed):
        monkeypatch.setenv("CUDA_STANDIN_REVERSED", str(int(is_reversed)))
        x = rd.zeros(64, "i4", device=DEVICE)
        kernel[1, 64](x)
        return x.tolist() == [5] * 64

    assert is_right(is_reversed=False)
    assert is_right(is_reversed=True) == bool(barrier)


def test_blocks_are_reversed_too(standin, monkeypatch):
    source = "__global__ void k(int* x) { x[1 + atomicAdd(x, 1)] = 10 * blockIdx.x + threadIdx.x; }"
    monkeypatch.setenv("CUDA_STANDIN_REVERSED", "1")
    x = rd.zeros(5, "i4", device=DEVICE)
    rd.RawKernel(source, "k")[2, 2](x)
    assert x.tolist() == [4, 11, 10, 1, 0]


def test_warps_exchange_values(standin):
    source = """
    __global__ void k(unsigned* x) {
        unsigned t = threadIdx.x, sum = t, *row = x + 4 * t;
        for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
        row[0] = sum;
        row[1] = __shfl_up_sync(~0u, t, 1, 16);
        row[2] = __ballot_sync(~0u, t % 4 == 0);
        row[3] = __syncthreads_count(t < 40);
    }
    """
    x = rd.zeros((64, 4), "u4", device=DEVICE)
    rd.RawKernel(source, "k")[1, 64](x)
    sums = np.arange(64).reshape(2, 32).sum(1).tolist()
    assert x.tolist() == [[sums[t // 32], t - (t % 16 > 0), 0x11111111, 40] for t in range(64)]


@pytest.mark.parametrize("optimize_after", ["0", "1000000"])
def test_rounding_and_overflow_at_each_level_of_optimization(standin, monkeypatch, optimize_after):
    source = """
    __global__ void k(double* x, int* n) {
        double a = x[0], b = x[1];
        x[0] = __dadd_rd(a, b), x[1] = __dadd_ru(a, b), x[2] = a + b;
        n[0] = n[0] / n[1], n[1] = __double2int_rz(1e20 * a);
    }
    """
    monkeypatch.setenv("CUDA_STANDIN_OPTIMIZE_AFTER", optimize_after)
    x = rd.asarray([1, 1e-30, 0], device=DEVICE)
    n = rd.asarray([-(2**31), -1], "i4", device=DEVICE)
    rd.RawKernel(source, "k")[1, 1](x, n)
    assert x.tolist() == [1, 1 + 2**-52, 1]
    assert n.tolist() == [-(2**31), 2**31 - 1]


def test_a_modules_variables_last_between_launches(standin, monkeypatch):
    source = "__device__ int launches; __global__ void k(int* x) { *x = ++launches; }"
    kernel, x = rd.RawKernel(source, "k"), rd.zeros(1, "i4", device=DEVICE)
    kernel[1, 1](x)
    first = x.item()
    monkeypatch.setenv("CUDA_STANDIN_OPTIMIZE_AFTER", "0")
    kernel[1, 1](x)
    assert x.item() == first + 1


@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        ("x[1 << 16] = 1", 700, "outside every allocation"),
        ("*(int*)((char*)x + 1 + threadIdx.x) = 1", 716, "misaligned"),
        ("__shared__ volatile int s[4]; s[4 + threadIdx.x] = 1", 700, "of shared memory"),
        ("__trap()", 719, "trapped"),
    ],
)
def test_a_fault_shows_late_and_stays(standin_process, statement, status, message):
    script = f"""
import pytest, raddle as rd
from cuda_standin import CudaError, OtherLibrary
other, x = OtherLibrary(), rd.zeros(4, "i4")
kernel = rd.RawKernel("__global__ void k(int* x) {{ {statement}; }}", "k")
kernel[1, 1](x)
other.allocate(1)
for call in (other.synchronize, lambda: other.allocate(1)):
    with pytest.raises(CudaError, match="status {status}"):
        call()
"""
    finished = python("-c", script, **standin_process)
    assert finished.returncode == 0, finished.stderr
    assert message in finished.stderr


def test_copies_stay_within_live_allocations(other):
    address = other.allocate(10)
    assert status_of(other.memset, address + 1, 0, 10, LEGACY_STREAM) == 1
    other.free(address)
    assert status_of(other.memset, address, 0, 1, LEGACY_STREAM) == 1
    assert status_of(other.free, address) == 1
    assert status_of(other.synchronize, 77) == 400


def test_large_shared_memory_must_be_asked_for(other):
    kernel = load_kernel(other, ".entry k() .maxntid 64, 2 { .shared .b8 tile[1024]; ret; }")
    max_threads, static_bytes, max_dynamic_bytes = 0, 1, 8

    def launch(threads, dynamic_bytes):
        other.call("cuLaunchKernel", kernel, 1, 1, 1, threads, 1, 1, dynamic_bytes, 0, None, None)

    assert other.get("cuFuncGetAttribute", max_threads, kernel, result=c_int) == 128
    assert other.get("cuFuncGetAttribute", static_bytes, kernel, result=c_int) == 1024
    launch(128, 47 << 10)
    assert status_of(launch, 129, 0) == status_of(launch, 1, 48 << 10) == 1
    assert status_of(other.call, "cuFuncSetAttribute", kernel, max_dynamic_bytes, 227 << 10) == 1
    other.call("cuFuncSetAttribute", kernel, max_dynamic_bytes, 226 << 10)
    launch(1, 226 << 10)


def test_an_unknown_instruction_is_refused(other, capfd):
    assert status_of(load_kernel, other, ".entry k() { pmevent 1; ret; }") == 218
    assert "pmevent 1" in capfd.readouterr().err


def test_each_device_has_its_own_memory(standin_process):
    script = """
        from cuda_standin import CudaError, OtherLibrary
        first, second = OtherLibrary(0), OtherLibrary(1)
        assert first.device_of(second.allocate(1000)) == 1
        assert second.device_of(first.allocate(1000)) == 0
        with pytest.raises(CudaError, match="status 2"):
            first.allocate(1)
    """
    succeeds(script, CUDA_STANDIN_DEVICES=2, CUDA_STANDIN_MEMORY=1000, **standin_process)


def test_a_pointer_query_needs_a_current_context(other, byte):
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(other.driver.cuPointerGetAttribute, byref(c_int()), 9, c_uint64(byte))
    assert query.result() == 201
    assert other.device_of(byte) == 0


def test_a_chosen_call_fails(standin, other):
    with standin.failing(999, "cuMemAlloc", after=1):
        other.allocate(1)
        other.synchronize()
        assert status_of(other.allocate, 1) == 999
        other.allocate(1)
    with standin.failing(801):
        assert status_of(other.create_stream) == 801
    name = ctypes.c_char_p()
    other.call("cuGetErrorName", 801, byref(name))
    assert name.value == b"CUDA_ERROR_NOT_SUPPORTED"


def test_an_injected_failure_is_sticky_where_cudas_is(standin_process):
    script = """
        from cuda_standin import CudaError, OtherLibrary, failing
        other = OtherLibrary()
        with failing(702), pytest.raises(CudaError, match="status 702"):
            other.synchronize()
        with pytest.raises(CudaError, match="status 702"):
            other.allocate(1)
    """
    succeeds(script, **standin_process)


def test_each_call_is_counted(standin, other):
    stream = other.create_stream()
    with standin.counting() as counts:
        address = other.allocate(2)
        other.memset(address, 0, 1, stream)
        other.upload(address, np.ones(1, "u1"), stream)
        other.copy(address + 1, address, 1, stream)
        other.call("cuEventSynchronize", other.record_event(stream))
        assert other.download(address, 2, "u1", stream).tolist() == [1, 1]
        other.synchronize()
        other.free(address)
    assert vars(counts) == dict.fromkeys(vars(Counts()), 1) | {"launches": 0}


def test_its_kernels_stay_out_of_the_real_cache(standin_process, tmp_path):
    assert Path(standin_process["RADDLE_CACHE_DIR"]).is_relative_to(installation.home())
    environment = standin_process | {"RADDLE_CACHE_DIR": "", "XDG_CACHE_HOME": tmp_path}
    finished = python("-c", "import raddle as rd; rd.ones(1) + 1", **environment)
    assert "RADDLE_CACHE_DIR must keep PTX out of the real cache" in finished.stderr
    assert finished.returncode != 0
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_inspected_kernels_are_real_machine_code(standin):
    cubin, report = _compile_for_cuda("", "KERNEL void k() {}", "k", 90)
    assert cubin.startswith(b"\x7fELF")
    assert "ptxas" in report


def test_the_command_gives_any_program_the_device(standin):
    command = (TESTS / "cuda_standin", sys.executable, "-m", "raddle")
    assert "cuda:0 is CUDA stand-in" in python(*command, LD_LIBRARY_PATH="").stdout
    refused = python(*command, LD_LIBRARY_PATH="", RADDLE_TEST_CUDA_STANDIN=0)
    assert refused.returncode != 0
    assert "turns off" in refused.stderr


def test_a_real_driver_is_never_hidden(standin, tmp_path):
    # Any libcuda.so.1 other than the stand-in counts as a real driver, so libm can pose as one.
    libm = next(line for line in Path("/proc/self/maps").read_text().split() if "/libm." in line)
    (tmp_path / "libcuda.so.1").symlink_to(libm)
    script = """
        import cuda_standin
        before = dict(os.environ)
        cuda_standin.activate()
        assert cuda_standin.has_real_driver() and os.environ == before
    """
    succeeds(script, LD_LIBRARY_PATH=tmp_path, PYTHONPATH=TESTS)
