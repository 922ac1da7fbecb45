"""The host's side of `numba.cuda`: device arrays, streams, reductions, ufuncs and random states."""

import asyncio
import time

import numpy as np
import pytest
import raddle as rd
from raddle.compat.numba import cuda, types
from raddle.compat.numba.cuda import random
from raddle.compat.numba.cuda._vectorize import guvectorize, vectorize
from support.processes import succeeds


@pytest.fixture
def default_device(device, monkeypatch):
    """Allocates device arrays on each device in turn, as RADDLE_DEVICE would."""
    empty = rd.empty
    monkeypatch.setattr(rd, "empty", lambda *args, device=device: empty(*args, device=device))
    return device


def test_a_copy_shares_no_memory(default_device):
    host = np.arange(6.0)
    x = cuda.to_device(host)
    assert x.array.device == default_device
    host[0] = 10
    x.copy_to_host()[1] = 11
    np.asarray(x)[2] = 12
    element = x[3]
    x[3] = 13
    assert (x.copy_to_host().tolist(), element, host[3]) == ([0, 1, 2, 13, 4, 5], 3, 3)
    assert type(element) is np.float64
    assert cuda.to_device(x) is x


@pytest.mark.parametrize(
    "host",
    [
        np.arange(6, dtype="i2").reshape(2, 3).T,
        np.arange(12.0)[::-3],
        np.arange(3, dtype=">u4"),
        np.broadcast_to(np.complex64(1j), (2, 2)),
        np.empty((0, 3), bool),
        np.array(2.5),
        [[1, 2], [3, 4]],
    ],
)
def test_an_array_survives_the_round_trip(default_device, host):
    x, host = cuda.to_device(host), np.asarray(host)
    assert (x.shape, x.size, x.ndim, x.nbytes) == (host.shape, host.size, host.ndim, host.nbytes)
    assert x.dtype.name == host.dtype.name
    assert x.copy_to_host().tolist() == host.tolist()
    assert x.copy_to_host(out := np.empty_like(host)) is out
    assert out.tolist() == host.tolist()


def test_views_write_through(default_device):
    host = np.arange(24).reshape(4, 6)
    x = cuda.to_device(host)
    for array in x, host:
        array[1][2:4] = -1
        array[::2, 5] = [7, 8]
        array.reshape(2, 12)[1, :3] = array[0, 3:]
        array.ravel().view("u8")[23] = 99
    x[3, :2].copy_to_device(x[1:2, :2])
    host[3, :2] = host[1, :2]
    assert x.copy_to_host().tolist() == host.tolist()
    assert x.T.copy_to_host().tolist() == host.T.tolist()
    assert [len(part) for part in x.ravel().split(10)] == [10, 10, 4]
    assert list(x[0]) == host[0].tolist()


def test_the_order_of_an_allocation():
    x = cuda.device_array((2, 3), types.float32, order="F")
    assert (x.dtype, x.strides, x.flags["F_CONTIGUOUS"]) == ("float32", (4, 8), True)
    for like in cuda.device_array_like, cuda.pinned_array_like, cuda.mapped_array_like:
        assert like(x).strides == like(np.zeros((4, 6), "f4", "F")[::2, ::2]).strides == (4, 8)
    assert x.copy_to_host().strides == cuda.device_array((2, 3), "f4", (4, 8)).strides == (4, 8)


def test_as_cuda_array_shares_memory(device):
    ours = rd.zeros(3, device=device)
    cuda.as_cuda_array(ours)[1] = 5
    assert ours.tolist() == [0, 5, 0]
    assert hasattr(cuda.as_cuda_array(ours), "__cuda_array_interface__") == ("cuda" in device)


def test_a_kernel_takes_an_array_of_records(default_device):
    @cuda.jit
    def move(bodies):
        i = cuda.grid(1)
        bodies["x"][i] += bodies[i].velocity[1]

    host = np.array([(1, (2, 3)), (4, (5, 6))], [("x", "f4"), ("velocity", "i2", 2)])
    bodies = cuda.to_device(host)
    move[1, 1](bodies[1:])
    bodies[0] = (7, (8, 9))
    assert bodies.copy_to_host()["x"].tolist() == [7, 10]
    assert bodies[0]["velocity"].tolist() == [8, 9]
    with pytest.raises(ValueError, match="read-only"):
        bodies[0]["x"] = 1


def test_a_kernel_reads_a_global_device_array():
    @cuda.jit
    def look_up(out):
        out[0] = table[1]

    table, out = cuda.to_device([3, 4]), np.zeros(1)
    look_up[1, 1](out)
    assert out[0] == 4


X = cuda.to_device(np.zeros((2, 3), "i4"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: X.copy_to_host(np.zeros((3, 2))), ValueError, r"shape: \(2, 3\) vs. \(3, 2\)"),
        (lambda: X.copy_to_device(np.zeros(3, "i4")), ValueError, "incompatible shape"),
        (lambda: X.copy_to_device(np.zeros((2, 3))), TypeError, "int32 vs. float64"),
        (lambda: X[:, :2].ravel(), NotImplementedError, "copy"),
        (lambda: X.reshape(5), ValueError, "size 6"),
        (lambda: X[2], IndexError, "out of bounds"),
        (lambda: cuda.device_array(3, "f4", strides=8), ValueError, "C or F order"),
        (lambda: cuda.device_array((2, 2), "f4,f4"), TypeError, "one axis"),
        (lambda: cuda.as_cuda_array(np.zeros(2)), TypeError, "to_device copies"),
        (lambda: cuda.select_device(1), IndexError, "RADDLE_DEVICE"),
        (lambda: cuda.event().elapsed_time(cuda.event()), RuntimeError, "record both"),
        (lambda: cuda.reduce(max)(X), TypeError, "must be 1-d"),
        (lambda: vectorize([]), TypeError, "list of signatures"),
        (lambda: scaled(np.zeros(2, "c8"), 1), TypeError, "no signature takes .* complex64"),
        (lambda: scaled(X, 1, out=np.zeros(3)), ValueError, r"\(2, 3\) vs. \(3,\)"),
        (lambda: weigh(np.zeros(2), np.zeros(3), 1), ValueError, r"\(2,\), \(3,\), \(\) do not"),
        (lambda: random.init_xoroshiro128p_states(X, 1), TypeError, "xoroshiro128p_dtype"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_kernel_writes_to_host_memory_of_each_kind():
    @cuda.jit
    def number(x):
        x[cuda.grid(1)] = cuda.grid(1)

    plain = np.zeros(3)
    with cuda.pinned(plain), cuda.mapped(plain) as mapped, cuda.stream().auto_synchronize() as s:
        arrays = [cuda.pinned_array(3), cuda.mapped_array(3), cuda.managed_array(3), mapped]
        for x in arrays:
            number[1, 3, s](x)
    assert [x.tolist() for x in [*arrays, plain, mapped.copy_to_host()]] == [[0, 1, 2]] * 6


def test_events_measure_the_time_between_them():
    start, end = cuda.event(), cuda.event()
    before = time.perf_counter()
    start.record()
    time.sleep(0.02)
    end.record(cuda.stream())
    assert 20 <= cuda.event_elapsed_time(start, end) <= 1000 * (time.perf_counter() - before)


def test_a_stream_reports_that_it_is_done():
    async def done():
        return await stream.async_done()

    stream, calls = cuda.stream(), []
    stream.add_callback(lambda *args: calls.append(args), "argument")
    assert (calls, asyncio.run(done())) == ([(stream, 0, "argument")], stream)


def test_the_one_device(capsys):
    with cuda.gpus[0] as device:
        assert [device] == list(cuda.gpus) == [cuda.select_device(0)]
    assert cuda.detect()
    assert cuda.get_current_device().name.decode() in capsys.readouterr().out
    free, total = cuda.current_context().get_memory_info()
    assert 0 < free <= total


def test_reduce(default_device, rng):
    add = cuda.reduce(lambda a, b: a + b)
    x = rng.integers(-(2**31), 2**31, 5000, "i4")
    for size in 0, 1, 16, 17, 257, 5000:
        total = add(cuda.to_device(x), size, init=5)
        assert (total, type(total)) == (x[:size].sum(dtype="i4", initial=5), np.int32)
    result = cuda.as_cuda_array(rd.zeros(2, "i4"))
    assert add(x, 3, res=result) is None
    assert result.copy_to_host().tolist() == [x[:3].sum(dtype="i4"), 0]


@vectorize(["uint8(uint8, uint8)", "float32(float32, float32)", "float64(float64, float64)"])
def scaled(x, factor):
    return x * factor // 4


def test_vectorize(default_device):
    bytes_ = cuda.to_device(np.array([[200], [8]], "u1"))
    result = scaled(bytes_, np.array([4, 6], "u1"))
    assert (result.dtype, result.array.device) == ("uint8", default_device)
    assert result.copy_to_host().tolist() == [[200, 300 - 256], [8, 12]]
    assert scaled(bytes_, 2, out=bytes_) is bytes_
    assert bytes_.copy_to_host().tolist() == [[100], [4]]


def test_vectorize_chooses_a_signature():
    for x, factor, dtype in ("f4", 2.0, "f4"), ("u1", 2.5, "f4"), ("i4", 2, "f8"), (">f8", 2, "f8"):
        result = scaled(np.full(2, 8, x), factor)
        assert (type(result), result.dtype, result[0]) == (np.ndarray, dtype, 2 * factor)
    assert vectorize("i1(f8)")(lambda x: x / 2)(np.array([5.0])).tolist() == [2]
    assert type(scaled(8.0, 2.0)) is np.float64
    assert vectorize("f8(f8, f8)")(lambda a, b: a * b).reduce(np.arange(2.0, 6)) == 120


@guvectorize(["void(f8[:], f8[:], f8, f8[:], f8[:])"], "(n),(n),()->(),(n)")
def weigh(x, weights, offset, total, terms):
    total[0] = offset
    for k in range(len(x)):
        terms[k] = x[k] * weights[k]
        total[0] += terms[k]


def test_guvectorize(default_device):
    x, weights, offsets = np.arange(24.0).reshape(2, 3, 4), np.arange(4.0), np.arange(3.0)
    totals, terms = weigh(cuda.to_device(x), weights, offsets)
    assert totals.copy_to_host().tolist() == (x @ weights + offsets).tolist()
    assert terms.copy_to_host().tolist() == (x * weights).tolist()
    outs = np.empty(3), cuda.device_array((3, 4))
    weigh(x[0], weights, 1, *outs)
    assert (outs[0].tolist(), outs[1][2, 3]) == ((x[0] @ weights + 1).tolist(), 33)


def test_guvectorize_narrows_as_numba_does():
    @guvectorize("(f4[:], f4[:])", "(n)->()")
    def last(x, out):
        out[0] = x[-1]

    assert last(np.array([[1, 0.1]])).tolist() == [np.float32(0.1)]


@cuda.jit
def draw(states, out):
    i = cuda.grid(1)
    out[i, 0] = random.xoroshiro128p_uniform_float32(states, i)
    out[i, 1] = random.xoroshiro128p_uniform_float64(states, i)
    out[i, 2] = random.xoroshiro128p_normal_float32(states, i)
    out[i, 3] = random.xoroshiro128p_normal_float64(states, i)


def test_the_draws_are_those_that_numba_gave(default_device):
    out = cuda.device_array((3, 4))
    draw[1, 3](random.create_xoroshiro128p_states(3, seed=1), out)
    last = out[2].copy_to_host().tolist()
    assert last[:2] == [0.8710908889770508, 0.4541151748849914]
    assert last[2:] == pytest.approx([-0.44301927, -0.22637273], rel=1e-5)


def test_each_state_is_one_jump_after_the_one_before(default_device):
    @cuda.jit
    def jump(states):
        random.xoroshiro128p_jump(states, cuda.grid(1))

    states = random.create_xoroshiro128p_states(1000, seed=-7, subsequence_start=2**40)
    jump[10, 100](states)
    following = random.create_xoroshiro128p_states(1000, seed=-7, subsequence_start=2**40 + 1)
    assert states.copy_to_host().tolist() == following.copy_to_host().tolist()
    jump[1, 1](states)
    assert states[0] == following[1]
    assert len(random.create_xoroshiro128p_states(0, seed=1).copy_to_host()) == 0


def test_install_routes_the_imports_and_decorators():
    script = """
        import raddle.compat
        raddle.compat.install("numba.cuda")
        from numba import *
        from numba.cuda.cudadrv.devicearray import DeviceNDArray
        from numba.cuda.random import create_xoroshiro128p_states
        assert cuda.random.create_xoroshiro128p_states is create_xoroshiro128p_states
        assert cuda.cudadrv.error.CudaSupportError is cuda.CudaSupportError
        ufunc = vectorize([f4(f4)], target="cuda")(lambda x: x)
        assert type(ufunc).__module__.startswith("raddle.")
        assert isinstance(cuda.device_array(1), DeviceNDArray)
    """
    succeeds(script)
